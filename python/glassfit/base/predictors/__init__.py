"""The forms that a fitted model takes, whatever fitted it. Services know these, and no estimator's class."""

from glassfit.base.predictors.base import Contributions, Predictor, class_shares, suits_its_model
from glassfit.base.predictors.linear import LinearPredictor
from glassfit.base.predictors.mixed import MixedPredictor
from glassfit.base.predictors.network import NetworkPredictor
from glassfit.base.predictors.ordinal import OrdinalPredictor
from glassfit.base.predictors.rules import RulePredictor
from glassfit.base.predictors.tables import TablePredictor
from glassfit.base.predictors.trees import TreePredictor

__all__ = [
    "Contributions",
    "LinearPredictor",
    "MixedPredictor",
    "NetworkPredictor",
    "OrdinalPredictor",
    "Predictor",
    "RulePredictor",
    "TablePredictor",
    "TreePredictor",
    "class_shares",
    "suits_its_model",
]
