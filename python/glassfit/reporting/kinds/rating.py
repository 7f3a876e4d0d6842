"""A model whose effects multiply, as a rating table: a base, and a relativity for each level."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Figure, Note, Section, Table
from glassfit.reporting.wording import Estimate, share, short
from glassfit.results.plots.canvas import sentence_case

_MOST_ROWS = 150
_PER_UNIT = {"per unit": "each 1 more", "per day": "each day more"}


def findings(evidence: Evidence) -> Findings | None:
    model: Any = evidence.shown
    if not (hasattr(model, "relativities") and evidence.scale.is_ratio and evidence.schema.label_counts):
        return None
    if any(len(term.columns) > 1 for term in model.terms_.formula_terms(model.schema_)):
        return None
    found, subject = model.relativities(), evidence.scale.subjects[0]
    table = found.table.drop(columns=["lower", "upper"] * bool(evidence.ignored_roles), errors="ignore")
    amounts = table["exposure" if "exposure" in table else "share"]
    table = table.assign(share=amounts / amounts.groupby(level=0, sort=False).transform("sum"))
    table = table.reindex(columns=["ratio", "lower", "upper", "share", "is_base"])
    levels = table.index.get_level_values(1)
    named = table[~levels.str.startswith("(withheld ")]
    listed = named[named["share"].fillna(1).rank(method="first", ascending=False) <= _MOST_ROWS]
    has_numbers = levels.isin(list(_PER_UNIT)).any()
    base = f"every factor is at its base level{' and every number is 0' * bool(has_numbers)}"
    result = Findings(f"What is {subject} for each kind of case?")
    result.answers = [
        f"Start from a base of {short(found.base)}, and multiply it by one figure for each "
        "factor in the rating table."
    ]
    if "offset" in model.roles_ or (model._derivation and model._derivation.offsets):
        result.answers.append("The base is at an offset of 0, so multiply by the case's own exposure too.")
    blocks: list[Block] = [
        (
            f"{sentence_case(subject)} is {short(found.base)} where {base}. Each other level "
            "multiplies it by its relativity."
        ),
        Table(["Factor", "Level", "Relativity", "95% interval", "Share of the data"], _rows(listed)),
    ]
    if len(listed) < len(table):
        blocks.append(
            Note(f"The table leaves out {len(table) - len(listed):,} of the levels, which have few rows.")
        )
    result.sections.append(Section("The rating table", blocks))
    if (vague := (listed["upper"] > 2 * listed["lower"]) & listed["share"].notna()).any():
        column, level = (listed["upper"] / listed["lower"])[vague].idxmax()
        result.cautions.append(f"Some relativities rest on little data, above all that of {column} {level}.")
    return result


def _rows(table: pd.DataFrame) -> list[list[str | Figure]]:
    rows: list[list[str | Figure]] = []
    for (column, level), ratio, lower, upper, part, is_base in table.itertuples(name=None):
        write = partial(_ratio, distance=abs(ratio - 1) if level in _PER_UNIT else 1)
        cells = ("1", "base") if is_base else Estimate(ratio, lower, upper).cell(write)
        rows.append([column, _PER_UNIT.get(level, level), *map(Figure, cells), Figure(share(part))])
    return rows


def _ratio(value: float, distance: float) -> str:
    """With enough decimals to show a ratio at this `distance` from 1."""
    decimals = int(np.clip(2 - np.floor(np.log10(distance or 1)), 2, 12))
    return f"{value:.{decimals}f}" if 0.1 <= value < 100 else short(value)
