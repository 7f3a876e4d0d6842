import numpy as np
import pandas as pd
import polars as pl
import pytest

import glassfit as gf

TIMES = {
    "month starts": pd.date_range("2023-01-01", periods=30, freq="MS"),
    "month ends": pd.date_range("2023-01-01", periods=30, freq="ME"),
    "first working days": pd.date_range("2023-01-01", periods=30, freq="BMS"),
    "quarters": pd.date_range("2023-01-01", periods=30, freq="QS"),
    "years": pd.date_range("1990-01-01", periods=30, freq="YS"),
    "weeks": pd.date_range("2023-01-02", periods=30, freq="7D"),
    "four weeks": pd.date_range("2023-01-02", periods=30, freq="28D"),
    "working days": pd.bdate_range("2023-01-02", periods=30),
    "days across a clock change": pd.date_range("2023-03-10", periods=30, tz="Europe/London"),
    "hours across a clock change": pd.date_range(
        "2023-10-28 20:00", periods=30, freq="h", tz="Europe/London"
    ),
    "periods": pd.period_range("2023-01", periods=30, freq="M"),
    "text": pd.period_range("2023-01", periods=30, freq="M").astype(str),
    "yyyymm": pd.period_range("2023-01", periods=30, freq="M").strftime("%Y%m").astype(int),
    "yyyyww": pd.date_range("2020-10-05", periods=30, freq="7D").strftime("%G%V").astype(int),
    "yyyyq": pd.period_range("2020Q3", periods=30, freq="Q").strftime("%Y%q").astype(int),
    "every fifth year": np.arange(1870, 2020, 5),
    "decimal years": (1949 + np.arange(30) / 12).round(3),
}


@pytest.mark.parametrize("name", TIMES)
def test_lags_follow_the_datas_own_period_through_gaps_and_disorder(name):
    frame = (
        pd.DataFrame({"when": TIMES[name], "demand": np.arange(30)})
        .drop(index=[7, 8, 20])
        .sample(frac=1, random_state=0)
    )
    lagged = gf.add_lags(frame, "demand", [1, 12], "when", drop_incomplete=False)
    pd.testing.assert_frame_equal(lagged[frame.columns], frame)
    for lag in (1, 12):
        expected = (frame["demand"] - lag).where(lambda earlier: earlier.isin(frame["demand"]))
        np.testing.assert_array_equal(lagged[f"demand_lag{lag}"], expected)


def test_series_stay_apart_and_incomplete_rows_go():
    frame = pd.DataFrame({"part": list("abab"), "month": [1, 1, 2, 2], "demand": [1, 10, 2, 20]})
    lagged = gf.add_lags(frame, "demand", 1, "month", by="part")
    assert lagged[["demand", "demand_lag1"]].to_numpy().tolist() == [[2, 1], [20, 10]]
    assert list(frame) == ["part", "month", "demand"]
    assert gf.add_lags(pl.from_pandas(frame), "demand", 1, "month", by="part")["demand_lag1"].to_list() == [
        1,
        10,
    ]
    with pytest.raises(ValueError, match=r"Several rows have month = 1.*`by`"):
        gf.add_lags(frame, "demand", 1, "month")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("demand", 0, "month"), "lags must be"),
        (("Demand", 1, "month"), "Did you mean 'demand'"),
        (("demand", 5, "month"), "No row has"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        gf.add_lags(pd.DataFrame({"month": [1, 2, 3], "demand": [1, 2, 3]}), *arguments)
