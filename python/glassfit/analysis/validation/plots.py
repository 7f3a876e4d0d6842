"""Pictures of held-out scores."""

from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from glassfit.analysis.validation.folds import Score
from glassfit.arrays import FloatArray
from glassfit.results.plots.canvas import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    axes,
    label,
    legend,
    named_rows,
    plain,
    sentence_case,
    thinned,
)
from glassfit.results.plots.coefficients import PER_DEVIATION, plot_coefficients
from glassfit.results.text import number, settings_text

if TYPE_CHECKING:
    from glassfit.analysis.validation.bootstrap import Bootstrap
    from glassfit.analysis.validation.curves import Curve
    from glassfit.analysis.validation.tuning import Tuning

_MOST_SETTINGS = 25


def score_title(scoring: str) -> str:
    return plain(f"{sentence_case(scoring)} (higher is better)")


def fold_scores(scores: dict[str, Score], scoring: str, ax: Axes | None) -> Axes:
    ax = named_rows(ax, list(scores))
    for row, score in enumerate(scores.values()):
        first, values = row == 0, score.by_fold
        ax.plot(
            values,
            np.full(len(values), row),
            "|",
            color=GREY,
            markersize=12,
            label="A fold" if first else None,
        )
        entry = "Pooled ± standard error" if first else None
        ax.errorbar(score.value, row, xerr=np.nan_to_num(score.std_error), fmt="o", color=BLUE, label=entry)
    ax.set_xlabel(score_title(scoring))
    return legend(ax, above=True)


def settings(tuning: "Tuning", ax: Axes | None) -> Axes:
    table = tuning.table.nlargest(_MOST_SETTINGS, "score").sort_index()
    ax = named_rows(
        ax, [settings_text(row) for row in table.drop(columns=["score", "std_error"]).to_dict("records")]
    )
    ax.errorbar(
        table["score"],
        range(len(table)),
        xerr=table["std_error"].fillna(0),
        fmt="o",
        color=BLUE,
        label="Setting",
    )
    ax.axvline(tuning.score, color=RED, linestyle="--", label="Expected of the choice")
    ax.set_xlabel(score_title(tuning.outer.scoring))
    return legend(ax, above=True)


def curve(result: "Curve", ax: Axes | None) -> Axes:
    ax, table = axes(ax), result.table
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in result.values):
        table = table.sort_index()
        places = table.index.to_numpy(dtype=float)
        positive = places[places > 0]
        if places[0] >= 0 and len(positive) and positive[-1] / positive[0] >= 30:
            ax.set_xscale("symlog", linthresh=positive[0])
            ax.xaxis.set_major_formatter("{x:g}")
    else:
        places = np.arange(len(table), dtype=float)
        ax.set_xticks(places, [label(value) for value in result.values])
    ax.plot(places, table["train_score"], "s--", color=ORANGE, label="Training rows")
    ax.errorbar(
        places, table["score"], table["std_error"].fillna(0), fmt="o-", color=BLUE, label="Unseen rows"
    )
    ax.axhline(result.null_score, color=GREY, linestyle=":", label="Null model")
    ax.set(xlabel=plain(result.name), ylabel=score_title(result.scoring))
    return legend(ax, above=True)


def coverage(errors: FloatArray, levels: FloatArray, target_name: str, ax: Axes | None) -> Axes:
    ax, shown = axes(ax), thinned(len(errors))
    ax.plot(errors[shown], levels[shown], color=BLUE, drawstyle="steps-post")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlabel=f"Distance from the prediction of {label(target_name)}",
        ylabel="Unseen rows within it",
        ylim=(0, 1),
    )
    return ax


def resamples(result: "Bootstrap", steps: dict[str, float], ax: Axes | None) -> Axes:
    """A histogram of one quantity, or the intervals of several, each times its entry in `steps`."""
    table, interval = result.table, result.span
    if result.quantity == "coefficients" and len(table) > 1:
        table = table.iloc[1:]  # The intercept would dwarf the others.
    if len(table) > 1:
        effects = table.mul([steps.get(name, 1.0) for name in table.index], axis="index")
        effects = effects.rename({name: f"{name} (+{number(step, 3)})" for name, step in steps.items()})
        title = f"{sentence_case(result.quantity)}, with {interval}"
        return plot_coefficients(effects, f"{title}\n{PER_DEVIATION}" if steps else title, ax)
    ax, (estimate, _, lower, upper, *_) = axes(ax), table.iloc[0]
    ax.hist(result.samples[table.index[0]].dropna(), bins=30, color=BLUE)
    ax.axvspan(
        lower,
        upper,
        color=GREY,
        alpha=0.2,
        zorder=0,
        label=sentence_case(interval.removesuffix("s") if result.is_interval else interval),
    )
    ax.axvline(estimate, color=RED, label="Estimate")
    ax.set(xlabel=label(table.index[0]), ylabel="Resamples")
    return legend(ax, above=True)
