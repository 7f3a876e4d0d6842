"""What the text of one column shows about how it is written, gathered batch by batch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from glassfit.arrays import AnyArray
from glassfit.data.files import dates
from glassfit.data.files.cells import Array, Cells, Column, blanked, flags, matches
from glassfit.data.files.numbers import MARKS, Numerals
from glassfit.data.files.options import ORDERS

#: Distinct cells that are kept of each kind: enough to tell a few labels from measurements.
_MANY = 10
#: So many cells nearly always show that a column is varied, and a decimal point among plain numbers.
_FIRST_CELLS = 1000
_WORDS = {
    "truth": "(?i)true|false",
    "clock": dates.CLOCK,
    "with unit": r"-?\d[\d.,]* ?[\pL°][\pL°/²³]*",
    # A spreadsheet's errors in any language, such as #REF! and #NAME?, and a column too narrow for a number.
    "error": r"#[¡¿]?[\p{Lu}/0_]+[!?]|Err:\d+|#{3,}",
}


@dataclass
class Examples:
    """The cells of one kind, and the file, line and text of the first. False if there are none."""

    count: int = 0
    where: str = ""
    line: int = 0
    cell: str = ""
    distinct: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return self.count > 0

    @property
    def is_varied(self) -> bool:
        return len(self.distinct) >= _MANY


class Evidence(defaultdict[str, Examples]):
    """By kind of cell, as the functions below name them."""

    def __init__(self) -> None:
        super().__init__(Examples)

    def add(self, cells: Cells, column: Column) -> None:
        for kind, found in _kinds(column):
            if len(positions := np.flatnonzero(found)):
                seen = self[kind]
                if not seen:
                    seen.line = int(cells.lines[column.first_row(positions[0])])
                    seen.where, seen.cell = cells.header.at(seen.line), column.values[positions[0]].as_py()
                seen.count += int(column.counts[positions].sum())
                if not seen.is_varied:
                    seen.distinct.update(
                        column.values.take(positions[:_FIRST_CELLS]).unique()[:_MANY].tolist()
                    )

    def is_mostly(self, kind: str) -> bool:
        """By cells; or by distinct cells, where the others are one or two marks such as a dash."""
        others = self[f"not {kind}"]
        return 2 * self[kind].count > self["value"].count or (
            self[kind].is_varied and 0 < len(others.distinct) < 3
        )


def _kinds(column: Column) -> Iterator[tuple[str, AnyArray]]:
    """Flags of the column's values, or of the first of them."""
    text, is_plain = column.without_gaps.values, column.without_gaps.plain_numbers is not None
    held = flags(text.is_valid())
    if is_plain and _are_plain_integers(text):
        yield from {
            "gap": column.gaps,
            "value": held,
            "number": held,
            "unit ": held,
            "not date": held,
        }.items()
        return
    found = dict(_among_numbers(text[:_FIRST_CELLS])) if is_plain else {}
    if not np.any(found.get("mark .")):
        found = dict(_among_numbers(text)) if is_plain or _has_numerals(text) else {"number": held & False}
    numbers = held if is_plain else found["number"]
    # 01.2024 is a month, unless other cells are plain decimals.
    if (
        numbers.any()
        and (matches(first := text[:_FIRST_CELLS], dates.DOTTED_MONTH) == held[:_FIRST_CELLS]).all()
    ):
        found, numbers = ({}, np.zeros_like(held)) if matches(first, "0.*").any() else (found, numbers)
    found |= {
        "gap": column.gaps,
        "value": held,
        "number": numbers,
        "not number": held & ~numbers,
        "not date": held,
    }
    if found["not number"].any():
        found |= {kind: matches(text, pattern) for kind, pattern in _WORDS.items()}
        # Every date has two digits in a row, and most labels have not.
        if matches(text, r"(?s).*\d\d.*").any():
            found |= dict(_among_dates(text))
            found["not date"] = held & ~found["date"]
    yield from found.items()


def _are_plain_integers(numbers: Array) -> bool:
    """Without a decimal mark, an exponent or the look of a code. It is much quicker than the patterns."""
    digits = pc.ascii_ltrim(numbers, "-")
    lengths = pc.binary_length(digits)
    is_code = pc.or_(pc.and_(pc.starts_with(digits, "0"), pc.greater(lengths, 1)), pc.greater(lengths, 15))
    return bool(pc.all(pc.and_not(pc.ascii_is_decimal(digits), is_code)).as_py())


def _has_numerals(text: Array) -> bool:
    return bool(matches(text, r"(?is)[^a-z]*(?:\d|inf).*").any())


def _among_numbers(text: Array) -> Iterator[tuple[str, AnyArray]]:
    numerals = Numerals.of(text)
    with_point, with_comma = map(numerals.fit, MARKS)
    yield "number", (numbers := with_point | with_comma)
    yield "mark .", with_point & ~with_comma
    yield "mark ,", with_comma & ~with_point
    yield "two ways", numerals.read_two_ways()
    # Digits that name something: with a leading zero, or too many for a float to hold.
    yield "code", matches(text, r"0\d+|\d{16,}")
    yield "open range", matches(text, r"\d+-")
    for unit, found in numerals.by_unit(numbers).items():
        yield f"unit {unit}", found


def _among_dates(text: Array) -> Iterator[tuple[str, AnyArray]]:
    is_iso = matches(text, dates.ISO)
    days = {order: dates.read_dates(blanked(text, is_iso), order) for order in ORDERS}
    fit = {order: ~np.isnat(days[order]) for order in ORDERS}
    local = np.logical_or.reduce(list(fit.values()))
    yield "date", (found := is_iso | local)
    if found.any():
        yield "zoned", (zoned := found & matches(text, dates.ZONED))
        yield "unzoned", found & ~zoned
        yield "dotted", local & matches(text, dates.DOTTED)
        yield "short year", (short := local & matches(text, dates.SHORT_YEAR))
        for order in ORDERS:
            yield f"against {order}", local & ~fit[order]
            yield f"century {order}", short & (days[order] >= dates.DOUBTFUL_FROM)
        for first, second in combinations(ORDERS, 2):
            yield f"{first} or {second}", fit[first] & fit[second] & (days[first] != days[second])
