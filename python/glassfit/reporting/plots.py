"""Pictures of groups of rows, in place of those that draw each row."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from scipy.interpolate import make_interp_spline

from glassfit.analysis.effects.dependence import PartialDependence
from glassfit.data.codings import LeftOut, Levels
from glassfit.data.schema import Schema
from glassfit.metrics import ClassificationMetrics
from glassfit.reporting.disclosure import FEWEST_SHOWN, bin_numbers, is_small_count
from glassfit.reporting.evaluation import Evaluation
from glassfit.results.plots.canvas import BLUE, GREY, axes, label

_MOST_BINS, _MOST_CORNERS, _CURVE_POINTS = 20, 50, 61


def binned_regression(evaluation: Evaluation, kind: str, ax: Axes) -> None:
    """For each bin of predictions, the mean and spread of the ``"actual"`` values or ``"residuals"``."""
    ax, name, predicted = axes(ax, (6, 4.2)), label(evaluation.response.name), evaluation.outputs
    heights = evaluation.response.target - predicted * (kind == "residuals")
    bins = bin_numbers(predicted, _MOST_BINS)
    shares = evaluation.weights / np.bincount(bins, evaluation.weights)[bins]
    centres, means = np.bincount(bins, shares * predicted), np.bincount(bins, shares * heights)
    spreads = np.sqrt(np.bincount(bins, shares * (heights - means[bins]) ** 2))
    ax.errorbar(centres, means, spreads, fmt="o", color=BLUE, ecolor=(BLUE, 0.3), elinewidth=5)
    is_actual, middle = kind == "actual", float(centres.mean())
    ax.axline((middle, middle * is_actual), slope=int(is_actual), color=GREY, linewidth=1)
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}" if is_actual else f"Actual − predicted {name}")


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


def disclosed_dependence(result: PartialDependence, schema: Schema) -> PartialDependence | None:
    """At the labels that `schema` shows, or at even steps in place of the rows' own values."""
    position = schema.position(result.column)
    coding = schema.coding(position)
    if isinstance(coding, LeftOut):
        return None
    if isinstance(coding, Levels):
        kept = np.array(coding.index.find(result.grid)) >= 0
        grid = result.grid[kept]
        return replace(result, grid=grid, individual=result.individual[:, kept]) if len(grid) else None
    if is_small_count(schema, position):
        return result
    tried = schema.encode_column(result.grid, position)
    steps = np.linspace(schema.profile.min[position], schema.profile.max[position], _CURVE_POINTS)
    if len(steps := np.unique(steps[(steps >= tried[0]) & (steps <= tried[-1])])) < 2:
        return None
    curves = make_interp_spline(tried, result.individual, k=1, axis=1)(steps)
    return replace(result, grid=coding.decode(steps), individual=curves)
