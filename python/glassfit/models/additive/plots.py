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
    curves = [term.values[:, term.weights > 0] for term in terms if len(term.columns) == 1]
    low, high = min((c.min() for c in curves), default=0.0), max((c.max() for c in curves), default=0.0)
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

    #: The bins of values that are drawn, and the edges between them.
    bins: IntArray
    edges: FloatArray
    labels: list[str] | None
    missing_edges: FloatArray | None
    title: str
    has_dates: bool

    @classmethod
    def of(cls, term: "Term", side: int) -> "_Layout":
        position, thresholds, labels = term.columns[side], term.thresholds[side], term.labels(side)
        coding, title = term.schema.coding(position), label(term.schema.name(position))
        bins = np.arange(term.weights.shape[side] - 1)
        if labels is None:
            assert thresholds is not None
            ends = np.nan_to_num(
                [term.schema.profile.min[position], term.schema.profile.max[position]], posinf=0, neginf=0
            )
            reach = 0.5 * max(1.0, abs(ends[0]) * 1e-3) * (ends[0] == ends[1])
            edges = np.r_[ends[0] - reach, thresholds, ends[1] + reach]
            edges += date2num(np.datetime64(0, "D")) if isinstance(coding, Dates) else 0  # type: ignore[no-untyped-call]
            title += " (days)" * isinstance(coding, Durations)
        else:
            if len(bins) > _MOST_LABELS:
                counts = np.moveaxis(term.weights, side, 0).reshape(len(bins) + 1, -1).sum(axis=1)[:-1]
                title += f" (commonest {_MOST_LABELS} of {len(bins):,})"
                bins = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LABELS])
            edges = np.arange(len(bins) + 1) - 0.5
        beyond = np.array([0.3, 1.3]) if labels is not None else np.ptp(edges) * np.array([0.1, 0.18])
        names = None if labels is None else [label(labels[k], 18) for k in bins]
        missing_edges = edges[-1] + beyond if term.has_missing(side) else None
        return cls(bins, edges, names, missing_edges, title, isinstance(coding, Dates))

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

    def stretches(self) -> list[tuple[IntArray, FloatArray]]:
        missing = [] if self.missing_edges is None else [(np.array([-1]), self.missing_edges)]
        return [(self.bins, self.edges), *missing]


def _curve(term: "Term", ax: Axes) -> list[Any]:
    layout, handles = _Layout.of(term, 0), []
    ax.axhline(0, color=GREY, linewidth=0.6)
    assert term.band is not None
    for score, (values, low, high) in enumerate(zip(term.values, *term.band, strict=True)):
        colour, nudge = COLOURS[score % len(COLOURS)], 0.5 * ((score + 0.5) / len(term.values) - 0.5)
        for bins, edges in layout.stretches():
            if layout.labels is not None or bins[0] < 0:
                places = edges[:-1] + np.diff(edges) * (0.5 + nudge)
                errors = np.array([values - low, high - values])[:, bins]
                handle: Any = ax.errorbar(places, values[bins], errors, fmt="o", color=colour, markersize=4)
            else:
                ax.stairs(
                    high[bins], edges, baseline=low[bins], fill=True, color=colour, alpha=0.22, linewidth=0
                )
                handle = ax.stairs(values[bins], edges, baseline=None, color=colour, linewidth=1.6)
        handles.append(handle)
    _density(term, layout, ax)
    layout.mark(ax.xaxis)
    ax.set_xlim(layout.limits)
    ax.set_ylabel(_effect_name(term), fontsize="small")
    return handles


def _density(term: "Term", layout: _Layout, ax: Axes) -> None:
    """Bars of the training rows along the foot of the panel, on no scale."""
    edges, counts = layout.edges, term.weights[layout.bins]
    if layout.labels is None and len(counts) > _DENSITY_BARS:
        even = np.linspace(edges[0], edges[-1], _DENSITY_BARS + 1)
        edges, counts = even, np.diff(np.interp(even, edges, np.r_[0, counts.cumsum()]))
    lefts, widths = edges[:-1], np.diff(edges)
    if layout.missing_edges is not None:
        lefts, widths = np.r_[lefts, layout.missing_edges[0]], np.r_[widths, np.diff(layout.missing_edges)]
        counts = np.r_[counts, term.weights[-1]]
    heights = 0.85 * _DENSITY_HEIGHT * counts / counts.max()
    ax.bar(
        lefts + widths / 2, heights, 0.85 * widths, color=GREY, alpha=0.35, transform=ax.get_xaxis_transform()
    )


def _heat_map(term: "Term", ax: Axes) -> None:
    across, up = _Layout.of(term, 0), _Layout.of(term, 1)
    score = int((np.abs(term.values) * term.weights).sum(axis=(1, 2)).argmax())
    values, is_seen = term.values[score], term.weights > 0
    reach = np.abs(values[is_seen]).max() or 1.0
    for x_bins, x_edges in across.stretches():
        for y_bins, y_edges in up.stretches():
            cells = np.ix_(x_bins, y_bins)
            mesh = ax.pcolormesh(
                x_edges, y_edges, values[cells].T, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True
            )
            xs, ys = np.meshgrid(
                *((edges[:-1] + edges[1:]) / 2 for edges in (x_edges, y_edges)), indexing="ij"
            )
            areas = 3000 / max(is_seen.sum(), 60) * term.weights[cells] / term.weights.max()
            ax.scatter(xs, ys, areas, color="black", alpha=0.45, linewidths=0, rasterized=True)
    across.mark(ax.xaxis)
    up.mark(ax.yaxis)
    ax.set(xlim=across.limits, ylim=up.limits)
    of_class = "" if term.classes is None else f"\n= {label(term.classes[score])}"
    scale = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    scale.set_label(_effect_name(term) + of_class, fontsize="small")


def _effect_name(term: "Term") -> str:
    name = label(term.output_name)
    return f"effect on\n{name}" if len(name) > 20 else f"effect on {name}"
