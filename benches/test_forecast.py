import numpy as np
import pandas as pd
import pytest

import glassfit as gf


@pytest.fixture
def demand(rows):
    """Sixty months of each part. A third of the parts sell only now and then."""
    rng, n_series, t = np.random.default_rng(0), rows(20_000), np.arange(60)
    levels = np.exp(rng.normal(3, 1, (n_series, 1)) + rng.normal(0, 0.03, (n_series, 60)).cumsum(axis=1))
    values = rng.poisson(levels * (1 + 0.2 * np.sin(t * np.pi / 6)))
    values[::3] *= rng.random(values[::3].shape) < 0.3
    months = pd.date_range("2020-01-01", periods=60, freq="MS")
    parts = np.repeat([f"P{k}" for k in range(n_series)], 60)
    return pd.DataFrame({"part": parts, "month": np.tile(months, n_series), "demand": values.ravel()})


def test_fit(timed, demand):
    timed(gf.Forecaster().fit, demand, "demand", "month", "part")


def test_predict(timed, demand):
    timed(gf.Forecaster().fit(demand, "demand", "month", "part").predict, 12)


def test_update(timed, demand):
    is_new = demand["month"] == demand["month"].max()
    timed(gf.Forecaster().fit(demand[~is_new], "demand", "month", "part").update, demand[is_new])


def test_backtest(timed, demand):
    timed(gf.Forecaster().fit(demand[: len(demand) // 10 // 60 * 60], "demand", "month", "part").backtest)


def test_why(timed, demand):
    model = gf.Forecaster().fit(demand, "demand", "month", "part")
    timed(lambda: model.why("2025-03", against="2024-12", series="P1"))


def test_ten_years_of_days(timed, rows):
    """These have a yearly cycle beside the weekly season."""
    t, n_series = np.arange(3652), max(rows(20_000) // 1000, 1)
    means = 100 + 20 * np.sin(t * 2 * np.pi / 365.25) + 10 * (t % 7 > 4)
    values = np.random.default_rng(0).poisson(means, (n_series, len(t)))
    days = pd.DataFrame(values.T, pd.date_range("2015-01-01", periods=len(t), name="day"))
    table = days.reset_index().melt("day", var_name="shop", value_name="sales")
    timed(gf.Forecaster().fit, table, "sales", "day", "shop")
