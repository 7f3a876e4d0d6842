"""The factors of a test, and grids of their settings."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike
from glassfit.data.codings import NUMBERS, Levels, Numbers
from glassfit.data.containers import read_table
from glassfit.data.formula.schema import with_names
from glassfit.data.inference import learn_column
from glassfit.data.labels import LabelIndex
from glassfit.data.notes import Notes
from glassfit.data.vectors import LARGEST, refuse_rows
from glassfit.messages import ParameterError, joined, quoted, suggestion, written

#: How many values of a range a grid may have, from the finest. All are odd, for Simpson's rule.
RESOLUTIONS = (21, 11, 7, 5, 3)


@dataclass(frozen=True, eq=False)
class Factor:
    """A range of numbers, some numbers, or some labels."""

    name: str
    #: The ends of the range, or else every value.
    values: AnyArray
    is_range: bool = False
    #: Whether the steps of the range are equal ratios.
    is_geometric: bool = False

    @classmethod
    def read(cls, name: str, given: Any, parameter: str) -> Self:
        """A tuple of two numbers is a range."""
        is_several = isinstance(given, Iterable) and not isinstance(given, str | bytes)
        values = (
            (sorted(given, key=str) if isinstance(given, Set) else list(given)) if is_several else [given]
        )
        if not values or not all(pd.api.types.is_scalar(each) and pd.notna(each) for each in values):
            raise ParameterError(parameter, f"must give {name!r} a range or a list of values, not {given!r}.")
        if not all(isinstance(each, Real) and not isinstance(each, bool) for each in values):
            return cls(name, np.array(list(dict.fromkeys(values)), dtype=object))
        if max(map(abs, values)) > LARGEST:
            raise ParameterError(parameter, f"must give {name!r} finite numbers, not {given!r}.")
        is_range = isinstance(given, tuple) and len(values) == 2 and values[0] != values[1]
        if is_range and values[0] > values[1]:
            raise ParameterError(parameter, f"gives {name!r} the range {given!r}. Put the low end first.")
        return cls(name, np.unique(np.array(values, np.float64 if is_range else None)), is_range)

    @classmethod
    def of_column(cls, name: str, cells: pd.Series, *, has_labels: bool = False) -> Self:
        """What a column of runs covers."""
        refuse_rows(cells.isna().to_numpy(), cells.index, f"Column {name!r} is missing", "Fill it in.")
        column = learn_column(cells, name, marked=has_labels, weights=None, notes=Notes())
        if isinstance(column.coding, Levels):
            return cls(name, np.array(column.coding.labels, dtype=object))
        if not isinstance(column.coding, Numbers):
            raise ValueError(
                f"Column {name!r} holds dates, times or identifiers. A factor is numbers or labels."
            )
        return cls.read(name, (float(column.values.min()), float(column.values.max())), "The table")

    @property
    def has_labels(self) -> bool:
        return bool(self.values.dtype == object)

    def __str__(self) -> str:
        texts = list(map(written, self.values.tolist()))
        return " to ".join(texts) if self.is_range else joined(texts, "or")

    def settings(self, resolution: int = RESOLUTIONS[0]) -> AnyArray:
        if not self.is_range:
            return self.values
        low, high = self.values
        steps = (np.geomspace if self.is_geometric else np.linspace)(low, high, resolution)
        return np.array([low, *rounded(steps, extra_digits=2)[1:-1], high])

    def weights(self, resolution: int = RESOLUTIONS[0]) -> FloatArray:
        """Of the settings, in an average over the factor."""
        if not self.is_range:
            return np.ones(len(self.values))
        return np.array([1.0, *np.resize([4.0, 2.0], resolution - 2), 1.0])

    def covering(self, other: "Factor") -> "Factor":
        if self.has_labels or other.has_labels:
            new = np.array(LabelIndex(self.values).find(other.values)) < 0
            return replace(
                self, values=np.append(self.values, other.values[new]).astype(object), is_range=False
            )
        ends = np.append(self.values, other.values)
        return Factor.read(self.name, (ends.min(), ends.max()), "region")

    def contains(self, cells: pd.Series) -> AnyArray:
        if self.has_labels:
            return np.array(LabelIndex(self.values).find(cells)) >= 0
        return cells.between(self.values[0], self.values[-1]).to_numpy()

    def checked(self, table: pd.DataFrame, parameter: str) -> pd.Series:
        """The factor's column of a user's table, in its own spelling. Numbers may lie outside its range."""
        if self.name not in table:
            hint = suggestion(self.name, table).replace("Did you mean", "Is it")
            raise ParameterError(parameter, f"has no column for the factor {self.name!r}.{hint}")
        cells, place = table[self.name], f"Column {self.name!r} of {parameter}"
        refuse_rows(cells.isna().to_numpy(), cells.index, f"{place} is missing", "Fill it in.")
        if not self.has_labels:
            numbers = NUMBERS.encode(cells, self.name).astype(np.float64)
            refuse_rows(np.isinf(numbers), cells.index, f"{place} is infinite", "Give a number.")
            return pd.Series(numbers, name=self.name)
        if ((codes := np.array(LabelIndex(self.values).find(cells), np.intp)) < 0).any():
            unknown = quoted(cells[codes < 0].unique().tolist())
            raise ValueError(f"{place} has {unknown}, but the labels are {quoted(self.values)}.")
        return self.column(self.values[codes])

    def column(self, settings: AnyArray) -> pd.Series:
        return pd.Series(settings, name=self.name).infer_objects()


def rounded(ascending: FloatArray, extra_digits: int = 0) -> FloatArray:
    """Each to the digits of its distance from its neighbours."""
    with np.errstate(divide="ignore"):
        digits = np.clip(extra_digits - np.floor(np.log10(np.gradient(ascending))), -300, 300).astype(int)
    return np.array(
        [round(value, n) + 0.0 for value, n in zip(ascending.tolist(), digits.tolist(), strict=True)]
    )


def read_factors(factors: Any, parameter: str = "factors") -> dict[str, Factor]:
    if not isinstance(factors, Mapping) or not all(isinstance(name, str) for name in factors):
        example = "{'speed': (800, 1200), 'plate': ['A', 'B']}"
        raise ParameterError(parameter, f"must be a dict by name, such as {example}.")
    return {name: Factor.read(name, given, parameter) for name, given in factors.items()}


def as_frame(table: TableLike) -> pd.DataFrame:
    raw = with_names(read_table(table))
    return pd.DataFrame({name: raw.series(j) for j, name in enumerate(raw.names or ())})


def as_table(factors: Iterable[Factor], table: pd.DataFrame, parameter: str) -> pd.DataFrame:
    return pd.DataFrame({factor.name: factor.checked(table, parameter) for factor in factors})


@dataclass(frozen=True, eq=False)
class Grid:
    """Combinations of some factors' settings, with their weights in an average."""

    table: pd.DataFrame
    weights: FloatArray

    @classmethod
    def of(cls, factors: Sequence[Factor], most: int, finest: int = RESOLUTIONS[0]) -> Self:
        """The finest of at most so many points; or else a sample, of which half are corners."""
        for resolution in (each for each in RESOLUTIONS if each <= finest):
            if math.prod(counts := [len(factor.weights(resolution)) for factor in factors]) <= most:
                positions = np.indices(counts).reshape(len(counts), -1)
                weights = [f.weights(resolution)[at] for f, at in zip(factors, positions, strict=True)]
                return cls(_table(factors, positions, resolution), np.prod(weights, axis=0))
        positions = np.random.default_rng(0).integers(counts, size=(most, len(counts))).T
        for row in (at for factor, at in zip(factors, positions, strict=True) if factor.is_range):
            row[::2] = np.where(row[::2] == 1, 2 * (np.cumsum(row[::2]) % 2), row[::2])
        return cls(_table(factors, positions, resolution), np.ones(most))

    def take(self, rows: AnyArray) -> Self:
        return type(self)(self.table.iloc[rows].reset_index(drop=True), self.weights[rows])

    def __len__(self) -> int:
        return len(self.weights)


def _table(factors: Sequence[Factor], positions: IntArray, resolution: int) -> pd.DataFrame:
    pairs = zip(factors, positions, strict=True)
    return pd.DataFrame({f.name: f.column(f.settings(resolution)).array.take(at) for f, at in pairs})


def connected(names: Iterable[str], links: Iterable[Iterable[str]]) -> list[tuple[str, ...]]:
    """The names in groups, such that each link lies within one."""
    owners = {name: name for name in names}
    for link in links:
        joining = [owners[name] for name in link]
        owners = {name: joining[0] if owner in joining else owner for name, owner in owners.items()}
    return [tuple(n for n in owners if owners[n] == owner) for owner in dict.fromkeys(owners.values())]
