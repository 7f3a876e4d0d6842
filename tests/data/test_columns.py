"""What the input layer makes of each kind of column."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from glassfit import DataWarning, _core
from glassfit.data.codings import Dates, Durations, LeftOut, Levels, Numbers
from glassfit.data.training import read_training_data

LOTS = tuple(f"lot {k}" for k in range(400))


def read(X, **options):
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    return read_training_data(X, np.arange(n_rows), has_classes=False, runner=_core.Runner(), **options)


def read_column(cells, **options):
    data = read(pd.DataFrame({"c": cells}), **options)
    return data.schema.coding(0), data.table.column(0)


@pytest.mark.parametrize(
    "cells",
    [
        np.array([1, np.nan, 3], dtype=">f4"),
        np.array([1, np.nan, 3], dtype=np.float16),
        pd.array([1, None, 3], dtype="Int64"),
        pd.array([1, None, 3], dtype="int32[pyarrow]"),
        pd.Series([1, None, 3.0], dtype=object),
        pd.Series([1, pd.NA, 3], dtype=object),
        [decimal.Decimal(1), None, decimal.Decimal(3)],
        pd.arrays.SparseArray([1, np.nan, 3]),
    ],
)
def test_numbers(cells):
    coding, values = read_column(cells)
    assert coding == Numbers()
    np.testing.assert_array_equal(values, [1, np.nan, 3])


@pytest.mark.parametrize(
    ("cells", "labels", "codes"),
    [
        (["10", "01", None, "02"], ("01", "02", "10"), [2, 0, np.nan, 1]),
        (["a", "A", "a ", "a"], ("A", "a", "a "), [1, 0, 2, 1]),
        (pd.array([True, None, False], dtype="boolean"), (False, True), [1, np.nan, 0]),
        (pd.Categorical(["z", "b"], categories=["unused", "z", "b"]), ("z", "b"), [0, 1]),
        (pd.Categorical([3, 1, 3]), (1, 3), [1, 0, 1]),
        (pd.Categorical([1, None, 3], categories=[3, 2, 1]), (3, 1), [1, np.nan, 0]),
        (pd.Categorical(LOTS[::-1], categories=["unused", *LOTS]), LOTS, range(399, -1, -1)),
        (pd.cut([1, 15, 1], [0, 2, 20]), ("(0, 2]", "(2, 20]"), [0, 1, 0]),
        (["1", "2", "3", "4+"] * 5, ("1", "2", "3", "4+"), [0, 1, 2, 3] * 5),
        (pd.Series([2, "other", 1], dtype=object), (1, 2, "other"), [1, 2, 0]),
    ],
)
def test_levels(cells, labels, codes):
    coding, values = read_column(cells)
    assert coding.labels == labels
    np.testing.assert_array_equal(values, codes)


@pytest.mark.parametrize(
    "X",
    [
        pl.DataFrame({"c": pl.Series(["low", None, "high"], dtype=pl.Enum(["low", "high"]))}),
        pa.table({"c": pa.DictionaryArray.from_arrays(pa.array([0, None, 1]), ["low", "high"])}),
    ],
)
def test_declared_order_and_nulls_beyond_pandas(X):
    data = read(X)
    assert data.schema.coding(0).labels == ("low", "high")
    np.testing.assert_array_equal(data.table.column(0), [0, np.nan, 1])


@pytest.mark.parametrize("last", [2**60 + 2, None])
def test_polars_integers_stay_apart_as_labels(last):
    X = pl.DataFrame({"c": [2**60 + 1, 2**60 + 2, last]})
    assert read(X, categorical_features=["c"]).schema.coding(0).labels == (2**60 + 1, 2**60 + 2)


def test_polars_categoricals_are_sorted():
    X = pl.DataFrame({"c": pl.Series(["z", "b"], dtype=pl.Categorical)})
    assert read(X).schema.coding(0).labels == ("b", "z")


@pytest.mark.parametrize("marks", [["b"], "b", [1], [False, True]])
def test_categorical_features_by_name_position_or_flag(marks):
    schema = read(pd.DataFrame({"a": [1, 2, 3], "b": [7, 5, 7]}), categorical_features=marks).schema
    assert list(schema.codings) == [1]
    assert schema.coding(1).labels == (5, 7)
    np.testing.assert_array_equal(schema.encode(pd.DataFrame({"a": [0], "b": [7.0]})).column(1), [1])


@pytest.mark.parametrize(
    "cells",
    [
        pd.to_datetime(["1970-01-03", None]).as_unit("s"),
        pd.to_datetime(["1970-01-03", None]).as_unit("ns"),
        pd.to_datetime(["1970-01-03 01:00", None]).tz_localize("Europe/Berlin"),
        [datetime.date(1970, 1, 3), None],
        pd.array([datetime.date(1970, 1, 3), None], dtype="date32[pyarrow]"),
        pd.PeriodIndex(["1970-01-03", None], freq="D"),
    ],
)
def test_dates_are_days(cells):
    coding, values = read_column(cells)
    assert isinstance(coding, Dates)
    np.testing.assert_array_equal(values, [2, np.nan])
    assert str(coding.decode(values)[0]).startswith("1970-01-03")


def test_durations_are_days():
    coding, values = read_column(pd.to_timedelta(["36h", None]))
    assert coding == Durations()
    np.testing.assert_array_equal(values, [1.5, np.nan])


def test_dates_as_text_are_dates():
    days = pd.date_range("2024-02-20", periods=12)
    data = read(pd.DataFrame({"c": days.strftime("%Y-%m-%d")}))
    np.testing.assert_array_equal(data.table.column(0), read_column(days)[1])
    assert data.schema.show(0, data.table.column(0)[9]) == "2024-02-29"


def test_the_same_instant_in_another_zone_is_the_same_number():
    X = pd.DataFrame({"c": pd.date_range("2024-01-01", periods=3, tz="Asia/Tokyo")})
    data = read(X)
    in_utc = X.assign(c=X["c"].dt.tz_convert("UTC"))
    np.testing.assert_array_equal(data.schema.encode(in_utc).column(0), data.table.column(0))
    with pytest.raises(ValueError, match="'c' had the time zone Asia/Tokyo"):
        data.schema.encode(X.assign(c=X["c"].dt.tz_localize(None)))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (
            [*map(str, np.linspace(1, 2, 9)), "n/a", "?"],
            r"'c' holds numbers and also the text '\?' and 'n/a'",
        ),
        ([*map(str, range(20, 60)), "unknown"], "also the text 'unknown'"),
        (pd.Series([*np.linspace(1, 2, 9), "failed"], dtype=object), "also the text 'failed'"),
        ([*map(str, np.linspace(1, 2, 9)), "09", "n/a"], "also the text 'n/a'"),
        ([*(f"2024-{month:02}" for month in range(1, 13)), "unknown"], "dates and also the text 'unknown'"),
        ([f"{k},5" for k in range(1, 15)], "numbers written as text, such as '1,5'"),
    ],
)
def test_measurements_as_text_are_refused_unless_marked(cells, message):
    with pytest.raises(ValueError, match=message):
        read_column(cells)
    assert isinstance(read_column(cells, categorical_features=["c"])[0], Levels)


def test_a_scale_of_numbers_and_usual_words_is_labels():
    numbers = ["0", "0.5", "1", "2", "3", "5"] * 20
    assert len(read_column(numbers + ["some"] * 40)[0].labels) == 7
    for stray in (["some"] * 2, ["n/a"] * 40, ["NULL"] * 40):
        with pytest.raises(ValueError, match="holds numbers and also the text"):
            read_column(numbers + stray)


def test_identifiers_are_left_out_but_counted_groups_are_not():
    X = pd.DataFrame({"x": range(12), "name": list("abcdefghijkl")})
    with pytest.warns(DataWarning, match="'name' was left out"):
        assert read(X).schema.coding(1) == LeftOut()
    assert isinstance(read(X, sample_weight=np.full(12, 3), weight_type="frequency").schema.coding(1), Levels)


def test_a_label_like_two_known_ones_is_unknown():
    schema = read(pd.DataFrame({"c": ["ab", "AB", "x"]})).schema
    with pytest.warns(DataWarning, match="new labels.*'Ab'"):
        np.testing.assert_array_equal(schema.encode(pd.DataFrame({"c": ["Ab", "AB"]})).column(0), [np.nan, 0])


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ({"a": ["1", "many"], "d": ["2024-01-01"] * 2}, ValueError, "'a' must hold numbers.*'many'"),
        ({"a": [1], "d": [5]}, TypeError, "'d' must hold dates"),
        ({"a": [1], "d": ["01/02/2024"]}, ValueError, "'d' must hold dates.*holds '01/02/2024'"),
        ({"a": pd.to_datetime(["2024-01-01"]), "d": ["2024-01-01"]}, TypeError, "'a' must hold real numbers"),
        ({"A": [1], "d": ["2024-01-01"]}, ValueError, "lacks 1 column.*'a'.*Is it 'A'"),
    ],
)
def test_a_changed_column_is_named_at_prediction(given, error, message):
    schema = read(pd.DataFrame({"a": [1.0, 2.0], "d": pd.date_range("2024", periods=2)})).schema
    with pytest.raises(error, match=message):
        schema.encode(pd.DataFrame(given))


def test_numbered_columns_are_matched_by_their_number():
    X = pd.DataFrame(np.arange(6.0).reshape(3, 2))
    np.testing.assert_array_equal(read(X).schema.encode(X[[1, 0]]).column(0), X[0])


@pytest.mark.parametrize(
    "wrap", [np.asarray, np.asfortranarray, lambda X: X[::2, 1:], lambda X: X.astype("f4")]
)
@pytest.mark.parametrize("framed", [False, True])
def test_numbers_are_not_copied(wrap, framed):
    X = wrap(np.arange(12.0).reshape(4, 3))
    table = read(pd.DataFrame(X, copy=False) if framed else X).table
    X[1, 1] = -5
    assert table.column(1)[1] == -5


def test_repeated_sparse_cells_add_up_and_the_matrix_is_untouched():
    X = sparse.csc_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(3, 1))
    np.testing.assert_array_equal(read(X).table.column(0), [2, 0, 5])
    assert X.nnz == 3


def test_masked_cells_are_missing():
    X = np.ma.masked_equal([[1], [-9], [3]], -9)
    np.testing.assert_array_equal(read(X).table.column(0), [1, np.nan, 3])


def test_lists_keep_their_numbers_beside_text():
    assert list(read([[1.5, "a"], [2.5, "b"]]).schema.codings) == [1]


def test_repeated_names_are_refused():
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        read(pd.DataFrame([[1, 2]], columns=["a", "a"]))
