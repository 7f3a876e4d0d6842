"""Small trees that are proved to be the best of their size."""

from dataclasses import replace

from glassfit.base.registry import Entry, register
from glassfit.models.trees.optimal.estimators import OptimalTreeClassifier, OptimalTreeRegressor

__all__ = ["OptimalTreeClassifier", "OptimalTreeRegressor"]

_OPTIMAL = Entry(
    name="optimal-tree",
    description="a few yes-or-no questions, chosen by a full search",
    readability_rank=2,
    regressor=OptimalTreeRegressor,
    classifier=OptimalTreeClassifier,
    services=("fit",),
)
register(_OPTIMAL, replace(_OPTIMAL, name="optimal tree", services=("compare",), fit_order=9))
