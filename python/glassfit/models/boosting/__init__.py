"""Histogram gradient boosting."""

from glassfit.base.registry import Entry, register
from glassfit.models.boosting.estimators import GradientBoostingClassifier, GradientBoostingRegressor

__all__ = ["GradientBoostingClassifier", "GradientBoostingRegressor"]

register(
    Entry(
        name="boosting",
        description="a sum of many trees, too many to read",
        readability_rank=8,
        is_opaque=True,
        regressor=GradientBoostingRegressor,
        classifier=GradientBoostingClassifier,
        fit_order=6,
        family_parameter="loss",
    )
)
