"""A model of ordered classes: how near its answers come, and what it assumes."""

import numpy as np

from glassfit.base.predictors import OrdinalPredictor
from glassfit.messages import joined
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.kinds.findings import Findings
from glassfit.reporting.wording import share


def findings(evidence: Evidence) -> Findings | None:
    if (
        not isinstance(getattr(evidence.own, "predictor_", None), OrdinalPredictor)
        or len(evidence.classes) < 3
    ):
        return None
    order = evidence.class_order
    result = Findings()
    result.cautions.append(
        "It takes the classes to rise in the order "
        f"{joined(f'“{evidence.classes[k]}”' for k in order)}, and each "
        "column to push a case the same way along the whole scale."
    )
    if (evaluation := evidence.evaluation) is not None:
        ranks = np.argsort(order)
        near = evaluation.share(np.abs(ranks[evaluation.decided] - ranks[evaluation.actual]) <= 1)
        result.grounds.append(f"Its answer was right or one class away in {near.text(share)} of cases.")
    return result
