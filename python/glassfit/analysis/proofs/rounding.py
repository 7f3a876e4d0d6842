"""Values that a person would type, in place of those that only just cross a threshold."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from glassfit.analysis.proofs.costs import change_costs, unit_of
from glassfit.analysis.proofs.domains import Domain
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.codings import Dates, Durations, Levels
from glassfit.data.schema import Schema

#: How far a value may move to become round, in standard deviations of its column.
SLACK = 0.05
#: Rows that are kept from one column's rounding to the next.
_BEAM_WIDTH = 100
_POWERS_OF_TEN = 13
_STEPS_IN_A_DAY = (1, 4, 24, 96, 288, 1440, 86_400, 86_400_000)
#: Leaving a column as it was is worth as much as this many fewer digits.
_UNCHANGED = -10.0
_MOST_GRID_VALUES = 1000


class Step(NamedTuple):
    exact: Fraction

    @property
    def size(self) -> float:
        return float(self.exact)

    def multiples(self, counts: FloatArray) -> FloatArray:
        """Each is the float nearest to the true product, so that it prints as 0.3 and not a hair more."""
        return np.array([float(int(count) * self.exact) for count in counts.tolist()])


def _steps(schema: Schema, position: int, *, is_whole: bool) -> list[Step]:
    """From the coarsest to the finest: 5, 2 and 1 times each power of ten, or the parts of a day."""
    if isinstance(schema.coding(position), Dates | Durations):
        sizes = [Fraction(1, count) for count in _STEPS_IN_A_DAY]
    else:
        top = math.ceil(math.log10(unit_of(schema, position)))
        powers = range(max(top, 0) if is_whole else top, -1 if is_whole else top - _POWERS_OF_TEN, -1)
        sizes = [digit * Fraction(10) ** power for power in powers for digit in (5, 2, 1)]
    return [Step(size) for size in sizes if size >= 1 or not is_whole]


def round_step(schema: Schema, position: int, *, is_whole: bool) -> Step:
    """The coarsest whose multiples lie within the slack of any value, or else the finest."""
    steps = _steps(schema, position, is_whole=is_whole)
    return next((step for step in steps if step.size <= SLACK * unit_of(schema, position)), steps[-1])


def _as_typed(schema: Schema, position: int, values: FloatArray) -> FloatArray:
    """Dates and durations come back from the user to the nearest microsecond."""
    if not isinstance(coding := schema.coding(position), Dates | Durations):
        return values
    return schema.encode_column(coding.decode(values), position)


def round_choices(schema: Schema, position: int, domain: Domain, start: float, *, is_whole: bool) -> Domain:
    """A range's round values as far as training reached, with its ends and the row's own value."""
    low, high = max(domain.low, schema.profile.min[position]), min(domain.high, schema.profile.max[position])
    if domain.choices is not None or not low <= high:
        return domain
    step = round_step(schema, position, is_whole=is_whole)
    first, last = math.ceil(low / step.size), math.floor(high / step.size)
    counts = np.arange(first, last + 1, max((last - first) // _MOST_GRID_VALUES, 1), dtype=np.float64)
    values = np.r_[_as_typed(schema, position, step.multiples(counts)), start, domain.low, domain.high]
    return Domain.of(values[np.isfinite(values) & (values >= domain.low) & (values <= domain.high)])


def rounded_row(
    schema: Schema,
    start: FloatArray,
    cells: FloatArray,
    domains: list[Domain],
    whole: set[int],
    accepts: Callable[[FloatArray], AnyArray],
) -> FloatArray:
    """The roundest row near `cells` that `accepts` passes, as it must pass `cells`.

    It is a beam search from the largest change to the smallest, which another's rounding may make needless.
    """
    costs = {
        j: change_costs(schema, j, start[j], cells[j : j + 1])[0]
        for j in np.flatnonzero(cells != start).tolist()
    }
    rows, digits, spent = cells[None], np.zeros(1), np.zeros(1)
    for j in sorted(filter(costs.get, costs), key=lambda j: -costs[j]):
        if isinstance(schema.coding(j), Levels) or domains[j].choices is not None:
            continue
        values, own = _roundings(schema, j, cells[j], start[j], domains[j], is_whole=j in whole)
        rows = np.repeat(rows, len(values), axis=0)
        rows[:, j] = np.resize(values, len(rows))
        digits = np.add.outer(digits, own).ravel()
        spent = np.add.outer(spent, change_costs(schema, j, start[j], values)).ravel()
        order = np.lexsort((spent, digits.round(9)))
        kept = order[accepts(rows)[order]][:_BEAM_WIDTH]
        if not len(kept):
            # Many rows at once can be scored with other rounding errors than one.
            return cells
        rows, digits, spent = rows[kept], digits[kept], spent[kept]
    return next((row for row in rows if accepts(row[None])[0]), cells)


def _roundings(
    schema: Schema, position: int, value: float, start: float, domain: Domain, *, is_whole: bool
) -> tuple[FloatArray, FloatArray]:
    """The values to try, and how many digits each has beyond those of the column's spread."""
    unit, found = unit_of(schema, position), {start: _UNCHANGED}
    for step in _steps(schema, position, is_whole=domain.is_whole):
        near = step.multiples(np.array([np.floor(value / step.size), np.ceil(value / step.size)]))
        # A whole column gets a whole value even if the row's own was not.
        reach = max(SLACK * unit, 1.0 if is_whole and step.size == 1 else 0.0)
        for each in _as_typed(schema, position, near[np.abs(near - value) <= reach]).tolist():
            found.setdefault(each, max(math.log10(unit / step.size), 0))
    found.setdefault(value, 2.0 * _POWERS_OF_TEN)
    allowed = {each: n for each, n in found.items() if domain.low <= each <= domain.high}
    return np.array(list(allowed)), np.array(list(allowed.values()))
