"""Inner validation is not misled by copies, groups, time, weights or the order of a table."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glassfit as gf

regressors = pytest.mark.parametrize(
    "cls", [gf.AdditiveRegressor, gf.GradientBoostingRegressor, gf.MLPRegressor]
)
classifiers = pytest.mark.parametrize(
    "cls", [gf.AdditiveClassifier, gf.GradientBoostingClassifier, gf.MLPClassifier]
)


def table(rng, n_rows):
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=[*"abcd"])
    return X, (X["a"] + np.sin(2 * X["b"]) + X["c"] * X["d"] + rng.normal(size=n_rows)).to_numpy()


def held_out_error(model):
    stats = model.summary().stats
    return stats["held_out_rmse"] ** 2 if "held_out_rmse" in stats else stats["held_out_loss"]


@regressors
@pytest.mark.parametrize("as_weights", [False, True])
def test_copies_of_noise_are_still_noise(rng, cls, as_weights):
    X, y = rng.normal(size=(150, 5)), rng.normal(size=150)
    if as_weights:
        model = cls(weight_type="frequency").fit(X, y, np.full(150, 100))
    else:
        model = cls().fit(np.repeat(X, 3, axis=0), np.repeat(y, 3))
    assert held_out_error(model) > 0.85 * y.var()


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.GradientBoostingRegressor])
def test_a_table_entered_twice_fits_as_it_does_once(rng, cls):
    X, y = table(rng, 200)
    twice = cls().fit(pd.concat([X, X], ignore_index=True), np.r_[y, y])
    np.testing.assert_allclose(twice.predict(X), cls().fit(X, y).predict(X), atol=1e-6)


@regressors
def test_groups_are_held_out_whole(rng, cls):
    groups = np.repeat(np.arange(40), 8)
    X = rng.normal(size=(40, 4))[groups] + 0.01 * rng.normal(size=(320, 4))
    y = rng.normal(size=40)[groups] + 0.1 * rng.normal(size=320)
    assert held_out_error(cls().fit(X, y, groups=groups)) > 0.6 * y.var()


@regressors
def test_time_is_validated_forward(rng, cls):
    days, walk = np.arange(400.0), np.cumsum(rng.normal(size=400))
    shuffled, forward = (cls().fit(days[:, None], walk, time=time) for time in (None, days))
    assert held_out_error(forward) > 2 * held_out_error(shuffled)


@classifiers
@pytest.mark.parametrize("weight_type", ["auto", "frequency"])
def test_a_table_of_counts_fits_as_its_rows_would(cls, weight_type):
    X = pd.DataFrame([(dose, line) for dose in range(4) for line in "ab"] * 2, columns=["dose", "line"])
    chance, y = expit(2 * np.sin(2 * X["dose"]) + (X["line"] == "b")), np.repeat([1, 0], 8)
    counts = np.round(500 * np.where(y, chance, 1 - chance))
    model = cls(weight_type=weight_type).fit(X, y, counts)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], chance, atol=0.04)


@regressors
def test_the_scale_of_whole_weights_changes_no_prediction(rng, cls):
    (X, y), weights = table(rng, 200), rng.integers(1, 5, 200)
    plain, scaled = (cls().fit(X, y, weights * scale).predict(X) for scale in (1, 100))
    np.testing.assert_allclose(scaled, plain, atol=1e-9)


@regressors
def test_default_fits_ignore_the_order_of_rows_and_columns(rng, cls):
    X, y = table(rng, 400)
    X["line"], rows, columns = rng.choice([*"pqr"], 400), rng.permutation(400), ["line", *"dbac"]
    plain, shuffled = cls().fit(X, y), cls().fit(X.iloc[rows][columns], y[rows])
    np.testing.assert_allclose(shuffled.predict(X[columns]), plain.predict(X), atol=1e-5)
