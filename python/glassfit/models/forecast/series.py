"""Which series a model has, and how a table's rows fall into their periods."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, IntArray, TableLike
from glassfit.data import vectors
from glassfit.data.cells import factorize, uncategorised
from glassfit.data.labels import LabelIndex, labels_of
from glassfit.data.periods import Calendar
from glassfit.data.times import read_times
from glassfit.messages import counted, joined, setting, suggestion
from glassfit.models.forecast.columns import Columns, as_frame
from glassfit.models.forecast.panel import Panel
from glassfit.sections import section, stored

#: The period is learnt from whole series with about so many rows.
_CALENDAR_ROWS = 20_000
#: With fewer of the periods filled, the times are those of single transactions.
_LEAST_FILLED = 0.02


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows, each with its series and its time."""

    frame: pd.DataFrame
    series: IntArray
    #: The distinct times, and each row's position among them.
    instants: AnyArray
    places: IntArray


def _distinct_times(frame: pd.DataFrame, columns: Columns) -> tuple[IntArray, pd.Series]:
    places, found = factorize(cells := columns.times(frame), columns.time)
    vectors.refuse_missing(places < 0, cells, f"The time column {columns.time!r}")
    return places, read_times(uncategorised(pd.Series(found)), columns.time).rename(columns.time)


@section("forecast.series")
class SeriesIndex:
    columns: Columns = stored("columns")
    calendar: Calendar = stored("calendar")
    #: A row for each series, and a column for each of `by`.
    labels: pd.DataFrame = stored("labels", shape="series", check=lambda own: [*own.labels] == own.columns.by)
    #: The time of each series' last period.
    ends: AnyArray = stored(
        "ends",
        shape="series",
        check=lambda own: own.ends.dtype.kind in ("if" if own.calendar.unit == "number" else "M"),
    )
    #: That of a column of pandas periods.
    frequency: str | None = stored("frequency")

    @classmethod
    def learn(cls, frame: pd.DataFrame, columns: Columns) -> tuple[Self, Rows]:
        """The series have no periods yet."""
        if not len(frame):
            raise ValueError("The table has no rows.")
        (series, labels), (places, times) = columns.series_of(frame), _distinct_times(frame, columns)
        sample = np.flatnonzero(series % -(-len(frame) // _CALENDAR_ROWS) == 0)
        calendar = Calendar.of(times.iloc[places[sample]].reset_index(drop=True), series[sample])
        instants, first = calendar.instants(times), columns.times(frame[:1]).iloc[0]
        frequency = first.freqstr if isinstance(first, pd.Period) else None
        return cls(columns, calendar, labels, instants[:0], frequency), Rows(frame, series, instants, places)

    def __len__(self) -> int:
        return len(self.labels)

    def name(self, position: int) -> str:
        """``series part = 'A7'``, or the target's name where there is only the one."""
        cells = (f"{name} = {self.labels[name].iloc[[position]].tolist()[0]!r}" for name in self.labels)
        return f"the series {', '.join(cells)}" if self.columns.by else f"the series {self.columns.target!r}"

    def title(self, position: int) -> str:
        cells = ", ".join(f"{name} {self.labels[name].iloc[position]}" for name in self.labels)
        return f"{self.columns.target} of {cells}" if cells else self.columns.target

    def find(self, labels: pd.DataFrame) -> IntArray:
        """The position of each row's series, or -1. Labels match by value."""
        ours, theirs = [np.zeros(len(self), np.intp)], [np.zeros(len(labels), np.intp)]
        for name in self.columns.by:
            (own, known), (given, found) = factorize(self.labels[name], name), factorize(labels[name], name)
            ours.append(own)
            theirs.append(np.array([*LabelIndex(labels_of(known)).find(labels_of(found)), -1])[given])
        return pd.MultiIndex.from_arrays(ours).get_indexer(pd.MultiIndex.from_arrays(theirs))

    def position(self, series: Any) -> int:
        """Of the series that a user names by its label, or by a tuple of them."""
        by = self.columns.by
        if series is None and len(self) == 1:
            return 0
        cells = list(series) if isinstance(series, tuple | list) else [series]
        if series is None or len(cells) != len(by):
            wanted = (
                f"the {joined(by)} of one of the {len(self):,} series" if by else "nothing, as there is one"
            )
            raise ValueError(f"{setting('series')} must give {wanted}.")
        if (position := int(self.find(pd.DataFrame([cells], columns=by))[0])) < 0:
            raise ValueError(f"The model has no series {series!r}.{suggestion(cells[0], self.labels[by[0]])}")
        return position

    def rows(self, frame: pd.DataFrame) -> tuple[Self, Rows]:
        """Of a further table. Its new series are added, without periods."""
        series, labels = self.columns.series_of(frame)
        positions, (places, times) = self.find(labels), _distinct_times(frame, self.columns)
        new = labels[positions < 0]
        positions[positions < 0] = len(self) + np.arange(len(new))
        whole = replace(self, labels=pd.concat([self.labels, new], ignore_index=True)) if len(new) else self
        return whole, Rows(frame, positions[series], self.calendar.instants(times), places)

    def steps_to(self, period: Any, position: int, name: str) -> int:
        """From the series' last period; 1 for the next."""
        if isinstance(period, str) and self.frequency and "Q" in period.upper():
            period = pd.Period(period, self.frequency)
        if (
            isinstance(period, str)
            and self.calendar.unit == "number"
            and period.replace(".", "", 1).isdigit()
        ):
            period = float(period)
        if isinstance(period, int) and self.calendar.period_name == "year":
            period = str(period)
        time = read_times(pd.Series([period]), name)
        if time.dtype.kind == "M" and self.calendar.unit == "number" and self.calendar.step < 1:
            # Fractions of a year, as in R's time series.
            time = time.dt.year + (time.dt.month - 1) / 12 + (time.dt.day - 1) / 365.25
        instant = self.calendar.instants(time.rename(name))
        return int(self.calendar.count(instant)[0] - self.calendar.count(self.ends[[position]])[0])

    def n_planned(self, future: TableLike) -> int:
        """How many periods `future` reaches beyond the latest series."""
        times = _distinct_times(as_frame(future, "future"), self.columns)[1]
        last = self.calendar.count(self.ends).max()
        return int(self.calendar.count(self.calendar.instants(times)).max(initial=last) - last)

    def describe(self, position: int, steps: int) -> str:
        return self.calendar.describe(self.calendar.after(self.ends[[position]], steps)[0])

    def times(self, series: Any, steps: Any) -> Any:
        """So many periods after each series' last."""
        times = self.calendar.times(self.calendar.after(self.ends[series], steps))
        return (times.dt.to_period(self.frequency) if self.frequency else times).rename(self.columns.time)

    def extended(self, rows: Rows, *, gaps_are_zeros: bool) -> tuple[Self, Panel]:
        """With the rows that have a target as the series' next periods, and the panel of just those."""
        values, n_known = self.columns.numbers(rows.frame, self.columns.target), len(self.ends)
        kept: Any = ~np.isnan(values) if np.isnan(values).any() else slice(None)
        counts = self.calendar.count(rows.instants)
        series, periods = rows.series[kept], counts[rows.places[kept]]
        firsts, lasts = np.full(len(self), 2**62), np.full(len(self), -(2**62))
        np.minimum.at(firsts, series, periods)
        np.maximum.at(lasts, series, periods)
        for position in n_known + np.flatnonzero(firsts[n_known:] > lasts[n_known:])[:1]:
            raise ValueError(f"There is no value of {self.columns.target!r} in {self.name(position)}.")
        known = self.calendar.count(self.ends)
        for position in np.flatnonzero(firsts[:n_known] <= known)[:1]:
            raise ValueError(
                f"The model has {self.name(position)} up to {self.describe(position, 0)} already. Give only "
                "later periods, or fit again."
            )
        firsts[:n_known], lasts[:n_known] = known + 1, np.maximum(lasts[:n_known], known)
        ends = np.concatenate([self.ends, rows.instants[:1].repeat(len(self) - n_known)])
        is_last = periods == lasts[series]
        ends[series[is_last]] = rows.instants[rows.places[kept][is_last]]
        if gaps_are_zeros:
            ends, lasts = self.calendar.after(ends, lasts.max() - lasts), np.full_like(lasts, lasts.max())
        whole, lengths = replace(self, ends=ends), lasts - firsts + 1
        if len(periods) + 1000 < _LEAST_FILLED * lengths.sum(dtype=float) and not gaps_are_zeros:
            raise ValueError(
                f"The times in {self.columns.time!r} are not evenly spaced: "
                f"{whole.name(int(lengths.argmax()))} spans {lengths.max():,} of their steps. "
                "Add the rows up by day, week or month first."
            )
        panel = Panel.blank(lengths, len(self.columns.drivers))
        periods += (panel.starts[:-1] - firsts)[series]
        panel.values[periods] = values[kept]
        if np.count_nonzero(is_gap := np.isnan(panel.values)) + len(periods) > len(is_gap):
            whole._refuse_repeats(rows, kept, periods)
        panel.values[is_gap] = 0 if gaps_are_zeros else np.nan
        whole._fill_drivers(
            panel, rows, kept, periods, ~np.isnan(panel.values), np.ones_like(lengths) - lengths
        )
        return whole, panel

    def future(self, data: TableLike, series: IntArray, horizon: int, *, first_needed: int = 1) -> Panel:
        """The drivers of the next periods of these series. Rows of other periods are not read."""
        panel = Panel.blank(np.full(len(series), horizon), len(self.columns.drivers))
        needed = [name for name in self.columns.drivers if name not in self.columns.events]
        if data is None and needed and horizon:
            raise ValueError(
                f"The driver {needed[0]!r} is missing from the future of {self.name(series[0])}. Give "
                f"{setting('future')} a table with {joined([*self.columns.by, self.columns.time, *needed])}."
            )
        if data is None or not (self.columns.drivers and horizon):
            return panel
        frame = as_frame(data, "future")
        if self.columns.by and not set(self.columns.by) & set(frame):
            frame = self.labels.iloc[series].merge(frame, how="cross")
        whole, rows = self.rows(frame)
        places = np.full(len(whole), -1)
        places[series] = np.arange(len(series))
        own = replace(self, labels=self.labels.iloc[series], ends=self.ends[series])
        rows = replace(rows, series=places[rows.series])
        steps = self.calendar.count(rows.instants)[rows.places] - self.calendar.count(own.ends)[rows.series]
        kept = (rows.series >= 0) & (steps >= 1) & (steps <= horizon)
        cells = (rows.series * horizon + steps - 1)[kept]
        if len(np.unique(cells)) < len(cells):
            own._refuse_repeats(rows, kept, cells)
        is_needed = np.tile(np.arange(1, horizon + 1) >= first_needed, len(series))
        own._fill_drivers(panel, rows, kept, cells, is_needed, np.ones(len(series), np.intp))
        return panel

    def _fill_drivers(
        self, panel: Panel, rows: Rows, kept: Any, cells: IntArray, is_needed: AnyArray, first_steps: IntArray
    ) -> None:
        """`first_steps` lead from each series' end to its first cell."""
        for column, name in zip(panel.drivers.T, self.columns.drivers, strict=True):
            column[is_needed] = 0 if name in self.columns.events else np.nan
            if name in rows.frame or name in self.columns.events:
                column[cells] = self.columns.numbers(rows.frame, name)[kept]
            if len(lacking := np.flatnonzero(np.isnan(column) & is_needed)):
                position = int(np.searchsorted(panel.starts, lacking[0], "right")) - 1
                when = self.describe(position, first_steps[position] + lacking[0] - panel.starts[position])
                raise ValueError(
                    f"The driver {name!r} is missing in {counted(len(lacking), 'period')}, first in {when} "
                    f"of {self.name(position)}. Fill it in."
                )
            np.nan_to_num(column, copy=False)

    def _refuse_repeats(self, rows: Rows, kept: Any, cells: IntArray) -> None:
        row = np.arange(len(rows.series))[kept][pd.Index(cells).duplicated().argmax()]
        raise ValueError(
            f"There are several rows for {self.calendar.describe(rows.instants[rows.places[row]])} in "
            f"{self.name(rows.series[row])}. Add them up, or name what tells them apart in {setting('by')}."
        )
