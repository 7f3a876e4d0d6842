"""Weakest-link pruning, and the validation that chooses a size."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.model_selection import KFold

import glassfit as gf
from catalogue import output


def test_the_sequence_is_rparts(swiss, r):
    expected = r["swiss_pruning_min_leaf_5"]
    table = gf.DecisionTreeRegressor(min_samples_leaf=5).fit(*swiss).pruning_table_
    assert table["leaves"].tolist() == expected["leaves"]
    np.testing.assert_allclose(table["impurity"] / table["impurity"][0], expected["relative_rss"], rtol=1e-10)


def test_the_sequence_is_scikit_learns_and_each_price_gives_its_tree(rng):
    X = rng.normal(size=(400, 3)).astype(np.float32)
    y = X[:, 0] + rng.normal(size=400)
    model = gf.DecisionTreeRegressor(min_samples_leaf=8, ccp_alpha=0)
    table = model.fit(X, y).pruning_table_
    path = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=8).cost_complexity_pruning_path(X, y)
    np.testing.assert_allclose(table["alpha"][::-1], path.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(table["impurity"][::-1], path.impurities)
    for step in table.itertuples():
        assert model.set_params(ccp_alpha=step.alpha).fit(X, y).get_n_leaves() == step.leaves
        assert model.summary().stats["r2"] == pytest.approx(model.score(X, y), abs=1e-12)


@pytest.mark.parametrize("kind", ["number", "classes", "error"])
def test_validation_is_that_of_refitting_each_fold(kind, rng):
    X = rng.normal(size=(150, 2))
    y = 2 * X[:, 0] + rng.normal(size=150)
    if kind == "number":
        model, truth = gf.DecisionTreeRegressor(), y
    else:
        model, y = gf.DecisionTreeClassifier(), np.digitize(y, [-1, 1])
        truth = np.eye(3)[y]
        model.set_params(prune_criterion="error" if kind == "error" else "impurity")
    folds = list(KFold(3).split(X))
    table = model.set_params(cv=folds, min_samples_leaf=4).fit(X, y).pruning_table_
    n_leaves, alphas = model.get_n_leaves(), table["alpha"].to_numpy()

    losses = np.empty((len(table), 150))
    for step, price in enumerate([1e9, *np.sqrt(alphas[:-1] * alphas[1:]) + 1e-300]):
        for train, test in folds:
            predicted = output(model.set_params(ccp_alpha=price).fit(X[train], y[train]), X[test])
            squares = ((predicted - truth[test]) ** 2).reshape(len(test), -1).sum(axis=1)
            losses[step, test] = model.predict(X[test]) != y[test] if kind == "error" else squares
    gaps = losses - losses[losses.mean(axis=1).argmin()]
    errors = gaps.std(axis=1) / np.sqrt(150)
    np.testing.assert_allclose(table["cv_loss"], losses.mean(axis=1))
    np.testing.assert_allclose(table["cv_std_error"], errors, atol=1e-8)
    assert n_leaves == table["leaves"][np.argmax(gaps.mean(axis=1) <= errors)]
    least = model.set_params(ccp_alpha="cv", rule="min").fit(X, y)
    assert least.get_n_leaves() == table["leaves"][losses.mean(axis=1).argmin()]


def test_weights_are_copies_in_validation(rng):
    X, weights = rng.normal(size=(90, 2)), rng.integers(1, 4, 90)
    y, copies = X[:, 0] + rng.normal(size=90), np.repeat(np.arange(90), weights)

    def table(rows, weights):
        folds = [(rows % 3 != k, rows % 3 == k) for k in range(3)]
        return (
            gf.DecisionTreeRegressor(cv=folds, weight_type="frequency")
            .fit(X[rows], y[rows], weights)
            .pruning_table_
        )

    pd.testing.assert_frame_equal(table(np.arange(90), weights), table(copies, None))


def test_noise_is_pruned_away_and_a_step_is_kept(rng):
    X, noise = rng.normal(size=(500, 5)), rng.normal(size=500)
    assert gf.DecisionTreeRegressor().fit(X, noise).get_n_leaves() == 1
    assert gf.DecisionTreeRegressor().fit(X, noise + 3 * (X[:, 2] > 0)).get_n_leaves() == 2


def test_under_ten_rows_nothing_is_pruned(rng):
    model = gf.DecisionTreeRegressor().fit(rng.normal(size=(9, 2)), rng.normal(size=9))
    assert model.rules()["n"].between(3, 5).all()  # grown until no leaf can be split in two of three rows
    assert "not pruned" in model.summary().notes[0]


def test_a_fold_may_lack_a_class():
    model = gf.DecisionTreeClassifier().fit(np.arange(40.0)[:, None], ["rare"] + ["a"] * 19 + ["b"] * 20)
    assert model.predict([[10], [30]]).tolist() == ["a", "b"]
