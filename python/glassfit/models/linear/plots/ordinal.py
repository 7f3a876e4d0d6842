"""The classes of an ordinal model along its score."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.base.predictors import OrdinalPredictor
from glassfit.results.plots.canvas import RED, axes, label, legend

_MARGIN = 2.5
_MOST_NAMED = 12


def plot_probabilities(predictor: OrdinalPredictor, order: AnyArray, name: str, ax: Axes | None) -> Axes:
    ax, thresholds = axes(ax, (6.5, 4.2)), predictor.thresholds
    scores = np.linspace(thresholds[0] - _MARGIN, thresholds[-1] + _MARGIN, 200)
    chances = predictor.probabilities(scores[:, None], _core.Runner(1))[:, predictor.order]
    bands = ax.stackplot(scores, chances.T, colors=colormaps["cividis"](np.linspace(0.1, 1, len(order))))
    average = ax.axvline(float(predictor.coefficients[0] @ predictor.design.means), color=RED, linestyle="--")
    ax.set(xlabel="Score", ylabel=f"Probability of each {label(name)}", xlim=scores[[0, -1]], ylim=(0, 1))
    named = np.unique(np.linspace(0, len(order) - 1, _MOST_NAMED).round().astype(np.intp)).tolist()
    handles, labels = [bands[k] for k in named], [label(order[k], 24) for k in named]
    return legend(ax, above=True, handles=[*handles, average], labels=[*labels, "An average row"])
