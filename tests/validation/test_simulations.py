"""Simulations whose truth is known."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal
from sklearn import linear_model, neighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import glassfit as gf


def wave(rng, n_rows, noise=0.5):
    X = rng.uniform(-3, 3, (n_rows, 1))
    return X, np.sin(2 * X[:, 0]) + noise * rng.normal(size=n_rows)


@pytest.mark.parametrize("cv", [5, "prefit"])
def test_conformal_intervals_cover(rng, cv):
    def draw(n_rows):
        X = rng.normal(size=(n_rows, 2))
        return X, X[:, 0] + rng.exponential(size=n_rows) * (1 + X[:, 1] ** 2)

    covered = []
    for _ in range(60):
        model = gf.LinearRegression().fit(*draw(100)) if cv == "prefit" else gf.LinearRegression()
        X, y = draw(500)
        lower, upper = gf.Conformal(model, cv=cv).fit(*draw(99)).predict_interval(X, 0.9).T
        covered.append(np.mean((lower <= y) & (y <= upper)))
    # One run's coverage varies by 0.033, so the mean of 60 by 0.004.
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


def test_conformal_saves_its_own_and_pickles_foreign_models(rng, tmp_path):
    X, y = wave(rng, 40)
    own, foreign = (gf.Conformal(model).fit(X, y) for model in (gf.LinearRegression(), linear_model.Ridge()))
    gf.save(own, tmp_path / "own")
    np.testing.assert_array_equal(gf.load(tmp_path / "own").predict_interval(X), own.predict_interval(X))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(foreign)).predict_interval(X), foreign.predict_interval(X)
    )
    with pytest.raises(TypeError, match=r"sklearn.*Ridge"):
        gf.save(foreign, tmp_path / "foreign")
    with pytest.raises(ValueError, match="needs 99 held-out rows, and there are 40"):
        own.predict_interval(X, 0.99)


def test_bootstrap_intervals_cover(rng):
    tables = [
        gf.bootstrap(np.mean, rng.normal(3, 1, 15), n_resamples=100, level=0.8).table for _ in range(120)
    ]
    covered = [table["lower"].item() < 3 < table["upper"].item() for table in tables]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.08)


def test_bootstrap_errors_of_least_squares_are_the_classical_ones(rng):
    X = pd.DataFrame({"x": rng.normal(size=400), "site": rng.choice(["a", "b"], 400)})
    y = X["x"] + rng.normal(size=400)
    classical = gf.LinearRegression().fit(X, y).summary().table
    table = gf.bootstrap(gf.LinearRegression(), X, y, n_resamples=300).table
    pd.testing.assert_series_equal(table["estimate"], classical["estimate"], check_names=False)
    np.testing.assert_allclose(table["std_error"], classical["std_error"], rtol=0.2)


def test_groups_are_drawn_whole(rng):
    groups = np.repeat(np.arange(50), 9)
    values = rng.normal(size=50)[groups]
    alone, whole = (
        gf.bootstrap(np.mean, values, groups=g, n_resamples=300).table["std_error"].item()
        for g in (None, groups)
    )
    assert whole / alone == pytest.approx(3, rel=0.2)


def test_how_often_terms_are_selected_and_where_trees_split(rng):
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["signal", "noise"])
    y = 3.0 * (X["signal"] > 0.5) + 0.5 * rng.normal(size=200)
    selected = gf.bootstrap(gf.Lasso(0.3), X, y, n_resamples=50).table["selected"]
    assert selected["signal"] == 1
    assert selected["noise"] < 0.2
    first = gf.bootstrap(gf.DecisionTreeRegressor(), X, y, n_resamples=50).splits.loc["signal"]
    assert first["share"] == 1
    assert 0.4 < first["lower"] <= first["upper"] < 0.6


def test_a_resample_without_the_first_level_does_not_distort_the_others(rng):
    X = pd.DataFrame({"site": ["a"] + ["b", "c"] * 20})
    y = X["site"].map({"a": 100, "b": 0, "c": 1}) + 0.01 * rng.normal(size=41)
    table = gf.bootstrap(gf.LinearRegression(), X, y, n_resamples=40).table
    assert -99.1 < table.loc["site[c]", "lower"] < table.loc["site[c]", "upper"] < -98.9


def test_bias_and_variance_of_a_line_through_a_parabola(rng):
    X = rng.normal(size=(1500, 10))
    truth = X[:, 0] ** 2
    result = gf.bias_variance(gf.LinearRegression(), X, truth + rng.normal(size=1500), truth=truth)
    assert result.bias_squared == pytest.approx(truth.var(), rel=0.05)
    assert result.noise == pytest.approx(1, abs=0.15)
    # Each of 11 coefficients adds its sandwich variance: 3/n, but 11/n for the parabola's column.
    assert result.variance == pytest.approx((10 * 3 + 11) / 1500, rel=0.25)


def test_a_deep_tree_trades_bias_for_variance(rng):
    X, y = wave(rng, 400)
    stump, deep = (
        gf.bias_variance(gf.DecisionTreeRegressor(max_depth=d, ccp_alpha=0), X, y) for d in (1, None)
    )
    assert deep.variance > 2 * stump.variance
    assert deep.bias_and_noise < stump.bias_and_noise


def test_the_validation_curve_finds_the_true_depth(rng):
    X = rng.random((600, 3))
    y = 2 * (X[:, 0] > 0.5) + (X[:, 1] > 0.5) + 0.5 * rng.normal(size=600)
    curve = gf.validation_curve(gf.DecisionTreeRegressor(ccp_alpha=0), X, y, "max_depth", [1, 2, 8])
    assert curve.best == 2
    assert curve.table["train_score"].is_monotonic_increasing
    assert "underfits at 1" in str(curve)
    assert "overfits at 8" in str(curve)


def test_the_learning_curve_of_least_squares_follows_theory(rng):
    X = rng.normal(size=(2000, 20))
    y = X.sum(axis=1) + rng.normal(size=2000)
    sizes, scoring = np.array([50, 100, 800]), "neg_mean_squared_error"
    curve = gf.learning_curve(gf.LinearRegression(), X, y, sizes, cv=20, scoring=scoring)
    np.testing.assert_allclose(-curve.table["score"], 1 + 21 / (sizes - 22), rtol=0.15)
    np.testing.assert_allclose(-curve.table["train_score"], 1 - 21 / sizes, rtol=0.15)
    assert "help little" in gf.learning_curve(gf.LinearRegression(), X, y).notes[0]
    assert "should help" in gf.learning_curve(neighbors.KNeighborsRegressor(), X[:500], y[:500]).notes[0]


@pytest.mark.slow
def test_tuning_on_noise_promises_nothing(rng):
    """The best of many useless settings looks skilful; the outer estimate does not."""
    results = [
        gf.tune(
            gf.RandomForestClassifier(n_estimators=1),
            rng.normal(size=(60, 3)),
            np.arange(60) % 2,
            {"random_state": range(8)},
            cv=3,
            scoring="accuracy",
            random_state=seed,
        )
        for seed in range(12)
    ]
    assert np.mean([result.table["score"].max() for result in results]) > 0.55
    assert np.mean([result.score for result in results]) == pytest.approx(0.5, abs=0.045)


def test_tuning_finds_the_setting_and_refits(rng):
    X, y = wave(rng, 300)
    result = gf.tune(neighbors.KNeighborsRegressor(), X, y, {"n_neighbors": [1, 15, 150]})
    assert result.best_params == {"n_neighbors": 15}
    assert result.best.n_samples_fit_ == 300
    with pytest.raises(ValueError, match=r"no parameter 'n_neighbours'\. Did you mean 'n_neighbors'"):
        gf.tune(neighbors.KNeighborsRegressor(), X, y, {"n_neighbours": [1]})


def test_identifiers_stay_out_of_every_resample(rng):
    X = pd.DataFrame({"x": rng.normal(size=60), "serial": [f"unit {k}" for k in range(60)]})
    y = X["x"] + rng.normal(size=60)
    with pytest.warns(gf.DataWarning, match="row identifiers"):
        found = gf.bootstrap(gf.LinearRegression(), X, y, n_resamples=20)
    expected = gf.bootstrap(gf.LinearRegression(), X[["x"]], y, n_resamples=20)
    pd.testing.assert_frame_equal(found.table, expected.table)


def test_a_resample_without_a_rare_flag_says_nothing_of_it(rng):
    X = pd.DataFrame({"x": rng.normal(size=60), "flag": np.arange(60) < 2}, dtype=float)
    result = gf.bootstrap(gf.LinearRegression(), X, 10 * X["flag"] + rng.normal(size=60), n_resamples=60)
    assert result.samples["flag"].isna().any()
    assert result.table.loc["flag", "lower"] > 5


def test_coefficients_in_a_pipeline_are_about_pos_label(rng):
    X = rng.normal(size=(80, 1))
    model = make_pipeline(StandardScaler(), gf.LogisticRegression(pos_label=False))
    assert gf.bootstrap(model, X, X[:, 0] + rng.normal(size=80) > 0, n_resamples=20).table["upper"]["x0"] < 0


def test_a_statistic_of_a_polars_frame_with_dates():
    frame = pl.DataFrame({"day": pd.date_range("2024-01-01", periods=9), "parts": range(9)})
    assert gf.bootstrap(lambda X: X["parts"].mean(), frame, n_resamples=5).table["estimate"].item() == 4


def test_conformal_follows_the_protocol_of_scikit_learn():
    with warnings.catch_warnings(action="ignore"):
        check_estimator(gf.Conformal(gf.LinearRegression(), cv=3))


def test_a_column_may_be_named_intercept(rng):
    X = pd.DataFrame({"intercept": rng.normal(size=30)})
    result = gf.bootstrap(gf.LinearRegression(), X, 5 + 2 * X["intercept"], n_resamples=5)
    assert result.table["lower"].to_dict() == pytest.approx({"(intercept)": 5, "intercept": 2})


def autoregressive(rng, n_rows, memory):
    return signal.lfilter([1], [1, -memory], rng.normal(size=n_rows + 50))[50:]


@pytest.mark.parametrize("design", ["time", "growing errors", "groups", "weights"])
def test_conformal_intervals_cover_rows_that_are_not_independent(rng, design):
    covered, groups = [], np.r_[np.arange(200) // 10, np.arange(20, 60)]
    for _ in range(80):
        noise, roles = autoregressive(rng, 240, 0.6), {"time": np.arange(200)}
        if design == "growing errors":
            noise *= np.exp(np.minimum(np.arange(240), 205) / 150)
        elif design == "groups":
            noise, roles = rng.normal(size=60)[groups] + rng.normal(size=240), {"groups": groups[:200]}
        elif design == "weights":
            noise, roles = rng.normal(size=240), {"sample_weight": rng.integers(50, 500, 200)}
        model = gf.Conformal(gf.NullRegressor(), cv=3).fit(np.zeros((200, 1)), noise[:200], **roles)
        lower, upper = model.predict_interval(np.zeros((40, 1))).T
        covered.append(np.mean((lower <= noise[200:]) & (noise[200:] <= upper)))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_bootstrap_intervals_cover_with_six_groups(rng):
    """A share of 200 trials varies by 0.015."""
    groups, covered = np.arange(30) // 5, []
    for _ in range(200):
        values = rng.normal(size=6)[groups] + rng.normal(size=30)
        table = gf.bootstrap(np.mean, values, groups=groups, n_resamples=100).table
        covered.append(table["lower"].item() < 0 < table["upper"].item())
    assert 0.91 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (gf.LinearRegression(), True),
        (linear_model.LinearRegression(), True),
        (gf.Lasso(0.1), False),
        (linear_model.Ridge(), False),
        (gf.DecisionTreeRegressor(), False),
    ],
)
def test_only_an_unbiased_fit_is_said_to_have_intervals(rng, model, expected):
    result = gf.bootstrap(model, *wave(rng, 50), n_resamples=5)
    assert result.is_interval == ("95% intervals" in str(result)) == expected
