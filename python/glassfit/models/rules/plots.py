"""The picture of a rule set."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from glassfit.base.predictors.rules import Line
from glassfit.data.schema import Schema
from glassfit.models.rules.wording import RuleWording
from glassfit.results.plots.canvas import BLUE, COLOURS, GREY, ORANGE, axes, label, legend, plain

if TYPE_CHECKING:
    from glassfit.models.rules.model import RuleSet

_MOST_RULES, _LETTERS_IN_A_LINE = 25, 50


def plot_rules(model: "RuleSet", ax: Axes | None) -> Axes:
    rules, schema, classes = model.predictor_.rules[:_MOST_RULES], model.schema_, model._score_names
    n_scores, wording = model.predictor_.n_scores, RuleWording(schema)
    ax = axes(ax, (10, 1.5 + len(rules) * max(0.42, 0.1 * n_scores)))
    thickness = 0.7 / n_scores
    for at, rule in enumerate(rules):
        for score, value in enumerate(model._orientation * rule.values):
            height = at + thickness * (score - (n_scores - 1) / 2)
            ends = np.array([0, value])
            if line := rule.line:
                ends = value + model._orientation * line.slopes[score] * line.distances(
                    np.array([line.low, line.high])
                )
            colour = (
                COLOURS[score % len(COLOURS)]
                if classes is not None
                else BLUE
                if ends[1] > ends[0]
                else ORANGE
            )
            if line:
                ax.plot(ends, [height, height], color=colour, linewidth=2)
                ax.plot(
                    ends[1],
                    height,
                    color=colour,
                    marker=">" if ends[1] > ends[0] else "<",
                    markersize=7 if classes is None else 4,
                )
            else:
                ax.barh(height, value, thickness * 0.85, color=colour)
    ax.axvline(0, color=GREY, linewidth=0.8)
    names = (label(wording.conditions(rule), 3 * _LETTERS_IN_A_LINE - 20) for rule in rules)
    ax.set_yticks(
        range(len(rules)), [textwrap.fill(name, _LETTERS_IN_A_LINE) for name in names], fontsize="small"
    )
    ax.set_ylim(max(len(rules), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    beside = ax.secondary_yaxis("right")
    beside.set_yticks(range(len(rules)), [_run(schema, rule.line) for rule in rules], fontsize="small")
    beside.tick_params(length=0)
    beside.spines["right"].set_visible(False)
    shown = f" (first {len(rules)} of {model.n_rules_} rules)" if len(rules) < model.n_rules_ else ""
    ax.set_xlabel(plain(f"Added to {model._output_name}{shown}"))
    if classes is not None:
        handles = [Line2D([], [], color=COLOURS[k % len(COLOURS)], linewidth=4) for k in range(n_scores)]
        legend(ax, above=True, handles=handles, labels=[*map(label, classes)])
    return ax


def _run(schema: Schema, line: Line | None) -> str:
    """What an arrow stands for."""
    if line is None:
        return ""
    low, high = (schema.show(line.column, end) for end in (line.low, line.high))
    return f"as {label(schema.name(line.column), 24)} goes\nfrom {low} to {high}"
