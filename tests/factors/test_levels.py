"""Cluster-robust tests of several coefficients: their exact cases, and their level with ten groups."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glassfit as gf

UNIT = np.repeat(np.arange(10), 12)


def layout(between):
    return pd.DataFrame(
        {"between": pd.Categorical(UNIT % between), "within": pd.Categorical(np.arange(120) % 4)}
    )


def test_a_balanced_factor_within_groups_gets_hotellings_test(rng):
    X, y = layout(3)[["within"]], rng.normal(size=120) + rng.normal(size=10)[UNIT]
    gaps = np.diff(y.reshape(10, 3, 4).mean(axis=1))
    squared = 10 * gaps.mean(axis=0) @ np.linalg.solve(np.cov(gaps.T), gaps.mean(axis=0))
    model = gf.LinearRegression().fit(X, y, groups=UNIT)
    for roles in ({"groups": UNIT}, {}):
        found = gf.anova(model, X, y, **roles).table.loc["within"]
        np.testing.assert_allclose(found[["df_denominator", "statistic"]], [7, squared * 7 / 27])


def test_a_factor_between_groups_gets_johansens_test_to_second_order(rng):
    X, y = layout(3)[["between"]], rng.normal(size=120)
    means = pd.Series(y.reshape(10, 12).mean(axis=1)).groupby(np.arange(10) % 3)
    weights, sizes = means.size() / means.var(), means.size()
    wald = weights @ (means.mean() - np.average(means.mean(), weights=weights)) ** 2
    a = ((1 - sizes / 10) ** 2 / (sizes - 1)).sum()
    found = gf.anova(gf.LinearRegression().fit(X, y, groups=UNIT), X, y, groups=UNIT).table
    assert found.loc["between", "p_value"] == pytest.approx(
        stats.f.sf(wald / 2 / (1 + a / 4 + (a / 4) ** 2), 2, 8 / (3 * a))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cls", "between"), [(gf.LinearRegression, 3), (gf.LinearRegression, 4), (gf.PoissonRegression, 3)]
)
def test_five_percent_with_ten_groups(rng, cls, between):
    """A share of 500 fits has a standard error of 0.01."""
    X, p_values = layout(between), []
    for _ in range(500):
        effects = rng.normal(size=10)[UNIT] + rng.normal(0, 0.5, (10, 4))[UNIT, np.arange(120) % 4]
        y = (
            effects + rng.normal(size=120)
            if cls is gf.LinearRegression
            else rng.poisson(5 * np.exp(effects / 4))
        )
        p_values.append(gf.anova(cls().fit(X, y, groups=UNIT), X, y, groups=UNIT).table["p_value"])
    np.testing.assert_allclose(np.mean(np.array(p_values) < 0.05, axis=0), 0.05, atol=0.02)


def test_what_too_few_groups_inform_has_no_test(rng):
    X = pd.DataFrame(
        {
            "x": rng.normal(size=120),
            "unit": pd.Categorical(UNIT),
            "visit": pd.Categorical(np.arange(120) % 12),
        }
    )
    found = gf.anova(gf.LinearRegression().fit(X, y := rng.normal(size=120), groups=UNIT), X, y, groups=UNIT)
    assert found.table["p_value"].isna().tolist() == [False, True, True]
    assert "too few independent groups" in " ".join(found.notes)
