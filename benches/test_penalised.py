import pytest

import glassfit as gf
import simulated


@pytest.mark.parametrize("n_rows", [20_000, 200_000])
def test_tall_lasso_path(timed, linear_table, n_rows):
    timed(gf.regularization_path, *linear_table(n_rows, 500, order="F"))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_columns", [2_000, 20_000])
def test_wide_lasso_path(timed, linear_table, n_columns, order):
    timed(gf.regularization_path, *linear_table(1000, n_columns, order=order))


@pytest.mark.parametrize("n_rows", [5_000, 50_000])
def test_sparse_lasso_path(timed, rows, n_rows):
    X, y = simulated.scattered(rows(n_rows))
    timed(lambda: gf.regularization_path(X, y, eps=0.05))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [2_000, 20_000])
def test_logistic_path(timed, linear_table, n_rows, n_jobs):
    X, y = linear_table(n_rows, 500, classes=True, order="F")
    timed(lambda: gf.regularization_path(X, y, "binomial", eps=1e-3, n_jobs=n_jobs))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [20_000, 200_000])
def test_lasso_cv(timed, linear_table, n_rows, n_jobs):
    timed(gf.LassoCV(cv=10, n_jobs=n_jobs).fit, *linear_table(n_rows, 200))


@pytest.mark.parametrize("n_columns", [1_000, 10_000])
def test_wide_ridge_cv(timed, linear_table, n_columns):
    timed(gf.RidgeCV().fit, *linear_table(400, n_columns))
