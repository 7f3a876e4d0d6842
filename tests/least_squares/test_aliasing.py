"""Terms that depend on each other, exactly or nearly."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glassfit as gf


def untested(model):
    table = model.summary().table
    return table.index[table["p_value"].isna()].tolist()


def test_the_later_term_is_named_and_gets_no_test(rng):
    X, y = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"]), rng.normal(size=40)
    summary = gf.LinearRegression().fit(X.assign(c=X["b"] + 2, d=X["a"] ** 2), y).summary()
    without = gf.LinearRegression().fit(X.assign(d=X["a"] ** 2), y).summary()
    assert summary.table.loc["c", "estimate"] == 0
    assert summary.table.loc["c"].drop("estimate").isna().all()
    assert any("Aliased" in note and "'c'" in note for note in summary.notes)
    pd.testing.assert_frame_equal(summary.table.drop("c"), without.table)
    assert summary.stats == pytest.approx(without.stats)


RELATIONS = {
    "constant": lambda a, b: np.full_like(a, 0.1),
    "constant but for rounding": lambda a, b: (a + 0.3) - a,
    "sum": lambda a, b: a + b,
    "other units": lambda a, b: 1.7e9 + 3.6 * a,
    "far away": lambda a, b: 1e13 + a,
    "tiny": lambda a, b: 1e-30 * (a - b),
    "through text": lambda a, b: np.array([float(f"{value:.15g}") for value in 100 + a / 3 + b / 7]),
}


@pytest.mark.parametrize("name", RELATIONS)
@pytest.mark.parametrize("n_rows", [12, 5000])
def test_relations_are_found_through_rounding(rng, name, n_rows):
    a, b, c, y = rng.normal(size=(4, n_rows))
    assert untested(gf.LinearRegression().fit(np.column_stack([a, b, RELATIONS[name](a, b), c]), y)) == ["x2"]


def test_a_small_difference_of_large_columns_is_aliased(rng):
    start, length, y = 1.7e9 + 1e6 * rng.random(300), rng.random(300), rng.normal(size=300)
    assert untested(gf.LinearRegression().fit(np.column_stack([start, start + length, length]), y)) == ["x2"]


def test_relations_are_found_in_32_bits(rng):
    X = rng.normal(3, 1, size=(500, 4)).astype(np.float32)
    X[:, 2] = X[:, 0] + np.float32(0.3) * X[:, 1]
    assert untested(gf.LinearRegression().fit(X, rng.normal(size=500))) == ["x2"]


@pytest.mark.parametrize("gap", [1e-3, 1e-6, 1e-9])
def test_a_nearly_dependent_term_stays(rng, gap):
    a, b = rng.normal(size=(2, 400))
    model = gf.LinearRegression().fit(
        np.column_stack([a, a + gap * b, 2 * a]), b + 1e-4 * rng.normal(size=400)
    )
    assert untested(model) == ["x2"]
    assert model.coef_[1] == pytest.approx(1 / gap, rel=1e-4)


def test_sparse_indicators_of_every_level(rng):
    levels = rng.integers(0, 150, (20_000, 2)) + np.array([0, 150])
    X = sparse.csr_array((np.ones(40_000), levels.ravel(), np.arange(0, 40_001, 2)))
    y = np.sin(levels).sum(axis=1) + rng.normal(size=20_000)
    model = gf.LinearRegression().fit(X, y)
    assert untested(model) == ["x149", "x299"]
    np.testing.assert_allclose(X.T @ (y - model.predict(X)), 0, atol=1e-8)


def test_without_an_intercept_a_constant_column_is_one(rng):
    x, y = rng.normal(size=(2, 30))
    usual = gf.LinearRegression().fit(x[:, None], y).summary().table
    model = gf.LinearRegression(fit_intercept=False).fit(np.column_stack([np.ones(30), x, 0 * x, x + 1]), y)
    np.testing.assert_allclose(model.summary().table[:2], usual)
    assert untested(model) == ["x2", "x3"]


@pytest.mark.parametrize("n_columns", [9, 14, 50_000])
def test_more_columns_than_rows(rng, n_columns):
    X, y = rng.normal(size=(10, n_columns)), rng.normal(size=10)
    with pytest.warns(gf.DataWarning, match="no residual degrees of freedom.*Ridge"):
        model = gf.LinearRegression().fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == list(range(9))
    np.testing.assert_allclose(model.predict(X), y, atol=1e-10)
    assert model.summary().table["std_error"].isna().all()
    with pytest.raises(ValueError, match="no residual degrees of freedom"):
        model.predict_interval(X)


def test_a_wide_table_of_low_rank_has_tests(rng):
    Z, y = rng.normal(size=(12, 3)), rng.normal(size=12)
    X = Z[:, [0] * 20 + [1] * 20 + [2]]
    found, expected = gf.LinearRegression().fit(X, y), gf.LinearRegression().fit(Z, y)
    np.testing.assert_allclose(found.summary().table.dropna(), expected.summary().table)
    np.testing.assert_allclose(found.predict_interval(X), expected.predict_interval(Z))


def test_an_unreliable_sign_is_noted(rng):
    a, b, c, noise = rng.normal(size=(4, 80))
    X = pd.DataFrame({"length": a, "idle": c, "width": a + 0.02 * b})
    [note] = gf.LinearRegression().fit(X, a + noise).summary().notes
    assert "sign unreliable" in note
    assert "'width' (VIF" in note
    assert "chiefly with 'length'" in note
    assert "idle" not in note
    assert not gf.LinearRegression().fit(X, a + X["width"] + 1e-3 * noise).summary().notes


def test_a_rare_first_level_is_not_collinearity(rng):
    X = pd.DataFrame({"site": ["a"] * 2 + ["b", "c"] * 99, "x": rng.normal(size=200)})
    assert not any(
        "Collinearity" in note for note in gf.LinearRegression().fit(X, rng.normal(size=200)).summary().notes
    )


def test_collinearity_measures(rng):
    X = pd.DataFrame(
        rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) * [1, 1e6, 1e-6, 1], columns=list("abcd")
    )
    found = gf.collinearity(X)
    pd.testing.assert_frame_equal(found.correlation, X.corr(), check_names=False)
    np.testing.assert_allclose(found.vif, np.diag(np.linalg.inv(X.corr())))
    assert found.condition_number == pytest.approx(np.linalg.cond((X - X.mean()) / X.std()))
    assert found.aliased == []


def test_collinearity_groups(rng):
    X = pd.DataFrame(rng.normal(size=(50, 3)), columns=list("abc")).assign(site=["x", "y"] * 25)
    found = gf.collinearity(X.assign(total=X["a"] + X["c"] + 5, one=1.0, at_x=X["site"] == "x"))
    assert found.aliased == [["a", "c", "total"], ["one"], ["site[y]", "at_x[True]"]]
    assert found.vif.index[np.isfinite(found.vif)].tolist() == ["b"]
    assert found.condition_number == np.inf
    assert "Exactly dependent: 'a', 'c' and 'total'" in str(found)
    assert found.plot().get_title() == "Correlations"


def test_collinearity_refuses_gaps_unless_told(rng):
    X = np.where(rng.random((40, 2)) < [0.2, 0], np.nan, rng.normal(size=(40, 2)))
    with pytest.raises(ValueError, match="missing='indicator'"):
        gf.collinearity(X)
    assert gf.collinearity(X, missing="indicator").vif.index.tolist() == ["x0", "x0 is missing", "x1"]
