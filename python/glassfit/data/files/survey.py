"""Settling how each column of a file is written, from all of its cells."""

from collections.abc import Collection, Iterable, Mapping
from itertools import combinations
from typing import Any

import pyarrow as pa

from glassfit.data.codings import Coding, Dates, Durations, Levels
from glassfit.data.files import dates
from glassfit.data.files.cells import TEXT, Cells, Column, matches
from glassfit.data.files.evidence import Evidence, Examples
from glassfit.data.files.numbers import MARKS
from glassfit.data.files.options import ORDERS
from glassfit.data.files.spellings import (
    AsDates,
    AsKnownLabels,
    AsLabels,
    AsNumbers,
    AsTimes,
    AsTruths,
    Spelling,
    misfit,
)
from glassfit.data.files.table import Table
from glassfit.messages import advice, quoted, setting, warn, written


class Survey:
    """One pass over a table's text. What it keeps does not grow with the rows.

    Of Parquet, whose text is labels, only the columns in `parsed` are examined. A caller that makes the pass
    itself gives the first `batches`, and adds the others as they come.
    """

    def __init__(
        self, table: Table, parsed: Collection[str] = (), batches: Iterable[Cells] | None = None
    ) -> None:
        self._parsed = parsed
        self._reading, self._header, self._usual = table.reading, table.header, table.usual
        self._evidence = dict[str, Evidence]()
        #: Where the first row is, if it has only text.
        self._first_row = ""
        is_typed = table.header.declares_types
        #: The positions of the columns that have values but no name.
        self.unnamed_columns = {at for at, name in enumerate(table.header.names) if is_typed and not name}
        if batches is None:
            batches = table.batches(parsed if is_typed else None) if parsed or not is_typed else ()
        for cells in batches:
            self.add(cells)

    def add(self, cells: Cells, needed: Collection[str] | None = None) -> None:
        """A column that is not `needed` matters only while it shows how numbers or dates are written."""
        if not self._evidence and not any(c.values[0].is_valid for c in cells.columns if not c.is_text):
            self._first_row = cells.header.at(cells.lines[0])
        for at, (name, column) in enumerate(zip(cells.names, cells.columns, strict=True)):
            if not name and column.values.null_count < len(column.values):
                self.unnamed_columns.add(at)
            holds_labels = self._header.declares_types or name not in cells.header.names
            if name and column.is_text and (name in self._parsed or not holds_labels):
                seen = self._evidence.setdefault(name, Evidence())
                if needed is None or name in needed or not (seen["not number"] and seen["not date"]):
                    seen.add(cells, column)

    @property
    def _measured(self) -> list[Evidence]:
        return [seen for seen in self._evidence.values() if seen["number"] and not seen["not number"]]

    @property
    def marks(self) -> set[str]:
        """The decimal marks that the user gives, or else that the columns of numbers show."""
        shown = {mark for mark in MARKS if any(seen[f"mark {mark}"] for seen in self._measured)}
        return {self._reading.decimal} if self._reading.decimal else shown

    def settings(self, spellings: Mapping[str, Spelling]) -> dict[str, Any]:
        """What a model keeps of its training file, so that files to predict from are read alike."""
        marks, orders = self.marks, {self._reading.date_order} - {None}
        for name, how in spellings.items():
            seen = self._evidence.get(name, Evidence())
            if isinstance(how, AsNumbers) and seen["two ways"]:
                marks.add(how.decimal)
            # 2024-01-31 and 31 Jan 2024 say nothing about how this source would write 01/02/2024.
            if isinstance(how, AsDates) and (len(_orders(seen)) == 1 or _two_ways(seen, ORDERS)):
                orders.add(how.order)
        found = {
            "encoding": self._reading.encoding,
            "missing_values": list(self._reading.missing_values),
            "decimal": marks.pop() if len(marks) == 1 else None,
            "date_order": orders.pop() if len(orders) == 1 else None,
            "first_year": self._reading.first_year,
            "percentages": [name for name, how in spellings.items() if getattr(how, "are_percentages", 0)],
        }
        return {name: value for name, value in found.items() if value}

    def infer(
        self, names: Collection[str], *, categorical: Collection[str] = (), numeric: Collection[str] = ()
    ) -> dict[str, Spelling]:
        """For a fit: what the cells show each column to be, unless the user has said."""
        self._refuse_faults(names)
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
        self._refuse_faults(codings)
        return {name: self._expected(name, coding) for name, coding in codings.items()}

    def _refuse_faults(self, names: Collection[str]) -> None:
        """A row of units under the header, and a spreadsheet's errors."""
        used = {name: self._evidence[name] for name in names if name in self._evidence}
        for name, seen in used.items():
            if seen["error"]:
                raise ValueError(
                    f"{self._cite(name, seen['error'])}, a spreadsheet's error. Correct the formula, or pass "
                    f"{setting('missing_values', [seen['error'].cell])} if the value is unknown."
                )
        if any(
            self._first_row in (seen["number"].where, seen["date"].where) for seen in self._evidence.values()
        ):
            return
        for name, seen in used.items():
            word = seen["not number"]
            if word.count == 1 and word.where == self._first_row and seen["number"].count > 1:
                raise ValueError(
                    f"{self._cite(name, word)} above its numbers, so that looks like a row of units or "
                    f"descriptions. Pass {setting('skip_lines', word.line)} to leave it out."
                )

    def _expected(self, name: str, coding: Coding) -> Spelling:
        seen = self._evidence.get(name)
        if isinstance(coding, Levels):
            words = tuple(label for label in coding.labels if isinstance(label, str))
            if seen and seen["date"] and matches(pa.array(words, TEXT), dates.ISO).all():
                return AsKnownLabels(words, self._dates(name))
            has_numbers = seen and len(words) < len(coding.labels)
            return AsKnownLabels(words, AsNumbers(self._decimal(name)) if has_numbers else None)
        if isinstance(coding, Durations):
            return AsTimes()
        if isinstance(coding, Dates):
            return self._dates(name) if seen else AsDates()
        return self._numbers(name) if seen else AsNumbers()

    def _inferred(self, name: str, is_categorical: bool) -> Spelling:
        seen = self._evidence[name]
        if seen["truth"] and seen["truth"].count == seen["value"].count:
            return AsTruths()
        has_fractions = seen["two ways"] or seen["mark ."] or seen["mark ,"]
        are_codes = seen["code"] and not has_fractions
        # Ages of 50-, 55- and 60- are bands, though 50- beside 55 is an accountant's negative number.
        if seen["open range"] and seen["open range"].count == seen["number"].count:
            return AsLabels()
        if is_categorical:
            # As labels, 1.1 and 1.10 are two.
            are_whole = not (seen["not number"] or are_codes or has_fractions or set(_units(seen)) - {""})
            return AsNumbers() if are_whole else AsLabels()
        if not (seen["not number"] or are_codes):
            return self._numbers(name)
        if_labels = advice(", or pass {} if the column holds labels", "categorical_features", [name])

        def refusal(stray: Examples, holds: str) -> ValueError:
            return misfit(stray.where, stray.line, name, stray.cell, holds, if_labels)

        if seen.is_mostly("date"):
            if seen["not date"]:
                raise refusal(seen["not date"], AsDates.holds)
            return self._dates(name)
        if seen.is_mostly("clock") and seen["clock"].is_varied:
            return AsTimes()
        if seen.is_mostly("with unit") and seen["with unit"].is_varied:
            raise ValueError(
                f"{self._cite(name, seen['with unit'])}, a number with a unit. Move the unit to the column's "
                f"name{if_labels}."
            )
        if seen.is_mostly("number") and not are_codes and (seen["number"].is_varied or has_fractions):
            raise refusal(seen["not number"], AsNumbers.holds)
        if seen["number"].is_varied if are_codes else seen.is_mostly("number"):
            odd = seen["code" if are_codes else "not number"]
            remedy = ("numeric", [name]) if are_codes else ("missing_values", [odd.cell])
            for_numbers = advice(" For numbers, pass {}.", *remedy)
            warn(f"{self._cite(name, odd)}, so it was read as labels.{for_numbers}", column=name)
        return self._labels(name)

    def _labels(self, name: str) -> AsLabels:
        """A word such as NA is a label, unless the file also writes it for missing numbers."""
        words = self._evidence[name]["gap"].distinct - {"None", "none"}
        among_numbers = {word for other in self._measured for word in other["gap"].distinct}
        if gaps := sorted(words & {"#N/A", *among_numbers}):
            to_keep = advice(" To keep it as a label, pass {}.", "categorical_features", [name])
            warn(f"Column {name!r}: read {quoted(gaps)} as missing.{to_keep}", column=name)
        if (kept := sorted(words - set(gaps))) and not self._header.quotes_text:
            warn(
                f"Column {name!r} has {quoted(kept)} among its labels. If that stands for no value, pass "
                f"{setting('missing_values', kept[:1])}.",
                column=name,
            )
        return AsLabels(tuple(gaps))

    def _numbers(self, name: str) -> AsNumbers:
        seen = self._evidence[name]
        units = _units(seen)
        # A sheet often shows the currency on some rows only, but 5 beside 5% could be either.
        if len(kinds := [units[unit] for unit in units if unit or "%" in units]) > 1:
            raise ValueError(f"{self._cite(name, *kinds[:2])}. Write them in one unit.")
        if "%" in units:
            warn(f"Column {name!r} holds percentages, which were read as fractions: 5% is 0.05.", column=name)
        return AsNumbers(self._decimal(name), "%" in units)

    def _decimal(self, name: str) -> str:
        """As the user says, or the column's other cells, or the other columns, or the training file."""
        seen = self._evidence[name]
        marks = {mark for mark in MARKS if seen[f"mark {mark}"]}
        if self._reading.decimal or not seen["two ways"]:
            return self._reading.decimal or max(marks, default=".")
        if not marks:
            marks = self.marks or set(filter(None, [self._usual.decimal]))
            if self._header.separator == "," and "." in seen["two ways"].cell:
                marks.add(".")
        if len(marks) == 1:
            return marks.pop()
        point, comma = (written(AsNumbers(mark).read(_only(seen["two ways"]))[0]) for mark in MARKS)
        raise ValueError(
            f"{self._cite(name, seen['two ways'])}, which could be {point} or {comma}. Pass "
            f"{setting('decimal', 'point')} for the first or {setting('decimal', 'comma')} for the second."
        )

    def _dates(self, name: str) -> AsDates:
        seen = self._evidence[name]
        if seen["zoned"] and seen["unzoned"]:
            raise ValueError(
                f"{self._cite(name, seen['zoned'], seen['unzoned'])}. Give all or none a time zone."
            )
        order, first_year = self._date_order(name), self._reading.first_year or self._usual.first_year
        if not first_year and (doubtful := seen[f"century {order}"]):
            raise ValueError(
                f"{self._cite(name, doubtful)}, which could be {_day(doubtful, order, 1900)} or "
                f"{_day(doubtful, order)}. Pass {setting('first_year', 1930)}, say, to read years of two "
                "digits as 1930 to 2029."
            )
        if not first_year and (short := seen["short year"]):
            remedy = f"For another century, pass {setting('first_year')}"
            warn(f"{self._cite(name, short)}, read as {_day(short, order)}. {remedy}.", column=name)
        return AsDates(order, bool(seen["zoned"]), first_year)

    def _date_order(self, name: str) -> str:
        """As the user says, or the column's other cells, or the other columns."""
        seen, given = self._evidence[name], self._reading.date_order
        if given and seen[f"against {given}"]:
            raise ValueError(
                f"{self._cite(name, seen[f'against {given}'])}, which is not in the order {given}."
            )
        if not _orders(seen):
            cited = self._cite(name, seen["against dmy"], seen["against mdy"])
            raise ValueError(f"{cited}, which put day and month in different orders. Write them in one.")
        others = [other for other in self._evidence.values() if other["date"] and not other["not date"]]
        orders = [order for order in _orders(seen) if all(order in _orders(other) for other in others)]
        orders = orders or _orders(seen)
        if not given and self._usual.date_order in orders:
            return str(self._usual.date_order)
        # Nobody who writes 1,5 and 01.02.2024 puts the month first.
        if given or (seen["dotted"] and self.marks == {","} and "dmy" in orders):
            return given or "dmy"
        for first, second, cell in _two_ways(seen, orders):
            raise ValueError(
                f"{self._cite(name, cell)}, which could be {_day(cell, first)} or {_day(cell, second)}. "
                f"Pass {setting('date_order', first)} for the first or {setting('date_order', second)} "
                "for the second."
            )
        return orders[0]

    def _cite(self, name: str, first: Examples, *more: Examples) -> str:
        rest = "".join(f", and {other.where} has {other.cell!r}" for other in more)
        return f"{first.where}: column {name!r} has {first.cell!r}{rest}"


def _units(seen: Evidence) -> dict[str, Examples]:
    return {kind.removeprefix("unit "): found for kind, found in seen.items() if kind.startswith("unit ")}


def _orders(seen: Evidence) -> list[str]:
    """The orders of day, month and year that every date allows."""
    return [order for order in ORDERS if not seen[f"against {order}"]]


def _two_ways(seen: Evidence, orders: Iterable[str]) -> list[tuple[str, str, Examples]]:
    """The cells that are different dates in two of the orders."""
    return [(a, b, cell) for a, b in combinations(orders, 2) if (cell := seen[f"{a} or {b}"])]


def _only(examples: Examples) -> Column:
    return Column(pa.array([examples.cell], TEXT))


def _day(examples: Examples, order: str, first_year: int | None = None) -> str:
    return f"{AsDates(order, first_year=first_year).read(_only(examples))[0]:%Y-%m-%d}"
