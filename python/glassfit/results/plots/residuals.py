"""Residual diagnostics of a linear fit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from glassfit.arrays import FloatArray
from glassfit.results.plots.canvas import BLUE, GREY, ORANGE, RED, axes, label, legend, thinned

if TYPE_CHECKING:
    from glassfit.base.inference.influence import Influence

_N_NAMED = 3
_ROWS_A_BIN, _MOST_BINS = 15, 12


def plot_influence(influence: "Influence", kind: str, ax: Axes | None) -> Axes:
    ax, table = axes(ax, (6.5, 4.4)), influence.table
    if kind != "residuals":
        table = table[np.isfinite(table["standardized"])]
    if kind == "qq":
        table = table.sort_values("standardized")
    fitted, standardized = table["fitted"].to_numpy(), table["standardized"].to_numpy()
    fitted_title = f"Fitted {label(influence.subject)}"
    if kind == "residuals":
        x, y, titles = fitted, table["residual"].to_numpy(), (fitted_title, "Actual − fitted")
    elif kind == "spread":
        x, y, titles = fitted, np.abs(standardized), (fitted_title, "Size of the standardised residual")
    elif kind == "qq":
        x, y = special.ndtri((np.arange(len(table)) + 0.5) / max(len(table), 1)), standardized
        titles = ("Expected if errors are normal", "Standardised residual")
    else:
        x, y, titles = table["leverage"].to_numpy(), standardized, ("Leverage", "Standardised residual")
    ax.set(xlabel=titles[0], ylabel=titles[1])
    if not len(table):
        return ax

    # The most extreme rows are always drawn, however many others are left out.
    strength = np.nan_to_num(table["cooks_distance"].to_numpy()) if kind == "leverage" else np.abs(y)
    strongest = np.argsort(-strength, kind="stable")[:100]
    shown = np.union1d(thinned(len(table)), strongest)
    ax.plot(x[shown], y[shown], "o", color=BLUE, alpha=0.45, markersize=4, markeredgewidth=0)
    if kind == "qq":
        ax.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    else:
        ax.axhline(0, color=GREY, linewidth=0.8)
    ax.margins(0.08)
    named = _apart(x, y, strongest[:_N_NAMED].tolist())
    meaning = "Largest Cook's distance" if kind == "leverage" else "Largest residuals"
    ax.plot(x[named], y[named], "o", color=RED, markersize=4, label=f"{meaning}, by row")
    for row in named:
        side = -1 if x[row] > (x.min() + x.max()) / 2 else 1
        text, align = label(table.index[row]), "left" if side > 0 else "right"
        ax.annotate(
            text,
            (x[row], y[row]),
            (5 * side, 0),
            textcoords="offset points",
            ha=align,
            va="center",
            size="small",
        )
    if kind in ("residuals", "spread") and len(table) >= 3 * _ROWS_A_BIN:
        bins = np.array_split(np.argsort(x), min(len(table) // _ROWS_A_BIN, _MOST_BINS))
        ax.plot(
            *np.transpose([(x[rows].mean(), y[rows].mean()) for rows in bins]), color=ORANGE, label="Average"
        )
    return legend(ax, above=True)


def _apart(x: FloatArray, y: FloatArray, rows: list[int]) -> list[int]:
    """Without each row whose label would run into an earlier one's."""
    named: list[int] = []
    for row in rows:
        near = (abs(x[named] - x[row]) <= 0.3 * np.ptp(x)) & (abs(y[named] - y[row]) <= 0.04 * np.ptp(y))
        named += [] if near.any() else [row]
    return named
