"""A value is the same whichever way it is spelt or stored."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import glassfit as gf
from glassfit.data.codings import Dates, Durations, Levels, TimesOfDay
from glassfit.data.roles import read_role

DAYS = pd.date_range("2024-01-01", periods=3, freq="MS")
INSTANTS = pd.date_range("2024-03-30 12:00", periods=3, tz="UTC")
HOURS = pd.to_timedelta([1, 9, 20], "h")
EFFECT = np.array([0.0, 9.0, -4.0])


def arrow(values, kind=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, kind))


SPELLINGS = {
    "whole": [
        [1, 2, 30],
        [1.0, 2.0, 30.0],
        ["1", "2", "30"],
        ["1.0", "2.0", "30.0"],
        ["01", "02", "30"],
        [Decimal("1.00"), Decimal(2), Decimal(30)],
        arrow([1, 2, 30]),
    ],
    "fractions": [
        [0.1, 0.7, 1 / 3],
        np.float32([0.1, 0.7, 1 / 3]),
        np.float32([0.1, 0.7, 1 / 3]).astype(float),
        pd.Categorical(np.float32([0.1, 0.7, 1 / 3])),
        ["0.10", "0.70", "0.333333333"],
        [Decimal("0.10"), Decimal("0.7"), Decimal(1) / 3],
        arrow([0.1, 0.7, 1 / 3], pa.float32()),
    ],
    "truth": [
        [True, False, True],
        [1, 0, 1],
        ["1", "0", "1"],
        ["TRUE", "FALSE", "TRUE"],
        arrow([True, False, True]),
    ],
    "dates": [
        DAYS,
        DAYS.date,
        DAYS.to_period("M"),
        DAYS.strftime("%Y-%m"),
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%Y-%m-%dT%H:%M"),
        arrow(DAYS.date),
        [DAYS[0], "2024-02-01", DAYS[2].date()],
    ],
    "instants": [
        INSTANTS,
        INSTANTS.tz_convert("Asia/Tokyo"),
        INSTANTS.strftime("%Y-%m-%dT%H:%M:%SZ"),
        INSTANTS.strftime("%Y-%m-%d %H:%M:%S UTC"),
        INSTANTS.tz_convert("Europe/Paris").strftime("%Y-%m-%d %H:%M:%S%z"),
        [dt.datetime.fromisoformat(t.isoformat()) for t in INSTANTS.tz_convert("Europe/Paris")],
    ],
    "durations": [
        HOURS,
        HOURS.astype(str),
        pd.Series(HOURS.to_pytimedelta(), dtype=object),
        [dt.time(1), dt.time(9), dt.time(20)],
        ["1:00", "9:00", "20:00"],
        arrow(HOURS.to_pytimedelta()),
        arrow([dt.time(1), dt.time(9), dt.time(20)]),
    ],
    "text": [["né", "b", "c"], ["né".encode(), b"b", b"c"], arrow(["né", "b", "c"])],
}


def frame(cells, copies=1):
    return pd.concat([pd.DataFrame({"c": cells})] * copies, ignore_index=True)


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_label_is_found_in_every_spelling(kind):
    effect = np.array([5.0, 0.0, 5.0]) if kind == "truth" else EFFECT
    for trained in SPELLINGS[kind]:
        model = gf.LinearRegression(categorical_features=["c"]).fit(frame(trained, 2), np.tile(effect, 2))
        for given in SPELLINGS[kind]:
            np.testing.assert_allclose(model.predict(frame(given)), effect, atol=1e-12)
            assert model.predict({"c": frame(given)["c"].iloc[1]}) == pytest.approx(effect[1], abs=1e-12)


@pytest.mark.parametrize("kind", ["whole", "dates", "instants", "durations"])
def test_a_quantity_is_the_same_number_in_every_spelling(kind):
    schema = gf.NullRegressor().fit(frame(SPELLINGS[kind][0]), EFFECT).schema_
    first, *others = (schema.encode(frame(cells)).column(0) for cells in SPELLINGS[kind])
    np.testing.assert_array_equal(others, [first] * len(others))


@pytest.mark.parametrize("kind", [kind for kind in SPELLINGS if kind != "truth"])
@pytest.mark.parametrize("marks", [None, ["c"]])
def test_regions_and_grids_take_every_spelling(kind, marks):
    model = gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=1, categorical_features=marks)
    model.fit(X := frame(SPELLINGS[kind][0], 2), np.tile(EFFECT, 2))
    for given in SPELLINGS[kind]:
        bounds = gf.prediction_bounds(model, {"c": frame(given)["c"].iloc[1]})
        assert (bounds.lower, bounds.upper) == (9, 9)
        np.testing.assert_allclose(gf.partial_dependence(model, X, "c", grid=given).average, EFFECT)
        assert gf.support(model, frame(given))["supported"].all()


def test_a_number_in_32_bits_is_no_change():
    X = frame([0.1, 0.7, 0.3])
    model = gf.LinearRegression().fit(X, EFFECT)
    assert gf.contrast(model, X.iloc[[1]], X.astype("f4").iloc[[1]]).table.empty
    assert gf.support(gf.LinearRegression().fit(X.astype("f4"), EFFECT), X)["supported"].all()


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([1, "1", "1.0", 2.5, "2.5", Decimal("2.50")], (1, 2.5)),
        (["-999", "-999.0", "3"], ("-999", "3")),
        (["1", "01", "1.1", "1.10"], ("01", "1", "1.1", "1.10")),
        (["2024-01-01", pd.Timestamp("2024-01-01"), "later"], ("2024-01-01", "later")),
        (np.float32([0.1, 0.3]), (0.1, 0.3)),
        (pd.to_timedelta([10, 2], "D"), ("2 days 00:00:00", "10 days 00:00:00")),
        (pd.arrays.ArrowExtensionArray(pa.array([1.5, np.nan, None], from_pandas=False)), (1.5,)),
    ],
)
def test_the_levels_of_a_column_are_its_values(cells, labels):
    model = gf.NullRegressor(categorical_features=["c"]).fit(frame(cells), np.arange(len(cells)))
    assert model.schema_.coding(0).labels == labels


@pytest.mark.parametrize(
    ("labels", "cell"),
    [
        (["1.1", "1.2"], "1.10"),
        (["01", "001"], 1),
        ([2**24, 5], 2**24 + 1),
        ([1.0, 5.0], 1 + 1e-9),
        (DAYS[:2], DAYS[0].tz_localize("UTC")),
    ],
)
def test_another_value_is_a_new_label(labels, cell):
    schema = gf.NullRegressor(categorical_features=["c"]).fit(frame(labels), [0, 1]).schema_
    with pytest.warns(gf.DataWarning, match="new labels"):
        assert np.isnan(schema.encode({"c": cell}).column(0)[0])


def test_accents_match_however_they_are_stored():
    schema = gf.NullRegressor().fit(frame(["a", "n\u00e9"]), [0, 1]).schema_
    with pytest.warns(gf.DataWarning, match="read"):
        assert schema.encode({"c": "ne\u0301"}).column(0)[0] == 1


STEPS = np.arange(40)
ACROSS_SUMMER_TIME = pd.date_range("2024-10-26 12:00", periods=40, freq="h", tz="Europe/Paris")
CLOCKS = [dt.time(k // 2, k % 2 * 30) for k in STEPS]


@pytest.mark.parametrize(
    ("X", "coding", "steps_a_day"),
    [
        (frame([t.isoformat() for t in ACROSS_SUMMER_TIME]), Dates("UTC"), 24),
        (frame([dt.datetime.fromisoformat(t.isoformat()) for t in ACROSS_SUMMER_TIME]), Dates("UTC"), 24),
        (frame(arrow(ACROSS_SUMMER_TIME)), Dates("Europe/Paris"), 24),
        (frame(CLOCKS), TimesOfDay(), 48),
        (frame([f"{t.hour}:{t:%M}" for t in CLOCKS]), TimesOfDay(), 48),
        (pl.DataFrame({"c": CLOCKS}), TimesOfDay(), 48),
        (pl.DataFrame({"c": pl.Series(STEPS * 1800 * 10**9 + 1).cast(pl.Time)}), TimesOfDay(), 48),
        (pa.table({"c": CLOCKS}), TimesOfDay(), 48),
        (frame([f"{k}:00:00" for k in STEPS]), Durations(), 24),
        (frame(pd.to_timedelta(STEPS, "h").astype(str)), Durations(), 24),
    ],
)
def test_times_are_numbers(X, coding, steps_a_day):
    model = gf.LinearRegression().fit(X, STEPS)
    assert model.schema_.coding(0) == coding
    assert model.coef_[0] == pytest.approx(steps_a_day)


@pytest.mark.parametrize(
    ("cells", "marks"),
    [
        (CLOCKS, None),
        ([f"{t.hour}:{t:%M}" for t in CLOCKS], None),
        ([t.isoformat() for t in ACROSS_SUMMER_TIME], None),
        (np.float32(STEPS % 4 / 10), ["c"]),
        ([Decimal(int(k % 4)) / 10 for k in STEPS], ["c"]),
        ([b"%d" % (k % 4) for k in STEPS], ["c"]),
    ],
)
def test_a_trees_rules_select_their_rows_in_the_users_spelling(cells, marks):
    X = frame(cells)
    model = gf.DecisionTreeRegressor(max_depth=2, ccp_alpha=0, categorical_features=marks)
    rules = model.fit(X, STEPS % 4 + STEPS / 10).rules()
    assert [len(X.query(rule)) for rule in rules["conditions"]] == rules["n"].tolist()


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        (INSTANTS, ["2024-01-01T10:00Z", "2024-01-01T10:00"], "all or none a time zone"),
        (DAYS, ["today"], "must hold dates.*'today'"),
        (HOURS, ["5"], "must hold durations.*'5'"),
        (HOURS, [dt.time(8, tzinfo=dt.UTC)], r"must hold durations.*'08:00:00\+00:00'"),
        (EFFECT, [dt.time(8)], "must hold real numbers"),
    ],
)
def test_what_is_no_such_value_is_named(trained, given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gf.NullRegressor().fit(frame(trained), EFFECT).predict(frame(given))


@pytest.mark.parametrize("layout", ["1.{}.{}", "10.0.{}.{}", "{}.{}.12"])
def test_dotted_labels_are_levels(layout):
    X = frame([layout.format(k % 3 + 1, k % 4 + 1) for k in range(60)])
    assert len(gf.NullRegressor().fit(X, np.arange(60)).schema_.coding(0).labels) == 12


@pytest.mark.parametrize(
    "layout",
    [
        *("%d.%m.%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y %H:%M", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y"),
        *("%d%b%Y:%H:%M:%S", "%a, %d %b %Y %H:%M:%S GMT", "%Y%m%dT%H%M%SZ", "%Y-%m-%d %H:%M CET"),
    ],
)
def test_dates_in_a_local_layout_are_never_taken_for_labels(layout):
    days = pd.date_range("2024-01-01", periods=20).repeat(2)
    with pytest.raises(ValueError, match="'c' holds dates written as text"):
        gf.NullRegressor().fit(frame(days.strftime(layout)), STEPS)


def test_grouped_thousands_are_still_refused():
    with pytest.raises(ValueError, match="numbers written as text"):
        gf.NullRegressor().fit(frame([f"{k + 1}.250.000" for k in STEPS]), STEPS)


def test_arrow_backed_columns_keep_their_order_and_their_gaps():
    grades = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2], pa.int8()), ["lo", "mid", "hi"], ordered=True)
    table = pa.table({"grade": grades, "v": pa.array([1, np.nan, None], from_pandas=False)})
    schema = gf.NullRegressor().fit(table.to_pandas(types_mapper=pd.ArrowDtype), EFFECT).schema_
    assert (schema.coding(0).labels, schema.coding(0).ordered) == (("lo", "mid", "hi"), True)
    assert schema.profile.n_missing.tolist() == [0, 2]


@pytest.mark.parametrize("cells", [[1, 2, 3], [1, None, 3], [2**100, 2**100 + 1, None]])
def test_integers_of_128_bits(cells):
    X = pl.DataFrame({"c": pl.Series(cells, dtype=pl.Int128)})
    np.testing.assert_array_equal(
        gf.NullRegressor().fit(X, EFFECT).schema_.encode(X).column(0), np.array(cells, float)
    )
    levels = gf.NullRegressor(categorical_features=["c"]).fit(X, EFFECT).schema_.coding(0)
    assert levels.labels == tuple(filter(None, cells))


def test_a_text_column_without_cells_is_still_labels():
    X = pd.DataFrame({"x": EFFECT, "c": pd.array([None] * 3, "string")})
    model = gf.DecisionTreeRegressor().fit(X, EFFECT)
    assert isinstance(model.schema_.coding(1), Levels)
    with pytest.warns(gf.DataWarning, match="new labels"):
        np.testing.assert_array_equal(model.predict(X.assign(c="north")), model.predict(X))


@pytest.mark.parametrize(
    "trained", [*SPELLINGS["truth"], [Decimal(1), Decimal(0), Decimal("1.0")], ["1", "0", "1.0"]]
)
def test_classes_are_matched_by_value(trained):
    X = frame([1.0, 0.0, 1.0], 5)
    for given in SPELLINGS["truth"]:
        model = gf.DecisionTreeClassifier(ccp_alpha=0, pos_label=given[1]).fit(X, frame(trained, 5)["c"])
        assert len(model.classes_) == 2
        assert model.score(X, frame(given, 5)["c"]) == 1
        assert gf.prediction_bounds(model, {"c": 0}).lower > 0.8
        assert gf.permutation_importance(model, X, frame(given, 5)["c"], scoring="accuracy").score == 1


def test_a_nan_of_arrow_is_no_class():
    y = pd.Series(pd.arrays.ArrowExtensionArray(pa.array([1, np.nan, 0], from_pandas=False)))
    with pytest.raises(ValueError, match="y is missing"):
        gf.NullClassifier().fit(frame(EFFECT), y)


def test_words_for_truth_are_0_and_1():
    model = gf.LinearRegression().fit(frame([0, 1, 1]), [2, 5, 5])
    np.testing.assert_allclose(model.predict(frame(["TRUE", "false", "0.5"])), [5, 2, 3.5])


def test_a_column_that_training_had_no_value_of_may_hold_anything():
    X = pd.DataFrame({"x": EFFECT, "c": [None] * 3})
    model = gf.DecisionTreeRegressor().fit(X, EFFECT)
    with pytest.warns(gf.DataWarning, match="'c' had no value in training"):
        np.testing.assert_array_equal(model.predict(X.assign(c="north")), model.predict(X))


def test_groups_and_times_are_read_by_value():
    groups = read_role(pd.Series([7, "7", DAYS[0], "2024-01-01", 7.0, "007"]), "groups")
    assert pd.factorize(groups)[0].tolist() == [0, 0, 1, 1, 0, 2]
    for cells in SPELLINGS["durations"] + SPELLINGS["instants"] + SPELLINGS["dates"]:
        assert read_role(frame(cells)["c"][::-1], "time").tolist() == [2, 1, 0]
