"""A model that is small enough to print whole and to use by hand: a scorecard, a rule set or a tree."""

from typing import Any

import numpy as np

from glassfit.base.predictors import TreePredictor
from glassfit.messages import counted
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Figure, Heading, Pictures, Section, Table
from glassfit.reporting.wording import share, short
from glassfit.results.plots.svg import picture

_MOST_LEAVES, _MOST_RULES = 16, 60


def findings(evidence: Evidence) -> Findings | None:
    model: Any = evidence.shown
    predictor = getattr(model, "predictor_", None)
    if hasattr(type(model), "risk_table_"):
        return _scorecard(evidence, model)
    if getattr(predictor, "form", None) == "rules":
        return _rule_set(evidence, model)
    if (
        isinstance(predictor, TreePredictor)
        and hasattr(model, "rules")
        and 1 < predictor.size <= _MOST_LEAVES
    ):
        caption = (
            "Start at the left, and follow the box whose condition holds. The last box gives the answer."
        )
        return Findings(
            sections=[Section("The questions to ask", [Pictures([picture(model.plot, caption)])])]
        )
    return None


def _signed(value: float) -> str:
    return ("+" if value > 0 else "") + short(value)


def _scorecard(evidence: Evidence, model: Any) -> Findings | None:
    summary, rule = evidence.summary, evidence.rule
    if summary is None or rule is None or rule.positive is None or summary.table.empty:
        return None
    name, risks = evidence.classes[rule.positive], model.risk_table_
    flagged = risks["points"][risks["probability"] > rule.threshold]
    answer = f"Add up a case's points on the scorecard of {counted(len(summary.table), 'line')}"
    answer += f", and flag it as “{name}” at {short(flagged.min())} or more." if len(flagged) else "."
    lines: list[list[str | Figure]] = [
        [condition, Figure(_signed(points)), Figure(share(part))]
        for condition, points, part in summary.table[["points", "share_of_rows"]].itertuples(name=None)
    ]
    [listed] = summary.details.values()
    totals = sorted({*listed.index.tolist(), *flagged.head(1)})  # type: ignore[union-attr]
    chances = np.interp(totals, risks["points"], risks["probability"])
    by_total: list[list[str | Figure]] = [
        [short(total), Figure(share(chance)), "flag" * bool(chance > rule.threshold)]
        for total, chance in zip(totals, chances, strict=True)
    ]
    blocks: list[Block] = [
        "Add up the points of every line that holds for the case, and look up the total.",
        Table(["Condition", "Points", "Share of cases"], lines),
        Heading("What a total means"),
        Table(
            ["Total", f"Chance of “{name}”", ""],
            by_total,
            totals.index(flagged.min()) if len(flagged) else None,
        ),
    ]
    return Findings(answers=[answer], sections=[Section("The scorecard", blocks)])


def _rule_set(evidence: Evidence, model: Any) -> Findings | None:
    return None
