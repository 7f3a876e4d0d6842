"""The table of rules, SQL and proofs say what the model does."""

import contextlib
import itertools
import sqlite3

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import glassfit as gf
from catalogue import assert_adds_up, output

pytestmark = pytest.mark.filterwarnings("ignore::glassfit.DataWarning")


def label_of(model):
    return {"label": "b"} if len(getattr(model, "classes_", ())) > 2 else {}


def answer(model, X):
    """What SQL and proofs are about."""
    position = list(getattr(model, "classes_", [None])).index(
        "b" if label_of(model) else getattr(model, "pos_label", None)
    )
    return output(model, X).reshape(len(X), -1)[:, position]


def test_the_table_of_rules_is_the_whole_model(fitted, messy, unseen):
    rules, X = fitted.rules(), unseen
    numbers = X.assign(day=(X["day"] - pd.Timestamp("1970-01-01")).dt.days)
    sign = -1 if getattr(fitted, "pos_label", None) else 1
    scores = np.tile(sign * np.atleast_1d(fitted.intercept_), (len(X), 1))
    for number, rule in rules.iterrows():
        holds = X.eval(rule["conditions"]).to_numpy(bool)
        np.testing.assert_array_equal(holds, fitted.apply(X)[number])
        assert len(messy[0].query(rule["conditions"])) == rule["n"]
        scores += np.outer(holds, rule.filter(like="effect").astype(float))
        if pd.notna(rule["column"]):
            distances = (numbers[rule["column"]].clip(rule["low"], rule["high"]) - rule["origin"]).fillna(0)
            scores += np.outer(holds * distances, rule.filter(like="slope").astype(float))
    np.testing.assert_allclose(scores.squeeze(), fitted.explain(X).output, atol=1e-9)
    assert rules["importance"].is_monotonic_decreasing


def test_contributions_add_up_and_average_zero(fitted, messy, unseen):
    assert_adds_up(fitted.explain(unseen))
    np.testing.assert_allclose(fitted.explain(messy[0]).values.mean(axis=0), 0, atol=1e-9)


def test_sql_and_a_saved_file_give_the_models_answers(fitted, unseen, tmp_path):
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        unseen.to_sql("t", database, index=False)
        scored = database.execute(f"SELECT {gf.to_sql(fitted, **label_of(fitted))} FROM t").fetchall()
    np.testing.assert_allclose(np.ravel(scored), answer(fitted, unseen), atol=1e-9)
    gf.save(fitted, tmp_path / "model")
    np.testing.assert_array_equal(
        output(loaded := gf.load(tmp_path / "model"), unseen), output(fitted, unseen)
    )
    assert str(loaded.summary()) == str(fitted.summary())


def test_the_picture_has_a_row_for_each_rule(fitted):
    assert len(fitted.plot(Figure().add_subplot()).get_yticklabels()) == fitted.n_rules_


def test_size_counts_every_number_and_label(rng):
    X = pd.DataFrame({"x": rng.integers(0, 10, 900), "site": rng.choice([*"abcde"], 900)})
    model = gf.RuleSetRegressor(1, lines=False).fit(X, X.eval("3 <= x < 7 and site in ['a', 'b']") - 0.5)
    assert model.rules()["text"].tolist() == ["x ≥ 3 and < 7 and (site is a or b)"]
    assert model.predictor_.size == 1 + 2 + 2 + 1


LOADS = np.unique(np.r_[np.arange(0, 100.5, 0.5), np.nextafter(np.arange(0.5, 100.5, 0.5), 0)])
REGION = {
    "load": (0, 100),
    "age": {3, 20, None},
    "day": {pd.Timestamp("2024-03-01"), pd.Timestamp("2025-06-01")},
}


@pytest.fixture(scope="module")
def grid():
    """`REGION`, with each side of every round threshold of the load, which varies fastest."""
    cells = itertools.product(
        [3, 20, np.nan], ["north", "south", "east", "west"], "ABCD", REGION["day"], LOADS
    )
    return pd.DataFrame(cells, columns=["age", "site", "grade", "day", "load"])


def test_bounds_and_monotonicity_agree_with_enumeration(fitted, grid):
    values, label = answer(fitted, grid), label_of(fitted)
    bounds = gf.prediction_bounds(fitted, REGION, **label)
    assert bounds.lower - 1e-9 <= values.min() <= values.max() <= bounds.upper + 1e-9
    if not label:
        assert bounds.exact
        assert (bounds.lower, bounds.upper) == pytest.approx((values.min(), values.max()))
        for low, high, increasing in itertools.product([0, 45], [20, 48, 100], [True, False]):
            steps = np.diff(values.reshape(-1, len(LOADS))[:, (low <= LOADS) & (high >= LOADS)])
            if low < high:
                found = gf.check_monotone(fitted, "load", REGION | {"load": (low, high)}, increasing)
                assert found.holds == bool(((1 if increasing else -1) * steps >= -1e-12).all())


@pytest.mark.parametrize("rounded", [True, False])
def test_a_counterfactual_is_the_cheapest_of_a_fine_grid(messy, rounded):
    X, y = messy
    model, cells = gf.RuleSetRegressor(8).fit(X, y), itertools.product(np.arange(0, 100.1, 0.1), range(30))
    moves = pd.DataFrame(cells, columns=["load", "age"])
    limits = {"vary": ["load", "age"], "bounds": {"load": (0, 100), "age": (0, 29)}, "rounded": rounded}
    statuses = set()
    for at in X.dropna().index[:6]:
        row = X.loc[[at]]
        floor, rows = (
            model.predict(row)[0] + 0.8,
            row.loc[[at] * len(moves)].assign(**{c: moves[c].to_numpy() for c in moves}),
        )
        costs = sum((moves[name] - row[name].item()).abs() / X[name].std(ddof=0) for name in moves)
        cheapest, found = (
            costs[model.predict(rows) >= floor].min(),
            gf.counterfactual(model, row, (floor, None), **limits),
        )
        statuses.add(found.status)
        assert found.status == ("impossible" if np.isnan(cheapest) else "optimal")
        if found.status == "optimal":
            assert model.predict(found.row)[0] >= floor
            assert cheapest - 0.005 <= found.cost <= cheapest + (0.1 if rounded else 1e-6)
    assert "optimal" in statuses
