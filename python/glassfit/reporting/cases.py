"""The cases that the reader asked about."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from glassfit.data.containers import indexable, one_row, pandas_index, take_rows
from glassfit.interpretation import support
from glassfit.interpretation.contrast import Contrast, contrast
from glassfit.interpretation.probe import probe
from glassfit.metrics import RegressionMetrics
from glassfit.plots.svg import picture
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.page import Block, Heading, Pictures, Points, Section, percent
from glassfit.results.text import number
from glassfit.validation.protocol import class_position
from glassfit.validation.study import without

_MOST_CASES, _MOST_DRAWN = 200, 8
_FEWEST_ERRORS_FOR_A_RANGE = 20
_SCALES = {
    "log-odds": " On this scale 0 is an even chance, and each step of 0.7 doubles the odds.",
    "log-mean": " On this scale each step of 0.7 doubles the estimate.",
    "score": " The class with the highest score is the answer.",
}


def section(evidence: Evidence, cases: Any) -> Section:
    """Exactly two rows are also contrasted."""
    result = Section("The cases asked about")
    if cases is None:
        return result
    if isinstance(cases, Contrast) or (
        isinstance(cases, list) and all(isinstance(c, Contrast) for c in cases)
    ):
        for each in cases if isinstance(cases, list) else [cases]:
            result.blocks += _contrast(each, "Why the answer changed")
        return result
    rows = _rows(evidence, cases)
    if rows.shape[0] > _MOST_CASES:
        raise ValueError(f"cases has {rows.shape[0]:,} rows, and a report shows at most {_MOST_CASES}.")
    index = pandas_index(rows)
    names = [f"Case {name}" for name in (range(1, rows.shape[0] + 1) if index is None else index)]
    doubts = support(evidence.own, rows)["reason"].tolist() if evidence.own else [""] * len(names)
    for k, (name, answer, doubt) in enumerate(zip(names, _answers(evidence, rows), doubts, strict=True)):
        result.blocks += [Heading(name), answer]
        if doubt:
            result.blocks.append(
                Points([f"This case is unlike the training data: {doubt}."], is_warning=True)
            )
        if evidence.own and k < _MOST_DRAWN:
            explanation = evidence.own.explain(take_rows(rows, np.array([k])))
            scale = _SCALES.get(explanation.output_name.split(" of ")[0], "")
            caption = f"{name}: the steps from an average row to its answer.{scale}"
            result.blocks.append(Pictures([picture(explanation.plot, caption)]))
    if len(names) == 2:
        pair = (take_rows(rows, np.array([k])) for k in range(2))
        result.blocks += _contrast(contrast(evidence.model, *pair), " to ".join(names))
    return result


def _rows(evidence: Evidence, cases: Any) -> Any:
    if isinstance(cases, pd.Series):
        return one_row(cases, "cases")
    if isinstance(cases, list) and all(isinstance(case, pd.Series) for case in cases):
        return pd.DataFrame(cases)
    aside = evidence.comparison._study.set_aside if evidence.comparison else ()
    if not isinstance(cases, list | range | np.ndarray | pd.Index) or not all(map(np.isscalar, cases)):
        return without(indexable(cases), aside)
    if evidence.X is None:
        raise ValueError("cases names rows, so X is needed too.")
    index = pandas_index(evidence.X)
    labels = pd.RangeIndex(evidence.X.shape[0]) if index is None else index
    if absent := [case for case in cases if case not in labels]:
        raise ValueError(f"cases names {absent[0]!r}, which is not a row of X.")
    return take_rows(evidence.X, np.asarray(labels.get_indexer_for(pd.Index(cases))))


def _answers(evidence: Evidence, rows: Any) -> list[str]:
    asked = probe(evidence.model, rows)
    outputs = asked.outputs(asked.columns)
    if is_classifier(evidence.model):
        chosen = class_position(asked.model, None)
        followed = outputs.argmax(axis=1) if chosen is None else np.full(len(outputs), chosen)
        return [
            f"The model answers {answer}. The {asked.subject(k)} is {percent(row[k])}."
            for answer, row, k in zip(evidence.model.predict(rows), outputs, followed.tolist(), strict=True)
        ]
    margin, measures = "", evidence.trial.measures if evidence.trial else None
    if isinstance(measures, RegressionMetrics) and len(measures.actual) >= _FEWEST_ERRORS_FOR_A_RANGE:
        margin = (
            " In testing, nine estimates in ten were within "
            f"{number(float(np.quantile(np.abs(measures.residuals), 0.9)), 3)} of the truth."
        )
    return [f"The estimate of {asked.target_name} is {number(value)}.{margin}" for value in outputs.tolist()]


def _contrast(change: Contrast, heading: str) -> list[Block]:
    return [
        Heading(heading),
        Points(change.sentences),
        Pictures([picture(change.plot, f"{heading}: each change's share.")]),
    ]
