"""Accuracy against interpretability."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from glassfit.analysis.validation.plots import score_title
from glassfit.results.plots.canvas import BLUE, GREY, RED, legend, named_rows

if TYPE_CHECKING:
    from glassfit.analysis.comparison.result import Comparison


def comparison(result: "Comparison", ax: Axes | None) -> Axes:
    table = result.table.dropna(subset="score")
    sizes = {name: f"{size:,.0f}" for name, size in table["size"].items()} | dict.fromkeys(
        result.opaque, "opaque"
    )
    ax, rows = named_rows(ax, [f"{name} ({sizes[name]})" for name in table.index]), np.arange(len(table))
    scores, errors = table["score"].to_numpy(), table["std_error"].fillna(0).to_numpy()
    # A model far worse than using no columns would squeeze the others together.
    null, best = scores[0], scores.max()
    floor = null - 0.5 * (best - null) - 4 * errors[0]
    shown = scores >= floor
    ax.errorbar(scores[shown], rows[shown], xerr=errors[shown], fmt="o", color=BLUE, label="± standard error")
    ax.axvline(best, color=GREY, linestyle="--", linewidth=1, label="Best")
    for row in rows[~shown].tolist():
        ax.text(
            0.01, row, f"← {scores[row]:.3g}", transform=ax.get_yaxis_transform(), va="center", color=BLUE
        )
    if result.recommended_name is not None:
        row = table.index.tolist().index(result.recommended_name)
        ax.plot(scores[row], row, "*", color=RED, markersize=15, zorder=5, label="Recommended")
    ax.set(xlabel=score_title(result.validations[result.best_name].scoring), ylabel="Model (size to read)")
    return legend(ax, above=True)
