"""Columns that are mostly zeros are searched through their other rows. A shifted column is not."""

import numpy as np
import pytest
import sklearn.tree
from scipy import sparse

import glassfit as gf
from catalogue import output


def mostly_zeros(rng, n_rows, n_columns):
    """Negative, positive, repeated and missing cells; a column of zeros; and a full one."""
    X = rng.integers(-3, 6, (n_rows, n_columns)) * 1.0
    X[:, 1::3], X[:, 2::6] = abs(X[:, 1::3]), -abs(X[:, 2::6])
    X[:, ::2][rng.random(X[:, ::2].shape) < 0.15] = np.nan
    X[:, 1:][rng.random(X[:, 1:].shape) > rng.uniform(0.02, 0.25, n_columns - 1)] = 0
    X[:, -1] = 0
    return X, np.nan_to_num(X, nan=4) @ rng.normal(size=n_columns) + rng.normal(size=n_rows)


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "limits", [{}, {"min_samples_leaf": 9}, {"max_leaf_nodes": 20}, {"ccp_alpha": "cv"}], ids=str
)
def test_a_tree_is_that_of_shifted_columns(n_classes, weighted, limits, rng):
    X, y = mostly_zeros(rng, 700, 20)
    y = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes)) if n_classes else y
    weights = rng.uniform(0.2, 2, len(y)) if weighted else None
    cls = gf.DecisionTreeClassifier if n_classes else gf.DecisionTreeRegressor
    shifted, dense, stored = (
        cls(**{"ccp_alpha": 0} | limits).fit(form, y, weights) for form in (X + 1, X, sparse.csr_array(X))
    )
    new = rng.permuted(X, axis=0)
    np.testing.assert_allclose(output(dense, new), output(shifted, new + 1), atol=1e-12)
    np.testing.assert_array_equal(output(stored, new), output(dense, new))


def test_a_sparse_tree_of_many_tasks_is_scikit_learns(rng):
    X = sparse.csc_array(rng.normal(size=(6000, 300)).astype(np.float32) * (rng.random((6000, 300)) < 0.1))
    y = X @ rng.normal(size=300) + rng.normal(size=6000)
    ours = gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=40).fit(X, y)
    theirs = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=40).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


def test_a_tree_takes_a_sparse_table_that_could_not_be_dense(rng):
    size = 200_000
    X = sparse.eye_array(size, format="lil")
    X[:50, 7] = 1.0
    model = gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, (np.arange(size) < 50) * 1.0)
    assert model.rules()["n"].tolist() == [size - 50, 50]
