"""Prediction and explanation, for each family."""

from functools import cache

import pytest

import glassfit as gf
import simulated
from glassfit.reporting.calculator import calculator
from glassfit.reporting.evidence import Evidence

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

#: Each model, and the rows that it explains in about the time that the others take.
MODELS = {
    "linear": (gf.LinearRegression(), 500_000),
    "tree": (gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=5), 50_000),
    "forest": (gf.RandomForestRegressor(n_estimators=20), 2_000),
    "boosted": (
        gf.GradientBoostingRegressor(
            n_estimators=200, max_leaf_nodes=31, max_depth=None, early_stopping=False
        ),
        20_000,
    ),
    "additive": (gf.AdditiveRegressor(), 500_000),
    "network": (gf.MLPRegressor((64, 32), max_iter=5), 2_000),
}


@cache
def fitted(family):
    return MODELS[family][0].fit(*simulated.curved(5000))


@pytest.mark.parametrize("family", MODELS)
def test_predict(timed, curved_table, family):
    timed(fitted(family).predict, curved_table(500_000, seed=1)[0])


@pytest.mark.parametrize("family", MODELS)
def test_explain(timed, curved_table, family):
    timed(fitted(family).explain, curved_table(MODELS[family][1], seed=1)[0])


@pytest.mark.parametrize("family", MODELS)
def test_predict_row_by_row(timed, curved_table, family):
    model, (X, _) = fitted(family), curved_table(5000, seed=1)
    timed(lambda: [model.predict(row) for row in X[:, None]])


def test_save_and_load(timed, curved_table, tmp_path):
    model, path = gf.RandomForestRegressor(n_estimators=20).fit(*curved_table(20_000)), tmp_path / "forest"
    timed(lambda: (gf.save(model, path), gf.load(path)))


@pytest.mark.parametrize("family", ["linear", "tree", "additive"])
def test_write_the_calculator(timed, family):
    timed(calculator, Evidence(model := fitted(family), model.schema_))
