"""A probability that follows a dose or a speed: the values at which it reaches 10%, 50% and 90%."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from glassfit.data.codings import Numbers
from glassfit.data.roles import SCORE_ROLES
from glassfit.messages import counted, joined
from glassfit.models.linear.generalised.inverse.prediction import inverse_predict
from glassfit.models.linear.generalised.inverse.results import InversePrediction
from glassfit.reporting.disclosure import FEWEST_SHOWN, bin_numbers
from glassfit.reporting.effects import Curve, Effects
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.grids import Grid, shown, typical_values
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Figure, Note, Pictures, Section, Table
from glassfit.reporting.plots import SIZE, column_axis, line_style, number_ticks
from glassfit.reporting.wording import Estimate, beside
from glassfit.results.plots.canvas import GREY, axes, label, legend, sentence_case, series_style
from glassfit.results.plots.svg import picture

_MOST_COLUMNS, _MOST_CURVES, _MOST_ROWS, _MOST_BINS = 3, 4, 20_000, 12
_PROBABILITIES = (0.1, 0.5, 0.9)
#: By what the column's name holds, the field's own prefix for these points.
_PREFIXES = {r"speed|veloc": "V", r"dose": "ED", r"conc": "EC"}


def findings(evidence: Evidence, effects: Effects) -> Findings | None:
    """For a binomial model of a few columns, of which one carries the probability through one half."""
    data, own = evidence.fitted_to, evidence.own
    if data is None or own is None or not effects.scale.is_probability or effects.are_refitted:
        return None
    if evidence.schema.n_columns > _MOST_COLUMNS or len(data) > _MOST_ROWS or own.roles_.keys() & SCORE_ROLES:
        return None
    if (dose := next(filter(_is_dose, effects.curves), None)) is None:
        return None
    grid = dose.grid
    groups = next((curve.grid for curve in effects.curves if curve.grid.scale == "labels"), None)
    settings, held = _settings(evidence, grid, groups)
    solve = partial(inverse_predict, own, data.X, data.response.y, grid.name, **data.response.roles)
    # Only a generalised linear model has these points, and only if its curve reaches them.
    with suppress(ValueError, TypeError):
        points = {name: [solve(p, at) for p in _PROBABILITIES] for name, at in settings.items()}
        return _findings(evidence, dose, groups, points, held)
    return None


def _is_dose(curve: Curve) -> bool:
    grid = curve.grid
    heights = curve.values[: len(grid.values), 0]
    is_monotone = abs(heights[-1] - heights[0]) >= 0.95 * np.ptp(heights)
    is_number = isinstance(grid.schema.coding(grid.position), Numbers) and len(heights) > 2
    return bool(is_number and is_monotone and heights.min() < 0.4 and heights.max() > 0.6)


def _settings(
    evidence: Evidence, grid: Grid, groups: Grid | None
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """By name, the other columns' values for each curve; and in words, those that all curves share."""
    schema, typical = evidence.schema, typical_values(evidence.shown_schema)
    others = [j for j in range(schema.n_columns) if j not in (grid.position, groups and groups.position)]

    def value(j: int, cell: float) -> Any:
        return schema.coding(j).decode(np.array([cell])).iloc[0]

    at = {schema.name(j): value(j, typical[j]) for j in others}
    held = [f"{schema.name(j)} {shown(evidence.shown_schema, j, typical[j])}" for j in others]
    if groups is None:
        return {"": at}, held
    places = np.sort(np.argsort(-groups.shares, kind="stable")[:_MOST_CURVES])
    return {
        groups.texts[k]: at | {groups.name: value(groups.position, groups.values[k])} for k in places
    }, held


def _findings(
    evidence: Evidence,
    dose: Curve,
    groups: Grid | None,
    points: dict[str, list[InversePrediction]],
    held: list[str],
) -> Findings:
    grid, subject = dose.grid, dose.scale.subjects[dose.outputs[0]]
    prefix = next((each for pattern, each in _PREFIXES.items() if re.search(pattern, grid.name, re.I)), None)
    titles = [f"{prefix}{100 * p:g}" if prefix else f"{p:.0%} point" for p in _PROBABILITIES]
    estimates = {name: [Estimate(p.estimate, p.lower, p.upper) for p in own] for name, own in points.items()}
    middles = {name: own[1] for name, own in estimates.items()}
    widths = [each.upper - each.lower for each in middles.values()]
    write = partial(beside, change=min(*widths, np.ptp(grid.values)))
    where = {name: f" where {groups.name} is {name}" if groups else "" for name in points}
    result = Findings(f"At what {grid.name} does {subject} reach 50%?")
    at = f", with {joined(held)}" if held else ""
    result.answers = [
        f"At {grid.name} {joined(write(each.value) + where[name] for name, each in middles.items())}{at}.",
        (
            "Above that the chance is "
            f"{'higher' if dose.values[len(grid.values) - 1, 0] > dose.values[0, 0] else 'lower'}."
        ),
    ]
    result.figures = {
        f"{titles[1]} of {grid.name}{where[name]}": each.headline(write) for name, each in middles.items()
    }
    assert evidence.fitted_to is not None
    response = evidence.fitted_to.response
    weights = response.row_weights if response.has_frequency_weights else 1.0 * (response.row_weights > 0)
    n_trials = weights.sum() if response.trials is None else weights @ response.trials
    result.grounds.append(f"It rests on {counted(float(n_trials), 'trial')}.")
    profile = evidence.schema.profile
    low, high = profile.min[grid.position], profile.max[grid.position]
    outside = [
        f"the {title}{where[name]}"
        for name, own in estimates.items()
        for title, each in zip(titles, own, strict=True)
        if not low <= each.value <= high
    ]
    if outside:
        result.cautions.append(f"Nothing was tested as far out as {joined(outside, 'or')}.")
    result.cautions.append(
        f"The {titles[0]} and the {titles[2]} depend on the assumed shape of the curve far "
        f"more than the {titles[1]} does."
    )
    rows: list[list[str | Figure]] = [
        [name or grid.name, *(each.cell(write) for each in own)] for name, own in estimates.items()
    ]
    draw = partial(
        _plot, evidence, dose, groups, {name: own[1] for name, own in points.items()}, shows_outcomes=not held
    )
    caption = "The fitted curve with its 95% interval. The bar at 50% is the interval of that point."
    caption += " Markers are the shares seen in groups of trials." * (not held)
    blocks = [
        f"The table gives the {grid.name} at which {subject} is 10%, 50% and 90%{at}.",
        Table([groups.name if groups else "", *titles], rows),
        Note("Small figures are 95% intervals."),
        Pictures([picture(draw, caption)]),
    ]
    result.sections.append(Section(f"The response to {grid.name}", blocks))  # type: ignore[arg-type]
    is_test = prefix or response.trials is not None or evidence.schema.n_columns == 1
    has_costs = evidence.rule is not None and evidence.rule.costs is not None
    # Any small classifier has such a point, but its reader's question is how to treat a case.
    return result if is_test and not has_costs else Findings(sections=result.sections)


def _plot(
    evidence: Evidence,
    dose: Curve,
    groups: Grid | None,
    middles: dict[str, InversePrediction],
    ax: Axes,
    *,
    shows_outcomes: bool,
) -> None:
    ax, grid, handles = axes(ax, (SIZE[0] + 1.3, SIZE[1] + 0.5)), dose.grid, []
    places = column_axis(ax, grid)

    def place(values: Any) -> Any:
        return (
            np.interp(values, grid.values, places)
            if grid.scale != "log"
            else np.log10(np.maximum(values, 1e-300))
        )

    steps = np.interp(np.linspace(0, len(places) - 1, 49), np.arange(len(places)), grid.values)
    for k, (name, middle) in enumerate(middles.items()):
        curve, style = middle.curve, line_style(k)
        fitted, lower, upper = (
            np.interp(steps, curve["value"], curve[each]) for each in ("probability", "lower", "upper")
        )
        ax.fill_between(place(steps), lower, upper, color=style["color"], alpha=0.12, linewidth=0)
        handles += ax.plot(place(steps), fitted, **style, marker=series_style(k)["marker"], markevery=[])
        ends = np.clip([middle.lower, middle.upper], steps[0], steps[-1])
        ax.plot(place(ends), [0.5, 0.5], color="black", marker="|", linewidth=1.5)
        if shows_outcomes:
            doses, shares = _observed(evidence, grid, groups, name)
            inside = (doses >= steps[0]) & (doses <= steps[-1])
            ax.plot(place(doses[inside]), shares[inside], linestyle="", markersize=5, **series_style(k))
    ax.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    number_ticks(ax.yaxis, is_probability=True)
    title = sentence_case(dose.scale.subjects[dose.outputs[0]].removeprefix("the "))
    ax.set(ylabel=label(title), ylim=(-0.03, 1.03))
    if groups:
        legend(
            ax, above=True, handles=handles, labels=[label(f"{groups.name} {name}", 24) for name in middles]
        )


def _observed(evidence: Evidence, grid: Grid, groups: Grid | None, name: str) -> tuple[Any, ...]:
    """The mean dose and the share of successes, in groups of enough trials to show."""
    assert evidence.training is not None
    training = evidence.training
    table = evidence.schema.encode(training.data.X)
    doses, actual, weights = table.column(grid.position), training.predicted_and_actual[1], training.weights
    own = ~np.isnan(doses)
    if groups:
        own &= table.column(groups.position) == groups.values[groups.texts.index(name)]
    doses, actual, weights = doses[own], actual[own], weights[own]
    trials = training.data.response.trials
    if trials is not None and trials[own].min(initial=FEWEST_SHOWN) >= FEWEST_SHOWN and len(doses) <= 50:
        return doses, actual
    if len(doses) < FEWEST_SHOWN:
        return np.zeros(0), np.zeros(0)
    bins = bin_numbers(doses, _MOST_BINS)
    return tuple(np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (doses, actual))
