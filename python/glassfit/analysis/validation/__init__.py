"""How good a way of modelling is on rows that it has not seen."""

from glassfit.analysis.validation.bias_variance import bias_variance
from glassfit.analysis.validation.bootstrap import bootstrap
from glassfit.analysis.validation.conformal import Conformal
from glassfit.analysis.validation.cross_validation import cross_validate
from glassfit.analysis.validation.curves import learning_curve, validation_curve
from glassfit.analysis.validation.lags import add_lags
from glassfit.analysis.validation.tuning import tune

__all__ = [
    "Conformal",
    "add_lags",
    "bias_variance",
    "bootstrap",
    "cross_validate",
    "learning_curve",
    "tune",
    "validation_curve",
]
