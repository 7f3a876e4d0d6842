"""The user's monotone constraints, by column position."""

from numbers import Real
from typing import Any

from glassfit.data.codings import Levels
from glassfit.data.schema import Schema, level_counts
from glassfit.messages import ParameterError


def read_directions(monotonic_cst: Any, schema: Schema) -> list[int]:
    """1, -1 or 0 for each column."""
    directions = [0] * schema.n_columns
    given = {} if monotonic_cst is None else schema.by_column(monotonic_cst, "monotonic_cst")
    for position, direction in given.items():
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


def _has_order(levels: Levels) -> bool:
    return levels.ordered or all(isinstance(label, bool) for label in levels.labels)


def unordered_levels(schema: Schema, directions: list[int]) -> list[int]:
    """As `level_counts`, but constrained booleans are split by threshold, as ordered columns are."""
    counts = level_counts(schema.codings, schema.n_columns)
    return [0 if direction else count for count, direction in zip(counts, directions, strict=True)]
