"""Models on tables that a person can read, check and defend."""

from glassfit import metrics
from glassfit._core import __version__
from glassfit.analysis.comparison import compare
from glassfit.analysis.effects import contrast, partial_dependence, permutation_importance, support
from glassfit.analysis.export import to_sql
from glassfit.analysis.proofs import check_monotone, counterfactual, prediction_bounds
from glassfit.analysis.validation import (
    Conformal,
    add_lags,
    bias_variance,
    bootstrap,
    cross_validate,
    learning_curve,
    tune,
    validation_curve,
)
from glassfit.large import GroupModels, fit_groups, fit_large
from glassfit.messages import DataWarning
from glassfit.models.additive import AdditiveClassifier, AdditiveRegressor
from glassfit.models.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from glassfit.models.discriminant import LinearDiscriminantAnalysis
from glassfit.models.linear.generalised import (
    GeneralizedLinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
    PoissonRegression,
    inverse_predict,
)
from glassfit.models.linear.least_squares import LinearRegression, collinearity
from glassfit.models.linear.penalised import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    RegularizationPath,
    Ridge,
    RidgeCV,
    regularization_path,
)
from glassfit.models.linear.selection import (
    BestSubsetRegression,
    PrincipalComponentRegression,
    StepwiseSelector,
)
from glassfit.models.neural import MLPClassifier, MLPRegressor
from glassfit.models.null import NullClassifier, NullRegressor
from glassfit.models.trees import (
    BaggingClassifier,
    BaggingRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from glassfit.models.trees.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from glassfit.reporting import report
from glassfit.saving.files import load, save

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
    "GeneralizedLinearRegression",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "GroupModels",
    "Lasso",
    "LassoCV",
    "LinearDiscriminantAnalysis",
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
