"""The core's tests hold random ensembles to their definitions. These hold fitted ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glassfit as gf

MODELS = [
    gf.DecisionTreeRegressor(ccp_alpha=0),
    gf.RandomForestRegressor(n_estimators=12),
    gf.GradientBoostingRegressor(n_estimators=60, early_stopping=False),
]


def assert_adds_up(explanation):
    total = explanation.base_value + explanation.values.sum(axis=1)
    np.testing.assert_allclose(total, explanation.output, rtol=1e-15, atol=1e-11)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_row_has_the_same_bits_alone_and_in_any_storage(rng, model):
    X = rng.normal(size=(2500, 5)).astype(np.float32).clip(-0.5).astype(np.float64) * (
        rng.random((2500, 5)) < 0.7
    )
    y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.1 * rng.normal(size=2500)
    X[rng.random(X.shape) < 0.05] = np.nan
    predicted, shares = model.fit(X, y).predict(X), model.explain(X[:100]).values
    for stored in (np.asfortranarray(X), X.astype(np.float32), sparse.csr_array(X)):
        np.testing.assert_array_equal(model.predict(stored), predicted)
        np.testing.assert_array_equal(model.explain(stored[:100]).values, shares)
    for rows in (slice(0, 1), slice(7, 12), slice(40, 100)):
        np.testing.assert_array_equal(model.predict(X[rows]), predicted[rows])
        np.testing.assert_array_equal(model.explain(X[rows]).values, shares[rows])
    assert_adds_up(model.explain(X[:100]))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_many_levels_are_routed_alike_alone_and_in_a_batch(rng, model):
    codes = rng.integers(150, size=3000)
    X = pd.DataFrame(
        {"part": pd.Categorical(codes).set_categories(range(1, 150)), "x": rng.normal(size=3000)}
    )
    predicted = model.fit(X, rng.normal(size=150)[codes] * X["x"]).predict(X)
    rows = np.append(np.flatnonzero(codes == 0)[:3], range(20))
    np.testing.assert_array_equal(model.predict(X.iloc[rows]), predicted[rows])
    assert_adds_up(model.explain(X[:50]))


@pytest.mark.parametrize(
    "X", [np.eye(200), np.arange(1500.0)[:, None]], ids=["200 columns deep", "1,499 splits deep"]
)
def test_attribution_adds_up_at_any_depth(X):
    y = np.arange(len(X)) % 2
    model = gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, y)
    assert model.get_depth() >= 100
    np.testing.assert_array_equal(model.predict(X), y)
    assert_adds_up(model.explain(X))


def test_a_large_level_does_not_round_the_shares(rng):
    X = rng.integers(2, size=(64, 3)).astype(float)
    y = X[:, 0] + 2 * X[:, 1] * X[:, 2]
    plain, raised = (gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, y + level).explain(X) for level in (0, 1e9))
    np.testing.assert_allclose(raised.values, plain.values, atol=1e-12)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_few_rows_skip_the_table_only_if_nothing_needs_checking(rng, model):
    X = rng.normal(size=(300, 3))
    predicted, few = model.fit(X, X[:, 0] * X[:, 1]).predict(np.ma.array(X)), model.ensemble_.predict_few
    np.testing.assert_array_equal(few(X[:5]), predicted[:5])
    others = [X[:1] * np.nan, X[:1] * np.inf, X[:1, :2], X[0], np.ma.array(X[:1]), np.tile(X, (1000, 1))]
    assert all(few(rows) is None for rows in others)
