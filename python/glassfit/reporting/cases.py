"""The cases that the reader asked about."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.decisions.reasons import reasons
from glassfit.analysis.effects.contrast import contrast
from glassfit.analysis.effects.queries import predictors_of, remembered
from glassfit.analysis.effects.support import support_in
from glassfit.arrays import AnyArray, IntArray
from glassfit.base.estimator import innermost
from glassfit.base.protocol import classes_of, output_name, outputs_of
from glassfit.data.containers import indexable, one_row, pandas_index, read_table, take_rows
from glassfit.data.roles import SCORE_ROLES, read_roles
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Block, Heading, Pictures, Points, Section
from glassfit.results.contrast import Contrast
from glassfit.results.plots.canvas import sentence_case
from glassfit.results.plots.svg import picture
from glassfit.results.text import number, percent

_MOST_CASES = 200
_FEWEST_ERRORS_FOR_A_RANGE = 20


def section(evidence: Evidence, cases: Any) -> Section:
    """Exactly two rows are also contrasted."""
    result = Section("The cases asked about")
    if cases is None:
        return result
    if are_contrasts(cases):
        for each in cases if isinstance(cases, list) else [cases]:
            result.blocks += _contrast(each, "Why the answer changed")
        return result
    rows, roles = case_rows(evidence, cases)
    if rows.shape[0] > _MOST_CASES:
        raise ValueError(f"cases has {rows.shape[0]:,} rows, and a report shows at most {_MOST_CASES}.")
    index = pandas_index(rows)
    names = [f"Case {name}" for name in (range(1, rows.shape[0] + 1) if index is None else index)]
    doubts = [""] * len(names)
    if evidence.own:
        doubts = support_in(evidence.schema, read_table(rows), names_ranges=evidence.shows_rows)[
            "reason"
        ].tolist()
    found = reasons(evidence.own, rows) if evidence.own else None
    grounds = found.table[["outcome", *found.words]].to_numpy().tolist() if found else [[""]] * len(names)
    for name, answer, doubt, (outcome, *own) in zip(
        names, _answers(evidence, rows, roles), doubts, grounds, strict=True
    ):
        result.blocks += [
            Heading(name),
            answer,
            f"These count most towards {outcome}:" * any(own),
            Points([f"{reason}." for reason in own if reason]),
            Points([f"This case is unlike the training data: {doubt}."] * bool(doubt), is_warning=True),
        ]
    if len(names) == 2:
        pair = (take_rows(rows, np.array([k])) for k in range(2))
        change = replace(
            contrast(evidence.model, *pair, **roles), doubts=[*filter(None, dict.fromkeys(doubts))]
        )
        result.blocks += _contrast(change, " to ".join(names))
    return result


def are_contrasts(cases: Any) -> bool:
    return all(isinstance(each, Contrast) for each in (cases if isinstance(cases, list) else [cases]))


def case_rows(evidence: Evidence, cases: Any) -> tuple[Any, dict[str, AnyArray]]:
    """The cases' predictors, and their exposure and offset where these are known."""
    if isinstance(cases, pd.Series):
        cases = one_row(cases, "cases")
    elif isinstance(cases, list) and all(isinstance(case, pd.Series) for case in cases):
        cases = pd.DataFrame(cases)
    if isinstance(cases, list | range | np.ndarray | pd.Index) and all(map(np.isscalar, cases)):
        rows = _positions(evidence, cases)
        return take_rows(evidence.X, rows), {role: values[rows] for role, values in evidence.roles.items()}
    table = indexable(cases)
    named = {
        role: name for role, name in evidence.named_roles.items() if name in getattr(table, "columns", ())
    }
    roles = remembered(evidence.model, table, **{role: named.get(role) for role in SCORE_ROLES})
    return predictors_of(evidence.model, table, named | roles), read_roles(read_table(table), roles)


def _positions(evidence: Evidence, cases: Any) -> IntArray:
    if evidence.X is None:
        raise ValueError("cases names rows, so X is needed too.")
    index = pandas_index(evidence.X)
    labels = pd.RangeIndex(evidence.X.shape[0]) if index is None else index
    if absent := [case for case in cases if case not in labels]:
        raise ValueError(f"cases names {absent[0]!r}, which is not a row of X.")
    return np.asarray(labels.get_indexer_for(pd.Index(cases)))


def _answers(evidence: Evidence, rows: Any, roles: dict[str, AnyArray]) -> list[str]:
    model, evaluation = innermost(evidence.model), evidence.evaluation
    if (rule := evidence.rule) is not None:
        outputs = outputs_of(model, rows, classes_of(model))
        decided = rule.decide(outputs).tolist()
        followed = decided if rule.positive is None else [rule.positive] * len(outputs)
        return [
            f"The model answers {evidence.classes[answer]}. "
            f"{sentence_case(evidence.scale.subjects[k])} is {percent(row[k])}."
            for answer, row, k in zip(decided, outputs, followed, strict=True)
        ]
    margin = ""
    if evaluation and not (roles or evaluation.lives) and len(evaluation) >= _FEWEST_ERRORS_FOR_A_RANGE:
        within = number(evaluation.error_of_nine_in_ten, 3)
        margin = f" In testing, nine estimates in ten were within {within} of the truth."
    estimates, subject = outputs_of(model, rows, None, **roles), output_name(model, None, roles)
    return [f"The estimate of {subject} is {number(value)}.{margin}" for value in estimates.tolist()]


def _contrast(change: Contrast, heading: str) -> list[Block]:
    return [
        Heading(heading),
        Points(change.sentences),
        Pictures([picture(change.plot, f"{heading}: each change's share.")]),
    ]
