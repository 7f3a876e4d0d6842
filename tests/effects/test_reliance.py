"""Permutation importance, partial dependence and support."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.pipeline import make_pipeline

import glassfit as gf
from catalogue import mixed_table


@pytest.mark.parametrize("cls", [gf.LinearRegression, linear_model.LinearRegression])
def test_shuffling_costs_twice_a_terms_variance(rng, cls):
    X = pd.DataFrame(rng.normal(size=(5000, 3)), columns=list("abc"))
    X["twin"] = 0.1 * rng.normal(size=5000) - X["b"]
    y = 2 * X["a"] + X["b"] + X["twin"] + rng.normal(size=5000)
    model, scoring = cls().fit(X, y), "neg_mean_squared_error"
    result = gf.permutation_importance(model, X, y, scoring=scoring)
    np.testing.assert_allclose(result.importances, 2 * model.coef_**2 * X.var(), rtol=0.05, atol=0.005)
    assert result.table.index[0] == "a"
    joint = gf.permutation_importance(model, X, y, scoring=scoring, together=[["b", "twin"]]).importances
    assert joint["b + twin"] == pytest.approx(0.02, abs=0.02)


def test_a_text_column_is_shuffled_whole():
    X, _ = mixed_table(gf.LogisticRegression)
    y = np.where(X["site"] == "south", "yes", "no")
    importances = gf.permutation_importance(
        gf.DecisionTreeClassifier().fit(X, y), X, y, scoring="accuracy"
    ).importances
    assert importances.index.tolist() == X.columns.tolist()
    assert importances[importances != 0].index.tolist() == ["site"]


@pytest.mark.parametrize("column", ["size", "count", "site", "grade", "worn", "day"])
def test_partial_dependence_is_the_mean_over_altered_rows(column):
    X, y = mixed_table(gf.RandomForestClassifier)
    model = gf.RandomForestClassifier(n_estimators=10, pos_label="no").fit(X, y)
    result = gf.partial_dependence(model, X, column)
    expected = np.column_stack(
        [model.predict_proba(X.assign(**{column: value}))[:, 0] for value in result.grid]
    )
    np.testing.assert_allclose(result.individual, expected)
    np.testing.assert_allclose(result.table["average"], expected.mean(axis=0))
    assert set(result.grid) <= set(X[column])
    assert "y = no" in result.plot().get_xlabel() + result.plot().get_ylabel()


def test_partial_dependence_of_a_foreign_line_on_whole_numbers(rng):
    X = rng.integers(0, 5, (50, 2))
    model = linear_model.LinearRegression().fit(X, X @ [3, 1])
    np.testing.assert_allclose(
        np.diff(gf.partial_dependence(model, X, 0, grid=[0, 0.5, 2]).average), [1.5, 4.5]
    )
    with pytest.raises(ValueError, match="column names 'age'"):
        gf.partial_dependence(model, X, "age")


def test_support_gives_every_reason():
    X = pd.DataFrame({"speed": [1.0, 2, 3, 4], "site": list("abab"), "note": [1, None, 2, 3]})
    model = gf.DecisionTreeRegressor().fit(X, [1, 2, 3, 4])
    new = pd.DataFrame(
        {"speed": [4, 9, None], "site": ["A", "c", "a"], "note": [None, 1, 1]}, index=[7, 8, 9]
    )
    result = gf.support(model, new)
    assert result["supported"].to_dict() == {7: True, 8: False, 9: False}
    assert result["reason"].tolist() == [
        "",
        "speed is 9, outside the training range (1 to 4); site has the new label 'c'",
        "speed is missing, which it never was in training",
    ]


def test_the_grid_follows_a_thin_tail(rng):
    X = rng.lognormal(size=(2000, 1))
    X[:20, 0] = np.linspace(10, 100, 20)
    grid = gf.partial_dependence(gf.LinearRegression().fit(X, X[:, 0]), X, 0).grid
    assert len(grid) <= 30
    assert grid.diff().max() < 12


@pytest.mark.parametrize(
    "model",
    [
        gf.Ridge(missing="indicator"),
        gf.AdditiveRegressor(),
        gf.GradientBoostingRegressor(n_estimators=30, max_depth=1, early_stopping=False),
        gf.GradientBoostingClassifier(n_estimators=10, max_depth=1, early_stopping=False),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rescoring_part_of_a_model_gives_what_whole_predictions_do(model, rng):
    X = pd.DataFrame(rng.normal(size=(300, 4)), columns=list("abcd")).assign(kind=rng.choice([*"xyz"], 300))
    y = X["a"] + X["b"] * (1 + X["c"]) + (X["kind"] == "y")
    y = np.digitize(y, [0, 1]) if hasattr(model, "predict_proba") else y
    X.loc[::9, "b"] = np.nan
    whole = make_pipeline(model.fit(X, y))
    own, plain = (
        gf.permutation_importance(m, X, y, n_repeats=2, together=["c", "d"]) for m in (model, whole)
    )
    np.testing.assert_allclose(own.repeats, plain.repeats, atol=1e-12)
