"""Rows of totals and subtotals, which would be fitted as huge cases."""

from itertools import pairwise

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.files.cells import Cells, Header
from glassfit.messages import setting

_WORDS = (
    r"(?:grand |sub-?|sous-)?tota(?:ls?|le|al|ux)|(?:zwischen|gesamt)?(?:summe|ergebnis)|(?:ins)?gesamt|sum"
    r"|somme|summ?a|razem|celkem|toplam|итого?|всего|[合総总小][計计]|합계|average|mean|overall"
)
#: Labels that a summary may have, though a case may have them too.
_SUSPECT = rf"(?i)(?:{_WORDS}|all)(?:[ :].*)?|.* \(?(?:{_WORDS})\)?:?"
_MOST_LISTED = 200
_BLOCK_ROWS = 1 << 14


class Totals:
    """Gathers one file's rows. Those whose labels may mark a summary are its suspects."""

    def __init__(self, header: Header) -> None:
        self.header, self._last_line = header, 0
        self._suspect_lines, self._named_lines, self._has_means = list[int](), list[int](), False
        #: By column of numbers. `_largest` is of the rows that are no suspects.
        self._total = self._suspect_total = self._largest = self._largest_suspect = np.zeros(1)
        #: For each column, its cells of the greatest size and their lines.
        self._top, self._top_lines = np.zeros((1, _MOST_LISTED)), np.zeros((1, _MOST_LISTED), np.intp)

    def add(self, cells: Cells, frame: pd.DataFrame) -> None:
        columns = [c.to_numpy(float, na_value=0) for _, c in frame.items() if c.dtype.kind in "iuf"]
        numbers = np.reshape(columns, (len(columns), len(frame)))
        numbers[~np.isfinite(numbers)] = 0
        if (suspects := cells.rows_with(_SUSPECT)).any():
            self._suspect_lines += cells.lines[suspects][: _MOST_LISTED - len(self._suspect_lines)].tolist()
            self._named_lines += cells.lines[cells.rows_with(rf"(?i)(?:{_WORDS}):?")][:5].tolist()
            self._has_means |= _are_means(numbers, np.flatnonzero(suspects))
        self._last_line = cells.lines[-1]
        for start in range(0, len(frame), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            self._add_numbers(numbers[:, rows], suspects[rows], cells.lines[rows])

    def _add_numbers(self, numbers: FloatArray, suspects: AnyArray, lines: IntArray) -> None:
        sizes = abs(numbers)
        self._total = self._total + numbers.sum(axis=1)
        self._suspect_total = self._suspect_total + numbers[:, suspects].sum(axis=1)
        large = (sizes > abs(self._top).min(axis=1, keepdims=True)).any(axis=0)
        values, lines = (
            np.hstack([np.broadcast_to(part, (len(numbers), part.shape[-1])) for part in parts])
            for parts in ((self._top, numbers[:, large]), (self._top_lines, lines[large]))
        )
        top = np.argpartition(abs(values), -_MOST_LISTED)[:, -_MOST_LISTED:]
        self._top, self._top_lines = np.take_along_axis(values, top, 1), np.take_along_axis(lines, top, 1)
        self._largest_suspect = np.maximum(self._largest_suspect, sizes[:, suspects].max(axis=1, initial=0))
        sizes[:, suspects] = 0
        self._largest = np.maximum(self._largest, sizes.max(axis=1))

    def refuse(self, *, by_name: bool) -> None:
        """With `by_name`, also rows with labels such as Total that only the last few have."""
        add_up = _are_totals(self._suspect_total, self._total, self._largest)
        if self._has_means or np.any(add_up & (self._largest_suspect > self._largest)):
            lines = self._suspect_lines
        elif by_name and min(self._named_lines, default=0) > max(self._last_line - 5, self._last_line / 2):
            lines = self._named_lines
        elif not (lines := self._lines_of_sums()):
            return
        raise ValueError(
            f"{self.header.at(lines[0])} holds totals or another summary of the other rows. Pass "
            f"{setting('skip_lines', ','.join(map(str, lines)))} to leave out such rows, or give a row "
            "another label if it is a case."
        )

    def _lines_of_sums(self) -> list[int]:
        """Whatever their labels: the rows whose cells tower over all others and add up to them."""
        order = np.argsort(-abs(self._top))
        top, lines = np.take_along_axis(self._top, order, 1), np.take_along_axis(self._top_lines, order, 1)
        below = abs(top[:, 1:])
        add_up = _are_totals(top[:, :-1].cumsum(1), self._total[:, None], below)
        columns, ends = np.nonzero(add_up & (abs(top[:, :-1]) > 3 * below))
        if 3 * len(set(columns)) <= np.count_nonzero(self._total):
            return []
        return sorted(lines[columns[ends.argmax()], : ends.max() + 1].tolist())


def _are_totals(found: FloatArray, whole: FloatArray, largest: FloatArray) -> AnyArray:
    """Equal to the rest of `whole` but for rounding, and too far above its `largest` to be so by chance."""
    rest = whole - found
    # Each level of subtotals adds up to the rest once more.
    gap = np.min([abs(found / levels - rest) for levels in (1, 2, 3)], axis=0)
    return np.asarray((gap < 1e-3 * abs(rest)) & (abs(rest) > 3 * largest) & (largest > 0))


def _are_means(numbers: FloatArray, rows: IntArray) -> bool:
    """Whether in some column each of the rows after the first is the mean of those since the one before."""
    if len(rows) < 3 or np.diff(rows).min() < 4:
        return False
    fits = (
        abs(numbers[:, a + 1 : b].mean(1) - numbers[:, b]) < np.ptp(numbers[:, a + 1 : b], 1) / 200
        for a, b in pairwise(rows[:_MOST_LISTED])
    )
    return bool(np.all(list(fits), axis=0).any())
