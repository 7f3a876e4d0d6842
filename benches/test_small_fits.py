"""500 × 10, beside scikit-learn with the same settings. Each pair is a group of the printed table."""

import numpy as np
import pytest
from sklearn import ensemble, linear_model, neural_network, tree

import glassfit as gf
import simulated

ALPHAS = np.geomspace(1, 1e-3, 20)
BOOSTED = {"learning_rate": 0.1, "max_leaf_nodes": 31, "min_samples_leaf": 20, "early_stopping": False}
NETWORK = {"hidden_layer_sizes": (32,), "max_iter": 30, "batch_size": 100, "early_stopping": False}
FOREST = {"max_features": 3, "min_samples_leaf": 1, "n_jobs": 1}
PAIRS = {
    "LinearRegression": (gf.LinearRegression(), linear_model.LinearRegression()),
    "Ridge": (gf.Ridge(), linear_model.Ridge()),
    "RidgeCV": (gf.RidgeCV(ALPHAS, cv=5), linear_model.RidgeCV(ALPHAS, cv=5)),
    "Lasso": (gf.Lasso(0.1), linear_model.Lasso(0.1)),
    "LassoCV": (gf.LassoCV(), linear_model.LassoCV()),
    "ElasticNet": (gf.ElasticNet(0.1), linear_model.ElasticNet(0.1)),
    "LogisticRegression": (gf.LogisticRegression(), linear_model.LogisticRegression(C=1e12)),
    "PoissonRegression": (gf.PoissonRegression(), linear_model.PoissonRegressor(alpha=0)),
    "DecisionTreeRegressor": (gf.DecisionTreeRegressor(ccp_alpha=0), tree.DecisionTreeRegressor()),
    "DecisionTreeClassifier": (gf.DecisionTreeClassifier(ccp_alpha=0), tree.DecisionTreeClassifier()),
    "RandomForestRegressor": (gf.RandomForestRegressor(**FOREST), ensemble.RandomForestRegressor(**FOREST)),
    "GradientBoostingRegressor": (
        gf.GradientBoostingRegressor(n_estimators=100, **BOOSTED),
        ensemble.HistGradientBoostingRegressor(**BOOSTED),
    ),
    "MLPRegressor": (gf.MLPRegressor(**NETWORK), neural_network.MLPRegressor(**NETWORK)),
}


@pytest.mark.parametrize("side", [0, 1], ids=["glassfit", "scikit-learn"])
@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.benchmark(max_time=0.2)
def test_small_fit(benchmark, name, side):
    benchmark.group = name
    has_whole_target = name.startswith(("Logistic", "Poisson")) or name.endswith("Classifier")
    benchmark(PAIRS[name][side].fit, *simulated.linear(500, 10, classes=has_whole_target))
