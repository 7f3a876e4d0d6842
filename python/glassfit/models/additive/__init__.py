"""Additive models: a readable curve for each column, and a few pairs."""

from glassfit.models.additive.estimators import AdditiveClassifier, AdditiveRegressor

__all__ = ["AdditiveClassifier", "AdditiveRegressor"]
