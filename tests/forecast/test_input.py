"""Tables of series as users have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import glassfit as gf
from forecast.tables import SEASON, by_series, fit, long_table, seasonal, with_drivers
from glassfit.cli import main


@pytest.mark.parametrize(
    ("freq", "zone", "season"),
    [
        ("h", None, 24),
        ("h", "Europe/Paris", 24),
        ("D", "Europe/Paris", 7),
        ("B", None, 5),
        ("W-MON", None, 52),
        ("MS", None, 12),
        ("ME", None, 12),
        ("QE", None, 4),
        ("YS", None, 1),
    ],
)
def test_the_period_and_the_season_follow_from_the_dates(rng, freq, zone, season):
    times = pd.date_range("2020-03-27", periods=46, freq=freq, tz=zone)
    model = gf.Forecaster().fit(pd.DataFrame({"when": times[:40], "y": rng.random(40)}), "y")
    assert model.season_length_ == season
    assert model.predict(6)["when"].tolist() == times[40:].tolist()


@pytest.mark.parametrize(
    ("spell", "following"),
    [
        (lambda months: months.dt.strftime("%Y-%m"), pd.Timestamp("2025-01-01")),
        (lambda months: months.dt.strftime("%Y-%m-15").astype("category"), pd.Timestamp("2025-01-15")),
        (lambda months: pd.Categorical(months, ordered=True), pd.Timestamp("2025-01-01")),
        (lambda months: months.dt.date, pd.Timestamp("2025-01-01")),
        (lambda months: months.dt.to_period("M"), pd.Period("2025-01")),
        (lambda months: months.dt.year * 100 + months.dt.month, 202501),
        (lambda months: months.dt.year * 100.0 + months.dt.month, 202501),
        (lambda months: months.dt.strftime("%Y %b"), pd.Timestamp("2025-01-01")),
        (lambda months: months.dt.strftime("%B %Y"), pd.Timestamp("2025-01-01")),
        (lambda months: months.dt.strftime("%YM%m"), pd.Timestamp("2025-01-01")),
        (lambda months: (months.dt.year - 2020) * 12 + months.dt.month, 61),
    ],
)
def test_the_spelling_of_the_times_does_not_matter(rng, spell, following):
    table = long_table(seasonal(rng))
    model = fit(table.assign(month=spell(table["month"])))
    forecasts = model.predict(3)
    np.testing.assert_array_equal(forecasts["forecast"], fit(table).predict(3)["forecast"])
    assert forecasts["month"][0] == following
    assert model.why(following, series="A0000").after == pytest.approx(forecasts["forecast"][0])


def test_polars_an_index_and_several_labels(rng):
    table = long_table(seasonal(rng, 4))
    expected = fit(table).predict(2)
    np.testing.assert_array_equal(fit(pl.from_pandas(table)).predict(2)["forecast"], expected["forecast"])
    pd.testing.assert_frame_equal(fit(table.set_index(["part", "month"])).predict(2), expected)
    number = table["part"].str[1:].astype(int)
    model = gf.Forecaster().fit(table.assign(site=number // 2, bin=number % 2), "demand", by=["site", "bin"])
    assert model.why("2025-01", series=(1, "0")).after == pytest.approx(expected["forecast"][4])


def test_a_gap_is_skipped_and_keeps_the_season_in_step():
    t = np.arange(72)
    table = long_table(100 + SEASON[t[:60] % 12])
    model = fit(table.drop(index=[7, 30, 31]))
    np.testing.assert_allclose(model.predict(12)["forecast"], 100 + SEASON, atol=1)
    assert "(3) were skipped" in model.notes_[0]
    assert "A0000" in model.notes_[0]
    blank = table.assign(demand=table["demand"].mask(table.index.isin([7, 30, 31])))
    pd.testing.assert_frame_equal(fit(blank).predict(3), model.predict(3))


def test_a_list_of_orders_must_say_what_its_gaps_are(rng):
    values = (rng.random((3, 40)) < 0.4) * 3.0
    values[:, 0], values[0, -1] = 2, 2
    table = long_table(values)
    with pytest.raises(ValueError, match=r"part = 'A000.'.*gaps='zero'"):
        fit(table[table["demand"] > 0])
    filled = fit(table[table["demand"] > 0], gf.Forecaster(gaps="zero"))
    pd.testing.assert_frame_equal(filled.predict(3), fit(table).predict(3))


def test_short_constant_and_new_series(rng):
    table = long_table(seasonal(rng, 5)).assign(t=np.tile(np.arange(60), 5))
    table.loc[table["part"] == "A0000", "demand"] = 0
    table.loc[(table["part"] == "A0001") & (table["t"] < 40), "demand"] = 0
    table = table[
        ~table["part"].isin(["A0002", "A0003"]) | (table["t"] >= np.where(table["part"] == "A0002", 57, 59))
    ]
    model = fit(table)
    forecasts, lower, upper = (by_series(model.predict(4), name) for name in ("forecast", "lower", "upper"))
    assert not upper[0].any()
    assert np.all(np.abs(forecasts[1:] - 130) < 25)
    assert np.ptp(forecasts[2]) == np.ptp(forecasts[3]) == 0
    assert np.all((lower[1:] < forecasts[1:]) & (forecasts[1:] < upper[1:]) & np.isfinite(upper[1:]))
    notes = " ".join(model.notes_)
    assert "values, the series part = 'A0002' and 1 other got a flat forecast" in notes
    assert "Every value is 0 in the series part = 'A0000'" in notes


def test_each_series_goes_on_from_its_own_end(rng):
    model = fit(long_table(seasonal(rng, 2))[:-3])
    assert model.predict(1)["month"].astype(str).tolist() == ["2025-01-01", "2024-10-01"]
    assert "part = 'A0001' start earlier" in model.notes_[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: pd.concat([t, t.iloc[[70]]]), "several rows for 2020-11 in the series part = 'A0001'"),
        (
            lambda t: t.assign(demand=t["demand"].mask(t["part"] == "A0002")),
            "no value of 'demand' in .*'A0002'",
        ),
        (lambda t: t.assign(demand=t["demand"].mask(t.index == 5, np.inf)), "'demand' is infinite.* row 5"),
        (lambda t: t.assign(demand="many"), "'demand'"),
        (lambda t: t.assign(month=t["month"].mask(t.index == 5)), "'month' is missing.* row 5"),
        (lambda t: t.assign(part=t["part"].mask(t.index == 5)), "'part' is missing.* row 5"),
        (lambda t: t.assign(month=t["month"].dt.strftime("%d/%m/%Y")), "'month' must hold dates"),
        (
            lambda t: t.assign(month=t["month"].mask(t.index == 5, pd.Timestamp("2020-05-01 00:00:07"))),
            "evenly",
        ),
        (lambda t: t.rename(columns={"demand": "Demand"}), "Did you mean 'Demand'"),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_bad_tables_are_refused_with_their_cause(rng, spoil, message):
    with pytest.raises(ValueError, match=message):
        fit(spoil(long_table(seasonal(rng))))


def test_a_missing_driver_names_its_series_and_period(rng):
    past, future = with_drivers(rng)
    model = fit(past, drivers="hours")
    with pytest.raises(ValueError, match=r"'hours' is missing from the future of the series part = 'A0000'"):
        model.predict(3)
    with pytest.raises(ValueError, match=r"'hours' is missing in 1 period, first in 2025-02 of .*'A0001'"):
        model.predict(3, future=future.drop(index=future.index[7]))
    with pytest.raises(ValueError, match=r"'hours' is missing in 1 period, first in 2020-04 of .*'A0000'"):
        fit(past.assign(hours=past["hours"].mask(past.index == 3)), drivers="hours")


def test_the_future_may_be_one_plan_for_all_or_the_tables_last_rows(rng):
    past, future = with_drivers(rng)
    model, plan = fit(past, drivers="hours"), future[["month", "hours"]][:6]
    own = future.assign(hours=np.tile(plan["hours"], 2), demand=np.nan)
    expected = model.predict(6, future=own)
    pd.testing.assert_frame_equal(model.predict(6, future=plan), expected)
    whole = pd.concat([past, own])
    pd.testing.assert_frame_equal(fit(whole, drivers="hours").predict(6, future=whole), expected)


@pytest.mark.parametrize("use", [gf.cross_validate, gf.bootstrap, lambda model, X, y: gf.to_sql(model)])
def test_functions_for_models_of_rows_refuse_it(rng, use):
    table = long_table(seasonal(rng))
    with pytest.raises(TypeError, match=r"Forecaster cannot be used here.*backtest"):
        use(fit(table), table[["month"]], table["demand"])


@pytest.mark.parametrize(
    ("times", "following", "step"),
    [
        ([f"{2010 + k // 4} Q{k % 4 + 1}" for k in range(20)], "2015Q1", 1),
        ([f"Q{k % 4 + 1} {2010 + k // 4}" for k in range(20)], "Q2 2015", 2),
        (pd.date_range("2020-11-02", periods=20, freq="7D").strftime("%G-W%V"), "2021-W12", 1),
        (pd.period_range("2010Q1", periods=20, freq="Q-MAR"), "2015Q2", 2),
        (1949 + np.arange(20) / 12, "1950-10", 2),
        (1949 + np.arange(20), "1970", 2),
        (pd.date_range("1949", periods=20, freq="YS"), 1970, 2),
    ],
)
def test_periods_are_asked_for_as_people_write_them(times, following, step):
    model = gf.Forecaster().fit(pd.DataFrame({"t": times, "y": np.arange(20.0)}), "y", "t")
    assert model.why(following).after == pytest.approx(model.predict(step)["forecast"].iloc[-1])


def test_weeks_that_holidays_moved_are_weeks(rng):
    table = long_table(seasonal(rng), freq="W-THU")
    days = np.tile(np.isin(np.arange(60), [9, 59]) * -1 + np.isin(np.arange(60), [30]), 3)
    moved = table.assign(month=table["month"] + pd.to_timedelta(days, "D"))
    pd.testing.assert_frame_equal(fit(moved).predict(3), fit(table).predict(3))


def test_uneven_periods_and_closed_days_are_not_taken_for_gaps(rng):
    with pytest.raises(ValueError, match=r"A0000.*number the periods"):
        fit(long_table(seasonal(rng), freq="SMS"))
    days = long_table(seasonal(rng), start="2024-01-01", freq="D")
    with pytest.raises(ValueError, match=r"no row for 2024-02-25 in .*A0000.*gaps='zero'"):
        fit(days[days["month"].dt.day_name() != "Sunday"])


def test_a_misspelt_event_is_not_taken_for_none(rng):
    past, future = with_drivers(rng)
    with pytest.raises(ValueError, match="Did you mean 'Strike'"):
        fit(past, events="strike").predict(3, future=future.rename(columns={"strike": "Strike"}))


def test_the_command_takes_a_short_plan_for_all_and_a_saved_models_columns(
    rng, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    past, future = with_drivers(rng)
    old, new, plan = (
        past[past["month"] < "2024-12"],
        past[past["month"] == "2024-12"],
        future[["month", "hours"]][:4],
    )
    model = fit(old, drivers="hours", events="strike")
    gf.save(model, "old.glassfit")
    new.to_csv("new.csv", index=False)
    plan.to_csv("plan.csv", index=False)
    words = ["forecast", "new.csv", "--update", "old.glassfit", "--future", "plan.csv"]
    assert main([*words, "--output", "out.csv"]) == 0
    expected = model.update(new).predict(4, future=plan)
    np.testing.assert_allclose(pd.read_csv("out.csv")["forecast"], expected["forecast"])
    assert main([*words, "--target", "hours"]) == 2
    assert "keeps the model's columns" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("freq", "parts"),
    [
        ("MS", lambda t: {"year": t.year, "month": t.month}),
        ("MS", lambda t: {"year": t.year * 1.0, "month": t.strftime("%b")}),
        ("QS", lambda t: {"year": t.year, "qtr": t.quarter}),
        ("QS", lambda t: {"year": t.year, "period": "Q" + t.quarter.astype(str)}),
        ("W-MON", lambda t: {name: t.isocalendar()[name].to_numpy() for name in ("year", "week")}),
        ("D", lambda t: {"year": t.year, "month": t.month, "day": t.day}),
    ],
)
def test_a_period_may_be_in_several_columns(rng, tmp_path, freq, parts):
    times, y = pd.date_range("2020-10-01", periods=40, freq=freq), rng.random(40)
    names, table = list(parts(times)), pd.DataFrame(parts(times) | {"y": y})
    whole = gf.Forecaster().fit(pd.DataFrame({"_".join(names): times, "y": y})[:38], "y")
    gf.save(gf.Forecaster().fit(table[:38].sample(frac=1, random_state=0), "y", names), tmp_path / "m")
    later = pd.DataFrame({"_".join(names): times, "y": y})[38:]
    for rows in (table[38:], later):
        pd.testing.assert_frame_equal(
            gf.load(tmp_path / "m").update(rows).predict(3), whole.update(later).predict(3)
        )


def test_columns_that_make_no_period_are_refused():
    table = pd.DataFrame({"year": 2020, "month": [11, 12, 13], "y": 1.0})
    with pytest.raises(ValueError, match=r"columns year and month must be .* but they hold 2020, 13"):
        gf.Forecaster().fit(table, "y", ["year", "month"])
