"""A tall fit copies neither dense nor sparse input."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import glassfit as gf


def extra_bytes(work):
    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        pytest.skip("this system cannot reset a process's peak memory")
    before = peak()
    work()
    return peak() - before


@pytest.mark.parametrize(
    "cls",
    [
        gf.LinearRegression,
        gf.LogisticRegression,
        gf.PoissonRegression,
        gf.Lasso,
        gf.LassoCV,
        partial(gf.LogisticRegressionCV, alphas=2, cv=2),
    ],
)
def test_extra_memory(cls, rng):
    X, y = rng.random((200_000, 60)), rng.integers(0, 2, 200_000)
    stored = sparse.csr_array((X[:, 0], rng.integers(0, 300, len(X)), np.arange(len(X) + 1))).tocsc()
    assert extra_bytes(lambda: cls().fit(X, y).summary()) < X.nbytes / 2
    assert extra_bytes(lambda: cls().fit(stored, y).summary()) < np.prod(stored.shape)  # a byte a cell
