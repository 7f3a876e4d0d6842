"""The columns that a forecaster reads, and what each holds."""

from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray, IntArray, TableLike
from glassfit.data import vectors
from glassfit.data.codings import NUMBERS
from glassfit.data.containers import indexable
from glassfit.data.labels import factorize_values
from glassfit.data.schema import find_column, listed_columns
from glassfit.data.times import joined_periods
from glassfit.messages import setting, suggestion
from glassfit.sections import section, stored

RESULT_COLUMNS = ("forecast", "lower", "upper")


def as_frame(data: TableLike, name: str) -> pd.DataFrame:
    """An index of times, or one that has names, becomes columns."""
    frame = data.to_frame() if isinstance(data, pd.Series) else indexable(data)
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"{name} must be a data frame with named columns.")
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and frame.index.name is None:
        frame = frame.rename_axis("time")
    levels = [level for level in frame.index.names if level is not None and level not in frame]
    return (frame.reset_index(levels) if levels else frame).rename(columns=str)


@section("forecast.columns")
class Columns:
    target: str = stored("target")
    time: str = stored("time")
    by: list[str] = stored("by")
    #: The events are among them.
    drivers: list[str] = stored("drivers", shape="drivers")
    events: list[str] = stored("events")
    #: The columns, such as a year and a month, that `time` is made from, if it is not one of the table's.
    time_parts: list[str] = stored(
        "time_parts", absent=[], check=lambda own: len(own.time_parts) in (0, 2, 3)
    )

    @classmethod
    def among(cls, frame: pd.DataFrame, target: Any, time: Any, **several: Any) -> Self:
        names = list(frame.columns)
        if time is None:
            dated = [
                name for name in names if frame[name].dtype.kind == "M" or "period" in str(frame[name].dtype)
            ]
            if len(dated) != 1:
                raise ValueError(f"Name the column that holds each row's period in {setting('time')}.")
            time = dated[0]
        given = {"target": [target]} | {
            role: listed_columns(each) for role, each in ({"time": time} | several).items()
        }
        if not 1 <= len(given["time"]) <= 3:
            raise ValueError(
                f"{setting('time')} must name one column, or those of a year, a month and any day."
            )
        found = {
            role: [names[find_column(name, names, role)] for name in each] for role, each in given.items()
        }
        used = [name for each in found.values() for name in each]
        for name in used:
            if used.count(name) > 1:
                raise ValueError(f"Column {name!r} is named twice. Give each column one role.")
            if name in RESULT_COLUMNS and name in (*found["by"], *found["time"]):
                raise ValueError(f"Forecasts have a column {name!r} of their own. Rename yours.")
        parts, drivers = found["time"] if len(found["time"]) > 1 else [], found["drivers"] + found["events"]
        return cls(used[0], "_".join(found["time"]), found["by"], drivers, found["events"], parts)

    def times(self, frame: pd.DataFrame) -> pd.Series:
        """A later table may give either the parts or the column that they make, as forecasts have it."""
        if not self.time_parts or (self.time in frame and not set(self.time_parts) <= set(frame)):
            return self.of(frame, self.time)
        return joined_periods(*(self.of(frame, name) for name in self.time_parts))

    def of(self, frame: pd.DataFrame, name: str) -> pd.Series:
        if name not in frame:
            raise ValueError(f"The table lacks the column {name!r}.{suggestion(name, frame.columns)}")
        return frame[name]

    def numbers(self, frame: pd.DataFrame, name: str) -> FloatArray:
        """NaN where they are missing, but an event's are then 0."""
        if name in self.events and name.strip().lower() not in {own.strip().lower() for own in frame.columns}:
            return np.zeros(len(frame))
        numbers = np.asarray(NUMBERS.encode(self.of(frame, name), name), np.float64)
        is_extreme = np.abs(numbers) > vectors.LARGEST
        vectors.refuse_rows(is_extreme, frame.index, f"Column {name!r} is infinite or huge", "Replace it.")
        return np.nan_to_num(numbers) if name in self.events else numbers

    def series_of(self, frame: pd.DataFrame) -> tuple[IntArray, pd.DataFrame]:
        """Each row's series, and the labels of each series, in their order."""
        codes = []
        for name in self.by:
            own, found = factorize_values(self.of(frame, name), name)
            vectors.refuse_missing(own < 0, frame[name], f"Column {name!r}")
            is_mixed = found.inferred_type.startswith("mixed")
            codes.append(np.argsort((found.astype(str) if is_mixed else found).argsort())[own])
        if not codes:
            return np.zeros(len(frame), np.intp), pd.DataFrame(index=range(1))
        series = reduce(lambda a, b: pd.factorize(a * (b.max() + 1) + b, sort=True)[0], codes)
        rows = np.empty(series.max() + 1, np.intp)
        rows[series] = np.arange(len(series))
        return series, frame[self.by].iloc[rows].reset_index(drop=True)
