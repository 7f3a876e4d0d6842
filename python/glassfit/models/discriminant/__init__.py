"""Linear discriminant analysis."""

from glassfit.base.registry import Entry, register
from glassfit.models.discriminant.estimator import LinearDiscriminantAnalysis

__all__ = ["LinearDiscriminantAnalysis"]

register(
    Entry(
        name="discriminant",
        description="a weighted sum of all the columns, from the averages of the classes",
        readability_rank=4,
        classifier=LinearDiscriminantAnalysis,
        services=("fit",),
    )
)
