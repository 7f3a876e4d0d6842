"""The curves are the model: tables, explanations and pictures all say what it predicts."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import glassfit as gf
from glassfit import _core


@pytest.fixture(scope="module")
def fitted():
    rng, n = np.random.default_rng(0), 1500
    X = pd.DataFrame(
        {
            "load": np.where(rng.random(n) < 0.1, np.nan, rng.uniform(0, 10, n)),
            "site": rng.choice(np.array(["north", "south", "west", None]), n),
            "grade": pd.Categorical.from_codes(rng.integers(0, 3, n), ["low", "mid", "high"], ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 400, n), "D"),
        }
    )
    y = (
        X["load"].fillna(15) * (1 + (X["site"] == "south"))
        + X["grade"].cat.codes
        + X["day"].dt.day_of_year / 99
    )
    return (
        gf.AdditiveRegressor(interactions=[("load", "site")], link="identity").fit(X, y + rng.normal(size=n)),
        X,
        y,
    )


def look_up(table, row):
    """The effect that a person would read from a table."""
    distances = {}
    for name, value in row.items():
        if f"{name} is missing" in table and pd.isna(value):
            table = table[table[f"{name} is missing"]]
        elif name in table:
            table = table[
                [value in held if isinstance(held, tuple) else value == held for held in table[name]]
            ]
        elif f"{name} from" in table:
            table = table[~table.get(f"{name} is missing", pd.Series(False, table.index))]
            starts, ends = table[f"{name} from"], table[f"{name} below"]
            value = value if starts.hasnans else max(value, starts.min())
            value = value if ends.hasnans else min(value, ends.max())
            table = table[~(starts > value) & (~(ends <= value) | (not ends.hasnans and ends == ends.max()))]
            distance = value - table[f"{name} from"].iloc[0]
            distances[name] = distance / pd.Timedelta(days=1) if name == "day" else distance
    if len(distances) == 2:
        distances[" × ".join(distances)] = np.prod(list(distances.values()))
    [cell] = table.to_dict("records")
    return cell["effect"] + sum(cell[f"per {n}"] * d for n, d in distances.items() if cell.get(f"per {n}"))


def test_the_tables_give_the_predictions_even_on_a_threshold(fitted):
    model, X, _ = fitted
    rows, tables = X.head(25).copy(), model.tables()
    edges = [-50, 50, *tables["load × site"]["load from"].dropna().unique()]
    rows.loc[: len(edges) - 1, "load"] = edges
    by_hand = [sum(look_up(table, row) for table in tables.values()) for _, row in rows.iterrows()]
    np.testing.assert_allclose(by_hand, model.predict(rows), rtol=1e-10)
    assert model.predictor_.size == sum(map(len, tables.values()))
    assert tables["grade"]["grade"].tolist() == ["low", "mid", "high"]
    assert all(table["n"].sum() == len(X) for name, table in tables.items() if name != "(intercept)")


def test_a_pair_of_numbers_is_read_from_its_table(rng):
    X = pd.DataFrame(rng.uniform(-1, 1, (1500, 2)), columns=["a", "b"]).mask(rng.random((1500, 2)) < 0.05)
    y = (3 * X["a"].abs() * X["b"]).fillna(1) + 0.2 * rng.normal(size=1500)
    model = gf.AdditiveRegressor().fit(X, y)
    tables, rows = model.tables(), 1.3 * X.head(60)
    assert "per a × b" in tables["a × b"]
    by_hand = [sum(look_up(table, row) for table in tables.values()) for _, row in rows.iterrows()]
    np.testing.assert_allclose(by_hand, model.predict(rows), atol=1e-10)
    model.plot().figure.draw_without_rendering()


def test_a_curve_can_be_read_at_any_value(fitted):
    model, X, _ = fitted
    for position, name in ((2, "grade"), (3, "day")):
        read = model.term(name).at(X[name].head(30))
        np.testing.assert_allclose(read["effect"], model.explain(X.head(30)).values[:, position], atol=1e-12)
        assert read["effect"].between(read["lower"], read["upper"]).all()
    with pytest.raises(ValueError, match="is a pair, which has no band"):
        model.term("load", "site").at([1])


def test_terms_are_centred_and_ranked(fitted):
    model, X, _ = fitted
    explanation = model.explain(X)
    np.testing.assert_allclose(explanation.values.mean(axis=0), 0, atol=1e-10)
    assert explanation.base_value == pytest.approx(model.predict(X).mean())
    importance = model.summary().table["importance"]
    assert importance.is_monotonic_decreasing
    assert importance["day"] == pytest.approx(np.abs(explanation.values[:, 3]).mean())
    assert model.feature_importances_.sum() == pytest.approx(importance.sum())


def test_missing_values_have_a_visible_effect(fitted):
    model, X, _ = fitted
    last = model.term("load").table.iloc[-1]
    assert last["load is missing"]
    assert last["n"] == X["load"].isna().sum()
    assert last["effect"] == pytest.approx(1.25 * (15 - X["load"].fillna(15).mean()), rel=0.05)
    assert "missing" in [tick.get_text() for tick in model.term("load").plot().get_xticklabels()]


@pytest.mark.parametrize(("column", "new"), [("site", "east"), ("grade", "top"), ("day", pd.NaT)])
def test_what_training_never_saw_gets_the_average_effect(fitted, column, new):
    model, X, _ = fitted
    rows = X.head(5)
    with pytest.warns(gf.DataWarning, match="average effect"):
        explanation = model.explain(rows.assign(**{column: new}))
    averages = [
        model.predict(rows.iloc[[i] * len(X)].assign(**{column: X[column].array})).mean() for i in range(5)
    ]
    np.testing.assert_allclose(explanation.output, averages, rtol=1e-10)
    assert not explanation.values[:, X.columns.get_loc(column)].any()


def test_tables_are_about_the_positive_label(fitted):
    _, X, y = fitted
    labels = np.where(y + np.random.default_rng(1).logistic(size=len(y)) > 10, "worn", "fine")
    model = gf.AdditiveClassifier(pos_label="fine").fit(X, labels)
    log_odds = sum(look_up(table, X.iloc[0]) for table in model.tables().values())
    assert log_odds == pytest.approx(-model.decision_function(X.head(1))[0])
    assert "y = fine" in model.term("load").plot().get_ylabel()


def test_many_classes_have_a_row_each(fitted):
    _, X, y = fitted
    model = gf.AdditiveClassifier(interactions=[("load", "site")]).fit(X, pd.qcut(y, 3, ["a", "b", "c"]))
    scores = [sum(look_up(t[t["class"] == c], X.iloc[0]) for t in model.tables().values()) for c in "abc"]
    np.testing.assert_allclose(scores, model.decision_function(X.head(1))[0])
    model.plot().figure.draw_without_rendering()


def test_panels_stay_within_the_given_axes_and_share_a_scale(fitted):
    model, figure = fitted[0], Figure()
    left, right = figure.subplots(1, 2)
    model.plot(right, terms=["load", "day", ("site", "load")])
    panels = [ax for ax in figure.axes if ax is not left]
    assert [ax.get_xlabel() for ax in panels] == ["load", "day", "load"]
    assert min(ax.get_position().x0 for ax in panels) > left.get_position().x1
    assert panels[0].get_ylim() == panels[1].get_ylim()
    assert len(model.plot_importance().patches) == 5


def test_an_absent_term_names_the_pairs(fitted):
    with pytest.raises(ValueError, match="Its pairs are: load × site"):
        fitted[0].term("load", "day")


def test_damaged_tables_are_refused(fitted):
    content = fitted[0].model_.to_bytes()
    with pytest.raises(ValueError, match="do not match its columns"):
        _core.Additive.from_bytes(content.replace(b"columns\x92\x00\x01", b"columns\x92\x00\x09"))
