"""Histogram gradient boosting."""

from glassfit.boosting.estimators import GradientBoostingClassifier, GradientBoostingRegressor

__all__ = ["GradientBoostingClassifier", "GradientBoostingRegressor"]
