"""Models whose score is a weighted sum of terms."""

from dataclasses import replace

from glassfit.base.linear_model import LinearModel
from glassfit.base.registry import Entry, register
from glassfit.models.linear.generalised.logistic import LogisticRegression
from glassfit.models.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.models.linear.generalised.regression import GeneralizedLinearRegression, PoissonRegression
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.ordinal.regression import OrdinalRegression
from glassfit.models.linear.penalised.regressors import LassoCV, RidgeCV
from glassfit.models.linear.quantile.regression import QuantileRegression

_SCORES_OF_A_MEDIAN = ("neg_mean_absolute_error", "neg_median_absolute_error", "d2_absolute_error_score")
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
    Entry(
        name="ordinal",
        description="one weighted sum of all the columns, cut into the ordered classes",
        readability_rank=3.5,
        classifier=OrdinalRegression,
        fit_order=3,
        suits=lambda response, scoring: (
            response.is_ordered and response.classes is not None and len(response.classes) > 2
        ),
    ),
    Entry(
        name="quantile",
        description="a weighted sum of all the columns for the median, which outliers hardly move",
        readability_rank=4.5,
        regressor=QuantileRegression,
        fit_order=4,
        suits=lambda response, scoring: scoring in _SCORES_OF_A_MEDIAN,
    ),
)
