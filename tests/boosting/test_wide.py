"""Tables of many columns that are nearly all zeros, which are searched through their other cells."""

import numpy as np
import pytest
from scipy import sparse

import glassfit as gf

GREEDY = {"l2_regularization": 0, "path_smoothing": 0, "split_noise": 0, "max_features": 1.0, "max_bins": 255}
#: No table of so few columns is treated as sparse.
NARROW = 50


def words(rng, n_rows=1200, n_columns=100, missing=0.0):
    """Only the first columns matter."""
    X = rng.normal(size=(n_rows, n_columns)).round(1) * (rng.random((n_rows, n_columns)) < 0.05)
    y = X[:, :10] @ np.linspace(3, 1, 10) + 0.3 * rng.normal(size=n_rows)
    gaps = (X != 0) & (rng.random(X.shape) < missing)
    return np.where(gaps, np.nan, X), y + 6 * gaps[:, 0] - 6 * gaps[:, 1]


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(
    "settings",
    [{}, {"min_samples_leaf": 9}, {"max_depth": 3}, {"subsample": 0.5}],
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_empty_columns_change_no_greedy_tree(rng, missing, settings, is_weighted):
    X, y = words(rng, n_columns=NARROW, missing=missing)
    weights = rng.uniform(0.5, 2, len(y)) if is_weighted else None
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), NARROW))])
    model = gf.GradientBoostingRegressor(n_estimators=4, **GREEDY | {"max_leaf_nodes": 12} | settings)
    expected = model.fit(X, y, weights).training_curve_
    # With a sample, the rows that were left out may fall either side of a gap between its values.
    tolerance = 0.05 if "subsample" in settings else 1e-9
    np.testing.assert_allclose(model.fit(wide, y, weights).training_curve_, expected, rtol=tolerance)


@pytest.mark.parametrize("n_rows", [1200, 34_000])
def test_storage_units_and_threads_do_not_matter(rng, n_rows):
    X, y = words(rng, n_rows, 80, missing=0.1)
    model = gf.GradientBoostingRegressor(n_estimators=5, n_jobs=1)
    expected = model.fit(X, y).predict(X)
    np.testing.assert_array_equal(model.set_params(n_jobs=3).fit(sparse.csc_array(X), y).predict(X), expected)
    np.testing.assert_array_equal(model.fit(4 * X - 7, y).predict(4 * X - 7), expected)


def test_constraints_hold_for_sparse_columns(rng):
    X, y = words(rng)
    y += 5 * np.cos(3 * X[:, 0]) + 9 * X[:, 2] * X[:, 3]
    model = gf.GradientBoostingRegressor(
        n_estimators=30, monotonic_cst={0: 1, 1: -1}, interaction_cst="no_interactions"
    ).fit(sparse.csr_array(X), y)
    rows = np.repeat(X[:20], 41, axis=0)
    for column, direction in [(0, 1), (1, -1)]:
        moved = rows.copy()
        moved[:, column] = np.tile(np.linspace(-3, 3, 41), 20)
        steps = np.diff(model.predict(moved).reshape(20, 41))
        assert (direction * steps >= -1e-12).all()
        np.testing.assert_allclose(steps, steps[[0] * 20], atol=1e-9)
    assert model.feature_importances_[0] > 0.01


def test_validation_rows_may_be_sparse_or_not(rng):
    X, y = words(rng)
    model = gf.GradientBoostingRegressor(n_estimators=20)
    model.fit(sparse.csr_array(X[:800]), y[:800], X_val=sparse.csr_array(X[800:]), y_val=y[800:])
    error = np.mean((model.predict(X[800:]) - y[800:]) ** 2)
    assert model.stats_["held_out_loss"] == pytest.approx(error)
    assert error < 0.5 * y.var()


def test_a_table_that_could_not_be_dense(rng):
    n_rows, n_columns = 400_000, 100_000
    where = rng.integers(n_rows, size=50_000), np.append([0] * 5000, rng.integers(n_columns, size=45_000))
    X = sparse.csc_array((np.ones(50_000), where), shape=(n_rows, n_columns))
    y = X[:, [0]].toarray()[:, 0] > 0
    model = gf.GradientBoostingClassifier(n_estimators=2, max_leaf_nodes=3).fit(X, y)
    assert model.feature_importances_[0] > 0.99


def test_a_wide_table_gets_few_bins_unless_they_are_asked_for(rng):
    X = rng.random((120, 1280))
    model = gf.GradientBoostingRegressor(n_estimators=1, max_leaf_nodes=None, learning_rate=1, **GREEDY)
    model.set_params(interaction_cst=[[0]])
    n_values = [
        len(set(model.set_params(max_bins=bins).fit(X, X[:, 0]).predict(X))) for bins in ("auto", 255)
    ]
    assert n_values == [13, 120]


def test_a_tree_of_very_many_leaves_updates_every_score(rng):
    X, y = rng.random((900, 3)), rng.normal(size=900)
    model = gf.GradientBoostingRegressor(n_estimators=2, max_leaf_nodes=700, **GREEDY).fit(X, y)
    assert model.stats_["training_loss"] == pytest.approx(np.mean((model.predict(X) - y) ** 2))
