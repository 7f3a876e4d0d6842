"""Single trees, bagging and random forests."""

import math
from dataclasses import replace

from glassfit.base.registry import Entry, register
from glassfit.models.trees.cart import DecisionTreeClassifier, DecisionTreeRegressor
from glassfit.models.trees.forests import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from glassfit.models.trees.optimal import OptimalTreeClassifier, OptimalTreeRegressor

__all__ = [
    "BaggingClassifier",
    "BaggingRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
]

#: The most leaves that a person can take in at a glance.
_SMALL_TREE = 10


def _is_small(model: object) -> bool:
    if not isinstance(model, DecisionTreeRegressor | DecisionTreeClassifier):
        return False
    return min(model.max_leaf_nodes or math.inf, 2 ** min(model.max_depth or 64, 64)) <= 2 * _SMALL_TREE


register(
    Entry(
        name="small tree",
        description="a few yes-or-no questions",
        readability_rank=1,
        regressor=DecisionTreeRegressor,
        classifier=DecisionTreeClassifier,
        settings={"max_leaf_nodes": _SMALL_TREE, "min_samples_leaf": 5},
        services=("compare",),
        fit_order=2,
        recognises=_is_small,
    ),
    Entry(
        name="tree",
        description="a tree of yes-or-no questions",
        readability_rank=6,
        regressor=DecisionTreeRegressor,
        classifier=DecisionTreeClassifier,
        services=("fit",),
    ),
    Entry(
        name="forest",
        description="an average of many trees, too many to read",
        readability_rank=7,
        is_opaque=True,
        regressor=RandomForestRegressor,
        classifier=RandomForestClassifier,
        fit_order=7,
    ),
)
_OPTIMAL = Entry(
    name="optimal-tree",
    description="a few yes-or-no questions, chosen by a full search",
    readability_rank=2,
    regressor=OptimalTreeRegressor,
    classifier=OptimalTreeClassifier,
    services=("fit",),
)
register(_OPTIMAL, replace(_OPTIMAL, name="optimal tree", services=("compare",), fit_order=9))
