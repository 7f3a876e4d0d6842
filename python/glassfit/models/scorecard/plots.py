"""A scorecard's points, and its risk by total."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glassfit.results.plots.canvas import BLUE, GREY, RED, axes, named_rows, plain

#: With more totals than this, their markers would run together.
_MOST_MARKED = 60


def plot_card(points: pd.Series, subject: str, ax: Axes | None) -> Axes:
    ax = named_rows(ax, points.index.tolist())
    bars = ax.barh(np.arange(len(points)), points, height=0.7, color=np.where(points > 0, RED, BLUE).tolist())
    ax.bar_label(bars, [f"{own:+d}" for own in points], padding=3)
    if points.empty:
        ax.text(0.5, 0.5, "The card has no condition.", ha="center", transform=ax.transAxes)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.margins(x=0.1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel(plain(f"Points towards {subject}"))
    return ax


def plot_risk(risks: pd.DataFrame, subject: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.plot(
        risks["points"], risks["probability"], color=BLUE, marker="o" if len(risks) <= _MOST_MARKED else ""
    )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="Total points", ylabel=plain(f"Probability of {subject}"), ylim=(0, None))
    ax.grid(color=GREY, alpha=0.2)
    return ax
