import numpy as np
import pytest

import glassfit as gf


@pytest.fixture
def boosted(curved_table):
    X, y = curved_table(50_000)
    settings = {"n_estimators": 200, "learning_rate": 0.1, "max_leaf_nodes": 31, "max_depth": None}
    return gf.GradientBoostingRegressor(**settings, early_stopping=False).fit(X, y), X


@pytest.mark.parametrize("free", [(0, 1, 2), (0, 1, 9), (14, 15, 16)], ids=str)
def test_exact_bounds_with_three_columns_free(timed, boosted, free):
    model, X = boosted
    assert timed(gf.prediction_bounds, model, {j: cell for j, cell in enumerate(X[0]) if j not in free}).exact


def test_exact_bounds_of_a_model_of_three_columns(timed, curved_table):
    X, y = curved_table(50_000)
    settings = {"n_estimators": 200, "learning_rate": 0.1, "max_leaf_nodes": 31, "max_depth": None}
    model = gf.GradientBoostingRegressor(**settings, early_stopping=False).fit(X[:, :3], y)
    assert timed(gf.prediction_bounds, model).exact


def test_contrast_of_ten_columns(benchmark, boosted):
    model, X = boosted
    assert benchmark(gf.contrast, model, X[0], np.r_[X[1, :10], X[0, 10:]]).exact


@pytest.mark.parametrize("classes", [False, True], ids=["numbers", "classes"])
def test_compare(benchmark, curved_table, classes):
    X, y = curved_table(5_000, classes=classes)
    board = benchmark.pedantic(gf.compare, (X[:, [*range(14), *range(20, 26)]], y), rounds=1)
    assert board.table["score"].notna().all()
