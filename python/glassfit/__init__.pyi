from . import metrics
from ._core import __version__
from .analysis.alternatives.search import alternatives
from .analysis.comparison.compare import compare
from .analysis.decisions.audit import audit
from .analysis.decisions.reasons import reasons
from .analysis.effects.contrast import contrast
from .analysis.effects.dependence import partial_dependence
from .analysis.effects.importance import permutation_importance
from .analysis.effects.support import support
from .analysis.export.sql import to_sql
from .analysis.factors.anova import anova
from .analysis.factors.means import marginal_means
from .analysis.planning.planner import plan_runs
from .analysis.planning.power import power
from .analysis.planning.sample_size import runs_needed
from .analysis.planning.sequential import next_runs
from .analysis.proofs.bounds import prediction_bounds
from .analysis.proofs.counterfactual import counterfactual
from .analysis.proofs.monotone import check_monotone
from .analysis.validation.bias_variance import bias_variance
from .analysis.validation.bootstrap import bootstrap
from .analysis.validation.conformal import Conformal
from .analysis.validation.cross_validation import cross_validate
from .analysis.validation.curves import learning_curve, validation_curve
from .analysis.validation.lags import add_lags
from .analysis.validation.tuning import tune
from .large.fitting import fit_large
from .large.groups import GroupModels, fit_groups
from .messages import DataWarning, ParameterError
from .models.additive import AdditiveClassifier, AdditiveRegressor
from .models.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from .models.discriminant import LinearDiscriminantAnalysis
from .models.forecast import Forecaster
from .models.lifetimes import CoxRegression, LifetimeRegression, kaplan_meier
from .models.linear.generalised.inverse.prediction import inverse_predict
from .models.linear.generalised.logistic import LogisticRegression
from .models.linear.generalised.logistic_cv import LogisticRegressionCV
from .models.linear.generalised.regression import GeneralizedLinearRegression, PoissonRegression
from .models.linear.least_squares import LinearRegression, collinearity
from .models.linear.ordinal.regression import OrdinalRegression
from .models.linear.penalised.path import RegularizationPath, regularization_path
from .models.linear.penalised.regressors import (
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    Ridge,
    RidgeCV,
)
from .models.linear.quantile.regression import QuantileRegression
from .models.linear.selection import (
    BestSubsetRegression,
    PrincipalComponentRegression,
    StepwiseSelector,
)
from .models.mixed import MixedRegression
from .models.neural import MLPClassifier, MLPRegressor
from .models.null import NullClassifier, NullRegressor
from .models.rules import RuleSetClassifier, RuleSetRegressor
from .models.scorecard import ScorecardClassifier
from .models.trees import (
    BaggingClassifier,
    BaggingRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from .models.trees.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from .reporting.report import report
from .results.workbooks import to_excel
from .saving.files import load, save

__all__ = [
    "AdditiveClassifier",
    "AdditiveRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "BestSubsetRegression",
    "Conformal",
    "CoxRegression",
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
    "LifetimeRegression",
    "LinearDiscriminantAnalysis",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MLPClassifier",
    "MLPRegressor",
    "MixedRegression",
    "NullClassifier",
    "NullRegressor",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "OrdinalRegression",
    "ParameterError",
    "PoissonRegression",
    "PrincipalComponentRegression",
    "QuantileRegression",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "RegularizationPath",
    "Ridge",
    "RidgeCV",
    "RuleSetClassifier",
    "RuleSetRegressor",
    "ScorecardClassifier",
    "StepwiseSelector",
    "__version__",
    "add_lags",
    "alternatives",
    "anova",
    "audit",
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
    "kaplan_meier",
    "learning_curve",
    "load",
    "marginal_means",
    "metrics",
    "next_runs",
    "partial_dependence",
    "permutation_importance",
    "plan_runs",
    "power",
    "prediction_bounds",
    "reasons",
    "regularization_path",
    "report",
    "runs_needed",
    "save",
    "support",
    "to_excel",
    "to_sql",
    "tune",
    "validation_curve",
]
