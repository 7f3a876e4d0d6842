"""Pictures of a forecast, of its parts and of its backtest."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from glassfit.models.forecast.reasons import LEVEL, NOISE, TREND
from glassfit.results.plots.canvas import (
    BLUE,
    COLOURS,
    DASHES,
    GREY,
    ORANGE,
    axes,
    date_ticks,
    label,
    legend,
    plain,
)


def _over_time(ax: Axes | None, times: pd.Index, time: str, title: str) -> Axes:
    ax = axes(ax, (8.0, 4.0))
    if times.dtype.kind == "M":
        date_ticks(ax)
    ax.set(xlabel=plain(time), ylabel=label(title, 50))
    return ax


def forecast(
    history: pd.Series, bands: dict[float, pd.DataFrame], time: str, title: str, ax: Axes | None
) -> Axes:
    """`bands` are the forecasts by level, the widest first."""
    ax = _over_time(ax, history.index, time, title)
    ax.plot(history, color="black", linewidth=1, marker=".", markersize=3, label="history")
    for k, (level, band) in enumerate(bands.items()):
        line: dict[str, Any] = {"label": f"{level:.0%} interval", "linewidth": 4 * (len(band) == 1)}
        ax.fill_between(band.index, band["lower"], band["upper"], color=BLUE, alpha=0.15 + 0.1 * k, **line)
        if k == len(bands) - 1:
            ax.plot(band["forecast"], color=BLUE, marker=".", markersize=3, label="forecast")
    return legend(ax, above=True)


def parts(table: pd.DataFrame, now: Any, time: str, title: str, ax: Axes | None) -> Axes:
    ax, others = _over_time(ax, table.index, time, title), table.drop(columns=[LEVEL, TREND, NOISE])
    shown = {"level and trend": table[LEVEL] + table[TREND]} | {
        str(name): c for name, c in others.items() if c.any()
    }
    lines = ax.plot(table.sum(axis=1, skipna=False), color="black", linewidth=1)
    for k, values in enumerate(shown.values()):
        lines += ax.plot(
            values, color=COLOURS[k % len(COLOURS)], linewidth=1.5, linestyle=DASHES[k % len(DASHES)]
        )
    ax.axvline(now, color=GREY, linewidth=0.8, linestyle="--")
    ax.axhline(0, color=GREY, linewidth=0.8)
    return legend(ax, above=True, handles=lines, labels=["history and forecast", *map(label, shown)])


def errors(by_method: pd.DataFrame, ax: Axes | None) -> Axes:
    """The combination's column comes first."""
    ax = axes(ax, (7.0, 3.5))
    for name, colour, style in zip(by_method, (BLUE, GREY, ORANGE), ("-", ":", "--"), strict=False):
        ax.plot(by_method[name], color=colour, linestyle=style, marker=".", label=name)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Periods ahead", ylabel="Mean absolute error", ylim=(0, None))
    return legend(ax, above=True)
