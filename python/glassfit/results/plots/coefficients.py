"""Coefficients, with their intervals where a fit has them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glassfit.data.codings import Dates, Durations
from glassfit.data.design import VALUE, Design
from glassfit.data.schema import Schema
from glassfit.results.plots.canvas import BLUE, GREY, label, named_rows
from glassfit.results.text import number

_MOST_SHOWN = 30
PER_DEVIATION = "(a number rises by one standard deviation, as shown)"


def plot_terms(
    design: Design, schema: Schema, table: pd.DataFrame, scale: str, ax: Axes | None, level: float = 0.95
) -> Axes:
    """A summary's `table` of any of the design's terms, made comparable.

    A number's coefficient is shown for a step of one standard deviation, which its label gives.
    `scale` names what the coefficients change.
    """
    steps = _steps(design, schema)
    table = table[table.index.get_level_values(-1).isin(steps)]
    chosen = [steps[name] for name in table.index.get_level_values(-1)]
    effects = table.filter(["estimate", "lower", "upper"]).mul([size for size, _ in chosen], axis="index")
    names = [": ".join(map(str, key)) if isinstance(key, tuple) else key for key in table.index]
    effects.index = pd.Index([name + text for name, (_, text) in zip(names, chosen, strict=True)])
    lines = [f"Change in {label(scale)}" + (f", with {100 * level:g}% interval" if "lower" in table else "")]
    if any(text for _, text in chosen):
        lines.append(PER_DEVIATION)
    return plot_coefficients(effects, "\n".join(lines), ax)


def _steps(design: Design, schema: Schema) -> dict[str, tuple[float, str]]:
    steps = {}
    for name, column, code in zip(design.names(schema), design.owners, design.levels, strict=True):
        size = float(schema.profile.deviation[column])
        unit = " days" if isinstance(schema.coding(column), Dates | Durations) else ""
        steps[name] = (size, f" (+{number(size, 3)}{unit})") if code == VALUE else (1.0, "")
    return steps


def plot_coefficients(effects: pd.DataFrame, title: str, ax: Axes | None) -> Axes:
    """A dot for each `estimate`, and a line if there are `lower` and `upper`. `title` is ready to draw."""
    if len(effects) > _MOST_SHOWN:
        title += f"\nThe {_MOST_SHOWN} largest of {len(effects):,}"
        largest = np.argsort(-effects["estimate"].abs().to_numpy(), kind="stable")[:_MOST_SHOWN]
        effects = effects.iloc[np.sort(largest)]
    ax, heights = named_rows(ax, effects.index.tolist()), np.arange(len(effects))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    if "lower" in effects:
        ax.hlines(heights, effects["lower"], effects["upper"], color=BLUE)
    ax.plot(effects["estimate"], heights, "o", color=BLUE)
    ax.set_xlabel(title)
    return ax
