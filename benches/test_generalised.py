import numpy as np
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
