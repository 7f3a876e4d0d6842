"""A response curve, and where it reaches a probability."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glassfit.results.plots.canvas import (
    GREY,
    RED,
    axes,
    date_ticks,
    label,
    legend,
    on_axis,
    series_style,
    thinned,
)
from glassfit.results.text import number

if TYPE_CHECKING:
    from glassfit.models.linear.generalised.inverse.results import InversePrediction


def plot_responses(by_group: "dict[str, list[InversePrediction]]", ax: Axes | None) -> Axes:
    """A curve for each group, with a dot and an interval for each of its estimates."""
    ax, (first, *others) = axes(ax), [each for found in by_group.values() for each in found]
    for k, (group, estimates) in enumerate(by_group.items()):
        style = series_style(k)
        curve = max(
            (each.curve for each in estimates), key=lambda own: own["value"].max() - own["value"].min()
        )
        values, colour = on_axis(curve["value"]), style["color"]
        outcomes = estimates[0].outcomes.query("is_shown")
        outcomes = outcomes.iloc[thinned(len(outcomes))]
        seen, shares = on_axis(outcomes["value"]), outcomes["is_positive"].astype(float)
        ax.fill_between(values, curve["lower"], curve["upper"], color=colour, alpha=0.12, linewidth=0)
        ax.plot(values, curve["probability"], color=colour, label=None if group else "Model")
        if not group:
            style = {"color": GREY, "marker": "|" if shares.isin([0, 1]).all() else "o"}
        ax.plot(seen, shares, linestyle="", fillstyle="none", label=label(group) or "Outcomes", **style)
        for each in estimates:
            _mark(ax, each, values, colour if group else RED, is_named=not others)
    kind, column = first.curve["value"].dtype.kind, label(first.column)
    ax.set(xlabel=f"{column}, in days" if kind == "m" else column)
    ax.set(ylabel=f"Probability of {label(first.subject)}")
    if first.has_log_axis:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(lambda value, _: number(value))
    ax.margins(x=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if kind == "M":
        date_ticks(ax)
    return legend(ax, above=True)


def _mark(ax: Axes, found: "InversePrediction", values: pd.Series, colour: str, *, is_named: bool) -> None:
    """The interval is cut where the curve ends."""
    ends: Any = pd.Series([found.estimate, found.lower, found.upper], dtype=found.curve["value"].dtype)
    (estimate, *limits), first, last = on_axis(ends), values.min(), values.max()
    lower, upper = (
        edge if pd.isna(end) else min(max(end, first), last)
        for end, edge in zip(limits, (first, last), strict=True)
    )
    ax.plot([lower, upper], [found.probability] * 2, "|-", color=colour, linewidth=2, markersize=8)
    written = f"{estimate:%Y-%m-%d}" if isinstance(estimate, pd.Timestamp) else number(estimate)
    entry = f"{100 * found.probability:g}% at {written}, with {100 * found.level:g}% interval"
    shown = [estimate] if first <= estimate <= last else []
    ax.plot(shown, [found.probability] * len(shown), "o", color=colour, label=entry if is_named else None)
