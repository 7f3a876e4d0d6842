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
