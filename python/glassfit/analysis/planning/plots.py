"""Power against runs, and prediction variance over the region."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from glassfit.analysis.planning.factors import Factor
from glassfit.messages import ParameterError, joined, written
from glassfit.results.plots.canvas import BLUE, COLOURS, GREY, axes, label, legend, plain
from glassfit.rules import one_of

if TYPE_CHECKING:
    from glassfit.analysis.planning.plan import Plan
    from glassfit.analysis.planning.power import Power

_VARIANCE = "Prediction variance / noise variance"


def power_curves(found: Sequence["Power"], marked: int, target: float | None, ax: Axes | None) -> Axes:
    """Terms whose curves coincide share one. The weakest terms are drawn."""
    powers = pd.DataFrame({each.n_runs: each.table["power"] for each in found}).sort_index(axis=1)
    ax, curves = axes(ax), dict[str, list[str]]()
    for term in powers[marked].sort_values(kind="stable").index:
        alike = (other for other in curves if (powers.loc[other] - powers.loc[term]).abs().max() < 0.01)
        curves.setdefault(next(alike, term), []).append(term)
    lines = [
        ax.plot(powers.columns, powers.loc[term], "o-", color=colour, markersize=3)[0]
        for term, colour in zip(curves, COLOURS, strict=False)
    ]
    ax.axvline(marked, color=GREY, linestyle=":")
    ax.annotate(f"{marked:,} runs", (marked, 0.02), (4, 0), textcoords="offset points", color=GREY)
    if target is not None:
        ax.axhline(target, color=GREY, linestyle=":")
    ax.set(xlabel="Runs", ylabel="Power", ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    names = [label(joined(terms), 50) for terms in curves.values()][: len(lines)]
    title = f"The {len(lines)} weakest of {len(curves)}" if len(curves) > len(lines) else None
    return legend(ax, handles=lines, labels=names, title=title, loc="lower right")


def variance_fractions(plan: "Plan", ax: Axes | None) -> Axes:
    ax, fractions = axes(ax), np.linspace(0, 1, 201)
    variances = plan.prediction_variance(plan._region.sample(10_000))
    ax.plot(fractions, np.quantile(variances, fractions), color=BLUE, label="Prediction variance")
    ax.axhline(average := plan.average_variance, color=GREY, linestyle=":", label=f"Average, {average:.3g}")
    ax.set(xlabel="Fraction of the region with less", ylabel=_VARIANCE, xlim=(0, 1), ylim=(0, None))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return legend(ax, loc="upper left")


def variance_over(plan: "Plan", over: str | Sequence[str], at: Any, ax: Axes | None) -> Axes:
    factors, names = plan._region.factors, [over] if isinstance(over, str) else list(over)
    if not 1 <= len(set(names)) == len(names) <= 2:
        raise ParameterError("over", f"must be one factor or two, but it is {over!r}.")
    for parameter, name in [*(("over", name) for name in names), *(("at", name) for name in at or ())]:
        one_of(*factors).check(parameter, name)
    shown = sorted((factors[name] for name in names), key=lambda factor: not factor.is_range)
    middles = {n: f.settings(3)[1] if f.is_range else f.values[0] for n, f in factors.items()} | dict(
        at or {}
    )
    held = {name: value for name, value in middles.items() if name not in names}
    settings = [factor.settings(101) for factor in shown]
    grid = (
        pd.MultiIndex.from_product(settings, names=[f.name for f in shown])
        .to_frame(index=False)
        .assign(**held)
    )
    variances = np.where(plan._region.allows(grid), plan.prediction_variance(grid), np.nan)
    variances, ax = variances.reshape(len(settings[0]), -1), axes(ax)
    if shown[-1].is_range and len(shown) == 2:
        filled = ax.contourf(*settings, variances.T, 12, cmap="Blues")
        ax.figure.colorbar(filled, ax=ax, label=_VARIANCE)
        counts = plan.all_runs.groupby([factor.name for factor in shown]).size()
        x, y = (counts.index.get_level_values(level) for level in (0, 1))
        ax.scatter(x, y, s=25 * counts, c="black", edgecolors="white", clip_on=False, zorder=3)
        ax.set_ylabel(label(shown[1].name))
    else:
        _draw_lines(ax, shown, settings, variances)
    ax.set_xlabel(label(shown[0].name))
    where = joined(f"{label(name)} = {label(written(value))}" for name, value in held.items())
    ax.set_title(f"At {where}" if held else "", loc="left", fontsize="small", wrap=True)
    return ax


def _draw_lines(ax: Axes, shown: list[Factor], settings: list[Any], variances: Any) -> None:
    places = settings[0] if shown[0].is_range else [plain(written(each)) for each in settings[0].tolist()]
    ax.set_prop_cycle(color=COLOURS)
    lines = ax.plot(places, variances, "-" if shown[0].is_range else "o")
    ax.set(ylabel=_VARIANCE, ylim=(0, 1.1 * np.nanmax(variances, initial=1e-9)))
    if len(shown) == 2:
        legend(
            ax,
            handles=lines,
            labels=[label(written(each)) for each in settings[1].tolist()],
            title=label(shown[1].name),
        )
