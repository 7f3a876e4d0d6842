"""The one place where cells become numbers, dates and labels, once it is settled which they are."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glassfit.data.files.cells import TEXT, Array, Cells, Column, among, blanked, flags, matches
from glassfit.data.files.dates import read_clocks, read_dates
from glassfit.data.files.numbers import Numerals
from glassfit.data.files.options import Reading
from glassfit.messages import setting


def without_missing_values(column: Column, reading: Reading) -> Column:
    """Less the cells that the user says stand for no value, in any spelling of a number."""
    if not reading.missing_values:
        return column
    values, codes = column.values, pa.array(reading.missing_values, TEXT)
    numbers = Numerals.of(codes).values(reading.decimal or ".")
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        cells = np.asarray(values)
        return column.blanked(np.isin(cells, numbers.astype(np.result_type(cells, np.float32))))
    found = np.zeros(len(values), bool)
    for code in codes:
        with suppress(pa.ArrowException):
            found |= flags(pc.equal(values, code.cast(getattr(values.type, "value_type", values.type))))
    if column.is_text and not np.isnan(numbers).all():
        # A cell such as -999,000 waits until the decimal mark is settled.
        numerals = Numerals.of(values)
        found |= np.isin(numerals.values("."), numbers) & ~numerals.read_two_ways()
    return column.blanked(found)


def misfit(where: str, line: int, name: str, cell: str, holds: str, or_else: str = "") -> ValueError:
    return ValueError(
        f"{where}: column {name!r} holds {holds}, but this cell is {cell!r}. Correct it, or pass "
        f"{setting('missing_values', [cell])} if it stands for no value, or {setting('skip_lines', line)}"
        f"{or_else}."
    )


@dataclass(frozen=True)
class Spelling:
    """How one column is written. This one is for a column whose type the file declares."""

    holds: ClassVar[str] = ""

    def read(self, text: Column) -> Any:
        """For pandas, each of the values; missing where one is empty or does not fit."""
        return self.read_typed(text.values)

    def read_typed(self, values: Array) -> Any:
        if values.null_count == len(values):
            return np.full(len(values), np.nan)
        if pa.types.is_integer(values.type) and values.null_count:
            # They may be labels, which floats would merge.
            return pd.arrays.IntegerArray(values.fill_null(0).to_numpy(), flags(values.is_null()))
        is_plain = pa.types.is_floating(values.type) or pa.types.is_integer(values.type)
        return np.asarray(values) if is_plain else values.to_pandas(date_as_object=False).array


@dataclass(frozen=True)
class AsNumbers(Spelling):
    decimal: str = "."
    are_percentages: bool = False
    holds = "numbers"

    def read(self, text: Column) -> Any:
        values = text.without_gaps.plain_numbers if self.decimal == "." else None
        values = Numerals.of(text.values).values(self.decimal) if values is None else values
        gaps = np.isnan(values)
        # Whole numbers stay whole, so that as classes or labels they print as they were written.
        if not (gaps | ((values == np.floor(values)) & (np.abs(values) < 2**53))).all():
            return values
        whole = np.where(gaps, 0, values).astype(np.int64)
        return pd.arrays.IntegerArray(whole, gaps) if gaps.any() else whole

    def read_typed(self, values: Array) -> Any:
        """A sheet holds a duration as a number of days."""
        typed = super().read_typed(values)
        return np.asarray(typed / pd.Timedelta(days=1)) if pa.types.is_duration(values.type) else typed


@dataclass(frozen=True)
class AsDates(Spelling):
    order: str = "ymd"
    zoned: bool = False
    first_year: int | None = None
    holds = "dates"

    def read(self, text: Column) -> Any:
        dates = read_dates(text.values, self.order, self.first_year)
        return pd.DatetimeIndex(dates, tz="UTC" if self.zoned else None).array


class AsTimes(Spelling):
    """Durations and times of day stay text, which models read, with their clocks in 24 hours."""

    def read(self, text: Column) -> Any:
        return pc.coalesce(read_clocks(text.values), text.without_gaps.values).to_pandas().array


class AsTruths(Spelling):
    holds = "true or false"

    def read(self, text: Column) -> Any:
        return pd.arrays.BooleanArray(
            matches(text.values, "(?i)true"), ~matches(text.values, "(?i)true|false")
        )


@dataclass(frozen=True)
class AsLabels(Spelling):
    """Text as it stands."""

    #: The file's own words for no value.
    gaps: tuple[str, ...] = ()

    def read(self, text: Column) -> Any:
        return blanked(text.values, among(text.values, self.gaps)).to_pandas().array


@dataclass(frozen=True)
class AsKnownLabels(Spelling):
    """The labels of a fitted model, which finds numbers and dates by their value in plain text."""

    words: tuple[str, ...]
    #: How cells that are none of the `words` are written, if they are numbers or dates.
    spelling: Spelling | None = None

    def read(self, text: Column) -> Any:
        found = [blanked(text.values, ~among(text.values, self.words)), text.without_gaps.values]
        if self.spelling:
            found.insert(1, pa.array(self.spelling.read(text), from_pandas=True).cast(TEXT))
        return pd.Categorical(pc.coalesce(*found).to_pandas())


def convert(cells: Cells, spellings: Mapping[str, Spelling], reading: Reading) -> pd.DataFrame:
    """The columns that `spellings` names, indexed by line. A cell that does not fit is an error."""
    columns = dict(zip(cells.names, cells.columns, strict=True))
    converted = {
        name: _converted(cells, name, columns[name], how, reading) for name, how in spellings.items()
    }
    return pd.DataFrame(converted, index=cells.lines, copy=False)


def _converted(cells: Cells, name: str, column: Column, spelling: Spelling, reading: Reading) -> Any:
    if not column.is_text:
        return spelling.read_typed(column.values)
    values = spelling.read(column)
    if spelling.holds:
        for position in np.flatnonzero(pd.isna(values) & flags(column.without_gaps.values.is_valid()))[:1]:
            line, cell = int(cells.lines[column.first_row(position)]), column.values[position].as_py()
            raise misfit(cells.header.at(line), line, name, cell, spelling.holds)
        if reading.missing_values:
            codes = pd.Series(spelling.read(Column(pa.array(reading.missing_values, TEXT)))).dropna()
            if (are_codes := pd.Series(values).isin(codes).to_numpy(bool)).any():
                values = spelling.read(column.blanked(are_codes))
    return column.by_row(values)
