"""A column's cells, whichever library stored them."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from glassfit.arrays import AnyArray, IntArray

NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "complex", "empty")
DATE_TYPES = ("date", "datetime", "datetime64", "period")
DURATION_TYPES = ("timedelta", "timedelta64")
_MANY_CELLS = 8192


def content_type(cells: pd.Series) -> str:
    return pd.api.types.infer_dtype(native(cells), skipna=True)


def native(cells: pd.Series) -> pd.Series:
    """In pandas' own types, where Arrow's would hide a NaN, an order of labels or a kind of value."""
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
        if cells.dtype == object and (shared := _factorize_shared(cells.to_numpy())):
            return shared
        return pd.factorize(cells.astype(np.float32) if cells.dtype == np.float16 else cells)
    except (TypeError, NotImplementedError):
        raise TypeError(
            f"Column {name!r} holds lists or other collections. Each cell of the argument must be "
            "a string, a number or a date."
        ) from None


def _factorize_shared(cells: AnyArray) -> tuple[IntArray, pd.Index] | None:
    """For cells that are mostly the same few objects, whose addresses are quicker to compare than text."""
    if len(cells) < _MANY_CELLS or 2 * len(set(map(id, cells[:_MANY_CELLS]))) > _MANY_CELLS:
        return None
    objects, distinct = pd.factorize(np.frombuffer(cells.tobytes(), np.intp))
    rows = np.empty(len(distinct), np.intp)
    rows[objects] = np.arange(len(cells))
    positions, found = pd.factorize(pd.Series(cells[rows], dtype=object))
    return positions.take(objects), found


def as_texts(values: pd.Index) -> pd.Series:
    """In Arrow's strings, whose methods run no Python for each cell."""
    is_text = pd.api.types.is_string_dtype(values) and values.inferred_type == "string"
    texts: Any = values if is_text else [str(value) for value in values]
    return pd.Series(texts, dtype="string[pyarrow]")
