"""Plans against known optima, brute force and AlgDesign. Model matrices here are formulaic's."""

import json
from itertools import combinations, combinations_with_replacement, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix

import glassfit as gf

ALGDESIGN = json.loads(Path(__file__).with_name("algdesign.json").read_text())
SQUARE = {"a": (-1, 1), "b": (-1, 1)}
QUADRATIC = "a * b + I(a^2) + I(b^2)"


def ranges(n):
    return {f"x{j}": (-1, 1) for j in range(n)}


def matrix(formula, table):
    return model_matrix(formula.replace("^", "**"), table).to_numpy(float)


def grid(factors):
    return pd.DataFrame(product(*factors.values()), columns=list(factors))


def log_det(X):
    return np.linalg.slogdet(X.T @ X)[1]


@pytest.mark.parametrize(
    ("n_factors", "formula", "runs"),
    [
        *[(runs - 1, ".", runs) for runs in (8, 12, 16, 20, 24, 28, 36, 48)],
        (10, ".", 40),
        (5, ".^2", 16),
        (6, ".^2", 32),
        (8, ".^2", 64),
        (11, ".^2", 128),
        (7, ". + x0:x1 + x0:x2 + x3:x4 + x5:x6", 16),
    ],
)
def test_two_level_plans_are_orthogonal(n_factors, formula, runs):
    plan = gf.plan_runs(ranges(n_factors), formula, runs)
    X = matrix(formula, plan.table)
    assert np.array_equal(X.T @ X, runs * np.eye(X.shape[1]))
    assert plan.efficiency == 1


@pytest.mark.parametrize(("n_factors", "runs"), [(4, 8), (8, 16), (12, 24)])
def test_main_effects_are_clear_of_interactions_where_they_can_be(n_factors, runs):
    X = gf.plan_runs(ranges(n_factors), runs=runs).table.to_numpy()
    assert not any(X[:, list(three)].prod(axis=1).sum() for three in combinations(range(n_factors), 3))


@pytest.mark.parametrize(
    ("counts", "runs"), [([3] * 13, 27), ([5] * 6, 25), ([4] * 3, 16), ([2, 3, 3, 3], 18)]
)
def test_labels_get_orthogonal_arrays(counts, runs):
    table = gf.plan_runs({f"x{j}": list("ABCDE"[:n]) for j, n in enumerate(counts)}, runs=runs).table
    for a, b in combinations(table, 2):
        assert np.ptp(table.groupby([a, b]).size().unstack(fill_value=0).to_numpy()) == 0


@pytest.mark.parametrize(("runs", "largest"), [(7, 9), (9, 56), (10, 144), (11, 320)])
def test_saturated_plans_have_the_largest_determinant(runs, largest):
    """Of Hadamard's maximal determinant problem, divided by 2^(runs - 1)."""
    X = matrix(".", gf.plan_runs(ranges(runs - 1), runs=runs).table)
    assert abs(np.linalg.det(X)) == pytest.approx(largest * 2 ** (runs - 1))


def test_a_full_quadratic_in_nine_runs_is_the_factorial_in_any_units():
    for a, b in [((800, 1200), (0.1, 0.3)), ((1e6, 1e6 + 2), (1e-9, 3e-9))]:
        table = gf.plan_runs({"a": a, "b": b}, QUADRATIC, 9).table.sort_values(["a", "b"])
        assert np.allclose(table, list(product(np.linspace(*a, 3), np.linspace(*b, 3))), rtol=1e-12, atol=0)


def test_one_factor_has_its_classical_optima():
    def values(formula, runs, criterion="D"):
        return sorted(gf.plan_runs({"x": (-1, 1)}, formula, runs, criterion).table["x"])

    assert values("poly(x, 2)", 12) == [-1] * 4 + [0] * 4 + [1] * 4
    assert values("poly(x, 2)", 12, "I") == [-1] * 3 + [0] * 6 + [1] * 3
    doses = gf.plan_runs({"dose": (0.01, 100)}, "poly(log(dose), 2)", 3).table["dose"]
    assert sorted(doses) == [0.01, 1, 100]
    # Ranges are searched in twenty steps.
    assert values("poly(x, 3)", 4) == pytest.approx([-1, -(5**-0.5), 5**-0.5, 1], abs=0.06)


@pytest.mark.parametrize("case", ALGDESIGN, ids=range(len(ALGDESIGN)))
@pytest.mark.slow
def test_no_worse_than_algdesign(case):
    factors, formula, allowed = case["factors"], case["formula"], case["allowed"]
    plan = gf.plan_runs(factors, formula, case["runs"], case["criterion"], allowed=allowed or None)
    X = matrix(formula, plan.table)
    information = X.T @ X / len(X)
    if case["criterion"] == "D":
        assert np.linalg.det(information) ** (1 / X.shape[1]) >= case["value"] * (1 - 1e-9)
    else:
        candidates = matrix(formula, grid(factors).query(allowed) if allowed else grid(factors))
        average = np.sum(candidates @ np.linalg.inv(information) * candidates, axis=1).mean()
        assert plan.average_variance * len(X) == pytest.approx(average)
        assert average <= case["value"] * (1 + 1e-9)


@pytest.mark.parametrize(
    "formula", ["a + a:b", "0 + a + b + I(a * b)", "log(a) * b + I(1 / a)", "I(a / b) + b"]
)
def test_formulas_keep_their_meaning_in_the_users_units(formula):
    factors = {"a": [1, 2, 5], "b": [3, 4, 7]}
    X = matrix(formula, grid(factors))
    best = max(log_det(X[list(rows)]) for rows in combinations_with_replacement(range(9), 5))
    assert log_det(matrix(formula, gf.plan_runs(factors, formula, 5, effort=0.1).table)) == pytest.approx(
        best
    )


def test_measures_are_the_textbook_ones():
    plan = gf.plan_runs({"a": (10, 30), "b": (0, 1)}, QUADRATIC, 9)
    X = matrix(QUADRATIC, (plan.table - [20, 0.5]) / [10, 0.5])
    assert plan.efficiency == pytest.approx(np.exp(log_det(X) / 6) / 9)
    assert plan.average_variance == pytest.approx(0.45, rel=1e-4)
    assert plan.prediction_variance({"a": [20, 10], "b": [0.5, 0]}) == pytest.approx([5 / 9, 29 / 36])


def test_every_form_of_constraint_gives_the_same_optimum():
    factors = {"impact speed": (800, 1200), "plate": ["A", "B"], "angle": (0, 45)}
    listed = grid({"impact speed": range(800, 1201, 20), "plate": "AB"})
    forms = [
        "`impact speed` <= 1000 or plate == 'A'",
        "!(`impact speed` > 1000 & plate in ['B'])",
        lambda runs: (runs["impact speed"] <= 1000) | (runs.plate == "A"),
        listed.query("`impact speed` <= 1000 or plate == 'A'"),
    ]
    for allowed in forms:
        table = gf.plan_runs(factors, "`impact speed` * plate + angle", 8, allowed=allowed, effort=0.1).table
        cells = table.groupby(["impact speed", "plate"])["angle"].agg(sorted).to_dict()
        assert cells == {cell: [0, 45] for cell in [(800, "A"), (1200, "A"), (800, "B"), (1000, "B")]}


def test_a_mixture_gets_the_simplex_lattice():
    factors = dict.fromkeys("abc", (0, 1))
    table = gf.plan_runs(factors, "0 + (a + b + c)^2", 6, allowed="a + b + c == 1").table
    assert set(table.itertuples(index=False)) == {
        row for row in product([0, 0.5, 1], repeat=3) if sum(row) == 1
    }


def test_runs_already_made_are_completed():
    half = grid(dict.fromkeys("abc", (-1, 1))).query("a * b * c == 1")
    plan = gf.plan_runs(dict.fromkeys("abc", (-1, 1)), "a * b * c", 4, existing=half.assign(y=1.0))
    assert (len(plan.table), len(plan.all_runs), plan.efficiency) == (4, 8, 1)
    assert (plan.table.prod(axis=1) == -1).all()


@pytest.mark.parametrize(("n_factors", "blocks"), [(3, 2), (5, 4)])
def test_blocks_are_orthogonal_to_the_terms(n_factors, blocks):
    table = gf.plan_runs(ranges(n_factors), ".^2", 2**n_factors, blocks=blocks).table
    assert table["block"].is_monotonic_increasing
    X = pd.DataFrame(matrix(".^2", table.drop(columns="block"))[:, 1:])
    assert not X.groupby(table["block"]).sum().to_numpy().any()


def test_blocks_of_three_get_the_balanced_incomplete_block_design():
    table = gf.plan_runs({"variety": list("ABCDEFG")}, "variety + block", blocks=[3] * 7).table
    incidence = pd.crosstab(table["variety"], table["block"]).to_numpy()
    assert np.array_equal(incidence @ incidence.T, 2 * np.eye(7) + 1)


def test_a_split_plot_is_the_crossed_one():
    factors = {"oven": (100, 200), "a": (-1, 1), "b": (-1, 1)}
    plan = gf.plan_runs(factors, "y ~ (oven + a + b)^2 + (1 | whole_plot)", 16, whole_plots={"oven": 4})
    plots = plan.table.groupby("whole_plot")
    assert plan.table["whole_plot"].tolist() == np.repeat(["P1", "P2", "P3", "P4"], 4).tolist()
    assert sorted(plots["oven"].mean()) == [100, 100, 200, 200]
    assert not plan.table.duplicated().any()
    X, Z = matrix(".^2", (plan.table[list(factors)] - [150, 0, 0]) / [50, 1, 1]), np.eye(4)[plots.ngroup()]
    information = X.T @ np.linalg.solve(np.eye(16) + Z @ Z.T, X)
    assert plan.efficiency == pytest.approx(np.linalg.det(information) ** (1 / 7) / 16)


def test_everything_at_once():
    factors, allowed = {"oven": (0, 1), "time": (0, 1), "mix": ["A", "B"]}, "oven + time <= 1.5"
    options = {"allowed": allowed, "whole_plots": {"oven": 6}, "blocks": 2, "effort": 0.1}
    first = gf.plan_runs(factors, "oven * time + mix + I(oven^2)", 18, "I", **options)
    second = gf.plan_runs(factors, first.formula, 12, "I", first.table, **options)
    runs = second.all_runs
    assert runs.eval(allowed).all()
    assert (runs["block"].nunique(), runs["whole_plot"].nunique()) == (4, 12)
    assert (runs.groupby("whole_plot")[["oven", "block"]].nunique() == 1).all(axis=None)
    assert second.average_variance < first.average_variance


def test_a_seed_gives_one_plan_on_any_threads():
    def table(**options):
        return gf.plan_runs(ranges(4), ".^2 + I(x0^2)", 15, effort=0.1, **options).table

    assert table(n_jobs=1).equals(table(n_jobs=3))
    assert not table().equals(table(random_state=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"formula": QUADRATIC, "runs": 5}, "runs is 5, but the formula has 6 terms.*at least 6 runs"),
        ({"runs": 4, "blocks": 3}, "3 terms .* and 3 blocks. That needs at least 5 runs"),
        ({"formula": QUADRATIC, "runs": 1, "existing": {"a": [1, 0], "b": [1, 1]}}, "at least 4 more runs"),
        ({"formula": QUADRATIC, "whole_plots": {"a": 2}}, "terms of a alone need at least 3"),
        ({"formula": "a + c"}, "'c'"),
        ({"formula": "1"}, "no term"),
        ({"formula": "C(a)"}, "needs a list of values"),
        ({"formula": "log(a)"}, "log"),
        ({"formula": "a + (1 | b)"}, "whole_plots"),
        ({"factors": {"a": [1, 2]}, "formula": "a + I(a^2)"}, r"'I\(a\^2\)' cannot be told apart"),
        ({"factors": {"a": (2, 1)}}, "low end first"),
        ({"factors": {"a": (0, np.inf)}}, "finite"),
        ({"factors": {"a": []}}, "a range or a list"),
        ({"factors": {"a": ["A"]}}, "always A"),
        ({"factors": ["a"]}, "a dict by name"),
        ({"criterion": "A"}, "criterion must be"),
        ({"allowed": "a > 2"}, "leaves no setting"),
        ({"allowed": "a == b"}, "'b' cannot be told apart .* allowed"),
        ({"allowed": "a + b"}, "true or false"),
        ({"allowed": "a.real > 0"}, "cannot use a.real"),
        ({"allowed": "print(a)"}, "cannot use print"),
        ({"allowed": "c > 0"}, "'c', which is not a factor"),
        ({"allowed": "a != 'B'"}, "compares 'a' with 'B'"),
        ({"allowed": lambda run: run.a > 0 and run.b > 0}, "gets a table of runs"),
        ({"whole_plots": 4}, "must name the hard-to-change factors"),
        ({"existing": {"a": [0]}}, "no column for the factor 'b'"),
        ({"existing": {"a": [0], "b": [np.nan]}}, "'b' of existing is missing"),
        ({"blocks": [3, 3], "runs": 8}, "adds up to 6"),
    ],
)
def test_errors_name_the_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        gf.plan_runs(**{"factors": SQUARE} | arguments)


def test_pictures_show_the_variance():
    plan = gf.plan_runs(SQUARE | {"$c$": ["_x", "y"]}, f"{QUADRATIC} + `$c$`", 12, effort=0.1)
    curve = plan.plot().lines[0].get_ydata()
    assert curve[0] < plan.average_variance < curve[-1]
    ax = plan.plot(over=("$c$", "a"), at={"b": 1})
    assert ax.lines[1].get_ydata()[0] == pytest.approx(
        plan.prediction_variance({"a": -1, "b": 1, "$c$": "y"})[0]
    )
    assert [text.get_text() for text in ax.get_legend().texts] == ["_x", "y"]
    plan.plot(over=("a", "b")).figure.canvas.draw()
