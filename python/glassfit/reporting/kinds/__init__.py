"""The parts of a page that only some models have. Each is found by what the model can do."""

from typing import Any

from glassfit.reporting.effects import Effects
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds import dose_response, experiment, lifetime, mixed, ordinal, rating, readable
from glassfit.reporting.kinds.findings import Findings


def quantities_of(evidence: Evidence, effects: Effects, cases: Any) -> Findings:
    """`cases` are the rows that the reader asked about, or None."""
    if evidence.own is None:
        return Findings()
    found = [
        lifetime.findings(evidence, effects, cases)
        or dose_response.findings(evidence, effects)
        or experiment.findings(evidence),
        *(kind.findings(evidence) for kind in (rating, mixed, ordinal, readable)),
    ]
    return sum(filter(None, found), Findings())
