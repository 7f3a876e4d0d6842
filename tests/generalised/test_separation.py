"""Separation is found exactly when it exists, and Firth's correction then gives finite answers."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.exceptions import ConvergenceWarning

import glassfit as gf

X_CASE = pd.DataFrame({"x": [0] * 20 + [1] * 5})
Y_CASE = np.array([0, 1] * 10 + [1] * 5)


def firth_loss(design, y, coefficients):
    """For two or more classes, written out plainly."""
    scores = np.column_stack([np.zeros(len(y)), design @ coefficients.reshape(-1, design.shape[1]).T])
    chances = special.softmax(scores, axis=1)[:, 1:]
    information = sum(
        np.kron(np.diag(p) - np.outer(p, p), np.outer(z, z)) for p, z in zip(chances, design, strict=True)
    )
    return (
        -special.log_softmax(scores, axis=1)[np.arange(len(y)), y].sum()
        - np.linalg.slogdet(information)[1] / 2
    )


def fit_separated(X, y, cls=gf.LogisticRegression):
    with pytest.warns(gf.DataWarning, match="Separation") as caught:
        model = cls().fit(X, y)
    assert str(caught[0].message) in model.summary().notes
    assert model.summary().stats["converged"]
    return model, str(caught[0].message)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    model, message = fit_separated(X_CASE, Y_CASE)
    assert "'x'" in message
    np.testing.assert_allclose(model.summary().table["estimate"], [0, np.log(5.5 / 0.5)], atol=1e-7)


@pytest.mark.parametrize("level", [0.95, 0.8])
def test_limits_and_tests_are_on_the_penalised_profile(level):
    model, _ = fit_separated(X_CASE, Y_CASE)
    summary = model.summary() if level == 0.95 else model.summary(X_CASE, Y_CASE, level)
    design, row = np.column_stack([np.ones(25), X_CASE]), summary.table.loc["x"]

    def profile(slope):
        return 2 * optimize.minimize_scalar(lambda a: firth_loss(design, Y_CASE, np.array([a, slope]))).fun

    rises = [profile(slope) - profile(row["estimate"]) for slope in (row["lower"], row["upper"], 0)]
    np.testing.assert_allclose(
        rises, [stats.chi2.ppf(level, 1)] * 2 + [stats.chi2.isf(row["p_value"], 1)], rtol=1e-5
    )


def test_another_level_without_the_rows_says_what_it_is():
    model, _ = fit_separated(X_CASE, Y_CASE)
    assert "summary(X, y) gives profile intervals" in model.summary(level=0.9).notes[-1]
    with pytest.raises(ValueError, match="Pass X and y"):
        model.summary(level=0.9, intervals="profile")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_firth_estimates_are_stationary(rng, n_classes):
    X = rng.normal(size=(45, 3))
    y = np.digitize(X[:, 1], [-0.4, 0.5][: n_classes - 1])
    model, message = fit_separated(X, y)
    assert message.startswith("Separation: 'x1' can")
    table, design = model.summary().table, np.column_stack([np.ones(45), X])
    slopes = optimize.approx_fprime(table["estimate"].to_numpy(), lambda b: firth_loss(design, y, b))
    np.testing.assert_allclose(slopes, 0, atol=1e-5)
    assert "from the profile" in model.summary().notes[1]


def test_only_the_needed_columns_are_named(rng):
    X = pd.DataFrame(rng.normal(size=(300, 6)), columns=list("abcdef"))
    assert fit_separated(X, X["b"] + 2 * X["e"] > 0.3)[1].startswith("Separation: 'b' and 'e' can")


@pytest.mark.parametrize("n_rows", [200, 30_000])
@pytest.mark.parametrize(("pure", "terms"), [("c", "'site[c]'"), ("a", "'site[b]' and 'site[c]'")])
def test_a_pure_level_is_named(rng, n_rows, pure, terms):
    site = rng.choice([label for label in "abc" if label != pure], n_rows)
    site[:4] = pure
    X = pd.DataFrame({"u": rng.normal(size=n_rows), "site": site})
    y = (rng.logistic(size=n_rows) < X["u"]) | (site == pure)
    assert fit_separated(X, y)[1].startswith(f"Separation: 'site' (through {terms}) can")


def is_separable(design, y):
    signed = design * (2 * y - 1)[:, None]
    return optimize.linprog(-signed.sum(axis=0), -signed, np.zeros(len(y)), bounds=(-1, 1)).fun < -1e-7


def test_detection_agrees_with_linear_programming(rng):
    verdicts = []
    for trial in range(250):
        n_rows, n_columns = rng.integers(8, 40), rng.integers(1, 6)
        X = rng.normal(size=(n_rows, n_columns)) if trial % 2 else rng.integers(0, 3, (n_rows, n_columns))
        y = np.append(
            [0, 1], rng.logistic(size=n_rows - 2) < (X[2:] - X.mean(0)) @ rng.normal(0, 2, n_columns)
        )
        with warnings.catch_warnings(action="ignore"):
            summary = gf.LogisticRegression().fit(X, y).summary()
        verdicts.append(is_separable(np.column_stack([np.ones(n_rows), X]), y))
        assert any("Separation" in note for note in summary.notes) == verdicts[-1], trial
        assert summary.stats["converged"], trial
    assert 50 < sum(verdicts) < 200


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_an_outlier_is_not_separation(rng, far):
    x = rng.normal(size=200)
    y = rng.logistic(size=200) < 2 * x
    model = gf.LogisticRegression().fit(np.append(x, far)[:, None], np.append(y, True))
    np.testing.assert_allclose(model.coef_, gf.LogisticRegression().fit(x[:, None], y).coef_, rtol=1e-6)


def test_one_overlapping_pair_is_not_separation():
    x = np.append(np.linspace(-1, 1, 2000), [-1e-5, 1e-5])
    model = gf.LogisticRegression().fit(x[:, None], np.append(x[:-2] > 0, [True, False]))
    assert not model.summary().notes


def test_without_firth_it_does_not_converge():
    with pytest.warns(ConvergenceWarning, match="Separation: 'x'.*firth='auto'"):
        model = gf.LogisticRegression(firth=False).fit(X_CASE, Y_CASE)
    assert not model.summary().stats["converged"]


def test_a_level_with_only_zero_counts():
    X, y = pd.DataFrame({"site": list("aaaabbbccc")}), [3, 1, 4, 2, 0, 0, 0, 5, 9, 7]
    model, message = fit_separated(X, y, gf.PoissonRegression)
    assert "'site[b]'" in message
    np.testing.assert_allclose(model.predict(X)[[0, 4, 7]], [10.5 / 4, 0.5 / 3, 21.5 / 3], rtol=1e-6)


def test_more_columns_than_rows(rng):
    model, message = fit_separated(rng.normal(size=(12, 300)), np.arange(12) % 2)
    assert "a penalty" in message
    assert np.count_nonzero(model.coef_) == 11
