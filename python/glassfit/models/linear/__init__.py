"""Models whose score is a weighted sum of terms."""

from dataclasses import replace

from glassfit.base.linear_model import LinearModel
from glassfit.base.registry import Entry, register
from glassfit.models.linear.generalised.logistic import LogisticRegression
from glassfit.models.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.models.linear.generalised.regression import GeneralizedLinearRegression, PoissonRegression
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.penalised.regressors import LassoCV, RidgeCV

_LASSO = Entry(
    name="lasso",
    description="a weighted sum of the columns that matter most",
    readability_rank=3,
    regressor=LassoCV,
    classifier=LogisticRegressionCV,
    services=("fit",),
)
_LINEAR = Entry(
    name="linear",
    description="a weighted sum of all the columns",
    readability_rank=4,
    regressor=LinearRegression,
    services=("fit",),
)
_GENERALISED = replace(_LINEAR, name="glm", regressor=GeneralizedLinearRegression, family_parameter="family")
register(
    _LASSO,
    replace(_LASSO, name="sparse linear", settings={"rule": "1se"}, services=("compare",), fit_order=4),
    replace(
        _LINEAR,
        classifier=LogisticRegression,
        services=("compare",),
        fit_order=3,
        with_roles=_GENERALISED,
        recognises=lambda model: isinstance(model, LinearModel),
    ),
    _LINEAR,
    replace(
        _LINEAR, name="ridge", regressor=RidgeCV, classifier=LogisticRegressionCV, settings={"l1_ratio": 0.0}
    ),
    replace(_LINEAR, name="logistic", regressor=None, classifier=LogisticRegression),
    replace(_LINEAR, name="poisson", regressor=PoissonRegression),
    _GENERALISED,
)
