"""The bands hold their level, on average along the curve, in seeded simulations."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glassfit as gf

CURVES = {
    "flat": lambda x: 0 * x,
    "weak line": lambda x: 0.1 * x,
    "strong line": lambda x: 1.5 * x,
    "wave": lambda x: np.sin(3 * x),
    "step": lambda x: 1.0 * (x > 0.3),
}


def covered(model, x, truth):
    """The share of rows whose true effect, centred as the curve is, lies in the band."""
    lower, upper = model.term("x").at(x)[["lower", "upper"]].to_numpy().T.reshape(2, -1, len(x))
    return np.mean((lower <= truth) & (truth <= upper))


def assert_level(simulate, n_fits=30):
    """The mean coverage is within three of its standard errors of the range from 93% to 97%."""
    shares = [simulate(np.random.default_rng(seed)) for seed in range(n_fits)]
    margin = min(3 * np.std(shares) / np.sqrt(n_fits), 0.04)
    assert 0.93 - margin < np.mean(shares) < 0.97 + margin
    return np.mean(shares)


def fit(X, y, model=gf.AdditiveRegressor, **roles):
    return model(interactions=0).fit(pd.DataFrame(X), y, **roles)


@pytest.mark.parametrize("has_classes", [False, True])
def test_curves_of_any_shape(has_classes):
    def simulate(name, rng):
        rng = rng.spawn(len(CURVES))[list(CURVES).index(name)]
        X = {"x": rng.uniform(-2, 2, 400), "z": rng.normal(size=400)}
        truth = CURVES[name](X["x"]) - CURVES[name](X["x"]).mean()
        if has_classes:
            return covered(fit(X, rng.random(400) < expit(truth), gf.AdditiveClassifier), X["x"], truth)
        return covered(fit(X, truth + rng.normal(size=400)), X["x"], truth)

    assert 0.93 < np.mean([assert_level(partial(simulate, name)) for name in CURVES]) < 0.97


@pytest.mark.parametrize("n_levels", [12, 100])
def test_labels(n_levels):
    def simulate(rng):
        codes = rng.permutation(np.arange(800) % n_levels)
        truth = 0.4 * rng.normal(size=n_levels)[codes]
        model = fit({"x": pd.Categorical(codes)}, truth + rng.normal(size=800))
        return covered(model, codes, truth - truth.mean())

    assert_level(simulate)


def test_three_classes_about_their_mean():
    def simulate(rng):
        X = {"x": rng.uniform(-2, 2, 500), "z": rng.normal(size=500)}
        truth = np.stack([0 * X["x"], np.sin(2 * X["x"]), 0.3 * X["x"]])
        y = (truth + np.outer([0, 1, -1], X["z"]) + rng.gumbel(size=truth.shape)).argmax(axis=0)
        truth -= truth.mean(axis=0)
        return covered(fit(X, y, gf.AdditiveClassifier), X["x"], truth - truth.mean(axis=1, keepdims=True))

    assert_level(simulate, 20)


def test_correlated_columns():
    def simulate(rng):
        x = rng.normal(size=500)
        X = {"x": x, "z": x + 0.3 * rng.normal(size=500)}
        return covered(fit(X, 0.5 * x + X["z"] + rng.normal(size=500)), x, 0.5 * (x - x.mean()))

    assert_level(simulate, 40)


@pytest.mark.parametrize("are_precisions", [False, True])
def test_weights_of_any_scale_and_uneven_noise(are_precisions):
    def simulate(rng):
        x, weights = rng.uniform(-2, 2, 500), rng.integers(1, 20, 500)
        y = np.sin(x) + rng.normal(size=500) * (3 / np.sqrt(weights) if are_precisions else 0.3 + x**2)
        model = fit({"x": x}, y, sample_weight=1000 * weights)
        return covered(model, x, np.sin(x) - np.average(np.sin(x), weights=weights))

    assert_level(simulate)


@pytest.mark.parametrize("role", ["groups", "copies", "time"])
def test_rows_that_are_not_independent(role):
    def simulate(rng):
        units = np.repeat(np.arange(120), 4)
        jitter = 0 if role == "copies" else 0.1
        x = rng.uniform(-2, 2, 120)[units] + jitter * rng.normal(size=480)
        y = 0.5 * x + rng.normal(size=120)[units] + 3 * jitter * rng.normal(size=480)
        roles = {"groups": {"groups": units}, "copies": {}, "time": {"time": np.arange(480)}}[role]
        return covered(fit({"x": x}, y, **roles), x, 0.5 * (x - x.mean()))

    assert_level(simulate)


def test_a_band_is_about_as_narrow_as_the_data_allow(rng):
    """For a few labels it is the usual interval of a mean."""
    codes = np.arange(4000) % 4
    table = fit({"x": pd.Categorical(codes)}, codes + rng.normal(size=4000)).term("x").table
    np.testing.assert_allclose(table["upper"] - table["lower"], 2 * 1.96 * np.sqrt(0.75 / 1000), rtol=0.15)


def test_a_band_holds_its_curve_and_is_about_the_positive_label(rng):
    X = pd.DataFrame({"x": rng.normal(size=300), "z": rng.normal(size=300)})
    y = rng.random(300) < expit(X["x"])
    models = [gf.AdditiveClassifier(pos_label=label, interactions=[("x", "z")]) for label in (True, False)]
    table, opposite = (model.fit(X, y).term("x").table for model in models)
    assert table["effect"].between(table["lower"], table["upper"]).all()
    np.testing.assert_allclose(opposite[["upper", "lower"]], -table[["lower", "upper"]])
    assert "lower" not in models[0].term("x", "z").table
