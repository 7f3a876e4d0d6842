from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model, metrics, model_selection, svm
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glassfit as gf


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
    return X, 2 * X["a"] - X["b"] + rng.normal(size=120)


@pytest.fixture
def panel(rng):
    """Sorted by city, then date."""
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    X = pd.MultiIndex.from_product([list("ABCDEF"), months], names=["city", "date"]).to_frame(index=False)
    X["x"] = rng.normal(size=len(X))
    return X, X["x"] + rng.normal(size=len(X))


class Known(RegressorMixin, BaseEstimator):
    def predict(self, X):
        return X


@pytest.mark.parametrize(
    "scoring", [None, "neg_mean_absolute_error", "neg_mean_squared_error", "explained_variance"]
)
def test_scores_and_predictions_match_scikit_learn(table, scoring):
    X, y = table
    result = gf.cross_validate(gf.LinearRegression(), X, y, scoring=scoring)
    peer = linear_model.LinearRegression()
    np.testing.assert_allclose(
        result.scores, model_selection.cross_val_score(peer, X, y, cv=result.splits, scoring=scoring)
    )
    np.testing.assert_allclose(
        result.predictions, model_selection.cross_val_predict(peer, X, y, cv=result.splits)
    )
    assert result.mean == pytest.approx(metrics.get_scorer(scoring or "r2")(Known(), result.predictions, y))
    assert result.null_scores.mean() < result.mean


def test_a_classifier_is_scored_about_its_pos_label(table):
    X, y = table
    labels = np.where(y > 1, "fail", "pass")
    model = gf.LogisticRegression(pos_label="fail", threshold=0.3)
    result = gf.cross_validate(model, X, labels, scoring="recall")
    for score, (_, test) in zip(result.scores, result.splits, strict=True):
        assert score == metrics.recall_score(labels[test] == "fail", result.predictions[test] > 0.3)
    default = gf.cross_validate(model, X, labels)
    assert default.mean == pytest.approx(-metrics.log_loss(labels == "fail", default.predictions))


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_a_classifier_without_probabilities(table, scoring):
    X, y = table
    result = gf.cross_validate(svm.LinearSVC(), X, y > 0, scoring=scoring)
    expected = model_selection.cross_val_score(svm.LinearSVC(), X, y > 0, cv=result.splits, scoring=scoring)
    np.testing.assert_allclose(result.scores, expected)


def test_leave_one_out_gives_the_press_statistic(table):
    X, y = (part[:30] for part in table)
    design = np.c_[np.ones(30), X]
    hat = design @ np.linalg.pinv(design)
    press = (((y - hat @ y) / (1 - hat.diagonal())) ** 2).sum()
    result = gf.cross_validate(gf.LinearRegression(), X, y, cv="loo")
    assert result.mean == pytest.approx(1 - press / ((y - y.mean()) ** 2).sum())


def test_a_hold_out_is_stratified_and_leaves_other_predictions_empty(table):
    X, _ = table
    y = np.arange(120) < 20
    result = gf.cross_validate(gf.NullClassifier(), X, y, cv=0.25)
    ((_, test),) = result.splits
    assert (len(test), y[test].sum(), np.isnan(result.predictions).sum()) == (30, 5, 90)


@pytest.mark.parametrize("cv", [5, 0.2, "loo", model_selection.TimeSeriesSplit(3, gap=1)])
@pytest.mark.parametrize("shuffle", [False, True])
def test_no_fold_trains_on_its_future(panel, cv, shuffle):
    X, y = panel
    order = np.random.default_rng(0).permutation(len(X)) if shuffle else np.arange(len(X))
    X, y = X.iloc[order], y.iloc[order]
    result = gf.cross_validate(gf.LinearRegression(), X, y, cv=cv, time="date")
    assert all(X["date"].iloc[train].max() < X["date"].iloc[test].min() for train, test in result.splits)
    assert X["date"].iloc[result.splits[-1][1]].max() == X["date"].max()


class Spy(RegressorMixin, BaseEstimator):
    calls = []  # noqa: RUF012

    def __init__(self, cv=3):
        self.cv = cv

    def fit(self, X, y):
        self.calls.append((X, self.cv))
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return np.zeros(len(X))


@pytest.mark.parametrize("tie", [{"time": "date"}, {"groups": "city"}, {"time": "date", "groups": "city"}])
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_time_and_groups_reach_the_inner_validation_and_are_not_predictors(panel, tie, wrap):
    X, y = panel
    Spy.calls.clear()
    outer = gf.cross_validate(wrap(Spy()), X, y, cv=3, **{"time": False} | tie).splits
    assert len(Spy.calls) == 3
    for seen, inner in [(X.drop(columns=tie.values()), outer), *Spy.calls]:
        assert set(seen.columns) == set(X.columns) - set(tie.values())
        for train, test in ((X.loc[seen.index[a]], X.loc[seen.index[b]]) for a, b in inner):
            assert "time" not in tie or train["date"].max() < test["date"].min()
            assert "groups" not in tie or not set(train["city"]) & set(test["city"])


@pytest.mark.parametrize("tie", ["time", "groups"])
def test_what_shuffled_folds_leak_is_shut_out(rng, tie):
    """The target is noise that neighbouring rows share, so nothing about new ones can be known."""
    unit = np.repeat(np.arange(100), 6)
    X = pd.DataFrame({"fingerprint": rng.normal(size=100)[unit], "unit": unit})
    y = rng.normal(size=100)[unit] + 0.1 * rng.normal(size=600)
    model = gf.DecisionTreeRegressor(ccp_alpha=0)
    assert gf.cross_validate(model, X[["fingerprint"]], y).mean > 0.9
    assert gf.cross_validate(model, X, y, **{tie: "unit"}).mean < 0


def test_same_as_last_period_follows_each_series(panel):
    X, y = panel
    result = gf.cross_validate(
        gf.LinearRegression(), X, y, time="date", by="city", scoring="neg_mean_squared_error"
    )
    errors = (y - y.groupby(X["city"]).shift()) ** 2
    np.testing.assert_allclose(
        result.baselines["same as last period"], [-errors[test].mean() for _, test in result.splits]
    )


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("keys", [["name"], ["number"], ["shop", "part"]])
def test_series_are_found_where_none_are_named(keys, frame, rng):
    month, number = np.divmod(rng.permutation(120), 6)
    labels = np.array(list("abcdef"))
    X = pd.DataFrame(
        {"name": labels[number], "number": number, "shop": labels[number // 3], "part": labels[number % 3]}
    )[keys].assign(month=month, count=rng.integers(0, 500, 120))
    y = 100 * number + 2.0 * month
    result = gf.cross_validate(gf.Ridge(), frame(X), y, time="month", scoring="neg_mean_absolute_error")
    np.testing.assert_allclose(result.baselines["same as last period"], -2)


def test_other_frames_and_foreign_pipelines(panel):
    X, y = panel
    model = make_pipeline(StandardScaler(), linear_model.Ridge())
    expected = gf.cross_validate(model, X[["x"]], y, groups=X["city"]).scores
    np.testing.assert_allclose(
        gf.cross_validate(model, pl.from_pandas(X[["x", "city"]]), y, groups="city").scores, expected
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "Date"}, "time names 'Date', which is not a column of X. Did you mean 'date'"),
        ({"time": "city"}, "'city' must hold dates"),
        ({"time": "date", "cv": model_selection.KFold(3)}, "Split 1 of cv trains on a time"),
        ({"groups": "city", "cv": [(range(30), range(30, 144))]}, "group on both sides"),
        ({"groups": [1, 2]}, "groups has 2 values"),
        ({"time": np.zeros(144)}, "only one period"),
        ({"scoring": "R2"}, "Did you mean 'r2'"),
        ({"cv": 1}, "cv must be"),
    ],
)
def test_mistakes_are_named(panel, options, message):
    with pytest.raises(ValueError, match=message):
        gf.cross_validate(gf.LinearRegression(), *panel, **options)


def test_folds_in_time_start_once_two_classes_have_occurred(panel):
    X, _ = panel
    failed = (X["date"] >= "2020-10-01") & (X["x"] > 0)
    result = gf.cross_validate(gf.NullClassifier(), X, failed, time="date")
    assert [X["date"][test].min() for _, test in result.splits] == list(
        pd.to_datetime(["2021-01-01", "2021-05-01", "2021-09-01"])
    )


def test_one_class_in_a_fold_is_named(table):
    with pytest.raises(ValueError, match=r"In fold \d of 5: y has only one class, False"):
        gf.cross_validate(gf.NullClassifier(), table[0], np.arange(120) == 0)


def test_another_librarys_classifier_makes_its_own_decisions(table):
    X, y = table
    model = model_selection.TunedThresholdClassifierCV(linear_model.LogisticRegression(), thresholds=5, cv=2)
    result = gf.cross_validate(model, X, y > 3, cv=2, scoring="recall")
    expected = model_selection.cross_val_score(model, X, y > 3, cv=result.splits, scoring="recall")
    np.testing.assert_allclose(result.scores, expected)


def test_a_fold_of_little_variance_does_not_sink_r2(rng):
    X = pd.DataFrame({"site": np.repeat(range(5), 40)})
    X["x"] = X["site"] + rng.normal(0, 0.05, 200)
    y = 10 * X["x"] + rng.normal(size=200)
    result = gf.cross_validate(gf.LinearRegression(), X, y, groups="site")
    assert result.mean == pytest.approx(metrics.r2_score(y, result.predictions))


def test_each_candidate_decides_by_its_own_threshold(table):
    X, y = table
    result = gf.tune(gf.LogisticRegression(), X, y > 0, {"threshold": [0.999, 0.5]}, scoring="accuracy")
    assert result.best_params == {"threshold": 0.5}


def test_threads_gather_their_own_warnings_and_leave_the_filters_alone(rng):
    def validate(name):
        X = pd.DataFrame({name: [f"row{i}" for i in range(200)], "x": np.arange(200.0)})
        return gf.cross_validate(gf.LinearRegression(), X, np.sin(X["x"])).notes

    names = [f"key{letter}" for letter in "abcdefgh"]
    with pytest.warns(gf.DataWarning) as caught, ThreadPoolExecutor(4) as pool:
        found = list(pool.map(validate, names))
    assert len(caught) == len(names)
    for name, notes in zip(names, found, strict=True):
        assert [name in note for note in notes if "identifiers" in note] == [True]
