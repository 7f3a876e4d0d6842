"""Settling how each column of a file is written, from all of its cells."""

import shlex
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations

import pyarrow as pa

from glassfit.data.codings import Coding, Dates, Durations, Levels
from glassfit.data.files.cells import TEXT, Cells, Origin, is_text
from glassfit.data.files.evidence import Evidence, Sighting
from glassfit.data.files.numbers import MARKS
from glassfit.data.files.options import Reading
from glassfit.data.files.spellings import (
    AsDates,
    AsDurations,
    AsKnownLabels,
    AsLabels,
    AsNumbers,
    AsTruths,
    Spelling,
    misfit,
    without,
)
from glassfit.messages import quoted, warn, written


class Survey:
    """One pass over a file's batches. What it keeps does not grow with the rows."""

    def __init__(self, batches: Iterable[Cells], reading: Reading) -> None:
        self._reading, self._origin = reading, Origin("")
        self._evidence: dict[str, Evidence] = {}
        for cells in batches:
            self._origin = cells.origin
            for name, column in zip(cells.names, cells.columns, strict=True):
                if name and is_text(column):
                    text = without(column, reading.missing)
                    self._evidence.setdefault(name, Evidence()).add(text, cells.lines)

    def infer(
        self, names: Iterable[str], *, categorical: Collection[str] = (), numeric: Collection[str] = ()
    ) -> dict[str, Spelling]:
        """For a fit: what the cells show each column to be, unless the user has said."""
        return {
            name: Spelling()
            if name not in self._evidence
            else self._numbers(name)
            if name in numeric
            else self._inferred(name, name in categorical)
            for name in names
        }

    def expect(self, codings: Mapping[str, Coding]) -> dict[str, Spelling]:
        """For a prediction: each column is what it was in training, whatever it looks like here."""
        return {
            name: self._expected(name, coding) if name in self._evidence else Spelling()
            for name, coding in codings.items()
        }

    def _expected(self, name: str, coding: Coding) -> Spelling:
        if isinstance(coding, Levels):
            are_words = all(isinstance(label, str) for label in coding.labels)
            return AsKnownLabels(coding.labels, "." if are_words else self._decimal(name))
        if isinstance(coding, Dates):
            return self._dates(name)
        return AsDurations() if isinstance(coding, Durations) else self._numbers(name)

    def _inferred(self, name: str, is_categorical: bool) -> Spelling:
        seen = self._evidence[name]
        if self._origin.declares_types:
            return AsLabels()
        if seen.truths and seen.truths.count == seen.values.count:
            return AsTruths()
        has_fractions = seen.two_ways or any(seen.marks.values())
        are_codes = seen.codes and not has_fractions
        if is_categorical:
            # As labels, 1.1 and 1.10 are two.
            are_whole = not (seen.not_numbers or are_codes or has_fractions or any(seen.units))
            return AsNumbers() if are_whole else AsLabels()
        if not (seen.not_numbers or are_codes):
            return self._numbers(name)
        if_labels = f"--categorical {shlex.quote(name)} if the column holds labels"
        or_labels = f", or {if_labels}"
        if seen.is_mostly(seen.dates, seen.not_dates):
            if stray := seen.not_dates:
                raise misfit(self._origin, stray.line, name, stray.cell, AsDates.holds, or_labels)
            return self._dates(name)
        if seen.is_mostly(seen.with_unit) and seen.with_unit.is_varied:
            raise ValueError(
                f"{self._cite(name, seen.with_unit)}, a number with a unit. Move the unit to the column's "
                f"name, or pass {if_labels}."
            )
        if are_codes:
            if seen.numbers.is_varied:
                warn(f"{self._cite(name, seen.codes)}, so it was read as labels. See --numeric.")
        elif seen.is_mostly(seen.numbers, seen.not_numbers):
            stray = seen.not_numbers
            if seen.numbers.is_varied or has_fractions:
                raise misfit(self._origin, stray.line, name, stray.cell, AsNumbers.holds, or_labels)
            warn(f"{self._cite(name, stray)} among numbers, so it was read as labels. See --missing.")
        return self._labels(name)

    def _labels(self, name: str) -> AsLabels:
        """A word such as NA is a label, unless the file also writes it for missing numbers."""
        words = self._evidence[name].gaps.distinct - {"None", "none"}
        measured = (other for other in self._evidence.values() if other.numbers and not other.not_numbers)
        gaps = sorted(words & {word for other in measured for word in other.gaps.distinct})
        if gaps:
            warn(
                f"Column {name!r}: read {quoted(gaps)} as missing, as among the file's numbers. To keep it "
                f"as a label, pass --categorical {shlex.quote(name)}."
            )
        if kept := sorted(words - set(gaps)):
            warn(
                f"Column {name!r} has {quoted(kept)} among its labels. If that stands for no value, pass "
                f"--missing={shlex.quote(kept[0])}."
            )
        return AsLabels(tuple(gaps))

    def _numbers(self, name: str) -> AsNumbers:
        seen = self._evidence[name]
        units = {unit: sighting for unit, sighting in seen.units.items() if sighting}
        # A sheet often shows the currency on some rows only, but 5 beside 5% could be either.
        if len(kinds := [units[unit] for unit in units if unit or "%" in units]) > 1:
            raise ValueError(f"{self._cite(name, *kinds[:2])}. Write them in one unit.")
        if "%" in units:
            warn(f"Column {name!r} holds percentages, which were read as fractions: 5% is 0.05.")
        if all(seen.marks.values()):
            warn(f"{self._cite(name, *seen.marks.values())}. Both marks were read as decimal marks.")
        return AsNumbers(self._decimal(name))

    def _decimal(self, name: str) -> str:
        """As the user says, or the column's other cells, or the file's other columns."""
        seen = self._evidence[name]
        if self._reading.decimal:
            return self._reading.decimal
        marks = {mark for mark in MARKS if seen.marks[mark]}
        if not seen.two_ways:
            return max(marks, default=".")
        if not marks:
            others = [other for other in self._evidence.values() if not other.not_numbers]
            marks = {mark for mark in MARKS if any(other.marks[mark] for other in others)}
            if self._origin.separator == "," and "." in seen.two_ways.cell:
                marks.add(".")
        if len(marks) == 1:
            return marks.pop()
        cell = pa.array([seen.two_ways.cell], TEXT)
        point, comma = (written(AsNumbers(mark).read(cell)[0]) for mark in MARKS)
        raise ValueError(
            f"{self._cite(name, seen.two_ways)}, which could be {point} or {comma}. Pass --decimal point "
            "for the first or --decimal comma for the second."
        )

    def _dates(self, name: str) -> AsDates:
        seen = self._evidence[name]
        if seen.zoned and seen.unzoned:
            raise ValueError(f"{self._cite(name, seen.zoned, seen.unzoned)}. Give all or none a time zone.")
        spelling = AsDates(self._date_order(name), bool(seen.zoned))
        if short := seen.short_years:
            warn(f"{self._cite(name, short)}, read as {_day(short, spelling.order)} (years 1969 to 2068).")
        return spelling

    def _date_order(self, name: str) -> str:
        """As the user says, or the column's other cells, or the file's other columns."""
        seen, given = self._evidence[name], self._reading.date_order
        if given:
            if seen.against[given]:
                raise ValueError(
                    f"{self._cite(name, seen.against[given])}, which is not in the order {given}."
                )
            return given
        if not seen.orders:
            cited = self._cite(name, seen.against["dmy"], seen.against["mdy"])
            raise ValueError(f"{cited}, which put day and month in different orders. Write them in one.")
        others = [other for other in self._evidence.values() if other.dates and not other.not_dates]
        orders = [order for order in seen.orders if all(order in o.orders for o in others)] or seen.orders
        for first, second in combinations(orders, 2):
            if cell := seen.disputed[first, second]:
                raise ValueError(
                    f"{self._cite(name, cell)}, which could be {_day(cell, first)} or {_day(cell, second)}. "
                    f"Pass --date-order {first} for the first or --date-order {second} for the second."
                )
        return orders[0]

    def _cite(self, name: str, first: Sighting, *more: Sighting) -> str:
        rest = "".join(f", and {self._origin.unit} {other.line} has {other.cell!r}" for other in more)
        return f"{self._origin.at(first.line)}: column {name!r} has {first.cell!r}{rest}"


def _day(sighting: Sighting, order: str) -> str:
    return f"{AsDates(order).read(pa.array([sighting.cell], TEXT))[0]:%Y-%m-%d}"
