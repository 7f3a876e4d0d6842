"""Earlier values of a column as predictors."""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, IntArray, TableLike
from glassfit.data.containers import indexable
from glassfit.data.schema import find_column
from glassfit.data.times import read_times
from glassfit.messages import counted
from glassfit.rules import whole

_WEEKS_THAT_SHOW_A_WORKING_WEEK = 3


def add_lags(
    frame: TableLike,
    column: str,
    lags: int | Iterable[int],
    time: str | None = None,
    by: str | list[str] | None = None,
    drop_incomplete: bool = True,
) -> Any:
    """Add ``demand_lag1``, ``demand_lag12`` and so on: the value that many periods earlier.

    The period is the data's own: calendar months (or quarters, or years), working days, or a fixed
    step. A period without a row gives a missing lag, never an older row's value. Rows keep their order.

    Parameters
    ----------
    frame : data frame
    column : column name
        The values to look back at.
    lags : int or list of int
        How many periods back.
    time : column name, optional
        Dates or numbers. Without it, each row is one period after the row before.
    by : column name or names, optional
        What tells the series apart, such as the part or the site.
    drop_incomplete : bool, default True
        Whether to drop the rows that lack any of the lags.

    Returns
    -------
    data frame
        A new one, of the same library as `frame`.
    """
    table = indexable(frame)
    if not isinstance(table, pd.DataFrame):
        raise TypeError("frame must be a data frame with named columns.")
    names = list(map(str, table.columns))

    def cells(name: Any, parameter: str) -> pd.Series:
        return table.iloc[:, find_column(name, names, parameter)].reset_index(drop=True)

    values, steps_back = cells(column, "column"), list(lags) if isinstance(lags, Iterable) else [lags]
    keys = [
        cells(name, "by") for name in ([] if by is None else by if isinstance(by, list | tuple) else [by])
    ]
    series = (
        values.groupby(keys or np.zeros(len(table)), dropna=False, observed=True)
        .ngroup()
        .to_numpy()
        .astype(np.intp)
    )
    if time is None:
        periods = values.groupby(series).cumcount().to_numpy()
    else:
        periods = period_numbers(read_times(cells(time, "time"), time).rename(time), series)
    rows = pd.MultiIndex.from_arrays([series, periods])
    if rows.has_duplicates:
        moment = cells(time, "time").iloc[int(rows.duplicated().argmax())]
        raise ValueError(
            f"Several rows have {time} = {moment}. Name the column that tells their series apart in `by`."
        )

    added = {}
    for lag in steps_back:
        whole(1).check("Each of lags", lag)
        if (name := f"{values.name}_lag{lag}") in names:
            raise ValueError(f"frame already has a column {name!r}.")
        sources = rows.get_indexer(pd.MultiIndex.from_arrays([series, periods - lag]))
        added[name] = values.reindex(sources).set_axis(table.index)
    complete = np.ones(len(table), dtype=bool)
    if drop_incomplete and added:
        complete = np.all([lagged.notna() for lagged in added.values()], axis=0)
        if not complete.any():
            longest = counted(max(steps_back), "period")
            raise ValueError(
                f"No row has all its lags: the series must be evenly spaced, and longer than {longest}."
            )
    if isinstance(frame, pd.DataFrame | dict):
        return table.assign(**{name: lagged.array for name, lagged in added.items()})[complete]
    native = nw.from_native(frame)
    new = nw.from_arrow(nw.from_native(pd.DataFrame(added)), backend=native.implementation)
    return native.with_columns(*new.iter_columns())[np.flatnonzero(complete)].to_native()


def period_numbers(times: pd.Series, series: IntArray) -> AnyArray:
    """Whole numbers that rise by 1 from each period to the next."""
    if times.dtype.kind == "i" and len(times):
        times = _as_written_dates(times)
    if times.dtype.kind == "M":
        return _calendar_periods(times, series)
    if times.dtype.kind == "i":
        return _in_steps(times.to_numpy(), series)[0]
    offsets = (times - times.groupby(series).transform("min")).to_numpy()
    gaps = _gaps(offsets, series)
    if not len(gaps):
        return np.zeros(len(times), dtype=np.int64)
    # Rounded times, such as months as 1949.083, give the step only on average.
    step = gaps.sum() / np.round(gaps / gaps.min()).sum()
    if np.abs(offsets / step - np.round(offsets / step)).max() > 0.1:
        raise ValueError(f"The times in {times.name!r} are not evenly spaced. Give whole period numbers.")
    return np.asarray(np.round(offsets / step), dtype=np.int64)


def _as_written_dates(numbers: pd.Series) -> pd.Series:
    """20244 (quarter), 202412 (month), 202452 (ISO week) and 20241231 are dates, if every number is."""
    if numbers.between(19001, 21004).all() and (numbers % 10).between(1, 4).all():
        return numbers // 10 * 4 + numbers % 10
    for digits, suffix, form in ((2, "", "%Y%m"), (2, "-1", "%G%V-%u"), (4, "", "%Y%m%d")):
        if (numbers // 10**digits).between(1900, 2100).all():
            dates = pd.to_datetime(numbers.astype(str) + suffix, format=form, errors="coerce")
            if dates.notna().all():
                return dates
    return numbers


def _gaps(moments: AnyArray, series: IntArray) -> AnyArray:
    order = np.lexsort((moments, series))
    gaps: AnyArray = np.diff(moments[order])[np.diff(series[order]) == 0]
    return gaps[gaps > 0]


def _in_steps(moments: AnyArray, series: IntArray) -> tuple[AnyArray, bool]:
    """Counts in the largest step that divides every gap, and whether some gap is just one step."""
    gaps = _gaps(moments, series)
    step = np.gcd.reduce(gaps) if len(gaps) else 1
    return moments // step, bool((gaps == step).any())


def _calendar_periods(dates: pd.Series, series: IntArray) -> AnyArray:
    local = dates.dt.tz_localize(None)
    days = local.to_numpy(dtype="datetime64[D]")
    if not _one_row_each(days, local, series):
        instants = dates if dates.dt.tz is None else dates.dt.tz_convert(None)
        return _in_steps(instants.to_numpy(dtype="datetime64[us]").view(np.int64), series)[0]
    months = days.astype("datetime64[M]")
    by_days, is_regular = _in_steps(days.view(np.int64), series)
    anchored = ((local.dt.day.groupby(series).transform("nunique") == 1).all()) or local.dt.is_month_end.all()
    if _one_row_each(months, local, series) and (anchored or not is_regular):
        return _in_steps(months.view(np.int64), series)[0]
    spans_weeks = np.ptp(days.view(np.int64)) >= 7 * _WEEKS_THAT_SHOW_A_WORKING_WEEK
    if spans_weeks and np.is_busday(days).all() and (_gaps(days.view(np.int64), series) == 1).any():
        return np.asarray(np.busday_count(days.min(), days))
    return by_days


def _one_row_each(units: AnyArray, times: pd.Series, series: IntArray) -> bool:
    """Whether no series has two different times in one day or month."""
    rows = pd.DataFrame(
        {"series": series, "unit": units.view(np.int64), "time": times.to_numpy()}
    ).drop_duplicates()
    return not rows.duplicated(["series", "unit"]).any()
