"""Small trees that are proved to be the best of their size."""

from glassfit.models.trees.optimal.estimators import OptimalTreeClassifier, OptimalTreeRegressor

__all__ = ["OptimalTreeClassifier", "OptimalTreeRegressor"]
