"""What a forest learns from the rows that each tree did not see."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from glassfit.results.plots.canvas import BLUE, GREY, ORANGE, axes, label, named_rows


def draw_importances(
    table: pd.DataFrame, subject: str, loss_name: str, max_columns: int, ax: Axes | None
) -> Axes:
    shown = table.nlargest(max_columns, "permutation")
    ax = named_rows(ax, shown.index.tolist())
    whiskers = {"ecolor": "#333333", "lw": 0.8}
    ax.barh(range(len(shown)), shown["permutation"], xerr=shown["std"], color=BLUE, error_kw=whiskers)
    ax.axvline(0, color=GREY, lw=0.8)
    ax.set_xlabel(
        f"rise in a tree's out-of-bag {loss_name} when shuffled\n(mean ± standard deviation over trees)"
    )
    some = f" (the first {len(shown)} of {len(table):,} columns)" if len(shown) < len(table) else ""
    ax.set_title(f"What matters for {label(subject)}{some}", loc="left")
    return ax


def draw_errors(errors: pd.DataFrame, subject: str, loss_name: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    for (_, curve), name, colour in zip(
        errors.items(), (loss_name, "error rate"), (BLUE, ORANGE), strict=False
    ):
        ax.plot(errors.index, curve, color=colour, label=name, marker="o" if len(errors) < 10 else "")
    ax.set(xlabel="trees", ylabel=f"out-of-bag {loss_name if errors.shape[1] == 1 else 'error'}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_title(f"Error in {label(subject)} by number of trees", loc="left")
    if errors.shape[1] > 1:
        ax.legend(frameon=False)
    return ax
