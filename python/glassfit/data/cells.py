"""A column's cells, whichever library stored them."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glassfit import _core
from glassfit.arrays import IntArray

NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "complex", "empty")
DATE_TYPES = ("date", "datetime", "datetime64", "period")
DURATION_TYPES = ("timedelta", "timedelta64")
#: pandas factorizes fewer cells in the time that it takes to hand them to the core.
_MANY_CELLS = 8192


def content_type(cells: pd.Series) -> str:
    return pd.api.types.infer_dtype(native(cells), skipna=True)


def starts_with_text(cells: pd.Series) -> bool:
    """A fast test for a text or mixed column, since `content_type` would read every object."""
    return cells.dtype == object and len(cells) > 0 and isinstance(cells.iloc[0], str)


def native(cells: pd.Series) -> pd.Series:
    """Converts Arrow types to pandas' own, where they would hide NaN, category order or the value type."""
    if not isinstance(cells.dtype, pd.ArrowDtype):
        return cells
    kind, types = cells.dtype.pyarrow_dtype, pa.types
    # Integers with gaps would become floats, and text would be copied.
    if types.is_integer(kind) or types.is_string(kind) or types.is_large_string(kind):
        return cells
    # Python's times have no nanoseconds.
    array = pa.array(cells).cast(pa.time64("us"), safe=False) if types.is_time64(kind) else pa.array(cells)
    return pd.Series(array.to_pandas().array, cells.index, name=cells.name)


def uncategorised(cells: pd.Series) -> pd.Series:
    cells = native(cells)
    return cells.astype(object) if isinstance(cells.dtype, pd.CategoricalDtype) else cells


def factorize(cells: pd.Series, name: str) -> tuple[IntArray, pd.Index]:
    """Each cell's position among the distinct values (-1 where it is missing), and those values."""
    cells = native(cells)
    try:
        if len(cells) >= _MANY_CELLS and (stored := _distinct_in_storage(cells)):
            # pandas says which of these are missing, or equal in value.
            positions, rows = stored
            merged, found = pd.factorize(cells.iloc[rows])
            return positions if len(found) == len(rows) else merged.take(positions), found
        return pd.factorize(cells.astype(np.float32) if cells.dtype == np.float16 else cells)
    except (TypeError, NotImplementedError):
        raise TypeError(
            f"Column {name!r} holds lists or other collections. Each cell of the argument must be "
            "a string, a number or a date."
        ) from None


def _distinct_in_storage(cells: pd.Series) -> tuple[IntArray, IntArray] | None:
    """Each cell's position among those that are stored differently, and the first row of each of those."""
    dtype = cells.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _core.distinct_integers(cells.cat.codes.to_numpy().astype(np.int64))
    if isinstance(dtype, np.dtype) and dtype.kind in "biu":
        return _core.distinct_integers(np.require(cells.to_numpy(), np.int64, ["C", "A"]))
    if not pd.api.types.is_string_dtype(dtype):
        return None
    if not isinstance(cells.array, pd.arrays.ArrowExtensionArray):
        return _core.distinct_objects(np.require(cells.array, object, ["C", "A"]))
    return distinct_texts(pa.array(cells).cast(pa.large_string()))


def distinct_texts(texts: Any) -> tuple[IntArray, IntArray]:
    """The distinct values of an Arrow large-string array. Null counts as one value."""
    texts = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    _, offsets, text = texts.buffers()
    return _core.distinct_texts(
        np.require(np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset), requirements="A"),
        np.frombuffer(text or b"", np.uint8),
        np.asarray(texts.is_null()) if texts.null_count else None,
    )


def as_texts(values: pd.Index) -> pd.Series:
    """The values as Arrow strings, whose methods are vectorised."""
    is_text = pd.api.types.is_string_dtype(values) and values.inferred_type == "string"
    texts: Any = values if is_text else [str(value) for value in values]
    return pd.Series(texts, dtype="string[pyarrow]")
