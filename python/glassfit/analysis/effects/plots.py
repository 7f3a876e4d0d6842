"""Partial dependence, with the curves of single rows behind their average."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glassfit.results.plots.canvas import (
    BLUE,
    GREY,
    axes,
    date_ticks,
    label,
    legend,
    named_rows,
    on_axis,
    plain,
    series_style,
    thinned,
)

if TYPE_CHECKING:
    from glassfit.analysis.effects.dependence import PartialDependence

_MOST_CURVES = 40
_MOST_LEVELS = 25


def dependence(result: "PartialDependence", ax: Axes | None, *, shows_rows: bool = True) -> Axes:
    """Without `shows_rows`, a band takes the place of the single rows."""
    title = plain(f"Predicted {result.subject}")
    if isinstance(result.observed.dtype, pd.CategoricalDtype):
        return _by_label(result, title, ax)
    ax = axes(ax, (5.5, 3.7))
    grid = on_axis(result.grid.astype(result.observed.dtype if result.observed.dtype.kind in "Mm" else float))
    if result.classes is None and not shows_rows:
        table = result.table
        band = ax.fill_between(grid, table["lower"], table["upper"], color=GREY, alpha=0.2, linewidth=0)
        handles: list[Any] = [*ax.plot(grid, result.average, color=BLUE, linewidth=2.5), band]
        names = ["Average", "Middle 80% of rows"]
    elif result.classes is None:
        singles = ax.plot(
            grid,
            result.individual[thinned(len(result.individual), _MOST_CURVES)].T,
            color=GREY,
            alpha=0.3,
            linewidth=0.6,
        )
        handles = [*ax.plot(grid, result.average, color=BLUE, linewidth=2.5), singles[0]]
        names = ["Average", "Single rows"]
    else:
        handles = [
            ax.plot(grid, curve, markevery=4, **series_style(k))[0]
            for k, curve in enumerate(result.average.T)
        ]
        names = [label(name) for name in result.classes]
    if shows_rows:
        present = on_axis(result.observed.dropna().sort_values())
        rug, foot = present.iloc[thinned(len(present), 100)], ax.get_xaxis_transform()
        ax.plot(rug, np.full(len(rug), 0.015), "|", color="black", alpha=0.35, transform=foot)
    if grid.dtype.kind == "M":
        date_ticks(ax)
    ax.set(
        xlabel=label(result.column) + (" (days)" if result.observed.dtype.kind == "m" else ""), ylabel=title
    )
    return legend(ax, above=True, handles=handles, labels=names)


def _by_label(result: "PartialDependence", title: str, ax: Axes | None) -> Axes:
    table = result.table
    if len(table) > _MOST_LEVELS:
        table = table[table.index.isin(result.observed.value_counts().index[:_MOST_LEVELS])]
    ax, rows = named_rows(ax, table.index.tolist(), 5.5), range(len(table))
    ax.set(xlabel=title, ylabel=label(result.column))
    if result.classes is not None:
        handles = [
            ax.plot(table[name], rows, linestyle="", **series_style(k))[0]
            for k, name in enumerate(result.classes)
        ]
        return legend(ax, above=True, handles=handles, labels=[label(name) for name in result.classes])
    ax.plot(table["average"], rows, "o", color=BLUE, label="Average", zorder=3)
    ax.hlines(rows, table["lower"], table["upper"], color=GREY, label="Middle 80% of rows")
    return legend(ax, above=True)
