"""Single trees and forests."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glassfit as gf
import simulated

CLASSIFIERS = {
    "tree": gf.DecisionTreeClassifier(ccp_alpha=0),
    "forest": gf.RandomForestClassifier(n_estimators=20),
}


def test_unpruned_tree(timed, curved_table):
    timed(gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=5).fit, *curved_table(200_000))


def test_validated_tree(timed, curved_table):
    timed(gf.DecisionTreeClassifier().fit, *curved_table(50_000, classes=True))


def test_forest_of_numbers(timed, curved_table):
    model = gf.RandomForestRegressor(n_estimators=20, max_features=10, min_samples_leaf=5)
    timed(model.fit, *curved_table(100_000))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 10])
def test_classes(timed, curved_table, name, n_classes):
    X, y = curved_table(50_000)
    timed(CLASSIFIERS[name].fit, X, simulated.in_classes(y, n_classes))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_many_levels(timed, rows, name):
    rng, n = np.random.default_rng(0), rows(20_000)
    X = pd.DataFrame({n_levels: rng.integers(0, n_levels, n) for n_levels in (3, 8, 40, 300)})
    timed(CLASSIFIERS[name].fit, X.astype("category"), (X[300] + X[3] + rng.integers(0, 2, n)) % 5)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_sparse(timed, rows, name):
    rng = np.random.default_rng(0)
    X = sparse.random_array((rows(5000), 1000), density=0.01, rng=rng, format="csc")
    timed(CLASSIFIERS[name].fit, X, X @ rng.standard_normal(1000) > 0)


def test_forest_on_many_sparse_columns(timed, rows):
    timed(
        gf.RandomForestRegressor(n_estimators=4, max_features="sqrt").fit, *simulated.scattered(rows(20_000))
    )
