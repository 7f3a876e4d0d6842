"""Simulated tables. This needs only numpy and scipy, so that the peers' environments can make them too."""

import numpy as np
from scipy import sparse


def linear(n_rows, n_columns, *, classes=False, order="C", seed=0):
    """Correlated normal columns, of which the first twenty matter."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns)) + 0.65 * rng.standard_normal((n_rows, 1))
    signal = X[:, :20] @ rng.uniform(-1, 1, min(20, n_columns))
    y = (rng.logistic(size=n_rows) < signal) * 1.0 if classes else signal + 1.5 * rng.standard_normal(n_rows)
    return np.asarray(X, order=order), y


def scattered(n_rows, seed=0):
    """Twice as many columns as rows, and 100 stored cells a row."""
    rng = np.random.default_rng(seed)
    cells = tuple(rng.integers(size, size=100 * n_rows, dtype=np.int32) for size in (n_rows, 2 * n_rows))
    X = sparse.csc_matrix((rng.standard_normal(100 * n_rows), cells), shape=(n_rows, 2 * n_rows))
    return X, X[:, : n_rows // 25] @ rng.standard_normal(n_rows // 25) + rng.standard_normal(n_rows)


def curved(n_rows, *, classes=False, seed=0):
    """Twenty continuous columns and ten of few values, with curves and interactions."""
    rng = np.random.default_rng(seed)
    X = np.hstack([rng.random((n_rows, 20)), rng.integers(0, np.arange(2, 52, 5), (n_rows, 10))])
    y = 10 * np.sin(3 * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:9].sum(axis=1)
    y += 3 * X[:, 20] * X[:, 9] + np.sqrt(X[:, 25]) + 2 * rng.standard_normal(n_rows)
    return X, (y > 14) * 1.0 if classes else y


def in_classes(y, n_classes):
    """Of equal size, from the lowest numbers to the highest."""
    return np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
