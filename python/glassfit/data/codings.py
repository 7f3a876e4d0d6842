"""How the cells of a column become numbers, and those numbers become the user's values again."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.cells import DATE_TYPES, DURATION_TYPES, content_type, factorize, uncategorised
from glassfit.data.containers import native_order
from glassfit.data.dates import as_dates, as_durations
from glassfit.data.labels import TRUTH, Label, LabelIndex, folded, labels_of
from glassfit.messages import UnfamiliarWarning, joined, quoted, warn
from glassfit.sections import section, stored

MICROSECONDS_A_DAY = 86_400e6
#: pandas takes "dateutil/…" for the path of a file to read.
_ZONE_NAME = re.compile(r"(?!dateutil/)[\w+-]+(/[\w+-]+)*")


@section("coding.numbers", eq=True)
class Numbers:
    def encode(self, cells: pd.Series, name: str) -> AnyArray:
        cells = uncategorised(cells)
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            return native_order(cells.to_numpy())
        if cells.dtype.kind in "biuf":
            width = np.float32 if cells.dtype == "Float32" else np.float64
            return cells.to_numpy(dtype=width, na_value=np.nan)
        if cells.dtype.kind != "c" and cells.isna().all():
            return np.full(len(cells), np.nan)
        if (content := content_type(cells)) in ("complex", "time", *DATE_TYPES, *DURATION_TYPES):
            raise TypeError(f"Column {name!r} must hold real numbers, but it holds {content} values.")
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
        if not (are_words := np.isnan(numbers) & cells.notna().to_numpy()).any():
            return numbers
        words, numbers = cells[are_words].astype(str), numbers.copy()
        numbers[are_words] = words.str.strip().str.lower().map(TRUTH)
        if len(words := words[np.isnan(numbers[are_words])]):
            raise ValueError(f"Column {name!r} must hold numbers, but it holds {quoted(words.unique())}.")
        return numbers

    def decode(self, values: FloatArray) -> pd.Series:
        return pd.Series(values)


@section("coding.dates", eq=True)
class Dates:
    """Days since 1970-01-01; in UTC where the dates have a time zone."""

    time_zone: str | None = stored(
        "time_zone",
        default=None,
        check=lambda dates: dates.time_zone is None or _ZONE_NAME.fullmatch(dates.time_zone),
    )

    def encode(self, cells: pd.Series, name: str) -> FloatArray:
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        dates = as_dates(cells, name)
        if (dates.dt.tz is None) != (self.time_zone is None):
            had = "no time zone" if self.time_zone is None else f"the time zone {self.time_zone}"
            raise ValueError(f"Column {name!r} had {had} in training. Give its dates in the same way.")
        instants = dates if self.time_zone is None else dates.dt.tz_convert(None)
        return _days(instants.to_numpy(dtype="datetime64[us]"))

    def decode(self, values: FloatArray) -> pd.Series:
        dates = pd.Series(_microseconds(values).astype("datetime64[us]"))
        return dates if self.time_zone is None else dates.dt.tz_localize("UTC").dt.tz_convert(self.time_zone)


@section("coding.durations", eq=True)
class Durations:
    """Days."""

    def encode(self, cells: pd.Series, name: str) -> FloatArray:
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        return _days(as_durations(cells, name).to_numpy(dtype="timedelta64[us]"))

    def decode(self, values: FloatArray) -> pd.Series:
        return pd.Series(_microseconds(values).astype("timedelta64[us]"))


@section("coding.times_of_day", eq=True)
class TimesOfDay(Durations):
    """Days since midnight."""


def _days(times: AnyArray) -> FloatArray:
    return np.where(np.isnat(times), np.nan, times.view(np.int64) / MICROSECONDS_A_DAY)


def _microseconds(days: FloatArray) -> AnyArray:
    """Integers, with numpy's code for a missing time where `days` is not finite."""
    known = np.isfinite(days)
    whole = np.round(np.where(known, days, 0) * MICROSECONDS_A_DAY).astype(np.int64)
    return np.where(known, whole, np.iinfo(np.int64).min)


@section("coding.labels")
class Levels:
    """Each label's position among those seen in training: in declared order, else sorted."""

    labels: tuple[Label, ...] = stored(
        "labels", shape="labels", check=lambda levels: len(set(levels.labels)) == len(levels.labels)
    )
    #: Each label's share of the training weight of rows that have one.
    shares: FloatArray = stored("shares", shape="labels")
    ordered: bool = stored("ordered", default=False)
    #: The cells were objects such as intervals, and the labels are their text.
    from_objects: bool = stored("from_objects", default=False)
    #: In a model from a file, the codes whose labels are placeholders. All score as a new label does.
    withheld: tuple[int, ...] = stored(
        "withheld",
        default=(),
        absent=(),
        check=lambda levels: set(levels.withheld) <= set(range(len(levels.labels))),
    )

    @cached_property
    def index(self) -> LabelIndex:
        return LabelIndex(self.labels)

    def encode(self, cells: pd.Series, name: str, unknown: float = np.nan) -> AnyArray:
        positions, found = factorize(cells, name)
        return self.at(positions, self._codes(labels_of(found), name, unknown))

    def at(self, positions: IntArray, codes: Sequence[float]) -> AnyArray:
        """Each row's entry in `codes`, or NaN at -1; in 32 bits where those hold every code."""
        width = np.float32 if len(self.labels) <= 2**24 else np.float64
        return np.array([*codes, np.nan], width).take(positions, mode="wrap")

    def _codes(self, found: list[Label], name: str, unknown: float) -> list[float]:
        codes = dict(zip(found, self.index.find(found), strict=True))
        new = [label for label, code in codes.items() if code < 0]
        respelt = {
            label: code for label in new if (code := self.index.by_folding.get(folded(label), -1)) >= 0
        }
        if respelt:
            pairs = joined(f"{given!r} as {self.labels[code]!r}" for given, code in respelt.items())
            warn(f"Column {name!r}: read {pairs}.", column=name)
        if self.withheld:
            unknown = self.withheld[0]
        elif unseen := [label for label in new if label not in respelt]:
            scored = "as missing" if np.isnan(unknown) else "at the column's average effect"
            message = f"Column {name!r} has new labels, which are scored {scored}: {quoted(unseen)}."
            warn(message, UnfamiliarWarning, column=name)
        return [codes[label] if codes[label] >= 0 else respelt.get(label, unknown) for label in found]

    def with_shares_in(self, codes: FloatArray, weights: FloatArray | None) -> Self:
        totals = np.bincount(np.fmax(codes + 1, 0).astype(np.intp), weights, len(self.labels) + 1)[1:]
        return replace(self, shares=totals / (totals.sum() or 1))

    def withholding(self, codes: list[int]) -> Self:
        """Replaces these labels by placeholders, except any that would then match another label."""
        hidden = {code for code in codes if not isinstance(self.labels[code], bool)}
        shown = LabelIndex(label for code, label in enumerate(self.labels) if code not in hidden)
        foldings = set(map(folded, shown.labels))
        found = zip(sorted(hidden), shown.find(self.labels[code] for code in sorted(hidden)), strict=True)
        hidden = {code for code, other in found if other < 0 and folded(self.labels[code]) not in foldings}
        labels = (f"(withheld {code + 1})" if code in hidden else own for code, own in enumerate(self.labels))
        return replace(self, labels=tuple(labels), withheld=tuple(sorted(hidden.union(self.withheld))))

    def decode(self, values: FloatArray) -> pd.Series:
        codes = np.where(values >= 0, values, -1).astype(np.intp)
        labels: Any = pd.Index(self.labels)
        return pd.Series(pd.Categorical.from_codes(codes, labels, ordered=self.ordered))


@section("coding.left_out", eq=True)
class LeftOut:
    """A column of row identifiers. The core sees zeros, and prediction does not need it."""

    def decode(self, values: FloatArray) -> pd.Series:
        return pd.Series(np.full(len(values), None))


Coding: TypeAlias = Numbers | Dates | Durations | TimesOfDay | Levels | LeftOut
NUMBERS = Numbers()
