"""Survival curves, probability plots, life against stress, and drifting hazard ratios."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.lifetimes import RiskTable
from glassfit.data.codings import Levels, Numbers
from glassfit.data.response import Response
from glassfit.messages import ParameterError, held_warnings
from glassfit.results.plots.canvas import BLUE, COLOURS, GREY, axes, label, legend, thinned
from glassfit.results.text import number

if TYPE_CHECKING:
    from glassfit.models.lifetimes.base import LifetimeModel
    from glassfit.models.lifetimes.kaplan_meier import KaplanMeier
    from glassfit.models.lifetimes.parametric import LifetimeRegression
    from glassfit.models.lifetimes.proportionality import ProportionalHazards

_MOST_CURVES, _MOST_BANDS = len(COLOURS), 3
_PERCENTS = np.array([0.001, 0.01, 0.1, 1, 2, 5, 10, 20, 30, 50, 70, 90, 99, 99.9])
_SELF_CONSISTENCY_STEPS = 300


def _survival_axes(ax: Axes | None, subject: str, height: float = 4.5) -> Axes:
    ax = axes(ax, (7.0, height))
    ax.set(xlabel=label(subject), ylabel="Share surviving", ylim=(0, 1.02))
    return ax


def _named_lines(ax: Axes, lines: list[Any], names: list[str], **options: Any) -> None:
    if len(lines) > 1:
        legend(ax, handles=lines, labels=[label(name, 60) for name in names], **options)


def plot_kaplan_meier(result: "KaplanMeier", shows_at_risk: bool, ax: Axes | None) -> Axes:
    n_curves = len(result.curves)
    shows_at_risk &= n_curves <= _MOST_CURVES
    ax, lines = _survival_axes(ax, result.subject, 4.5 + 0.2 * (n_curves + 1) * shows_at_risk), []
    for curve, colour in zip(result.curves.values(), cycle(COLOURS)):
        shown = curve.iloc[thinned(len(curve))]
        times, (survival, lower, upper) = (
            np.r_[0, shown["time"]],
            (np.r_[1, shown[name]] for name in ("survival", "lower", "upper")),
        )
        lines += ax.step(times, survival, where="post", color=colour)
        if n_curves <= _MOST_BANDS:
            ax.fill_between(times, lower, upper, step="post", color=colour, alpha=0.15, linewidth=0)
        censored = curve[curve["n_censored"] > 0]
        if len(censored) <= 200:
            ax.plot(censored["time"], censored["survival"], "|", color=colour, markersize=6)
    ax.set_xlim(0, end := 1.02 * result.table["time"].max() or 1.0)
    if n_curves <= _MOST_CURVES:
        _named_lines(ax, lines, list(result.curves), title=label(result.by))
    if result.df:
        ax.set_title(f"Log-rank p = {number(result.p_value, 2)}", fontsize="medium", loc="right")
    if shows_at_risk:
        ticks = [tick for tick in MaxNLocator(6).tick_values(0, end) if 0 <= tick <= end]
        counts = result.at(ticks)["n_at_risk"].to_numpy().reshape(n_curves, -1)
        ax.set_xticks(ticks)
        _write_below(ax, "Number at risk", 0, 0, ha="left", weight="bold")
        for line, (group, own, colour) in enumerate(zip(result.curves, counts, COLOURS, strict=False), 1):
            if n_curves > 1:
                _write_below(ax, label(group, 16), 0, line, ha="right", color=colour, shift=-24)
            for tick, count in zip(ticks, own, strict=True):
                _write_below(ax, number(count), tick, line, ha="center", color=colour)
    return ax


def _write_below(ax: Axes, text: str, x: float, line: int, shift: float = 0, **style: Any) -> None:
    place: dict[str, Any] = {
        "xycoords": ax.get_xaxis_transform(),
        "textcoords": "offset points",
        "annotation_clip": False,
    }
    ax.annotate(text, (x, 0), (shift, -46 - 13 * line), fontsize="small", **place, **style)


def _typical_unit(model: "LifetimeModel", at: dict[str, Any]) -> pd.DataFrame:
    """One row of each column's mean or commonest label, but for those `at` other values."""
    schema, cells = model.schema_.source, {}
    for j, name in enumerate(schema.names):
        coding = schema.coding(j)
        typical = (
            coding.shares.argmax() if isinstance(coding, Levels) else np.nan_to_num(schema.profile.mean[j])
        )
        cells[name] = coding.decode(np.array([float(typical)]))
    frame = pd.DataFrame(cells).assign(
        **{schema.name(schema.position(name, "at")): [value] for name, value in at.items()}
    )
    return frame if schema.given_names else frame.set_axis(range(frame.shape[1]), axis=1)


def _conditions(model: "LifetimeModel", X: TableLike) -> tuple[pd.DataFrame, list[str]]:
    """The rows as a frame of the model's columns, and for each what sets it apart from the others."""
    schema, table = model.schema_.source, model._encode_source(X)
    frame = schema.decode(table)
    varying = [j for j in range(schema.n_columns) if frame.iloc[:, j].nunique(dropna=False) > 1][:3]
    cells = [[f"{schema.name(j)} = {text}" for text in schema.show_all(j, table.column(j))] for j in varying]
    names = [", ".join(parts) for parts in zip(*cells, strict=True)] or [""] * len(frame)
    return frame if schema.given_names else frame.set_axis(range(frame.shape[1]), axis=1), names


def _curve(model: "LifetimeModel", unit: pd.DataFrame, times: FloatArray, level: float) -> FloatArray:
    """(estimate, lower, upper) × times."""
    with held_warnings():
        return (
            model.predict_exceedance(unit.iloc[[0] * len(times)].reset_index(drop=True), times, level)
            .to_numpy()
            .T
        )


def plot_survival(model: "LifetimeModel", X: TableLike, level: float, ax: Axes | None) -> Axes:
    units, names = _conditions(model, _typical_unit(model, {}) if X is None else X)
    if len(units) > _MOST_CURVES:
        raise ValueError(
            f"X has {len(units):,} rows, and a plot has room for {_MOST_CURVES} curves. Choose some."
        )
    ax, times, lines = _survival_axes(ax, model.target_name_), model._plotted_times(units), []
    has_steps = hasattr(model, "baseline_")
    for row, colour in zip(range(len(units)), COLOURS, strict=False):
        survival, lower, upper = _curve(model, units.iloc[[row]], times, level)
        lines += ax.plot(times, survival, color=colour, drawstyle="steps-post" if has_steps else "default")
        if len(units) <= _MOST_BANDS:
            ax.fill_between(
                times, lower, upper, step="post" if has_steps else None, color=colour, alpha=0.15, linewidth=0
            )
    ax.set_xlim(left=times[0])
    _named_lines(ax, lines, names)
    return ax


def _plotting_positions(
    low: FloatArray, high: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Times of failure, and the shares failed there. A unit failed after `low` and by `high`, or at both.

    They are the middles of Kaplan and Meier's steps, or with intervals the tops of Turnbull's.
    """
    if ((low == high) | np.isposinf(high)).all():
        table = RiskTable.of(low, (low == high) * 1.0, weights)
        shares, is_shown = 1 - (table.survival + np.r_[1, table.survival[:-1]]) / 2, table.failures > 0
        return table.times[is_shown], shares[is_shown]
    times = np.unique(np.r_[high, np.inf])
    end = np.searchsorted(times, high) + 1
    start, masses = (
        np.minimum(np.searchsorted(times, low, "right"), end - 1),
        np.full(len(times), 1 / len(times)),
    )
    for _ in range(_SELF_CONSISTENCY_STEPS):
        totals = np.r_[0, np.cumsum(masses)]
        pulls = weights / np.maximum(totals[end] - totals[start], 1e-300) / weights.sum()
        masses = (
            masses
            * np.cumsum(np.bincount(start, pulls, len(totals)) - np.bincount(end, pulls, len(totals)))[:-1]
        )
    shares = np.cumsum(masses)
    is_shown = (masses > 0.05 / weights.sum()) & (shares < 1 - 1e-6) & np.isfinite(times)
    return times[is_shown], shares[is_shown]


def _time_axis(axis: Any) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(
        LogLocator(subs=(1,) if high > 1000 * low else (1, 2, 5) if high > 4 * low else "all")
    )
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())


def plot_probability(
    model: "LifetimeRegression",
    X: TableLike,
    table: _core.Table,
    response: Response,
    level: float,
    ax: Axes | None,
) -> Axes:
    law, ax, medians = model._distribution, axes(ax, (7.0, 5.0)), model._scores(table)[:, 0]
    if not response.ended.any():
        raise ValueError("A probability plot needs failures, and these rows have none. See plot_survival.")
    low, high = map(law.scaled, response.bounds)
    _, firsts, conditions = np.unique(-medians, return_index=True, return_inverse=True)
    subject, quantile = model.target_name_, law.standard.quantile
    units, names = (
        _conditions(model, X) if len(firsts) <= _MOST_CURVES and model.n_features_in_ else (None, [""])
    )
    if len(firsts) > _MOST_CURVES:
        moves, subject = medians.mean() - medians, f"{subject}, adjusted to the average unit"
        low, high, medians, firsts, conditions = (
            low + moves,
            high + moves,
            medians + moves,
            firsts[:1],
            0 * conditions,
        )
    points = [
        _plotting_positions(low[own], high[own], response.row_weights[own])
        for own in conditions == np.arange(len(firsts))[:, None]
    ]
    heights = quantile(np.concatenate([shares for _, shares in points]))
    bottom, top = heights.min(initial=quantile(0.05)) - 0.5, heights.max(initial=quantile(0.9)) + 0.3
    z, lines = np.linspace(bottom, top, 100), []
    for first, (values, shares), colour in zip(firsts, points, COLOURS, strict=False):
        shown, times = thinned(len(values)), law.times(medians[first] + model.scale_ * (z - law.median))
        ax.plot(law.times(values[shown]), quantile(shares[shown]), "o", color=colour, markersize=4)
        lines += ax.plot(times, z, color=colour, linewidth=1.2)
        if np.ptp(model._scores(table)) == 0:
            unit = _typical_unit(model, {}) if units is None else units
            _, lower, upper = _curve(model, unit, times, level).clip(1e-12, 1 - 1e-12)
            ax.fill_between(
                times, quantile(1 - upper), quantile(1 - lower), color=colour, alpha=0.15, linewidth=0
            )
    ax.set_yticks(quantile(_PERCENTS / 100), [f"{percent:g}" for percent in _PERCENTS])
    ax.set(xlabel=label(subject, 80), ylabel=f"Percent failed, on {law.title} paper", ylim=(bottom, top))
    if law.is_log:
        ax.set_xscale("log")
        _time_axis(ax.xaxis)
    ax.grid(color="#EEEEEE", which="both")
    ax.set_axisbelow(True)
    _named_lines(ax, lines, [names[first] for first in firsts] if len(lines) > 1 else [], loc="lower right")
    return ax


def plot_life(
    model: "LifetimeRegression",
    column: str,
    units: tuple[TableLike, Response] | None,
    at: dict[str, Any],
    reach: float | None,
    shares: tuple[float, ...],
    level: float,
    ax: Axes | None,
) -> Axes:
    schema, ax = model.schema_.source, axes(ax)
    j = schema.position(column)
    if not isinstance(schema.coding(j), Numbers):
        raise ParameterError("column", f"must hold numbers, and {column!r} does not. See plot_survival.")
    ends = [schema.profile.min[j], schema.profile.max[j], *([] if reach is None else [reach])]
    stresses = np.linspace(min(ends), max(ends), 60)
    grid = _typical_unit(model, at).iloc[[0] * len(stresses)].reset_index(drop=True)
    grid.isetitem(j, stresses)
    for share, colour in zip(shares, cycle(COLOURS)):
        life = model.predict_quantile(grid, share, level)
        ax.plot(
            stresses, life["estimate"], color=colour, label="Median" if share == 0.5 else f"B{100 * share:g}"
        )
        ax.fill_between(stresses, life["lower"], life["upper"], color=colour, alpha=0.15, linewidth=0)
    if units is not None:
        cells, response = model._encode_source(units[0]).column(j), units[1]
        for name, ended, marker in (("Failed", 1, "x"), ("Still running", 0, "^")):
            if len(own := np.flatnonzero(response.ended == ended)):
                own = own[thinned(len(own))]
                ax.plot(
                    cells[own],
                    response.typical_times[own],
                    marker,
                    color="#333333",
                    label=name,
                    fillstyle="none",
                )
    ax.set(xlabel=label(schema.name(j)), ylabel=f"{label(model.target_name_)}, with {100 * level:g}% bands")
    if model._distribution.is_log:
        ax.set_yscale("log")
        _time_axis(ax.yaxis)
    return legend(ax)


def plot_drift(test: "ProportionalHazards", position: int, ax: Axes | None) -> Axes:
    ax, order = axes(ax), np.argsort(test.times["scale"].to_numpy(), kind="stable")
    (times, scale), residuals = test.times.to_numpy()[order].T, test.residuals.to_numpy()[order, position]
    shown, parts = (
        thinned(len(order)),
        np.array_split(np.arange(len(order)), int(np.clip(len(order) // 15, 1, 10))),
    )
    ax.plot(scale[shown], residuals[shown], ".", color=GREY, alpha=0.4, label="One failure")
    ax.axhline(test.coefficients.iloc[position], color="black", linewidth=0.8, label="The fit")
    errors = [1.96 * residuals.std() / np.sqrt(len(part)) for part in parts]
    centres, means = ([values[part].mean() for part in parts] for values in (scale, residuals))
    ax.errorbar(centres, means, errors, marker="o", color=BLUE, label="Mean, with 95% interval")
    ticks = np.searchsorted(scale, np.linspace(scale[0], scale[-1], 6)).clip(max=len(scale) - 1)
    ax.set_xticks(scale[ticks], [number(time, 3) for time in times[ticks]])
    ax.set(xlabel=label(test.subject), ylabel=f"Coefficient of {label(test.residuals.columns[position])}")
    return legend(ax, above=True)
