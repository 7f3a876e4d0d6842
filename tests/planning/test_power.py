"""Power against the noncentral distributions, enumeration, and fits to simulated outcomes."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from statsmodels.stats.power import FTestAnovaPower, TTestIndPower

import glassfit as gf

SIMULATED = 4 * 0.5 / np.sqrt(4000)


def groups(*sizes):
    return pd.DataFrame({"group": np.repeat(list("ABCDE"[: len(sizes)]), sizes)})


def f_power(noncentrality, df, df_residual, alpha=0.05):
    return stats.ncf.sf(stats.f.isf(alpha, df, df_residual), df, df_residual, noncentrality)


def test_two_groups_are_the_t_test():
    found = gf.power(groups(8, 20), effect=0.9, alpha=0.1).table.loc["group", "power"]
    assert found == pytest.approx(TTestIndPower().power(0.9, 8, 0.1, ratio=2.5), abs=1e-7)
    assert gf.power(groups(5, 5), effect=0).table["power"].item() == pytest.approx(0.05)
    assert gf.power(groups(5, 5), effect=1e4).table["power"].item() == 1


def test_several_groups_have_the_least_favourable_means():
    found = gf.power(groups(6, 6, 6, 6), effect=1.5).table["power"].item()
    assert found == pytest.approx(FTestAnovaPower().power(np.std([-0.75, 0, 0, 0.75]), 24, 0.05, 4), abs=1e-7)
    uneven = gf.power(groups(10, 3, 4), effect=2).table["power"].item()
    assert uneven == pytest.approx(f_power(4 / (1 / 3 + 1 / 4), 2, 14))


def test_terms_are_tested_in_coded_units(rng):
    coded = pd.DataFrame(rng.choice([-1.0, 0, 1], (20, 2)), columns=["a", "b"]).assign(
        c=np.resize([-1, 1, 1], 20)
    )
    X = np.column_stack([np.ones(20), coded, coded.a**2, coded.a * coded.b, coded.b * coded.c])
    runs = pd.DataFrame({"a": 1000 + 200 * coded.a, "b": 5 + coded.b, "c": coded.c.map({-1: "x", 1: "y"})})
    table = gf.power(runs, "y ~ a + b + c + I(a^2) + a:b + b:c", 2).table
    assert table.index.tolist() == ["a", "b", "c", "I(a^2)", "a:b", "b:c"]
    coefficients = np.array([1, 1, 1, 2, 1, 1])
    expected = f_power(coefficients**2 / np.linalg.inv(X.T @ X).diagonal()[1:], 1, 13)
    assert table["power"].to_numpy() == pytest.approx(expected)


def test_blocks_and_whole_plots_have_their_degrees_of_freedom():
    runs = pd.DataFrame(product(range(6), [0, 1], range(2)), columns=["load", "coat", "copy"])
    runs["oven"] = runs["load"] % 2
    named = gf.power(runs.rename(columns={"load": "whole_plot"}), "oven * coat", 2, variance_ratio=0.5).table
    expected = [f_power(6 / (0.5 + 1 / 4), 1, 4), f_power(24, 1, 16), f_power(24, 1, 16)]
    assert named["power"].tolist() == pytest.approx(expected)
    assert gf.power(runs, "oven * coat + (1 | load)", 2, variance_ratio=0.5).table.equals(named)
    blocked = gf.power(runs.rename(columns={"load": "block"}), "coat", 1).table
    assert blocked["power"].item() == pytest.approx(f_power(6, 1, 17))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_simulated_power_is_that_of_every_possible_outcome(family):
    n, means = 25, (0.3, 0.7) if family == "binomial" else (0.5, 1.0)
    a, b = np.meshgrid(*[np.arange(n + 1 if family == "binomial" else 90)] * 2)

    def likelihood(count, size):
        failures = special.xlogy(size - count, 1 - count / size) if family == "binomial" else 0
        return special.xlogy(count, count / size) + failures

    total = (lambda p: stats.binom(n, p)) if family == "binomial" else (lambda mean: stats.poisson(n * mean))
    rejects = 2 * (likelihood(a, n) + likelihood(b, n) - likelihood(a + b, 2 * n)) > stats.chi2.isf(0.05, 1)
    expected = np.sum(total(means[0]).pmf(a) * total(means[1]).pmf(b) * rejects)
    found = gf.power(groups(n, n), effect=means, family=family).table["power"].item()
    assert found == pytest.approx(expected, abs=SIMULATED)
    if family == "binomial":
        grouped = gf.power(groups(1, 1), effect=means, family=family, trials=n).table["power"].item()
        assert grouped == pytest.approx(expected, abs=SIMULATED)


def test_gamma_power_is_that_of_the_same_test_in_numpy(rng):
    y = rng.gamma(4, np.array([2, 3])[:, None] / 4, (20_000, 2, 12))
    means = y.mean(axis=2, keepdims=True)
    drops = 24 * (2 * np.log(y.mean(axis=(1, 2))) - np.log(means).sum(axis=(1, 2)))
    dispersions = np.square(y / means - 1).sum(axis=(1, 2)) / 22
    found = gf.power(groups(12, 12), effect=(2, 3), family="gamma", dispersion=0.25).table["power"].item()
    assert found == pytest.approx(np.mean(drops / dispersions > stats.f.isf(0.05, 1, 22)), abs=SIMULATED)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "binomial", "link": "probit"},
        {"family": "negative_binomial", "theta": 2},
        {"family": "tweedie", "dispersion": 0.5},
    ],
)
def test_no_effect_gives_alpha_on_any_threads(options):
    runs = pd.DataFrame(list(product([0, 1, 2], "AB")) * 40, columns=["x", "g"])
    one, two = (gf.power(runs, "x * g", {"x": (0.4, 0.4)}, **options, n_jobs=n).table for n in (1, 2))
    assert one.equals(two)
    assert one["power"].item() == pytest.approx(0.05, abs=0.015)


def test_runs_needed_inverts_power():
    """Each of two groups needs 17, as in R's power.t.test(delta = 1, power = 0.8)."""
    assert gf.runs_needed({"group": ["A", "B"]}, effect=1) == gf.runs_needed(groups(1, 1), effect=1) == 34
    factors, formula = {"speed": (800, 1200), "plate": ["A", "B", "C"]}, "speed * plate"
    needed = gf.runs_needed(factors, formula, {"plate": 2}, power=0.9)
    assert len(needed.plan.table) == needed
    assert needed.table.equals(gf.power(needed.plan, effect={"plate": 2}).table)
    fewer = gf.power(gf.plan_runs(factors, formula, needed - 1), effect={"plate": 2})
    assert fewer.table["power"].item() < 0.9 <= needed.table["power"].item()


def test_runs_needed_for_two_probabilities():
    """R's power.prop.test(p1 = 0.5, p2 = 0.75, power = 0.9) gives 77 a group, by a normal approximation."""
    needed = gf.runs_needed({"group": ["A", "B"]}, effect=(0.5, 0.75), power=0.9, family="binomial")
    assert needed == pytest.approx(154, abs=12)


def test_pictures_show_power_against_runs():
    line = gf.power(groups(4, 4), effect=1).plot().lines[0]
    assert line.get_ydata() == pytest.approx([f_power(n / 4, 1, n - 2) for n in line.get_xdata()])
    line = gf.runs_needed(groups(1, 1), effect=1).plot().lines[0]
    assert line.get_ydata() == pytest.approx([f_power(n / 4, 1, n - 2) for n in line.get_xdata()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": groups(1, 1)}, "2 terms of the formula needs at least 3 runs"),
        ({"runs": 12}, "a plan or a table"),
        ({"runs": groups(3, 3).assign(x=[0] * 3 + [1] * 3)}, "'x' cannot be told apart"),
        ({"runs": groups(3, 3).assign(x=[np.nan] + [1] * 5)}, "'x' is missing"),
        ({"effect": (0.5, 0.8)}, "effect must be a number"),
        ({"effect": {"grup": 1}}, "Did you mean 'group'"),
        ({"family": "binomial"}, "pair of probabilities"),
        ({"family": "binomial", "effect": (0.5, 1)}, "below 1"),
        ({"family": "gamma", "effect": (1, 2)}, "dispersion is needed"),
        ({"family": "negative_binomial", "effect": (1, 2)}, "theta is needed"),
        ({"trials": 5}, "trials is for"),
        ({"alpha": 5}, "alpha must be"),
    ],
)
def test_errors_name_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        gf.power(**{"runs": groups(3, 3)} | arguments)


def test_a_power_out_of_reach_is_an_error():
    with pytest.raises(ValueError, match="Give more whole_plots"):
        gf.runs_needed({"oven": (0, 1), "x": (0, 1)}, effect=1, whole_plots={"oven": 4})
