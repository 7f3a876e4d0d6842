"""The user's monotone constraints, by column position."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import pandas as pd

from glassfit.data.codings import Levels
from glassfit.data.schema import Schema, level_counts
from glassfit.messages import ParameterError, counted


def read_directions(monotonic_cst: Any, schema: Schema) -> list[int]:
    """1, -1 or 0 for each column."""
    directions = [0] * schema.n_columns
    for position, direction in _by_position(monotonic_cst, schema):
        name = schema.name(position)
        if not isinstance(direction, Real) or direction not in (-1, 0, 1):
            raise ParameterError(
                "monotonic_cst", f"must be 1 (rises), -1 (falls) or 0, but for {name!r} it is {direction!r}."
            )
        coding = schema.coding(position)
        if direction and isinstance(coding, Levels) and not _has_order(coding):
            raise ParameterError(
                "monotonic_cst",
                f"needs an order, and the labels of {name!r} have none. Make the column an "
                "ordered categorical.",
            )
        directions[position] = int(float(direction))
    return directions


def _by_position(monotonic_cst: Any, schema: Schema) -> Iterable[tuple[int, object]]:
    if monotonic_cst is None:
        return []
    if isinstance(monotonic_cst, Mapping | pd.Series):
        return [(schema.position(column, "monotonic_cst"), value) for column, value in monotonic_cst.items()]  # type: ignore[arg-type]
    values = list(monotonic_cst)
    if len(values) != schema.n_columns:
        raise ParameterError(
            "monotonic_cst",
            f"has {counted(len(values), 'value')} for {counted(schema.n_columns, 'column')}. "
            "To constrain only some, give a dict by column.",
        )
    return enumerate(values)


def _has_order(levels: Levels) -> bool:
    return levels.ordered or all(isinstance(label, bool) for label in levels.labels)


def unordered_levels(schema: Schema, directions: list[int]) -> list[int]:
    """As `level_counts`, but constrained booleans are split by threshold, as ordered columns are."""
    counts = level_counts(schema.codings, schema.n_columns)
    return [0 if direction else count for count, direction in zip(counts, directions, strict=True)]
