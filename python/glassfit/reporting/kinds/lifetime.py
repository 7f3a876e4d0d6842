"""A model of lifetimes: the B10 and median lives, and survival curves."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from glassfit.arrays import FloatArray
from glassfit.base.protocol import is_of_lifetimes
from glassfit.data.containers import pandas_index, take_rows
from glassfit.messages import counted, joined
from glassfit.reporting.effects import Effects
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.grids import decoded, shown, typical_values
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Figure, Note, Pictures, Section, Table
from glassfit.reporting.plots import SIZE, line_style, number_ticks
from glassfit.reporting.wording import Estimate, rounded, short
from glassfit.results.plots.canvas import GREY, axes, label, legend
from glassfit.results.plots.svg import picture

_MOST_CURVES, _CURVE_POINTS, _FEW_FAILURES, _MOST_HELD = 4, 31, 10, 4
_QUANTILES = {0.1: "10% have failed by (B10)", 0.5: "Half have failed by (median)"}


def findings(evidence: Evidence, effects: Effects, cases: Any) -> Findings | None:
    model: Any = evidence.own
    if not is_of_lifetimes(model):
        return None
    target = evidence.scale.target
    rows, names, held = _conditions(evidence, effects, cases)
    lives = {
        q: model.predict_quantile(rows, q)[["estimate", "lower", "upper"]].to_numpy() for q in _QUANTILES
    }
    early, median = (Estimate(*each[0]) for each in lives.values())
    unit = names[0].replace("Typical", "a typical").replace("Case", "case")
    result = Findings(f"How long will a unit last, in terms of {target}?")
    if np.isfinite(early.value):
        result.answers.append(
            f"For {unit}, expect one failure in ten before {target} reaches {rounded(early.value)}."
        )
    elif early.lower > 0:
        result.answers.append(
            f"Too few units failed to estimate a life. Nine in ten should outlast {rounded(early.lower)}."
        )
    if np.isfinite(early.value) and early.lower > 0:
        result.answers.append(
            f"To be on the safe side, plan on {rounded(early.lower)}, the lower end of its interval."
        )
    result.answers.append(held)
    meanings = {
        f"{target} by which 10% fail (B10 life)": early,
        f"{target} by which half fail (median life)": median,
    }
    result.figures = {
        text: each.headline(rounded) for text, each in meanings.items() if np.isfinite(each.value)
    }
    table: list[list[str | Figure]] = [
        [name, *(_cell(Estimate(*each[k])) for each in lives.values())] for k, name in enumerate(names)
    ]
    blocks: list[Block] = [_shape(model), Table(["Unit", *_QUANTILES.values()], table)]
    blocks.append(Note("Small figures are 95% intervals. " * early.has_interval + held))
    longest = _add_grounds(evidence, result, float(np.nanmax([*lives[0.5][:, 0], 0])))
    reach = model.predict_quantile(rows, 0.9)["estimate"].to_numpy()
    end = float(np.nanmax([np.median(reach[np.isfinite(reach)]) if np.isfinite(reach).any() else 0, longest]))
    if end > 0 and not np.isinf(early.value):
        draw = partial(_plot, model, rows, names, np.linspace(0, float(f"{end:.2g}"), _CURVE_POINTS))
        caption = "The share of units that are expected to last. The thin line at 90% marks the B10 life."
        blocks.append(Pictures([picture(draw, caption + " Bands are 95% intervals." * early.has_interval)]))
    result.sections.append(Section("How long units last", blocks))
    return result


def _cell(life: Estimate) -> Figure:
    if np.isfinite(life.value):
        return life.cell(rounded)
    return Figure("not reached", f"over {rounded(life.lower)}" if np.isfinite(life.lower) else "")


def _conditions(evidence: Evidence, effects: Effects, cases: Any) -> tuple[Any, list[str], str]:
    """The rows to describe, with the one for the conclusion first; their names; and what is held in them."""
    if cases is not None:
        rows = take_rows(cases, np.arange(min(cases.shape[0], _MOST_CURVES)))
        index = pandas_index(rows)
        return (
            rows,
            [f"Case {name}" for name in (range(1, rows.shape[0] + 1) if index is None else index)],
            "",
        )
    schema, typical = evidence.schema, typical_values(evidence.shown_schema)
    if not evidence.has_columns:
        return pd.DataFrame({"unit": [0.0]}), ["Typical unit"], ""
    rows, names = [typical], ["Typical unit"]
    if effects.curves:
        grid = effects.curves[0].grid
        places = (
            np.sort(np.argsort(-grid.shares)[: _MOST_CURVES - 1]) if grid.scale == "labels" else grid.usual
        )
        rows += [np.where(np.arange(len(typical)) == grid.position, grid.values[k], typical) for k in places]
        names += [f"{grid.name} {grid.texts[k]}" for k in places]
    positions = [*map(schema.position, effects.importances.index[:_MOST_HELD])]
    values = [f"{schema.name(j)} {shown(evidence.shown_schema, j, typical[j])}" for j in positions]
    rest = ["the other columns at their usual values"] * (schema.n_columns > len(values))
    return decoded(schema, np.array(rows)), names, f"A typical unit has {joined(values + rest)}."


def _shape(model: Any) -> str:
    """What a Weibull's shape means."""
    is_weibull = "weibull" in (getattr(model, "distribution", None), getattr(model, "loss", None))
    if not is_weibull or (shape := getattr(model, "shape_", None)) is None:
        return ""
    if 0.8 <= shape <= 1.25:
        return f"The risk of failure changes little with age (Weibull shape {short(shape)})."
    if shape > 1:
        return f"The risk of failure appears to grow with age, as with wear (Weibull shape {short(shape)})."
    return (
        f"The risk of failure appears to fall with age, as with early defects (Weibull shape {short(shape)})."
    )


def _add_grounds(evidence: Evidence, result: Findings, longest_median: float) -> float:
    """Gives the longest time on test, rounded; NaN without the training rows."""
    if (data := evidence.fitted_to) is None:
        return np.nan
    response = data.response
    counts = response.row_weights if response.has_frequency_weights else 1.0 * (response.row_weights > 0)
    n_failed, longest = float(counts @ response.ended), float(f"{response.typical_times.max():.2g}")
    result.grounds.append(
        f"It rests on {counted(n_failed, 'failure')} among {counted(counts.sum(), 'unit')}."
    )
    if n_failed < _FEW_FAILURES:
        result.cautions.append(
            f"With only {counted(n_failed, 'failure')}, one more could change the answer a lot."
        )
    beyond = f"No unit was followed much beyond {short(longest)}."
    if longest_median > longest:
        result.cautions.append(
            f"{beyond} The longer lives on this page rest on the assumed shape of the curve."
        )
    else:
        result.cautions.append(f"{beyond} A kind of failure that only comes later would not show.")
    return longest


def _plot(model: Any, rows: Any, names: list[str], times: FloatArray, ax: Axes) -> None:
    ax, handles = axes(ax, (SIZE[0] + 1.3, SIZE[1] + 0.5)), []
    repeated = take_rows(rows, np.repeat(np.arange(len(names)), len(times) - 1))
    found = model.predict_exceedance(repeated, np.tile(times[1:], len(names)))[["estimate", "lower", "upper"]]
    for k, own in enumerate(found.to_numpy().reshape(len(names), -1, 3)):
        estimate, lower, upper = np.vstack([np.ones(3), own]).T
        ax.fill_between(times, lower, upper, color=line_style(k)["color"], alpha=0.12, linewidth=0)
        handles += ax.plot(times, estimate, **line_style(k))
    ax.axhline(0.9, color=GREY, linewidth=0.8, linestyle=":")
    number_ticks(ax.xaxis)
    number_ticks(ax.yaxis, is_probability=True)
    ax.set(
        xlabel=label(model.target_name_), ylabel="Share still working", ylim=(0, 1.02), xlim=(0, times[-1])
    )
    if len(names) > 1:
        legend(ax, above=True, handles=handles, labels=[label(name, 24) for name in names])
