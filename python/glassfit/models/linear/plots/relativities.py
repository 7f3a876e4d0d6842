"""Ratios by level, over the exposure that they rest on."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from glassfit.results.plots.canvas import BLUE, GREY, label, named_rows, sentence_case

if TYPE_CHECKING:
    from glassfit.models.linear.generalised.relativities import Relativities

_MOST_SHOWN = 40
#: The share of the axes' width that the longest bar takes.
_LONGEST_BAR = 0.25


def plot_relativities(found: "Relativities", ax: Axes | None) -> Axes:
    table = found.table
    amount = next(name for name in ("exposure", "trials", "share") if name in table)
    title = sentence_case(label(found.name, 70))
    title += "" if found.level is None else f", with {100 * found.level:g}% interval"
    title += f"\nBars show each level's {amount}, and open dots are base levels"
    if len(table) > _MOST_SHOWN:
        title += f"\nThe {_MOST_SHOWN} commonest of {len(table):,}"
        commonest = np.argsort(-table[amount].fillna(np.inf).to_numpy(), kind="stable")[:_MOST_SHOWN]
        table = table.iloc[np.sort(commonest)]
    ax = named_rows(ax, [f"{column}: {level}" for column, level in table.index])
    heights = np.arange(len(table))
    lengths = (_LONGEST_BAR * table[amount] / table[amount].max()).fillna(0)
    ax.barh(heights, lengths, 0.6, color="#E4E4E4", transform=ax.get_yaxis_transform(), zorder=0)
    columns = table.index.get_level_values(0)
    for boundary in np.flatnonzero(columns[1:] != columns[:-1]).tolist():
        ax.axhline(boundary + 0.5, color="#CCCCCC", linewidth=0.6)
    ax.set_xscale("log")
    ax.axvline(1, color=GREY, linewidth=0.8)
    if found.level is not None:
        ax.hlines(heights, table["lower"], table["upper"], color=BLUE)
    ax.scatter(
        table["ratio"], heights, c=np.where(table["is_base"], "white", BLUE), edgecolors=BLUE, zorder=3
    )
    values = table.filter(["ratio", "lower", "upper"]).to_numpy()
    logs = np.log(np.append(values[(values > 1e-100) & (values < 1e100)], [0.95, 1.05]))
    low, high = np.exp([logs.min() - 0.4 * np.ptp(logs), logs.max() + 0.05 * np.ptp(logs)])
    ax.set(xlim=(low, high), xlabel=title)
    ax.xaxis.set_major_locator(
        MaxNLocator(6) if high < 8 * low else LogLocator(subs=(1, 2, 5) if high < 1e3 * low else (1,))
    )
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return ax
