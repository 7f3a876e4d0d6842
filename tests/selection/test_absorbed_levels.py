"""A column of very many levels is absorbed, and must give what least squares on its indicators does."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

import glassfit as gf


@pytest.fixture(params=[False, True], ids=["whole", "missing"])
def table(request):
    """Some levels have one row, so that a fold may lack them."""
    rng, n_rows = np.random.default_rng(0), 1500
    codes = rng.permutation(np.append(np.arange(n_rows - 10) % 200, 200 + np.arange(10)))
    X = pd.DataFrame({"x": rng.normal(50, size=n_rows), "unit": [f"unit {code:03}" for code in codes]})
    X["shift"], X["noise"] = rng.choice(list("abc"), n_rows), rng.normal(size=n_rows)
    y = X["x"] + rng.normal(0, 2, 210)[codes] + (X["shift"] == "b") / 2 + rng.normal(size=n_rows)
    if request.param:
        X.loc[::50, "unit"] = None
    return X, y.to_numpy()


def fitted(X, y, columns, train):
    """Its residuals in all rows, and its rank. A level without training rows has a coefficient of 0."""
    parts = [pd.get_dummies(X[[name]], drop_first=True, dummy_na=True) for name in columns]
    design = np.column_stack([np.ones(len(y)), *parts]).astype(float)
    solution, _, rank, _ = np.linalg.lstsq(design[train], y[train])
    return y - design @ solution, rank - 1


def test_best_subsets_are_those_of_trying_all(table):
    X, y = table
    folds = list(KFold(2).split(X))
    model = gf.BestSubsetRegression("cv", cv=folds, missing="indicator").fit(X, y)

    def best(size, train):
        def aic(columns):
            residuals, rank = fitted(X, y, columns, train)
            return np.log(residuals[train] @ residuals[train]) + 2 * rank / len(y)

        return min(combinations(X.columns, size), key=aic)

    for size in (1, 3):
        row = model.subsets_.loc[size]
        residuals, rank = fitted(X, y, row["columns"], slice(None))
        assert row["columns"] == best(size, slice(None))
        assert (row["rss"], row["n_terms"]) == (pytest.approx(residuals @ residuals), rank)
        held_out = np.concatenate([fitted(X, y, best(size, train), train)[0][test] for train, test in folds])
        assert row["cv_loss"] == pytest.approx(np.mean(held_out**2))


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_steps_are_those_of_refitting(table, direction):
    class Refitted(gf.LinearRegression):
        pass

    quick, slow = (
        gf.StepwiseSelector(kind(missing="indicator"), direction=direction, criterion="aic").fit(*table)
        for kind in (gf.LinearRegression, Refitted)
    )
    assert quick.get_support().tolist() == [True, True, True, False]
    pd.testing.assert_frame_equal(quick.steps_, slow.steps_)


def test_a_column_that_follows_from_the_levels_adds_nothing():
    rng = np.random.default_rng(0)
    codes = np.arange(20_000) % 4000
    X = pd.DataFrame(
        {"size": np.sqrt(codes), "unit": pd.Categorical(codes), "x": rng.normal(size=len(codes))}
    )
    y = rng.normal(0, 9, 4000)[codes] + X["x"] + rng.normal(size=len(codes))
    model = gf.BestSubsetRegression().fit(X, y)
    assert model.subsets_["columns"].tolist() == [("unit",), ("unit", "x")]


@pytest.mark.parametrize("standardize", [True, False])
def test_components_of_many_terms_are_those_of_the_singular_values(standardize):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 260)) * rng.uniform(1, 2, 260)
    X[:, -1], y = X[:, 0] - X[:, 1], X[:, 2] + rng.normal(size=400)
    model = gf.PrincipalComponentRegression(30, standardize=standardize).fit(X, y)
    left = np.linalg.svd((X - X.mean(0)) / (X.std(0) if standardize else 1), full_matrices=False)[0][:, :30]
    np.testing.assert_allclose(model.predict(X), y.mean() + left @ (left.T @ y), atol=1e-9)
    assert len(model.components_table_) == 260
