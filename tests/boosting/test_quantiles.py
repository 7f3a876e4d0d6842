"""A boosted quantile holds its level on new rows."""

import numpy as np
import pytest

import glassfit as gf


def rows(rng, n_rows):
    X = rng.normal(size=(n_rows, 4))
    return X, 3 * X[:, 0] + X[:, 1] ** 2 + rng.normal(size=n_rows)


def share_below(model, rng):
    X, y = rows(rng, 4000)
    return np.mean(y <= model.predict(X))


@pytest.mark.parametrize("level", [0.05, 0.25, 0.9])
@pytest.mark.parametrize(("n_rows", "n_fits"), [(80, 12), (1000, 2)])
@pytest.mark.parametrize(
    "settings", [{}, {"n_estimators": 60, "learning_rate": 0.3}], ids=["auto", "overfit"]
)
def test_the_level_holds(rng, level, n_rows, n_fits, settings):
    model = gf.GradientBoostingRegressor("quantile", quantile=level, **settings)
    shares = [share_below(model.fit(*rows(rng, n_rows)), rng) for _ in range(n_fits)]
    # Three standard errors of a quantile of the training rows.
    assert np.mean(shares) == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / (n_rows * n_fits)))


def test_given_rows_calibrate_at_the_round_that_is_kept(rng):
    (X, y), (X_val, y_val) = rows(rng, 300), rows(rng, 999)
    model = gf.GradientBoostingRegressor("quantile", quantile=0.9, learning_rate=0.5)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ < len(model.training_curve_) - 1
    assert np.sum(y_val <= model.predict(X_val) + 1e-9) == 900


def test_a_small_model_of_a_long_table_is_calibrated_without_folds(rng):
    model = gf.GradientBoostingRegressor("quantile", quantile=0.8, n_estimators=5, learning_rate=0.2)
    model.fit(*rows(rng, 20_000))
    assert "held_out_loss" not in model.stats_
    assert share_below(model, rng) == pytest.approx(0.8, abs=0.02)
