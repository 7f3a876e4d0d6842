import numpy as np
import pytest

import glassfit as gf


@pytest.fixture
def lifetimes(rows):
    """Whole days, of which about 40% are censored."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows(500_000), 20))
    lives = np.exp(5 + X @ np.linspace(-0.3, 0.3, 20)) * rng.weibull(1.5, len(X))
    ends = rng.uniform(0, 500, len(X))
    return X, np.ceil(np.minimum(lives, ends)), lives <= ends


@pytest.mark.parametrize("cls", [gf.LifetimeRegression, gf.CoxRegression])
def test_lifetime_regression(timed, lifetimes, cls):
    X, y, event = lifetimes
    timed(lambda: cls().fit(X, y, event=event).summary())


def test_kaplan_meier(timed, lifetimes):
    X, y, event = lifetimes
    timed(gf.kaplan_meier, y, event, X[:, 0] > 0)


QUESTIONS = {"predict_interval": 0.95, "predict_quantile": 0.1, "predict_exceedance": 100.0}


@pytest.mark.parametrize("method", QUESTIONS)
@pytest.mark.parametrize("cls", [gf.LifetimeRegression, gf.CoxRegression])
def test_new_units(timed, lifetimes, cls, method):
    X, y, event = lifetimes
    timed(getattr(cls().fit(X, y, event=event), method), X[::25], QUESTIONS[method])


@pytest.mark.parametrize("method", ["residuals", "test_proportional_hazards"])
def test_checks_of_a_cox_model(timed, lifetimes, method):
    X, y, event = lifetimes
    check = getattr(gf.CoxRegression().fit(X, y, event=event), method)
    timed(lambda: check(X, y, event=event))
