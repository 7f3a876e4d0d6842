"""A multilayer perceptron: the opaque yardstick for the readable models."""

from glassfit.models.neural.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
