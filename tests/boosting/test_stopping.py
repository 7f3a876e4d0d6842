"""Early stopping, the training curve and staged predictions."""

import numpy as np
import pytest
from sklearn import metrics

import glassfit as gf


def noisy(rng, n_rows):
    X = rng.normal(size=(n_rows, 4))
    return X, rng.poisson(np.exp(1 + 0.5 * np.sin(2 * X[:, 0]) + 0.3 * X[:, 1])) * 1.0


@pytest.mark.parametrize(
    ("loss", "measure"),
    [
        ("squared_error", metrics.mean_squared_error),
        ("absolute_error", metrics.mean_absolute_error),
        ("quantile", lambda *pair, **weights: metrics.mean_pinball_loss(*pair, alpha=0.7, **weights)),
        ("poisson", metrics.mean_poisson_deviance),
        ("gamma", metrics.mean_gamma_deviance),
    ],
)
@pytest.mark.parametrize("subsample", [0.8, 0.2])
def test_the_curve_is_the_loss_of_staged_predictions(rng, loss, measure, subsample):
    (X, y), (X_val, y_val), weights = noisy(rng, 300), noisy(rng, 200), rng.random(200)
    y, y_val = (target + (loss == "gamma") for target in (y, y_val))
    model = gf.GradientBoostingRegressor(loss, quantile=0.7, subsample=subsample)
    curve = model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights).training_curve_
    assert model.n_iter_ == curve["held_out"].idxmin() < len(curve) - 1
    for side, rows, target, weight in (("training", X, y, None), ("held_out", X_val, y_val, weights)):
        stages = list(model.staged_predict(rows))
        np.testing.assert_allclose(stages[-1], model.predict(rows))
        shift = model.stats_.get("calibration_shift", 0)
        expected = [measure(target, stage - shift, sample_weight=weight) for stage in stages[::10]]
        np.testing.assert_allclose(curve[side][1 : model.n_iter_ + 1 : 10], expected)


@pytest.mark.parametrize("labels", [["no", "yes"], ["low", "mid", "top"]])
def test_the_curve_of_a_classifier_is_its_log_loss(rng, labels):
    X, counts = noisy(rng, 600)
    y = np.array(labels)[np.minimum(counts // 3, len(labels) - 1).astype(int)]
    model = gf.GradientBoostingClassifier().fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    expected = [metrics.log_loss(y[400:], stage) for stage in list(model.staged_predict_proba(X[400:]))[::10]]
    np.testing.assert_allclose(model.training_curve_["held_out"][1 : model.n_iter_ + 1 : 10], expected)
    np.testing.assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))
    assert model.plot_training().get_ylabel().startswith("log loss")


def test_a_fold_sees_only_its_training_rows_and_the_model_sees_all(rng):
    X, y = noisy(rng, 300)
    X = X.round(1)
    train, test = np.arange(150), np.arange(200, 300)
    plain = {"split_noise": 0, "max_features": 1, "learning_rate": 0.1, "max_leaf_nodes": 3}
    model = gf.GradientBoostingRegressor(**plain, cv=[(train, test)]).fit(X, y)
    whole = gf.GradientBoostingRegressor(**plain, n_estimators=model.n_iter_).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), whole.predict(X))
    y[150:200] = y[150:200][::-1]
    other = gf.GradientBoostingRegressor(**plain, cv=[(train, test)]).fit(X, y)
    np.testing.assert_allclose(other.training_curve_["held_out"], model.training_curve_["held_out"])


def test_noise_is_left_unfitted(rng):
    X, y = rng.normal(size=(500, 5)), rng.normal(size=500)
    model = gf.GradientBoostingRegressor().fit(X, y)
    assert model.summary().stats["converged"]
    assert model.predict(rng.normal(size=(500, 5))).std() < 0.1


def test_a_given_number_of_rounds_is_kept_unless_stopping_is_asked_for(rng):
    X, y = rng.normal(size=(100, 2)), rng.normal(size=100)
    assert gf.GradientBoostingRegressor(n_estimators=80).fit(X, y).n_iter_ == 80
    assert gf.GradientBoostingRegressor(n_estimators=80, early_stopping=True).fit(X, y).n_iter_ < 40


def test_a_fit_that_runs_out_of_rounds_says_so(rng):
    X = rng.normal(size=(100, 1))
    with pytest.warns(UserWarning, match="had not settled"):
        model = gf.GradientBoostingRegressor(learning_rate=5e-4, max_depth=1).fit(X, X[:, 0])
    assert not model.summary().stats["converged"]


def test_a_fold_may_lack_a_class(rng):
    X, y = rng.normal(size=(40, 2)), np.r_[1, np.zeros(39)]
    probabilities = gf.GradientBoostingClassifier().fit(X, y).predict_proba(X)
    assert probabilities[:, 1].mean() == pytest.approx(1 / 40, abs=0.02)


@pytest.mark.parametrize(
    ("settings", "extra", "message"),
    [
        ({}, {"X_val": [[1.0]]}, "both X_val and y_val"),
        ({}, {"X_val": [[1.0]], "y_val": ["c"]}, "y_val holds 'c', but the classes are"),
        ({}, {"X_val": [[1.0]], "y_val": ["a", "b"]}, "y_val has 2 values"),
        ({"early_stopping": False}, {"X_val": [[1.0]], "y_val": ["a"]}, "early_stopping is False"),
    ],
)
def test_bad_validation_rows_are_named(settings, extra, message):
    with pytest.raises(ValueError, match=message):
        gf.GradientBoostingClassifier(**settings).fit([[0.0], [1.0]], ["a", "b"], **extra)


def test_a_long_table_stops_by_one_fold_and_learns_from_all_rows(rng):
    X, y = noisy(rng, 40_000)
    settings = {"learning_rate": 0.8, "max_leaf_nodes": 8}
    model = gf.GradientBoostingRegressor(**settings).fit(X, y)
    assert "1 inner fold " in model.notes_[0]
    assert model.training_curve_.notna().all(axis=None)
    whole = gf.GradientBoostingRegressor(**settings, n_estimators=model.n_iter_).fit(X, y)
    np.testing.assert_array_equal(model.predict(X[:500]), whole.predict(X[:500]))
