"""The report's own pictures. They show groups of rows, and never rely on colour alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from glassfit.arrays import FloatArray
from glassfit.base.lifetimes import RiskTable
from glassfit.data.codings import Levels, Numbers
from glassfit.metrics import ClassificationMetrics
from glassfit.reporting.disclosure import FEWEST_SHOWN, bin_numbers
from glassfit.reporting.effects import Curve
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.grids import Grid, shown
from glassfit.results.plots.canvas import (
    BLUE,
    DASHES,
    GREY,
    axes,
    label,
    legend,
    sentence_case,
    series_style,
)

#: In inches: two fit side by side on a page, and one fits a phone.
SIZE = (4.5, 3.1)
_MOST_BINS, _MOST_CORNERS, _MOST_LINES = 20, 50, 4
#: The share of a picture's height that the data's density takes.
_DENSITY = 0.14
_DENSITY_COLOUR = "#b9c0c7"
_SURVIVAL_POINTS = 11
_LIFE_GROUPS = {1: ["All"], 2: ["Shorter", "Longer"], 3: ["Shortest", "Middle", "Longest"]}


def line_style(k: int) -> dict[str, Any]:
    return {"color": series_style(k)["color"], "linestyle": DASHES[k % len(DASHES)], "linewidth": 2}


def _percent(value: float, _: int) -> str:
    return f"{100 * value:.10g}%"


def _fix_margins(ax: Axes) -> None:
    """From the lengths of the labels, which takes half the time of matplotlib's measuring them."""
    figure, formatter = ax.figure.figure, ax.yaxis.get_major_formatter()
    longest = max(map(len, formatter.format_ticks(ax.get_yticks().tolist())), default=0)
    left, top = 0.15 + 0.088 * longest + 0.22 * bool(ax.get_ylabel()), 0.35 if ax.get_legend() else 0.08
    width, height = figure.get_size_inches()
    figure.set_layout_engine(None)
    ax.set_position((left / width, 0.5 / height, 1 - (left + 0.3) / width, 1 - (0.5 + top) / height))


def number_ticks(axis: Any, *, is_probability: bool = False) -> None:
    is_crowded = axis.axis_name == "x" and np.abs(axis.get_view_interval()).max() >= 1e4
    axis.set_major_locator(MaxNLocator(3 if is_crowded else 6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(_percent if is_probability else "{x:,.10g}")


def plot_curve(curve: Curve, named: list[int], classes: list[Any], ax: Axes, *, shows_density: bool) -> None:
    """`named` are the outputs that must be drawn."""
    scale, n_outputs = curve.scale, curve.values.shape[1]
    by_range = np.argsort(-np.ptp(curve.values, axis=0), kind="stable").tolist()
    drawn = named if curve.grid.scale == "labels" else list(dict.fromkeys(named + by_range))[:_MOST_LINES]
    # A class keeps its style from picture to picture.
    styles = {k: k if n_outputs <= _MOST_LINES else place for place, k in enumerate(sorted(drawn))}
    title = f"Chance of each {scale.target}" if n_outputs > 1 else scale.subjects[curve.outputs[0]]
    title = label(sentence_case(title.removeprefix("the ")), 38)
    draw = _plot_labels if curve.grid.scale == "labels" else _plot_numbers
    handles = draw(curve, styles, title, ax, shows_density=shows_density)
    if n_outputs > 1:
        names = [label(classes[k], 44 // len(styles) - 3) for k in styles]
        ax.legend(
            handles,
            names,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=4,
            frameon=False,
            fontsize="small",
            columnspacing=1,
        )
    _fix_margins(ax)


def _plot_numbers(
    curve: Curve, styles: dict[int, int], title: str, ax: Axes, *, shows_density: bool
) -> list[Any]:
    ax, grid, n_values = axes(ax, SIZE), curve.grid, len(curve.grid.values)
    places = column_axis(ax, grid)
    handles, bands = [], {k: np.array(curve.band(k))[:, :n_values] for k in styles}
    for k, style in styles.items():
        line: dict[str, Any] = line_style(style) | ({"marker": "o", "markersize": 4} if n_values <= 8 else {})
        ax.fill_between(places, *bands[k], color=line["color"], alpha=0.15, linewidth=0)
        handles += ax.plot(places, curve.values[:n_values, k], **line)
    low, high = np.min(list(bands.values())), np.max(list(bands.values()))
    low = 0.0 if curve.scale.is_probability or 0 < low < 0.3 * high else low
    span = (high - low) or abs(high) or 1.0
    number_ticks(ax.yaxis, is_probability=curve.scale.is_probability)
    ticks = ax.yaxis.get_major_locator().tick_values(low, low + span)
    ax.yaxis.set_major_locator(
        FixedLocator([t for t in ticks if low - 0.03 * span <= t <= low + 1.05 * span])
    )
    ax.set(ylabel=title, ylim=(low - (0.04 + 1.3 * _DENSITY * shows_density) * span, low + 1.05 * span))
    ax.grid(axis="y", color="#e6e9ec", linewidth=0.6)
    ax.set_axisbelow(True)
    if shows_density and grid.shares.any():
        half = 0.45 * np.diff(places).min()
        # One outline is far smaller and quicker than a rectangle for each bar.
        edges = np.column_stack([places - half, places + half]).ravel()
        heights = np.column_stack([_density(grid), 0 * places]).ravel()[:-1]
        ax.stairs(heights, edges, fill=True, color=_DENSITY_COLOUR, transform=ax.get_xaxis_transform())
        ax.set_xlim(edges[0], edges[-1])
    return handles


def _density(grid: Grid) -> FloatArray:
    """The length of each bar as a share of the picture. A bar of few rows is still visible."""
    return np.asarray(_DENSITY * np.maximum(grid.shares / grid.shares.max(), 0.06 * (grid.shares > 0)))


def column_axis(ax: Axes, grid: Grid) -> FloatArray:
    """Labels the horizontal axis for a column of numbers, and gives the places of the grid's values on it."""
    values, texts = grid.values, np.array(grid.texts)
    places = {"log": np.log10(np.abs(values) + (values == 0)), "rank": 1.0 * np.arange(len(values))}.get(
        grid.scale, values
    )
    most = int(np.clip(44 // (max(map(len, texts)) + 2), 2, 7))
    if (
        grid.scale == "linear"
        and isinstance(grid.schema.coding(grid.position), Numbers)
        and len(values) > most
    ):
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=not (values % 1).any())
        ticks = [t for t in locator.tick_values(values[0], values[-1]) if values[0] <= t <= values[-1]]
        ax.set_xticks(ticks, [shown(grid.schema, grid.position, t) for t in ticks])
    else:
        kept = np.arange(len(values))
        for digits in ((1, 2, 5), (1, 3), (1,)) if grid.scale == "log" else ():
            rounder = np.flatnonzero(np.isin(np.round(10 ** (places % 1), 6), digits))
            kept = rounder if len(kept) > most and len(rounder) > 1 else kept
        kept = kept[:: -(-len(kept) // most)]
        ax.set_xticks(places[kept], [label(text) for text in texts[kept]])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlabel(label(grid.name, 30) + {"log": " (log scale)", "rank": " (rank scale)"}.get(grid.scale, ""))
    return np.asarray(places)


def _plot_labels(
    curve: Curve, styles: dict[int, int], title: str, ax: Axes, *, shows_density: bool
) -> list[Any]:
    grid, coding = curve.grid, curve.grid.schema.coding(curve.grid.position)
    order = np.arange(len(grid.values))
    if isinstance(coding, Levels) and not coding.ordered and len(order) > 7:
        order = np.argsort(-curve.values[order, next(iter(styles))], kind="stable")
    ax, rows = axes(ax, (SIZE[0], max(1.0 + 0.22 * len(order), 2.0))), np.arange(len(order))
    handles = []
    for place, (k, style) in enumerate(styles.items()):
        heights, (lower, upper) = rows + 0.25 * (place - (len(styles) - 1) / 2), curve.band(k)
        ax.hlines(heights, lower[order], upper[order], color=series_style(style)["color"], linewidth=1.5)
        handles += ax.plot(curve.values[order, k], heights, linestyle="", **series_style(style))
    low, high = ax.get_xlim()
    low = 0.0 if curve.scale.is_probability else low
    number_ticks(ax.xaxis, is_probability=curve.scale.is_probability)
    ticks = ax.xaxis.get_major_locator().tick_values(low, high)
    ax.xaxis.set_major_locator(FixedLocator([t for t in ticks if low <= t <= high]))
    if shows_density:
        ax.barh(rows, _density(grid)[order], 0.6, color=_DENSITY_COLOUR, transform=ax.get_yaxis_transform())
    ax.set_yticks(rows, [label(grid.texts[k], 18) for k in order])
    room = (0.03 + 1.3 * _DENSITY * shows_density) * (high - low)
    ax.set(xlabel=title, xlim=(low - room, high), ylim=(len(rows) - 0.4, -0.6))
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#e6e9ec", linewidth=0.6)
    ax.set_axisbelow(True)
    return handles


def binned_outcomes(evaluation: Evaluation, ax: Axes) -> None:
    """For bins of rows with like predictions, what was predicted against what happened."""
    ax, (predicted, actual), weights = axes(ax, SIZE), evaluation.predicted_and_actual, evaluation.weights
    is_probability = evaluation.is_probability
    bins = bin_numbers(predicted, 10 if is_probability else _MOST_BINS)
    shares = weights / np.bincount(bins, weights)[bins]
    centres, means = np.bincount(bins, shares * predicted), np.bincount(bins, shares * actual)
    if not is_probability:
        spreads = np.sqrt(np.bincount(bins, shares * (actual - means[bins]) ** 2))
        ax.vlines(centres, means - spreads, means + spreads, color=BLUE, alpha=0.3, linewidth=4)
    ax.plot(centres, means, "o", color=BLUE)
    ax.axline((middle := float(centres.mean()), middle), slope=1, color=GREY, linewidth=1, linestyle="--")
    for axis in (ax.xaxis, ax.yaxis):
        number_ticks(axis, is_probability=is_probability)
    name = label(evaluation.response.name, 28)
    ax.set_xlabel("Chance that the model stated" if is_probability else f"Predicted {name}")
    ax.set_ylabel("How often it came true" if is_probability else f"Actual {name}")
    _fix_margins(ax)


def binned_curves(measures: ClassificationMetrics, evaluation: Evaluation) -> ClassificationMetrics:
    """Each step of a whole ROC curve is one row's class."""
    calibration = measures.calibration[measures.calibration["n"] >= FEWEST_SHOWN]
    if measures.roc is None or evaluation.response.classes is None:
        return replace(measures, calibration=calibration)
    scores = evaluation.outputs[:, evaluation.response.classes.tolist().index(measures.pos_label)]
    bins = bin_numbers(scores, _MOST_CORNERS)
    tops = [scores[bins == each].max() for each in range(bins.max(), -1, -1)]
    corners = np.searchsorted(-measures.roc["threshold"].to_numpy(), np.negative([*tops, -np.inf]))
    return replace(measures, calibration=calibration, roc=measures.roc.iloc[corners])


def survival_by_predicted_life(evaluation: Evaluation, ax: Axes) -> None:
    """At even times only, since each step of a whole curve is one unit's failure."""
    ax, lives, weights = axes(ax, SIZE), evaluation.lives, evaluation.weights
    times, groups = lives["time"], np.unique(bin_numbers(lives["life"], 3), return_inverse=True)[1]
    grid = np.linspace(min(times.min(), 0), float(f"{np.quantile(times, 0.95):.2g}"), _SURVIVAL_POINTS)
    for group, name in enumerate(_LIFE_GROUPS[groups.max() + 1]):
        own = groups == group
        curve = RiskTable.of(times[own], lives["ended"][own], weights[own])
        reached = grid[grid <= curve.times[-1]]
        surviving = np.r_[1, curve.survival][np.searchsorted(curve.times, reached, "right")]
        ax.plot(reached, surviving, marker=".", label=name, **line_style(group))
    number_ticks(ax.xaxis)
    number_ticks(ax.yaxis, is_probability=True)
    ax.set(xlabel=label(evaluation.response.name), ylabel="Share that lasted", ylim=(0, 1.02))
    legend(ax, above=True)
