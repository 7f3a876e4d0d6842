"""A row is read by shorter ways than a long table. They must agree."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import glassfit as gf
from glassfit import _core


@pytest.fixture
def frame(rng):
    n_rows = 2500
    numbers = {f"x{j}": rng.normal(size=n_rows) for j in range(7)}
    counts = {f"n{j}": rng.integers(5, size=n_rows) for j in range(7)}
    others = {
        "narrow": rng.random(n_rows, dtype=np.float32),
        "text": rng.choice(["a", "b", "c"], n_rows),
        "flag": rng.random(n_rows) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=n_rows), "D"),
    }
    frame = pd.DataFrame(numbers | counts | others).sample(frac=1, axis="columns", random_state=0)
    return frame.assign(x0=frame["x0"].mask(rng.random(n_rows) < 0.5))


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: rows.iloc[:, ::-1].assign(extra="ignored"),
        lambda rows: rows.iloc[0],
        lambda rows: rows.iloc[0].to_dict(),
        pl.from_pandas,
        lambda rows: pl.from_pandas(rows).to_dicts(),
        lambda rows: {name: column.to_numpy()[0] for name, column in rows.items()},
    ],
    ids=["frame", "reordered", "series", "dict", "polars", "records", "numpy scalars"],
)
def test_a_row_in_any_form_is_encoded_as_in_its_table(frame, form):
    schema = gf.NullRegressor(categorical_features=["n3"]).fit(frame, np.arange(len(frame))).schema_
    whole = schema.decode(schema.encode(frame))
    for row in range(6):
        alone = schema.decode(schema.encode(form(frame.iloc[[row]])))
        pd.testing.assert_frame_equal(alone, whole.iloc[[row]].reset_index(drop=True), check_exact=True)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda X: X.astype("f4"),
        lambda X: X.astype(">f8"),
        lambda X: X.astype(int),
        lambda X: X[::-1].copy()[::-1],
        lambda X: np.ma.masked_equal(X, -1),
    ],
)
def test_an_array_is_read_in_place_only_as_what_it_is(form):
    X = np.array([[1.0, 2.0, -1.0], [4.0, 5.0, 6.0]])
    table = gf.NullRegressor().fit(X, [0, 1]).schema_.encode(form(X))
    np.testing.assert_array_equal(table.column(2), np.ma.filled(form(X).astype(float), np.nan)[:, 2])


def test_a_dict_is_predicted_as_in_its_table_with_gaps_and_many_levels(rng):
    labels = rng.choice(np.array([None, *(f"site {k}" for k in range(150))]), 3000)
    X = pd.DataFrame({"site": labels, "kind": rng.choice(["a", "b", "c"], 3000), "x": rng.normal(size=3000)})
    y = np.sin(pd.factorize(labels)[0]) + X["x"] * (X["kind"] == "b")
    model = gf.GradientBoostingRegressor(n_estimators=40, early_stopping=False).fit(X, y)
    alone = [model.predict(row)[0] for row in X[:600].to_dict("records")]
    np.testing.assert_array_equal(alone, model.predict(X[:600]))
    with pytest.raises(ValueError, match="lacks 1 column"):
        model.predict({"kind": "a", "x": 0.0})
    with pytest.warns(gf.DataWarning, match="missing values in 'x'"):
        model.predict({"site": None, "kind": "a", "x": None})


def test_cells_may_be_missing_only_where_that_is_allowed():
    def passes(row):
        return _core.Table.in_place(np.array([row]), 2).all_finite(_core.Runner(), np.array([0, 3]))

    assert passes([1.0, np.nan])
    assert not any(map(passes, [[np.nan, 1.0], [1.0, np.inf], [-np.inf, np.nan]]))
