"""How good predictions are."""

from glassfit.metrics.classes import ClassificationMetrics, classification
from glassfit.metrics.costs import ThresholdChoice, choose_threshold
from glassfit.metrics.numbers import RegressionMetrics, regression

__all__ = [
    "ClassificationMetrics",
    "RegressionMetrics",
    "ThresholdChoice",
    "choose_threshold",
    "classification",
    "regression",
]
