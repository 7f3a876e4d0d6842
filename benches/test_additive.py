import pytest

import glassfit as gf


@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.AdditiveClassifier])
def test_fit(timed, curved_table, cls):
    timed(cls().fit, *curved_table(5_000, classes=cls is gf.AdditiveClassifier))
