import numpy as np
import pytest
from scipy import sparse

import glassfit as gf


def fit_and_summarise(X, y):
    return gf.LinearRegression().fit(X, y).summary()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n_rows", "n_columns"), [(500_000, 100), (50_000, 500)])
def test_dense(timed, linear_table, n_rows, n_columns, order):
    timed(fit_and_summarise, *linear_table(n_rows, n_columns, order=order))


def test_ill_conditioned(timed, linear_table):
    X, y = linear_table(200_000, 50)
    timed(fit_and_summarise, X + 1e5 * X[:, :1], y)


def test_sparse(timed, rows):
    rng = np.random.default_rng(0)
    X = sparse.random_array(
        (rows(200_000), min(rows(200_000) // 2, 500)), density=0.02, rng=rng, format="csc"
    )
    timed(fit_and_summarise, X, rng.normal(size=X.shape[0]))


def test_robust_errors(timed, linear_table):
    X, y = linear_table(200_000, 50)
    timed(gf.LinearRegression().fit(X, y).summary, X, y, 0.95, "HC3")


@pytest.mark.parametrize("n_groups", [10, 10_000])
def test_cluster_robust_errors(timed, linear_table, n_groups):
    X, y = linear_table(200_000, 20)
    timed(lambda: gf.LinearRegression().fit(X, y, groups=np.arange(len(y)) % n_groups).summary())
