import pytest

import glassfit as gf

FIXED = {"n_estimators": 50, "learning_rate": 0.1, "max_leaf_nodes": 31}


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [100_000, 1_000_000])
def test_fixed_rounds(timed, curved_table, n_rows, n_jobs):
    timed(gf.GradientBoostingClassifier(**FIXED, n_jobs=n_jobs).fit, *curved_table(n_rows, classes=True))


@pytest.mark.parametrize("n_rows", [500, 5000])
def test_defaults(timed, curved_table, n_rows):
    timed(gf.GradientBoostingRegressor().fit, *curved_table(n_rows))


@pytest.mark.parametrize("n_rows", [10_000, 100_000])
def test_quantile(timed, curved_table, n_rows):
    timed(gf.GradientBoostingRegressor("quantile", quantile=0.9, **FIXED).fit, *curved_table(n_rows))
