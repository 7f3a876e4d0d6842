"""Limits, what the summary claims, and the inputs that trees commonly get wrong."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

import glassfit as gf

both = pytest.mark.parametrize("cls", [gf.OptimalTreeClassifier, gf.OptimalTreeRegressor])

ROW = np.arange(40.0)
STEP = (ROW >= 20).astype(int)


def noisy(rng, n_rows, n_columns):
    X = rng.normal(size=(n_rows, n_columns))
    return X, (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n_rows) > 0).astype(int)


def notes(model):
    return " ".join(model.summary().notes)


@both
def test_it_finds_the_parity_that_a_greedy_tree_misses(cls, rng):
    X = rng.integers(0, 2, (400, 12))
    model = cls().fit(X, X[:, 7] ^ X[:, 9] ^ X[:, 11])
    assert (model.get_n_leaves(), model.training_loss_) == (8, 0)
    assert model.greedy_objective_ > 0.3
    assert np.flatnonzero(model.feature_importances_).tolist() == [7, 9, 11]
    assert "Proved optimal" in notes(model)
    assert "covers all thresholds." in notes(model)


@both
@pytest.mark.parametrize("thresholds", ["all", "guess"])
def test_a_time_limit_gives_the_best_tree_so_far(cls, thresholds, rng):
    X, y = noisy(rng, 600, 8)
    with pytest.warns(ConvergenceWarning, match="time limit of 0.3 s"):
        model = cls(max_depth=6, leaf_penalty=0.001, thresholds=thresholds, time_limit=0.3).fit(X, y)
    assert not model.is_optimal_
    assert not model.summary().stats["converged"]
    assert 0 < model.lower_bound_ < model.objective_ <= model.greedy_objective_
    assert model.objective_ == pytest.approx(1 - model.score(X, y) + 0.001 * model.get_n_leaves())
    assert "Not proved optimal" in notes(model)


def test_a_limit_too_short_to_sort_the_table_proves_nothing(rng):
    X, y = noisy(rng, 100_000, 20)
    with pytest.warns(ConvergenceWarning):
        model = gf.OptimalTreeClassifier(thresholds="all", time_limit=0.1).fit(X, y)
    assert model.lower_bound_ == pytest.approx(model.leaf_penalty_)
    assert model.score(X, y) > 0.65
    assert "sample of the rows" in notes(model)


def test_a_small_memory_limit_gives_the_same_tree_or_a_plain_message(rng):
    X, y = rng.integers(0, 2, (300, 12)), rng.integers(0, 2, 300)
    roomy, tight = (gf.OptimalTreeClassifier(max_depth=5, memory_limit=mb).fit(X, y) for mb in (1000, 0.2))
    pd.testing.assert_frame_equal(tight.rules(), roomy.rules())
    with pytest.raises(ValueError, match="Raise memory_limit"):
        gf.OptimalTreeClassifier(memory_limit=0.001).fit(X, y)


@both
def test_defaults_guess_on_a_large_table_and_say_so(cls, rng):
    X = rng.normal(size=(10_000, 12))
    truth = np.where(X[:, 0] > 0.3, X[:, 1] > -0.2, X[:, 2] > 0.6)
    model = cls().fit(X, (truth ^ (rng.random(10_000) < 0.1)).astype(int))
    assert (model.is_optimal_, model.get_n_leaves()) == (True, 4)
    assert np.mean((model.predict(X) > 0.5) == truth) > 0.99
    assert f"covers only {model.searched_splits()['splits'].map(len).sum()} thresholds" in notes(model)


@both
def test_frequency_weights_are_copies(cls, rng):
    (X, y), weights = noisy(rng, 60, 3), rng.integers(1, 5, 60)
    weighted = cls(min_samples_leaf=6, weight_type="frequency", thresholds="all").fit(X, y, weights)
    copied = cls(min_samples_leaf=6, thresholds="all").fit(X.repeat(weights, axis=0), y.repeat(weights))
    pd.testing.assert_frame_equal(weighted.rules(), copied.rules())


@both
@pytest.mark.parametrize("unit", [1e-100, 0.1, 1e6, 1e100])
def test_the_unit_of_weights_does_not_matter(cls, unit, rng):
    (X, y), weights = noisy(rng, 60, 3), rng.integers(1, 5, 60)
    scaled, plain = (cls(leaf_penalty=0.01).fit(X, y, each) for each in (unit * weights, weights))
    assert scaled.objective_ == pytest.approx(plain.objective_)
    assert 0.01 <= cls().fit(X, y, unit * weights).leaf_penalty_ <= 0.1


@both
@pytest.mark.parametrize("x", [20240103 + STEP, 1e-9 * ROW, -1e-4 * ROW], ids=["large", "small", "falling"])
@pytest.mark.parametrize("thresholds", ["all", "guess"])
def test_a_step_takes_one_split_even_when_leaves_are_free(cls, x, thresholds, rng):
    X = pd.DataFrame({"noise": rng.random(40), "x": x, "copy": x})
    model = cls(leaf_penalty=0, thresholds=thresholds).fit(X, STEP)
    assert (model.get_n_leaves(), model.score(X, STEP), model.objective_) == (2, 1, 0)
    assert model.feature_importances_.tolist() == [0, 1, 0]


@both
def test_missing_values_can_be_the_split(cls):
    X = pd.DataFrame({"x": np.where(ROW % 4 == 1, np.nan, ROW)})
    model = cls().fit(X, X["x"].isna().astype(int))
    assert (model.get_n_leaves(), model.training_loss_) == (2, 0)


@both
def test_what_training_lacked_follows_the_larger_child(cls):
    model = cls().fit(pd.DataFrame({"x": ROW}), (ROW >= 30).astype(int))
    with pytest.warns(gf.DataWarning, match="larger child"):
        assert model.predict(pd.DataFrame({"x": [np.nan]})).tolist() == [0]
    model = cls().fit(pd.DataFrame({"site": ["a"] * 10 + ["b"] * 30}), (ROW >= 10).astype(int))
    with pytest.warns(gf.DataWarning, match="new labels"):
        assert model.predict(pd.DataFrame({"site": ["c"]})).tolist() == [1]


def test_many_levels_are_ranked_and_the_summary_says_so(rng):
    level = rng.integers(0, 300, 3000)
    X = pd.DataFrame({"part": pd.Categorical(level)})
    model = gf.OptimalTreeClassifier(max_depth=2, thresholds="all").fit(X, level % 3)
    assert (model.get_n_leaves(), model.training_loss_) == (3, 0)
    assert "'part' had too many levels" in notes(model)


@both
def test_rules_route_every_row_as_the_model_does(cls, rng):
    X = pd.DataFrame(
        {"x": rng.normal(size=200), "site": rng.choice([*"abcde"], 200), "n": rng.poisson(0.5, 200)}
    )
    y = (X["x"] + X["site"].isin(["b", "e"]) + X["n"] + rng.normal(size=200) > 1).astype(int)
    X = X.mask(rng.random(X.shape) < 0.1)
    model = cls().fit(X, y)
    for leaf, rule in model.rules().iterrows():
        np.testing.assert_array_equal(
            X.query(rule["conditions"]).index, np.flatnonzero(model.apply(X) == leaf)
        )
        assert len(X.query(rule["conditions"])) == rule["n"]


def test_a_single_leaf_says_what_to_change(rng):
    model = gf.OptimalTreeClassifier(leaf_penalty=0.5).fit(*noisy(rng, 100, 3))
    assert (model.get_n_leaves(), model.is_optimal_) == (1, True)
    assert "Lower leaf_penalty" in notes(model)


@pytest.mark.parametrize("n_rows", [150, 1000])
def test_the_default_penalty_keeps_noise_out(rng, n_rows):
    tables = [(rng.normal(size=(n_rows, 5)), rng.normal(size=n_rows)) for _ in range(5)]
    assert np.median([gf.OptimalTreeRegressor().fit(X, y).get_n_leaves() for X, y in tables]) == 1
    assert np.median([gf.OptimalTreeClassifier().fit(X, y > 0).get_n_leaves() for X, y in tables]) <= 2


@pytest.mark.parametrize("seed", range(4))
def test_an_outlier_gets_no_leaf(seed):
    rng = np.random.default_rng(seed)
    X, new = rng.normal(size=(400, 3)), rng.normal(size=(3000, 3))
    model = gf.OptimalTreeRegressor().fit(X, 2 * X[:, 0] + X[:, 1] + rng.standard_t(2, 400))
    assert model.rules()["n"].min() >= 10
    assert model.score(new, 2 * new[:, 0] + new[:, 1]) > 0.2


@pytest.mark.parametrize("cls", [gf.OptimalTreeRegressor, gf.OptimalTreeClassifier])
def test_copies_of_rows_give_the_same_tree(rng, cls):
    X, y = rng.normal(size=(150, 4)), rng.normal(size=150)
    y = y > 0 if cls is gf.OptimalTreeClassifier else y
    once, copied = cls().fit(X, y), cls().fit(X.repeat(8, axis=0), y.repeat(8))
    assert copied.leaf_penalty_ == once.leaf_penalty_
    assert copied.objective_ == pytest.approx(once.objective_)


def test_an_outlier_that_would_defeat_the_bounds_narrows_the_search(rng):
    X = rng.normal(size=(400, 3))
    y = X[:, 0] + rng.normal(size=400)
    assert set(gf.OptimalTreeRegressor().fit(X, y).searched_splits()["covers"]) == {"every split"}
    y[0] = 50
    assert "every split" not in set(gf.OptimalTreeRegressor().fit(X, y).searched_splits()["covers"])
