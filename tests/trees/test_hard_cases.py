"""Small inputs at the limits of scale and depth."""

import pickle

import numpy as np
import pytest

import glassfit as gf

ROW = np.arange(40.0)
STEP = 1.0 * (ROW >= 20)
SCALES = {
    "large values": (20240103 + STEP, STEP),
    "small values": (1e-9 * ROW, STEP),
    "small target": (ROW, 1e-9 * STEP),
    "large level": (ROW, 1e9 + STEP),
    "adjacent numbers": (1 + STEP * np.finfo(float).eps, STEP),
    "extremes": (1e130 * ROW, 1e-130 * STEP),
    "huge target": (ROW, 1e139 * STEP),
}


@pytest.mark.parametrize("name", SCALES)
def test_a_step_is_found_at_any_scale(name):
    x, y = SCALES[name]
    for ccp_alpha in (0, "cv"):
        tree = gf.DecisionTreeRegressor(ccp_alpha=ccp_alpha).fit(x[:, None], y)
        assert tree.get_n_leaves() == 2
        np.testing.assert_array_equal(tree.predict(x[:, None]), y)
    forest = gf.RandomForestRegressor().fit(x[:, None], y)
    assert forest.score(x[:, None], y) > 0.97
    assert np.isfinite(forest.importances_).all(axis=None)


def test_attributions_add_up_at_any_depth():
    X, y = np.eye(200), np.arange(200) % 2
    explanation = gf.DecisionTreeRegressor(ccp_alpha=0).fit(X, y).explain(X)
    np.testing.assert_allclose(explanation.base_value + explanation.values.sum(axis=1), y, atol=1e-9)


def test_a_tree_1499_deep_needs_no_recursion():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model = pickle.loads(pickle.dumps(gf.DecisionTreeClassifier(ccp_alpha=0).fit(X, y)))
    assert (model.get_depth(), len(model.rules()), model.score(X, y)) == (1499, 1500, 1)
    assert "1,500 leaves" in str(model.summary())
    explanation = model.explain(X[-2:])
    np.testing.assert_allclose(explanation.base_value + explanation.values[:, 0], y[-2:], atol=1e-9)
    assert model.plot(row=X[-1]).texts
