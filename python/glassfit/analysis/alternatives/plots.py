"""The range of reliance on each column."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glassfit.results.plots.canvas import BLUE, SKY, legend, named_rows, plain

_MOST_COLUMNS = 20


def plot_reliance(reliance: pd.DataFrame, by_model: pd.DataFrame, subject: str, ax: Axes | None) -> Axes:
    shown = reliance.nlargest(_MOST_COLUMNS, "most")
    ax, rows = named_rows(ax, shown.index.tolist()), np.arange(len(shown))
    ax.hlines(rows, shown["least"], shown["most"], SKY, linewidth=7, label="least to most")
    ax.plot(by_model[shown.index].iloc[0], rows, "o", color=BLUE, clip_on=False, label="lowest loss")
    cut = f" (first {len(shown)} of {len(reliance):,} columns)" if len(reliance) > len(shown) else ""
    ax.set_xlabel(plain(f"Mean size of the column's effect on the score for {subject}{cut}"))
    ax.set_xlim(left=0)
    return legend(ax, above=True)
