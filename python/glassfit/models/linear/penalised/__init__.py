"""Ridge, lasso and elastic net, for numbers, classes and counts."""

from glassfit.models.linear.penalised.path import RegularizationPath, regularization_path
from glassfit.models.linear.penalised.regressors import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    Ridge,
    RidgeCV,
)

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "RegularizationPath",
    "Ridge",
    "RidgeCV",
    "regularization_path",
]
