"""Penalised fits: coefficient paths and the cross-validation curve."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from glassfit.arrays import FloatArray
from glassfit.messages import counted
from glassfit.results.plots.canvas import BLUE, COLOURS, GREEN, GREY, RED, axes, label, plain

_MOST_NAMED, _MOST_LINES = 12, 500
#: Yellow text cannot be read on white.
_INKS = COLOURS[:-1]
_RULES = {"min": ("least loss", RED), "1se": ("within one standard error", GREEN)}


def _alpha_axis(ax: Axes, alphas: FloatArray) -> None:
    """Logarithmic, with the penalty growing lighter to the right and room for 0."""
    positive = alphas[alphas > 0]
    if len(positive) == len(alphas):
        ax.set_xscale("log")
    elif len(positive):
        ax.set_xscale("symlog", linthresh=positive.min())
    ax.margins(x=0.02)
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("alpha (the penalty grows lighter to the right)")


def _spread_out(heights: FloatArray, gap: float) -> FloatArray:
    """Ascending heights in [0, 1], moved until they are `gap` apart."""
    steps = gap * np.arange(len(heights))
    pushed_up = np.maximum.accumulate(heights - steps)
    pushed_down = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    bases: FloatArray = np.clip((pushed_up + pushed_down) / 2, 0, 1 - steps.max(initial=0))
    return bases + steps


def plot_path(alphas: FloatArray, effects: FloatArray, names: list[str], scale: str, ax: Axes | None) -> Axes:
    """`effects` is alphas × names."""
    ax, order = axes(ax, (8.0, 4.8)), np.argsort(-alphas)
    sizes = np.abs(effects).max(axis=0)
    drawn = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), _MOST_LINES)]
    alphas, effects = alphas[order], effects[:, drawn][order]
    _alpha_axis(ax, alphas)
    ax.plot(alphas, np.zeros(len(alphas)), color=GREY, linewidth=0.6)
    others = [np.column_stack([alphas, line]) for line in effects.T[_MOST_NAMED:]]
    ax.add_collection(LineCollection(others, colors="#CCCCCC", linewidths=0.6, zorder=1))
    named = np.argsort(effects[-1, :_MOST_NAMED], kind="stable")
    marker = "o" if len(alphas) < 10 else ""
    for rank, j in enumerate(named):
        ax.plot(
            alphas, effects[:, j], color=_INKS[rank % len(_INKS)], marker=marker, label=label(names[drawn[j]])
        )
    ax.autoscale_view()
    low, high = ax.get_ylim()
    for rank, (j, height) in enumerate(
        zip(named, _spread_out((effects[-1, named] - low) / (high - low), 0.055), strict=True)
    ):
        ink = _INKS[rank % len(_INKS)]
        ax.annotate(
            label(names[drawn[j]]),
            (alphas[-1], effects[-1, j]),
            (1.04, height),
            textcoords="axes fraction",
            color=ink,
            va="center",
            fontsize="small",
            arrowprops={
                "arrowstyle": "-",
                "color": ink,
                "linewidth": 0.5,
                "linestyle": ":",
                "relpos": (0, 0.5),
            },
        )
    ax.set_ylabel(f"Change in {label(scale)}\nfor one standard deviation of the term")
    if (n_entering := np.count_nonzero(sizes)) > _MOST_NAMED:
        ax.set_title(f"The largest {_MOST_NAMED} of {n_entering:,} coefficients are named", fontsize="medium")
    return ax


def plot_validation(
    table: pd.DataFrame, choices: dict[str, float], chosen: float, loss_name: str, ax: Axes | None
) -> Axes:
    ax = axes(ax)
    alphas, loss, error = (table[name].to_numpy() for name in ("alpha", "loss", "std_error"))
    _alpha_axis(ax, alphas)
    ax.fill_between(alphas, loss - error, loss + error, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(
        alphas, loss, color=BLUE, marker=".", markersize=3, label="mean of the folds ± one standard error"
    )
    for rule, alpha in choices.items():
        (meaning, colour), n_terms = _RULES[rule], table["n_terms"].to_numpy()[alphas == alpha][0]
        text = f"{meaning}: alpha {alpha:.3g}, {counted(n_terms, 'term')}"
        is_chosen = alpha == chosen
        ax.axvline(
            alpha, color=colour, linestyle="-" if is_chosen else "--", label=text + is_chosen * " (chosen)"
        )
    ax.set_ylabel(f"Held-out {plain(loss_name)}")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize="small")
    return ax
