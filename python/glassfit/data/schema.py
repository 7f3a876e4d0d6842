"""The training columns, which travel with a model and turn later tables into the same numbers."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike
from glassfit.data.cells import NUMBER_TYPES, content_type
from glassfit.data.codings import NUMBERS, Coding, LeftOut, Levels, Numbers, TimesOfDay
from glassfit.data.containers import (
    RawTable,
    cells_by_name,
    describe_row,
    matrix_view,
    read_row,
    read_table,
    readable_block,
)
from glassfit.data.vectors import LARGEST
from glassfit.messages import (
    ParameterError,
    UnfamiliarWarning,
    counted,
    joined,
    quoted,
    setting,
    suggestion,
    warn,
    written,
)
from glassfit.sections import section, stored

#: The code of a new label for models that tell it from a missing one; the core's `UNKNOWN_LEVEL`.
UNKNOWN_LEVEL = -1.0


@section("schema.profile")
class Profile:
    """What each column held, in the core's numbers. Moments are weighted, with divisor n."""

    n_missing: IntArray = stored("n_missing", shape="columns")
    min: FloatArray = stored("min", shape="columns", check=lambda own: not (own.min < -LARGEST).any())
    max: FloatArray = stored("max", shape="columns", check=lambda own: not (own.max > LARGEST).any())
    mean: FloatArray = stored("mean", shape="columns")
    deviation: FloatArray = stored("deviation", shape="columns")
    #: Whether its cells are whole numbers, as far as its extremes and a sample of them show.
    is_whole: AnyArray = stored("is_whole", shape="columns")


@section("schema")
class Schema:
    #: None where the training columns had only positions.
    given_names: tuple[str, ...] | None = stored("names", shape="columns")
    #: By position, for every column that is not plain numbers.
    codings: dict[int, Coding] = stored(
        "codings",
        check=lambda schema: schema.n_columns and all(0 <= j < schema.n_columns for j in schema.codings),
    )
    profile: Profile = stored("profile")

    @property
    def n_columns(self) -> int:
        return len(self.profile.mean)

    @property
    def names(self) -> tuple[str, ...]:
        return self.given_names or tuple(map(self.name, range(self.n_columns)))

    @property
    def levels(self) -> dict[int, Levels]:
        """The coding of each categorical column, by position."""
        return {j: coding for j, coding in self.codings.items() if isinstance(coding, Levels)}

    @property
    def label_counts(self) -> dict[int, int]:
        return {j: len(levels.labels) for j, levels in self.levels.items()}

    @property
    def source(self) -> "Schema":
        """The user's columns, which are these unless a formula derived them."""
        return self

    def with_source(self, source: "Schema") -> "Schema":
        """The schema with `source` replaced, after some of its labels or ranges were withheld."""
        return source

    def named(self, X: TableLike) -> TableLike:
        """X with the column names that `source` expects."""
        return X

    def derive(self, table: _core.Table, index: pd.Index | None = None) -> _core.Table:
        """These columns, from a table that `source` has encoded. Errors name rows by `index`."""
        return table

    def level_names(self, position: int) -> list[str]:
        """The name of each label's term, such as ``famhist[Present]``."""
        name = self.name(position)
        return [f"{name}[{label}]" for label in getattr(self.coding(position), "labels", ())]

    def name(self, position: int) -> str:
        return column_name(self.given_names, position)

    def coding(self, position: int) -> Coding:
        return self.codings.get(position, NUMBERS)

    def position(self, column: str | int, parameter: str = "column") -> int:
        """The position of a column that the user names in `parameter`."""
        return find_column(column, self.names, parameter)

    def by_column(self, given: Any, parameter: str) -> dict[int, Any]:
        """The values of a parameter by position, from a dict by column or from a list for all columns."""
        if isinstance(given, Mapping | pd.Series):
            pairs: Iterable[tuple[Any, Any]] = given.items()
            return {self.position(column, parameter): value for column, value in pairs}
        if len(values := list(given)) != self.n_columns:
            found = f"has {counted(len(values), 'value')} for {counted(self.n_columns, 'column')}"
            raise ParameterError(parameter, f"{found}. Give one for each column of X, or a dict by column.")
        return dict(enumerate(values))

    def encode(self, X: TableLike, *, unknown: float = np.nan, owner: str = "the model") -> _core.Table:
        """`X` in the training columns' order and codes. A new label gets the code `unknown`."""
        if not (self.codings or self.given_names) and (
            table := _core.Table.in_place(X, len(self.profile.mean))
        ):
            return table
        if table := self.encode_plain_row(X):
            return table
        is_row = isinstance(X, pd.Series) and not set(self.given_names or ()).isdisjoint(map(str, X.index))
        raw = read_row(X) if is_row else read_table(X)
        sources = self.sources(raw, owner)
        if raw.is_matrix and not self.codings:
            table = matrix_view(raw.cells)
            return table if isinstance(sources, range) else table.terms([(j, "plain") for j in sources])
        columns = [self._encode_source(raw, source, j, unknown) for j, source in enumerate(sources)]
        return assemble(columns, self.codings, raw.n_rows)

    def encode_plain_row(self, X: TableLike) -> _core.Table | None:
        """A fast path for one named row whose labels are spelt as in training; otherwise None."""
        if not (names := self.given_names) or not (cells := cells_by_name(X)):
            return None
        row = [*map(cells.get, names)]
        try:
            for position, read in self._cell_readers:
                row[position] = read(row[position])
        except TypeError:
            return None
        if table := _core.Table.row(row, self._level_counts):
            return table
        for position, name in enumerate(names):
            given, cell = cells.get(name, ""), row[position]
            if cell is None and (given is None or (isinstance(given, float) and math.isnan(given))):
                row[position] = math.nan
            elif isinstance(cell, np.generic) and cell.dtype.kind in "biuf":
                row[position] = cell.item()
        return _core.Table.row(row, self._level_counts)

    @cached_property
    def _cell_readers(self) -> list[tuple[int, Callable[[Any], float | None]]]:
        """A reader for each coded column. It gives None for a cell that needs the general path."""
        return [
            (j, coding.index.exact.get if isinstance(coding, Levels) else partial(self._read_cell, j))
            for j, coding in self.codings.items()
        ]

    def _read_cell(self, position: int, cell: Any) -> float | None:
        if isinstance(self.coding(position), LeftOut):
            return 0.0
        return None if cell is None or np.ndim(cell) else self.encode_column(pd.Series([cell]), position)[0]

    @cached_property
    def _level_counts(self) -> list[int]:
        return level_counts(self.codings, self.n_columns)

    def _encode_source(self, raw: RawTable, source: int, position: int, unknown: float) -> AnyArray:
        if position not in self.codings and (numbers := raw.numbers(source)) is not None:
            return numbers
        if isinstance(self.coding(position), LeftOut):
            return np.broadcast_to(0.0, raw.n_rows)
        return self.encode_column(raw.series(source), position, unknown)

    def encode_column(self, cells: pd.Series, position: int, unknown: float = np.nan) -> AnyArray:
        """The user's values of one column as the core's numbers."""
        coding, name = self.coding(position), self.name(position)
        if isinstance(coding, LeftOut):
            raise ValueError(f"Column {name!r} was left out of the model, as row identifiers.")
        if (
            isinstance(coding, Numbers)
            and self.was_empty(position)
            and content_type(cells) not in NUMBER_TYPES
        ):
            # Training could not tell what such a column holds, and learnt nothing from it.
            if cells.notna().any():
                warn(
                    f"Column {name!r} had no value in training, and is ignored.",
                    UnfamiliarWarning,
                    column=name,
                )
            return np.full(len(cells), np.nan)
        return (
            coding.encode(cells, name, unknown) if isinstance(coding, Levels) else coding.encode(cells, name)
        )

    def was_empty(self, position: int) -> bool:
        return bool(self.profile.min[position] > self.profile.max[position])

    def cells(self, raw: RawTable, position: int) -> pd.Series:
        """The user's own cells of a training column, in a table that `encode` has accepted."""
        names = raw.names
        return raw.series(names.index(self.name(position)) if names and self.given_names else position)

    def sources(self, raw: RawTable, owner: str) -> Sequence[int]:
        """Where each training column is in `raw`."""
        names = raw.names
        if names is None or self.given_names is None:
            if raw.n_columns != self.n_columns:
                raise ValueError(
                    f"X has {raw.n_columns} features, but {owner} is expecting {self.n_columns} features "
                    "as input."
                )
            if names != self.given_names:
                unnamed = "X has" if names is None else "The training table had"
                warn(f"{unnamed} no column names, so columns are matched by position.")
            return range(self.n_columns)
        if names == self.given_names:
            return range(self.n_columns)
        found = {name: position for position, name in enumerate(names)}
        needed = (name for j, name in enumerate(self.given_names) if not isinstance(self.coding(j), LeftOut))
        if absent := [name for name in needed if name not in found]:
            hint = suggestion(absent[0], set(names) - set(self.given_names)).replace("Did you mean", "Is it")
            raise ValueError(
                f"X lacks {counted(len(absent), 'column')} that {owner} needs: {quoted(absent)}.{hint}"
            )
        return [found.get(name, 0) for name in self.given_names]

    def decode(self, table: _core.Table) -> pd.DataFrame:
        """An encoded table in the user's own labels and dates."""
        return pd.DataFrame(
            {name: self.coding(j).decode(table.column(j)) for j, name in enumerate(self.names)}
        )

    def show(self, position: int, value: float) -> str:
        """One encoded value as a person would write it, rounded for reading."""
        return self.show_all(position, np.array([value]))[0]

    def show_all(self, position: int, values: FloatArray) -> list[str]:
        coding = self.coding(position)
        if isinstance(coding, LeftOut):
            return ["(not used)"] * len(values)
        cells = coding.decode(values).astype(object).tolist()
        texts = [
            str(cell).removeprefix("0 days ") if isinstance(coding, TimesOfDay) else written(cell)
            for cell in cells
        ]
        unknown = UNKNOWN_LEVEL if isinstance(coding, Levels) else None
        return [
            "missing" if math.isnan(value) else "a new label" if value == unknown else text
            for value, text in zip(values.tolist(), texts, strict=True)
        ]

    def count_missing(self, raw: RawTable, profile: Profile, positions: Iterable[int]) -> IntArray:
        """`profile`'s missing cells, less (at `positions`) the new labels that were coded as missing."""
        counts = profile.n_missing.copy()
        for j in positions:
            if isinstance(self.coding(j), Levels):
                counts[j] = self.cells(raw, j).isna().sum()
        return counts

    def refuse_missing(self, profile: Profile) -> None:
        if profile.n_missing.any():
            where = self.describe_missing(profile.n_missing, np.flatnonzero(profile.n_missing))
            raise ValueError(
                f"X has missing values (NaN) in {where}. Fill them in, or pass "
                f"{setting('missing', 'indicator')}, which uses the column's mean and adds an "
                "'is missing' term."
            )

    def describe_missing(self, n_missing: IntArray, positions: Iterable[int]) -> str:
        return joined(f"{self.name(j)!r} ({counted(n_missing[j], 'row')})" for j in positions)


def column_name(names: Sequence[str] | None, position: int) -> str:
    return f"x{position}" if names is None else names[position]


def listed_columns(given: Any) -> list[Any]:
    """A list of columns, from None, from one name or position, or from several."""
    return [] if given is None else [given] if isinstance(given, str | int) else list(given)


def find_column(column: Any, names: Sequence[str], parameter: str) -> int:
    """A name, or else a position."""
    if str(column) in names:
        return names.index(str(column))
    if isinstance(column, int | np.integer) and 0 <= column < len(names):
        return int(column)
    raise ParameterError(
        parameter, f"names {column!r}, which is not a column of X.{suggestion(column, names)}"
    )


def level_counts(codings: dict[int, Coding], n_columns: int) -> list[int]:
    """The number of levels of each unordered categorical column, and 0 for the others."""
    counts = [0] * n_columns
    for position, coding in codings.items():
        if isinstance(coding, Levels) and not coding.ordered:
            counts[position] = len(coding.labels)
    return counts


def assemble(columns: list[AnyArray], codings: dict[int, Coding], n_rows: int) -> _core.Table:
    counts = level_counts(codings, len(columns))
    return _core.Table.dense(n_rows, [readable_block(column[:, None]) for column in columns]).with_levels(
        counts
    )


def refuse_infinite(schema: Schema, table: _core.Table, profile: Profile, raw: RawTable) -> None:
    for position in np.flatnonzero((profile.min == -np.inf) | (profile.max == np.inf))[:1].tolist():
        rows = np.flatnonzero(np.isinf(table.column(position)))
        raise ValueError(
            f"Column {schema.name(position)!r} holds infinity in {counted(len(rows), 'row')}, first in "
            f"{describe_row(int(rows[0]), raw.index)}. Replace it with a number or a missing value."
        )
