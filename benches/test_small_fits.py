"""500 × 10, beside scikit-learn with the same settings. Each pair is a group of the printed table."""

import numpy as np
import pytest
from sklearn import decomposition, dummy, ensemble, feature_selection, linear_model, neural_network, tree
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

import glassfit as gf
import simulated

ALPHAS = np.geomspace(1, 1e-3, 20)
BOOSTED = {"learning_rate": 0.1, "max_leaf_nodes": 31, "min_samples_leaf": 20, "early_stopping": False}
NETWORK = {"hidden_layer_sizes": (32,), "max_iter": 30, "batch_size": 100, "early_stopping": False}
BAGGED = {"n_estimators": 20, "n_jobs": 1}
FOREST = {"max_features": 3, "min_samples_leaf": 1, "n_jobs": 1}
PAIRS = {
    "LinearRegression": (gf.LinearRegression(), linear_model.LinearRegression()),
    "Ridge": (gf.Ridge(), linear_model.Ridge()),
    "RidgeCV": (gf.RidgeCV(ALPHAS, cv=5), linear_model.RidgeCV(ALPHAS, cv=5)),
    "Lasso": (gf.Lasso(0.1), linear_model.Lasso(0.1)),
    "LassoCV": (gf.LassoCV(), linear_model.LassoCV()),
    "ElasticNet": (gf.ElasticNet(0.1), linear_model.ElasticNet(0.1)),
    "ElasticNetCV": (gf.ElasticNetCV(l1_ratio=0.5), linear_model.ElasticNetCV()),
    "LogisticRegression": (gf.LogisticRegression(), linear_model.LogisticRegression(C=1e12)),
    "LogisticRegressionCV": (
        gf.LogisticRegressionCV(alphas=10, l1_ratio=0.0),
        linear_model.LogisticRegressionCV(scoring="neg_log_loss"),
    ),
    "PoissonRegression": (gf.PoissonRegression(), linear_model.PoissonRegressor(alpha=0)),
    "PrincipalComponentRegression": (
        gf.PrincipalComponentRegression(5),
        make_pipeline(decomposition.PCA(5), linear_model.LinearRegression()),
    ),
    "StepwiseSelector": (
        gf.StepwiseSelector(gf.LinearRegression(), n_features_to_select=3),
        feature_selection.SequentialFeatureSelector(linear_model.LinearRegression(), n_features_to_select=3),
    ),
}
#: Each has a regressor and a classifier: our name and settings, and scikit-learn's module, name and settings.
FAMILIES = [
    ("Null", {}, dummy, "Dummy", {}),
    ("DecisionTree", {"ccp_alpha": 0}, tree, "DecisionTree", {}),
    ("Bagging", BAGGED | {"min_samples_leaf": 1}, ensemble, "Bagging", BAGGED),
    ("RandomForest", FOREST, ensemble, "RandomForest", FOREST),
    ("GradientBoosting", BOOSTED | {"n_estimators": 100}, ensemble, "HistGradientBoosting", BOOSTED),
    ("MLP", NETWORK, neural_network, "MLP", NETWORK),
]
PAIRS |= {
    ours + task: (getattr(gf, ours + task)(**our_settings), getattr(module, theirs + task)(**settings))
    for ours, our_settings, module, theirs, settings in FAMILIES
    for task in ("Regressor", "Classifier")
}


@pytest.mark.parametrize("side", [0, 1], ids=["glassfit", "scikit-learn"])
@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning:sklearn")
@pytest.mark.benchmark(max_time=0.2)
def test_small_fit(benchmark, name, side):
    benchmark.group, model = name, PAIRS[name][side]
    benchmark(
        model.fit, *simulated.linear(500, 10, classes=is_classifier(model) or name == "PoissonRegression")
    )
