"""How the whole procedure would have done at earlier origins."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray
from glassfit.messages import counted, setting
from glassfit.models.forecast.intervals import forecasts
from glassfit.models.forecast.panel import Panel
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import percent

#: In the core's order.
METHODS = ("level", "damped", "trend", "theta", "pooled", "croston", "tsb")
COMBINATION, NAIVE, SEASONAL_NAIVE = "combination", "naive", "seasonal naive"
FEWEST_PERIODS = 3
_MOST_SERIES = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(PrintsAsSummary):
    """What `Forecaster.backtest` gives.

    Attributes
    ----------
    table : DataFrame
        By `method` and `horizon`: `error`, the mean absolute error; `scaled_error` (MASE), which divides
        each by the series' mean change over a season; `bias`; `coverage`, the share of values within the
        combination's interval; and `n`, the forecasts.
    overall : DataFrame
        The same by method, over all horizons.
    """

    table: pd.DataFrame
    level: float
    notes: list[str]

    @property
    def overall(self) -> pd.DataFrame:
        sums = self.table.mul(self.table["n"], axis=0).assign(n=self.table["n"])
        sums = sums.groupby("method", sort=False).sum(min_count=1)
        return sums.div(sums["n"], axis=0).assign(n=sums["n"])

    @property
    def sentences(self) -> list[str]:
        overall, said = self.overall, []
        for name, words in ((NAIVE, "period"), (SEASONAL_NAIVE, "season")):
            if name in overall.index and (theirs := overall["error"][name]) > 0:
                gain = 1 - overall["error"][COMBINATION] / theirs
                side = "smaller" if gain >= 0 else "larger"
                said.append(
                    f"The errors were {abs(gain):.0%} {side} than those of repeating the last {words}."
                )
        covered = percent(overall["coverage"][COMBINATION])
        return [*said, f"The {percent(self.level)} intervals held {covered} of the values."]

    def summary(self) -> Summary:
        details: dict[str, Any] = {"The combination by horizon": self.table.loc[COMBINATION]}
        return Summary(
            "Forecasts from earlier origins", self.overall, {}, self.sentences + self.notes, details
        )

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return {"": self.table, "All horizons": self.overall}

    def plot(self, ax: Axes | None = None) -> Axes:
        """The error by horizon, beside that of the naive forecasts."""
        from glassfit.models.forecast.plots import errors

        return errors(self.table["error"].unstack("method").filter([COMBINATION, NAIVE, SEASONAL_NAIVE]), ax)


def backtest(
    history: Panel, settings: dict[str, Any], horizon: int, n_origins: int, level: float, runner: _core.Runner
) -> Backtest:
    n_series, season = len(history.lengths), settings["season_length"]
    history = history.take(
        np.unique(np.linspace(0, n_series - 1, min(n_series, _MOST_SERIES)).astype(np.intp))
    )
    room = int(history.lengths.max()) - horizon - FEWEST_PERIODS
    if room < 0:
        raise ValueError(
            f"A backtest of {setting('horizon', horizon)} needs {horizon + FEWEST_PERIODS} periods."
        )
    # The origins stay in the later half of the history. A whole horizon apart, they might share a month.
    cuts = horizon + np.unique(
        np.linspace(0, min(room // 2, max(horizon - 1, 1) * (n_origins - 1)), n_origins).astype(int)
    )
    found: dict[str, list[FloatArray]] = defaultdict(list)
    with steps("Backtest", len(cuts)) as done:
        for cut in cuts:
            series = np.flatnonzero(history.lengths >= cut + FEWEST_PERIODS)
            lengths = history.lengths[series] - cut
            earlier, later = history.cut(series, 0, lengths), history.cut(series, lengths, horizon)
            model, actual = (
                _core.Forecaster(earlier.in_core, settings, runner),
                later.values.reshape(-1, horizon),
            )
            own, blank = forecasts(model, later, level, runner), np.full(actual.shape, np.nan)
            methods = model.forecasts_by_method(later.in_core, runner).T.reshape(len(METHODS), *actual.shape)
            tried = {COMBINATION: own["forecast"], **dict(zip(METHODS, methods, strict=True))}
            tried[NAIVE] = _repeated(earlier, 1, horizon)
            if season > 1:
                last_season = _repeated(earlier, season, horizon)
                tried[SEASONAL_NAIVE] = np.where(np.isnan(last_season), tried[NAIVE], last_season)
            is_inside, unit = (
                (own["lower"] <= actual) & (actual <= own["upper"]),
                _mean_change(earlier, season),
            )
            for name, forecast in tried.items():
                error = forecast - actual
                covered = is_inside + 0 * error if name == COMBINATION else blank
                found[name].append(np.stack([np.abs(error), np.abs(error) / unit, error, covered], axis=-1))
            done()
    table = pd.concat(
        {name: _by_horizon(np.concatenate(each)) for name, each in found.items()}, names=["method"]
    )
    used = counted(len(history.lengths), "series", "series")
    notes = [f"Everything was fitted anew at {counted(len(cuts), 'origin')}, on {used}."]
    if settings["is_event"]:
        notes.append("The drivers had their true values, which a real forecast would have had to guess.")
    return Backtest(table[table["n"] > 0], level, notes)


def _by_horizon(measures: FloatArray) -> pd.DataFrame:
    counts = (~np.isnan(measures)).sum(axis=0)
    means = np.nansum(measures, axis=0) / np.where(counts, counts, np.nan)
    index = pd.RangeIndex(1, len(means) + 1, name="horizon")
    return pd.DataFrame(means, index, ["error", "scaled_error", "bias", "coverage"]).assign(n=counts[:, 0])


def _repeated(panel: Panel, season: int, horizon: int) -> AnyArray:
    """The last value in each period of the season. Without one, the last before any gap."""
    back = season - np.arange(horizon) % season
    values = pd.Series(panel.values).ffill().to_numpy() if season == 1 else panel.values
    return np.where(
        back <= panel.lengths[:, None], values[np.maximum(panel.starts[1:, None] - back, 0)], np.nan
    )


def _mean_change(panel: Panel, season: int) -> FloatArray:
    """Over a season, or in a shorter series over a period. NaN if there is none."""
    series = np.repeat(np.arange(len(panel.lengths)), panel.lengths)
    values = pd.Series(panel.values).groupby(series)
    changes = [values.diff(lag).abs().groupby(series).mean() for lag in (season, 1)]
    return np.asarray(changes[0].fillna(changes[1]).replace(0, np.nan))[:, None]
