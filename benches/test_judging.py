"""Proofs, contrasts, validation and comparison."""

import numpy as np
import pytest

import glassfit as gf


def boosted(X, y):
    settings = {"n_estimators": 200, "learning_rate": 0.1, "max_leaf_nodes": 31, "max_depth": None}
    return gf.GradientBoostingRegressor(**settings, early_stopping=False).fit(X, y)


@pytest.fixture
def fitted(curved_table):
    X, y = curved_table(20_000)
    return boosted(X, y), X


def around(row, free):
    return {j: cell for j, cell in enumerate(row) if j not in free}


@pytest.mark.parametrize("free", [(0, 1, 2), (14, 15, 16)], ids=str)
def test_exact_bounds_with_three_columns_free(timed, fitted, free):
    model, X = fitted
    assert timed(gf.prediction_bounds, model, around(X[0], free)).exact


def test_exact_bounds_of_a_model_of_three_columns(timed, curved_table):
    X, y = curved_table(20_000)
    assert timed(gf.prediction_bounds, boosted(X[:, :3], y)).exact


def test_monotone(timed, fitted):
    model, X = fitted
    assert timed(gf.check_monotone, model, 3, around(X[0], (0, 1, 3))).holds is not None


def test_counterfactual(timed, fitted):
    model, X = fitted
    target = (model.predict(X[:1])[0] + 2, np.inf)
    assert timed(lambda: gf.counterfactual(model, X[0], target, vary=[0, 1, 2, 3])).status != "unknown"


def test_contrast_of_ten_columns(timed, fitted):
    model, X = fitted
    assert timed(gf.contrast, model, X[0], np.r_[X[1, :10], X[0, 10:]]).exact


def test_permutation_importance(timed, curved_table):
    X, y = curved_table(10_000)
    timed(gf.permutation_importance, boosted(X, y), X, y)


def test_partial_dependence(timed, fitted):
    timed(gf.partial_dependence, *fitted, 2)


def test_cross_validate(timed, linear_table):
    timed(gf.cross_validate, gf.LinearRegression(), *linear_table(200_000, 50))


@pytest.mark.parametrize(("classes", "n_rows"), [(False, 5000), (True, 2000)], ids=["numbers", "classes"])
def test_compare(timed, curved_table, classes, n_rows):
    X, y = curved_table(n_rows, classes=classes)
    assert timed(gf.compare, X[:, [*range(14), *range(20, 26)]], y).table["score"].notna().all()
