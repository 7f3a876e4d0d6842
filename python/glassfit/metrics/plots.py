"""Pictures of how good predictions are."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glassfit.metrics import ClassificationMetrics, RegressionMetrics, ThresholdChoice
from glassfit.results.plots.canvas import (
    BLUE,
    COLOURS,
    GREEN,
    GREY,
    ORANGE,
    RED,
    axes,
    label,
    legend,
    plain,
    slant,
    thinned,
)

_DASHES = ("-", "--", "-.", ":")
_MOST_CURVE_POINTS, _FEW_POINTS = 600, 150


def regression(metrics: RegressionMetrics, kind: str, ax: Axes | None) -> Axes:
    ax, name = axes(ax, (6, 4.2)), label(metrics.target_name)
    residual_title = f"Actual − predicted {name}"
    if kind == "histogram":
        ax.hist(metrics.residuals, bins=min(50, 5 + int(np.sqrt(len(metrics.actual)))), color=BLUE)
        ax.axvline(0, color=GREY)
        ax.set(xlabel=residual_title, ylabel="Rows")
        return ax
    shown = thinned(len(metrics.actual))
    heights = metrics.actual if kind == "actual" else metrics.residuals
    ax.plot(
        metrics.predicted[shown],
        heights[shown],
        "o",
        color=BLUE,
        alpha=0.4 if len(shown) > _FEW_POINTS else 0.8,
        markersize=3.5 if len(shown) > _FEW_POINTS else 5,
        markeredgewidth=0,
    )
    centre = float(metrics.predicted.mean())
    ax.axline(
        (centre, centre if kind == "actual" else 0), slope=int(kind == "actual"), color=GREY, linewidth=1
    )
    ax.set(xlabel=f"Predicted {name}", ylabel=f"Actual {name}" if kind == "actual" else residual_title)
    return ax


def classification(metrics: ClassificationMetrics, kind: str, name: str | None, ax: Axes | None) -> Axes:
    ax = axes(ax, (5.2, 4.6))
    if kind == "confusion":
        return _confusion(metrics, ax)
    earlier = len(ax.get_legend_handles_labels()[0])
    colour, dashes = COLOURS[earlier % len(COLOURS)], _DASHES[earlier % len(_DASHES)]
    if not earlier:
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    subject = label(metrics.subject)
    if kind == "roc" and metrics.roc is not None:
        curve = metrics.roc.iloc[thinned(len(metrics.roc), _MOST_CURVE_POINTS)]
        entry = f"AUC {metrics.auc:.3f}" + (f": {label(name)}" if name else "")
        ax.plot(curve["fpr"], curve["tpr"], dashes, color=colour, label=entry)
        ax.plot(metrics.fpr, metrics.tpr, "o", color=colour)
        ax.set(xlabel="False alarms, as a share of the other cases", ylabel=f"Share of {subject} caught")
        legend(ax, loc="lower right", title="A dot marks the threshold")
    else:
        table = metrics.calibration
        spread = [table["observed"] - table["lower"], table["upper"] - table["observed"]]
        entry = f"Brier {metrics.brier:.3f}" + (f": {label(name)}" if name else "")
        ax.errorbar(
            table["predicted"], table["observed"], spread, fmt=f"o{dashes}", color=colour, label=entry
        )
        about = "the likeliest class" if metrics.pos_label is None else subject
        ax.set(xlabel=f"Predicted probability of {about}", ylabel="Share that really was")
        legend(ax, loc="upper left")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _confusion(metrics: ClassificationMetrics, ax: Axes) -> Axes:
    counts = metrics.confusion.to_numpy()
    shares = counts / np.where(counts.any(axis=1), counts.sum(axis=1), 1)[:, None]
    edges = np.arange(len(counts) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    size = min(10, 80 / len(counts))
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(
            column,
            row,
            f"{counts[row, column]:,.0f}" if counts[row, column] >= 100 else f"{counts[row, column]:.3g}",
            ha="center",
            va="center",
            color=colour,
            size=size,
        )
    names = [label(name) for name in metrics.confusion.index]
    ax.set_xticks(range(len(names)), names, size=size, **slant(names, 40))
    ax.set_yticks(range(len(names)), names, size=size)
    ax.set(xlabel="Predicted", ylabel="Actual", ylim=(len(counts) - 0.5, -0.5))
    return ax


def costs(choice: ThresholdChoice, ax: Axes | None) -> Axes:
    ax = axes(ax)
    curve = choice.table.iloc[thinned(len(choice.table), _MOST_CURVE_POINTS)]
    ax.plot(curve["threshold"], curve["cost"], color=BLUE, drawstyle="steps-mid", label="Model")
    ax.axhline(choice.always_yes, color=ORANGE, linestyle="--", label="Always yes")
    ax.axhline(choice.always_no, color=GREEN, linestyle=":", label="Always no")
    ax.plot(
        choice.threshold, choice.cost, "o", color=RED, label=f"Least cost, at {max(choice.threshold, 0):.3g}"
    )
    ax.set(xlabel=plain(f"Threshold on the probability of {choice.subject}"), ylabel="Cost a case")
    ax.set_ylim(bottom=0)
    return legend(ax)
