"""Each expression is run in real databases, and must give what the model gives."""

import dataclasses
import functools
import sqlite3

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from glassfit.analysis.export.sql_dialects import DIALECTS
from glassfit.base.families import LINKS
from glassfit.models.null import NullClassifier, NullRegressor

pytestmark = pytest.mark.filterwarnings("ignore::glassfit.DataWarning")

DOSE, CITY = 'dose "mg", `day`', "R&D <5'); DROP TABLE cases; --"
CITIES = ["O'Hare", "back\\slash", "Zürich", "yes", "Yes", "", "100%"]


def table(seed, n):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            DOSE: rng.normal(size=n),
            "order": pd.array(rng.integers(0, 9, n), "Int64"),
            CITY: rng.choice(CITIES, n),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L"], ordered=True),
            "true": pd.array(rng.random(n) < 0.5, "boolean"),
            "lot": pd.Categorical(rng.integers(1, 4, n)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 10**13, n), "us"),
            "id": [f"case-{seed}-{k}" for k in range(n)],
        }
    )
    signal = frame[DOSE] * (1 + 2 * frame["true"]) + frame["order"] / 3 + frame[CITY].map(CITIES.index) % 3
    signal += frame["size"].cat.codes - frame["lot"].cat.codes + frame["day"].dt.month / 2
    for name in (DOSE, CITY, "true", "day"):
        gaps = rng.random(n) < 0.1
        frame[name], signal = frame[name].mask(gaps), signal + gaps
    return frame, signal.to_numpy(float) + rng.normal(size=n)


X, SIGNAL = table(0, 400)
TARGETS = {
    "number": SIGNAL,
    "count": np.random.default_rng(0).poisson(np.exp(SIGNAL / 5)),
    "two": np.where(np.median(SIGNAL) < SIGNAL, "high", "low"),
    "three": np.digitize(SIGNAL, np.quantile(SIGNAL, [0.33, 0.67])),
}
MODELS = {
    "null": (NullRegressor(), "number"),
    "null classes": (NullClassifier(), "three"),
    "linear": (gf.LinearRegression(missing="indicator"), "number"),
    "lasso": (gf.Lasso(0.2, missing="indicator"), "number"),
    "components": (gf.PrincipalComponentRegression(3, missing="indicator"), "number"),
    "stepwise": (gf.StepwiseSelector(gf.LinearRegression(missing="indicator"), criterion="bic"), "number"),
    "poisson": (gf.PoissonRegression(missing="indicator"), "count"),
    "logistic": (gf.LogisticRegression(missing="indicator", pos_label="high"), "two"),
    "multinomial": (gf.LogisticRegression(missing="indicator"), "three"),
    "discriminant": (gf.LinearDiscriminantAnalysis(missing="indicator"), "three"),
    "tree": (gf.DecisionTreeRegressor(ccp_alpha=0), "number"),
    "tree two": (gf.DecisionTreeClassifier(ccp_alpha=0, min_samples_leaf=5, pos_label="high"), "two"),
    "optimal": (gf.OptimalTreeClassifier(max_depth=2), "two"),
    "forest": (gf.RandomForestClassifier(n_estimators=4, max_depth=5), "three"),
    "boosting": (gf.GradientBoostingRegressor("poisson", n_estimators=10, early_stopping=False), "count"),
    "boosting two": (gf.GradientBoostingClassifier(n_estimators=10, early_stopping=False), "two"),
    "boosting three": (gf.GradientBoostingClassifier(n_estimators=4, early_stopping=False), "three"),
    "additive": (gf.AdditiveRegressor(interactions=3), "number"),
    "additive tweedie": (gf.AdditiveRegressor(loss="tweedie", power=1.5), "count"),
    "additive three": (gf.AdditiveClassifier(), "three"),
}


@functools.cache
def fitted(name):
    model, target = MODELS[name]
    return model.fit(X, TARGETS[target])


def new_rows():
    """With labels that are new or respelt, and gaps where training had none."""
    frame = pd.concat([table(1, 60)[0], X[:20]], ignore_index=True).drop(columns="id")
    frame = frame.astype({"size": object, "lot": "Int64"})
    frame.loc[:9, CITY] = [
        "Bern",
        " o'hare\t",
        "ZÜRICH",
        "YES",
        "Yes ",
        "Yes",
        " ",
        "BACK\\SLASH",
        "100",
        "%",
    ]
    frame.loc[10:13, "size"] = ["XL", "m", None, " S"]
    frame.loc[14:15, "lot"] = [7, None]
    frame.loc[16, "order"] = None
    return frame


def assert_agrees(database, model, rows, label=None):
    if hasattr(model, "classes_"):
        wanted = model.classes_[model._positive] if label is None else label
        expected = model.predict_proba(rows)[:, model.classes_.tolist().index(wanted)]
    else:
        expected = model.predict(rows)
    # Sums are taken in another order, and a date's term is large beside the result.
    np.testing.assert_allclose(database.predict(model, label=label), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_agrees_on_awkward_rows(database, name):
    model, rows = fitted(name), new_rows()
    database.load(rows)
    for label in {"two": [None, "low"], "three": [0, 2]}.get(MODELS[name][1], [None]):
        assert_agrees(database, model, rows, label)


@pytest.mark.parametrize("slope", [0, 5])
def test_selection_keeps_the_positions_of_columns_without_names(database, rng, slope):
    cells = rng.normal(size=(200, 3))
    model = gf.StepwiseSelector(criterion="bic").fit(cells, slope * cells[:, 2] + rng.normal(size=200))
    assert model.get_support().tolist() == [False, False, bool(slope)]
    database.load(pd.DataFrame(cells[:5]).add_prefix("x"))
    assert_agrees(database, model, cells[:5])


def test_literals_have_the_same_bits(database, rng):
    values = [
        0.0,
        0.1,
        1e22,
        1e23,
        2.0**-40,
        *(rng.normal(size=1500) * 10.0 ** rng.integers(-140, 140, 1500)),
    ]
    literals = ", ".join(map(DIALECTS[database.dialect].literal, values))
    assert list(database.connection.execute(f"SELECT {literals}").fetchone()) == values


MICROSECONDS = pd.to_timedelta(np.arange(40), "us")
NEIGHBOURS = {
    "floats": 0.1 + np.arange(40) * np.spacing(0.1),
    "tiny": 1e-100 * np.arange(40),
    "integers": 2**52 + np.arange(40),
    "instants": pd.Timestamp("2024-03-31 00:59:59.99998") + MICROSECONDS,
    "before 1970": pd.Timestamp("1969-12-31 23:59:59.99998") + MICROSECONDS,
    "zoned": pd.Timestamp("2024-03-31 01:59:59.99998", tz="Europe/Paris") + MICROSECONDS,
    "durations": pd.Timedelta(days=3) + MICROSECONDS,
}


@pytest.mark.parametrize("kind", NEIGHBOURS)
def test_neighbouring_values_fall_on_their_own_sides(database, kind):
    rows, y = pd.DataFrame({"x": NEIGHBOURS[kind]}), np.arange(40.0)
    model = gf.DecisionTreeRegressor(ccp_alpha=0).fit(rows, y)
    if (database.dialect, kind) == ("sqlite", "durations"):
        with pytest.raises(ValueError, match="no type for the durations"):
            gf.to_sql(model)
    else:
        database.load(rows)
        np.testing.assert_array_equal(database.predict(model), y)


def test_a_tree_1500_deep(database):
    rows, y = pd.DataFrame({"x": np.arange(1500)}), np.arange(1500) % 2
    model = gf.DecisionTreeClassifier(ccp_alpha=0).fit(rows, y)
    assert model.get_depth() > 1000
    database.load(rows[::7])
    np.testing.assert_array_equal(database.predict(model), y[::7])


def test_thousands_of_trees(database):
    model = gf.GradientBoostingRegressor(n_estimators=2500, max_depth=1, early_stopping=False)
    model.fit(X[[DOSE, "order"]], SIGNAL)
    assert model.ensemble_.n_trees == 2500
    database.load(X[:20])
    assert_agrees(database, model, X[:20])


def test_a_bushy_tree_leaves_sqlite_room_for_the_query_around_it():
    sqlite = DIALECTS["sqlite"]

    def bush(low, high):
        if (middle := (low + high) // 2) == low:
            return str(low)
        return sqlite.fork(f"x < {middle}", bush(low, middle), bush(middle, high))

    query = f"SELECT {'(' * 40}{sqlite.decision(bush(0, 2**13))}{')' * 40} FROM (SELECT ? AS x)"
    connection = sqlite3.connect(":memory:")
    assert all(connection.execute(query, [x]).fetchone() == (x,) for x in range(0, 2**13, 7))
    connection.close()


def test_extreme_scores_neither_overflow_nor_lose_a_null(database, rng):
    x = rng.normal(size=200)
    model = gf.LogisticRegression().fit(pd.DataFrame({"x": x}), x + rng.normal(size=200) > 0)
    database.load(pd.DataFrame({"x": [-1e6, 1e6, np.nan]}))
    np.testing.assert_allclose(database.predict(model), [0, 1, np.nan], atol=1e-300)


@pytest.mark.parametrize("link", LINKS)
def test_every_link_keeps_its_digits_in_the_tails(database, link):
    rows = pd.DataFrame({"x": np.linspace(-30, 30, 122)})
    model = gf.LinearRegression().fit(rows, rows["x"])
    model.predictor_ = dataclasses.replace(model.predictor_, link=link)
    database.load(rows)
    np.testing.assert_allclose(database.predict(model), model.predict(rows), rtol=1e-11)
    database.load(pd.DataFrame({"x": [np.nan]}))
    assert np.isnan(database.predict(model)).all()


@pytest.mark.parametrize("wrap", [lambda model: model, gf.Conformal], ids=["alone", "conformal"])
def test_the_exposure_is_the_column_that_the_fit_named(database, rng, wrap):
    rows = pd.DataFrame({"x": rng.normal(size=100), "hours": rng.uniform(1, 9, 100)})
    model = wrap(gf.PoissonRegression()).fit(rows, rng.poisson(rows["hours"]), exposure="hours")
    rows = rows[:4].assign(hours=[0, 1, 2.5, 7], days=[1, 2, 3, -1])
    database.load(rows)
    assert_agrees(database, model, rows)
    expected = [*model.predict(rows[:3], exposure="days"), np.nan]
    np.testing.assert_allclose(database.predict(model, exposure="days"), expected)


@pytest.mark.parametrize(
    ("family", "link", "roles"),
    [
        ("binomial", "cloglog", {"trials": "shots", "exposure": "hours", "offset": "known"}),
        ("binomial", "probit", {"trials": "shots", "offset": "known"}),
        ("gamma", "inverse", {"offset": "known"}),
        ("negative_binomial", "log", {"exposure": "hours", "offset": "known"}),
    ],
)
def test_a_family_with_its_roles(database, rng, family, link, roles):
    columns = {
        "x": rng.random(100),
        "hours": rng.uniform(1, 2, 100),
        "known": rng.random(100) / 50,
        "shots": 30,
    }
    rows = pd.DataFrame(columns)[["x", *roles.values()]]
    model = gf.GeneralizedLinearRegression(family, link).fit(rows, rng.integers(1, 25, 100), **roles)
    database.load(rows)
    assert_agrees(database, model, rows)


def test_an_arrays_columns_keep_their_numbers_beside_a_role(database, rng):
    cells = rng.uniform(1, 2, size=(100, 3))
    model = gf.PoissonRegression().fit(cells, rng.poisson(5, 100), exposure="x0")
    database.load(pd.DataFrame(cells).add_prefix("x"))
    assert_agrees(database, model, cells)


def test_what_a_database_holds_for_no_number_is_missing(database):
    model = gf.LinearRegression(missing="indicator").fit(pd.DataFrame({"x": [1, 2, 4, None]}), [1, 2, 4, 9])
    database.load(pd.DataFrame({"x": [1.0]}))
    database.connection.execute("UPDATE cases SET x = " + ("''" if database.dialect == "sqlite" else "'NaN'"))
    np.testing.assert_allclose(database.predict(model), [9])


def test_an_absent_column_is_an_error(database):
    database.load(pd.DataFrame({"x": [1.0]}))
    with pytest.raises(Exception, match="absent"):
        database.predict(gf.LinearRegression().fit(pd.DataFrame({"absent": [1, 2, 4]}), [1, 2, 3]))


def test_what_cannot_be_written_is_refused():
    with pytest.raises(ValueError, match="postgres"):
        gf.to_sql(fitted("linear"), "postgresql")
    with pytest.raises(ValueError, match="Pass label to say"):
        gf.to_sql(fitted("multinomial"))
    with pytest.raises(ValueError, match="Did you mean 'high'"):
        gf.to_sql(fitted("logistic"), label="hihg")
    with pytest.raises(ValueError, match="label is for classifiers"):
        gf.to_sql(fitted("linear"), label=1)
    with pytest.raises(ValueError, match="'a' and 'A'"):
        gf.to_sql(gf.Ridge().fit(pd.DataFrame({"a": [1, 2, 4], "A": [2, 1, 0]}), [1, 2, 3]))
    with pytest.raises(TypeError, match="MLPRegressor"):
        gf.to_sql(gf.MLPRegressor(early_stopping=True).fit(X[["order"]], SIGNAL))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_mixed_model_reads_its_groups(database, family):
    rng, row = np.random.default_rng(0), np.arange(120)
    table = pd.DataFrame(
        {"x": rng.uniform(1, 3, 120), "unit": row // 10, "side": np.array(["l", "r's"])[row % 2]}
    )
    table["y"] = rng.poisson(np.exp(2 + np.sin(row // 10) * table["x"] / 2 + np.cos(row // 10) * (row % 2)))
    formula = "y ~ x + (log(x) | unit) + (1 | unit:side) + (1 | serial)"
    formula = formula if family == "poisson" else "y ~ 1 + (0 + x + side | unit)"
    model = gf.MixedRegression(formula=formula, family=family).fit(table.assign(serial=row))
    new = table.assign(unit=(table["unit"] + 3).mask(row % 7 == 0))
    database.load(new)
    np.testing.assert_allclose(database.predict(model), model.predict(new), 1e-10)
