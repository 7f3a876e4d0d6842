"""Single trees, bagging and random forests."""

from glassfit.models.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from glassfit.models.trees.forests import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

__all__ = [
    "BaggingClassifier",
    "BaggingRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
