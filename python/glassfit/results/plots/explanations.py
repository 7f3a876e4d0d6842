"""Pictures of the shares that add up to an output."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap

from glassfit import _core
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema
from glassfit.messages import counted
from glassfit.results.plots.canvas import BLUE, GREY, ORANGE, named_rows, plain, thinned
from glassfit.results.text import number

if TYPE_CHECKING:
    from glassfit.results.explanation import Explanation

_MOST_STEPS = 12
_MOST_POINTS_A_COLUMN = 250
_LOW_TO_HIGH = LinearSegmentedColormap.from_list("low to high", [BLUE, "#BBBBBB", ORANGE])


def waterfall(shares: pd.Series, start: float, ends: tuple[str, str], title: str, ax: Axes | None) -> Axes:
    """Steps from `start` by each share, largest first. `ends` name the first and the last line."""
    shares = shares[shares != 0].sort_values(key=np.abs, ascending=False, kind="stable")
    if len(shares) > _MOST_STEPS:
        rest = shares.iloc[_MOST_STEPS - 1 :]
        shares = pd.concat(
            [shares.iloc[: _MOST_STEPS - 1], pd.Series({counted(len(rest), "other"): rest.sum()})]
        )
    reached = start + np.r_[0, shares.cumsum()]
    ax, rows = named_rows(ax, [ends[0], *shares.index, ends[1]]), np.arange(len(shares) + 2)
    ax.vlines(reached, rows[:-1], rows[1:], color=GREY, linewidth=0.8)
    ax.barh(
        rows[1:-1],
        shares,
        left=reached[:-1],
        height=0.65,
        color=[ORANGE if s > 0 else BLUE for s in shares],
        zorder=2,
    )
    ax.plot(reached[[0, -1]], rows[[0, -1]], "o", color="black")
    texts = [
        number(reached[0]),
        *(("+" if share > 0 else "") + number(share, 3) for share in shares),
        number(reached[-1]),
    ]
    rights = [reached[0], *np.maximum(reached[:-1], reached[1:]), reached[-1]]
    for row, (text, right) in enumerate(zip(texts, rights, strict=True)):
        ax.annotate(text, (right, row), xytext=(6, 0), textcoords="offset points", va="center", size="small")
    span = np.ptp(reached) or abs(start) or 1
    ax.set(xlim=(reached.min() - 0.05 * span, reached.max() + 0.18 * span), xlabel=plain(title))
    return ax


def swarm(explanation: "Explanation", schema: Schema, table: _core.Table, ax: Axes | None) -> Axes:
    """A dot for each row and column, coloured by the column's value where that has an order."""
    order = np.argsort(-np.abs(explanation.values).mean(axis=0), kind="stable")[:_MOST_STEPS].tolist()
    ax, shown = named_rows(ax, [schema.name(j) for j in order]), thinned(table.n_rows, _MOST_POINTS_A_COLUMN)
    jitter = np.random.default_rng(0).triangular(-0.35, 0, 0.35, len(shown))
    palette = _LOW_TO_HIGH.with_extremes(bad="#444444")
    for row, j in enumerate(order):
        coding, cells = schema.coding(j), pd.Series(table.column(j)[shown])
        unordered = isinstance(coding, Levels) and not coding.ordered
        places = cells.rank(method="dense") - 1
        shades = np.full(len(cells), np.nan) if unordered else (places / (places.max() or 1)).to_numpy()
        ax.scatter(explanation.values[shown, j], row + jitter, s=9, c=palette(shades), linewidths=0)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel(plain(f"Share of {explanation.output_name}"))
    key = ax.figure.colorbar(
        ScalarMappable(cmap=palette), ax=ax, aspect=30, label="Value (dark: label or missing)"
    )
    key.set_ticks([0, 1], labels=["low", "high"])
    return ax
