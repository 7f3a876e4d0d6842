"""Which rows are unlike anything that the model was trained on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray, TableLike
from glassfit.base.estimator import require_own
from glassfit.data.codings import LeftOut, Levels
from glassfit.data.containers import RawTable, read_table
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.messages import held_warnings, written


def support(model: Any, X: TableLike) -> pd.DataFrame:
    """For each row, whether it is like the training data.

    A row is unsupported if a value is outside its column's training range, is a new label, or is
    missing where training had none. Columns are judged one by one, so a new combination of
    ordinary values is not flagged.

    Parameters
    ----------
    model : fitted glassfit estimator
    X : table

    Returns
    -------
    DataFrame
        With the rows of `X`: `supported`, and the `reason`, which is empty for a supported row.
    """
    schema, raw = require_own(model, "support").schema_, read_table(X)
    with held_warnings():
        table = schema.encode(raw, unknown=UNKNOWN_LEVEL)
    reasons: list[list[str]] = [[] for _ in range(raw.n_rows)]
    for position in range(schema.n_columns):
        for row, reason in _doubts(schema, position, table.column(position), raw):
            reasons[row].append(f"{schema.name(position)} {reason}")
    flags = np.array([not found for found in reasons], dtype=bool)
    return pd.DataFrame({"supported": flags, "reason": ["; ".join(found) for found in reasons]}, raw.index)


def _doubts(schema: Schema, position: int, cells: FloatArray, raw: RawTable) -> Iterator[tuple[int, str]]:
    coding, profile = schema.coding(position), schema.profile
    if not profile.n_missing[position]:
        for row in np.flatnonzero(np.isnan(cells)).tolist():
            yield row, "is missing, which it never was in training"
    if isinstance(coding, Levels):
        rows = np.flatnonzero(cells == UNKNOWN_LEVEL)
        for row, label in zip(rows.tolist(), schema.cells(raw, position).iloc[rows].tolist(), strict=True):
            yield row, f"has the new label {label!r}"
    elif not isinstance(coding, LeftOut):
        low, high = profile.min[position], profile.max[position]
        if len(rows := np.flatnonzero((cells < low) | (cells > high))):
            span = (
                " to ".join(schema.show(position, end) for end in (low, high)) if low <= high else "no values"
            )
            for row, cell in zip(rows.tolist(), coding.decode(cells[rows]).tolist(), strict=True):
                yield row, f"is {written(cell)}, outside the training range ({span})"
