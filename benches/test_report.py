"""The report, with the refits that it makes."""

import pytest

import glassfit as gf


@pytest.mark.parametrize("n_rows", [2000, 300_000])
@pytest.mark.parametrize("kind", [gf.LinearRegression, gf.AdditiveRegressor], ids=["linear", "additive"])
def test_report(timed, curved_table, kind, n_rows):
    X, y = curved_table(n_rows)
    assert "What drives it" in timed(gf.report, kind().fit(X, y), X, y).html
