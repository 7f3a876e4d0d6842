"""Tests and intervals hold their level with ten groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import glassfit as gf
from glassfit import _core
from glassfit.base.covariance import Estimates, p_values
from glassfit.base.families import Family
from glassfit.models.mixed.fit import MixedFit

pytestmark = pytest.mark.slow


def draw(rng, family, scores):
    if family == "gaussian":
        return scores + rng.normal(size=len(scores))
    return 1.0 * (
        rng.binomial(1, special.expit(scores)) if family == "binomial" else rng.poisson(np.exp(scores))
    )


def p_values_in_core(X, y, group, family):
    """Without the cost of reading a table."""
    terms = _core.Table.dense(len(y), [X])
    settings = {"family": family, "has_intercept": True, "is_restricted": True, "has_frequencies": False}
    grouping = ("group", group.astype(np.uint32), 10, [(True, terms.terms([]))], [1])
    found = _core.fit_mixed(_core.Sample(terms, y, None), None, None, [grouping], settings, _core.Runner(1))
    arrays = (found[key] for key in ("coefficients", "covariance_factor", "origin", "inflation"))
    fit = MixedFit(
        Family.of(family), True, Estimates(*arrays, True, None), found["variance_errors"], (), 1, 0, 0, True
    )
    covariance = fit.covariance()
    return p_values(found["coefficients"] / covariance.errors(), covariance.df)[0, :-1]


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_tests_between_and_within_groups_hold_their_level(family):
    rng, group, found = np.random.default_rng(0), np.repeat(np.arange(10), 20), []
    for _ in range(1000):
        X = np.column_stack([group % 2, rng.normal(size=len(group))])
        y = draw(rng, family, 0.5 + 0.8 * rng.normal(size=10)[group])
        found.append(p_values_in_core(X, y, group, family))
    assert np.mean(np.array(found) < 0.05, axis=0) == pytest.approx([0.05, 0.05], abs=0.02)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(y=y, group=group)
    summary = gf.MixedRegression(formula="y ~ a + b + (1 | group)", family=family).fit(table).summary()
    assert summary.table["p_value"][1:].tolist() == pytest.approx(found[-1])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_intervals_cover_new_rows_of_known_and_new_groups(family):
    rng, covered = np.random.default_rng(0), []
    group = np.concatenate([np.tile(np.arange(10), 11), np.arange(10, 40)])
    for _ in range(60):
        x = rng.normal(size=len(group))
        y = draw(rng, family, 4 + x / 2 + rng.normal(size=40)[group])
        table = pd.DataFrame({"x": x, "group": group, "y": y})
        model = gf.MixedRegression(formula="y ~ x + (1 | group)", family=family).fit(table[:80])
        lower, upper = model.predict_interval(table[80:], 0.9).T
        covered.append(((lower <= y[80:]) & (y[80:] <= upper)).reshape(2, -1).mean(axis=1))
    assert np.mean(covered, axis=0) == pytest.approx([0.9, 0.9], abs=0.035)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_weights_that_are_no_precisions_do_not_make_noise_significant(family):
    rng, p_values = np.random.default_rng(0), []
    model = gf.MixedRegression(formula="y ~ x + (1 | unit)", family=family)
    for _ in range(100):
        table = pd.DataFrame({"x": rng.normal(size=100), "unit": np.arange(100) % 10})
        table["y"] = rng.integers(0, 2, 100) if family == "binomial" else rng.poisson(3, 100)
        weights = np.ceil(rng.lognormal(3, 1.2, 100))
        p_values.append(model.fit(table, sample_weight=weights).summary().table["p_value"]["x"])
    assert np.mean(np.array(p_values) < 0.05) < 0.1
