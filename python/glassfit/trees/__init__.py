"""Single trees, bagging and random forests."""

from glassfit.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from glassfit.trees.forests import (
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
