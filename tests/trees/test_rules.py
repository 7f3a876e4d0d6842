"""Printed rules route rows exactly as the model does."""

import warnings

import numpy as np
import pandas as pd
import pytest

import glassfit as gf

N = 60


def assert_routes(model, X, **options):
    with warnings.catch_warnings(action="ignore", category=gf.DataWarning):
        leaves = model.apply(X)
    for leaf, conditions in model.rules(**options)["conditions"].items():
        assert X.query(conditions).index.tolist() == X.index[leaves == leaf].tolist(), conditions


def columns():
    rng = np.random.default_rng(0)
    whole, words = (
        pd.Series(rng.integers(0, 30, N)),
        pd.Series(rng.choice(["it's", 'a "b"', "`", "\\", "#&|", "x\ny"], N)),
    )
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(whole, "D")
    return {
        "numbers": pd.Series(rng.normal(size=N) * 1e-7),
        "32 bits": (whole / 10).astype(np.float32),
        "nullable": whole.astype("Int64"),
        "text": words,
        "nullable text": words.astype("string"),
        "flags": (whole > 9).astype("boolean"),
        "numbered levels": (whole % 5).astype("category"),
        "ordered": words.astype(pd.CategoricalDtype(words.unique(), ordered=True)),
        "intervals": pd.cut(whole, [-1, 5, 10, 20, 30]),
        "dates": days,
        "instants": pd.Series(pd.to_datetime(rng.integers(0, 10**15, N), unit="us")),
        "zoned": days.dt.tz_localize("Europe/Paris"),
        "date objects": days.dt.date,
        "dates as text": days.dt.strftime("%Y-%m-%d"),
        "periods": days.dt.to_period("W"),
        "durations": days - days[0],
    }


@pytest.mark.parametrize("kind", columns())
@pytest.mark.parametrize("gaps", [False, True])
def test_every_kind_of_column(kind, gaps, rng):
    full = pd.DataFrame({"cell": columns()[kind], "other": np.arange(N) % 2})
    gappy = full.assign(cell=full["cell"].mask(np.arange(N) % 7 == 0))
    X = gappy if gaps else full
    model = gf.DecisionTreeRegressor(ccp_alpha=0, max_leaf_nodes=6).fit(X, rng.normal(size=N))
    assert model.feature_importances_[0] > 0
    assert_routes(model, full if gaps else gappy)
    assert_routes(model, X, complete=False)


IS_OLD_PANDAS, NEED_PANDAS_3 = pd.__version__.startswith("2."), ["a`b", "it's", 'a "b', "# sold", 7]


@pytest.mark.parametrize(
    "name",
    ["R&D <5", "dose [mg], day", "$x$", "</script>", "=1+1", "class"] + NEED_PANDAS_3 * (not IS_OLD_PANDAS),
)
def test_any_name(name, rng):
    X = pd.DataFrame({name: rng.normal(size=N), "label": rng.choice(["a", "b"], N)})
    assert_routes(gf.DecisionTreeRegressor(ccp_alpha=0, max_depth=2).fit(X, rng.normal(size=N)), X)


@pytest.mark.skipif(IS_OLD_PANDAS, reason="a query cannot refer to a numbered column")
def test_a_frame_without_names_and_a_tree_without_splits(rng):
    X = pd.DataFrame(rng.normal(size=(N, 2)))
    for y in (X[1], np.ones(N)):
        assert_routes(gf.DecisionTreeRegressor(max_depth=2).fit(X, y), X)


@pytest.mark.parametrize("name", ["inf", "two\nlines", "\N{MICRO SIGN}g"] + NEED_PANDAS_3 * IS_OLD_PANDAS)
def test_names_that_pandas_cannot_query_are_reported(name):
    model = gf.DecisionTreeRegressor().fit(pd.DataFrame({name: [0, 1]}), [0, 1])
    with pytest.warns(gf.DataWarning, match="cannot refer to"):
        model.rules()


def test_new_labels_are_routed():
    model = gf.DecisionTreeRegressor().fit(pd.DataFrame({"site": list("aabbbc")}), [0, 0, 1, 1, 1, 5])
    assert_routes(model, pd.DataFrame({"site": ["a", "b", "c", "new", None]}))


def test_the_table_of_a_classifier():
    X = pd.DataFrame({"dose": [0.1, 0.1, 0.2, 0.2, 0.2]})
    model = gf.DecisionTreeClassifier(pos_label="no").fit(X, ["no", "no", "no", "yes", "yes"])
    assert model.rules(complete=False).to_dict("list") == {
        "conditions": ["dose < 0.15", "dose >= 0.15"],
        "prediction": ["no", "yes"],
        "n": [2, 3],
        "p(no)": pytest.approx([1, 1 / 3]),
    }
    assert model.predict(pd.DataFrame({"dose": [np.nextafter(0.15, 0), 0.15]})).tolist() == ["no", "yes"]
    assert "dose < 0.15" in str(model.summary())
