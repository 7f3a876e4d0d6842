"""A cell is read by its value, whichever type or collation its column has in the database."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import glassfit as gf

EFFECT = np.array([1.0, 9.0, -4.0])
DAYS = pd.date_range("2024-01-01", periods=3, freq="MS")
INSTANTS = pd.date_range("2024-03-30 12:00", periods=3, tz="UTC")
HOURS = pd.to_timedelta([1, 9, 20], "h")

#: The spellings to train on; and the database's types, with the same three values in each.
VALUES = {
    "whole": (
        [[1, 2, 30], ["1", "2", "30"], ["01", "02", "30"], [1.0, 2.0, 30.0]],
        [
            ("INTEGER", ["1", "2", "30"]),
            ("REAL", ["1", "2", "30"]),
            ("DECIMAL(5, 2)", ["1", "2", "30"]),
            ("TEXT", ["01", " 2.0", "30"]),
        ],
    ),
    "fractions": (
        [
            [0.1, 0.25, 0.7],
            np.float32([0.1, 0.25, 0.7]),
            ["0.10", "0.25", "0.70"],
            [*map(Decimal, (".1", ".25", ".7"))],
        ],
        [(kind, ["0.1", "0.25", "0.7"]) for kind in ("REAL", "DOUBLE PRECISION", "DECIMAL(5, 3)")],
    ),
    "dates": (
        [DAYS, DAYS.date, DAYS.to_period("M"), DAYS.strftime("%Y-%m-%d")],
        [
            ("DATE", DAYS.strftime("%Y-%m-%d")),
            ("TIMESTAMP", DAYS.strftime("%Y-%m-%d %H:%M:%S")),
            ("TEXT", ["2024-01", "2024-02-01T00:00", " 2024-03-01 00:00:00.000 "]),
        ],
    ),
    "instants": (
        [INSTANTS, INSTANTS.tz_convert("Asia/Tokyo"), INSTANTS.strftime("%Y-%m-%dT%H:%M:%SZ")],
        [
            ("TIMESTAMPTZ", INSTANTS.astype(str)),
            ("TEXT", ["2024-03-30T12:00:00Z", "2024-03-31 08:30-0330", "2024-04-01 14:00:00.0+02"]),
            ("TEXT", ["2024-03-30 12:00:00 UTC", "2024-03-31T17:45+05:45", "2024-04-01 11:00:00 -0100"]),
        ],
    ),
    "times": (
        [[dt.time(1), dt.time(9), dt.time(20)], ["1:00", "9:00", "20:00"]],
        [("TIME", ["01:00:00", "09:00:00", "20:00:00"]), ("TEXT", ["1:00", "09:00:00.000", "20:00"])],
    ),
    "durations": (
        [HOURS * 3, pd.Series((HOURS * 3).to_pytimedelta(), dtype=object)],
        [
            ("INTERVAL", ["3 hours", "27 hours", "2 days 12 hours"]),
            ("TEXT", ["0 days 03:00:00", "1 day, 3:00:00", "60:00"]),
        ],
    ),
}


def fit(model, cells, y=EFFECT):
    return model.fit(pd.concat([pd.DataFrame({"c": cells})] * 2, ignore_index=True), np.tile(y, 2))


def tree(**settings):
    return gf.DecisionTreeRegressor(ccp_alpha=0, min_samples_leaf=1, **settings)


def load(database, declaration, texts):
    database.load_column(declaration, ["NULL" if text is None else f"'{text}'" for text in texts])


@pytest.mark.parametrize("kind", VALUES)
def test_a_value_is_found_in_every_type(database, kind):
    spellings, columns = VALUES[kind]
    models = [fit(tree(), spellings[0])]
    for cells in spellings:
        models += [fit(cls(categorical_features=["c"]), cells) for cls in (tree, gf.LinearRegression)]
    for model in models:
        if (database.dialect, kind) == ("sqlite", "durations"):
            with pytest.raises(ValueError, match="no type for the durations of `c`"):
                gf.to_sql(model)
            continue
        for declaration, texts in columns:
            load(database, declaration, texts)
            np.testing.assert_allclose(database.predict(model), EFFECT, err_msg=f"{declaration} {texts}")


@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
@pytest.mark.parametrize(
    ("labels", "texts"),
    [
        ([0, 1, 12], ["NA", "1_2", "12 kg", "true", "1e0", "0.5"]),
        (["1.1", "1.2", "2"], ["1.10", "1.1", "2.0", "2.1"]),
        (["1", "01", "1_0"], ["1", "01", "001", "10", "1_0"]),
        (["2024-01-01", "2024-02-01", "never"], ["2024-01", "NEVER", "2024-02-01T00:00Z", "2024", "soon"]),
        (["30 days", "8:30", "3 apples"], ["30 days", "08:30:00", "3 apples", "30", "3 pears"]),
        ([2**60, 2**60 + 1, 5], [str(2**60 + 1), str(2**60 + 2), "5"]),
        (["n\u00e9", "b", "c"], ["ne\u0301", "N\u00c9", "ne"]),
    ],
)
def test_text_finds_the_labels_that_it_finds_in_python(database, labels, texts):
    model = fit(gf.LinearRegression(categorical_features=["c"]), labels)
    load(database, "TEXT", texts)
    np.testing.assert_allclose(database.predict(model), model.predict(pd.DataFrame({"c": texts})))


def test_a_columns_collation_does_not_merge_labels(database):
    collations = {"sqlite": ["NOCASE", "RTRIM"], "duckdb": ["NOCASE", "NOACCENT"], "postgres": ["loose"]}
    if database.dialect == "postgres":
        database.connection.execute(
            "CREATE COLLATION IF NOT EXISTS loose "
            "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
        )
    labels, y = ["a", "A", "a ", "e", "é"], np.array([1.0, 5, 9, 2, 7])
    for collation in collations[database.dialect]:
        load(database, f"TEXT COLLATE {collation}", labels)
        for model in (gf.LinearRegression(), tree()):
            np.testing.assert_allclose(database.predict(fit(model, labels, y)), y)


@pytest.mark.parametrize("cells", [[0, 1], [0.0, 1.0], [False, True], ["0", "1"], ["False", "True"]])
@pytest.mark.parametrize("marks", [None, ["c"]])
def test_booleans_are_0_and_1(database, cells, marks):
    model = fit(gf.LinearRegression(categorical_features=marks), cells, EFFECT[:2])
    for declaration, literals in (("BOOLEAN", ["FALSE", "TRUE", "NULL"]), ("INTEGER", [0, 1, "NULL"])):
        database.load_column(declaration, literals)
        np.testing.assert_allclose(database.predict(model), [1, 9, np.nan])


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        ([1.0, 2.0, 3.0], ["NA", "n/a", "1,5", "3 kg"]),
        (DAYS, ["NA", "1704067200", "01/02/2024", "2024-01-01T10:00+01:00"]),
        (INSTANTS, ["NA", "2024-03-31 12:00:00", "2024-03-31"]),
        (VALUES["times"][0][0], ["NA", "8", "8:30 PM", "08:30:00+01"]),
    ],
)
def test_a_cell_that_the_model_would_refuse_gives_no_number(database, cells, texts):
    load(database, "TEXT", texts)
    for model in (fit(tree(), cells), fit(gf.LinearRegression(missing="indicator"), cells)):
        for text in texts:
            with pytest.raises(ValueError, match="'c'"):
                model.predict({"c": text})
        if isinstance(cells[0], float) and database.dialect != "sqlite":
            with pytest.raises(Exception, match="NA"):
                database.predict(model)
        else:
            assert np.isnan(database.predict(model)).all()


@pytest.mark.parametrize("kind", ["dates", "instants", "times"])
def test_a_time_that_is_null_or_empty_is_missing(database, kind):
    model = fit(gf.LinearRegression(missing="indicator"), [*VALUES[kind][0][0], None], [*EFFECT, 20])
    load(database, "TEXT", [None, ""])
    np.testing.assert_allclose(database.predict(model), [20, 20])
