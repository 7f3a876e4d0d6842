"""An additive model's curves and heat maps, in the user's units."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from glassfit.arrays import FloatArray, IntArray
from glassfit.data.codings import Dates, Durations
from glassfit.results.plots.canvas import COLOURS, GREY, axes, label, slant

if TYPE_CHECKING:
    from glassfit.models.additive.terms import Term

_PANEL_SIZE = (3.7, 2.9)
_MOST_LABELS = 15
#: A curve, and each side of a surface with slopes, is drawn in this many parts.
_CURVE_PARTS, _SURFACE_PARTS = 120, 40
#: The share of a curve's panel that the data's density takes, in this many bars.
_DENSITY_HEIGHT, _DENSITY_BARS = 0.16, 40


def plot_terms(terms: Sequence["Term"], ax: Axes | None) -> Axes:
    """`ax` shrinks to the first panel, and the others fill the rest of its place."""
    n_across = len(terms) if len(terms) <= 3 else 2 if len(terms) == 4 else 3
    n_down = math.ceil(len(terms) / n_across)
    size = (_PANEL_SIZE[0] * n_across, _PANEL_SIZE[1] * n_down) if len(terms) > 1 else (6.5, 4.2)
    panels = [ax := axes(ax, size)]
    if len(terms) > 1 and (place := ax.get_subplotspec()) is not None:
        grid = place.subgridspec(n_down, n_across)
        ax.set_subplotspec(grid[0])
        panels += [axes(ax.figure.add_subplot(grid[k])) for k in range(1, len(terms))]
    ends = [end for term in terms if len(term.columns) == 1 for end in term.extremes]
    low, high = min(ends, default=0.0), max(ends, default=0.0)
    margin = 0.15 * (high - low) or 1.0
    limits = low - margin - _DENSITY_HEIGHT * (high - low + 2 * margin), high + margin
    for position, (term, panel) in enumerate(zip(terms, panels, strict=False)):
        if len(term.columns) == 2:
            _heat_map(term, panel)
            continue
        handles = _curve(term, panel)
        panel.set_ylim(limits)
        if term.classes is not None and all(len(earlier.columns) == 2 for earlier in terms[:position]):
            panel.legend(handles, map(label, term.classes), frameon=False, fontsize="small")
    return ax


@dataclass(frozen=True)
class _Layout:
    """Where one column's bins lie along an axis. Missing values stand apart, after the others."""

    #: For each stretch of values that is drawn: its bin, and how far its two ends lie from the bin's start.
    bins: IntArray
    distances: FloatArray
    #: The edges between the stretches along the axis, which lie `shift` beyond the core's numbers.
    edges: FloatArray
    shift: float
    labels: list[str] | None
    missing_edges: FloatArray | None
    title: str
    has_dates: bool

    @classmethod
    def of(cls, term: "Term", side: int, n_parts: int = 1) -> "_Layout":
        """The range of a numeric column is also cut into `n_parts` equal parts."""
        position, thresholds, labels = term.columns[side], term.thresholds[side], term.labels(side)
        coding, title = term.schema.coding(position), label(term.schema.name(position))
        bins, shift = np.arange(term.weights.shape[side] - 1), 0.0
        if labels is None:
            assert thresholds is not None
            ends = np.nan_to_num(
                [term.schema.profile.min[position], term.schema.profile.max[position]], posinf=0, neginf=0
            )
            reach = 0.5 * max(1.0, abs(ends[0]) * 1e-3) * (ends[0] == ends[1])
            edges = np.linspace(ends[0] - reach, ends[1] + reach, n_parts + 1)
            edges = np.union1d(edges, thresholds[(edges[0] < thresholds) & (thresholds <= edges[-1])])
            if edges[-1] in thresholds and term.weights.take(-2, side).any():
                # The greatest value has a piece of its own, which needs a width.
                edges = np.append(edges, edges[-1] + 0.1 * np.ptp(edges))
            bins = np.searchsorted(thresholds, edges[:-1], side="right")
            distances = np.array([edges[:-1], edges[1:]]) - np.r_[edges[0], thresholds][bins]
            shift = date2num(np.datetime64(0, "D")) if isinstance(coding, Dates) else 0.0  # type: ignore[no-untyped-call]
            edges = edges + shift
            title += " (days)" * isinstance(coding, Durations)
        else:
            if len(bins) > _MOST_LABELS:
                counts = np.moveaxis(term.weights, side, 0).reshape(len(bins) + 1, -1).sum(axis=1)[:-1]
                title += f" (commonest {_MOST_LABELS} of {len(bins):,})"
                bins = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LABELS])
            edges, distances = np.arange(len(bins) + 1) - 0.5, np.zeros((2, len(bins)))
        beyond = np.array([0.3, 1.3]) if labels is not None else np.ptp(edges) * np.array([0.1, 0.18])
        names = None if labels is None else [label(_span(labels[k]), 18) for k in bins]
        missing_edges = edges[-1] + beyond if term.has_missing(side) else None
        return cls(
            bins,
            distances,
            edges.astype(np.float64),
            shift,
            names,
            missing_edges,
            title,
            isinstance(coding, Dates),
        )

    def mark(self, axis: Axis) -> None:
        axis.set_label_text(self.title)
        low, high = self.edges[[0, -1]]
        if self.labels is not None:
            ticks, names = np.arange(float(len(self.labels))), self.labels
        else:
            locator: Any = AutoDateLocator(minticks=2, maxticks=5) if self.has_dates else MaxNLocator(4)  # type: ignore[no-untyped-call]
            axis.set_major_locator(locator)
            if self.has_dates:
                axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
            if self.missing_edges is None:
                return
            axis.set_view_interval(low, high, ignore=True)
            ticks = np.array([tick for tick in locator() if low <= tick <= high - 0.08 * (high - low)])
            formatter = axis.get_major_formatter()
            names = (
                [f"{tick:,.10g}" for tick in ticks]
                if not self.has_dates
                else formatter.format_ticks(ticks.tolist())
            )
        if self.missing_edges is not None:
            ticks, names = np.append(ticks, self.missing_edges.mean()), [*names, "missing"]
        style = slant(names, 22) if isinstance(axis, XAxis) and self.labels is not None else {}
        axis.set_ticks(ticks, names, fontsize="small" if len(names) > 8 else None, **style)

    @property
    def limits(self) -> tuple[float, float]:
        return self.edges[0], (self.edges if self.missing_edges is None else self.missing_edges)[-1]

    def stretches(self) -> list[tuple[IntArray, FloatArray, FloatArray]]:
        """The bins, the distances to their middles and the edges: of the values, and of any missing ones."""
        missing = [] if self.missing_edges is None else [(np.array([-1]), np.zeros(1), self.missing_edges)]
        return [(self.bins, self.distances.mean(axis=0), self.edges), *missing]


def _span(labels: list[object]) -> object:
    return labels[0] if len(labels) == 1 else f"{labels[0]} to {labels[-1]}"


def _curve(term: "Term", ax: Axes) -> list[Any]:
    layout, handles, band = _Layout.of(term, 0, _CURVE_PARTS), [], term.band
    ax.axhline(0, color=GREY, linewidth=0.6)
    assert band is not None
    for score, (values, low, high) in enumerate(zip(term.values, *band, strict=True)):
        colour, nudge = COLOURS[score % len(COLOURS)], 0.5 * ((score + 0.5) / len(term.values) - 0.5)
        for bins, _, edges in layout.stretches():
            if layout.labels is not None or bins[0] < 0:
                places = edges[:-1] + np.diff(edges) * (0.5 + nudge)
                errors = np.array([values - low, high - values])[:, bins].clip(0)
                handle: Any = ax.errorbar(places, values[bins], errors, fmt="o", color=colour, markersize=4)
            else:
                places = np.repeat(edges, 2)[1:-1]
                heights = term.effects([np.repeat(bins, 2)], [layout.distances.T.ravel()])[score]
                centres = _histogram(term, layout)[0]
                centres = (centres[:-1] + centres[1:]) / 2
                effect, *ends = term.curve(centres - layout.shift)[:, score]
                lower, upper = (heights + np.interp(places, centres, end - effect) for end in ends)
                ax.fill_between(places, lower, upper, color=colour, alpha=0.22, linewidth=0)
                [handle] = ax.plot(places, heights, color=colour, linewidth=1.6)
        handles.append(handle)
    _density(term, layout, ax)
    layout.mark(ax.xaxis)
    ax.set_xlim(layout.limits)
    ax.set_ylabel(_effect_name(term), fontsize="small")
    return handles


def _histogram(term: "Term", layout: _Layout) -> tuple[FloatArray, FloatArray]:
    """The edges of a numeric column's fine bins along the axis, and the training rows in each."""
    thresholds, counts = term.histogram
    assert thresholds is not None
    return np.r_[layout.edges[0], thresholds + layout.shift, layout.edges[-1]].clip(
        *layout.edges[[0, -1]]
    ), counts[:-1]


def _density(term: "Term", layout: _Layout, ax: Axes) -> None:
    """Bars of the training rows along the foot of the panel, on no scale."""
    edges, counts = layout.edges, term.weights[layout.bins]
    if layout.labels is None:
        fine, counts = _histogram(term, layout)
        edges = np.linspace(edges[0], edges[-1], min(_DENSITY_BARS, len(counts)) + 1)
        counts = np.diff(np.r_[0, np.interp(edges[1:], fine, np.r_[0, counts.cumsum()])])
    lefts, widths = edges[:-1], np.diff(edges)
    if layout.missing_edges is not None:
        lefts, widths = np.r_[lefts, layout.missing_edges[0]], np.r_[widths, np.diff(layout.missing_edges)]
        counts = np.r_[counts, term.weights[-1]]
    heights = 0.85 * _DENSITY_HEIGHT * counts / counts.max()
    ax.bar(
        lefts + widths / 2, heights, 0.85 * widths, color=GREY, alpha=0.35, transform=ax.get_xaxis_transform()
    )


def _heat_map(term: "Term", ax: Axes) -> None:
    across, up = (_Layout.of(term, side, _SURFACE_PARTS if term.slopes.any() else 1) for side in (0, 1))
    score = int((np.abs(term.values) * term.weights).sum(axis=(1, 2)).argmax())
    reach = max(map(abs, term.extremes)) or 1.0
    for x_bins, x_distances, x_edges in across.stretches():
        for y_bins, y_distances, y_edges in up.stretches():
            values = term.effects(np.ix_(x_bins, y_bins), np.ix_(x_distances, y_distances))[score]
            mesh = ax.pcolormesh(
                x_edges, y_edges, values.T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
            )
            (rows, xs), (columns, ys) = _middles(x_bins, x_edges), _middles(y_bins, y_edges)
            weights = term.weights[np.ix_(rows, columns)] / term.weights.max()
            areas = 3000 / max(int(np.count_nonzero(term.weights)), 60) * weights
            places = np.meshgrid(xs, ys, indexing="ij")
            ax.scatter(*places, areas, color="black", alpha=0.45, linewidths=0, rasterized=True)
    across.mark(ax.xaxis)
    up.mark(ax.yaxis)
    ax.set(xlim=across.limits, ylim=up.limits)
    of_class = "" if term.classes is None else f"\n= {label(term.classes[score])}"
    scale = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    scale.set_label(_effect_name(term) + of_class, fontsize="small")


def _middles(bins: IntArray, edges: FloatArray) -> tuple[IntArray, FloatArray]:
    """The different bins among some stretches, and the middle of each."""
    distinct, firsts = np.unique(bins, return_index=True)
    return distinct, (edges[firsts] + edges[np.append(firsts[1:], len(bins))]) / 2


def _effect_name(term: "Term") -> str:
    name = label(term.output_name)
    return f"effect on\n{name}" if len(name) > 20 else f"effect on {name}"
