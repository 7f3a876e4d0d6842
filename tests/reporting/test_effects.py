"""The sentences on effects, against the models' own figures and against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from glassfit.reporting.effects import effects_of
from glassfit.reporting.evidence import of_model
from reporting.pages import Page


def effects(model, X, y, **roles):
    """Without the cross-validation, which effects do not need."""
    evidence = of_model(model, X, y, unseen=True, costs=None, by=None, **roles)
    return effects_of(replace(evidence, fitted_to=evidence.given))


def test_a_straight_line_has_the_interval_of_its_coefficient(rng):
    X = pd.DataFrame({"miles": rng.uniform(0, 100, 60), "hill": rng.choice(["yes", "no"], 60)})
    y = pd.Series(50 - 0.3 * X["miles"] + 4 * (X["hill"] == "yes") + rng.normal(0, 4, 60), name="range")
    model = gf.LinearRegression().fit(X, y)
    page, table = Page(gf.report(model, X, y)), model.summary().table[["estimate", "lower", "upper"]]
    start, end, before, after, *change = page.numbers(
        "As miles rises from # to #, predicted range falls from # to #: # less (95% interval # to #)."
    )
    assert change == pytest.approx((start - end) * table.loc["miles"].iloc[[0, 2, 1]].to_numpy(), abs=0.051)
    assert [before, after] == pytest.approx(
        [model.predict(X.assign(miles=x)).mean() for x in (start, end)], abs=0.051
    )
    change = page.numbers("where it is no: # more (95% interval # to #)")
    assert change == pytest.approx(table.loc["hill[yes]"].tolist(), abs=0.051)


@pytest.mark.parametrize("pos_label", ["good", "bad"])
def test_a_probability_has_the_interval_of_its_marginal_effect(rng, pos_label):
    X = pd.DataFrame({"owner": rng.choice(["no", "yes"], 200), "age": rng.normal(40, 10, 200)})
    y = np.where(2 * (X["owner"] == "yes") + X["age"] / 20 - 3 > rng.logistic(size=200), "good", "bad")
    model = gf.LogisticRegression(pos_label=pos_label).fit(X, y)
    curve = next(curve for curve in effects(model, X, y).curves if curve.grid.name == "owner")

    def gap(coefficients):
        means = [1 / (1 + np.exp(-coefficients @ [np.ones(200), np.full(200, k), X["age"]])) for k in (0, 1)]
        return (means[1] - means[0]).mean()

    estimates = model.summary().table["estimate"].to_numpy()
    gradient = np.array([(gap(estimates + step) - gap(estimates - step)) / 2e-6 for step in 1e-6 * np.eye(3)])
    margin = 1.959964 * np.sqrt(gradient @ model.covariance().to_numpy() @ gradient)
    assert curve.difference(0, 1, 0) == pytest.approx(
        gap(estimates) + margin * np.array([0, -1, 1]), rel=1e-5
    )


def test_a_ratio_of_rates_is_the_summarys(rng):
    X = pd.DataFrame({"zone": rng.choice(["city", "farm"], 150), "years": rng.uniform(1, 9, 150)})
    y = pd.Series(rng.poisson(X["years"] * np.where(X["zone"] == "farm", 0.9, 0.3)), name="claims")
    model = gf.PoissonRegression().fit(X, y, exposure="years")
    found = Page(gf.report(model, X, y)).numbers(
        "the rate of claims per unit of years is #, against # where it is city: # times as "
        "much (95% interval # to #)"
    )
    rates = model.predict(pd.DataFrame({"zone": ["farm", "city"], "years": 1}))
    ratio = np.exp(model.summary().table.loc["zone[farm]", ["estimate", "lower", "upper"]].to_numpy(float))
    assert found == pytest.approx([*rates, *ratio], rel=5e-3)


@pytest.mark.slow
@pytest.mark.parametrize("n_groups", [None, 20])
def test_intervals_from_refits_hold_their_level(n_groups):
    """With groups, the fit is not told of them, and its own errors would be a third of the true ones."""
    held, widths = [], []
    for seed in range(40):
        rng, groups = np.random.default_rng(seed), np.arange(200) % (n_groups or 200)
        x, shared = rng.normal(size=(2, 200))[:, groups]
        X, y = pd.DataFrame({"x": x + rng.normal(0, 0.1, 200)}), shared + rng.normal(0, 0.3, 200)
        y += X["x"].to_numpy()
        found = effects(gf.Ridge(alpha=1e-6).fit(X, y), X, y, groups=n_groups and groups)
        assert found.are_refitted
        change, span = found.curves[0].difference(0, -1, 0), np.ptp(found.curves[0].grid.values)
        held.append(change.lower <= span <= change.upper)
        widths.append((change.upper - change.lower) / span * np.sqrt(n_groups or 200))
    assert np.mean(held) >= 0.85
    # An exact interval has a width of about 4.1 on this scale.
    assert 3.5 < np.mean(widths) < 6.5


def test_a_turn_and_a_missing_value_are_told(rng):
    X = pd.DataFrame({"age": rng.uniform(20, 80, 400).round()})
    y = (X["age"] - 50) ** 2 / 30 + rng.normal(size=400)
    X.loc[:39, "age"], y[:40] = np.nan, 100
    page = Page(gf.report(gf.DecisionTreeRegressor(min_samples_leaf=10).fit(X, y), X, y))
    assert 44 <= page.numbers("to #, predicted age falls from")[0] <= 56
    assert "it rises from" in page.sections["Conclusion"]
    assert page.numbers("Where age is missing, predicted age is #.") == [100]


def test_a_narrow_peak_is_told_even_without_an_interval():
    X = pd.DataFrame({"x": np.arange(36.0)})
    y = pd.Series(1.0 * X["x"].between(15, 20), name="y")
    page = Page(gf.report(gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, y), X, y))
    assert page.numbers("predicted y rises from # to #: # more. From there") == [0, 1, 1]


def test_noise_is_called_chance(rng):
    X = pd.DataFrame({"site": rng.choice(list("abcdefgh"), 160)})
    y = rng.normal(size=160)
    assert (
        "which could be chance"
        in Page(gf.report(gf.LinearRegression().fit(X, y), X, y)).sections["Conclusion"]
    )


def test_skewed_columns_get_a_log_or_a_rank_scale(rng):
    sizes = rng.lognormal(3, 1.5, 500)
    X = pd.DataFrame(
        {"sizes": sizes, "waits": rng.permutation(sizes) * (rng.random(500) < 0.4), "even": rng.random(500)}
    )
    y = X.rank().sum(axis=1)
    model = gf.DecisionTreeRegressor(min_samples_leaf=10).fit(X, y)
    grids = {curve.grid.name: curve.grid for curve in effects(model, X, y).curves}
    assert {name: grid.scale for name, grid in grids.items()} == {
        "sizes": "log",
        "waits": "rank",
        "even": "linear",
    }
    for name, grid in grids.items():
        assert X[name].min() <= grid.values[0] < grid.values[-1] < X[name].max()
        assert not np.isin(grid.values[grid.values > 0], X[name]).any()
        assert 0.85 < grid.shares.sum() <= 1 + 1e-12


def test_the_ranking_is_in_the_targets_units(rng):
    X = pd.DataFrame(rng.normal(size=(1000, 3)), columns=["weak", "strong", "idle"])
    found = effects(gf.LinearRegression().fit(X, y := X["weak"] + 5 * X["strong"]), X, y).importances
    # The mean distance between two standard normal values is 2 / √π.
    assert found.to_dict() == pytest.approx(
        {"strong": 10 / np.sqrt(np.pi), "weak": 2 / np.sqrt(np.pi)}, rel=0.1
    )
