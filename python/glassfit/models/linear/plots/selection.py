"""Selections: their steps, and how the fit changes with the number of columns or components."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glassfit.messages import counted
from glassfit.results.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    axes,
    label,
    legend,
    named_rows,
    sentence_case,
)

_MOST_ROWS = 40
_SMALLEST_P = 1e-16


def plot_steps(
    steps: pd.DataFrame, start: float, score_name: str, significance: float, ax: Axes | None
) -> Axes:
    """The steps from the top down. The last column of `steps` is the criterion."""
    is_test, shown = "p_value" in steps, steps.tail(_MOST_ROWS)
    names = [
        f"{'+' if action == 'add' else '−'} {name}" for action, name in shown[["action", "column"]].to_numpy()
    ]
    scores = shown.iloc[:, -1].tolist()
    colours = [BLUE if action == "add" else ORANGE for action in shown["action"]]
    if len(shown) == len(steps) and not is_test:
        names, scores, colours = ["start", *names], [start, *scores], [GREY, *colours]
    ax, heights = named_rows(ax, names), np.arange(len(names))
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    if is_test:
        scores = [max(p, _SMALLEST_P) for p in scores]
        ax.axvline(significance, color=RED, linestyle="--", label=f"significance level, {significance:g}")
        ax.set_xscale("log")
        ax.set_xlim(min(*scores, significance, 0.01) / 3, 1.2)
        legend(ax, above=True)
        title = "p-value of the column" + (
            f" (drawn no lower than {_SMALLEST_P:g})" if _SMALLEST_P in scores else ""
        )
    else:
        ax.plot(scores, heights, color=GREY, linewidth=1, zorder=1)
        title = f"{sentence_case(score_name)} after each step (lower is better)"
    ax.scatter(scores, heights, color=colours or None, zorder=2)
    ax.set_xlabel(
        title + (f"\nThe last {len(shown)} of {len(steps):,} steps" if len(shown) < len(steps) else "")
    )
    return ax


def _count_axis(ax: Axes, chosen: int, noun: str) -> None:
    ax.axvline(chosen, color=RED, linewidth=1, zorder=0, label=f"chosen: {counted(chosen, noun)}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(f"Number of {noun}s")
    legend(ax, above=True)


def plot_sizes(scores: pd.Series, chosen: int, noun: str, score_name: str, ax: Axes | None) -> Axes:
    """`scores` is indexed by the number of columns or components."""
    ax = axes(ax)
    ax.plot(scores.index, scores.to_numpy(), color=BLUE, marker="o", markersize=4)
    ax.set_ylabel(sentence_case(score_name))
    _count_axis(ax, chosen, noun)
    return ax


def plot_members(subsets: pd.Series, chosen: int, ax: Axes | None) -> Axes:
    """A row for each column, in the order of first entry, marked at each size that has it."""
    entered = list(dict.fromkeys(name for subset in subsets for name in subset))
    heights = {name: height for height, name in enumerate(entered[:_MOST_ROWS])}
    marks = [(size, heights[name]) for size, subset in subsets.items() for name in subset if name in heights]
    ax = named_rows(ax, list(heights))
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    ax.plot(*np.array(marks).reshape(-1, 2).T, "s", color=BLUE, markersize=min(9, 280 / max(len(subsets), 1)))
    _count_axis(ax, chosen, "column")
    rest = (
        f"\nThe first {len(heights)} of {len(entered):,} columns to enter"
        if len(entered) > len(heights)
        else ""
    )
    ax.set_xlabel(f"Number of columns in the best subset{rest}")
    return ax


def plot_shares(table: pd.DataFrame, chosen: int, target: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    for name, meaning, colour in (("variance_share", "the terms", BLUE), ("r2", label(target), ORANGE)):
        ax.plot(table.index, table[name], color=colour, marker="o", markersize=4, label=f"of {meaning}")
    ax.set_ylim(0, 1.02)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_ylabel("Share of variance explained")
    _count_axis(ax, chosen, "component")
    return ax
