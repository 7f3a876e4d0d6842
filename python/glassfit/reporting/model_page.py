"""The sections of the page of a model of rows, in order."""

from typing import Any

from glassfit.reporting import accuracy, cases, cautions, conclusion, drivers, groups, rivals, technical
from glassfit.reporting.effects import effects_of
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds import quantities_of
from glassfit.reporting.page import Section


def sections(evidence: Evidence, asked_about: Any, calculator: Section) -> list[Section]:
    explained = cases.section(evidence, asked_about)
    effects, others = effects_of(evidence), rivals.rivals_of(evidence)
    has_rows = asked_about is not None and not cases.are_contrasts(asked_about)
    findings = quantities_of(
        evidence, effects, cases.case_rows(evidence, asked_about)[0] if has_rows else None
    )
    by_group = groups.section(evidence, effects)
    found = [*findings.cautions, *groups.gaps(evidence, by_group), *cautions.weaknesses(evidence, effects)]
    return [
        conclusion.section(evidence, effects, findings, rivals.price(evidence, others), found),
        *findings.sections,
        drivers.section(evidence, effects),
        accuracy.section(evidence, has_headline=bool(findings.figures)),
        by_group,
        cautions.section(evidence, effects, found),
        calculator,
        rivals.section(evidence, others),
        explained,
        technical.section(evidence, effects, findings.folds),
    ]
