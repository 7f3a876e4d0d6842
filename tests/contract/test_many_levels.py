"""A column of labels stays its codes, and gives the model of its indicators."""

import tracemalloc
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import glassfit as gf
from catalogue import output

N_ROWS = 4000


@pytest.fixture
def table(rng):
    X = pd.DataFrame(
        {
            "size": rng.normal(1e4, 1, N_ROWS),
            "depot": pd.Series(rng.integers(0, 30, N_ROWS)).map("d{:02}".format),
            "part": pd.Series(rng.permutation(N_ROWS) % 220).map("p{:03}".format),
            "age": rng.integers(0, 9, N_ROWS),
            "shift": rng.choice(list("abc"), N_ROWS),
        }
    )
    effects = sum(rng.normal(0, 0.2, 220)[X[name].factorize()[0]] for name in ("depot", "part"))
    return X, (X["size"] - 1e4) / 3 + effects + rng.normal(size=N_ROWS)


def indicators(model, X):
    """The terms of a model as columns of numbers. A missing or new label has each level's training share."""
    design, schema, columns = model.terms_, model.schema_, {}
    is_known = cache(lambda j: X[schema.name(j)].isin(schema.coding(j).labels))
    for term, j, level, mean in zip(
        model.term_names_, design.owners, design.levels, design.means, strict=True
    ):
        cells = X[schema.name(j)]
        if term.endswith("is missing"):
            columns[term] = np.where(cells.isna() | is_known(j), cells.isna(), mean)
        elif level >= 0:
            columns[term] = np.where(is_known(j), cells == schema.coding(j).labels[level], mean)
        else:
            columns[term] = cells
    return pd.DataFrame(columns)


TARGETS = {
    "amount": lambda y: y,
    "count": lambda y: np.digitize(y, [-1, 0, 1, 2]),
    "two": lambda y: y > 0,
    "three": lambda y: np.digitize(y, [-0.5, 0.5]),
}
FITS = [
    (gf.LinearRegression(), "amount"),
    (gf.LinearRegression(fit_intercept=False), "amount"),
    (gf.PoissonRegression(), "count"),
    (gf.LogisticRegression(firth=True), "two"),
    (gf.LogisticRegression(firth=True), "three"),
    (gf.LogisticRegression(alpha=0.01, tol=1e-10), "three"),
    (gf.PoissonRegression(alpha=0.01, l1_ratio=0.5, tol=1e-10), "count"),
    (gf.Lasso(0.01, tol=1e-10), "amount"),
    (gf.PrincipalComponentRegression(5), "amount"),
]


@pytest.mark.parametrize("has_gaps", [False, True])
@pytest.mark.parametrize(("model", "target"), FITS, ids=repr)
def test_codes_give_the_model_of_their_indicators(model, target, has_gaps, table, rng):
    X, y, weights = table[0], TARGETS[target](table[1]), rng.uniform(1, 2, N_ROWS)
    X = X if target == "amount" else X.drop(columns="part")
    X = X.assign(
        **{name: X[name].mask(rng.random(N_ROWS) < 0.05 * has_gaps) for name in {"depot", "part"} & set(X)}
    )
    coded = clone(model).set_params(missing="indicator").fit(X, y, weights)
    plain = clone(model).fit(indicators(coded, X), y, weights)
    pd.testing.assert_frame_equal(coded.summary().table, plain.summary().table, rtol=1e-5, atol=1e-8)
    new = X[:50].assign(depot=X["depot"][:50].mask(np.arange(50) < 9, "new"))
    with pytest.warns(gf.DataWarning, match="new labels"):
        np.testing.assert_allclose(
            output(coded, new), output(plain, indicators(coded, new)), rtol=1e-5, atol=1e-7
        )


def test_absorbed_levels_answer_as_their_indicators_do(table, tmp_path):
    X, y = table
    gf.save(gf.LinearRegression().fit(X, y), tmp_path / "model")
    coded = gf.load(tmp_path / "model")
    plain = gf.LinearRegression().fit(terms := indicators(coded, X), y)
    assert len(coded.solution_.estimates.covariance_factor) == 34
    assert coded.summary().stats == pytest.approx(plain.summary().stats)
    np.testing.assert_allclose(coded.solution_.estimates.inflation, plain.solution_.estimates.inflation)
    pd.testing.assert_frame_equal(coded.covariance(), plain.covariance(), atol=1e-10)
    pd.testing.assert_frame_equal(
        coded.summary(X, y, cov="HC3").table, plain.summary(terms, y, cov="HC3").table
    )
    pd.testing.assert_frame_equal(coded.influence(X, y).table, plain.influence(terms, y).table)
    new = X[:20].assign(part=X["part"][:20].mask(np.arange(20) < 9, "new"))
    with pytest.warns(gf.DataWarning, match="new labels"):
        found = coded.predict_interval(new, kind="confidence")
    np.testing.assert_allclose(found, plain.predict_interval(indicators(coded, new), kind="confidence"))


@pytest.mark.parametrize("place", [0, 5])
def test_of_terms_that_the_levels_repeat_the_later_is_aliased(place, table):
    X, y = table
    X.insert(place, "weight", X["part"].str[1:].astype(int) % 7)
    coded = gf.LinearRegression().fit(X, y)
    plain = gf.LinearRegression().fit(indicators(coded, X), y)
    assert coded.solution_.estimates.aliased.sum() == 1
    pd.testing.assert_frame_equal(coded.summary().table, plain.summary().table)


def test_an_exact_fit_keeps_its_digits(table):
    X = table[0].drop(columns="size")
    model = gf.LinearRegression().fit(X, 1e6 + X["age"] / 8 + X["part"].str[1:].astype(int))
    np.testing.assert_allclose(
        model.summary().table.filter(like="part", axis=0)["estimate"], np.arange(1, 220), 1e-12
    )
    assert model.summary().stats["sigma"] < 1e-9


def test_fifty_thousand_levels_need_no_square_matrix(rng):
    part = rng.permutation(200_000) % 50_000
    X = pd.DataFrame({"part": pd.Categorical(part), "x": rng.normal(size=200_000) + part % 5})
    y = 2 * X["x"] + part % 7 + rng.normal(size=200_000)
    tracemalloc.start()
    table = gf.LinearRegression().fit(X, y).summary().table
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    within = X[["x"]].assign(y=y) - X.assign(y=y).groupby("part").transform("mean")
    assert table.loc["x", "estimate"] == pytest.approx(
        within["x"] @ within["y"] / (within["x"] @ within["x"])
    )
    assert peak < 100e6


@pytest.mark.parametrize(("model", "target"), FITS[:5], ids=repr)
def test_results_do_not_depend_on_threads(model, target, table):
    X, y = table[0] if target == "amount" else table[0].drop(columns="part"), TARGETS[target](table[1])
    one, two = (clone(model).set_params(n_jobs=n).fit(X, y).summary().table for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)
