"""Forests on tables of many columns that are nearly all zeros."""

import numpy as np
import pytest
from scipy import sparse

import glassfit as gf


def words(rng, n_rows=1500, n_columns=300, share=0.02):
    X = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < share)
    return X, X[:, :15] @ np.linspace(3, 1, 15)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("least", [1, 4])
def test_empty_columns_change_no_stump_of_all_columns(rng, n_classes, least):
    X, y = words(rng, 120 if least > 1 else 900, 40, 0.05)
    X[(X != 0) & (rng.random(X.shape) < 0.2)] = np.nan
    y = y + rng.normal(size=len(y))
    y = np.argsort(np.argsort(y)) * n_classes // len(y) if n_classes else y
    cls = gf.BaggingClassifier if n_classes else gf.BaggingRegressor
    model, weights = cls(n_estimators=12, max_depth=1, min_samples_leaf=least), rng.uniform(1, 2, len(y))
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 900))])
    expected = model.fit(X, y, weights).feature_importances_
    np.testing.assert_allclose(model.fit(wide, y, weights).feature_importances_[:40], expected, atol=1e-9)


@pytest.mark.parametrize("max_features", [1, 20, 1.0])
def test_trees_grow_until_no_stored_cell_parts_a_leaf(rng, max_features):
    X, y = words(rng, 400)
    y[~X.any(axis=1)] = 0
    model = gf.RandomForestRegressor(n_estimators=1, max_features=max_features, min_samples_leaf=1)
    model.fit(sparse.csr_array(X), y + 1e-3 * X.sum(axis=1))
    is_drawn = np.isnan(model.oob_prediction_)
    np.testing.assert_allclose(model.predict(X)[is_drawn], (y + 1e-3 * X.sum(axis=1))[is_drawn], atol=1e-12)
    np.testing.assert_allclose(model.predict(X)[~is_drawn], model.oob_prediction_[~is_drawn])


def test_storage_and_threads_do_not_matter(rng):
    X, y = words(rng)
    model = gf.RandomForestRegressor(n_estimators=8, n_jobs=1)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).fit(sparse.csc_array(X), y).predict(X), expected)
    assert model.feature_importances_[:15].sum() > 0.8


def test_a_table_that_could_not_be_dense(rng):
    n_rows, n_columns = 200_000, 100_000
    where = rng.integers(n_rows, size=50_000), np.append([0] * 5000, rng.integers(n_columns, size=45_000))
    X = sparse.csc_array((np.ones(50_000), where), shape=(n_rows, n_columns))
    model = gf.BaggingClassifier(n_estimators=2).fit(X, X[:, [0]].toarray()[:, 0] > 0)
    assert model.feature_importances_[0] > 0.99
