"""Earlier values of a column as predictors."""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from glassfit.arrays import IntArray, TableLike
from glassfit.data.containers import indexable
from glassfit.data.periods import Calendar
from glassfit.data.schema import find_column
from glassfit.data.times import read_times
from glassfit.messages import counted
from glassfit.rules import whole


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


def period_numbers(times: pd.Series, series: IntArray) -> IntArray:
    """Whole numbers that rise by 1 from each period of a series to the next."""
    if times.dtype.kind == "f":
        times = times - times.groupby(series).transform("min")
    calendar = Calendar.of(times, series)
    return calendar.count(calendar.instants(times))
