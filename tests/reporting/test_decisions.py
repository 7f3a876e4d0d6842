"""What to do, what it costs, and the results by class and by group."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import glassfit as gf
from reporting.pages import Page


@pytest.fixture(scope="module")
def loans():
    """Only the product of two columns tells the classes apart well, so a linear model loses."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"debt": rng.normal(size=600), "age": rng.normal(size=600)})
    risk = 2 * X["debt"] + 4 * X["debt"] * X["age"] - 1
    return X, pd.Series(np.where(risk > rng.logistic(size=600), "bad", "good"), name="status")


@pytest.fixture(scope="module")
def board(loans):
    forest = gf.RandomForestClassifier(30, min_samples_leaf=5, pos_label="bad")
    return gf.compare(*loans, {"trees": forest}, families=["linear"], pos_label="bad")


def mistakes(board, name, y):
    return (board.validations[name].outputs[:, 0] > 0.5) != (y == "bad")


def test_the_price_of_a_readable_model_is_in_mistakes(board, loans):
    linear, trees = (100 * mistakes(board, name, loans[1]).mean() for name in ("linear", "trees"))
    page = Page(gf.report(board))
    assert "use the “trees” model. If a person has to check or defend each answer, use “linear”" in page.text
    found = page.numbers(
        "It gets #% right, where “trees” gets #% right. Choosing it costs # more mistakes in 100"
    )
    assert found == pytest.approx([100 - linear, 100 - trees, linear - trees], abs=0.5)
    page = Page(gf.report(board, readable_only=True))
    assert "Use the “linear” model" in page.sections["Conclusion"]
    gap, lower, upper = page.numbers(
        "Being able to read it costs # more mistakes in 100 cases (95% interval # to #)"
    )
    assert 0 < lower < gap == found[2] < upper


@pytest.mark.parametrize("is_board", [True, False])
def test_costs_set_the_threshold_and_the_figures(board, loans, is_board):
    (X, y), chances = loans, board.validations["linear"].outputs[:, 0]
    model = gf.LogisticRegression(pos_label="bad").fit(X, y)
    given = {"model": board, "readable_only": True} if is_board else {"model": model, "X": X, "y": y}
    page = Page(gf.report(**given, costs={"bad": 1.5}))
    assert "above 40%. That is cheapest when a miss costs 1.5 and a false alarm 1." in page.text
    cost = np.where(y == "bad", 1.5 * (chances <= 0.4), chances > 0.4).mean()
    assert page.numbers("at an average cost of # a case") == pytest.approx([cost], abs=1e-3)
    assert page.numbers("This model costs # a case") == pytest.approx([cost], abs=1e-3)
    assert (model.threshold, model.costs) == (0.5, None)


def test_costs_reach_a_model_of_another_library(loans):
    X, y = loans
    model = LogisticRegression().fit(X, y)
    page = Page(gf.report(model, X, y, X[:1], costs={"good": 3}, unseen=True))
    cost = np.where(y == "good", 3 * (chances := model.predict_proba(X)[:, 1] <= 0.25), ~chances).mean()
    assert page.numbers("at an average cost of # a case") == pytest.approx([cost], abs=1e-3)
    assert "The model is a LogisticRegression." in page.text


def test_a_weak_class_is_on_the_first_screen(rng):
    X = pd.DataFrame({"load": rng.normal(size=400)})
    y = pd.Series(np.array(["low", "mid", "top"])[np.digitize(X["load"] + rng.normal(0, 0.7, 400), [0, 0.5])])
    model = gf.LogisticRegression().fit(X[:200], y[:200])
    X, y = X[200:], y[200:]
    caught = (model.predict(X) == y).groupby(y).mean()
    page = Page(gf.report(model, X, y, unseen=True))
    assert page.numbers("It misses #% of the “mid” cases", "Conclusion") == pytest.approx(
        [100 - 100 * caught["mid"]], abs=0.5
    )
    for name, rate in caught.items():
        assert page.numbers(f"{name} | # | #%") == pytest.approx([(y == name).sum(), 100 * rate], abs=0.5)
    costly = Page(gf.report(model, X, y, unseen=True, costs={"mid": 20}))
    assert costly.numbers("mid | # | #%")[1] > 80


def test_groups_need_not_be_predictors_and_small_ones_are_pooled(loans):
    X, y = loans
    model = gf.LogisticRegression(pos_label="bad").fit(X[:300], y[:300])
    X, y = (
        X[300:].assign(branch=["north"] * 150 + ["south"] * 145 + ["ann", "ann", "bob", "cy", "cy"]),
        y[300:],
    )
    page, audit = Page(gf.report(model, X, y, by="branch")), gf.audit(model, X, y, "branch").table
    expected = 100 * audit.loc["north", ["observed", "flagged", "flagged_lower", "flagged_upper"]].to_numpy()
    assert page.numbers("north | 150 | #% | #% #% to #%") == pytest.approx(expected, abs=0.5)
    assert "(all others) | 5 |" in page.text
    assert "bob" not in page.html
    assert "bob" in gf.report(model, X, y, by="branch", show_rows=True).html


def test_the_groups_of_a_comparison_may_come_as_values(board):
    page = Page(gf.report(board, readable_only=True, by=pd.Series(np.arange(600) < 100, name="early")))
    assert "True | 100 |" in page.sections["Results by group"]


def test_unasked_ranges_are_listed_from_the_lowest(board):
    lines = Page(gf.report(board, readable_only=True)).sections["Results by group"].splitlines()
    starts = [line.split()[0] for line in lines if "|" in line]
    assert starts == ["debt", "up", "over", "over", "over", "All"]


def test_a_gap_between_the_groups_asked_for_is_on_the_first_screen(board, loans):
    page = Page(gf.report(board, readable_only=True, by=(loans[0]["debt"] > 0).rename("owing")))
    assert "differs between groups by more than chance" in page.sections["Conclusion"]
