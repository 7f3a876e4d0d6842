"""Rows of totals and subtotals, which would be fitted as huge cases."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.files.cells import Cells, Header
from glassfit.messages import counted, setting

_WORDS = (
    r"(?:grand |sub-?|sous-)?tota(?:ls?|le|al|ux)|(?:zwischen|gesamt)?(?:summe|ergebnis)|(?:ins)?gesamt|sum"
    r"|somme|summ?a|razem|celkem|toplam|итого?|всего|[合総总小][計计]|합계|average|avg|mean|overall"
)
_SUMMARY = rf"(?i)(?:{_WORDS}):?"
#: Labels that a summary may have, though a case may have them too.
_SUSPECT = rf"(?i)(?:{_WORDS}|all)(?:[ :].*)?|.* \(?(?:{_WORDS})\)?:?"
#: A summary's label is taken at its word in the first row, and in so many at the end.
_FOOT_ROWS = 3
_MOST_LISTED = 200


@dataclass(frozen=True)
class _Sums:
    """Of some rows, by column of numbers."""

    n_rows: int = 0
    total: Any = 0.0
    largest: Any = 0.0

    def plus(self, numbers: FloatArray) -> Self:
        largest = np.maximum(self.largest, abs(numbers).max(axis=1, initial=0))
        return type(self)(self.n_rows + numbers.shape[1], self.total + numbers.sum(axis=1), largest)

    def is_totalled(self, found: FloatArray) -> AnyArray:
        """By column. A total far above every cell may be rounded; any other must be exact, and no count."""
        gap, size = abs(found - self.total), abs(self.total)
        is_exact = (gap < 1e-9 * size) & (self.total % 1 != 0) & (size != self.largest)
        return np.asarray(is_exact | ((gap < 1e-3 * size) & (size > 3 * self.largest)))

    def is_averaged(self, row: FloatArray) -> bool:
        are_means = np.isclose(row * self.n_rows, self.total, rtol=1e-3, atol=0) | (row == 0)
        return bool(are_means.all() and ((row % 1 != 0) & (abs(row) < 0.99 * self.largest)).any())


class Totals:
    """Gathers one file's rows, and keeps apart the suspects, whose labels may mark a summary."""

    def __init__(self, header: Header) -> None:
        self.header = header
        self._suspects, self._others, self._before_last = _Sums(), _Sums(), _Sums()
        self._suspect_lines, self._edge_lines = list[int](), list[int]()
        self._label, self._first_is_summary, self._last_row = "", False, np.zeros(0)
        self._words, self._word_lines = Counter[str](), dict[str, int]()

    def add(self, cells: Cells, frame: pd.DataFrame) -> None:
        columns = [c.to_numpy(float, na_value=0) for _, c in frame.items() if c.dtype.kind in "iuf"]
        numbers = np.nan_to_num(
            np.reshape(columns, (len(columns), len(frame))), copy=False, posinf=0, neginf=0
        )
        suspects = self._suspect_rows(cells)
        if suspects.any() and not self._suspects.n_rows:
            above, row = self._others.plus(numbers[:, : suspects.argmax()]), numbers[:, suspects.argmax()]
            self._first_is_summary = above.n_rows > 2 and (above.is_averaged(row) or _mostly(above, row))
        self._suspect_lines += cells.lines[suspects][: _MOST_LISTED - len(self._suspect_lines)].tolist()
        self._edge_lines = [*(self._edge_lines[:1] or cells.lines[:1]), *cells.lines[-_FOOT_ROWS:]]
        self._suspects = self._suspects.plus(numbers[:, suspects])
        others = numbers[:, ~suspects] if suspects.any() else numbers
        self._before_last, self._last_row = self._others.plus(others[:, :-1]), others[:, -1:].sum(axis=1)
        self._others = self._before_last.plus(others[:, -1:])

    def _suspect_rows(self, cells: Cells) -> AnyArray:
        rows = np.zeros(len(cells.lines), bool)
        for column in cells.columns:
            if (found := column.matching(_SUSPECT)).any():
                rows |= column.by_row(found)
                self._label = self._label or column.values[int(found.argmax())].as_py()
                for position in np.flatnonzero(column.matching(_SUMMARY))[:_MOST_LISTED].tolist():
                    word = column.values[position].as_py()
                    self._words[word] += int(column.counts[position])
                    self._word_lines[word] = int(cells.lines[column.first_row(position)])
        return rows

    def refuse(self, *, by_name: bool) -> None:
        """With `by_name`, also a label such as Total that only the first or one of the last rows has."""
        suspects, others = self._suspects, self._others
        # Each level of subtotals adds up to the whole once more.
        add_up = np.any([others.is_totalled(suspects.total / levels) for levels in (1, 2, 3)], axis=0)
        if self._first_is_summary or np.any(add_up & (suspects.largest > others.largest)):
            more = f", and so may {counted(suspects.n_rows - 1, 'more row')}" if suspects.n_rows > 1 else ""
            raise self._error(self._suspect_lines, f"has {self._label!r} and sums up other rows{more}")
        for word, line in self._word_lines.items():
            if by_name and self._words[word] == 1 and line in self._edge_lines:
                raise self._error([line], f"has {word!r}, so it looks like a summary of the other rows")
        if others.n_rows > 5 and _mostly(self._before_last, self._last_row):
            raise self._error(self._edge_lines[-1:], "holds the totals of the rows above")

    def _error(self, lines: list[int], problem: str) -> ValueError:
        return ValueError(
            f"{self.header.at(lines[0])} {problem}. Pass {setting('skip_lines', ','.join(map(str, lines)))} "
            "to leave out totals, or give a row another label if it is a case."
        )


def _mostly(rows: _Sums, row: FloatArray) -> bool:
    """Whether at least half the numbers in `row` are totals of `rows`."""
    return bool(2 * rows.is_totalled(row).sum() >= max(np.count_nonzero(row), 1))
