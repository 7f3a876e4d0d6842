import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import glassfit as gf


@pytest.mark.parametrize("weight", [None, "copies", "trust"])
@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.Ridge(30)], ids=repr)
def test_batches_give_the_fit_to_all_rows(model, weight, fleet, assert_same):
    X, y, weights = fleet[0], fleet[1]["cost"], fleet[1].get(weight)
    model = clone(model).set_params(missing="indicator")
    growing = clone(model)
    for rows in np.split(np.arange(len(X)), [200, 900, 1200]):
        growing.partial_fit(X.iloc[rows], y[rows], None if weights is None else weights[rows])
        growing = pickle.loads(pickle.dumps(growing))
    assert_same(growing, model.fit(X, y, weights))


def test_one_row_at_a_time(rng):
    X, y, model = rng.normal(size=(30, 4)), rng.normal(size=30), gf.Ridge(2)
    for row in range(30):
        model.partial_fit(X[[row]], y[[row]])
    np.testing.assert_allclose(model.coef_, gf.Ridge(2).fit(X, y).coef_)


def test_a_batch_of_no_weight_is_no_rows(rng, assert_same):
    X, y, weights = rng.normal(size=(60, 2)), rng.normal(size=60), np.repeat([1, 0], 30)
    model = gf.LinearRegression().partial_fit(X[:30], y[:30]).partial_fit(X[30:], y[30:], weights[30:])
    assert_same(model, gf.LinearRegression().fit(X, y, weights))


def test_a_refused_batch_changes_nothing(rng):
    X, y = rng.normal(size=(60, 2)), rng.normal(size=60)
    model = gf.LinearRegression().partial_fit(X[:30], y[:30])
    with pytest.raises(ValueError, match="missing values"):
        model.partial_fit([[np.nan, 1.0]], [1.0])
    np.testing.assert_allclose(model.partial_fit(X[30:], y[30:]).coef_, gf.LinearRegression().fit(X, y).coef_)


def test_it_continues_from_fit_large_and_says_that_it_cannot_from_fit(fleet, write, assert_same):
    X, y, model = fleet[0], fleet[1]["cost"], gf.LinearRegression(missing="indicator")
    large = gf.fit_large(model, write(X.join(y)[:900]), "cost")
    assert_same(large.partial_fit(X[900:], y[900:]), model.fit(X, y))
    with pytest.warns(gf.DataWarning, match="starts anew"):
        assert model.partial_fit(X[900:], y[900:]).n_training_rows_ == 600


@pytest.mark.parametrize("dtype", [None, object, "string", float, "category"])
@pytest.mark.parametrize("column", ["site", "worn", "day", "load"])
def test_a_column_without_values_at_first_learns_its_kind_later(column, dtype, fleet, assert_same):
    X, y, model = fleet[0][["noise", column]], fleet[1]["cost"], gf.LinearRegression(missing="indicator")
    growing, empty = clone(model), pd.Series([None] * 100, dtype=dtype)
    growing.partial_fit(X[:100].assign(**{column: empty}), y[:100])
    growing.partial_fit(X[100:800], y[100:800]).partial_fit(X[800:], y[800:])
    whole = X.assign(**{column: X[column][100:]})
    assert_same(growing, model.fit(whole, y))


@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.Ridge(30)], ids=repr)
def test_weights_are_relative_to_those_of_all_batches(model, fleet):
    X, y = fleet[0][["noise", "grade"]], fleet[1]["cost"]
    weights = np.repeat([100, 60, 70], 500)
    growing = clone(model).partial_fit(X[:500].assign(w=100), y[:500], "w")
    growing.partial_fit(X[500:1000].assign(w=60), y[500:1000]).partial_fit(X[1000:], y[1000:], weights[1000:])
    expected = model.fit(X, y, weights / 3).summary()
    pd.testing.assert_frame_equal(growing.summary().table, expected.table)
    assert growing.summary().stats["n"] == 1500


def test_frequency_weights_are_copies(fleet):
    X, y, copies = fleet[0][["noise", "grade"]], fleet[1]["cost"], fleet[1]["copies"]
    growing, rows = gf.LinearRegression(weight_type="frequency"), X.index.repeat(copies)
    growing.partial_fit(X[:500], y[:500], copies[:500]).partial_fit(X[500:], y[500:], copies[500:])
    pd.testing.assert_frame_equal(
        growing.summary().table, gf.LinearRegression().fit(X.loc[rows], y[rows]).summary().table
    )


def test_text_that_turns_out_to_be_dates_is_refused(rng):
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30).repeat(4).strftime("%Y-%m-%d")})
    y, model = rng.normal(size=120), gf.Ridge()
    with pytest.raises(ValueError, match="'day' holds dates"):
        model.partial_fit(X[:8], y[:8]).partial_fit(X[8:], y[8:])
    model = gf.Ridge(categorical_features=["day"]).partial_fit(X[:8], y[:8]).partial_fit(X[8:], y[8:])
    assert len(model.coef_) == 29
