"""The period of a time column: how times are counted, and which times come next."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, IntArray
from glassfit.sections import section, stored

_WEEKS_THAT_SHOW_A_WORKING_WEEK = 3
#: Dates are weekly, some moved by a holiday, if this share of so many gaps or more are whole weeks.
_WHOLE_WEEKS, _FEWEST_WEEKS = 2 / 3, 8
_DAY = 86_400_000_000
_QUARTERS = "quarters"
#: Whole numbers that are dates: the digits after the year, and their layout.
_LAYOUTS = {"%Y%m": 2, "%G%V": 2, "%Y%m%d": 4}
#: Numbers do not say how long a season is.
_USUAL_SEASONS = [4, 7, 12, 24, 48, 52, 96]
_NAMES = {("month", 3): "quarter", ("month", 12): "year", ("day", 7): "week", ("clock", _DAY // 24): "hour"}


@section("calendar")
class Calendar:
    #: The unit of `step`. For "clock" it is a microsecond.
    unit: Literal["month", "day", "working day", "clock", "number"] = stored("unit")
    step: float = stored("step", check=lambda calendar: 0 < calendar.step < 2**62)
    #: For fractional numbers, the start of some period. For weeks whose day varies, the usual weekday.
    origin: float | None = stored("origin", default=None)
    #: How whole numbers spell dates.
    layout: str | None = stored("layout", default=None)
    zone: str | None = stored("zone", default=None)
    has_month_ends: bool = stored("has_month_ends", default=False)

    @classmethod
    def of(cls, times: pd.Series, series: IntArray) -> Self:
        """Infers the calendar of times from `read_times`. Only gaps within each of the `series` count."""
        if times.dtype.kind == "f":
            return cls("number", _fractional_step(times, series), float(times.min()))
        layout = None
        if times.dtype.kind == "i":
            if (layout := _layout_of(times)) is None:
                return cls("number", _step(times.to_numpy(), series)[0])
            times = _written_dates(times, layout)
        unit, step = _dates_step(times, series)
        zone, ends = times.dt.tz and str(times.dt.tz), bool(times.dt.is_month_end.all())
        origin = _usual_weekday(times, series) if unit in ("day", "working day") and step < 7 else None
        if origin is not None:
            unit, step = "day", 7
        return cls(unit, step, origin, layout, zone or None, ends)

    def instants(self, times: pd.Series) -> AnyArray:
        """Numbers, or times without a zone: local ones, but for a clock those of Greenwich."""
        if self.layout and times.dtype.kind in "if":
            times = _written_dates(times.astype(np.int64), self.layout)
        if (times.dtype.kind == "M") == (self.unit == "number") or times.isna().any():
            kind = "numbers" if self.unit == "number" else "dates"
            raise ValueError(f"{times.name} must be {kind}, like the times that the model was fitted to.")
        if self.unit == "number":
            return times.to_numpy()
        if times.dt.tz is None and self.zone and self.unit == "clock":
            times = times.dt.tz_localize(self.zone)
        if times.dt.tz is not None:
            times = times.dt.tz_convert(None if self.unit == "clock" else self.zone or times.dt.tz)
        return np.asarray(times.dt.tz_localize(None), "datetime64[us]")

    def count(self, instants: AnyArray) -> IntArray:
        """Whole numbers that rise by 1 from each period to the next."""
        if self.origin is not None:
            numbers = instants if self.unit == "number" else _day_numbers(instants)
            return np.asarray(np.round((numbers - self.origin) / self.step), np.int64)
        if self.unit == "working day":
            return np.asarray(np.busday_count(np.datetime64(0, "D"), instants.astype("datetime64[D]")))
        kind = {"month": "datetime64[M]", "day": "datetime64[D]"}.get(self.unit, instants.dtype)
        return np.asarray(instants.astype(kind).astype(np.int64) // int(self.step))

    def after(self, instants: AnyArray, n_periods: Any) -> AnyArray:
        steps = n_periods * self.step
        if self.unit == "number":
            return np.asarray(instants + steps)
        if self.origin is not None:
            usual = self.count(instants) * int(self.step) + int(self.origin)
            steps = steps + usual - _day_numbers(instants)
        if self.unit in ("day", "clock"):
            return np.asarray(instants + steps * np.timedelta64(_DAY if self.unit == "day" else 1, "us"))
        days = instants.astype("datetime64[D]")
        if self.unit == "working day":
            return np.asarray(np.busday_offset(days, steps, "forward") + (instants - days))
        months = days.astype("datetime64[M]")
        last = (months + steps + 1).astype("datetime64[D]") - 1
        same = (months + steps).astype("datetime64[D]") + (days - months)
        return np.asarray((last if self.has_month_ends else np.minimum(same, last)) + (instants - days))

    def times(self, instants: AnyArray) -> Any:
        """A series of them, as the user writes them."""
        times: pd.Series = pd.Series(instants, copy=False)
        if self.layout == _QUARTERS:
            return (times.dt.year * 10 + times.dt.quarter).astype(np.int64)
        if self.layout:
            codes, found = pd.factorize(times)
            return pd.Series(pd.DatetimeIndex(found).strftime(self.layout).astype(np.int64)[codes])
        if self.zone and self.unit == "clock":
            return times.dt.tz_localize("UTC").dt.tz_convert(self.zone)
        if self.zone:
            is_summer = np.ones(len(times), bool)
            return times.dt.tz_localize(self.zone, ambiguous=is_summer, nonexistent="shift_forward")
        return times

    def describe(self, instant: Any) -> str:
        time = self.times(np.array([instant])).iloc[0]
        if self.unit == "number" and round(1 / self.step, 1) in (4, 12) and 1000 < time < 2200:
            # Fractions of a year, as in R's time series.
            year, month = divmod(round(12 * time), 12)
            if abs(12 * time - round(12 * time)) < 0.1:
                return f"{year}-{month + 1:02}"
        if not isinstance(time, pd.Timestamp):
            return f"{time:.10g}"
        return time.strftime({"month": "%Y-%m", "clock": "%Y-%m-%d %H:%M"}.get(self.unit, "%Y-%m-%d"))

    @property
    def period_name(self) -> str:
        is_unit = self.step == 1 and self.unit not in ("number", "clock")
        return self.unit if is_unit else _NAMES.get((self.unit, int(self.step)), "period")

    @property
    def season_lengths(self) -> list[int]:
        """The periods that a season may have: a year, or a week for days, or a day or week for hours."""
        wholes = {"month": [12], "day": [7 if self.step < 7 else 364], "working day": [5], "number": [1]}
        lengths = [whole / self.step for whole in wholes.get(self.unit, [_DAY, 7 * _DAY])]
        found = [
            round(length) for length in lengths if length > 1.5 and abs(length / round(length) - 1) < 0.01
        ]
        return found or (_USUAL_SEASONS if self.unit == "number" else [])

    @property
    def year_length(self) -> float | None:
        """The periods in a year, for daily data, whose main season is a week."""
        return {"day": 365.25, "working day": 260.9}.get(self.unit) if self.step == 1 else None


def _layout_of(numbers: pd.Series) -> str | None:
    """20244 (quarter), 202412 (month), 202452 (ISO week) and 20241231 are dates, if every number is."""
    if len(numbers) and numbers.between(19001, 21004).all() and (numbers % 10).between(1, 4).all():
        return _QUARTERS
    for layout, digits in _LAYOUTS.items():
        is_in_range = len(numbers) and (numbers // 10**digits).between(1900, 2100).all()
        if is_in_range and _written_dates(numbers, layout).notna().all():
            return layout
    return None


def _written_dates(numbers: pd.Series, layout: str) -> pd.Series:
    if layout == _QUARTERS:
        numbers, layout = numbers // 10 * 100 + numbers % 10 * 3 - 2, "%Y%m"
    monday = ("-1", "-%u") if layout == "%G%V" else ("", "")
    return pd.to_datetime(numbers.astype(str) + monday[0], format=layout + monday[1], errors="coerce")


def _gaps(moments: AnyArray, series: IntArray) -> AnyArray:
    order = np.lexsort((moments, series))
    gaps: AnyArray = np.diff(moments[order])[np.diff(series[order]) == 0]
    return gaps[gaps > 0]


def _step(moments: AnyArray, series: IntArray) -> tuple[int, bool]:
    """The greatest common divisor of the gaps, and whether some gap equals it."""
    gaps = _gaps(moments.astype(np.int64), series)
    step = int(np.gcd.reduce(gaps)) if len(gaps) else 1
    return step, bool((gaps == step).any())


def _fractional_step(times: pd.Series, series: IntArray) -> float:
    offsets = (times - times.groupby(series).transform("min")).to_numpy()
    if not len(gaps := _gaps(offsets, series)):
        return 1.0
    # Rounded times, such as months as 1949.083, give the step only on average.
    step = gaps.sum() / np.round(gaps / gaps.min()).sum()
    if np.abs(offsets / step - np.round(offsets / step)).max() > 0.1:
        raise ValueError(f"The times in {times.name!r} are not evenly spaced. Give whole period numbers.")
    return float(step)


def _dates_step(dates: pd.Series, series: IntArray) -> tuple[Any, int]:
    local = dates.dt.tz_localize(None)
    days = local.to_numpy(dtype="datetime64[D]")
    if not _one_row_each(days, local, series):
        instants = dates if dates.dt.tz is None else dates.dt.tz_convert(None)
        return "clock", _step(instants.to_numpy(dtype="datetime64[us]"), series)[0]
    months, (step, is_regular) = days.astype("datetime64[M]"), _step(days, series)
    anchored = ((local.dt.day.groupby(series).transform("nunique") == 1).all()) or local.dt.is_month_end.all()
    if _one_row_each(months, local, series) and (anchored or not is_regular):
        return "month", _step(months, series)[0]
    spans_weeks = np.ptp(days.view(np.int64)) >= 7 * _WEEKS_THAT_SHOW_A_WORKING_WEEK
    if spans_weeks and np.is_busday(days).all() and step == 1 and is_regular:
        return "working day", 1
    return "day", step


def _usual_weekday(dates: pd.Series, series: IntArray) -> float | None:
    """The usual weekday, if the dates are weekly and mostly on that day; otherwise None."""
    days = _day_numbers(dates.dt.tz_localize(None).to_numpy())
    gaps, usual = _gaps(days, series), int(np.bincount(days % 7).argmax())
    is_weekly = len(gaps) >= _FEWEST_WEEKS and np.mean(gaps % 7 == 0) >= _WHOLE_WEEKS
    return float(usual) if is_weekly and _one_row_each((days - usual + 3) // 7, dates, series) else None


def _day_numbers(instants: AnyArray) -> IntArray:
    return instants.astype("datetime64[D]").astype(np.int64)


def _one_row_each(units: AnyArray, times: pd.Series, series: IntArray) -> bool:
    """Whether no series has two different times in one day, week or month."""
    rows = pd.DataFrame(
        {"series": series, "unit": units.view(np.int64), "time": times.to_numpy()}
    ).drop_duplicates()
    return not rows.duplicated(["series", "unit"]).any()
