"""Exact growth, against brute force and scikit-learn."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn.tree

import glassfit as gf
from catalogue import output

KINDS = [("squared_error", 0), *((name, k) for name in ("gini", "entropy", "error") for k in (2, 4))]


def tree(criterion="squared_error", **settings):
    cls = gf.DecisionTreeRegressor if criterion == "squared_error" else gf.DecisionTreeClassifier
    return cls(**{"criterion": criterion, "ccp_alpha": 0} | settings)


def loss(y, weights, criterion):
    if criterion == "squared_error":
        return weights @ (y - np.average(y, weights=weights)) ** 2
    shares = np.bincount(y, weights) / weights.sum()
    shares = shares[shares > 0]
    impurity = {"gini": 1 - shares @ shares, "entropy": -shares @ np.log2(shares), "error": 1 - shares.max()}
    return weights.sum() * impurity[criterion]


def every_split(X):
    for _, cells in X.items():
        missing, values = cells.isna().to_numpy(), cells.dropna().drop_duplicates().sort_values().tolist()
        if cells.name == "label":
            sets = (chosen for size in range(len(values) + 1) for chosen in combinations(values, size))
        else:
            sets = (values[:size] for size in range(len(values) + 1))
        for chosen in sets:
            left = cells.isin(chosen).to_numpy()
            yield from (left, left | missing)


def random_table(rng, n_rows, n_classes):
    X = pd.DataFrame(
        {
            "number": rng.normal(size=n_rows).round(1),
            "few": rng.integers(0, 3, n_rows) * 1.0,
            "label": rng.choice(list("abcdef"), n_rows),
            "grade": pd.Categorical(rng.choice(list("zyxw"), n_rows), list("zyxw"), ordered=True),
        }
    )
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.2], 4))
    return X, rng.integers(0, n_classes, n_rows) if n_classes else rng.normal(size=n_rows)


@pytest.mark.parametrize(("criterion", "n_classes"), KINDS)
@pytest.mark.parametrize("weighting", ["none", "whole", "frequency", "fractional"])
def test_every_split_is_the_best_there_is(criterion, n_classes, weighting, rng):
    for least in (1, 4, 9):
        X, y = random_table(rng, 50, n_classes)
        weights = {"none": np.ones(50), "fractional": rng.random(50)}.get(weighting, rng.integers(1, 4, 50))
        sizes = weights if weighting == "frequency" else np.ones(50)
        limits = {
            "min_samples_leaf": least,
            "weight_type": "frequency" if weighting == "frequency" else "auto",
        }
        parents = np.zeros(50)
        for depth in (1, 2):
            leaves = tree(criterion, max_depth=depth, **limits).fit(X, y, weights).apply(X)
            for inside in (parents == parent for parent in np.unique(parents)):
                best = min(
                    (
                        sum(
                            loss(y[side], weights[side], criterion)
                            for side in (inside & left, inside & ~left)
                        )
                        for left in every_split(X)
                        if min(sizes[inside & left].sum(), sizes[inside & ~left].sum()) >= least
                    ),
                    default=loss(y[inside], weights[inside], criterion),
                )
                sides = [leaves == leaf for leaf in np.unique(leaves[inside])]
                assert sum(loss(y[side], weights[side], criterion) for side in sides) == pytest.approx(best)
            parents = leaves


@pytest.mark.parametrize(("criterion", "n_classes"), KINDS[:5])
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3, "min_samples_leaf": 20},
        {"max_leaf_nodes": 14, "min_samples_leaf": 20},
        {"min_samples_leaf": 60, "min_samples_split": 200},
        {"min_samples_leaf": 30, "ccp_alpha": 0.002},
    ],
)
def test_scikit_learn_grows_the_same_tree(criterion, n_classes, limits, rng):
    X, new = rng.normal(size=(2, 1500, 4)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + 2 * rng.normal(size=1500)
    y = np.digitize(y, np.linspace(-2, 2, n_classes + 1)[1:-1]) if n_classes else y
    weights = rng.uniform(0.5, 1.5, 1500)  # so that no gains tie
    ours = tree(criterion, **limits).fit(X, y, weights)
    theirs = getattr(sklearn.tree, type(ours).__name__)(criterion=criterion, **limits).fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(output(ours, new), output(theirs, new), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


def test_a_tree_too_large_for_one_task_is_still_scikit_learns(rng):
    X = rng.normal(size=(12_000, 25)).astype(np.float32)
    X[rng.random(X.shape) < 0.05] = np.nan
    y = np.nansum(X[:, :6], axis=1) + rng.normal(size=len(X))
    ours = tree(min_samples_leaf=200).fit(X, y)
    theirs = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=200).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


@pytest.mark.parametrize(("criterion", "n_classes"), KINDS)
@pytest.mark.parametrize("limits", [{}, {"min_samples_leaf": 7}, {"max_leaf_nodes": 9}, {"ccp_alpha": 0.01}])
def test_frequency_weights_are_copies(criterion, n_classes, limits, rng):
    X, y = random_table(rng, 120, n_classes)
    weights = rng.integers(0, 4, 120)
    copies = np.repeat(np.arange(120), weights)
    weighted = tree(criterion, weight_type="frequency", **limits).fit(X, y, weights)
    repeated = tree(criterion, **limits).fit(X.iloc[copies], y[copies])
    pd.testing.assert_frame_equal(weighted.rules(), repeated.rules())


@pytest.mark.parametrize("unit", [1e-100, 1e-3, 1e100])
def test_the_unit_of_weights_does_not_matter(unit, rng):
    X, y = random_table(rng, 80, 0)
    weights = rng.uniform(0.1, 1, 80)
    np.testing.assert_allclose(
        tree().fit(X, y, weights * unit).predict(X), tree().fit(X, y, weights).predict(X)
    )


def test_ties_go_to_the_first_column(rng):
    x = rng.normal(size=300)
    model = tree().fit(np.column_stack([x, -x, np.exp(x)]), rng.normal(size=300))
    assert model.feature_importances_.tolist() == [1, 0, 0]


def test_splits_that_gain_nothing_lead_to_those_that_do():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert tree("gini").fit(X, [0, 1, 1, 0]).predict(X).tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("larger", [0, 1])
def test_what_a_node_never_saw_follows_the_larger_child(larger):
    y = np.repeat([0, 1], [30, 10] if larger == 0 else [10, 30])
    with pytest.warns(gf.DataWarning, match="larger child"):
        assert tree().fit(y[:, None], y).predict([[np.nan]]) == larger
    X = pd.DataFrame(
        {"group": [0] * 40 + [1] * 60, "label": [*np.array(["a", "b"])[y], *["a", "b", "c"] * 20]}
    )
    model = tree().fit(X, [*y, *[100] * 60])
    assert model.predict(pd.DataFrame({"group": [0], "label": ["c"]})) == larger


def test_many_levels_and_classes_are_split_by_the_stated_heuristic(rng):
    codes = rng.integers(0, 300, 6000)
    y = np.where(codes % 2, rng.choice([0, 1], 6000), 2)
    X = pd.DataFrame({"part": pd.Categorical(codes)})
    model = tree("gini", max_depth=1).fit(X, y)
    assert model.rules()["p(2)"].sort_values().tolist() == [0, 1]
    assert "principal component" in " ".join(model.summary().notes)
