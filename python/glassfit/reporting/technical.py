"""The tables for an analyst, folded away: the model, the measures of accuracy, the method and the data."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from glassfit.analysis.validation.lifetimes import LIFETIME_SCORES
from glassfit.data.codings import Dates, Durations, LeftOut, Levels, TimesOfDay
from glassfit.data.roles import ORDERING_ROLES
from glassfit.data.schema import Schema
from glassfit.messages import counted, joined
from glassfit.metrics import ClassificationMetrics
from glassfit.reporting.disclosure import FEWEST_SHOWN
from glassfit.reporting.effects import Effects
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Block, Fold, Heading, Pictures, Points, Section
from glassfit.reporting.plots import binned_curves
from glassfit.reporting.uncertainty import MOST_REFITTED_ROWS, N_REFITS
from glassfit.results.plots.svg import picture

_MOST_COLUMNS, _MOST_CLASSES = 200, 30
_INFERENCE = ["std_error", "statistic", "p_value", "lower", "upper"]
_KINDS = {
    Levels: "labels",
    Dates: "dates",
    Durations: "durations",
    TimesOfDay: "times of day",
    LeftOut: "left out",
}


def section(evidence: Evidence, effects: Effects, folds: list[Fold]) -> Section:
    """`folds` are those of the kind of model."""
    return Section(
        "Technical details",
        [
            Fold("The model and its notes", _model(evidence)),
            *folds,
            Fold("Measures of accuracy", _measures(evidence)),
            Fold("Scores of all models", _scores(evidence)),
            Fold("How the effects were worked out", _method(effects)),
            Fold("The data", _data(evidence)),
        ],
    )


def _model(evidence: Evidence) -> list[Block]:
    if (summary := evidence.summary) is None or evidence.shown is None:
        return [f"It is a {evidence.class_name}, which cannot be shown here."]
    caution = f"{summary.title}. Measures of fit here are training figures unless they say otherwise."
    if "standardized" in summary.table and (unused := summary.table["estimate"] == 0).any():
        summary = replace(summary, table=summary.table[~unused], details={})
        caution += f" The table leaves out {counted(unused.sum(), 'term')} that the model does not use."
    if "importance" in summary.table and len(summary.table.columns) == 1:
        # The page has one scale of importance, and this would be a second.
        summary = replace(summary, table=summary.table.iloc[:0])
    if evidence.ignored_roles and summary.table.columns.isin(_INFERENCE).any():
        table = summary.table.drop(columns=_INFERENCE, errors="ignore")
        summary = replace(summary, table=table, stats={}, details={})
        caution += (
            f" It was fitted without the {joined(evidence.ignored_roles)} of these rows, so "
            "its standard errors "
            "and intervals would not hold, and are left out."
        )
    notes = [note for note in summary.notes if note not in evidence.shown._data_notes]
    return [caution, Points(notes), summary]


def _measures(evidence: Evidence) -> list[Block]:
    seen = (
        "Training rows (flattering)"
        if evidence.own
        else "The given rows (flattering if it was fitted to them)"
    )
    named = {
        "Unseen rows" if evidence.validation else "Test rows": evidence.evaluation,
        seen: evidence.training,
    }
    if not (columns := {name: each for name, each in named.items() if each is not None}):
        return []
    first = next(iter(columns.values()))
    notes = Points([*map(evidence.disclosed, evidence.validation.notes)] if evidence.validation else [])
    if first.lives:
        scores = {name: [*map(each.lifetime_score, LIFETIME_SCORES)] for name, each in columns.items()}
        return [pd.DataFrame(scores, pd.Index(LIFETIME_SCORES, name="measure")), notes]
    table = pd.DataFrame({name: each.measures.summary().table["value"] for name, each in columns.items()})
    # A bias that is only rounding shows as 0.
    table = table.mask((table.index == "bias")[:, None] & (table.abs() < 1e-9 * table.iloc[1]), 0.0)
    meanings = first.measures.summary().table["meaning"]
    if "auc" in meanings.index and (
        evidence.validation or not evidence.evaluation or first.response.time is not None
    ):
        # Its interval is for one model on independent rows. Across the models of folds it covers about 85%.
        meanings = meanings.mask(meanings.index == "auc", "chance of ranking a case above a non-case")
    return [table.assign(meaning=meanings).rename_axis("measure"), *_of_classes(evidence, first), notes]


def _of_classes(evidence: Evidence, evaluation: Evaluation) -> list[Block]:
    if not isinstance(measures := evaluation.measures, ClassificationMetrics):
        return []
    blocks: list[Block] = []
    if len(measures.confusion) <= _MOST_CLASSES:
        blocks += [Heading("Confusion matrix"), measures.confusion.rename_axis(index="actual \\ predicted")]
    if measures.roc is not None and (evidence.shows_rows or len(evaluation) >= FEWEST_SHOWN):
        measures = measures if evidence.shows_rows else binned_curves(measures, evaluation)
        caption = "The ROC curve: cases caught against false alarms at every threshold. The line is guessing."
        blocks.append(Pictures([picture(partial(measures.plot, kind="roc"), caption)]))
    return blocks


def _scores(evidence: Evidence) -> list[Block]:
    if (board := evidence.comparison) is None:
        return []
    table = board.table.assign(remark=board.table["remark"].map(evidence.disclosed, na_action="ignore"))
    return [
        f"{board.summary().title}.",
        table,
        Points([*map(evidence.disclosed, [board.reason, *board.notes])]),
    ]


def _method(effects: Effects) -> list[Block]:
    if not effects.curves:
        return []
    said = [
        "A bar is the mean absolute change in the prediction when the column is shuffled. With classes it is "
        "the total variation distance between the two sets of probabilities.",
        "A curve is the partial dependence on the scale of the response. Where a column goes with others, "
        "this makes rows unlike any that the model has seen.",
        "A sentence compares round values near the column's 10th and 90th percentiles, or its highest and "
        "lowest common labels with Tukey's allowance for that choice.",
    ]
    if any(curve.spread for curve in effects.curves):
        refits = f"{N_REFITS} refits to random halves of the rows, of at most {MOST_REFITTED_ROWS:,} rows"
        method = refits if effects.are_refitted else "the model's covariance matrix, by the delta method"
        said.append(f"Intervals come from {method}. They do not allow for a shape that the model lacks.")
    return [Points(said)]


def _data(evidence: Evidence) -> list[Block]:
    schema, own = evidence.shown_schema, evidence.shown
    shown = range(min(schema.n_columns, _MOST_COLUMNS) if evidence.has_columns else 0)
    table = pd.DataFrame(
        [
            (_KINDS.get(type(schema.coding(j)), "numbers"), _extent(schema, j), schema.profile.n_missing[j])
            for j in shown
        ],
        pd.Index([schema.name(j) for j in shown], name="Column"),
        ["Holds", "Values in training", "Missing"],
    )
    n_rows = own.n_training_rows_ if own else evidence.X.shape[0]
    columns = counted(schema.n_columns if shown else 0, "column")
    notes = [*(own._data_notes if own else [])]
    if aside := [column for role, column in evidence.named_roles.items() if role in ORDERING_ROLES]:
        notes.append(f"{joined(map(str, aside))} served to split the rows for testing.")
    if not evidence.shows_rows:
        notes.append(
            "So that this page gives away no row, ranges are rounded outwards, pictures show groups of "
            "rows, and labels that the model does not use or that few rows have are withheld."
        )
    return [f"The table has {counted(n_rows, 'row')} and {columns} to predict from.", table, Points(notes)]


def _extent(schema: Schema, position: int) -> str:
    coding, low, high = schema.coding(position), schema.profile.min[position], schema.profile.max[position]
    if isinstance(coding, Levels):
        shown = np.delete(np.array([*map(str, coding.labels)], object), list(coding.withheld)).tolist()
        return joined(shown + [f"{len(coding.withheld):,} withheld"] * bool(coding.withheld))
    if isinstance(coding, LeftOut) or low > high:
        return ""
    return f"{schema.show(position, low)} to {schema.show(position, high)}"
