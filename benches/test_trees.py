"""Single trees and forests."""

import numpy as np
import pandas as pd
import pytest

import glassfit as gf


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [50_000, 500_000])
def test_unpruned_tree(timed, curved_table, n_rows, n_jobs):
    timed(gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=5, n_jobs=n_jobs).fit, *curved_table(n_rows))


@pytest.mark.parametrize("n_rows", [5_000, 50_000])
def test_validated_tree(timed, curved_table, n_rows):
    timed(gf.DecisionTreeClassifier().fit, *curved_table(n_rows, classes=True))


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_rows", [10_000, 100_000])
@pytest.mark.parametrize("classes", [False, True], ids=["number", "classes"])
def test_forest(timed, curved_table, classes, n_rows, n_jobs):
    if classes:
        model = gf.RandomForestClassifier(max_features=5, min_samples_leaf=1, n_jobs=n_jobs)
    else:
        model = gf.RandomForestRegressor(max_features=10, min_samples_leaf=5, n_jobs=n_jobs)
    timed(model.fit, *curved_table(n_rows, classes=classes))


@pytest.mark.parametrize("cls", [gf.DecisionTreeClassifier, gf.RandomForestClassifier])
def test_many_levels_and_classes(timed, rows, cls):
    rng, n = np.random.default_rng(0), rows(20_000)
    X = pd.DataFrame({n_levels: rng.integers(0, n_levels, n) for n_levels in (3, 8, 40, 300)})
    timed(cls().fit, X.astype("category"), (X[300] + X[3] + rng.integers(0, 2, n)) % 5)
