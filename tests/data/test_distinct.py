"""Long columns are factorized by the core, and must give what pandas gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glassfit as gf
from glassfit.data.cells import factorize

WORDS = [
    "",
    "a",
    "a ",
    "ab",
    "seven77",
    "eight888",
    "é" * 4,
    "a rather long label",
    "a rather long label!",
    None,
]


def drawn(values, n=70_000):
    return [values[k] for k in np.random.default_rng(0).integers(len(values), size=n)]


def in_chunks(cells, kind):
    chunks = [pa.array(cells[:5], kind), pa.array([], kind), pa.array(cells, kind)[5:]]
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks)))


COLUMNS = {
    "shared objects": lambda: pd.Series(drawn(WORDS), dtype=object),
    "own objects": lambda: pd.Series(
        [f"w{k}" if k else float("nan") for k in drawn(range(30))], dtype=object
    ),
    "mixed objects": lambda: pd.Series(
        drawn(["1", 1, 1.0, 2.5, b"x", None, pd.NA, np.str_("1")]), dtype=object
    ),
    "strided objects": lambda: pd.Series(drawn(WORDS), dtype=object)[::-3],
    "python strings": lambda: pd.Series(drawn(WORDS), dtype="string[python]"),
    "arrow strings": lambda: pd.Series(drawn(WORDS), dtype="string[pyarrow]"),
    "a slice of arrow strings": lambda: pd.Series(drawn(WORDS), dtype="string[pyarrow]")[11:-7],
    "chunks": lambda: in_chunks(drawn(WORDS), pa.string()),
    "only gaps": lambda: in_chunks(drawn([None]), pa.large_string()),
    "only empty text": lambda: in_chunks(drawn([""]), pa.large_string()),
    "categories": lambda: pd.Series(drawn(WORDS[3:]), dtype=pd.CategoricalDtype(WORDS[-2::-1])),
    "booleans": lambda: pd.Series(drawn([True, False])),
    "large integers": lambda: pd.Series(drawn([0, 2**63, 2**64 - 1]), dtype=np.uint64),
    "strided integers": lambda: pd.Series(drawn([-1, 0, 7]))[::2],
}


@pytest.mark.parametrize("name", COLUMNS)
def test_positions_and_values_are_those_of_pandas(name):
    cells = COLUMNS[name]()
    (positions, found), (expected, values) = factorize(cells, "x"), pd.factorize(cells)
    np.testing.assert_array_equal(positions, expected)
    pd.testing.assert_index_equal(found, values)


def test_a_long_column_of_lists_is_refused():
    with pytest.raises(TypeError, match="'x' holds lists"):
        factorize(pd.Series(drawn([["a"], ["b"]])), "x")


def test_every_library_gives_the_same_levels_and_shares():
    cells, rng = drawn(WORDS[1:], 9000), np.random.default_rng(1)
    y, weights = rng.normal(size=9000), rng.random(9000)
    shares = pd.Series(weights).groupby(pd.Series(cells, dtype=object)).sum()
    for X in (
        pd.DataFrame({"x": cells}, dtype=object),
        pd.DataFrame({"x": cells}, dtype="category"),
        pl.DataFrame({"x": cells}),
        pl.DataFrame({"x": cells}, {"x": pl.Categorical}),
        pa.table({"x": cells}),
    ):
        levels = gf.NullRegressor().fit(X, y, weights).schema_.coding(0)
        assert levels.labels == tuple(shares.index)
        np.testing.assert_allclose(levels.shares, shares / shares.sum())
