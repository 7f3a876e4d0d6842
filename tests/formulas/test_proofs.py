"""Proofs about a formula's model, against dense grids of the user's columns."""

import numpy as np
import pandas as pd
import pytest

import glassfit as gf

REGION = {"x": (1.5, 8.0), "z": (-1.0, 2.0)}
AXES = {"a": list("pqr"), "b": list("uv"), "z": np.linspace(-1, 2, 31), "x": np.linspace(1.5, 8, 131)}
GRID = pd.MultiIndex.from_product(AXES.values(), names=list(AXES)).to_frame(index=False)
FORMULAS = [
    "y ~ z + a + x",
    "y ~ a * log(x) + a * b + z",
    "y ~ x * z * b",
    "y ~ a * ns(x, 5) + poly(z, 3)",
    "y ~ x + I(x^2) + x:z + I(z^2)",
    "y ~ I(z / x) + sqrt(x) + abs(z) + exp(z) + I(x^z)",
    "y ~ I(x > 4):z + log1p(x) + offset(z / 2)",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_bounds_of_a_linear_model_are_attained(rows, formula):
    model = gf.LinearRegression(formula=formula).fit(rows)
    bounds, predicted = gf.prediction_bounds(model, REGION), model.predict(GRID)
    assert predicted.min() - 0.05 < bounds.lower <= predicted.min() + 1e-9
    assert predicted.max() + 0.05 > bounds.upper >= predicted.max() - 1e-9
    assert bounds.exact or "x > 4" in formula
    assert model.predict(bounds.argmax) == pytest.approx(bounds.attained[1])


@pytest.mark.parametrize(
    ("formula", "column"),
    [
        (formula, column)
        for formula in FORMULAS
        for column in "xzb"
        if f" {column}" in formula or column != "b"
    ],
)
def test_a_linear_model_is_proved_monotone_or_shown_not_to_be(rows, formula, column):
    model = gf.LinearRegression(formula=formula).fit(rows)
    steps = np.diff(model.predict(GRID).reshape(3, 2, 31, 131), axis=list(AXES).index(column))
    found = gf.check_monotone(model, column, REGION)
    if found.holds:
        assert steps.min() > -1e-12
    else:
        assert np.diff(model.predict(found.counterexample))[0] < 0


def test_a_pole_is_not_bounded_and_not_monotone(rows):
    model = gf.LinearRegression(formula="y ~ I(1 / z)").fit(rows)
    bounds = gf.prediction_bounds(model, {"z": (-1, 2)}, time_limit=0.2)
    assert (bounds.lower, bounds.upper, bounds.exact) == (-np.inf, np.inf, False)
    assert not any(gf.check_monotone(model, "z", increasing=way).holds for way in (True, False))


@pytest.mark.parametrize("cls", [gf.DecisionTreeRegressor, gf.AdditiveRegressor])
def test_bounds_through_derived_columns_are_safe(rows, cls):
    model = cls(formula="y ~ log(x) + I(x * z) + a:b").fit(rows)
    bounds, predicted = gf.prediction_bounds(model, REGION), model.predict(GRID)
    assert -np.inf < bounds.lower <= predicted.min() + 1e-9
    assert np.inf > bounds.upper >= predicted.max() - 1e-9
    assert gf.check_monotone(model, "x", REGION, increasing=False).holds is False


def test_a_monotone_function_of_a_monotone_column_is_proved(rows):
    settings = {"n_estimators": 10, "monotonic_cst": {"I(1 / x)": -1}}
    model = gf.GradientBoostingRegressor(formula="y ~ I(1 / x) + z", **settings).fit(rows)
    assert gf.check_monotone(model, "x").holds is True


def test_a_counterfactual_changes_the_users_columns(rows):
    model = gf.LogisticRegression(formula="hit ~ a * log(x) + z").fit(rows)
    row = rows[model.predict(rows) == "no"].iloc[0]
    found = gf.counterfactual(model, row, "yes", vary=["x", "a"])
    assert found.status == "feasible"
    assert model.predict(found.row) == "yes"
    assert gf.counterfactual(model, row, (0.9999, None)).status == "impossible"
