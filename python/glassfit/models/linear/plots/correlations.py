"""Correlations of terms as a heat map."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from glassfit.results.plots.canvas import axes, label, slant

if TYPE_CHECKING:
    from glassfit.models.linear.least_squares.inflation import Collinearity

_MOST_SHOWN = 16


def plot_correlations(found: "Collinearity", ax: Axes | None) -> Axes:
    shown = np.sort(np.argsort(-found.vif.to_numpy(), kind="stable")[:_MOST_SHOWN])
    cells, n = found.correlation.to_numpy()[np.ix_(shown, shown)], len(shown)
    ax, edges = axes(ax, (3 + 0.4 * n, 2.4 + 0.32 * n)), np.arange(n + 1) - 0.5
    ax.pcolormesh(edges, edges, cells, cmap="RdBu", vmin=-1, vmax=1)
    for row, column in np.argwhere(np.isfinite(cells)).tolist():
        colour = "white" if abs(cells[row, column]) > 0.6 else "black"
        text = f"{cells[row, column]:z.2f}".replace("-", "−")
        ax.text(column, row, text, ha="center", va="center", color=colour, size=7)
    names = [label(name) for name in found.vif.index[shown]]
    ax.set_xticks(range(n), names, **slant(names, 5 * n))
    ax.set_yticks(range(n), names)
    which = f" of the {n} terms with the highest VIF" if n < len(found.vif) else ""
    ax.set(title=f"Correlations{which}", ylim=(max(n, 1) - 0.5, -0.5))
    return ax
