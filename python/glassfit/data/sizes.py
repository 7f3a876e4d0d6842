"""Refusing an array that cannot fit in memory, before it is made."""

import math

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray


def ensure_cells(shape: tuple[int, ...], purpose: str, bytes_each: int = 8) -> None:
    sizes = " × ".join(f"{size:,}" for size in shape)
    _core.ensure_memory(float(bytes_each) * math.prod(shape), f"{purpose} ({sizes})")


def dense_cells(table: _core.Table, columns: list[int] | range, purpose: str) -> FloatArray:
    """A copy of some columns, with room for the caller to make one more."""
    ensure_cells((table.n_rows, len(columns)), purpose, bytes_each=16)
    return np.column_stack([table.column(j) for j in columns])
