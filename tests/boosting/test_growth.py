"""Trees and steps against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, softmax

import glassfit as gf

#: One greedy tree at its full step, with nothing drawn at random.
GREEDY = {
    "n_estimators": 1,
    "learning_rate": 1,
    "l2_regularization": 0,
    "path_smoothing": 0,
    "split_noise": 0,
    "max_features": 1,
    "min_samples_leaf": 1,
}


def partitions(column):
    """Every way to part a column's rows, with missing values on either side."""
    missing, values = column.isna().to_numpy(), column.dropna().unique()
    if pd.api.types.is_numeric_dtype(column):
        lefts = [(column <= value).to_numpy() for value in values]
    else:
        sets = (chosen for size in range(len(values)) for chosen in itertools.combinations(values, size + 1))
        lefts = [column.isin(chosen).to_numpy() for chosen in sets]
    return lefts + [left | missing for left in lefts]


def greedy_steps(X, slope, curvature, n_leaves, l2=0.0, least=1):
    """Each row's Newton step in a tree grown best leaf first."""

    def score(rows):
        return slope[rows].sum() ** 2 / (curvature[rows].sum() + l2)

    lefts, leaves = [left for name in X for left in partitions(X[name])], [np.ones(len(X), bool)]
    while len(leaves) < n_leaves:
        splits = [(at, leaf & left, leaf & ~left) for at, leaf in enumerate(leaves) for left in lefts]
        splits = [split for split in splits if min(split[1].sum(), split[2].sum()) >= least]
        at, *sides = max(splits, key=lambda s: score(s[1]) + score(s[2]) - score(leaves[s[0]]))
        leaves[at : at + 1] = sides
    return sum(leaf * slope[leaf].sum() / (curvature[leaf].sum() + l2) for leaf in leaves)


def gappy_table(rng, n_rows):
    X = pd.DataFrame({f"few{k}": rng.integers(0, k, n_rows) for k in (2, 3, 5)}, dtype=float)
    X["many"] = rng.integers(0, 40, n_rows) * 0.1
    return X.mask(rng.random(X.shape) < [0, 0.2, 0, 0.1])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n_rows", [90, 6000])
def test_a_tree_is_the_greedy_one(seed, n_rows):
    rng = np.random.default_rng(seed)
    X, y = gappy_table(rng, n_rows), rng.normal(size=n_rows)
    l2, least = rng.choice([0.0, 4.0]), int(rng.choice([1, 7]))
    settings = GREEDY | {"max_leaf_nodes": 6, "l2_regularization": l2, "min_samples_leaf": least}
    expected = y.mean() + greedy_steps(X, y - y.mean(), np.ones(n_rows), 6, l2, least)
    np.testing.assert_allclose(
        gf.GradientBoostingRegressor(**settings).fit(X, y).predict(X), expected, atol=1e-9
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_best_set_of_levels_is_found(seed):
    rng = np.random.default_rng(seed)
    X, y = pd.DataFrame({"level": rng.choice([*"abcdef", None], 120)}), rng.normal(size=120)
    model = gf.GradientBoostingRegressor(**GREEDY, max_depth=1).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y.mean() + greedy_steps(X, y - y.mean(), np.ones(120), 2))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_loss_takes_newton_steps(rng, n_classes):
    X, y = gappy_table(rng, 400), rng.integers(0, n_classes, 400)
    is_class = np.eye(n_classes)[y]
    scores = np.log(is_class.mean(axis=0)) * np.ones((400, 1))
    for _ in range(3):
        p = softmax(scores, axis=1)
        for k in range(n_classes) if n_classes > 2 else [1]:
            scores[:, k] += 0.5 * greedy_steps(X, (is_class - p)[:, k], (p * (1 - p))[:, k], 2)
    settings = GREEDY | {"n_estimators": 3, "learning_rate": 0.5, "max_depth": 1}
    model = gf.GradientBoostingClassifier(**settings).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), softmax(scores, axis=1), atol=1e-9)


@pytest.mark.parametrize(
    ("settings", "statistic"),
    [
        ({"loss": "squared_error"}, "mean"),
        ({"loss": "poisson"}, "mean"),
        ({"loss": "absolute_error"}, "median"),
        ({"loss": "quantile", "quantile": 0.8}, lambda y: np.quantile(y, 0.8, method="inverted_cdf")),
    ],
)
def test_each_loss_reaches_its_statistic(rng, settings, statistic):
    group = np.repeat([0, 1, 2], 101)
    y = pd.Series(rng.gamma(2, 1 + 3 * group))
    model = gf.GradientBoostingRegressor(**settings, n_estimators=100, learning_rate=0.5).fit(
        group[:, None], y
    )
    predicted = model.predict([[0], [1], [2]]) - model.stats_.get("calibration_shift", 0)
    np.testing.assert_allclose(predicted, y.groupby(group).agg(statistic), rtol=1e-4)


def test_rounded_sums_of_a_large_table_agree_with_exact_ones(rng):
    X = gappy_table(rng, 70_000)
    y = rng.random(len(X)) < expit(X["few5"] - 2 + X["many"].fillna(5) * (X["few2"] - 0.5))
    settings = GREEDY | {"n_estimators": 4, "learning_rate": 0.5, "max_leaf_nodes": 4}
    rounded = gf.GradientBoostingClassifier(**settings).fit(X, y)
    exact = gf.GradientBoostingClassifier(**settings, weight_type="frequency").fit(X, y, np.full(len(X), 2))
    # A row is rounded by under 1/2,000 of the largest, without bias, and leaves hold thousands.
    np.testing.assert_allclose(rounded.decision_function(X), exact.decision_function(X), atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        gf.GradientBoostingRegressor(),
        gf.GradientBoostingRegressor("poisson"),
        gf.GradientBoostingRegressor("quantile", quantile=0.3),
        gf.GradientBoostingClassifier(),
    ],
    ids=lambda model: model.loss,
)
@pytest.mark.parametrize("seed", range(4))
def test_frequency_weights_are_copies(model, seed):
    rng = np.random.default_rng(seed)
    X = gappy_table(rng, 400).assign(fine=rng.normal(size=400), level=rng.choice([*"abcdefgh"], 400))
    y = rng.integers(0, 3, 400) if model.loss == "log_loss" else rng.gamma(1 + X["few5"])
    weights = rng.integers(0, 4, 400)
    copies = np.repeat(np.arange(400), weights)
    method = getattr(
        model.set_params(n_estimators=25, weight_type="frequency"), "predict_proba", model.predict
    )
    model.fit(X, y, sample_weight=weights)
    weighted = method(X)
    model.fit(X.iloc[copies], y[copies])
    np.testing.assert_allclose(method(X), weighted, rtol=1e-8)


def test_the_scale_of_fractional_weights_does_not_matter(rng):
    X, y, weights = rng.normal(size=(200, 3)), rng.normal(size=200), rng.random(200)
    small, large = (
        gf.GradientBoostingRegressor(n_estimators=10).fit(X, y, weights * scale).predict(X)
        for scale in (1e-4, 30)
    )
    np.testing.assert_allclose(small, large, atol=1e-9)


def test_limits_on_a_tree_hold(rng):
    X, y = rng.normal(size=(300, 3)), rng.normal(size=300)

    def leaf_sizes(**limits):
        model = gf.GradientBoostingRegressor(n_estimators=1, **limits).fit(X, y)
        return np.unique(model.predict(X), return_counts=True)[1]

    assert len(leaf_sizes(max_leaf_nodes=7)) == 7
    assert len(leaf_sizes(max_leaf_nodes=None)) > 64
    assert len(leaf_sizes(max_leaf_nodes=None, max_depth=2)) <= 4
    assert leaf_sizes(min_samples_leaf=40).min() >= 40


@pytest.mark.parametrize("shape", [(70_000, 5), (1500, 300)])
def test_the_same_bits_at_any_thread_count(rng, shape):
    X = rng.normal(size=shape)
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    settings = {"n_estimators": 3, "subsample": 0.7, "early_stopping": True}
    one, three = (gf.GradientBoostingRegressor(**settings, n_jobs=n).fit(X, y) for n in (1, 3))
    np.testing.assert_array_equal(one.predict(X), three.predict(X))


@pytest.mark.parametrize(("n_rows", "subsample"), [(600, 1.0), (600, 0.2), (34_000, 0.7)])
def test_classes_grown_at_once_have_the_bits_of_those_grown_in_turn(rng, n_rows, subsample):
    X = rng.normal(size=(n_rows, 3))
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(size=n_rows), [-1, 0, 0.5, 1])
    settings = {"n_estimators": 4, "subsample": subsample, "early_stopping": True}
    one, *others = (gf.GradientBoostingClassifier(**settings, n_jobs=n).fit(X, y) for n in (1, 2, 7))
    for other in others:
        np.testing.assert_array_equal(other.predict_proba(X), one.predict_proba(X))
        np.testing.assert_array_equal(other.training_curve_, one.training_curve_)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("n_rows", [3000, 70_000])
def test_a_copy_of_few_drawn_rows_teaches_what_the_table_would(rng, n_rows, is_weighted):
    """At a quarter the drawn rows are copied; a hair above it, the same rows are read in place."""
    X = gappy_table(rng, n_rows).assign(part=pd.Categorical(rng.integers(0, 300, n_rows)))
    y = X["many"].fillna(1) * X["few2"] + X["part"].cat.codes % 2
    weights = rng.integers(1, 4, n_rows) if is_weighted else None
    settings = GREEDY | {"n_estimators": 2, "max_leaf_nodes": 4}
    copied, in_place = (
        gf.GradientBoostingRegressor(**settings, subsample=share).fit(X, y, weights)
        for share in (0.25, 0.25 + 1e-12)
    )
    # Many rows of weight 1 round their slopes to 13 bits, at random.
    np.testing.assert_allclose(copied.predict(X), in_place.predict(X), atol=1e-3 if n_rows > 3000 else 1e-12)


def test_the_gamma_loss_reaches_each_groups_mean_and_refuses_zeros(rng):
    X = rng.integers(0, 3, (600, 1))
    y = 1e6 * rng.gamma(2, 10.0 ** X[:, 0])
    model = gf.GradientBoostingRegressor("gamma", **GREEDY | {"n_estimators": 200, "learning_rate": 0.2})
    means = pd.Series(y).groupby(X[:, 0]).mean()
    # A gain is a squared gap, so gaps under about 1e-6 tie with no split.
    np.testing.assert_allclose(model.fit(X, y).predict([[0], [1], [2]]), means, rtol=1e-5)
    with pytest.raises(ValueError, match="gamma family needs an amount, above 0"):
        model.fit(X, y * X[:, 0])


def test_more_trees_than_memory_holds_are_refused(rng):
    with pytest.raises(ValueError, match="n_estimators=2147483647"):
        gf.GradientBoostingRegressor(n_estimators=2**31 - 1).fit(rng.random((50, 2)), rng.random(50))


@pytest.mark.parametrize("n_rows", [700, 140_000])
def test_sparse_cells_get_the_bins_of_dense_ones(rng, n_rows):
    X = rng.normal(size=(n_rows, 3)) * (rng.random((n_rows, 3)) < [0.02, 0.6, 1])
    y, weights = X.sum(axis=1), rng.integers(0, 3, n_rows)
    model = gf.GradientBoostingRegressor(n_estimators=3, max_bins=20)
    expected = model.fit(X, y, weights).predict(X)
    np.testing.assert_array_equal(model.fit(sparse.csr_array(X), y, weights).predict(X), expected)
