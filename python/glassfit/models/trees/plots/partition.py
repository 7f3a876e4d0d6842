"""A tree's prediction over the plane of two columns."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.ticker import FuncFormatter, MaxNLocator

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, VectorLike
from glassfit.data.codings import Levels, Numbers
from glassfit.data.schema import Schema
from glassfit.data.vectors import read_vector
from glassfit.models.trees.nodes import Nodes
from glassfit.results.plots.canvas import axes, label
from glassfit.results.plots.outcomes import SCALE, Outcomes

#: With more thresholds than this in a column, an even grid stands in for them.
_MOST_CELLS = 200
_MOST_LEVEL_TICKS = 25


def draw_partition(
    nodes: Nodes,
    outcomes: Outcomes,
    columns: tuple[int, int],
    points: _core.Table | None,
    y: VectorLike,
    ax: Axes | None,
) -> Axes:
    ax, edges = axes(ax, (7.0, 5.0)), [_edges(nodes, column) for column in columns]
    grid = _average(
        nodes, outcomes.values, {j: (e[:-1] + e[1:]) / 2 for j, e in zip(columns, edges, strict=True)}
    )
    scale: Colormap
    if outcomes.classes is not None and outcomes.positive is None:
        shown, scale = grid.argmax(axis=-1), ListedColormap(outcomes.class_colours())
        norm = Normalize(-0.5, len(outcomes.classes) - 0.5)
        ax.pcolormesh(*edges, shown.T, cmap=scale, norm=norm, alpha=0.45)
        outcomes.add_legend(ax)
    else:
        shown, scale = grid[..., outcomes.positive or 0], SCALE
        norm = Normalize() if outcomes.classes is None else Normalize(0, 1)
        mesh = ax.pcolormesh(*edges, shown.T, cmap=scale, norm=norm)
        quantity = "predicted" if outcomes.classes is None else "probability of"
        ax.figure.colorbar(mesh, ax=ax, label=f"{quantity} {label(outcomes.subject)}")
    ax.add_collection(LineCollection(_borders(grid, *edges), colors="#333333", linewidths=0.6))
    if points is not None:
        colours = "#333333" if y is None else scale(norm(_targets(y, outcomes, points.n_rows)))
        cells = [_jittered(nodes.schema, points, column) for column in columns]
        ax.scatter(cells[0], cells[1], s=14, color=colours, edgecolors="#333333", linewidths=0.4)
    for axis, column in zip((ax.xaxis, ax.yaxis), columns, strict=True):
        _label_axis(axis, nodes.schema, column)
    has_others = not np.isin(nodes.column, [-1, *columns]).all()
    ax.set_title(
        f"Tree of {label(outcomes.subject)}{', averaged over other columns' * has_others}", loc="left"
    )
    return ax


def _edges(nodes: Nodes, column: int) -> FloatArray:
    coding, profile = nodes.schema.coding(column), nodes.schema.profile
    if isinstance(coding, Levels):
        return np.arange(-0.5, max(len(coding.labels), 1), dtype=np.float64)
    low, high = (
        (profile.min[column], profile.max[column]) if profile.min[column] <= profile.max[column] else (0, 0)
    )
    margin = 0.03 * (high - low) or 0.5 * max(abs(low), 1)
    thresholds = np.unique(nodes.threshold[(nodes.column == column) & np.isfinite(nodes.threshold)])
    if len(thresholds) > _MOST_CELLS:
        thresholds = np.linspace(low, high, _MOST_CELLS)
    return np.array([low - margin, *thresholds, high + margin], dtype=np.float64)


def _average(nodes: Nodes, values: FloatArray, centres: dict[int, FloatArray]) -> FloatArray:
    """Cells × cells × outputs. At a split on another column, both sides count by their sizes."""
    grid = np.zeros((*map(len, centres.values()), values.shape[1]))
    pending = [(0, 1.0, {column: np.arange(len(cells)) for column, cells in centres.items()})]
    while pending:
        node, share, reached = pending.pop()
        left, column = int(nodes.left[node]), int(nodes.column[node])
        if left < 0:
            grid[np.ix_(*reached.values())] += share * values[node]
        elif column in centres:
            goes_left = nodes.goes_left(node, centres[column][reached[column]])
            sides = (left, reached[column][goes_left]), (left + 1, reached[column][~goes_left])
            pending += [(child, share, reached | {column: cells}) for child, cells in sides if len(cells)]
        else:
            pending += [
                (child, share * nodes.weight[child] / nodes.weight[node], reached)
                for child in (left, left + 1)
            ]
    return grid


def _borders(grid: FloatArray, xs: FloatArray, ys: FloatArray) -> list[list[tuple[float, float]]]:
    """The sides that cells of different predictions share."""
    upright, flat = (np.argwhere(np.diff(grid, axis=axis).any(axis=-1)) for axis in (0, 1))
    return [[(xs[i + 1], ys[j]), (xs[i + 1], ys[j + 1])] for i, j in upright] + [
        [(xs[i], ys[j + 1]), (xs[i + 1], ys[j + 1])] for i, j in flat
    ]


def _targets(y: VectorLike, outcomes: Outcomes, n_rows: int) -> AnyArray:
    """On the scale that colours the cells."""
    targets = read_vector(y, "y", n_rows, None)
    if outcomes.classes is None:
        return targets.to_numpy(dtype=np.float64)
    codes = pd.Index(outcomes.classes).get_indexer(pd.Index(targets))
    return np.where(codes < 0, np.nan, codes if outcomes.positive is None else codes == outcomes.positive)


def _jittered(schema: Schema, points: _core.Table, column: int) -> FloatArray:
    spread = 0.3 * isinstance(schema.coding(column), Levels)
    return points.column(column) + np.random.default_rng(column).uniform(-spread, spread, points.n_rows)


def _label_axis(axis: Axis, schema: Schema, column: int) -> None:
    coding = schema.coding(column)
    axis.set_label_text(label(schema.name(column)))
    if isinstance(coding, Levels):
        codes = range(0, len(coding.labels), len(coding.labels) // _MOST_LEVEL_TICKS + 1)
        axis.set_ticks(codes, [label(coding.labels[code]) for code in codes])
    elif not isinstance(coding, Numbers):
        axis.set_major_locator(MaxNLocator(5, integer=True))
        axis.set_major_formatter(FuncFormatter(lambda value, _: schema.show(column, value)))
    if not isinstance(coding, Numbers) and axis is axis.axes.xaxis:
        for text in axis.get_ticklabels():
            text.set(rotation=30, horizontalalignment="right")
