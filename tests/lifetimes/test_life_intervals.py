"""Intervals hold their level with few failures, where Wald's do not."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glassfit as gf
from glassfit.base.lifetimes import DISTRIBUTIONS

N_SIMULATIONS = 400


def stopped_at_tenth_failure(lives):
    end = np.sort(lives)[9]
    return np.minimum(lives, end), lives <= end


@pytest.mark.slow
@pytest.mark.parametrize(("distribution", "has_stress"), [("weibull", False), ("lognormal", True)])
def test_b10_and_a_new_life_are_covered_with_ten_failures(distribution, has_stress, rng):
    """The standard error of a coverage is 1.1%."""
    quantile, stress = (
        DISTRIBUTIONS[distribution].standard.quantile,
        np.repeat([1.0, 1.5, 2.0], 10) * has_stress,
    )
    X, new = (stress[:, None], [[0.0]]) if has_stress else (None, None)
    model, b10, hits = gf.LifetimeRegression(distribution, n_jobs=1), np.exp(0.5 * quantile(0.1)), []
    for _ in range(N_SIMULATIONS):
        y, event = stopped_at_tenth_failure(np.exp(-0.3 * stress + 0.5 * quantile(rng.random(30))))
        _, lower, upper = model.fit(X, y, event=event).predict_quantile(new, 0.1).to_numpy()[0]
        chances = DISTRIBUTIONS[distribution].standard.survival(np.log(model.predict_interval(new)[0]) / 0.5)
        hits.append([lower <= b10 <= upper, chances[0] - chances[1]])
    assert np.mean(hits, axis=0) == pytest.approx(0.95, abs=0.025)


def test_a_normal_sample_gets_the_exact_intervals(rng):
    y = rng.normal(50, 5, 8)
    model, (n, mean, deviation) = gf.LifetimeRegression("normal").fit(None, y), (8, y.mean(), y.std(ddof=1))
    noncentral = stats.nct.ppf([0.025, 0.975], n - 1, stats.norm.ppf(0.1) * np.sqrt(n))
    found = model.predict_quantile(None, 0.1)[["lower", "upper"]].to_numpy()[0]
    np.testing.assert_allclose(found, mean + deviation * noncentral / np.sqrt(n), rtol=1e-4)
    margins = stats.t.ppf([0.025, 0.975], n - 1) * deviation * np.sqrt(1 + 1 / n)
    np.testing.assert_allclose(model.predict_interval(None)[0], mean + margins, rtol=1e-3)


@pytest.mark.parametrize("n_failures", [2, 10])
def test_a_mean_time_between_failures_gets_the_chi_squared_limits(n_failures):
    hours = np.linspace(100, 900, 12)
    model = gf.LifetimeRegression("exponential").fit(None, hours, event=np.arange(12) < n_failures)
    exact = 2 * hours.sum() / stats.chi2.ppf([0.95, 0.05], 2 * n_failures)
    found = model.predict_quantile(None, 1 - np.exp(-1), level=0.9)[["lower", "upper"]].to_numpy()[0]
    np.testing.assert_allclose(found, exact, rtol=0.03 if n_failures == 2 else 0.002)


def test_many_failures_get_walds_intervals(rng):
    X = rng.normal(size=(4000, 1))
    model = gf.LifetimeRegression("lognormal").fit(X, np.exp(X[:, 0] + rng.normal(size=4000)))
    margins = np.log(model.predict_interval([[2.0]], kind="confidence") / model.predict([[2.0]]))[0]
    error = np.sqrt([1, 2] @ model.covariance().to_numpy() @ [1, 2])
    np.testing.assert_allclose(margins, [-1.96 * error, 1.96 * error], rtol=2e-3)


@pytest.mark.parametrize("groups", [None, "inst"])
def test_limits_of_quantiles_and_of_chances_agree(groups, lung):
    model = gf.LifetimeRegression(formula="time ~ age + sex").fit(lung, event="died", groups=groups)
    b10 = model.predict_quantile(lung[:5], 0.1, level=0.9)
    assert b10.index.equals(lung.index[:5])
    for side in ("lower", "upper"):
        np.testing.assert_allclose(
            model.predict_exceedance(lung[:5], b10[side], level=0.9)[side], 0.9, rtol=1e-8
        )
    assert model.predict_exceedance(lung[:1], 0).to_numpy().tolist() == [[1, 1, 1]]


@pytest.mark.slow
@pytest.mark.parametrize("cls", [gf.LifetimeRegression, gf.CoxRegression])
def test_tests_hold_their_level_with_ten_groups(cls, rng):
    """A column that is constant within each batch has no effect. Classical errors reject in over half."""
    groups, rejections = np.repeat(np.arange(10), 15), []
    for _ in range(300):
        lives = np.exp(0.6 * rng.normal(size=10))[groups] * rng.weibull(2, 150)
        model = cls(n_jobs=1).fit(
            rng.normal(size=10)[groups, None], lives.clip(max=2), event=lives < 2, groups=groups
        )
        covariance = model.solution_.estimates.robust
        rejections.append(
            abs(model.coef_[0]) / covariance.errors()[0, 0] > stats.t.ppf(0.975, covariance.df[0, 0])
        )
    assert 0.01 <= np.mean(rejections) <= 0.1


def test_no_failures_give_a_lower_bound_for_a_stated_shape():
    hours, running = np.array([500.0, 800, 800, 1000]), np.zeros(4, bool)
    with pytest.raises(ValueError, match=r"no failures.*shape=2"):
        gf.LifetimeRegression().fit(None, hours, event=running)
    with pytest.raises(ValueError, match=r"no failures.*without predictors"):
        gf.LifetimeRegression(shape=2).fit(pd.DataFrame({"volts": [1, 2, 3, 4]}), hours, event=running)
    with pytest.warns(gf.DataWarning, match="only a lower bound"):
        model = gf.LifetimeRegression(shape=2).fit(None, hours, event=running)
    life = np.sqrt(np.sum(hours**2) / -np.log(0.1))
    b10 = model.predict_quantile(None, 0.1, level=0.9).to_numpy()[0]
    np.testing.assert_allclose(b10, [np.inf, life * np.sqrt(-np.log(0.9)), np.inf])
    np.testing.assert_allclose(model.predict_exceedance(None, b10[1], level=0.9), [[1, 0.9, 1]])
    assert model.summary(level=0.9).table.loc["intercept", "lower"] == pytest.approx(np.log(life))
