import numpy as np

import glassfit as gf
import simulated

FIXED = {"n_estimators": 50, "learning_rate": 0.1, "max_leaf_nodes": 31}


def test_fixed_rounds(timed, curved_table):
    timed(gf.GradientBoostingClassifier(**FIXED).fit, *curved_table(500_000, classes=True))


def test_defaults(timed, curved_table):
    timed(gf.GradientBoostingRegressor().fit, *curved_table(5000))


def test_quantile(timed, curved_table):
    timed(gf.GradientBoostingRegressor("quantile", quantile=0.9, **FIXED).fit, *curved_table(100_000))


def test_sparse(timed, rows):
    timed(gf.GradientBoostingRegressor(**FIXED).fit, *simulated.scattered(rows(20_000)))


def test_few_rows_of_many_columns(timed, rows):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, rows(1000)))
    timed(gf.GradientBoostingRegressor().fit, X, X[:, :5].sum(axis=1) + rng.standard_normal(100))
