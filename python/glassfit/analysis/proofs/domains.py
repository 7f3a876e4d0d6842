"""The values that each column may take, in the core's numbers."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data.codings import Dates, Durations, LeftOut, Levels
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
from glassfit.messages import held_warnings, joined, quoted, setting, suggestion

#: Dates survive the way to the user and back to within a microsecond.
_TWO_MICROSECONDS = 2 / 86_400e6


@dataclass(frozen=True, eq=False)
class Domain:
    """A closed range, or else some `choices`, which ascend and end in any missing one."""

    low: float = np.nan
    high: float = np.nan
    choices: FloatArray | None = None
    #: Only the whole numbers of the range, which its ends are.
    is_whole: bool = False

    @classmethod
    def of(cls, choices: Iterable[float]) -> Self:
        return cls(choices=np.unique(np.fromiter(choices, np.float64)))

    @property
    def first(self) -> float:
        return self.low if self.choices is None else float(self.choices[0])

    def nearest(self, cell: float) -> float:
        """The cell itself, if it is allowed."""
        if self.choices is None:
            return float(np.clip(cell, self.low, self.high))
        if np.isnan(cell):
            return cell if self.has_missing else self.first
        return float(self.choices[np.nan_to_num(np.abs(self.choices - cell), nan=np.inf).argmin()])

    def whole_numbers(self) -> "Domain":
        """A range that holds none stays as it is."""
        low, high = float(np.ceil(self.low)), float(np.floor(self.high))
        return Domain(low, high, is_whole=True) if low <= high else self

    @property
    def has_missing(self) -> bool:
        return self.choices is not None and bool(np.isnan(self.choices[-1]))

    def describe(self, schema: Schema, position: int) -> str:
        if self.choices is not None:
            return joined((schema.show(position, value) for value in self.choices.tolist()), "or")
        return f"{schema.show(position, self.low)} to {schema.show(position, self.high)}"


def nearest_row(cells: FloatArray, domains: list[Domain]) -> FloatArray:
    return np.array([domain.nearest(cell) for cell, domain in zip(cells.tolist(), domains, strict=True)])


def trained_domain(schema: Schema, position: int) -> Domain:
    coding, low, high = schema.coding(position), schema.profile.min[position], schema.profile.max[position]
    if low > high:
        return Domain.of([np.nan])
    if isinstance(coding, Levels):
        return Domain.of(range(len(coding.labels)))
    # Only a column of two values, such as 0 and 1, has the largest variance that its mean allows.
    mean, deviation = schema.profile.mean[position], schema.profile.deviation[position]
    has_ends_only = np.isclose(deviation**2, (mean - low) * (high - mean), rtol=1e-10, atol=0)
    return Domain.of([low, high]) if low == high or has_ends_only else Domain(float(low), float(high))


def read_domains(schema: Schema, limits: Any, parameter: str) -> dict[int, Domain]:
    """Those of the columns that the user's dict names."""
    if limits is not None and not isinstance(limits, Mapping):
        raise TypeError(f"{parameter} must be a dict such as {{'age': (30, 60), 'site': ['north']}}.")
    positions = {schema.position(column, parameter): limit for column, limit in (limits or {}).items()}
    return {
        j: _read_domain(schema, j, limit, f"{setting(parameter)}[{schema.name(j)!r}]")
        for j, limit in positions.items()
    }


def _read_domain(schema: Schema, position: int, limit: Any, place: str) -> Domain:
    coding, trained = schema.coding(position), (schema.profile.min[position], schema.profile.max[position])
    given = list(limit) if isinstance(limit, Iterable) and not isinstance(limit, str | bytes) else [limit]
    if not given:
        raise ValueError(f"{place} is empty, so there is nothing to search.")
    if isinstance(coding, LeftOut):
        return trained_domain(schema, position)
    with held_warnings():
        cells = np.array(
            [schema.encode_column(pd.Series([v]), position, UNKNOWN_LEVEL)[0] for v in given], np.float64
        )
    if isinstance(coding, Levels):
        if unknown := [label for label, code in zip(given, cells, strict=True) if code == UNKNOWN_LEVEL]:
            hint = suggestion(unknown[0], coding.labels)
            raise ValueError(
                f"{place} has {quoted(unknown)}, but the labels are {quoted(coding.labels)}.{hint}"
            )
        is_range = coding.ordered and isinstance(limit, tuple)
    else:
        is_range = not isinstance(limit, Set)
    if len(given) != 2 or not is_range:
        return Domain.of(cells)
    low, high = np.where(np.isnan(cells), trained, cells).tolist()
    if low > high:
        raise ValueError(
            f"{place} is empty: it runs from {schema.show(position, low)} down to "
            f"{schema.show(position, high)}."
        )
    if isinstance(coding, Levels):
        return Domain.of(np.arange(low, high + 1))
    return Domain.of([low]) if low == high else Domain(low, high)


def read_region(schema: Schema, region: Any) -> list[Domain]:
    """Every column's domain: as named, else its training range."""
    named = read_domains(schema, region, "region")
    for position, domain in named.items():
        if np.isinf([domain.low, domain.high] if domain.choices is None else domain.choices).any():
            raise ValueError(f"region[{schema.name(position)!r}] must be finite.")
    return [named.get(j) or trained_domain(schema, j) for j in range(schema.n_columns)]


def beside(
    schema: Schema, position: int, domain: Domain, thresholds: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The nearest values that a user can give, below each threshold and at or above it."""
    if domain.is_whole:
        return np.ceil(thresholds) - 1, np.ceil(thresholds)
    if not isinstance(schema.coding(position), Dates | Durations):
        return np.nextafter(thresholds, -np.inf), thresholds

    def as_given(values: FloatArray) -> FloatArray:
        return schema.encode_column(schema.coding(position).decode(values), position)

    at = as_given(thresholds)
    above = np.where(at < thresholds, as_given(thresholds + _TWO_MICROSECONDS), at)
    return as_given(thresholds - _TWO_MICROSECONDS), above
