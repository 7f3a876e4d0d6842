import numpy as np
import pandas as pd
import pytest

import glassfit as gf
import simulated


@pytest.mark.parametrize("order", "CF")
@pytest.mark.filterwarnings("ignore:Separation")  # at the smallest scales
def test_logistic(timed, linear_table, order):
    X, y = linear_table(500_000, 50, classes=True, order=order)
    timed(lambda: gf.LogisticRegression().fit(X, y).summary())


def test_several_classes(timed, linear_table):
    X, y = linear_table(200_000, 10)
    timed(gf.LogisticRegression().fit, X, simulated.in_classes(y, 4))


def test_firth(timed, linear_table):
    timed(gf.LogisticRegression(firth=True).fit, *linear_table(100_000, 20, classes=True))


def test_poisson(timed, linear_table):
    X, y = linear_table(500_000, 50)
    timed(gf.PoissonRegression().fit, X, np.random.default_rng(0).poisson(np.exp(y / y.std())))


QUESTIONS = {"predict_interval": 0.95, "predict_quantile": 0.9, "predict_exceedance": 10.0}


@pytest.mark.parametrize("method", QUESTIONS)
@pytest.mark.parametrize("family", ["least squares", "poisson", "gamma", "tweedie"])
def test_new_observations(timed, linear_table, family, method):
    X, y = linear_table(20_000, 10)
    model = gf.LinearRegression() if family == "least squares" else gf.GeneralizedLinearRegression(family)
    model.fit(X, 1 + np.random.default_rng(0).poisson(np.exp(1 + y / y.std() / 2)))
    timed(getattr(model, method), X, QUESTIONS[method])


def test_inverse_prediction_by_group(timed, linear_table):
    X, y = linear_table(50_000, 1, classes=True)
    X = pd.DataFrame({"dose": X[:, 0], "lot": np.resize(["a", "b", "c"], len(y))})
    model = gf.LogisticRegression().fit(X, y)
    timed(lambda: gf.inverse_predict(model, X, y, "dose", by="lot"))


def test_relativities(timed, linear_table):
    X, y = linear_table(200_000, 5)
    levels, counts = X.round(), np.random.default_rng(0).poisson(np.exp(1 + y / y.std()))
    model = gf.PoissonRegression(categorical_features=range(5))
    timed(lambda: model.fit(levels.clip(-2, 2), counts, exposure=2).relativities())


@pytest.mark.parametrize("family", ["negative_binomial", "gamma", "tweedie"])
def test_overdispersed_family(timed, linear_table, family):
    X, y = linear_table(200_000, 20)
    rng = np.random.default_rng(0)
    amounts = rng.gamma(2, np.exp(y / y.std()))
    target = amounts if family == "gamma" else rng.poisson(amounts)
    timed(gf.GeneralizedLinearRegression(family).fit, X, target)


def test_probit(timed, linear_table):
    timed(gf.LogisticRegression(link="probit").fit, *linear_table(200_000, 20, classes=True))


def test_tweedie_path(timed, linear_table):
    X, y = linear_table(20_000, 200)
    counts = np.random.default_rng(0).poisson(np.exp(y / y.std()))
    timed(lambda: gf.regularization_path(X, counts, "tweedie", eps=1e-3))
