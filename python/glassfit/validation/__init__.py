"""How good a way of modelling is on rows that it has not seen."""

from glassfit.validation.bias_variance import bias_variance
from glassfit.validation.bootstrap import bootstrap
from glassfit.validation.conformal import Conformal
from glassfit.validation.cross_validation import cross_validate
from glassfit.validation.curves import learning_curve, validation_curve
from glassfit.validation.lags import add_lags
from glassfit.validation.null import NullClassifier, NullRegressor
from glassfit.validation.tuning import tune

__all__ = [
    "Conformal",
    "NullClassifier",
    "NullRegressor",
    "add_lags",
    "bias_variance",
    "bootstrap",
    "cross_validate",
    "learning_curve",
    "tune",
    "validation_curve",
]
