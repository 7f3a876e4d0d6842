"""What the text of one column shows about how it is written, gathered batch by batch."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from glassfit.arrays import AnyArray, IntArray
from glassfit.data.files.cells import Column, blanked, flags, matches
from glassfit.data.files.dates import ORDERS, Stamps
from glassfit.data.files.numbers import MARKS, Numerals
from glassfit.data.files.spellings import GAP_WORDS, TRUTH_WORDS

#: Distinct cells that are kept of each kind: enough to tell a few labels from measurements.
MANY = 10
#: Digits that name something: with a leading zero, or too many for a float to hold.
_CODE = r"0\d+|\d{16,}"
_WITH_UNIT = r"-?\d[\d.,]* ?[\pL°][\pL°/²³]*"


@dataclass
class Sighting:
    """The cells of one kind. False if there are none."""

    count: int = 0
    #: The first of them.
    line: int = 0
    cell: str = ""
    distinct: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return self.count > 0

    @property
    def is_varied(self) -> bool:
        return len(self.distinct) >= MANY

    def add(self, rows: AnyArray, text: Column, lines: IntArray) -> None:
        if not rows.any():
            return
        if not self:
            self.line, self.cell = int(lines[rows.argmax()]), text[int(rows.argmax())].as_py()
        self.count += int(np.count_nonzero(rows))
        if not self.is_varied:
            self.distinct.update(text.filter(rows).unique()[:MANY].to_pylist())


class Evidence:
    def __init__(self) -> None:
        #: Words such as NA; and the cells that are neither those nor empty.
        self.gaps, self.values = Sighting(), Sighting()
        self.truths = Sighting()
        self.numbers, self.not_numbers = Sighting(), Sighting()
        self.codes, self.with_unit = Sighting(), Sighting()
        #: Numbers that allow only this decimal mark, and numbers that read differently under each.
        self.marks = {mark: Sighting() for mark in MARKS}
        self.two_ways = Sighting()
        #: By currency or per cent sign; ``""`` for none.
        self.units: dict[str, Sighting] = {}
        self.dates, self.not_dates = Sighting(), Sighting()
        #: Dates that rule an order out, and dates on which two orders disagree.
        self.against = {order: Sighting() for order in ORDERS}
        self.disputed = {pair: Sighting() for pair in combinations(ORDERS, 2)}
        self.zoned, self.unzoned = Sighting(), Sighting()
        self.with_points, self.short_years = Sighting(), Sighting()

    def add(self, text: Column, lines: IntArray) -> None:
        gaps = matches(text, GAP_WORDS)
        self.gaps.add(gaps, text, lines)
        text = blanked(text, gaps)
        held = flags(text.is_valid())
        self.values.add(held, text, lines)
        numbers = self._add_numbers(text, lines)
        self.not_dates.add(numbers, text, lines)
        if (others := held & ~numbers).any():
            self.not_numbers.add(others, text, lines)
            self._add_others(text.filter(others), lines[others])

    def _add_numbers(self, text: Column, lines: IntArray) -> AnyArray:
        numerals = Numerals.of(text)
        with_point, with_comma = map(numerals.fit, MARKS)
        numbers: AnyArray = with_point | with_comma
        self.numbers.add(numbers, text, lines)
        self.codes.add(matches(text, _CODE), text, lines)
        self.marks["."].add(with_point & ~with_comma, text, lines)
        self.marks[","].add(with_comma & ~with_point, text, lines)
        self.two_ways.add(numerals.read_two_ways(), text, lines)
        units = numerals.units
        for unit in [""] if units is None else units.filter(numbers).unique().to_pylist():
            rows = numbers if units is None else numbers & flags(pc.equal(units, unit))
            self.units.setdefault(unit, Sighting()).add(rows, text, lines)
        return numbers

    def _add_others(self, text: Column, lines: IntArray) -> None:
        self.truths.add(matches(text, TRUTH_WORDS), text, lines)
        self.with_unit.add(matches(text, _WITH_UNIT), text, lines)
        stamps = Stamps.of(text)
        days = {order: stamps.days(order) for order in ORDERS}
        fit = {order: ~np.isnat(days[order]) for order in ORDERS}
        dates, zoned = np.logical_or.reduce(list(fit.values())), stamps.have_zone()
        for sighting, rows in (
            (self.dates, dates),
            (self.not_dates, ~dates),
            (self.zoned, dates & zoned),
            (self.unzoned, dates & ~zoned),
            (self.with_points, dates & stamps.have_points()),
            (self.short_years, dates & stamps.have_short_year()),
            *((self.against[order], dates & ~fit[order]) for order in ORDERS),
            *((seen, fit[a] & fit[b] & (days[a] != days[b])) for (a, b), seen in self.disputed.items()),
        ):
            sighting.add(rows, text, lines)

    @property
    def orders(self) -> list[str]:
        """The orders of day, month and year that every date allows."""
        allowed = [order for order in ORDERS if not self.against[order]]
        # Only those who put the day first write 01.02.2024.
        return ["dmy"] if self.with_points and "dmy" in allowed else allowed

    def is_mostly(self, kind: Sighting, others: Sighting | None = None) -> bool:
        """By cells; or by distinct cells, where the `others` are one or two marks such as a dash."""
        among_marks = others is not None and kind.is_varied and len(others.distinct) <= 2
        return among_marks or 2 * kind.count > self.values.count
