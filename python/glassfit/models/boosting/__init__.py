"""Histogram gradient boosting."""

from glassfit.models.boosting.estimators import GradientBoostingClassifier, GradientBoostingRegressor

__all__ = ["GradientBoostingClassifier", "GradientBoostingRegressor"]
