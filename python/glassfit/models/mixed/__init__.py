"""Mixed models."""

from glassfit.base.registry import Entry, register
from glassfit.models.mixed.estimator import MixedRegression

__all__ = ["MixedRegression"]

register(
    Entry(
        name="mixed",
        description="a weighted sum of the columns, plus an effect of each group",
        readability_rank=4,
        regressor=MixedRegression,
        services=("fit",),
        family_parameter="family",
    )
)
