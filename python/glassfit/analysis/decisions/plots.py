"""An audit's measures by group."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glassfit.analysis.decisions.measures import Measure
from glassfit.results.plots.canvas import GREY, legend, named_rows, plain, sentence_case, series_style

_MOST_GROUPS = 25
_SHORT_TITLES = {"flagged": "Flagged", "fnr": "Missed (false negatives)", "fpr": "False alarms"}


def groups(
    table: pd.DataFrame, overall: pd.Series, measures: dict[str, Measure], level: float, ax: Axes | None
) -> Axes:
    """A point with its interval for each group and measure, and a dotted line at the value of all rows."""
    shown = table.iloc[np.sort(np.argsort(-table["n"].to_numpy(), kind="stable")[:_MOST_GROUPS])]
    limits = shown.filter([f"{name}_lower" for name in measures])
    remarks = np.where(limits.isna().all(axis=1) & bool(limits.size), ", too few", "")
    ax = named_rows(
        ax, [f"{name} ({n:,}{r})" for (name, n), r in zip(shown["n"].items(), remarks, strict=True)]
    )
    for k, name in enumerate(measures):
        style, heights = series_style(k), np.arange(len(shown)) + 0.27 * (k - (len(measures) - 1) / 2)
        if f"{name}_lower" in shown:
            ax.hlines(heights, shown[f"{name}_lower"], shown[f"{name}_upper"], color=style["color"])
        ax.plot(shown[name], heights, linestyle="none", markersize=4, label=_SHORT_TITLES.get(name), **style)
        ax.axvline(overall[name], color=style["color"], linestyle=":", linewidth=1)
    for edge in np.arange(len(shown) - 1) + 0.5:
        ax.axhline(edge, color="#EEEEEE", linewidth=0.8, zorder=0)
    first = next(iter(measures.values()))
    title = sentence_case(first.title) if len(measures) == 1 else "Share of rows"
    if first.test == "zero":
        ax.axvline(0, color=GREY, linewidth=0.8)
        title = f"Too low ← {first.title} → too high"
    if first.is_share:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    part = f"; the {len(shown)} largest of {len(table):,} groups" if len(shown) < len(table) else ""
    ax.set_xlabel(plain(f"{title}\n{100 * level:g}% intervals; dotted for all rows{part}"))
    ax.set_ylabel("Group (rows)")
    return legend(ax, above=True) if len(measures) > 1 else ax
