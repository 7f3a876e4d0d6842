"""What the additive model learns, against the truth that made the data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.isotonic import IsotonicRegression
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict

import glassfit as gf

I = np.arange(40.0)  # noqa: E741
STEP = (I >= 20) * 1.0


def curve(model, column):
    return model.term(column).at(np.linspace(-1, 1, 401))["effect"].to_numpy()


@pytest.mark.parametrize(
    ("x", "y"),
    [(20240103 + STEP, STEP), (1e-9 * I, STEP), (I, 1e-9 * STEP), (I, 1e9 + STEP)],
    ids=["large values", "small values", "small target", "large level"],
)
def test_a_step_is_found_in_any_units(x, y):
    assert gf.AdditiveRegressor().fit(x[:, None], y).score(x[:, None], y) > 0.99


def test_curves_are_recovered_and_no_rougher_than_the_data_support(rng):
    X = rng.uniform(-1, 1, (4000, 4))
    truths = np.column_stack([np.sin(3 * X[:, 0]), X[:, 1], X[:, 2] > 0.3, 0 * X[:, 3]])
    y = truths.sum(axis=1) + 0.5 * rng.normal(size=4000)
    model = gf.AdditiveRegressor().fit(X, y)
    errors = model.explain(X).values - (truths - truths.mean(axis=0))
    assert (errors.std(axis=0) < [0.05, 0.03, 0.06, 0.02]).all()
    # The line and the step travel 2 and 1 from end to end; every bump would add to that.
    line, step, noise = (np.abs(np.diff(curve(model, j))) for j in (1, 2, 3))
    assert line.sum() < 2.1
    assert step.sum() < 1.2
    assert step[250:270].sum() > 0.9
    assert noise.sum() < 0.3
    assert model.pairs_ == []
    assert model.summary().stats["held_out_rmse"] == pytest.approx(0.5, rel=0.05)


def test_a_wild_row_earns_no_spike(rng):
    x = rng.uniform(0, 1, 1000)
    y = 3 * x + 0.3 * rng.normal(size=1000)
    y[np.argsort(x)[500]] += 30
    assert np.abs(np.diff(curve(gf.AdditiveRegressor().fit(x[:, None], y), 0))).max() < 0.3


def test_only_the_true_pairs_are_kept_even_without_main_effects(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (3000, 8)), columns=list("abcdefgh"))
    X["site"] = rng.choice(list("pqrs"), 3000)
    truth = np.sign(X["a"] * X["b"]) + 2 * X["c"] * (X["site"] == "q") + X["d"] ** 2
    model = gf.AdditiveRegressor().fit(X, truth + rng.normal(size=3000))
    assert sorted(model.pairs_) == [("a", "b"), ("c", "site")]
    assert np.std(model.predict(X) - truth) < 0.3
    assert gf.AdditiveRegressor(interactions=1).fit(X, truth).pairs_ == [("a", "b")]
    assert gf.AdditiveRegressor(interactions=0).fit(X, truth).pairs_ == []
    assert gf.AdditiveRegressor(interactions=[("h", 6), ("g", "h")]).fit(X, truth).pairs_ == [("h", "g")]


def test_noise_seldom_earns_a_pair():
    n_pairs = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 8))
        n_pairs += len(gf.AdditiveRegressor().fit(X, X[:, 0] + rng.normal(size=300)).pairs_)
    assert n_pairs <= 2


@pytest.mark.parametrize("pairs", [["ab"], [("x0",)], [("x0", "x0")], [("x0", "x9")], [3]])
def test_wrong_pairs_are_refused(rng, pairs):
    with pytest.raises(ValueError, match="interactions"):
        gf.AdditiveRegressor(interactions=pairs).fit(rng.normal(size=(20, 2)), I[:20])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_recovered(rng, n_classes):
    X = rng.uniform(-1, 1, (5000, 3))
    scores = np.column_stack([0 * X[:, 0], 3 * X[:, 0] ** 2 - 1, 2 * X[:, 1], 3 * X[:, 0] * X[:, 2]])[
        :, :n_classes
    ]
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    model = gf.AdditiveClassifier().fit(X, y)
    truth = softmax(scores, axis=1)
    assert np.mean((model.predict_proba(X) - truth) ** 2) < 0.05 * truth.var(axis=0).mean()
    assert model.pairs_ == ([("x0", "x2")] if n_classes == 4 else [])


def test_separated_and_lone_classes_stay_finite():
    assert (gf.AdditiveClassifier().fit(I[:, None], STEP).predict(I[:, None]) == STEP).all()
    for y in (I == 0, np.where(I == 0, 2, STEP)):
        assert np.isfinite(gf.AdditiveClassifier().fit(I[:, None], y).decision_function(I[:, None])).all()


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.AdditiveClassifier])
def test_constraints_hold_exactly_for_the_whole_model(rng, cls):
    X = pd.DataFrame(rng.uniform(-1, 1, (2000, 4)), columns=["up", "down", "a", "b"])
    X["worn"] = rng.random(2000) < 0.5
    signal = (
        X["up"]
        + np.sin(6 * X["up"])
        + 3 * X["up"] * X["a"]
        + X["down"] ** 2
        + 3 * X["a"] * X["b"]
        - X["worn"]
    )
    y = signal + rng.logistic(size=2000)
    X.loc[:99, "up"] = np.nan
    directions = {"up": 1, "down": -1, "worn": 1}
    model = cls(monotonic_cst=directions).fit(X, y if cls is gf.AdditiveRegressor else y > 0)
    assert model.pairs_ == [("a", "b")]
    for column, direction in directions.items():
        grid = [False, True] if column == "worn" else np.linspace(-1.1, 1.1, 40)
        outputs = [model.explain(X[::40].assign(**{column: value})).output for value in grid]
        assert (direction * np.diff(outputs, axis=0) >= 0).all()
    with pytest.raises(ValueError, match="'up', which could then break monotonic_cst"):
        model.set_params(interactions=[("up", "a")]).fit(X, y > 0)


def test_a_constrained_curve_is_near_the_isotonic_fit(rng):
    x = rng.uniform(-1, 1, 3000)
    y = x + 0.7 * np.sin(7 * x) + 0.2 * rng.normal(size=3000)
    predicted = gf.AdditiveRegressor(monotonic_cst=[1]).fit(x[:, None], y).predict(x[:, None])
    assert np.std(predicted - IsotonicRegression().fit_transform(x, y)) < 0.05


def test_a_constraint_is_about_the_positive_label():
    model = gf.AdditiveClassifier(monotonic_cst=[-1], pos_label=0).fit(I[:, None], STEP)
    assert model.score(I[:, None], STEP) == 1


def test_constraints_need_one_score():
    with pytest.raises(ValueError, match="monotonic_cst is for a number or two classes"):
        gf.AdditiveClassifier(monotonic_cst=[1]).fit(I[:, None], I % 3)


def test_a_table_of_counts_fits_like_its_rows(rng):
    cells = pd.DataFrame(
        [(d, g, o) for d in range(5) for g in "ab" for o in (0, 1)], columns=["dose", "group", "y"]
    )
    chance = expit(cells["dose"] - 3 + (cells["group"] == "b"))
    counts = np.round(400 * np.where(cells["y"], chance, 1 - chance))
    model = gf.AdditiveClassifier(weight_type="frequency").fit(cells[["dose", "group"]], cells["y"], counts)
    np.testing.assert_allclose(model.predict_proba(cells)[:, 1], chance, atol=0.02)
    assert model.summary().stats["n"] == 4000


def test_splits_by_time_only_judge_so_the_latest_rows_are_learnt(rng):
    X = rng.uniform(0, 1, (1200, 2))
    X[:, 1] = np.arange(1200) >= 1000
    y = 3 * X[:, 0] + 5 * X[:, 1] + 0.2 * rng.normal(size=1200)
    model = gf.AdditiveRegressor(cv=TimeSeriesSplit(4)).fit(X, y)
    assert np.ptp(curve(model, 1)) == pytest.approx(5, rel=0.2)
    assert model.summary().stats["held_out_rmse"] > 2


def test_many_levels_are_shrunk_by_their_evidence(rng):
    effects, codes = rng.normal(size=300), rng.integers(0, 300, 3000)
    X, y = pd.DataFrame({"part": pd.Categorical(codes)}), effects[codes] + 2 * rng.normal(size=3000)
    raw_means = pd.Series(y).groupby(codes).transform("mean")
    assert np.std(gf.AdditiveRegressor().fit(X, y).predict(X) - effects[codes]) < 0.92 * np.std(
        raw_means - effects[codes]
    )


def test_running_out_of_rounds_is_reported():
    with pytest.warns(ConvergenceWarning, match="after 2 rounds"):
        assert not gf.AdditiveRegressor(max_iter=2).fit(I[:, None], I).summary().stats["converged"]


def test_running_out_of_time_is_reported_and_leaves_a_model(rng):
    X = rng.normal(size=(300, 3))
    with pytest.warns(ConvergenceWarning, match="time limit of 0 s"):
        model = gf.AdditiveRegressor(time_limit=0).fit(X, y := X[:, 0] + X[:, 1] * X[:, 2])
    assert not model.stats_["converged"]
    assert model.pairs_ == []
    assert model.score(X, y) > 0.3


def test_the_log_link_is_chosen_only_where_effects_multiply(rng):
    X = pd.DataFrame(rng.uniform(0, 1, (1500, 4)), columns=[*"abcd"])
    total, noise = X.sum(axis=1), rng.normal(size=1500)
    model = gf.AdditiveRegressor().fit(X, y := np.exp(1 + total + 0.1 * noise))
    assert (model.link_, model.pairs_) == ("log", [])
    assert "log link" in str(model.summary())
    np.testing.assert_allclose(model.predict(X), np.exp(1 + total), rtol=0.06)
    np.testing.assert_allclose(np.exp(model.explain(X).output), model.predict(X))
    assert model.stats_["r2"] == pytest.approx(model.score(X, y))
    assert gf.AdditiveRegressor(link="identity").fit(X, y).link_ == "identity"
    assert gf.AdditiveRegressor().fit(X, y - 20).link_ == "identity"
    assert gf.AdditiveRegressor().fit(X, 1 + total + 0.1 * noise).link_ == "identity"
    with pytest.raises(ValueError, match="link can be 'log' only for a target that is never negative"):
        gf.AdditiveRegressor(link="log").fit(X, y - 20)
    with pytest.raises(ValueError, match="link cannot be 'identity'"):
        gf.AdditiveRegressor("gamma", link="identity").fit(X, y)


def test_held_out_error_is_near_that_of_refitting(rng):
    X = rng.normal(size=(600, 8))
    y = np.sin(2 * X[:, 0]) + 0.3 * X.sum(axis=1) + rng.normal(size=600)
    folds = KFold(5)
    errors = cross_val_predict(gf.AdditiveRegressor(), X, y, cv=folds) - y
    reported = gf.AdditiveRegressor(cv=folds).fit(X, y).stats_["held_out_rmse"]
    assert reported == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.03)
