import numpy as np
import pytest

import glassfit as gf
import simulated


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.AdditiveClassifier])
def test_fit(timed, curved_table, cls):
    timed(cls().fit, *curved_table(5_000, classes=cls is gf.AdditiveClassifier))


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.GradientBoostingRegressor])
@pytest.mark.parametrize("loss", ["poisson", "negative_binomial", "tweedie"])
def test_counts_with_exposure(timed, curved_table, cls, loss):
    (X, y), rng = curved_table(5_000), np.random.default_rng(0)
    exposure = rng.uniform(0.5, 2, len(y))
    timed(cls(loss).fit, X, rng.poisson(exposure * np.exp(0.5 * y / y.std())), None, exposure)


def test_many_classes(timed, curved_table):
    X, y = curved_table(3000)
    timed(gf.AdditiveClassifier().fit, X[:, :8], simulated.in_classes(y, 30))
