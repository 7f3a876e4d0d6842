"""A file's cells before they have a meaning, each with the line that it came from."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glassfit.arrays import AnyArray, IntArray
from glassfit.messages import quoted, suggestion

#: An Arrow array: of text, or of the type that the file declares.
Column: TypeAlias = Any

TEXT = pa.large_string()


@dataclass(frozen=True)
class Origin:
    """What cells are read from."""

    name: str
    #: What a person counts to find a place in it.
    unit: str = "line"
    separator: str | None = None
    #: The file says what each column is, so its text is labels.
    declares_types: bool = False

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows of a table. An empty cell is null, and a column without a name has the name ``""``."""

    origin: Origin
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    lines: IntArray

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def find(self, name: str, wanted_by: str) -> str:
        """The file's own spelling of a column's name, which may differ in case."""
        named = [own for own in self.names if own]
        if found := match(name, named):
            return found
        hint = suggestion(name, named) or (
            f" It has {quoted(named)}. If those are not its names, see --header-line and --separator."
        )
        raise ValueError(f"{self.origin.name} has no column {name!r}, which {wanted_by}.{hint}")

    def take(self, rows: AnyArray) -> Self:
        """The rows whose flag is set."""
        return replace(self, columns=tuple(c.filter(rows) for c in self.columns), lines=self.lines[rows])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        columns = tuple(map(pa.concat_arrays, zip(*(batch.columns for batch in batches), strict=True)))
        return replace(batches[0], columns=columns, lines=np.concatenate([b.lines for b in batches]))


def match(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, or else the only one that differs from it just in case."""
    alike = [own for own in names if folded(own) == folded(name)]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def folded(name: str) -> str:
    return tidy_name(name).casefold()


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def tidy(text: Column) -> Column:
    """Text without the differences that nobody can see, and null where it is empty."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        # Arrow's own utf8_normalize decomposes accents but does not compose them.
        found = text.dictionary_encode()
        composed = [unicodedata.normalize("NFC", value) for value in found.dictionary.to_pylist()]
        text = pc.replace_substring_regex(pa.array(composed, TEXT), "[\u00a0\u202f]", " ").take(found.indices)
    text = pc.utf8_trim(text, " \t\r\n\0\u200b\u3000\ufeff")
    return blanked(text, flags(pc.equal(text, "")))


def is_text(column: Column) -> bool:
    return bool(column.type == TEXT)


def flags(answers: Column) -> AnyArray:
    """Arrow's booleans for numpy, with null as false."""
    return np.asarray(answers.fill_null(False))


def matches(text: Column, pattern: str) -> AnyArray:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: Column, values: Iterable[str]) -> AnyArray:
    return flags(pc.is_in(text, pa.array(list(values), TEXT)))


def blanked(column: Column, rows: AnyArray) -> Column:
    return pc.if_else(rows, pa.scalar(None, column.type), column) if rows.any() else column
