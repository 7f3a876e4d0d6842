"""Rule sets: a sum of a few rules, each a constant or a straight line where its conditions hold."""

from glassfit.base.registry import Entry, register
from glassfit.models.rules.estimators import RuleSetClassifier, RuleSetRegressor

__all__ = ["RuleSetClassifier", "RuleSetRegressor"]

register(
    Entry(
        name="rules",
        description="a sum of a few if-then rules",
        readability_rank=4.5,
        regressor=RuleSetRegressor,
        classifier=RuleSetClassifier,
        fit_order=4,
        family_parameter="loss",
    )
)
