"""The groups' effects, in order."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glassfit.arrays import FloatArray
from glassfit.results.plots.canvas import BLUE, GREY, SKY, axes, label, named_rows, thinned

_MOST_NAMED = 40


def plot_effects(
    effects: pd.Series, margins: FloatArray, group: str, title: str, names_groups: bool, ax: Axes | None
) -> Axes:
    """A dot and an interval for each level, with the largest on top. `title` is ready to draw."""
    order = np.argsort(-effects.to_numpy(), kind="stable")[heights := thinned(len(effects), 400)]
    values, margins = effects.to_numpy()[order], margins[order]
    if is_named := names_groups and len(effects) <= _MOST_NAMED:
        keys = [key if isinstance(key, tuple) else (key,) for key in effects.index[order]]
        ax = named_rows(ax, [":".join(map(str, key)) for key in keys])
        ax.set_ylabel(label(group))
    else:
        ax = axes(ax)
        ax.set_yticks([])
        ax.invert_yaxis()
        ax.set_ylabel(f"{len(effects):,} groups of {label(group)}, in order")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(
        heights,
        values - margins,
        values + margins,
        color=BLUE if is_named else SKY,
        linewidth=1.5 if is_named else 0.8,
    )
    ax.plot(values, heights, "o", color=BLUE, markersize=6 if is_named else 2)
    ax.set_xlabel(title)
    return ax
