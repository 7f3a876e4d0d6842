"""Models that use no column: the baseline that any other must beat."""

from glassfit.models.null.estimators import NullClassifier, NullRegressor

__all__ = ["NullClassifier", "NullRegressor"]
