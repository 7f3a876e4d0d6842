import pytest

import glassfit as gf
import simulated


def test_tall_lasso_path(timed, linear_table):
    timed(gf.regularization_path, *linear_table(100_000, 500, order="F"))


@pytest.mark.parametrize("order", "CF")
def test_wide_lasso_path(timed, linear_table, order):
    timed(gf.regularization_path, *linear_table(2000, 5000, order=order))


def test_sparse_lasso_path(timed, rows):
    X, y = simulated.scattered(rows(50_000))
    timed(lambda: gf.regularization_path(X, y, eps=0.05))


@pytest.mark.parametrize("order", "CF")
def test_logistic_path(timed, linear_table, order):
    X, y = linear_table(20_000, 200, classes=True, order=order)
    timed(lambda: gf.regularization_path(X, y, "binomial", eps=1e-3))


def test_path_of_several_classes(timed, curved_table):
    X, y = curved_table(10_000)
    timed(gf.regularization_path, X, simulated.in_classes(y, 5), "binomial")


def test_lasso_cv(timed, linear_table):
    timed(gf.LassoCV(cv=10).fit, *linear_table(200_000, 200))


def test_wide_ridge_cv(timed, linear_table):
    timed(gf.RidgeCV().fit, *linear_table(1000, 3000))


@pytest.mark.parametrize("n_columns", [100, 1000])
def test_lasso_at_one_alpha(timed, linear_table, n_columns):
    timed(gf.Lasso(0.1).fit, *linear_table(20_000, n_columns))
