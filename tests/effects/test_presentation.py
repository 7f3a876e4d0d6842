"""Every result prints, shows in a notebook and plots, with names kept as text."""

import pandas as pd
import pytest

import glassfit as gf
from catalogue import mixed_table

X, y = mixed_table(gf.LinearRegression)
X = X.rename(columns={"size": "<b>$x^$"})
y = pd.Series(y, name="<b>$y^$")
MODEL = gf.LinearRegression().fit(X, y)
TREE = gf.DecisionTreeRegressor(ccp_alpha=0)
PROBABILITY = 1 / (1 + 2.0 ** (10 - MODEL.predict(X)))

RESULTS = {
    "regression": lambda: gf.metrics.regression(y, MODEL.predict(X)),
    "classification": lambda: gf.metrics.classification(y > 10, PROBABILITY),
    "threshold": lambda: gf.metrics.choose_threshold(y > 10, PROBABILITY, 3),
    "cross_validate": lambda: gf.cross_validate(MODEL, X, y, time="day"),
    "tune": lambda: gf.tune(TREE, X, y, {"max_depth": [1, 3, None]}, cv=2),
    "validation_curve": lambda: gf.validation_curve(TREE, X, y, "ccp_alpha", [0, 0.01, 0.1, 10], cv=2),
    "learning_curve": lambda: gf.learning_curve(TREE, X, y, cv=2),
    "bias_variance": lambda: gf.bias_variance(TREE, X, y, n_resamples=10),
    "bootstrap": lambda: gf.bootstrap(MODEL, X, y, n_resamples=20),
    "bootstrap of a tree": lambda: gf.bootstrap(TREE, X, y, n_resamples=20),
    "collinearity": lambda: gf.collinearity(X),
    "explain": lambda: MODEL.explain(X),
    "explain one": lambda: MODEL.explain(X.iloc[0]),
    "importance": lambda: gf.permutation_importance(MODEL, X, y),
    "dependence": lambda: gf.partial_dependence(MODEL, X, "<b>$x^$"),
    "contrast": lambda: gf.contrast(MODEL, X.iloc[0], X.iloc[1]),
    "bounds": lambda: gf.prediction_bounds(MODEL),
    "monotone": lambda: gf.check_monotone(TREE.fit(X, y), "day"),
    "counterfactual": lambda: gf.counterfactual(MODEL, X.iloc[0], (14, None)),
    "no counterfactual": lambda: gf.counterfactual(MODEL, X.iloc[0], (99, None)),
    "compare": lambda: gf.compare(X, y, families=["linear"]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_it_prints_and_plots(name):
    result = RESULTS[name]()
    assert len(str(result).splitlines()) > 1
    assert "<b>$" not in result._repr_html_()
    ax = result.plot()
    ax.figure.draw_without_rendering()
    assert ax.get_xlabel() or ax.get_title() or ax.get_title("left")
