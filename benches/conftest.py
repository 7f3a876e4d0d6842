"""Simulated tables for the benchmarks. `--scale` multiplies every row count."""

import numpy as np
import pytest


def pytest_addoption(parser):
    parser.addoption("--scale", type=float, default=1.0, help="multiplies the rows of every benchmark")


@pytest.fixture
def rows(request):
    """Scales a row count."""
    return lambda n: max(int(n * request.config.getoption("--scale")), 200)


@pytest.fixture
def linear_table(rows):
    """Correlated normal columns, of which the first twenty matter."""

    def make(n_rows, n_columns, *, classes=False, order="C"):
        rng, n = np.random.default_rng(0), rows(n_rows)
        X = rng.standard_normal((n, n_columns)) + 0.65 * rng.standard_normal((n, 1))
        signal = X[:, :20] @ rng.uniform(-1, 1, min(20, n_columns))
        y = (rng.logistic(size=n) < signal) * 1.0 if classes else signal + 1.5 * rng.standard_normal(n)
        return np.asarray(X, order=order), y

    return make


@pytest.fixture
def curved_table(rows):
    """Twenty continuous columns and ten of few values, with curves and interactions."""

    def make(n_rows, *, classes=False, seed=0):
        rng, n = np.random.default_rng(seed), rows(n_rows)
        X = np.hstack([rng.random((n, 20)), rng.integers(0, np.arange(2, 52, 5), (n, 10))])
        y = 10 * np.sin(3 * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + X[:, 3:9].sum(axis=1)
        y += 3 * X[:, 20] * X[:, 9] + np.sqrt(X[:, 25]) + 2 * rng.standard_normal(n)
        return X, (y > np.median(y)) * 1.0 if classes else y

    return make


@pytest.fixture
def timed(benchmark):
    """Times a call three times, which suits work of a tenth of a second or more."""
    return lambda call, *arguments: benchmark.pedantic(call, arguments, rounds=3)
