import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import TimeSeriesSplit

import glassfit as gf
from glassfit import _core

unconverged = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ACTIVATIONS = {"relu": lambda z: np.maximum(z, 0), "tanh": np.tanh, "sigmoid": lambda z: 1 / (1 + np.exp(-z))}


def curved(rng, n_rows=600, noise=0.1):
    X = rng.uniform(-2, 2, (n_rows, 3))
    return X, np.sin(X[:, 0]) + X[:, 0] * X[:, 1] + noise * rng.normal(size=n_rows)


def by_hand(model, X, coefs=None):
    layers = list(zip(coefs or model.coefs_, model.intercepts_, strict=True))
    for weights, biases in layers[:-1]:
        X = ACTIVATIONS[model.activation](X @ weights + biases)
    return X @ layers[-1][0] + layers[-1][1]


def test_without_hidden_layers_it_is_least_squares(rng):
    X = (rng.normal(size=(300, 5)) + 3 * rng.normal(size=(300, 1))) * [1e7, 1, 1e-9, 5, 1] + [0, 1e3, 0, 0, 0]
    y, weights = X @ [1e-7, 2, 1e9, 0, -1] + rng.normal(size=300), rng.uniform(0.5, 3, 300)
    model = gf.MLPRegressor((), alpha=0).fit(X, y, weights)
    scaled = sm.add_constant((X - X.mean(0)) / X.std(0))
    expected = sm.WLS(y, scaled, weights).fit()
    np.testing.assert_allclose(model.predict(X), expected.fittedvalues, atol=1e-4)
    np.testing.assert_allclose(model.coefs_[0][:, 0] * X.std(0), expected.params[1:], atol=1e-4)
    centred = X - np.average(X, axis=0, weights=weights)
    np.testing.assert_allclose(model.explain(X).values, centred * model.coefs_[0][:, 0], atol=1e-9)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_without_hidden_layers_it_is_logistic_regression(rng, n_classes):
    X = rng.normal(size=(400, 3))
    y = (X @ rng.normal(size=(3, n_classes)) + rng.gumbel(size=(400, n_classes))).argmax(axis=1)
    expected = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0).predict()
    np.testing.assert_allclose(gf.MLPClassifier(()).fit(X, y).predict_proba(X), expected, atol=1e-4)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_steps_on_batches_reach_the_same_line(rng, solver):
    X = rng.normal(size=(500, 3))
    y = X @ [1, -2, 0.5] + rng.normal(size=500)
    expected = sm.OLS(y, sm.add_constant(X)).fit().params[1:]
    np.testing.assert_allclose(
        gf.MLPRegressor((), solver=solver).fit(X, y).coefs_[0][:, 0], expected, atol=0.03
    )


@unconverged
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_step_of_descent_follows_finite_differences(rng, activation):
    X, y = curved(rng, 40)
    X, y = (X - X.mean(0)) / X.std(0), (y - y.mean()) / y.std()
    settings = {"solver": "sgd", "momentum": 0, "alpha": 0, "batch_size": None, "learning_rate_init": 0.01}
    model = gf.MLPRegressor((5, 4), activation, **settings).partial_fit(X, y)
    before = pickle.loads(pickle.dumps(model))
    model.partial_fit(X, y)

    def loss(layer, cell, step):
        coefs = before.coefs_
        coefs[layer][cell] += step
        return np.mean((by_hand(before, X, coefs)[:, 0] - y) ** 2) / 2

    for layer, (old, new) in enumerate(zip(before.coefs_, model.coefs_, strict=True)):
        slopes = [
            (loss(layer, cell, 1e-6) - loss(layer, cell, -1e-6)) / 2e-6 for cell in np.ndindex(old.shape)
        ]
        np.testing.assert_allclose((old - new).ravel() / 0.01, slopes, atol=1e-7)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_it_learns_a_curved_surface_in_the_users_units(rng, activation, solver):
    (X, y), (new_X, new_y) = curved(rng), curved(rng)
    model = gf.MLPRegressor((16,), activation, solver=solver, max_iter=3000).fit(50 * X + 7, 1e3 * y - 40)
    assert model.score(50 * new_X + 7, 1e3 * new_y - 40) > 0.97
    np.testing.assert_allclose(by_hand(model, X)[:, 0], model.predict(X), atol=1e-7)
    error = np.mean((model.predict(50 * X + 7) - (1e3 * y - 40)) ** 2)
    assert model.loss_curve_[model.best_epoch_ - 1] == pytest.approx(error, rel=0.3)


def test_it_learns_exclusive_or():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "other", "other", "same"]
    assert gf.MLPClassifier().fit(X, y).predict(X).tolist() == y


def test_the_units_of_the_target_do_not_matter(rng):
    X, y = curved(rng, 200)
    expected = gf.MLPRegressor().fit(X, y).predict(X)
    for scale, shift in [(1e-9, 0), (1e9, 0), (1, 1e6)]:
        converted = gf.MLPRegressor().fit(X, scale * y + shift).predict(X)
        np.testing.assert_allclose((converted - shift) / scale, expected, atol=1e-6)


def test_early_stopping_keeps_the_best_epoch_and_ignores_noise(rng):
    X, y = rng.normal(size=(200, 10)), rng.normal(size=200)
    model = gf.MLPRegressor().fit(X, y)
    assert model.best_epoch_ == np.argmin(model.validation_curve_) + 1 < model.n_iter_
    assert np.std(model.predict(rng.normal(size=(1000, 10)))) < 0.45
    assert gf.MLPRegressor(early_stopping=False).fit(X, y).score(X, y) > 0.95


def test_the_held_out_loss_is_that_of_the_given_split(rng):
    X, y = curved(rng, 300)
    y[200:] += 100
    model = gf.MLPRegressor(cv=[(np.arange(200), np.arange(200, 300))]).fit(X, y)
    assert 50**2 < min(model.validation_curve_) < 101**2
    assert "3 splits" in str(gf.MLPRegressor(cv=TimeSeriesSplit(3)).fit(*curved(rng, 300)).summary())


def test_weights_decide_between_conflicting_rows():
    X, y = np.tile([[0.0], [1.0]], (100, 1)), np.repeat([0.0, 10.0], 100)
    model = gf.MLPRegressor((4,), early_stopping=False, weight_type="frequency")
    model.fit(X, y, np.repeat([9, 1], 100))
    np.testing.assert_allclose(model.predict(X[:2]), 1, atol=0.15)
    assert model.summary().stats["n"] == 1000


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("solver", "rate"), [("sgd", 30), ("sgd", 1e300), ("adam", 1e6), ("adam", 1e300)])
def test_divergence_is_reported_and_never_nan(rng, activation, solver, rate):
    X, y = curved(rng)
    with pytest.warns(ConvergenceWarning, match="diverged.*learning_rate_init"):
        model = gf.MLPRegressor((8, 8), activation, solver=solver, learning_rate_init=rate).fit(X, y)
    assert model.score(X, y) > -1
    assert np.isfinite(model.loss_curve_).all()
    assert model.summary().stats["converged"] is False
    assert model.plot().has_data()


def test_running_out_of_epochs_is_reported(rng):
    with pytest.warns(ConvergenceWarning, match="after 3 epochs"):
        model = gf.MLPRegressor(max_iter=3).fit(*curved(rng))
    assert len(model.loss_curve_) == model.n_iter_ == 3
    assert not model.converged_


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_several_outputs_each_keep_their_units(rng, container):
    X, y = curved(rng)
    Y = container({"large": 1e6 * y, "small": 1e-6 * X[:, 2] ** 2, "fixed": np.full(len(y), 0.3)})
    model = gf.MLPRegressor().fit(X, Y, np.arange(len(y)) > 9)
    error = (model.predict(X) - Y.to_numpy()).std(axis=0)
    assert (error[:2] < 0.15 * Y.to_numpy().std(axis=0)[:2]).all()
    assert (model.predict(X)[:, 2] == 0.3).all()
    explanation = model.explain(X[:5])
    assert explanation.values.shape == (5, 3, 3)
    np.testing.assert_allclose(
        explanation.base_value + explanation.values.sum(axis=1), explanation.output, 1e-9
    )
    assert "large, small and fixed" in str(model.summary())


def test_every_output_is_checked(rng):
    X, y = curved(rng, 30)
    with pytest.raises(ValueError, match=r"missing.*row 4"):
        gf.MLPRegressor().fit(X, np.column_stack([y, np.where(np.arange(30) == 4, np.nan, y)]))
    with pytest.raises(ValueError, match="different orders"):
        gf.MLPRegressor().fit(pd.DataFrame(X), pd.DataFrame({"a": y, "b": y})[::-1])


def test_explanations_are_near_exact_shapley_values_and_say_that_they_are_sampled(rng):
    X, y = curved(rng)
    model = gf.MLPRegressor().fit(X, y)

    def at(columns):
        return model.predict(np.where(np.isin(range(3), columns), X[:50], X.mean(axis=0)))

    gains = [at([0]) - at([]), at([0, 1]) - at([1]), at([0, 2]) - at([2]), at([0, 1, 2]) - at([1, 2])]
    explanation = model.explain(X[:50])
    np.testing.assert_allclose(explanation.values[:, 0], np.average(gains, 0, [2, 1, 1, 2]), atol=0.03)
    np.testing.assert_array_equal(model.explain(X[7:8]).values, explanation.values[7:8])
    assert "sampled" in str(explanation)
    assert model.summary().table.index[-1] == "x2"


def test_a_saved_network_does_not_grow_with_the_rows(rng):
    few, many = (gf.MLPRegressor((8,)).fit(*curved(rng, n)).network_.to_bytes() for n in (100, 3000))
    assert len(few) == len(many)
    with pytest.raises(ValueError, match="do not match its layers"):
        _core.Network.from_bytes(few.replace(b"sizes\x93\x03\x08", b"sizes\x93\x03\x09"))


def test_a_column_that_never_varied_has_no_effect(rng):
    X, y = curved(rng)
    X[:, 2] = 0.1
    model = gf.MLPRegressor().fit(X, y)
    np.testing.assert_array_equal(model.predict(X + np.array([0, 0, 50])), model.predict(X))


def test_an_impossible_size_is_refused(rng):
    with pytest.raises(ValueError, match=r"hidden_layer_sizes needs .* GB"):
        gf.MLPRegressor((10**9, 10**9)).fit(*curved(rng, 30))


@unconverged
def test_wide_batches_have_the_same_bits_at_any_thread_count(rng):
    X, y = curved(rng, 1000)
    models = (gf.MLPRegressor((200, 100), batch_size=500, max_iter=2, cv=2, n_jobs=n) for n in (1, 3))
    np.testing.assert_array_equal(*(model.fit(X, y).predict(X) for model in models))


def test_partial_fit_learns_from_a_stream_and_survives_saving(rng):
    model = gf.MLPRegressor((32,)).partial_fit(*curved(rng, 1))
    for _ in range(150):
        model.partial_fit(*curved(rng, 500))
    X, y = curved(rng)
    assert model.score(X, y) > 0.97
    assert model.summary().stats["n"] == 75_001
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X))
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(learning_rate_init=1e200).partial_fit(X, y)
    np.testing.assert_array_equal(model.predict(X), copy.predict(X))


def test_partial_fit_takes_classes_that_come_later(rng):
    X = rng.normal(size=(900, 2))
    y = np.array(["a", "b", "c"])[np.digitize(X[:, 0], [-0.5, 0.5])]
    with pytest.raises(ValueError, match="`classes` of the first call"):
        gf.MLPClassifier().partial_fit(X[y == "a"], y[y == "a"])
    model = gf.MLPClassifier().partial_fit(X[y == "a"], y[y == "a"], classes=["c", "a", "b"])
    for _ in range(20):
        model.partial_fit(X, y)
    assert model.score(X, y) > 0.9


@unconverged
def test_a_wide_table_of_indicators_trains_as_if_it_were_kept_whole(rng):
    X = np.eye(200)[rng.integers(200, size=600)]
    y, weights = X @ rng.normal(size=200), rng.choice([0.5, 1, 1.5], 600)
    model = gf.MLPRegressor((4,), solver="lbfgs", max_iter=5, early_stopping=False)
    # Without zeros, every cell differs from the usual row.
    expected = model.fit(X + 1, y, weights).predict(X + 1)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), expected, atol=1e-8)
