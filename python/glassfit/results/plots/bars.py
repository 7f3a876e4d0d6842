"""A ranked bar for each name."""

import pandas as pd
from matplotlib.axes import Axes

from glassfit.results.plots.canvas import BLUE, GREY, named_rows, plain

_MOST_BARS = 20


def bars(values: pd.Series, title: str, ax: Axes | None) -> Axes:
    """The first values, in their given order. `title` says what they measure."""
    shown = values.iloc[:_MOST_BARS]
    ax = named_rows(ax, shown.index.tolist())
    ax.barh(range(len(shown)), shown, height=0.7, color=BLUE)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlabel(
        plain(title) + (f" (first {_MOST_BARS} of {len(values):,})" if len(values) > _MOST_BARS else "")
    )
    return ax
