"""How a boosted model's loss falls."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from glassfit.messages import counted
from glassfit.results.plots.canvas import BLUE, GREY, ORANGE, axes, plain


def training_curve(losses: pd.DataFrame, n_kept: int, measure: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    for (side, curve), colour in zip(losses.items(), (BLUE, ORANGE), strict=False):
        ax.plot(losses.index, curve, color=colour, label=f"{str(side).replace('_', '-')} rows")
    if "held_out" in losses:
        ax.axvline(
            n_kept, color=GREY, linestyle="--", linewidth=1, label=f"the model: {counted(n_kept, 'round')}"
        )
    ax.set(xlabel="rounds", ylabel=plain(measure))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax
