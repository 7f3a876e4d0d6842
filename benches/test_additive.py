import numpy as np
import pytest

import glassfit as gf


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.AdditiveClassifier])
def test_fit(timed, curved_table, cls):
    timed(cls().fit, *curved_table(5_000, classes=cls is gf.AdditiveClassifier))


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.GradientBoostingRegressor])
@pytest.mark.parametrize("loss", ["poisson", "negative_binomial", "tweedie"])
def test_counts_with_exposure(timed, curved_table, cls, loss):
    (X, y), rng = curved_table(5_000), np.random.default_rng(0)
    exposure = rng.uniform(0.5, 2, len(y))
    timed(cls(loss).fit, X, rng.poisson(exposure * np.exp(0.5 * y / y.std())), None, exposure)
