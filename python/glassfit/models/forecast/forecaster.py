"""The forecaster that users fit and ask."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, TableLike
from glassfit.base.estimator import JOBS
from glassfit.base.parameters import check_parameters, estimator, fitted, parameter
from glassfit.base.sklearn_bases import BaseEstimator
from glassfit.messages import ParameterError, setting
from glassfit.models.forecast.backtest import METHODS, Backtest, backtest
from glassfit.models.forecast.columns import Columns, as_frame
from glassfit.models.forecast.intervals import forecasts
from glassfit.models.forecast.notes import fit_notes, refuse_doubtful_gaps
from glassfit.models.forecast.panel import Panel
from glassfit.models.forecast.parts import LONGEST_HORIZON, OneSeries
from glassfit.models.forecast.reasons import ForecastReasons
from glassfit.models.forecast.series import SeriesIndex
from glassfit.progress import progress
from glassfit.results.summary import Summary, WritesExcel
from glassfit.rules import NONE, Rule, one_of, real, whole
from glassfit.saving.pickles import PickledInFormat

HORIZON, _LEVEL = whole(1, LONGEST_HORIZON), real(0, 1, ends="()")
_SOME_METHODS = Rule(
    f"a list of some of {', '.join(map(repr, METHODS))}",
    lambda value: (
        isinstance(value, list | tuple) and len(value) > 0 and all(map(METHODS.__contains__, value))
    ),
)
_DESCRIPTIONS = (
    "simple exponential smoothing",
    "smoothing with a trend that dies away",
    "smoothing with a trend that lasts",
    "smoothing with half the long-run trend",
    "regression on lags, across all series",
    "Croston's method, corrected for bias",
    "order size times the chance of an order",
)
_MOST_SHOWN = 20
_YEARS = (1000, 2200)


@estimator("model.forecaster")
class Forecaster(WritesExcel, PickledInFormat, BaseEstimator):
    """Forecasts of one series or many, as level, trend, season, drivers and events.

    Each series gets a weighted mean of exponential smoothing, Theta, pooled regression or methods for
    intermittent demand. The weights and the intervals' width come from errors at rolling origins.

    Parameters
    ----------
    season_length : int or "auto", default "auto"
        The periods in a season, or 1 for none. By default it follows from the dates.
    gaps : {"auto", "missing", "zero"}, default "auto"
        Whether a period without a value is unknown or 0. By default it is unknown, but a table that
        looks like a list of orders, or of opening days, is refused.
    methods : list of str, optional
        Some of ``"level" "damped" "trend" "theta" "pooled" "croston" "tsb"``; by default all. A series that
        none of them suits gets ``"level"``.
    horizon : int, optional
        How many periods ahead the methods are judged; by default a season and a half, within 6 to 48.
    n_jobs : int, optional
        Threads; all usable cores by default. Results do not depend on it.

    Attributes
    ----------
    season_length_ : int
    weights_ : DataFrame
        Each method's weight in each series.
    effects_ : DataFrame
        By series and driver, the `estimate` of what one more unit adds, and its `std_error`.
    notes_ : list of str
        What was done with gaps, short series and odd values.
    file_settings_ : dict
        If the command line fitted it: how its file was written, which ``--update`` goes by.
    """

    season_length: int | str = parameter(default="auto", rule=whole(1, LONGEST_HORIZON) | one_of("auto"))
    gaps: str = parameter(default="auto", rule=one_of("auto", "missing", "zero"))
    methods: Sequence[str] | None = parameter(default=None, rule=NONE | _SOME_METHODS)
    horizon: int | None = parameter(default=None, rule=NONE | whole(1, 1000))
    n_jobs: int | None = parameter(default=None, rule=JOBS)

    states_: _core.Forecaster = fitted(
        "states", check=lambda model: model.states_.n_series == len(model.series_)
    )
    series_: SeriesIndex = fitted("series")
    history_: Panel = fitted("history")
    notes_: list[str] = fitted("notes")
    file_settings_: dict[str, str | int | list[str]] = fitted("file_settings", optional=True)

    #: Why the functions for models of rows refuse it.
    _is_no_model_of_rows = "it forecasts whole series. Use its own predict, backtest and why"

    def fit(
        self,
        data: TableLike,
        target: str,
        time: Any = None,
        by: Any = None,
        *,
        drivers: Any = None,
        events: Any = None,
    ) -> Self:
        """Fit to a table with a row for each period of each series, in any order.

        Parameters
        ----------
        data : data frame
        target : column name
            Rows where it is missing are gaps, or at a series' end its future.
        time : column name or names, optional
            Dates or numbers; by default the only column or index of dates. It may also be a year with a
            month, a quarter or a week, such as ``["year", "month"]``, or a year, a month and a day.
        by : column name or names, optional
            What tells the series apart.
        drivers : column name or names, optional
            Numbers that move the target, and whose future values you will give.
        events : column name or names, optional
            Such as 1 in the month of a strike. They are 0 wherever they are not given.
        """
        check_parameters(self)
        frame = as_frame(data, "data")
        index, rows = SeriesIndex.learn(
            frame, Columns.among(frame, target, time, by=by, drivers=drivers, events=events)
        )
        index, history = index.extended(rows, gaps_are_zeros=self.gaps == "zero")
        del rows
        season = self._season_length(index, history)
        if self.gaps == "auto":
            refuse_doubtful_gaps(index, history, len(frame), season)
        settings = {
            "season_length": season,
            "cycle_length": index.calendar.year_length if self.season_length == "auto" else None,
            "horizon": int(self.horizon or np.clip(3 * season // 2, 6, 48)),
            "methods": list(self.methods or METHODS),
            "is_event": [name in index.columns.events for name in index.columns.drivers],
        }
        with progress("Forecaster") as report:
            states = _core.Forecaster(history.in_core, settings, _core.Runner(self.n_jobs, report))
        self.notes_ = list(fit_notes(states, index, history))
        self.states_, self.series_, self.history_ = states, index, history
        return self

    def _season_length(self, index: SeriesIndex, history: Panel) -> int:
        if not isinstance(self.season_length, str):
            return int(self.season_length)
        lengths = [length for length in index.calendar.season_lengths if length <= LONGEST_HORIZON]
        if len(lengths) < 2:
            return max(lengths, default=1)
        if index.calendar.unit != "number":
            return max(_core.season_length(history.in_core, lengths), lengths[0])
        are_years = _YEARS[0] < index.ends.min() - history.lengths.max() < index.ends.max() < _YEARS[1]
        return 1 if are_years else _core.season_length(history.in_core, lengths)

    def update(self, data: TableLike) -> Self:
        """A copy that has taken in the later periods in `data`. This model stays as it is.

        Level, trend and season move on, at the rates and weights of the fit. A new series is fitted.
        """
        index, rows = self.series_.rows(as_frame(data, "data"))
        index, added = index.extended(rows, gaps_are_zeros=self.gaps == "zero")
        later, new = (added.take(some) for some in np.split(np.arange(len(index)), [len(self.series_)]))
        model = copy.copy(self)
        model.states_ = self.states_.updated(later.in_core, new.in_core, _core.Runner(self.n_jobs))
        model.series_, model.history_ = index, self.history_.continued(added)
        if self._has_history:
            model.notes_ = list(fit_notes(model.states_, index, model.history_))
        return model

    def predict(self, horizon: int, level: float = 0.9, future: TableLike = None) -> pd.DataFrame:
        """The next `horizon` periods of each series: its labels, the time, `forecast`, `lower` and `upper`.

        `future` has the drivers for those periods, by series and time; without the series' columns, for all.
        """
        found, n_series = self._forecasts(horizon, level, future), len(self.series_)
        series = np.repeat(np.arange(n_series), horizon)
        times = self.series_.times(series, np.tile(np.arange(1, horizon + 1), n_series))
        table = pd.concat([self.series_.labels.iloc[series].reset_index(drop=True), times], axis=1)
        return table.assign(**{name: cells.ravel() for name, cells in found.items()})

    def predict_total(self, horizon: int, level: float = 0.9, future: TableLike = None) -> pd.DataFrame:
        """Each series' sum over the next `horizon` periods, with an interval for that sum."""
        found = self._forecasts(horizon, level, future, as_totals=True)
        return self.series_.labels.assign(**{name: cells.ravel() for name, cells in found.items()})

    def _forecasts(self, horizon: int, level: float, future: TableLike, *, as_totals: bool = False) -> Any:
        HORIZON.check("horizon", horizon)
        _LEVEL.check("level", level)
        panel = self.series_.future(future, np.arange(len(self.series_)), horizon)
        return forecasts(self.states_, panel, level, _core.Runner(self.n_jobs), as_totals=as_totals)

    def why(
        self,
        period: Any,
        against: Any = None,
        *,
        series: Any = None,
        previous: "Forecaster | None" = None,
        future: TableLike = None,
        previous_future: TableLike = None,
    ) -> ForecastReasons:
        """The parts of one period's forecast, of its difference from another period, or of its revision.

        Parameters
        ----------
        period, against : date or number
            Such as ``"2025-03"``. A past period stands for its actual value.
        series : label or tuple of labels, optional
        previous : Forecaster, optional
            An earlier model, whose forecast of `period` is to be compared with this one's.
        future, previous_future : table, optional
            The drivers as they are planned now, and as they were planned then; by default the same.
        """
        own = self._one(self.series_.position(series))
        if previous is None:
            return own.why(period, against, future)
        if not isinstance(previous, Forecaster) or against is not None:
            raise ParameterError(
                "previous",
                f"must be an earlier Forecaster, and cannot be combined with {setting('against')}.",
            )
        if previous.series_.columns.drivers != self.series_.columns.drivers:
            raise ParameterError("previous", "has other drivers or events, so its parts cannot be compared.")
        labels = tuple(self.series_.labels.iloc[own.position]) or None
        return own.revision(period, previous._one(previous.series_.position(labels)), future, previous_future)

    def parts(self, horizon: int = 0, *, series: Any = None, future: TableLike = None) -> pd.DataFrame:
        """A row for each past period and the next `horizon`. Each adds up to its value or forecast."""
        whole(0, LONGEST_HORIZON).check("horizon", horizon)
        own = self._one(self.series_.position(series))
        parts = own.parts(own.future(future, horizon))
        return parts.set_axis(pd.Index(self.series_.times([own.position], parts.index.to_numpy())))

    def backtest(self, horizon: int | None = None, level: float = 0.9, *, n_origins: int = 6) -> Backtest:
        """Fit again without the last periods, at several origins, and compare with what came."""
        if not self._has_history:
            raise ValueError(
                "A model from a file holds no history to backtest on. Fit it to the table again."
            )
        if horizon is None:
            horizon = int(np.clip(self.history_.lengths.max() // 4, 1, self._usual_horizon()))
        HORIZON.check("horizon", horizon)
        _LEVEL.check("level", level)
        whole(1, 1000).check("n_origins", n_origins)
        return backtest(
            self.history_, self.states_.settings(), horizon, n_origins, level, _core.Runner(self.n_jobs)
        )

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        effects = {"Effects": self.effects_} if self.series_.columns.drivers else {}
        return super()._excel_tables() | effects | {"Weights": self.weights_}

    def summary(self) -> Summary:
        """The methods with their mean weights, the drivers' effects, and notes on the series."""
        columns, weights = self.series_.columns, self.weights_
        table = pd.DataFrame(
            {"method": _DESCRIPTIONS, "weight": weights.mean(), "series": (weights > 0).sum()}
        )
        stats = {
            "n_series": len(weights),
            "period": self.series_.calendar.period_name,
            "season_length": self.season_length_,
            "with_season": int(self.states_.traits()["has_season"].sum()),
        }
        details: dict[str, Any] = {"Effects": self.effects_.head(_MOST_SHOWN)} if columns.drivers else {}
        return Summary(
            f"Forecasts of {columns.target}", table[table["series"] > 0], stats, self.notes_, details
        )

    def plot(
        self,
        ax: Axes | None = None,
        *,
        series: Any = None,
        horizon: int | None = None,
        kind: str = "forecast",
        level: float = 0.9,
        future: TableLike = None,
    ) -> Axes:
        """History, forecast and bands, or with ``kind="parts"`` the parts. By default the largest series."""
        from glassfit.models.forecast import plots

        one_of("forecast", "parts").check("kind", kind)
        _LEVEL.check("level", level)
        index, horizon = self.series_, self._usual_horizon(future) if horizon is None else horizon
        HORIZON.check("horizon", horizon)
        own = self._one(int(self._by_size[0]) if series is None else index.position(series))
        panel, shown = own.future(future, horizon), max(8 * horizon, 3 * self.season_length_)
        parts = own.parts(panel).loc[-shown:]
        times = pd.Index(index.calendar.after(index.ends[[own.position]], parts.index.to_numpy()))
        names = index.columns.time, index.title(own.position)
        if kind == "parts":
            return plots.parts(parts.set_axis(times), times[-horizon - 1], *names, ax)
        bands = {}
        for share in sorted({level, min(level, 0.5)}, reverse=True):
            found = forecasts(own.model, panel, share, _core.Runner(1))
            bands[share] = pd.DataFrame({name: cells[0] for name, cells in found.items()}, times[-horizon:])
        return plots.forecast(pd.Series(own.past.values[-shown - 1 :], times[:-horizon]), bands, *names, ax)

    @property
    def season_length_(self) -> int:
        return int(self.states_.settings()["season_length"])

    @property
    def weights_(self) -> pd.DataFrame:
        return self._by_series(self.series_.labels, self.states_.estimates()[:, : len(METHODS)], METHODS)

    @property
    def effects_(self) -> pd.DataFrame:
        rows = self.series_.labels.merge(
            pd.Series(self.series_.columns.drivers, name="(driver)"), how="cross"
        )
        cells = self.states_.estimates()[:, len(METHODS) :].reshape(-1, 3)[:, :2]
        return self._by_series(rows, cells, ["estimate", "std_error"]).rename_axis(
            index=[*self.series_.labels, "driver"]
        )

    @staticmethod
    def _by_series(labels: pd.DataFrame, cells: Any, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame(
            cells, labels.set_index([*labels]).index if len(labels.columns) else None, list(names)
        )

    def _usual_horizon(self, future: TableLike = None) -> int:
        """A season, or as far as the drivers are planned."""
        usual, columns = int(np.clip(self.season_length_, 6, 48)), self.series_.columns
        if future is None or columns.drivers == columns.events:
            return usual
        return min(usual, max(self.series_.n_planned(future), 1))

    @property
    def _by_size(self) -> Any:
        """The series' positions, the largest first."""
        sums = np.add.reduceat(np.nan_to_num(np.abs(self.history_.values)), self.history_.starts[:-1])
        return np.argsort(-sums / self.history_.lengths, kind="stable")

    @property
    def _has_history(self) -> bool:
        return bool((self.history_.lengths >= self.states_.traits()["n_values"]).all())

    def _one(self, position: int) -> OneSeries:
        return OneSeries(self.states_.only(position), self.series_, position, self.history_.take(position))

    def _in_file(self) -> dict[str, Any]:
        lengths = self.history_.lengths
        return {"history_": self.history_.cut(np.arange(len(lengths)), lengths - 1, 1)}
