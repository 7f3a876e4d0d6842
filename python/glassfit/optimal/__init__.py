"""Small trees that are proved to be the best of their size."""

from glassfit.optimal.trees import OptimalTreeClassifier, OptimalTreeRegressor

__all__ = ["OptimalTreeClassifier", "OptimalTreeRegressor"]
