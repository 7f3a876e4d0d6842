"""How the cells of a column become numbers, and those numbers become the user's values again."""

import re
from collections import defaultdict
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.containers import native_order
from glassfit.messages import UnfamiliarWarning, joined, quoted, warn
from glassfit.sections import section, stored

Label: TypeAlias = str | bool | int | float
_LABEL_TYPES = frozenset(get_args(Label))

DATE_TYPES = ("date", "datetime", "datetime64", "period")
DURATION_TYPES = ("timedelta", "timedelta64")
MICROSECONDS_A_DAY = 86_400e6
#: pandas takes "dateutil/…" for the path of a file to read.
_ZONE_NAME = re.compile(r"(?!dateutil/)[\w+-]+(/[\w+-]+)*")


def content_type(cells: pd.Series) -> str:
    return pd.api.types.infer_dtype(cells, skipna=True)


def _plain(cells: pd.Series) -> pd.Series:
    return cells.astype(object) if isinstance(cells.dtype, pd.CategoricalDtype) else cells


@section("coding.numbers", eq=True)
class Numbers:
    def encode(self, cells: pd.Series, name: str) -> AnyArray:
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            return native_order(cells.to_numpy())
        if cells.dtype.kind == "c" or content_type(cells) in DATE_TYPES + DURATION_TYPES:
            raise TypeError(
                f"Column {name!r} must hold real numbers, but it holds {content_type(cells)} values."
            )
        cells = _plain(cells)
        numbers = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
        words = cells[np.isnan(numbers) & cells.notna().to_numpy()]
        if len(words):
            raise ValueError(
                f"Column {name!r} must hold numbers, but it holds {quoted(words.astype(str).unique())}."
            )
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


def as_dates(cells: pd.Series, name: str) -> pd.Series:
    cells = _plain(cells)
    if content_type(cells) == "period":
        return pd.Series(pd.PeriodIndex(cells).to_timestamp())
    problem = f"Column {name!r} must hold dates, or text such as '2024-01-31'"
    if content_type(cells) not in (*DATE_TYPES, "string"):
        raise TypeError(f"{problem}, but it holds {content_type(cells)} values.")
    try:
        return pd.to_datetime(
            cells.astype(object) if isinstance(cells.dtype, pd.ArrowDtype) else cells, format="ISO8601"
        )
    except ValueError as error:
        read = pd.to_datetime(cells.astype(object), format="ISO8601", errors="coerce", utc=True)
        words = cells[read.isna() & cells.notna()].unique()
        found = f", but it holds {quoted(words)}." if len(words) else f": {str(error).splitlines()[0]}"
        raise ValueError(problem + found) from None


@section("coding.durations", eq=True)
class Durations:
    """Days."""

    def encode(self, cells: pd.Series, name: str) -> FloatArray:
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        if content_type(cells) not in DURATION_TYPES:
            raise TypeError(
                f"Column {name!r} must hold durations, but it holds {content_type(cells)} values."
            )
        return _days(pd.to_timedelta(cells.astype(object)).to_numpy(dtype="timedelta64[us]"))

    def decode(self, values: FloatArray) -> pd.Series:
        return pd.Series(_microseconds(values).astype("timedelta64[us]"))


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

    def encode(self, cells: pd.Series, name: str, unknown: float = np.nan) -> FloatArray:
        positions, found = factorize(cells, name)
        codes = self._codes([as_label(value) for value in found], name, unknown)
        encoded: FloatArray = np.array([*codes, np.nan])[positions]
        return encoded

    def _codes(self, found: list[Label], name: str, unknown: float) -> list[float]:
        known: dict[Label, float] = {label: code for code, label in enumerate(self.labels)}
        new = [label for label in found if label not in known]
        if not new:
            return [known[label] for label in found]
        alike = defaultdict(list)
        for label in self.labels:
            alike[folded(label)].append(label)
        respelt = {label: alike[folded(label)][0] for label in new if len(alike[folded(label)]) == 1}
        if respelt:
            pairs = joined(f"{given!r} as {meant!r}" for given, meant in respelt.items())
            warn(f"Column {name!r}: read {pairs}.", column=name)
        if unseen := [label for label in new if label not in respelt]:
            scored = "as missing" if np.isnan(unknown) else "at the column's average effect"
            warn(
                f"Column {name!r} has new labels, which are scored {scored}: {quoted(unseen)}.",
                UnfamiliarWarning,
                column=name,
            )
        return [known.get(respelt.get(label, label), unknown) for label in found]

    def decode(self, values: FloatArray) -> pd.Series:
        codes = np.where(values >= 0, values, -1).astype(np.intp)
        labels: Any = pd.Index(self.labels)
        return pd.Series(pd.Categorical.from_codes(codes, labels, ordered=self.ordered))


def factorize(cells: pd.Series, name: str) -> tuple[IntArray, list[Any]]:
    """The distinct values, and each cell's position among them (-1 where it is missing)."""
    try:
        positions, found = pd.factorize(cells)
    except (TypeError, NotImplementedError):
        raise TypeError(
            f"Column {name!r} holds lists or other collections. Each cell of the argument must be "
            "a string, a number or a date."
        ) from None
    return positions, found.tolist()


def as_label(value: Any) -> Label:
    if type(value) not in _LABEL_TYPES and isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if type(value) in _LABEL_TYPES else str(value)


def folded(label: Label) -> str:
    whole = isinstance(label, float) and label.is_integer()
    return str(int(label) if whole else label).strip().casefold()


@section("coding.left_out", eq=True)
class LeftOut:
    """A column of row identifiers. The core sees zeros, and prediction does not need it."""

    def decode(self, values: FloatArray) -> pd.Series:
        return pd.Series(np.full(len(values), None))


Coding: TypeAlias = Numbers | Dates | Durations | Levels | LeftOut
NUMBERS = Numbers()
