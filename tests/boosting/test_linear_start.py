"""The linear model from which default boosting starts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import glassfit as gf


def start_of(model, X):
    """The scores before the first boosted tree."""
    n_trees = model.stats_["linear_start_trees"]
    return model.ensemble_.predict(model._encode(X), model._runner(), 0, n_trees).ravel()


def quick(cls=gf.GradientBoostingRegressor, **settings):
    return cls(linear_start=True, n_estimators=5, early_stopping=True, **settings)


def mixed(rng, n_rows):
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["shop"] = rng.choice(list("pqrs"), n_rows)
    X.loc[rng.random(n_rows) < 0.2, "b"] = np.nan
    score = X["a"] - 0.5 * X["b"].fillna(-3) + X["shop"].map({"p": -1, "q": 0, "r": 0.5, "s": 1})
    return X, score.to_numpy(float)


def test_the_start_is_half_of_the_least_squares_fit_where_rows_abound(rng):
    X, score = mixed(rng, 2000)
    y = score + 0.3 * rng.normal(size=2000)
    terms = pd.get_dummies(X.fillna(0).assign(gap=X["b"].isna())).to_numpy(float)
    fitted = terms @ np.linalg.lstsq(terms, y, rcond=None)[0]
    errors = start_of(quick().fit(X, y), X) - (fitted + y.mean()) / 2
    # The trees have at most 32 steps, and extreme values are winsorised.
    assert np.sqrt(np.mean(errors**2)) < 0.04 * fitted.std()


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "log_loss"])
def test_many_weak_columns_are_fitted_better(rng, loss):
    X = rng.normal(size=(3300, 12))
    score = X.sum(axis=1) / 12**0.5
    if loss == "log_loss":
        cls, y = gf.GradientBoostingClassifier, 5 * score + rng.logistic(size=3300) > 0
    else:
        cls, y = gf.GradientBoostingRegressor, rng.poisson(10 * np.exp(score / 2))
    losses = []
    for start in ("auto", False):
        model = cls(loss, linear_start=start).fit(X[:300], y[:300])
        losses.append(
            metrics.log_loss(y[300:], model.predict_proba(X[300:]))
            if loss == "log_loss"
            else metrics.mean_squared_error(y[300:], model.predict(X[300:]))
        )
    assert losses[0] < 0.9 * losses[1]


def test_unrelated_columns_add_little_noise_to_the_start(rng):
    X = rng.normal(size=(1300, 100))
    y = X[:300, 0] + rng.normal(size=300)
    assert np.std(start_of(quick().fit(X[:300], y), X[300:]) - X[300:, 0] / 2) < 0.12


def test_the_folds_start_without_their_held_out_rows(rng):
    X, y = rng.normal(size=(90, 60)), rng.normal(size=90)
    assert quick().fit(X, y).stats_["held_out_loss"] > 0.9 * y.var()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_curve_and_the_stages_include_the_start(rng, n_classes):
    X, score = mixed(rng, 300)
    y = pd.qcut(score + rng.normal(size=300), n_classes, labels=False)
    model = quick(gf.GradientBoostingClassifier).fit(X, y)
    stages = list(model.staged_predict_proba(X))
    assert model.stats_["linear_start_trees"] >= 3
    np.testing.assert_allclose(stages[-1], model.predict_proba(X))
    expected = [np.log(n_classes), *(metrics.log_loss(y, stage) for stage in stages)]
    np.testing.assert_allclose(model.training_curve_["training"][: model.n_iter_ + 1], expected)


def test_importance_counts_the_start(rng):
    X = rng.random((1500, 2))
    line, wave = X[:, 0], np.cos(4 * np.pi * X[:, 1])
    y = line / line.std() + wave / wave.std() + 0.5 * rng.normal(size=1500)
    np.testing.assert_allclose(gf.GradientBoostingRegressor().fit(X, y).feature_importances_, 0.5, atol=0.1)


@pytest.mark.parametrize("direction", [1, -1])
def test_the_start_keeps_a_monotone_constraint(rng, direction):
    x = rng.exponential(size=400)
    y = 3 * np.sqrt(x) - x + 9 * (gaps := rng.random(400) < 0.2) + 0.1 * rng.normal(size=400)
    model = quick(monotonic_cst=[direction]).fit(np.where(gaps, np.nan, x)[:, None], y)
    steps = np.diff(start_of(model, np.linspace(0, 8, 500)[:, None]))
    assert (direction * steps >= 0).all()
    assert steps.any() == (direction == 1)


@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_what_training_never_saw_gets_about_the_average_effect(rng):
    X = pd.DataFrame({"x": rng.exponential(size=600), "shop": rng.choice(list("ppppqrrr"), 600)})
    y = X["x"] + X["shop"].map({"p": -3, "q": 0, "r": 4}) + 0.1 * rng.normal(size=600)
    unseen = pd.DataFrame({"x": [np.nan], "shop": ["new"]})
    assert start_of(quick().fit(X, y), unseen) == pytest.approx(y.mean(), abs=0.2)


def test_the_start_ignores_order_units_copies_and_threads(rng):
    X, score = mixed(rng, 200)
    y, copies, fold_of = score + rng.normal(size=200), rng.integers(1, 4, 200), np.arange(200) % 3

    def start(table, rows, weights=None, **settings):
        cv = [(np.flatnonzero(fold_of[rows] != k), np.flatnonzero(fold_of[rows] == k)) for k in range(3)]
        model = quick(cv=cv, weight_type="frequency", **settings).fit(table.iloc[rows], y[rows], weights)
        return start_of(model, table)

    weighted = start(X, np.arange(200), copies, n_jobs=1)
    np.testing.assert_array_equal(start(X, np.arange(200), copies, n_jobs=3), weighted)
    other = X.assign(a=1e130 * X["a"], c=1e-130 * (X["c"] + 100)).iloc[:, ::-1]
    np.testing.assert_allclose(start(other, rng.permutation(np.repeat(np.arange(200), copies))), weighted)


def test_sparse_columns_and_hundreds_of_labels_have_a_start(rng):
    X = sparse.random(1500, 80, density=0.04, random_state=rng, data_rvs=np.ones).tocsr()
    labels = pd.DataFrame({"part": (codes := np.arange(1500) % 300).astype(str)})
    for table, truth in ((X, X @ rng.normal(size=80)), (labels, rng.normal(size=300)[codes])):
        model = quick(categorical_features=None if table is X else ["part"])
        model.fit(table, truth + 0.1 * rng.normal(size=1500))
        assert np.corrcoef(start_of(model, table), truth)[0, 1] > 0.98


@pytest.mark.parametrize("cls", [gf.GradientBoostingRegressor, gf.GradientBoostingClassifier])
def test_many_unrelated_labels_stay_out_of_the_start(rng, cls):
    X = pd.DataFrame({"x": rng.normal(size=900), "customer": [f"c{row % 200}" for row in range(900)]})
    y = np.digitize(X["x"] + 0.3 * rng.normal(size=900), [-0.5, 0.5])
    model = quick(cls).fit(X, y)
    np.testing.assert_array_equal(start_of(model, X), start_of(model, X.assign(customer="c0")))


def test_a_model_with_a_start_is_saved_and_explained(rng, tmp_path):
    X, y = mixed(rng, 200)
    model = quick().fit(X, y)
    gf.save(model, tmp_path / "model")
    loaded = gf.load(tmp_path / "model")
    np.testing.assert_allclose(list(loaded.staged_predict(X))[-1], model.predict(X))
    parts = loaded.explain(X).values.sum(axis=1)
    np.testing.assert_allclose(parts - parts[0], model.predict(X) - model.predict(X)[0], atol=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_estimators": 9, "early_stopping": True},
        {"learning_rate": 0.5},
        {"max_depth": 1},
        {"max_leaf_nodes": 2},
        {"min_samples_leaf": 5},
        {"loss": "absolute_error"},
        {"early_stopping": False},
    ],
)
def test_given_settings_mean_plain_boosting(rng, settings):
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    model = gf.GradientBoostingRegressor(**settings).fit(X, X[:, 0] + y)
    assert model.ensemble_.n_trees == model.n_iter_


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"n_estimators": 9}, "needs early stopping"), ({"loss": "absolute_error"}, "is not available")],
)
def test_a_start_that_cannot_be_made_is_refused(settings, message):
    with pytest.raises(ValueError, match=f"linear_start {message}"):
        gf.GradientBoostingRegressor(linear_start=True, **settings).fit([[0.0], [1.0]], [0.0, 1.0])
