"""Seeded simulations of 95% intervals. A share of 600 fits has a standard error of 0.009, and the
average over a fit's intervals a smaller one."""

import numpy as np
import pytest
from scipy import signal, special

import glassfit as gf

pytestmark = pytest.mark.slow


def holds(limits, truth):
    lower, upper = np.asarray(limits).T
    return np.mean((lower <= truth) & (truth <= upper))


def coefficients(model):
    return model.summary().table[["lower", "upper"]]


def assert_covers(trial, rng, n_fits=600):
    np.testing.assert_allclose(np.mean([trial(rng) for _ in range(n_fits)], axis=0), 0.95, atol=0.02)


@pytest.mark.parametrize(("draw", "are_precisions"), [("whole", True), ("skewed", True), ("skewed", False)])
def test_weights(rng, draw, are_precisions):
    def trial(rng):
        weights = rng.integers(50, 500, 120) if draw == "whole" else np.ceil(300 * rng.lognormal(size=120))
        X, y = rng.normal(size=(120, 3)), rng.normal(size=120) / np.sqrt(weights if are_precisions else 1)
        model = gf.LinearRegression().fit(X[:100], y[:100], weights[:100])
        new = model.predict_interval(X[100:], sample_weight=weights[100:] if are_precisions else None)
        return holds(coefficients(model), 0), holds(new, y[100:])

    assert_covers(trial, rng)


def grouped(rng, size):
    """Ten groups, and then twenty new ones of one row."""
    groups = np.repeat(np.arange(30), [size] * 10 + [1] * 20)
    X = np.column_stack([rng.normal(size=30)[groups], rng.normal(size=len(groups)), groups % 2])
    return X, rng.normal(size=30)[groups], groups, groups < 10


def test_ten_groups(rng):
    def trial(rng):
        X, effects, groups, seen = grouped(rng, 10)
        y = effects + rng.normal(size=len(X))
        model = gf.LinearRegression().fit(X[seen], y[seen], groups=groups[seen])
        means, new = (model.predict_interval(X[~seen], kind=kind) for kind in ("confidence", "prediction"))
        return holds(coefficients(model), 0), holds(means, 0), holds(new, y[~seen])

    assert_covers(trial, rng)


@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.PoissonRegression])
def test_ten_groups_of_classes_or_counts(rng, cls):
    def trial(rng):
        X, effects, groups, seen = grouped(rng, 30)
        y = rng.poisson(2 * np.exp(effects / 2))
        y = y if cls is gf.PoissonRegression else rng.random(len(X)) < special.expit(effects)
        return holds(coefficients(cls().fit(X[seen], y[seen], groups=groups[seen]))[1:], 0)

    assert_covers(trial, rng)


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_time(rng, correlation):
    def trial(rng):
        x, y = signal.lfilter([1], [1, -correlation], rng.normal(size=(2, 200)))[:, 50:]
        time = np.arange(150)
        return holds(coefficients(gf.LinearRegression().fit(np.column_stack([x, time]), y, time=time)), 0)

    assert_covers(trial, rng)


@pytest.mark.parametrize("model", [gf.StepwiseSelector(criterion="aic"), gf.BestSubsetRegression()], ids=repr)
def test_predictions_after_selection(rng, model):
    def trial(rng):
        X = rng.normal(size=(200, 16))
        y = X[:, :4] @ [1, 0.3, 0.2, 0.1] + rng.normal(size=200)
        return holds(model.fit(X[:70], y[:70]).predict_interval(X[70:]), y[70:])

    assert_covers(trial, rng, 100)


def test_the_value_at_a_probability_with_groups(rng):
    def trial(rng):
        groups = np.arange(240) % 12
        X = (rng.normal(size=240) + rng.normal(size=12)[groups] / 2)[:, None]
        y = 2 * X[:, 0] + rng.normal(size=12)[groups] > rng.logistic(size=240)
        found = gf.inverse_predict(gf.LogisticRegression().fit(X, y, groups=groups), X, y, 0)
        return found.lower <= 0 <= found.upper

    assert_covers(trial, rng, 500)
