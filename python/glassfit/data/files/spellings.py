"""The one place where cells become numbers, dates and labels, once it is settled which they are."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from glassfit.arrays import AnyArray
from glassfit.data.codings import Label
from glassfit.data.files.cells import (
    TEXT,
    Cells,
    Column,
    Origin,
    among,
    blanked,
    flags,
    is_text,
    matches,
    tidy,
)
from glassfit.data.files.dates import Stamps
from glassfit.data.files.numbers import Numerals

#: What programs write for no value. Among labels they need evidence: NA is also Namibia.
GAP_WORDS = r"(?i)#?n/?a|<na>|-?nan|nat|null|none|\\N"
TRUTH_WORDS = "(?i)true|false"


def without_gaps(text: Column) -> Column:
    return blanked(text, matches(text, GAP_WORDS))


def without(column: Column, missing: tuple[str, ...]) -> Column:
    """The column, less the cells that the user says stand for no value."""
    if not missing or pa.types.is_nested(column.type):
        return column
    return blanked(column, among(column.cast(TEXT), missing))


def misfit(origin: Origin, line: int, name: str, cell: str, holds: str, or_else: str = "") -> ValueError:
    return ValueError(
        f"{origin.at(line)}: column {name!r} holds {holds}, but this cell is {cell!r}. Correct it, or pass "
        f"--missing={shlex.quote(cell)} if it stands for no value, or --skip-lines {line}{or_else}."
    )


class Spelling:
    """How one column is written. This one is for a column whose type the file declares."""

    holds: ClassVar[str] = ""

    def read(self, column: Column) -> Any:
        """Values for pandas, missing where a cell is empty or does not fit."""
        return column.to_pandas(date_as_object=False).array


@dataclass(frozen=True)
class AsNumbers(Spelling):
    decimal: str = "."
    holds = "numbers"

    def read(self, column: Column) -> Any:
        values = Numerals.of(column).values(self.decimal)
        known = values[~np.isnan(values)]
        # Whole numbers stay whole, so that as classes or labels they print as they were written.
        whole = (np.abs(known) < 2**53).all() and (known == np.floor(known)).all()
        return pd.Series(values).astype("Int64").array if whole else values


@dataclass(frozen=True)
class AsDates(Spelling):
    order: str = "ymd"
    zoned: bool = False
    holds = "dates"

    def read(self, column: Column) -> Any:
        return pd.DatetimeIndex(Stamps.of(column).values(self.order), tz="UTC" if self.zoned else None).array


@dataclass(frozen=True)
class AsDurations(Spelling):
    """With a unit or a clock, such as ``3 days`` or ``01:30:00``; a bare number has no unit."""

    holds = "durations such as '3 days 04:30:00'"

    def read(self, column: Column) -> Any:
        text = blanked(column, ~matches(column, ".*[A-Za-z:].*"))
        return pd.to_timedelta(text.to_pandas(), errors="coerce").array


@dataclass(frozen=True)
class AsTruths(Spelling):
    holds = "true or false"

    def read(self, column: Column) -> Any:
        return pd.arrays.BooleanArray(matches(column, "(?i)true"), ~matches(column, TRUTH_WORDS))


@dataclass(frozen=True)
class AsLabels(Spelling):
    """Text as it stands."""

    #: The file's own words for no value.
    gaps: tuple[str, ...] = ()

    def read(self, column: Column) -> Any:
        return super().read(without(column, self.gaps))


@dataclass(frozen=True)
class AsKnownLabels(Spelling):
    """The labels of a fitted model, which may be numbers or booleans. Other text is a new label."""

    labels: tuple[Label, ...]
    decimal: str = "."

    def read(self, column: Column) -> Any:
        found = column.dictionary_encode()
        return self._meant(found.dictionary)[np.asarray(found.indices.fill_null(-1))]

    def _meant(self, text: Column) -> AnyArray:
        """The label that each text stands for, and then None."""
        meant = np.array([*text.to_pylist(), None], dtype=object)
        words = [label for label in self.labels if isinstance(label, str)]
        if len(words) < len(self.labels):
            for spelling in (AsNumbers(self.decimal), AsTruths()):
                values = pd.Series(spelling.read(text)).dropna()
                meant[values.index] = values.tolist()
        meant[:-1][matches(text, GAP_WORDS)] = None
        tidied = dict(zip(tidy(pa.array(words, TEXT)).to_pylist(), words, strict=True))
        known = tidied | {word: word for word in words}
        meant[:-1] = [known.get(cell, value) for cell, value in zip(text.to_pylist(), meant, strict=False)]
        return meant


def convert(cells: Cells, spellings: Mapping[str, Spelling], missing: tuple[str, ...] = ()) -> pd.DataFrame:
    """The columns that `spellings` names, indexed by line. A cell that does not fit is an error."""
    columns = {name: _converted(cells, name, spelling, missing) for name, spelling in spellings.items()}
    return pd.DataFrame(columns, index=cells.lines)


def _converted(cells: Cells, name: str, spelling: Spelling, missing: tuple[str, ...]) -> Any:
    column = without(cells[name], missing)
    if not is_text(column):
        return Spelling().read(column)
    values = spelling.read(column)
    if spelling.holds and (lost := np.flatnonzero(pd.isna(values) & flags(column.is_valid()))).size:
        for row in lost[flags(without_gaps(column.take(lost)).is_valid())][:1]:
            raise misfit(cells.origin, cells.lines[row], name, column[row].as_py(), spelling.holds)
    return values
