import pytest

import glassfit as gf


@pytest.mark.parametrize("n_rows", [5_000, 50_000])
@pytest.mark.parametrize("cls", [gf.AdditiveRegressor, gf.AdditiveClassifier])
def test_fit(timed, curved_table, cls, n_rows):
    timed(cls().fit, *curved_table(n_rows, classes=cls is gf.AdditiveClassifier))


def test_fit_on_one_thread(timed, curved_table):
    timed(gf.AdditiveRegressor(n_jobs=1).fit, *curved_table(5_000))


@pytest.mark.parametrize("method", ["predict", "explain"])
def test_use(timed, curved_table, method):
    timed(getattr(gf.AdditiveRegressor().fit(*curved_table(5_000)), method), curved_table(500_000)[0])
