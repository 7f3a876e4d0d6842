"""A response curve, and where it reaches a probability."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glassfit.data.codings import Durations
from glassfit.results.plots.canvas import BLUE, GREY, RED, axes, date_ticks, label, legend, thinned
from glassfit.results.text import number

if TYPE_CHECKING:
    from glassfit.models.linear.generalised.inverse import InversePrediction


def plot_response(found: "InversePrediction", ax: Axes | None) -> Axes:
    ax, curve, column = axes(ax), found.curve, label(found.column)
    outcomes = found.outcomes.iloc[thinned(len(found.outcomes))]
    values: Any = curve["value"]
    seen: Any = outcomes["value"]
    estimate, *limits = ends = [found.estimate, found.lower, found.upper]
    if values.dtype.kind == "m":
        column = f"{column}, in days"
        values, seen, (estimate, *limits) = (
            Durations().encode(pd.Series(times), column) for times in (values, seen, ends)
        )
    ax.fill_between(values, curve["lower"], curve["upper"], color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(values, curve["probability"], color=BLUE, label="Model")
    ax.plot(seen, outcomes["is_positive"].astype(float), "|", color=GREY, alpha=0.6, label="Outcomes")
    first, last = values.min(), values.max()
    lower, upper = (
        edge if pd.isna(end) else min(max(end, first), last)
        for end, edge in zip(limits, (first, last), strict=True)
    )
    ax.plot([lower, upper], [found.probability] * 2, color=RED, linewidth=2)
    written = f"{estimate:%Y-%m-%d}" if isinstance(estimate, pd.Timestamp) else number(estimate)
    entry = f"{100 * found.probability:g}% at {written}, with {100 * found.level:g}% interval"
    ax.plot([estimate], [found.probability], "o", color=RED, label=entry)
    ax.set(xlabel=column, ylabel=f"Probability of {label(found.subject)}", xlim=(first, last))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if values.dtype.kind == "M":
        date_ticks(ax)
    return legend(ax, above=True)
