"""Models that use no column: the baseline that any other must beat."""

from glassfit.base.registry import NULL, Entry, register
from glassfit.models.null.estimators import NullClassifier, NullRegressor

__all__ = ["NullClassifier", "NullRegressor"]

register(
    Entry(
        name=NULL,
        description="the same answer for every row",
        readability_rank=0,
        regressor=NullRegressor,
        classifier=NullClassifier,
        services=("compare",),
        fit_order=0,
    )
)
