"""The ways in which people write a number."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.files.cells import Array, blanked, concatenated, flags, matches, parts

MARKS = (".", ",")

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_BARE = rf"-?[\d.,]+{_EXPONENT}"
_DRESSED = (
    r"(?P<open>\(?)(?P<sign>[-+−]?)(?:(?P<before>[$€£¥₹]) ?)?(?P<inner_sign>[-−]?)"
    rf"(?P<digits>[\d.,](?:[\d.,'’ ]*\d)?\.?{_EXPONENT}|(?i:inf(?:inity)?))"
    r"(?: ?(?P<after>[%$€£¥₹]))?(?P<close>[-)]?)"
)
#: For each decimal mark. With a point, commas may also group in the Indian way: 12,34,567.
_WHOLE = {
    ".": r"\d+|[1-9]\d{0,2}(?:[,'’ ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}",
    ",": r"\d+|[1-9]\d{0,2}(?:[.'’ ]\d{3})+",
}
_NUMBER = {
    mark: rf"-?(?:(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}|(?i:inf(?:inity)?))"
    for mark, whole in _WHOLE.items()
}
_TWO_WAYS = r"-?[1-9]\d{0,2}[.,]\d{3}"


@dataclass(frozen=True)
class Numerals:
    """Text with its signs made plain and its currency or per cent sign set aside."""

    #: Null where a cell is nothing like a number.
    digits: Array
    #: None where no cell has one.
    units: Array | None

    @classmethod
    def of(cls, text: Array) -> Self:
        if np.count_nonzero(matches(text, _BARE)) == len(text) - text.null_count:
            return cls(text, None)
        part = parts(text, _DRESSED)
        signs = concatenated(part["open"], part["sign"], part["inner_sign"], part["close"])
        negative = matches(signs, r"[-−]|\(\)")
        digits = pc.if_else(negative, concatenated("-", part["digits"]), part["digits"])
        sound = negative | matches(signs, r"\+?")
        return cls(blanked(digits, ~sound), concatenated(part["before"], part["after"]))

    def fit(self, mark: str) -> AnyArray:
        """Which cells are numbers if `mark` is the decimal mark."""
        return matches(self.digits, _NUMBER[mark])

    def by_unit(self, numbers: AnyArray) -> dict[str, AnyArray]:
        """Which of the flagged cells have each sign; ``""`` for none."""
        if self.units is None:
            return {"": numbers}
        return {
            u: numbers & flags(pc.equal(self.units, u)) for u in self.units.filter(numbers).unique().tolist()
        }

    def read_two_ways(self) -> AnyArray:
        """Which cells are one number with each decimal mark, such as 1.234."""
        return matches(self.digits, _TWO_WAYS)

    def values(self, mark: str) -> FloatArray:
        """NaN where a cell is no number. `mark` decides only the cells that read two ways."""
        values = self._under(mark)
        if np.isnan(values).sum() > self.digits.null_count:
            values = np.where(np.isnan(values), self._under(MARKS[1 - MARKS.index(mark)]), values)
        return (
            values if self.units is None else np.where(flags(pc.equal(self.units, "%")), values / 100, values)
        )

    def _under(self, mark: str) -> FloatArray:
        digits = blanked(self.digits, ~self.fit(mark))
        for grouping in ".,'’ ".replace(mark, ""):
            digits = pc.replace_substring(digits, grouping, "")
        return np.asarray(pc.replace_substring(digits, mark, ".").cast(pa.float64()).fill_null(np.nan))


def unmistakable(number: float) -> str:
    """Text that reads as `number` whichever mark is taken for the decimal one."""
    text = repr(number)
    return text + "0" if re.fullmatch(_TWO_WAYS, text) else text
