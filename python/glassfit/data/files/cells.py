"""A file's cells before they have a meaning, each with the line that it came from."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.cells import distinct_texts
from glassfit.messages import quoted, setting, suggestion

#: An Arrow array.
Array: TypeAlias = Any

TEXT = pa.large_string()
#: What programs write for no value. Among labels they need evidence: NA is also Namibia.
GAP_WORDS = r"(?i)#?n/?a|<na>|-?nan|nat|null|none|\\N|\?"
#: So many cells show whether a column repeats its values, or could be plain numbers.
_GLANCE = 1000


@dataclass(frozen=True)
class Header:
    """What a file says of all its rows."""

    source: str
    #: A column without a name has ``""``.
    names: tuple[str, ...] = ()
    #: What a person counts to find a place in the file.
    unit: str = "line"
    separator: str | None = None
    #: The file says what each column is, so its text is labels.
    declares_types: bool = False
    #: Text is in quotation marks and a missing value is not, as R writes them.
    quotes_text: bool = False
    #: The columns that were the index of a pandas frame.
    index_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        refuse_repeats(self.names, self.source)

    def at(self, line: int) -> str:
        return f"{self.source}, {self.unit} {line}"

    def find(self, name: str, wanted_by: str) -> str:
        """The file's own spelling of a column's name."""
        if found := match(name, self.names):
            return found
        named = [own for own in self.names if own]
        hint = suggestion(name, named) or (
            f" It has {quoted(named)}. If those are not its names, see {setting('header_line')} and "
            f"{setting('separator')}."
        )
        raise ValueError(f"{self.source} has no column {name!r}, which {wanted_by}.{hint}")


@dataclass(frozen=True, eq=False)
class Column:
    """Cells of any type, null where empty. Text that repeats is kept once, and so examined once."""

    #: In the order of their first rows.
    values: Array
    #: Each row's position in `values`; None if they are the rows.
    codes: IntArray | None = None

    @classmethod
    def of_text(cls, cells: Array) -> Self:
        """Without the differences that nobody can see."""
        column = cls(cells)
        if 2 * len(cells[:_GLANCE].unique()) <= min(len(cells), _GLANCE):
            codes, rows = distinct_texts(cells)
            column = cls(cells.take(rows), codes)
        return column if column.plain_numbers is not None else cls(tidy(column.values), column.codes)

    @property
    def is_text(self) -> bool:
        return bool(self.values.type == TEXT)

    @property
    def cells(self) -> Array:
        return self.values if self.codes is None else self.values.take(self.codes)

    def by_row(self, by_value: Any) -> Any:
        return by_value if self.codes is None else by_value.take(self.codes)

    def first_row(self, position: int) -> int:
        return position if self.codes is None else int((self.codes == position).argmax())

    def take(self, rows: AnyArray) -> Self:
        """The rows whose flag is set."""
        if self.codes is None:
            return type(self)(self.values.filter(rows))
        codes, used = pd.factorize(self.codes[rows])
        return type(self)(self.values.take(used), codes)

    def blanked(self, by_value: AnyArray) -> Self:
        return type(self)(blanked(self.values, by_value), self.codes) if by_value.any() else self

    @cached_property
    def counts(self) -> IntArray:
        """The rows of each value."""
        return (
            np.ones(len(self.values), np.intp)
            if self.codes is None
            else _core.count_positions(self.codes, len(self.values))
        )

    @cached_property
    def plain_numbers(self) -> FloatArray | None:
        """The text's values if all are numbers as programs write them, which need no closer look."""
        try:
            self.values[:_GLANCE].cast(pa.float64())
            numbers = np.asarray(self.values.cast(pa.float64()))
        except pa.ArrowInvalid:
            return None
        return numbers if np.count_nonzero(np.isnan(numbers)) == self.values.null_count else None

    def matching(self, pattern: str) -> AnyArray:
        """Which values are words that fit `pattern`."""
        has_words = self.is_text and self.plain_numbers is None
        return matches(self.values, pattern) if has_words else np.zeros(len(self.values), bool)

    @cached_property
    def gaps(self) -> AnyArray:
        return self.matching(GAP_WORDS)

    @property
    def without_gaps(self) -> Self:
        """A column that cached itself would outlive its batch, until the next collection of cycles."""
        return self._without_gaps if self.gaps.any() else self

    @cached_property
    def _without_gaps(self) -> Self:
        return self.blanked(self.gaps)


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of a table."""

    header: Header
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    lines: IntArray

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def rows_with(self, pattern: str) -> AnyArray:
        """Which rows have a word that fits `pattern`."""
        found = (column.by_row(own) for column in self.columns if (own := column.matching(pattern)).any())
        return np.asarray(np.any([np.zeros(len(self.lines), bool), *found], axis=0))

    def without(self, rows: AnyArray) -> Self:
        """Less the rows whose flag is set."""
        if not rows.any():
            return self
        return replace(self, columns=tuple(c.take(~rows) for c in self.columns), lines=self.lines[~rows])


def refuse_repeats(names: Iterable[str], where: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"{where}: more than one column is named {quoted(repeated)}. Rename the repeats.")


def match(name: str, names: Collection[str]) -> str | None:
    """The one of `names` that is `name`, or else the only one that differs just in case and spacing."""
    alike = [name] if name in names else [own for own in names if folded(own) == folded(name)]
    return alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return tidy_name(unicodedata.normalize("NFKC", name).replace("_", " ")).casefold()


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def tidy(text: Array) -> Array:
    if (foreign := flags(pc.invert(pc.string_is_ascii(text)))).any():
        # Arrow's own utf8_normalize decomposes accents but does not compose them.
        composed = pa.array([unicodedata.normalize("NFC", v) for v in text.filter(foreign).to_pylist()], TEXT)
        text = pc.replace_with_mask(text, foreign, pc.replace_substring_regex(composed, "[\xa0\u202f]", " "))
    text = pc.utf8_trim(text, " \t\r\n\0\x1a\u200b\u3000\ufeff")
    return blanked(text, flags(pc.equal(text, "")))


def flags(answers: Array) -> AnyArray:
    """Arrow's booleans for numpy, with null as false."""
    return np.asarray(answers.fill_null(False))


def matches(text: Array, pattern: str) -> AnyArray:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: Array, values: Iterable[str]) -> AnyArray:
    return flags(pc.is_in(text, pa.array(list(values), TEXT)))


def parts(text: Array, pattern: str) -> dict[str, Array]:
    """The pattern's named groups, null where a cell does not fit it."""
    found = pc.extract_regex(text, f"^(?:{pattern})$")
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def concatenated(*pieces: Array | str, between: str = "") -> Array:
    arrays = (pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, between))
    return pc.binary_join_element_wise(*arrays)


def blanked(values: Array, where: AnyArray) -> Array:
    return pc.if_else(where, pa.scalar(None, values.type), values) if where.any() else values
