"""A model that is small enough to print whole and to use by hand: a scorecard, a rule set or a tree."""

from typing import Any

import numpy as np

from glassfit.base.families import LINKS
from glassfit.base.predictors import TreePredictor
from glassfit.messages import counted, joined
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Figure, Heading, Note, Pictures, Section, Table
from glassfit.reporting.wording import link_of, share, short, with_minus
from glassfit.results.plots.svg import picture
from glassfit.results.text import number

_MOST_LEAVES, _MOST_RULES, _MOST_SCORES = 16, 60, 6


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
    scores = model.intercept_ + np.log(2) / model.points_to_double_ * np.array(totals)
    # No total is certain, though its probability may round to 1.
    chances = LINKS["logit"].mean(scores.clip(-30, 30))
    by_total: list[list[str | Figure]] = [
        [short(total), Figure(share(chance)), "flag" * bool(chance > rule.threshold)]
        for total, chance in zip(totals, chances, strict=True)
    ]
    blocks: list[Block] = [
        "Add up the points of every line that holds for the case, and look up the total.",
        Table(["Condition", "Points", "Share of cases"], lines),
        Note("A missing value meets no condition, unless the line says so."),
        Heading("What a total means"),
        Table(
            ["Total", f"Chance of “{name}”", ""],
            by_total,
            totals.index(flagged.min()) if len(flagged) else None,
        ),
    ]
    return Findings(answers=[answer], sections=[Section("The scorecard", blocks)])


def _rule_set(evidence: Evidence, model: Any) -> Findings | None:
    if (summary := evidence.summary) is None or summary.table.empty:
        return None
    table, link, rule = summary.table.head(_MOST_RULES), link_of(model), evidence.rule
    added = table.filter(regex=r"^add(\[|$)").iloc[:, :_MOST_SCORES]
    starts = [value for name, value in summary.stats.items() if name.startswith("intercept")]
    rows: list[list[str | Figure]] = [["to start with", *map(number, starts[:_MOST_SCORES]), Figure("")]]
    for condition, cells, n_rows in zip(table["if"], added.to_numpy().tolist(), table["n"], strict=True):
        rows.append([condition, *cells, Figure(f"{n_rows:,.0f}")])
    headings = ["Add" if name == "add" else f"Add to {str(name)[4:-1]}" for name in added]
    start = with_minus(number(starts[0])) if len(starts) == 1 else "each class's first figure"
    answer = f"Start from {start} and add each rule that holds for a case, of {len(summary.table)} in all."
    if len(starts) > 1:
        meaning = "Each class has a total of its own, and the class with the highest total is the likeliest."
    elif link == "identity":
        meaning = f"The total is {evidence.scale.subjects[0]}."
    else:
        subject = evidence.scale.subjects[rule.positive or 0 if rule else 0]
        totals = np.round(starts[0]) * (not evidence.scale.is_probability) + np.array([-2, -1, 0, 1, 2])
        pairs = (
            f"{evidence.scale.value(mean)} at {short(total)}"
            for total, mean in zip(totals, LINKS[link].mean(totals), strict=True)
        )
        meaning = f"The total gives {subject}: {joined(pairs)}."
        if rule and rule.positive is not None and 0 < rule.threshold < 1:
            cut = short(round(float(LINKS[link].score(rule.threshold)), 3))
            answer = (
                f"{answer[:-1]}, and flag it as “{evidence.classes[rule.positive]}” above a total of {cut}."
            )
    blocks: list[Block] = [
        f"Add to the first line every rule that holds for the case. {meaning}",
        Table(["Where", *headings, "Training rows"], rows),
    ]
    if len(table) < len(summary.table) or len(starts) > _MOST_SCORES:
        blocks.append(
            Note("The table is too large to give whole, and shows only the first rules and classes.")
        )
    if added.map(lambda cell: "×" in cell).to_numpy().any():
        blocks.append(
            Note(
                "A column's value counts only up to the ends of the data, and adds nothing if it is missing."
            )
        )
    return Findings(answers=[answer], sections=[Section("The rules", blocks)])
