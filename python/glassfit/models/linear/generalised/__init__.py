"""Generalised linear models: any family, logistic regression and Poisson regression."""

from glassfit.models.linear.generalised.inverse import inverse_predict
from glassfit.models.linear.generalised.logistic import LogisticRegression
from glassfit.models.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.models.linear.generalised.regression import GeneralizedLinearRegression, PoissonRegression

__all__ = [
    "GeneralizedLinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PoissonRegression",
    "inverse_predict",
]
