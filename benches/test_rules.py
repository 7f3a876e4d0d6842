import pytest

import glassfit as gf
import simulated


@pytest.mark.parametrize("cls", [gf.RuleSetRegressor, gf.RuleSetClassifier])
@pytest.mark.parametrize("n_rows", [2_000, 200_000])
def test_fit(timed, curved_table, cls, n_rows):
    timed(cls().fit, *curved_table(n_rows, classes=cls is gf.RuleSetClassifier))


def test_several_classes(timed, curved_table):
    X, y = curved_table(2_000)
    timed(gf.RuleSetClassifier().fit, X, simulated.in_classes(y, 4))


def test_predict(timed, curved_table):
    X, y = curved_table(200_000)
    timed(gf.RuleSetRegressor().fit(X[:2_000], y[:2_000]).predict, X)
