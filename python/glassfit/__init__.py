"""Models on tables that a person can read, check and defend."""

from glassfit import metrics
from glassfit._core import __version__
from glassfit.additive import AdditiveClassifier, AdditiveRegressor
from glassfit.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from glassfit.comparison import compare
from glassfit.interpretation import contrast, partial_dependence, permutation_importance, support
from glassfit.large import GroupModels, fit_groups, fit_large
from glassfit.linear.generalised import (
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegression,
    inverse_predict,
)
from glassfit.linear.least_squares import LinearRegression, collinearity
from glassfit.linear.penalised import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    RegularizationPath,
    Ridge,
    RidgeCV,
    regularization_path,
)
from glassfit.linear.selection import BestSubsetRegression, PrincipalComponentRegression, StepwiseSelector
from glassfit.messages import DataWarning
from glassfit.neural import MLPClassifier, MLPRegressor
from glassfit.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from glassfit.proofs import check_monotone, counterfactual, prediction_bounds
from glassfit.reporting import report
from glassfit.saving.files import load, save
from glassfit.sql import to_sql
from glassfit.trees import (
    BaggingClassifier,
    BaggingRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from glassfit.validation import (
    Conformal,
    NullClassifier,
    NullRegressor,
    add_lags,
    bias_variance,
    bootstrap,
    cross_validate,
    learning_curve,
    tune,
    validation_curve,
)

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "BestSubsetRegression",
    "Conformal",
    "DataWarning",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ElasticNet",
    "ElasticNetCV",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "GroupModels",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MLPClassifier",
    "MLPRegressor",
    "NullClassifier",
    "NullRegressor",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "PoissonRegression",
    "PrincipalComponentRegression",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegularizationPath",
    "Ridge",
    "RidgeCV",
    "StepwiseSelector",
    "__version__",
    "add_lags",
    "bias_variance",
    "bootstrap",
    "check_monotone",
    "collinearity",
    "compare",
    "contrast",
    "counterfactual",
    "cross_validate",
    "fit_groups",
    "fit_large",
    "inverse_predict",
    "learning_curve",
    "load",
    "metrics",
    "partial_dependence",
    "permutation_importance",
    "prediction_bounds",
    "regularization_path",
    "report",
    "save",
    "support",
    "to_sql",
    "tune",
    "validation_curve",
]
