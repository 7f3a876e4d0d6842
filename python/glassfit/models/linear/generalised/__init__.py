"""Logistic and Poisson regression."""

from glassfit.models.linear.generalised.inverse import inverse_predict
from glassfit.models.linear.generalised.logistic import LogisticRegression
from glassfit.models.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.models.linear.generalised.poisson import PoissonRegression

__all__ = ["LogisticRegression", "LogisticRegressionCV", "PoissonRegression", "inverse_predict"]
