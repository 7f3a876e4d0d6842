"""Marginal means, their comparisons, and the tests of terms."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter

from glassfit.results.plots.bars import bars
from glassfit.results.plots.canvas import (
    BLUE,
    GREY,
    axes,
    date_ticks,
    label,
    legend,
    named_rows,
    on_axis,
    sentence_case,
    series_style,
    slant,
)
from glassfit.results.text import number

if TYPE_CHECKING:
    from glassfit.analysis.factors.anova import Anova
    from glassfit.analysis.factors.means import MarginalMeans

_MOST_ROWS, _MOST_LINES = 40, 12
#: Fewer values of a number are drawn as points.
_FEWEST_FOR_BAND = 5


def plot_means(result: "MarginalMeans", ax: Axes | None) -> Axes:
    table, (first, *others) = result.table, [*result.columns, *result.by]
    title = f"{sentence_case(label(result.subject))}, with {100 * result.level:g}% interval"
    has_labels = isinstance(table[first].dtype, pd.CategoricalDtype)
    if has_labels and not others:
        ax = _intervals(table, result._shown(first), title, ax)
        ax.set_ylabel(label(first))
        return ax
    n_values = table[first].nunique()
    starts, ax = range(0, len(table), n_values), axes(ax, (6.5, 4.2))
    if len(starts) > _MOST_LINES:
        title += f"\nThe first {_MOST_LINES} of {len(starts):,} lines"
    starts, handles = starts[:_MOST_LINES], []
    for k, start in enumerate(starts):
        part, style = table.iloc[start : start + n_values], series_style(k)
        part = part if has_labels else part.sort_values(first)
        shift = (k - (len(starts) - 1) / 2) * min(0.07, 0.5 / len(starts))
        x: Any = np.arange(n_values) + shift if has_labels else on_axis(part[first])
        if has_labels or n_values < _FEWEST_FOR_BAND:
            ax.vlines(x, part["lower"], part["upper"], color=style["color"])
        else:
            ax.fill_between(x, part["lower"], part["upper"], color=style["color"], alpha=0.2, linewidth=0)
            style["markevery"] = 4 if others else []
        handles += ax.plot(x, part["estimate"], **style)
    if has_labels:
        names = [label(name, 24) for name in result._shown(first)[:n_values]]
        ax.set_xticks(range(n_values), names, **slant(names, 60))
        ax.set_xlim(-0.5, n_values - 0.5)
    elif table[first].dtype.kind == "M":
        date_ticks(ax)
    ax.set(xlabel=label(first) + " (days)" * (table[first].dtype.kind == "m"), ylabel=title)
    if not others:
        return ax
    lines = list(zip(*map(result._shown, others), strict=True))
    names = [label(", ".join(lines[start])) for start in starts]
    return legend(
        ax, above=True, handles=handles, labels=names, title=label(", ".join(others)), alignment="left"
    )


def plot_pairs(result: "MarginalMeans", pairs: pd.DataFrame, adjust: str, ax: Axes | None) -> Axes:
    measure, names = str(pairs.columns.name), pairs["contrast"].tolist()
    if result.by:
        groups = dict.fromkeys(zip(*map(result._shown, result.by), strict=True))
        each = len(pairs) // len(groups)
        within = [
            ", ".join(map(" ".join, zip(result.by, group, strict=True)))
            for group in groups
            for _ in range(each)
        ]
        names = [f"{group}: {name}" for group, name in zip(within, names, strict=True)]
    kind = "" if adjust == "none" else " simultaneous"
    title = f"{sentence_case(measure)}: {label(result.subject)}\nwith {100 * result.level:g}%{kind} interval"
    ax, is_ratio = _intervals(pairs, names, title, ax), measure.endswith("ratio")
    ax.axvline(int(is_ratio), color=GREY, linewidth=0.8)
    if is_ratio:
        ax.set_xscale("log")
        if ax.get_xlim()[1] < 10 * ax.get_xlim()[0]:
            ax.xaxis.set_major_locator(MaxNLocator(6))
        ax.xaxis.set_major_formatter(lambda value, _: number(float(value), 3))
        ax.xaxis.set_minor_formatter(NullFormatter())
    return ax


def plot_p_values(result: "Anova", ax: Axes | None) -> Axes:
    strengths = -np.log10(result.table["p_value"].dropna().clip(1e-300))
    ax = bars(strengths.sort_values(ascending=False, kind="stable"), "−log10 of the p-value", ax)
    line = ax.axvline(-np.log10(0.05), color="black", linestyle="--", linewidth=0.8)
    return legend(ax, above=True, handles=[line], labels=["p = 0.05"])


def _intervals(table: pd.DataFrame, names: list[str], title: str, ax: Axes | None) -> Axes:
    if len(table) > _MOST_ROWS:
        table, title = table.head(_MOST_ROWS), f"{title}\nThe first {_MOST_ROWS} of {len(table):,}"
    ax, rows = named_rows(ax, names[: len(table)], 6.5), np.arange(len(table))
    ax.hlines(rows, table["lower"], table["upper"], color=BLUE)
    ax.plot(table["estimate"], rows, "o", color=BLUE)
    for row in rows[table["estimate"].isna()].tolist():
        ax.text(0.02, row, "not estimable", color=GREY, va="center", transform=ax.get_yaxis_transform())
    ax.set_xlabel(title)
    return ax
