"""What the text of one column shows about how it is written, gathered batch by batch."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from glassfit.arrays import AnyArray
from glassfit.data.files import dates
from glassfit.data.files.cells import Array, Cells, Column, blanked, flags, matches
from glassfit.data.files.numbers import MARKS, Numerals
from glassfit.data.files.options import ORDERS
from glassfit.data.files.spellings import TRUTH_WORDS

#: Distinct cells that are kept of each kind: enough to tell a few labels from measurements.
MANY = 10
#: Digits that name something: with a leading zero, or too many for a float to hold.
_CODE = r"0\d+|\d{16,}"
_WITH_UNIT = r"-?\d[\d.,]* ?[\pL°][\pL°/²³]*"
#: A spreadsheet's errors in any language, such as #REF! and #NAME?, and a column too narrow for its number.
_ERROR = r"#[¡¿]?[\p{Lu}/0_]+[!?]|Err:\d+|#{3,}"
#: So many cells nearly always show that a column is varied, and a decimal point among plain numbers.
_FIRST_CELLS = 1000


@dataclass
class Examples:
    """The cells of one kind. False if there are none."""

    count: int = 0
    #: The first of them: its file and line, and its text.
    where: str = ""
    line: int = 0
    cell: str = ""
    distinct: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return self.count > 0

    @property
    def is_varied(self) -> bool:
        return len(self.distinct) >= MANY

    def add(self, cells: Cells, column: Column, found: AnyArray) -> None:
        """`found` flags the column's values, or the first of them."""
        if not len(positions := np.flatnonzero(found)):
            return
        if not self:
            self.line = int(cells.lines[column.first_row(positions[0])])
            self.where, self.cell = cells.header.at(self.line), column.values[positions[0]].as_py()
        self.count += int(column.counts[positions].sum())
        if not self.is_varied:
            self.distinct.update(column.values.take(positions[:_FIRST_CELLS]).unique()[:MANY].to_pylist())


class Evidence:
    def __init__(self) -> None:
        #: Words such as NA; and the cells that are neither those nor empty.
        self.gaps, self.values = Examples(), Examples()
        self.truths, self.errors, self.clocks = Examples(), Examples(), Examples()
        self.numbers, self.not_numbers = Examples(), Examples()
        self.codes, self.with_unit = Examples(), Examples()
        #: Numbers that allow only this decimal mark, and numbers that read differently under each.
        self.marks = {mark: Examples() for mark in MARKS}
        self.two_ways = Examples()
        #: By currency or per cent sign; ``""`` for none.
        self.units: dict[str, Examples] = {}
        self.dates, self.not_dates = Examples(), Examples()
        #: Dates that rule an order out, and dates on which two orders disagree.
        self.against = {order: Examples() for order in ORDERS}
        self.disputed = {pair: Examples() for pair in combinations(ORDERS, 2)}
        self.zoned, self.unzoned = Examples(), Examples()
        self.dotted, self.short_years = Examples(), Examples()
        #: By order: years of two digits whose century is in doubt.
        self.doubtful_years = {order: Examples() for order in ORDERS}

    def add(self, cells: Cells, column: Column) -> None:
        self.gaps.add(cells, column, column.gaps)
        column = column.without_gaps
        text = column.values
        held = flags(text.is_valid())
        if column.plain_numbers is None:
            numbers, found = self._among_numbers(text)
        else:
            numbers, found = held, self._among_numbers(text[:_FIRST_CELLS])[1]
            if not (self.marks["."] or any(kind is self.marks["."] and rows.any() for kind, rows in found)):
                found = self._among_numbers(text)[1]
        found += [(self.values, held), (self.numbers, numbers), (self.not_numbers, held & ~numbers)]
        found += (
            self._among_others(blanked(text, numbers), held)
            if (held & ~numbers).any()
            else [(self.not_dates, held)]
        )
        for kind, rows in found:
            kind.add(cells, column, rows)

    def _among_numbers(self, text: Array) -> tuple[AnyArray, list[tuple[Examples, AnyArray]]]:
        numerals = Numerals.of(text)
        with_point, with_comma = map(numerals.fit, MARKS)
        numbers, units = with_point | with_comma, numerals.units
        found = [
            (self.codes, matches(text, _CODE)),
            (self.marks["."], with_point & ~with_comma),
            (self.marks[","], with_comma & ~with_point),
            (self.two_ways, numerals.read_two_ways()),
        ]
        for unit in [""] if units is None else units.filter(numbers).unique().to_pylist():
            rows = numbers if units is None else numbers & flags(pc.equal(units, unit))
            found.append((self.units.setdefault(unit, Examples()), rows))
        return numbers, found

    def _among_others(self, text: Array, held: AnyArray) -> list[tuple[Examples, AnyArray]]:
        kinds = [
            (self.truths, TRUTH_WORDS),
            (self.with_unit, _WITH_UNIT),
            (self.errors, _ERROR),
            (self.clocks, dates.CLOCK),
        ]
        found = [(kind, matches(text, pattern)) for kind, pattern in kinds]
        is_iso = matches(text, dates.ISO)
        local = blanked(text, is_iso)
        days = {order: dates.read_dates(local, order) for order in ORDERS}
        fit = {order: ~np.isnat(days[order]) for order in ORDERS}
        are_local = np.logical_or.reduce(list(fit.values()))
        found += [(self.dates, are_dates := is_iso | are_local), (self.not_dates, held & ~are_dates)]
        if not are_dates.any():
            return found
        zoned, short = matches(text, dates.ZONED), are_local & matches(local, dates.SHORT_YEAR)
        doubtful = np.datetime64(str(dates.SHORT_YEARS.stop))
        return [
            *found,
            (self.zoned, are_dates & zoned),
            (self.unzoned, are_dates & ~zoned),
            (self.dotted, are_local & matches(local, dates.DOTTED)),
            (self.short_years, short),
            *((self.doubtful_years[order], short & (days[order] >= doubtful)) for order in ORDERS),
            *((self.against[order], are_local & ~fit[order]) for order in ORDERS),
            *((seen, fit[a] & fit[b] & (days[a] != days[b])) for (a, b), seen in self.disputed.items()),
        ]

    @property
    def orders(self) -> list[str]:
        """The orders of day, month and year that every date allows."""
        return [order for order in ORDERS if not self.against[order]]

    def is_mostly(self, kind: Examples, others: Examples | None = None) -> bool:
        """By cells; or by distinct cells, where the `others` are one or two marks such as a dash."""
        among_marks = others is not None and kind.is_varied and len(others.distinct) <= 2
        return among_marks or 2 * kind.count > self.values.count
