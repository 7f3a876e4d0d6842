import numpy as np
import pytest

import glassfit as gf


def test_ordinal_regression(timed, linear_table):
    X, y = linear_table(500_000, 20)
    timed(gf.OrdinalRegression().fit, X, np.digitize(y, np.quantile(y, [0.1, 0.3, 0.6, 0.9])))


def test_quantile_regression(timed, linear_table):
    timed(gf.QuantileRegression(0.9).fit, *linear_table(500_000, 20))


@pytest.mark.parametrize("cls", [gf.OrdinalRegression, gf.QuantileRegression])
def test_confidence_intervals(timed, linear_table, cls):
    X, y = linear_table(200_000, 20)
    timed(cls().fit(X, np.digitize(y, [-1, 0, 1]) if cls is gf.OrdinalRegression else y).predict_interval, X)
