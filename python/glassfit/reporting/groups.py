"""How the results differ between groups of rows."""

from itertools import pairwise

import numpy as np
import pandas as pd

from glassfit.analysis.decisions.audit import audit_outputs
from glassfit.analysis.decisions.groups import group_rows
from glassfit.data.codings import Levels
from glassfit.messages import counted, joined, written
from glassfit.reporting.disclosure import FEWEST_SHOWN
from glassfit.reporting.effects import Effects
from glassfit.reporting.evaluation import Evaluation
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.grids import Grid
from glassfit.reporting.page import Block, Figure, Heading, Note, Points, Section, Table
from glassfit.reporting.wording import Estimate, quantile_of, share, short

_MOST_GROUPS, _MOST_UNASKED, _FEWEST_ROWS_UNASKED = 30, 14, 100
_OTHERS = "(all others)"
#: These only describe a group, and get no interval.
_MEANS = ("observed", "predicted")


def section(evidence: Evidence, effects: Effects) -> Section:
    """By each column that was asked for, or else by one that matters."""
    result = Section("Results by group")
    if (evaluation := evidence.evaluation) is None:
        return result
    if evidence.by is not None:
        columns = evidence.by.iloc[evaluation.positions]
    elif effects.curves and len(evaluation) >= _FEWEST_ROWS_UNASKED and not evaluation.lives:
        columns = _unasked(evidence, evaluation, [curve.grid for curve in effects.curves])
    else:
        return result
    for name in columns:
        groups = _shown_groups(columns[[name]], evaluation, 1 if evidence.shows_rows else FEWEST_SHOWN)
        result.blocks.append(Heading(f"By {name}"))
        if len(rows := np.flatnonzero(groups.notna())):
            own, by = evaluation.take(rows), groups.iloc[rows].cat.remove_unused_categories().to_frame(name)
            result.blocks += _of_lifetimes(own, by) if own.lives else _audited(evidence, own, by)
        if n_hidden := len(groups) - len(rows):
            result.blocks.append(Note(f"Groups too small to show hold {counted(n_hidden, 'more row')}."))
    return result


def gaps(evidence: Evidence, groups: Section) -> list[str]:
    """From that section, the first clear difference between the groups that were asked for."""
    findings = (
        block.sentences for block in groups.blocks if isinstance(block, Points) and evidence.by is not None
    )
    return [each for own in findings for each in own if not each.startswith("No ")][:1]


def _unasked(evidence: Evidence, evaluation: Evaluation, grids: list[Grid]) -> pd.DataFrame:
    """The most important column of a few labels, or else the most important of all."""
    few = (grid for grid in grids if 0 < evidence.schema.label_counts.get(grid.position, 0) <= _MOST_UNASKED)
    grid = next(few, grids[0])
    cells = evidence.schema.encode(evaluation.data.X).column(grid.position).astype(np.float64)
    if isinstance(coding := grid.schema.coding(grid.position), Levels):
        return pd.DataFrame({grid.name: coding.decode(cells)})
    upto = grid.shares.cumsum() / (grid.shares.sum() or 1)
    places = np.unique(np.searchsorted(upto, [0.25, 0.5, 0.75]).clip(0, len(upto) - 2))
    cuts = [grid.texts[place] for place in places]
    between = (f"over {low} up to {high}" for low, high in pairwise(cuts))
    labels = pd.Index([f"up to {cuts[0]}", *between, f"over {cuts[-1]}"])
    codes = np.where(np.isnan(cells), -1, np.searchsorted(grid.values[places], cells))
    return pd.DataFrame({grid.name: pd.Categorical.from_codes(codes, labels, ordered=True)})


def _shown_groups(by: pd.DataFrame, evaluation: Evaluation, fewest: int) -> pd.Series:
    """Each row's group, with the smallest pooled. It is missing where even the pool is too small."""
    codes, labels = group_rows(by)
    sizes = np.bincount(codes, evaluation.counts)
    named = np.sort(
        [k for k in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS] if sizes[k] >= fewest]
    ).astype(np.intp)
    is_pooled = len(named) and np.delete(sizes, named).sum() >= fewest
    texts = np.full(len(sizes), _OTHERS if is_pooled else None, object)
    texts[named] = [written(labels[k]) for k in named.tolist()]
    return pd.Series(
        pd.Categorical(texts[codes], list(dict.fromkeys([*texts[named], _OTHERS])), ordered=True)
    )


def _audited(evidence: Evidence, evaluation: Evaluation, by: pd.DataFrame) -> list[Block]:
    rule, quantile = evaluation.rule, quantile_of(evidence.model)
    audit = audit_outputs(
        evaluation.data.response,
        evaluation.outputs,
        by,
        evaluation.decided if rule else None,
        rule.positive if rule else None,
        quantile=quantile,
        has_probabilities=hasattr(evidence.model, "predict_proba"),
    )
    if quantile is not None:
        measures = {"predicted": "Average estimate", "calibration": "At or below their estimate"}
    elif rule is None:
        measures = {"observed": "Actual average", "predicted": "Predicted average", "mae": "Average error"}
    elif rule.positive is None:
        measures = {"error": "Mistakes"}
    else:
        name = evidence.classes[rule.positive]
        measures = {"observed": f"Were “{name}”", "flagged": "Flagged", "fnr": f"“{name}” cases missed"}
        measures |= {"fpr": "Others wrongly flagged"}

    def cell(found: pd.Series, measure: str) -> Figure:
        estimate = (
            Estimate(*found[[measure, f"{measure}_lower", f"{measure}_upper"]])
            if measure not in _MEANS
            else Estimate(found[measure])
        )
        if measure == "calibration":
            return Estimate(*np.add(estimate, quantile or 0)).cell(share)
        return estimate.cell(share if evaluation.is_probability else short)

    rows: list[list[str | Figure]] = [
        [str(group), Figure(f"{found['n']:,.0f}"), *(cell(found, measure) for measure in measures)]
        for group, found in (*audit.table.iterrows(), ("All", audit.overall))
    ]
    findings = [each.replace("mean absolute error", "average error") for each in audit.findings]
    if quantile is not None:
        findings = [each for each in findings if "average error" not in each]
    if rule and (rule.positive is None or evidence.by is None):
        # Flags are bound to differ by a column that matters, and many classes have too many findings.
        findings = [each for each in findings if each.startswith("The error rate")]
    return [
        Table([str(by.columns[0]), "Cases", *measures.values()], rows, len(rows) - 1),
        Note("Small figures are 95% intervals."),
        Points(findings),
    ]


def _of_lifetimes(evaluation: Evaluation, by: pd.DataFrame) -> list[Block]:
    codes, labels = group_rows(by)
    rows: list[list[str | Figure]] = []
    for code, label in enumerate(labels):
        own = evaluation.take(np.flatnonzero(codes == code))
        counts = (Figure(f"{each:,.0f}") for each in (own.counts.sum(), own.counts @ own.response.ended))
        rows.append([str(label), *counts, Figure(share(own.lifetime_score()))])
    return [Table([joined(map(str, by.columns)), "Units", "Failed", "Pairs ranked rightly"], rows)]
