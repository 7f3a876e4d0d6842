"""A mixed model: how much its groups differ, beside the variation within them."""

from typing import Any

import numpy as np

from glassfit.messages import joined
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.page import Block, Figure, Note, Pictures, Section, Table
from glassfit.reporting.wording import link_of, share, short
from glassfit.results.plots.svg import picture

_INTERCEPT = "intercept"


def findings(evidence: Evidence) -> Findings | None:
    model: Any = evidence.shown
    if (components := getattr(model, "variance_components_", None)) is None:
        return None
    parts = list(components[["group", "term", "sd"]].itertuples(index=False, name=None))
    link, target = link_of(model), evidence.scale.target
    whole = f"the odds of {target}" if link == "logit" else target

    def size(deviation: float) -> str:
        return f"±{short(deviation)}" if link == "identity" else f"a factor of {short(np.exp(deviation))}"

    rows: list[list[str | Figure]] = []
    result, is_last_residual = Findings(), link == "identity"
    for k, (group, term, deviation) in enumerate(parts):
        what = whole if term in (_INTERCEPT, "") else f"the effect of {term}"
        if term == _INTERCEPT and (
            slopes := [own for name, own, _ in parts if name == group and own != term]
        ):
            what += f" at {joined(slopes)} 0"
        is_residual = is_last_residual and k == len(parts) - 1
        source = "From row to row, within a group" if is_residual else f"From one {group} to another"
        rows.append([source, what, Figure(size(deviation) if deviation else "none found")])
        if deviation and not is_residual and len(result.answers) < 2:
            result.answers.append(
                f"From one {group} to another, the typical difference in {what} is {size(deviation)}."
            )
    headings = ["Variation", "In", "Typical difference"]
    if link == "identity" and all(term in (_INTERCEPT, "") for _, term, _ in parts):
        variances = np.square(components["sd"].to_numpy())
        rows = [
            [*row, Figure(share(each / variances.sum()))] for row, each in zip(rows, variances, strict=True)
        ]
        headings.append("Share")
    blocks: list[Block] = [
        "These are the variance components: the differences that remain once the columns are allowed for.",
        Table(headings, rows),
        Note("A typical difference is one standard deviation. About two groups in three lie within it."),
    ]
    if link == "identity" and any(each.values.any() for each in model.predictor_.groupings):
        drawn = picture(model.plot, "How far each group lies from the average, in order.", size=(5.8, 3.4))
        blocks.append(Pictures([drawn]))
    group = parts[0][0]
    if result.answers and evidence.validation and evidence.response and evidence.response.groups is None:
        result.cautions.append(
            f"Its accuracy was measured on further rows of each known {group}. For a new "
            f"{group}, expect larger errors."
        )
    result.question = (
        f"How does {target} follow the columns, and how much does it differ from one {group} to another?"
    )
    result.sections.append(Section("How much the groups differ", blocks))
    return result
