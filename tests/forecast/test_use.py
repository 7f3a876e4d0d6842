"""Reasons, new periods, files, pictures and the command."""

import pickle

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from forecast.tables import SEASON, by_series, fit, long_table, seasonal, with_drivers
from glassfit.cli import main


def test_the_parts_add_up_to_every_value_and_forecast(rng):
    past, future = with_drivers(rng)
    model = fit(past, drivers="hours", events="strike")
    whole = np.r_[past["demand"][60:], by_series(model.predict(6, future=future))[1]]
    np.testing.assert_allclose(model.parts(6, series="A0001", future=future).sum(axis=1), whole)
    for against, before in [
        (None, 0),
        ("2025-01", whole[60]),
        ("2024-12", whole[59]),
        ("2023-06", whole[41]),
    ]:
        why = model.why("2025-02", against, series="A0001", future=future)
        assert why.contributions.sum() == pytest.approx(whole[61] - before, abs=1e-9)
        assert (why.before, why.after) == pytest.approx((before, whole[61]))


def test_a_change_is_put_down_to_its_causes(rng):
    past, future = with_drivers(rng)
    model = fit(past, drivers="hours", events="strike")
    why = model.why("2025-02", against="2025-01", series="A0000", future=future)
    hours = future["hours"].diff().iloc[1]
    expected = {
        "level": 0,
        "trend": 0.5,
        "season": SEASON[1] - SEASON[0],
        "hours": 0.4 * hours,
        "strike": -30,
    }
    assert why.contributions.to_dict() == pytest.approx(expected, abs=4)
    assert "the forecast for 2025-02" in why.sentences[0]
    assert "The event strike accounts for -" in str(why)


@pytest.mark.parametrize("refits", [True, False])
def test_a_revision_is_put_down_to_the_new_level(rng, refits):
    table = long_table(100 + rng.normal(0, 3, 60) + 80 * (np.arange(60) >= 57))
    earlier = fit(table[:57])
    later = fit(table) if refits else earlier.update(table[57:])
    why = later.why("2025-03", previous=earlier)
    assert why.before == pytest.approx(earlier.predict(6)["forecast"].iloc[-1])
    assert why.after == pytest.approx(later.predict(3)["forecast"].iloc[-1])
    assert why.contributions.sum() == pytest.approx(why.change)
    assert why.contributions.idxmax() == "level"
    assert why.change > 45
    assert "3 months came in" in why.sentences[1]


def test_periods_that_come_as_expected_revise_nothing():
    table = long_table(5 + 2.0 * np.arange(60))
    earlier = fit(table[:55])
    why = earlier.update(table[55:]).why("2025-03", previous=earlier)
    np.testing.assert_allclose(why.contributions, 0, atol=1e-6)


def test_a_revised_plan_is_put_down_to_the_driver(rng):
    past, future = with_drivers(rng)
    model, plan = fit(past, drivers="hours"), future.assign(hours=future["hours"] + 100)
    why = model.why("2025-03", series="A0000", previous=model, future=plan, previous_future=future)
    assert why.contributions["hours"] == pytest.approx(why.change) == 100 * model.effects_["estimate"].iloc[0]


def test_new_periods_and_a_new_series(rng):
    values = seasonal(rng, 4, 72)
    table = long_table(values[:, :66])
    is_known = (table["month"] < "2025-01") & (table["part"] != "A0003")
    earlier = fit(table[is_known])
    before, later = earlier.predict(6), earlier.update(table[~is_known])
    pd.testing.assert_frame_equal(earlier.predict(6), before)
    assert later.predict(6)["month"].min() == pd.Timestamp("2025-07")
    assert np.abs(by_series(later.predict(6)) - values[:, 66:]).mean() < 3
    added = table[~is_known & (table["part"] != "A0003")]
    first, second = added[added["month"] < "2025-03"], added[added["month"] >= "2025-03"]
    np.testing.assert_array_equal(
        by_series(earlier.update(first).update(second).predict(6)), by_series(later.predict(6))[:3]
    )
    with pytest.raises(ValueError, match="part = 'A0000' up to 2024-12 already"):
        earlier.update(table)


def test_a_file_forecasts_and_updates_alike_without_the_history(rng, tmp_path):
    past, future = with_drivers(rng)
    model = fit(past, drivers="hours", events="strike")
    gf.save(model, path := tmp_path / "model.glassfit")
    loaded, asked = gf.load(path), {"series": "A0001", "future": future}
    for copy in (loaded, pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.predict(6, future=future), model.predict(6, future=future))
        assert str(copy.summary()) == str(model.summary())
        assert str(copy.why("2025-01", "2024-12", **asked)) == str(model.why("2025-01", "2024-12", **asked))
        first = future[future["month"] == "2025-01"]
        ours, theirs = (each.update(first).predict(3, future=future) for each in (copy, model))
        pd.testing.assert_frame_equal(ours, theirs)
    content = path.read_bytes()
    earlier = past.loc[past["month"] < "2024-12", ["demand", "hours"]].to_numpy().ravel()
    assert not any(np.array(cell, order).tobytes() in content for cell in earlier for order in ("<f8", ">f8"))
    with pytest.raises(ValueError, match="holds no history"):
        loaded.backtest()
    with pytest.raises(ValueError, match="against is 2024-11, for which the model holds no value"):
        loaded.why("2025-01", "2024-11", **asked)


def test_pictures_and_the_report(rng):
    table = long_table(seasonal(rng)).replace({"A0001": "<b>$x$"})
    model = fit(table)
    drawn = model.plot(series="A0002", horizon=5).lines[-1].get_ydata()
    np.testing.assert_allclose(drawn, by_series(model.predict(5))[2])
    assert len(model.plot(kind="parts").lines) >= 3
    assert len(model.why("2025-03", "2025-02", series="A0000").plot().patches) == 2
    html = gf.report(model, horizon=6, cases=["<b>$x$"]).html
    assert "demand in the next 6 months" in html
    assert "&lt;b&gt;$x$" in html
    assert "<b>$x$" not in html


def test_the_command(rng, tmp_path, capsys):
    past, future = with_drivers(rng)
    table = pd.concat([past, future.assign(demand=np.nan)]).replace({"A0000": "007", "A0001": "=1+1"})
    table.to_csv(data := tmp_path / "demand.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    out, saved, page = (tmp_path / name for name in ("out.csv", "model.glassfit", "page.html"))
    words = [
        "--target",
        "demand",
        "--time",
        "month",
        "--by",
        "part",
        "--driver",
        "hours",
        "--event",
        "strike",
        "--date-order",
        "dmy",
    ]
    assert (
        main(
            [
                "forecast",
                str(data),
                *words,
                *f"--horizon 6 --output {out} --save {saved} --report {page}".split(),
            ]
        )
        == 0
    )
    found, expected = pd.read_csv(out), fit(table, drivers="hours", events="strike").predict(6, future=table)
    assert found["part"].unique().tolist() == ["007", "'=1+1"]
    np.testing.assert_allclose(
        found[["forecast", "lower", "upper"]], expected[["forecast", "lower", "upper"]]
    )
    assert "Forecasting demand" in page.read_text()
    later = table[table["month"] > "2024-12"]
    later.assign(demand=later["hours"].where(later["month"] == "2025-01")).to_csv(data, index=False)
    capsys.readouterr()
    assert main(["forecast", str(data), *words, "--update", str(saved), "--horizon", "5", "--total"]) == 0
    assert capsys.readouterr().out.startswith("part,forecast,lower,upper\r\n007,")
    assert main(["forecast", str(data), *words, "--update", str(saved), "--horizon", "6"]) == 2
    assert "'hours' is missing in 2 periods, first in 2025-07" in capsys.readouterr().err
    assert main(["predict", str(saved), str(data)]) == 2
