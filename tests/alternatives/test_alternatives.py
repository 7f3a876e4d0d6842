"""Nearly equal linear models and trees, against enumeration. Those of scorecards are with their search."""

import pickle
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import glassfit as gf


@pytest.fixture
def table(rng):
    """`twin` is nearly a copy of `load`."""
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["load", "heat [C]", "noise"])
    X = X.assign(twin=X["load"] + 0.1 * rng.normal(size=300), site=rng.choice(list("abc"), 300))
    return X, X["load"] + X["twin"] + X["heat [C]"] + 0.3 * (X["site"] == "b") + rng.normal(size=300)


def columns_of(model):
    return frozenset(getattr(model, "feature_names_in_", ()))


def subsets(names):
    return [frozenset(own) for size in range(1, len(names) + 1) for own in combinations(names, size)]


CASES = {
    "least squares": (gf.LinearRegression(), lambda y: y),
    "no intercept": (gf.LinearRegression(fit_intercept=False), lambda y: y + 1),
    "logistic": (gf.LogisticRegression(), lambda y: y > 0),
    "three classes": (gf.LogisticRegression(), lambda y: np.digitize(y, [-1, 1])),
    "counts": (gf.PoissonRegression(), lambda y: np.digitize(y, np.arange(-3, 5))),
}


@pytest.mark.parametrize("name", CASES)
def test_subsets_agree_with_enumeration(table, rng, name):
    X, model, y, weights = table[0], clone(CASES[name][0]), CASES[name][1](table[1]), rng.uniform(1, 2, 300)
    fits = {own: clone(model).fit(X[[c for c in X if c in own]], y, weights) for own in subsets(list(X))}
    losses = {own: fit.summary().stats["deviance"] / weights.sum() for own, fit in fits.items()}
    expected = {own: loss for own, loss in losses.items() if loss <= 1.05 * losses[frozenset(X)]}
    found = gf.alternatives(model.fit(X, y, weights), X, y, 0.05, sample_weight=weights)
    assert found.complete
    assert 4 < len(expected) < len(losses)
    assert dict(zip(map(columns_of, found.models), found.table["loss"], strict=True)) == pytest.approx(
        expected
    )
    if name != "three classes":
        outputs = [getattr(fits[own], "predict_proba", fits[own].predict)(X) for own in expected]
        spread = np.ptp(outputs, axis=0).reshape(300, -1)[:, -1]
        np.testing.assert_allclose(found.disagreement(X), spread, atol=1e-6)


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("formula", [None, "."])
def test_subsets_agree_with_enumeration_under_separation(table, formula):
    X, y = table[0][["load", "twin", "noise"]].assign(rare=0.0), table[1] > 0
    X.loc[y.index[y][:2], "rare"] = 1.0
    fits = {own: gf.LogisticRegression().fit(X[sorted(own)], y) for own in subsets(list(X))}
    losses = {own: fit.solution_.deviance for own, fit in fits.items()}
    found = gf.alternatives(gf.LogisticRegression(formula=formula).fit(X, y), X, y, 0.01)
    assert found.complete
    assert set(map(columns_of, found.models)) == {
        own for own, loss in losses.items() if loss <= 1.01 * losses[frozenset(X)]
    }


def test_columns_that_stand_in_for_each_other_are_named(table):
    X, y = table
    found = gf.alternatives(gf.LinearRegression().fit(X, y), X.assign(leak=y), y, 0.05)
    reliance = found.reliance
    assert set(reliance.index) == set(X)
    assert reliance.loc[["load", "twin"], "least"].tolist() == [0, 0]
    assert reliance.loc["heat [C]", "least"] > 0.5
    sizes = [own.explain(X).to_frame().abs().mean().get("load", 0) for own in found.models]
    assert reliance.loc["load", "most"] == pytest.approx(max(sizes))
    assert "Either 'load' or 'twin' can go" in str(found)
    assert "Every one uses 'heat [C]'" in str(found)
    assert found.plot(Figure().add_subplot()).has_data()
    last = pickle.loads(pickle.dumps(found)).models[-1]
    np.testing.assert_array_equal(clone(last).fit(X, y).predict(X), last.predict(X))


def test_a_formula_loses_every_term_of_a_column_and_keeps_its_roles(table, rng):
    X = table[0].assign(hours=rng.uniform(1, 5, 300))
    X["faults"] = rng.poisson(X["hours"] * np.exp(X["load"] / 2))
    model = gf.PoissonRegression(formula="faults ~ load * site + poly(noise, 2)").fit(X, exposure="hours")
    found = gf.alternatives(model, X, tolerance=0.1)
    assert len(found.models) == 4
    assert found.models[-1].term_names_ == ["load"]
    predictions = [own.predict(X) for own in found.models]
    np.testing.assert_allclose(found.prediction_range(X)[:, 1], np.max(predictions, axis=0))


def test_the_alternatives_to_a_best_subset_come_near_its_loss(table):
    X, y = table[0].drop(columns="site").to_numpy(), table[1]
    model = gf.BestSubsetRegression().fit(X, y)
    found = gf.alternatives(model, X, y, 0.0)
    assert found.loss == pytest.approx(np.mean((model.predict(X) - y) ** 2))
    np.testing.assert_allclose(found.models[-1].predict(X), model.predict(X))


def every_tree(X, y, depth, loss_of, least_leaf):
    """For each arrangement of columns, the least loss and the number of leaves."""
    best = {None: (loss_of(y), 1)}
    for j in range(X.shape[1] if depth else 0):
        for value in np.unique(X[:, j])[1:]:
            sides = X[:, j] < value, X[:, j] >= value
            if min(map(np.sum, sides)) < least_leaf:
                continue
            found = (every_tree(X[side], y[side], depth - 1, loss_of, least_leaf).items() for side in sides)
            for (left, (a, m)), (right, (b, n)) in product(*found):
                if a + b < best[None][0] - 1e-12:
                    best[j, left, right] = min(best.get((j, left, right), (np.inf,)), (a + b, m + n))
    return best


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classify", [True, False])
def test_trees_agree_with_enumeration(seed, classify):
    rng, depth, least_leaf = np.random.default_rng(seed), 2 + seed // 3, [1, 8][seed % 2]
    X = rng.integers(0, [2, 2, 3, 4 - seed // 3 * 2], (120, 4)).astype(float)
    y = X @ [1, 1, 0.5, 0.3] + rng.normal(size=120)
    y = y > 2 if classify else y

    def loss_of(own):
        return min(own.sum(), (~own).sum()) / 120 if classify else len(own) * own.var() / (120 * y.var())

    objectives = np.sort([a + 0.01 * n for a, n in every_tree(X, y, depth, loss_of, least_leaf).values()])
    cls = gf.OptimalTreeClassifier if classify else gf.OptimalTreeRegressor
    model = cls(max_depth=depth, leaf_penalty=0.01, min_samples_leaf=least_leaf).fit(X, y)
    found = gf.alternatives(model, X, y, 0.123)
    assert found.complete
    np.testing.assert_allclose(found.table["loss"], objectives[objectives <= 1.123 * objectives[0]])
    scored = [1 - own.score(X, y) + 0.01 * own.get_n_leaves() for own in found.models[:20]]
    np.testing.assert_allclose(scored, found.table["loss"][:20])
    few = gf.alternatives(model, X, y, 1.0, max_models=3)
    assert not few.complete
    np.testing.assert_allclose(few.table["loss"], objectives[:3])


@pytest.mark.parametrize(
    "model", [gf.DecisionTreeClassifier(max_depth=2), gf.ScorecardClassifier(3)], ids=["tree", "scorecard"]
)
def test_a_twin_can_stand_in_among_thresholds(table, model):
    X, y = table[0], table[1] > 0
    found = gf.alternatives(model.fit(X, y), X, y, 0.15, max_models=60)
    twins = found.reliance.loc[["load", "twin"]]
    assert (twins["least"] == 0).all()
    assert (twins["most"] > 0).all()
    assert str(found.models[-1].summary())
    assert found.table["excess"].max() <= 0.15 + 1e-9


def test_limits_cut_the_list_short_and_say_so(rng):
    X = rng.normal(size=(400, 25))
    y = X[:, 0] + rng.normal(size=400)
    model = gf.LinearRegression().fit(X, y)
    for limit in ({"max_models": 30}, {"memory_limit": 0.75}):
        found = gf.alternatives(model, X, y, 0.5, **limit)
        assert (len(found.models), found.complete) == (30, False)
        assert (found.reliance["least"] > 0).tolist() == [True] + 24 * [False]
        assert str(found).startswith("At least 30")
    for slow, target in (
        (model, y),
        (gf.OptimalTreeRegressor(max_depth=1).fit(X, y).set_params(max_depth=4, leaf_penalty=0), y),
        (gf.ScorecardClassifier(1).fit(X, y > 0).set_params(max_conditions=5, exhaustive=True), y > 0),
    ):
        with pytest.warns(ConvergenceWarning, match="time limit"):
            found = gf.alternatives(slow, X, target, 0.5, time_limit=0.1, max_models=10**6)
        assert not found.complete
        assert len(found.models)


def test_other_models_and_bad_settings_are_refused_by_name(table):
    X, y = table
    with pytest.raises(TypeError, match="RandomForestRegressor"):
        gf.alternatives(gf.RandomForestRegressor(n_estimators=2).fit(X, y), X, y)
    with pytest.raises(ValueError, match="LogisticRegression with alpha=0"):
        gf.alternatives(gf.LogisticRegression(alpha=0.1).fit(X, y > 0), X, y > 0)
    with pytest.raises(ValueError, match="DecisionTreeRegressor has depth 6"):
        gf.alternatives(gf.DecisionTreeRegressor(max_depth=6, ccp_alpha=0).fit(X, y), X, y)
    model = gf.LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match="tolerance must be"):
        gf.alternatives(model, X, y, -1)
    with pytest.raises(ValueError, match=r"lacks 1 column.*'twin'"):
        gf.alternatives(model, X.drop(columns="twin"), y)


@pytest.mark.parametrize(("n_rows", "precision"), [(300, 1e-9), (2500, 0.05)])
def test_reliance_counts_a_row_as_often_as_its_weight(rng, n_rows, precision):
    X = pd.DataFrame({"load": rng.normal(size=n_rows), "rare": 1.0 * (rng.random(n_rows) < 0.5)})
    y, weights = X.sum(axis=1) + rng.normal(size=n_rows), np.where(X["rare"], 1, 9)
    model = gf.LinearRegression().fit(X, y, weights)
    found = gf.alternatives(model, X, y, 0, sample_weight=weights).reliance_by_model.iloc[0]
    expected = np.average(np.abs(model.explain(X).values), axis=0, weights=weights)
    assert found.to_numpy() == pytest.approx(expected, rel=precision)
