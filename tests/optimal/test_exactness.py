"""Both optimal trees against exhaustive search, from a data frame as it comes."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import glassfit as gf


def random_frame(rng, n_rows):
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows).round(1),
            "site": rng.choice(["a", "b", "c", "d"], n_rows),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n_rows), ["low", "mid", "high"], True),
            "worn": rng.random(n_rows) < 0.3,
        }
    )
    for name in ("size", "site"):
        X[name] = X[name].mask(rng.random(n_rows) < 0.15)
    return X


def every_split(X):
    sides = [X["worn"], X["grade"] < "mid", X["grade"] < "high"]
    for present in [X["size"] < value for value in X["size"]]:
        sides += [present, present | X["size"].isna()]
    sides += [X["site"].isin(levels) for n in range(1, 5) for levels in combinations("abcd", n)]
    return {frozenset(np.flatnonzero(side)) for side in sides}


def exhaustive(splits, y, weights, model):
    """The least objective of any tree with the model's limits."""
    classifies = isinstance(model, gf.OptimalTreeClassifier)

    @cache
    def loss(rows):
        target, weight = y[list(rows)], weights[list(rows)]
        if classifies:
            return weight.sum() - np.bincount(target, weight).max()
        return weight @ (target - np.average(target, weights=weight)) ** 2

    everything = frozenset(range(len(y)))
    scale = weights.sum() if classifies else loss(everything)
    sizes = weights.tolist() if model.weight_type == "frequency" else [1] * len(y)

    @cache
    def is_allowed(rows):
        return sum(sizes[row] for row in rows) >= model._least_leaf(model.n_samples_)

    @cache
    def best(rows, depth):
        options = [loss(rows) / scale + model.leaf_penalty_]
        for left in {rows & side for side in splits} if depth else ():
            if is_allowed(left) and is_allowed(rows - left):
                options.append(best(left, depth - 1) + best(rows - left, depth - 1))
        return min(options)

    return best(everything, model.max_depth)


def objective_from_predictions(model, X, y, weights=None):
    if isinstance(model, gf.OptimalTreeClassifier):
        loss = np.average(model.predict(X) != y, weights=weights)
    else:
        loss = 1 - model.score(X, y, weights)
    return loss + model.leaf_penalty_ * model.get_n_leaves()


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("seed", range(12))
def test_the_objective_is_that_of_exhaustive_search(seed, n_classes):
    rng = np.random.default_rng(seed)
    depth, n_rows = [(2, 50), (3, 22)][seed % 2]
    X = random_frame(rng, n_rows)
    y = rng.permutation(n_rows) % n_classes if n_classes else rng.normal(size=n_rows) + X["worn"].to_numpy()
    weights = [np.ones(n_rows), rng.integers(1, 5, n_rows), rng.exponential(size=n_rows)][seed % 3]
    model = (gf.OptimalTreeClassifier if n_classes else gf.OptimalTreeRegressor)(
        max_depth=depth,
        leaf_penalty=rng.choice([0, 0.01, 0.05]),
        min_samples_leaf=rng.choice([1, 4]),
        thresholds="all",
    ).fit(X, y, weights)
    best = exhaustive(every_split(X), y, weights, model)
    assert model.is_optimal_
    assert model.get_depth() <= depth
    found = [model.objective_, model.lower_bound_, objective_from_predictions(model, X, y, weights)]
    assert found == pytest.approx([best] * 3, abs=1e-9)


@pytest.mark.parametrize("cls", [gf.OptimalTreeClassifier, gf.OptimalTreeRegressor])
def test_a_guess_is_optimal_among_the_splits_that_it_lists(cls, rng):
    X = pd.DataFrame(
        {"a": rng.normal(size=150), "b": rng.normal(size=150), "site": rng.choice([*"vwxyz"], 150)}
    )
    y = ((X["a"] * X["b"] + (X["site"] < "x") + rng.normal(size=150)) > 0.4).to_numpy(dtype=int)
    model = cls(max_depth=2, thresholds="guess").fit(X, y)
    listed = model.searched_splits()["splits"]
    sides = [X[name] < cut for name in "ab" for cut in listed[name]] + [
        X["site"].isin(s) for s in listed["site"]
    ]
    best = exhaustive({frozenset(np.flatnonzero(side)) for side in sides}, y, np.ones(150), model)
    assert [model.objective_, objective_from_predictions(model, X, y)] == pytest.approx([best] * 2, abs=1e-9)
    assert (
        cls(max_depth=2, thresholds="all").fit(X, y).objective_ <= model.objective_ <= model.greedy_objective_
    )


@pytest.mark.parametrize(
    ("name", "depth", "leaf_penalty", "objective"),
    [
        ("magic", 2, 0, 3746 / 19020),
        ("rice", 3, 0, 243 / 3810),
        ("segment", 3, 0, 278 / 2310),
        ("tic-tac-toe", 6, 0.005, 52 / 958 + 0.005 * 20),
    ],
)
def test_the_optima_of_contree_and_streed(reference_folder, name, depth, leaf_penalty, objective):
    table = pd.read_csv(reference_folder / "data" / "optimal" / f"{name}.csv")
    X, y = table.iloc[:, 1:], table.iloc[:, 0]
    model = gf.OptimalTreeClassifier(max_depth=depth, leaf_penalty=leaf_penalty, thresholds="all").fit(X, y)
    assert model.is_optimal_
    assert objective_from_predictions(model, X, y) == pytest.approx(objective, abs=1e-12)
