"""A pruning sequence."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from glassfit.messages import counted
from glassfit.results.plots.canvas import BLUE, GREY, RED, axes, plain


def draw_pruning(table: pd.DataFrame, n_leaves: int, loss_name: str, ax: Axes | None) -> Axes:
    ax, leaves, is_validated = axes(ax), table["leaves"], "cv_loss" in table
    loss = table["cv_loss" if is_validated else "impurity"]
    ax.plot(leaves, loss, color=BLUE, marker="o" if len(table) < 60 else "", markersize=3)
    if is_validated:
        error = table["cv_std_error"]
        ax.fill_between(
            leaves,
            loss - error,
            loss + error,
            color=BLUE,
            alpha=0.15,
            lw=0,
            label="± 1 standard error of the gap to the least",
        )
        ax.axhline(loss.min(), color=GREY, ls=":", label="least loss")
    ax.axvline(n_leaves, color=RED, ls="--", label=f"this tree: {counted(n_leaves, 'leaf', 'leaves')}")
    ax.set(
        xscale="log",
        xlabel="leaves",
        ylabel=plain(f"held-out {loss_name}" if is_validated else "training impurity"),
    )
    ax.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5) if leaves.max() < 5000 else (1,)),
        major_formatter=StrMethodFormatter("{x:,.0f}"),
        minor_formatter=NullFormatter(),
    )
    ax.legend(framealpha=1, edgecolor="none")
    return ax
