"""Default settings on hard and on ordinary tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor

import glassfit as gf

ROW = np.arange(40.0)
STEP = (ROW >= 20) * 1.0


@pytest.mark.parametrize(
    ("x", "y"),
    [(20240103 + STEP, STEP), (1e-9 * ROW, STEP), (ROW, 1e-9 * STEP), (ROW, 1e9 + STEP), (ROW, 1e130 * STEP)],
    ids=["large values", "small values", "small target", "large level", "huge target"],
)
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_a_step_is_found_at_any_scale(x, y, loss):
    for seed in range(5):
        model = gf.GradientBoostingRegressor(loss, early_stopping=False, random_state=seed)
        assert model.fit(x[:, None], y).score(x[:, None], y) > 0.99


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize(("n_rows", "constant"), [(40, 0.1), (40, 0.0), (1, 7.0)])
def test_a_constant_target_predicts_that_constant(loss, n_rows, constant):
    model = gf.GradientBoostingRegressor(loss).fit(ROW[:n_rows, None], np.full(n_rows, constant))
    np.testing.assert_allclose(model.predict(ROW[:, None]), constant, rtol=1e-12, atol=1e-100)


@pytest.mark.parametrize(("first_high", "expected"), [(10, 1), (30, 0)])
def test_values_missing_only_at_prediction_follow_the_larger_child(first_high, expected):
    x = (first_high <= ROW) * 1.0
    model = gf.GradientBoostingRegressor(early_stopping=False).fit(x[:, None], x)
    with pytest.warns(gf.DataWarning, match="larger child"):
        assert model.predict([[np.nan]])[0] == pytest.approx(expected, abs=0.02)


def test_being_missing_can_be_the_signal():
    X = np.where(STEP, np.nan, 1.0)[:, None]
    assert gf.GradientBoostingClassifier().fit(X, STEP).score(X, STEP) == 1


def test_hundreds_of_levels_stay_apart(rng):
    codes = np.repeat(np.arange(300), 10)
    X, y = pd.DataFrame({"part": [f"p{code}" for code in codes]}), rng.integers(0, 3, 300)[codes]
    assert gf.GradientBoostingClassifier(n_estimators=5).fit(X, y).score(X, y) == 1


def test_a_column_of_many_levels_does_not_win_by_chance(rng):
    X = pd.DataFrame({"signal": rng.random(1500) < 0.5, "noise": rng.integers(0, 200, 1500).astype(str)})
    model = gf.GradientBoostingRegressor(categorical_features=["noise"])
    assert model.fit(X, 0.6 * X["signal"] + rng.normal(size=1500)).feature_importances_[0] > 0.5


def test_quantiles_cover_their_share_of_new_rows(rng):
    X = rng.random((6000, 3))
    y = 3 * X[:, 0] + (0.5 + X[:, 1]) * rng.normal(size=6000)
    model = gf.GradientBoostingRegressor("quantile", quantile=0.9).fit(X[:1500], y[:1500])
    assert np.mean(y[1500:] < model.predict(X[1500:])) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("noise", [0.3, 5.0])
def test_defaults_beat_those_of_scikit_learn(rng, noise):
    X = rng.random((4000, 8))
    truth = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    y = truth[:1000] + noise * rng.normal(size=1000)
    ours, theirs = (
        np.mean((model.fit(X[:1000], y).predict(X[1000:]) - truth[1000:]) ** 2)
        for model in (gf.GradientBoostingRegressor(), GradientBoostingRegressor(random_state=0))
    )
    assert ours < 0.8 * theirs


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"loss": "quantile"}, "needs a level"), ({"loss": "poisson"}, "negative in 20 rows")],
)
def test_a_loss_that_does_not_suit_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        gf.GradientBoostingRegressor(**settings).fit(ROW[:, None], STEP - 1)
