"""Labels, matched by the value that they stand for and not by how it is spelt."""

import datetime
import decimal
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args

import numpy as np
import pandas as pd

from glassfit.arrays import IntArray
from glassfit.data.cells import factorize
from glassfit.data.dates import DATE_TEXT, DURATION_TEXT, have_zones, parse_dates, parse_durations

Label: TypeAlias = str | bool | int | float
_LABEL_TYPES = frozenset(get_args(Label))
K = TypeVar("K", bound=Hashable)

NUMBER_TEXT = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?"
_NUMBER, _DATE, _DURATION = map(re.compile, (NUMBER_TEXT, DATE_TEXT, DURATION_TEXT))
#: Matches the start of any text that spells a number, a date or a boolean.
_START = re.compile(r"\s*(?:[-+.\d]|(?i:true|false))")
#: How a program prints a number. Other digits, as in "007" and "1.10", may be a code of their own.
_PRINTED_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.0+|\.\d*[1-9])?|True|False")
TRUTH = {"true": 1, "false": 0}


TimeKind: TypeAlias = Literal["date", "instant", "duration"]


class Time(NamedTuple):
    """Since 1970, unless it is a duration. An instant is a date with a time zone."""

    kind: TimeKind
    microseconds: int


Value: TypeAlias = int | float | Time
V = TypeVar("V", bound=Value | None)


def as_label(cell: Any) -> Label:
    """A cell in a type that a model file can hold. A 32-bit float is the decimal that it prints as."""
    if type(cell) in _LABEL_TYPES:
        label: Label = cell
        return label
    if isinstance(cell, np.timedelta64 | datetime.timedelta):
        return str(pd.Timedelta(cell))
    if isinstance(cell, np.floating):
        return float(cell) if cell.is_integer() else float(str(cell))
    if isinstance(cell, np.integer | np.bool_):
        return as_label(cell.item())
    if isinstance(cell, decimal.Decimal):
        return int(cell) if cell.is_finite() and cell == int(cell) else float(cell)
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def labels_of(distinct: pd.Index) -> list[Label]:
    distinct = distinct.categories[distinct.codes] if isinstance(distinct, pd.CategoricalIndex) else distinct
    return [*map(as_label, distinct.to_numpy() if distinct.dtype.kind == "f" else distinct.tolist())]


def values_of(labels: Sequence[Label]) -> list[Value | None]:
    """The number, date or duration that each label spells, if any. True and False are 1 and 0."""
    values: list[Value | None] = [None if isinstance(label, str) else label for label in labels]
    texts = {j: text.strip() for j, text in enumerate(labels) if isinstance(text, str) and _START.match(text)}
    for j, text in texts.items():
        values[j] = _number(text)
    if dates := {j: text for j, text in texts.items() if _DATE.fullmatch(text)}:
        series = pd.Series(dates)
        zoned = have_zones(series)
        for j, count in _microseconds(parse_dates(series).dt.tz_localize(None)):
            values[j] = Time("instant" if zoned[j] else "date", count)
    if durations := {j: text for j, text in texts.items() if _DURATION.fullmatch(text)}:
        for j, count in _microseconds(parse_durations(pd.Series(durations))):
            values[j] = Time("duration", count)
    return values


def _number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return TRUTH.get(text.lower())
    return int(number) if (number := decimal.Decimal(text)) == int(number) else float(number)


def _microseconds(times: pd.Series) -> Iterable[tuple[int, int]]:
    times = times.dropna()
    return zip(times.index.tolist(), times.dt.as_unit("us").astype(np.int64).tolist(), strict=True)


def identities(labels: Sequence[Label]) -> list[Value | str]:
    """Equal for the labels of one training column that are certainly one value."""
    return [
        label if value is None or (not isinstance(value, Time) and _is_code(label)) else value
        for label, value in zip(labels, values_of(labels), strict=True)
    ]


def factorize_values(cells: pd.Series, name: str) -> tuple[IntArray, pd.Index]:
    """As `factorize`, but different spellings of one value share a code and the first spelling."""
    positions, found = factorize(cells, name)
    if found.dtype.kind not in "OU" or len(set(keys := identities(labels_of(found)))) == len(found):
        return positions, found
    by_text = np.argsort([*map(str, found)], kind="stable")
    merged = np.empty(len(found), np.intp)
    merged[by_text] = pd.factorize(pd.Series([keys[k] for k in by_text], dtype=object))[0]
    return np.append(merged, -1)[positions], found[by_text[np.unique(merged[by_text], return_index=True)[1]]]


def respelt(cells: pd.Series, known: pd.Index, name: str) -> pd.Series:
    """The cells, with each one that equals a `known` label in value replaced by that label."""
    positions, found = factorize(cells, name)
    places = LabelIndex(labels_of(known)).find(labels_of(found))
    values = [cell if place < 0 else known[place] for cell, place in zip(found, places, strict=True)]
    return pd.Series(
        pd.Series([*values, None], dtype=object).to_numpy()[positions], cells.index
    ).infer_objects()


def _is_code(label: Label) -> bool:
    return isinstance(label, str) and not _PRINTED_NUMBER.fullmatch(label)


def narrowed(value: V) -> V | float:
    """A fraction in 32 bits, unless that would make it whole."""
    if not isinstance(value, float) or value.is_integer():
        return value
    narrow = float(np.float32(value))
    return value if narrow.is_integer() else narrow


def folded(label: Label) -> str:
    """Without case, outer spaces, or a difference in how accents are stored."""
    return unicodedata.normalize("NFC", str(label).strip()).casefold()


def is_fraction_text(label: Label, value: Value | None) -> bool:
    """Two such texts are never matched by value: "1.10" may be the version after "1.9"."""
    return isinstance(label, str) and isinstance(value, float)


def unique_positions(keys: Sequence[K | None]) -> dict[K, int]:
    """The position of each key that occurs once."""
    counts = Counter(keys)
    return {key: j for j, key in enumerate(keys) if key is not None and counts[key] == 1}


class LabelIndex:
    """Finds cells among known labels. A cell that could be either of two labels is neither."""

    def __init__(self, labels: Iterable[Any]) -> None:
        self.labels = [*map(as_label, labels)]
        self.exact = {label: j for j, label in enumerate(self.labels)}

    @cached_property
    def values(self) -> list[Value | None]:
        return values_of(self.labels)

    @cached_property
    def by_value(self) -> dict[Value, int]:
        return unique_positions([*map(narrowed, self.values)])

    @cached_property
    def by_folding(self) -> dict[str, int]:
        return unique_positions([*map(folded, self.labels)])

    def find(self, cells: Iterable[Any]) -> list[int]:
        """The position of each cell's value among the labels, or -1."""
        given = [*map(as_label, cells)]
        positions = [self.exact.get(label, -1) for label in given]
        others = [k for k, position in enumerate(positions) if position < 0]
        for k, value in zip(others, values_of([given[k] for k in others]), strict=True):
            positions[k] = self._find_respelt(given[k], value)
        return positions

    def _find_respelt(self, label: Label, value: Value | None) -> int:
        if (narrow := narrowed(value)) is None or narrow not in self.by_value:
            # A file of format 1 holds a label of bytes as Python prints it.
            return self.exact.get(str(label), self.exact.get(repr(str(label).encode(errors="replace")), -1))
        position = self.by_value[narrow]
        are_texts = is_fraction_text(label, value) and isinstance(self.labels[position], str)
        return -1 if are_texts else position
