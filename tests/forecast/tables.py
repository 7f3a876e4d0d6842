"""Simulated series in the long form that `Forecaster.fit` takes."""

import numpy as np
import pandas as pd

import glassfit as gf

SEASON = np.array([0, 3, 8, 12, 9, 4, -2, -9, -13, -8, -3, -1.0])


def long_table(values, start="2020-01-01", freq="MS", **columns):
    """`values` and each of `columns` have a row for each series, or are one series."""
    values = np.atleast_2d(values)
    n_series, n = values.shape
    return pd.DataFrame(
        {
            "part": np.repeat([f"A{k:04}" for k in range(n_series)], n),
            "month": np.tile(pd.date_range(start, periods=n, freq=freq), n_series),
            "demand": values.ravel(),
            **{name: np.broadcast_to(cells, values.shape).ravel() for name, cells in columns.items()},
        }
    )


def seasonal(rng, n_series=3, n=60):
    t = np.arange(n)
    return 100 + 0.5 * t + SEASON[t % 12] + rng.normal(0, 2, (n_series, n))


def fit(table, model=None, **roles):
    return (model or gf.Forecaster()).fit(table, "demand", time="month", by="part", **roles)


def by_series(forecasts, column="forecast"):
    return forecasts[column].to_numpy().reshape(forecasts["part"].nunique(), -1)


def with_drivers(rng, n=60, ahead=6):
    """The past and the future of demand that is 0.4 for each hour, less 30 in a strike."""
    hours, strike = rng.normal(200, 40, (2, n + ahead)), np.isin(np.arange(n + ahead), [20, 41, n + 1]) * 1
    table = long_table(seasonal(rng, 2, n + ahead) + 0.4 * hours - 30 * strike, hours=hours, strike=strike)
    is_past = table.groupby("part").cumcount() < n
    return table[is_past], table[~is_past]
