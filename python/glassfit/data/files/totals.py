"""Rows of totals and subtotals, which would be fitted as huge cases."""

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.files.cells import Cells, Header
from glassfit.messages import setting

_WORDS = (
    r"(?:grand |sub-?|sous-)?tota(?:ls?|le|al|ux)|(?:zwischen|gesamt)?(?:summe|ergebnis)|(?:ins)?gesamt|sum"
    r"|somme|summ?a|razem|celkem|toplam|итого?|всего|[合総总小][計计]|합계|average|mean|overall"
)
#: Labels that a summary may have, though a case may have them too.
_SUSPECT = rf"(?i)(?:{_WORDS}|all)(?:[ :].*)?|.* \(?(?:{_WORDS})\)?:?"
_MOST_LISTED = 200


class Totals:
    """Gathers one file's rows. Those whose labels may mark a summary are its suspects."""

    def __init__(self, header: Header) -> None:
        self.header, self._last_line = header, 0
        self._suspect_lines, self._named_lines = list[int](), list[int]()
        #: By column of numbers. `_largest` is of the rows that are neither suspects nor the last.
        self._total = self._suspect_total = self._largest = self._largest_suspect = self._last = np.zeros(1)

    def add(self, cells: Cells, frame: pd.DataFrame) -> None:
        columns = [c.to_numpy(float, na_value=0) for _, c in frame.items() if c.dtype.kind in "iuf"]
        numbers = np.nan_to_num(np.reshape(columns, (len(columns), len(frame))), posinf=0, neginf=0)
        if (suspects := cells.rows_with(_SUSPECT)).any():
            self._suspect_lines += cells.lines[suspects][: _MOST_LISTED - len(self._suspect_lines)].tolist()
            self._named_lines += cells.lines[cells.rows_with(rf"(?i)(?:{_WORDS}):?")][:5].tolist()
        self._last_line, self._last = cells.lines[-1], numbers[:, -1]
        self._total = self._total + numbers.sum(axis=1)
        self._suspect_total = self._suspect_total + numbers[:, suspects].sum(axis=1)
        self._largest = np.maximum(self._largest, _largest(numbers[:, :-1][:, ~suspects[:-1]]))
        self._largest_suspect = np.maximum(self._largest_suspect, _largest(numbers[:, suspects]))

    def refuse(self, *, by_name: bool) -> None:
        """With `by_name`, also rows with labels such as Total that only the last few have."""
        others = self._total - self._suspect_total
        # Each level of subtotals adds up to the whole once more.
        add_up = np.any([self._are_totals(self._suspect_total / levels, others) for levels in (1, 2, 3)], 0)
        n_in_last = np.count_nonzero(self._are_totals(self._last, self._total - self._last))
        if np.any(add_up & (self._largest_suspect > self._largest)):
            lines = self._suspect_lines
        elif by_name and min(self._named_lines, default=0) > max(self._last_line - 5, self._last_line / 2):
            lines = self._named_lines
        elif 3 * n_in_last > np.count_nonzero(self._last):
            lines = [self._last_line]
        else:
            return
        raise ValueError(
            f"{self.header.at(lines[0])} holds totals or another summary of the other rows. Pass "
            f"{setting('skip_lines', ','.join(map(str, lines)))} to leave out such rows, or give a row "
            "another label if it is a case."
        )

    def _are_totals(self, found: FloatArray, sums: FloatArray) -> AnyArray:
        """By column: equal but for rounding, and too far above every cell to be so by chance."""
        return np.asarray(
            (abs(found - sums) < 1e-3 * abs(sums)) & (abs(sums) > 3 * self._largest) & (self._largest > 0)
        )


def _largest(numbers: FloatArray) -> FloatArray:
    return np.asarray(abs(numbers).max(axis=1, initial=0))
