"""Logistic and Poisson regression."""

from glassfit.linear.generalised.inverse import inverse_predict
from glassfit.linear.generalised.logistic import LogisticRegression
from glassfit.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.linear.generalised.poisson import PoissonRegression

__all__ = ["LogisticRegression", "LogisticRegressionCV", "PoissonRegression", "inverse_predict"]
