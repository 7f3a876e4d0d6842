"""Models on tables that a person can read, check and defend."""

from glassfit import metrics
from glassfit._core import __version__
from glassfit.analysis.comparison.compare import compare
from glassfit.analysis.effects.contrast import contrast
from glassfit.analysis.effects.dependence import partial_dependence
from glassfit.analysis.effects.importance import permutation_importance
from glassfit.analysis.effects.support import support
from glassfit.analysis.export.export import to_sql
from glassfit.analysis.proofs.bounds import prediction_bounds
from glassfit.analysis.proofs.counterfactual import counterfactual
from glassfit.analysis.proofs.monotone import check_monotone
from glassfit.analysis.validation.bias_variance import bias_variance
from glassfit.analysis.validation.bootstrap import bootstrap
from glassfit.analysis.validation.conformal import Conformal
from glassfit.analysis.validation.cross_validation import cross_validate
from glassfit.analysis.validation.curves import learning_curve, validation_curve
from glassfit.analysis.validation.lags import add_lags
from glassfit.analysis.validation.tuning import tune
from glassfit.large.fitting import fit_large
from glassfit.large.groups import GroupModels, fit_groups
from glassfit.messages import DataWarning
from glassfit.models.additive import AdditiveClassifier, AdditiveRegressor
from glassfit.models.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from glassfit.models.discriminant import LinearDiscriminantAnalysis
from glassfit.models.forecast import Forecaster
from glassfit.models.linear.generalised.inverse import inverse_predict
from glassfit.models.linear.generalised.logistic import LogisticRegression
from glassfit.models.linear.generalised.logistic_cv import LogisticRegressionCV
from glassfit.models.linear.generalised.regression import GeneralizedLinearRegression, PoissonRegression
from glassfit.models.linear.least_squares import LinearRegression, collinearity
from glassfit.models.linear.penalised.path import RegularizationPath, regularization_path
from glassfit.models.linear.penalised.regressors import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    Ridge,
    RidgeCV,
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
from glassfit.reporting.report import report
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
    "Forecaster",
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
