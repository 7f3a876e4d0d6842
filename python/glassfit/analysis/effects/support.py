"""Which rows are unlike anything that the model was trained on."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, TableLike
from glassfit.base.estimator import require_own
from glassfit.base.protocol import roles_of
from glassfit.data.cells import factorize
from glassfit.data.codings import LeftOut, Levels, Numbers
from glassfit.data.containers import RawTable, read_table
from glassfit.data.labels import labels_of, narrowed
from glassfit.data.roles import without_roles_by_position
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.messages import held_warnings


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
    own = require_own(model, "support")
    schema, raw = own._input_schema, read_table(own._named_input(X))
    if schema.given_names is None:
        raw = without_roles_by_position(raw, roles_of(model), schema.n_columns)
    return support_in(schema, raw)


def support_in(schema: Schema, raw: RawTable, *, names_ranges: bool = True) -> pd.DataFrame:
    """The ends of a range are cells of training rows, which a report does not give away."""
    with held_warnings():
        table = schema.encode(raw, unknown=UNKNOWN_LEVEL)
    reasons, supported = np.full(raw.n_rows, "", dtype=object), np.ones(raw.n_rows, dtype=bool)
    for position in range(schema.n_columns):
        for rows, reason in _doubts(schema, position, table.column(position), raw, names_ranges):
            reasons[rows & ~supported] += "; "
            reasons[rows] += f"{schema.name(position)} " + reason
            supported &= ~rows
    # Most rows have no reason, and pandas is slow to convert each empty text.
    texts = pd.Series(["", *reasons[~supported]]).array.take(np.cumsum(~supported) * ~supported)
    return pd.DataFrame({"supported": supported, "reason": texts}, raw.index)


def _doubts(
    schema: Schema, position: int, cells: FloatArray, raw: RawTable, names_ranges: bool
) -> Iterator[tuple[AnyArray, Any]]:
    """Flags for some rows, with one reason for all of them or one for each."""
    coding, profile = schema.coding(position), schema.profile
    if not profile.n_missing[position] and (rows := np.isnan(cells)).any():
        yield rows, "is missing, which it never was in training"
    if isinstance(coding, Levels):
        if (rows := cells == UNKNOWN_LEVEL).any():
            which, found = factorize(schema.cells(raw, position)[rows], schema.name(position))
            yield (
                rows,
                np.array([f"has the new label {label!r}" for label in labels_of(found)], object)[which],
            )
    elif not isinstance(coding, LeftOut):
        low, high = float(profile.min[position]), float(profile.max[position])
        rows = (cells < low) | (cells > high)
        for end in (low, high) if isinstance(coding, Numbers) and low <= high and rows.any() else ():
            rows &= ~_is_in_other_width(cells, end)
        if rows.any():
            ends = (
                " to ".join(schema.show_all(position, np.array([low, high]))) if low <= high else "no values"
            )
            reason = "outside the training range" + f" ({ends})" * names_ranges
            values, which = np.unique(cells[rows], return_inverse=True)
            yield (
                rows,
                np.array([f"is {text}, {reason}" for text in schema.show_all(position, values)], object)[
                    which
                ],
            )


def _is_in_other_width(cells: FloatArray, fraction: float) -> AnyArray:
    """Whether each cell is `fraction`, and one of the two was stored in 32 bits."""
    with np.errstate(over="ignore"):
        widened = cells.astype(np.float32).astype(np.float64)
    return np.asarray((cells == narrowed(fraction)) | ((widened == fraction) & (not fraction.is_integer())))
