"""A condition on one column, and its text: exactly for `DataFrame.query`, or plainly for a reader."""

import keyword
import math
import unicodedata
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.cells import content_type, factorize
from glassfit.data.codings import Dates, Durations, Levels, TimesOfDay
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.messages import counted

#: Thresholds of more significant digits than this may be shortened in a picture.
_SHORT_DIGITS = 10
_MOST_LISTED = 8
_IS_OLD_PANDAS = pd.__version__.startswith("2.")

#: A model saves only the choice, so that no file can put code into a query.
Conversion: TypeAlias = Literal[
    "text", "bytes", "number", "duration", "time", "clock text", "period", "date", "zoned date"
]
_CONVERSIONS: dict[Conversion | None, str] = {
    None: "",
    "text": ".map('{}'.format, na_action='ignore')",
    "bytes": ".str.decode('utf-8', 'backslashreplace')",
    "number": ".astype('string').astype('float64')",
    "time": ".astype('string').astype('timedelta64[us]')",
    "clock text": ".str.replace('^([^:]*:..)$', r'\\1:00', regex=True).astype('timedelta64[us]')",
    "duration": ".astype('timedelta64[us]')",
    "period": ".dt.start_time",
    "date": ".astype('datetime64[us]')",
    "zoned date": ".astype('datetime64[us, UTC]')",
}


@dataclass(frozen=True)
class Region:
    """Cells of one column: numbers in [low, high) or some levels, and perhaps the missing ones."""

    low: float = -math.inf
    high: float = math.inf
    #: None for a column of numbers or dates.
    codes: frozenset[int] | None = None
    missing: bool = True

    @property
    def has_values(self) -> bool:
        return self.low < self.high if self.codes is None else bool(self.codes)

    def contains(self, cells: FloatArray) -> AnyArray:
        """For encoded cells, in which a new label is missing."""
        inside = (
            (self.low <= cells) & (cells < self.high) if self.codes is None else np.isin(cells, [*self.codes])
        )
        return np.where(np.isnan(cells), self.missing, inside)


def query_name(name: str) -> str:
    is_bare = name.isidentifier() and not keyword.iskeyword(name)
    return name if is_bare else f"`{name.replace('`', '``')}`"


def can_be_queried(name: str) -> bool:
    """False for a name that `DataFrame.query` would misread, even in backticks."""
    is_respelt = name.isidentifier() and unicodedata.normalize("NFKC", name) != name
    has_controls = any(unicodedata.category(letter) in ("Cc", "Zl", "Zp") for letter in name)
    needs_pandas_3 = name.isdigit() or any(letter in name for letter in "`'\"#")
    return not (is_respelt or has_controls or name in ("inf", "Inf") or (needs_pandas_3 and _IS_OLD_PANDAS))


def learn_conversions(data: TrainingData) -> dict[int, Conversion]:
    """The conversion that each column needs before a query can compare it with a literal."""
    conversions: dict[int, Conversion] = {}
    places = {name: j for j, name in enumerate(data.given.names or data.schema.names[: data.given.n_columns])}
    for position, coding in data.schema.codings.items():
        if data.schema.name(position) not in places:
            continue
        cells = data.given.series(places[data.schema.name(position)])
        is_native = isinstance(cells.dtype, np.dtype | pd.DatetimeTZDtype) and cells.dtype.kind in "Mm"
        if isinstance(coding, Levels):
            if coding.from_objects:
                conversions[position] = "bytes" if content_type(cells) == "bytes" else "text"
            elif _has_other_fractions(coding, cells):
                conversions[position] = "number"
        elif isinstance(coding, Durations) and not is_native:
            forms: dict[str, Conversion] = {"time": "time", "string": "clock text"}
            conversions[position] = forms.get(content_type(cells), "duration")
        elif isinstance(coding, Dates) and content_type(cells) == "period":
            conversions[position] = "period"
        elif isinstance(coding, Dates) and not is_native:
            conversions[position] = "zoned date" if coding.time_zone else "date"
    return conversions


def _has_other_fractions(levels: Levels, cells: pd.Series) -> bool:
    """Whether its labels are floats that the cells, of 32 bits or decimal, do not equal."""
    if not any(isinstance(label, float) for label in levels.labels):
        return False
    found = factorize(cells, "")[1].tolist()
    return not any(isinstance(cell, str) for cell in found) and not set(found) <= set(levels.labels)


def threshold_text(schema: Schema, column: int, threshold: float) -> str:
    """The threshold at full precision, so that the text gives the same comparisons."""
    coding = schema.coding(column)
    if not isinstance(coding, Dates | Durations):
        return repr(threshold).removesuffix(".0")
    # Days are coarser than microseconds far from 1970: take the first instant that is not below.
    step = pd.Timedelta(1, "us").as_unit("us")
    instant = coding.decode(np.array([threshold])).iloc[0]
    near = pd.Series([instant + count * step for count in range(-16, 17)])
    first = near.iloc[int(np.argmax(coding.encode(near, "") >= threshold))]
    return str(first).removeprefix("0 days " * isinstance(coding, TimesOfDay)).removesuffix(" 00:00:00")


@dataclass(frozen=True)
class QueryWording:
    schema: Schema
    conversions: dict[int, Conversion]
    #: The frame's column labels are their positions.
    is_numbered: bool
    #: Whether clauses also cover values that training lacked: missing values and new labels.
    complete: bool

    def operand(self, column: int) -> str:
        name = f"`{column}`" if self.is_numbered else query_name(self.schema.name(column))
        return name + _CONVERSIONS[self.conversions.get(column)]

    def clause(self, column: int, region: Region) -> str:
        """In parentheses if it holds an ``or``."""
        name, coding = self.operand(column), self.schema.coding(column)
        has_gaps = self.schema.profile.n_missing[column] > 0 or (
            isinstance(coding, Levels) and coding.withheld
        )
        missing = region.missing and (self.complete or bool(has_gaps))
        if isinstance(coding, Levels) and region.codes is not None:
            # "not in" also holds for missing values and new labels, which go the same way.
            codes = set(range(len(coding.labels))) - region.codes if missing else region.codes
            labels = [coding.labels[code] for code in sorted(codes)]
            texts = ", ".join(repr(str(label) if coding.from_objects else label) for label in labels)
            return f"{name} {'not in' if missing else 'in'} [{texts}]"
        if not region.has_values:
            return f"{name}.isna()"
        quote = "'" if isinstance(coding, Dates | Durations) else ""
        low, high = (
            f"{quote}{threshold_text(self.schema, column, end)}{quote}" if math.isfinite(end) else ""
            for end in (region.low, region.high)
        )
        tests = " and ".join(f"{name} {sign} {end}" for sign, end in ((">=", low), ("<", high)) if end)
        tests = tests or f"{name}.notna()"
        return f"({tests} or {name}.isna())" if missing else tests


@dataclass(frozen=True)
class PlainWording:
    """Mentions missing values only in columns that had some."""

    schema: Schema
    shortens: bool = False

    def test(self, column: int, region: Region) -> str:
        """What follows the column's name, such as ``< 50.5 or missing``."""
        if not region.has_values:
            return "is missing"
        coding = self.schema.coding(column)
        missing = bool(region.missing and self.schema.profile.n_missing[column])
        if isinstance(coding, Levels) and region.codes is not None:
            return self._levels(coding, sorted(region.codes), missing)
        ends = ("≥", region.low), ("<", region.high)
        text = " and ".join(
            f"{sign} {self._threshold(column, end)}" for sign, end in ends if math.isfinite(end)
        )
        return f"{text} or missing" if missing else text or "is not missing"

    def _levels(self, coding: Levels, codes: list[int], missing: bool) -> str:
        if len(codes) == len(coding.labels):
            return "is not missing"
        labels = [str(coding.labels[code]) for code in sorted(set(codes) - set(coding.withheld))]
        if coding.ordered and len(labels) > 2:
            labels = [f"{labels[0]} to {labels[-1]}"]
        elif len(codes) > min(_MOST_LISTED, len(labels)):
            named = labels[: _MOST_LISTED - 1]
            labels = [*named, counted(len(codes) - len(named), "other")]
        *others, last = labels + ["missing"] * missing
        return f"is {', '.join(others)} or {last}" if others else f"is {last}"

    def _threshold(self, column: int, threshold: float) -> str:
        text = threshold_text(self.schema, column, threshold)
        if (
            not self.shortens
            or column in self.schema.codings
            or float(f"{threshold:.{_SHORT_DIGITS}g}") == threshold
        ):
            return text
        above_spread = math.log10(abs(threshold) / (self.schema.profile.deviation[column] or abs(threshold)))
        short = f"{threshold:.{5 + max(0, math.ceil(above_spread))}g}"
        return text if len(short) >= len(text) else f"about {short}"
