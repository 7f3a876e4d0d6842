"""Linear models of a frame whose text columns have many levels."""

import numpy as np
import pandas as pd
import pytest

import glassfit as gf


@pytest.fixture
def labelled(rows):
    def labelled(n_rows, *level_counts):
        rng, n = np.random.default_rng(0), rows(n_rows)
        X = pd.DataFrame(rng.normal(size=(n, 5))).add_prefix("x")
        y = X["x0"] + rng.normal(size=n)
        for count in (min(count, max(n // 40, 2)) for count in level_counts):
            codes = rng.integers(0, count, n)
            X[f"label{X.shape[1]}"] = np.array([f"level {code}" for code in range(count)], object)[codes]
            y += rng.normal(0, 0.3, count)[codes]
        return X, y

    return labelled


@pytest.mark.parametrize("level_counts", [(16, 3, 100), (3000, 100)], ids=str)
def test_least_squares(timed, labelled, level_counts):
    X, y = labelled(280_000, *level_counts)
    timed(lambda: gf.LinearRegression().fit(X, y).summary())


@pytest.mark.parametrize(("n_classes", "firth"), [(2, False), (2, True), (6, True)])
def test_logistic(timed, labelled, n_classes, firth):
    X, y = labelled(100_000, 16, 3, 100)
    classes = pd.qcut(y, n_classes, labels=False)
    timed(lambda: gf.LogisticRegression(firth=firth).fit(X, classes).summary())


def test_penalised_logistic(timed, labelled):
    X, y = labelled(100_000, 16, 3, 100)
    timed(gf.LogisticRegressionCV(alphas=20).fit, X, y > 0)


@pytest.mark.parametrize("n_levels", [1000, 10_000])
@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.BestSubsetRegression, gf.StepwiseSelector])
@pytest.mark.filterwarnings("ignore:Separation")
def test_very_many_levels(timed, labelled, cls, n_levels):
    X, y = labelled(400_000, n_levels, 8)
    timed(cls().fit, X, y > 0 if cls is gf.LogisticRegression else y)


@pytest.mark.parametrize("cls", [gf.PrincipalComponentRegression, gf.RidgeCV, gf.LassoCV])
def test_every_level_as_a_term(timed, labelled, cls):
    timed(cls().fit, *labelled(60_000, 1000))
