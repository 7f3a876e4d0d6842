"""What a formula may say, and the error for what it may not."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import glassfit as gf
from glassfit.data.formula import parse
from glassfit.data.model_matrix import ModelMatrix


def fit(formula, rows, *arguments, **roles):
    return gf.LinearRegression(formula=formula).fit(rows, *arguments, **roles)


@pytest.mark.parametrize(
    ("formula", "place", "words"),
    [
        ("y ~ x + yeras", "yeras", "Did you mean 'years'"),
        ("y ~ log(x + blok)", "blok", "Did you mean 'block'"),
        ("yy ~ x", "yy", "Did you mean 'y'"),
        ("y ~ np.log(x)", "np.log(x)", "Did you mean 'log'"),
        ("y ~ __import__('os')", "__import__('os')", "unknown function"),
        ("y ~ I(x[0])", "[", "cannot hold"),
        ("y ~ {x + 1}", "{", "cannot hold"),
        ("y ~ x +", "+", "ends after"),
        ("y ~ x + * z", "*", "lacks a column"),
        ("y ~ my column", "column", "backticks"),
        ("y ~ (x + z", "(", "never closed"),
        ("y ~ x)", ")", "never opened"),
        ("y ~ `x", "`", "never closed"),
        ("y ~ x ~ z", "~", "more than one"),
        ("y = x", "=", "Write it like"),
        ("y ~ 2 * x", "2", "inside I"),
        ("y ~ x > 2", "2", "inside I"),
        ("y ~ (x + z)^1.5", "1.5", "whole number"),
        ("y ~ poly(x, 99)", "99", "from 1 to 15"),
        ("y ~ poly(block, 4)", "poly(block, 4)", "5 different values"),
        ("y ~ ns(x, knots = 20)", "ns(x, knots = 20)", "beyond its ends"),
        ("y ~ log(poly(x, 2))", "poly(x, 2)", "inside another"),
        ("y ~ log(a)", "log(a)", "holds labels"),
        ("y ~ C(a, reference='Q')", "C(a, reference='Q')", "Did you mean 'q'"),
        ("y ~ C(a, contrast='q')", "contrast", "takes x and reference"),
        ("y ~ C(block) + block:x", "block", "one way"),
        ("y ~ x:offset(z)", "offset(z)", "only add an offset"),
        ("log(y) ~ x + y", "y", "both sides"),
        ("cbind(count, y) ~ x", "cbind(count, y)", "trials"),
        ("y ~ x + (1 | a)", "1 | a", "MixedRegression"),
    ],
)
def test_an_error_points_at_the_place(rows, formula, place, words):
    with pytest.raises(ValueError, match=words) as caught:
        fit(formula, rows)
    *_, line, marks = str(caught.value).splitlines()
    assert line.strip() == formula
    assert line[marks.index("^") : len(marks)] == place


WIDE = [f"c{j}" for j in range(200)]


@pytest.mark.parametrize(
    "text",
    [
        ".^50",
        "*".join(WIDE[:30]),
        ":".join(["(c0 + c1 + c2)"] * 30),
        ":".join(WIDE),
        " + ".join(["."] * 10_000),
        "(" * 5000 + "c0" + ")" * 5000,
        "log(" * 40 + "c0" + ")" * 40,
        "I(" + "-" * 5000 + "c0)",
        "I(" + "c0^" * 5000 + "2)",
        "I(" + "c0 + " * 5000 + "2)",
        "c0 + " * 50_000 + "c0",
    ],
    ids=lambda text: text[:12],
)
def test_a_formula_beyond_a_limit_is_refused(text):
    with pytest.raises(ValueError, match="limit") as caught:
        parse("y ~ " + text, WIDE)
    assert len(str(caught.value)) < 500


def test_a_long_sum_is_within_the_limits():
    names = [f"c{j}" for j in range(3000)]
    assert len(parse(" + ".join(names), names).terms) == 3000


def test_too_many_cells_are_refused():
    labels = pd.Categorical(np.arange(400))
    with pytest.raises(ValueError, match=r"160,000 coefficients, most for a:b"):
        fit("y ~ a:b", pd.DataFrame({"a": labels, "b": labels, "y": np.arange(400.0)}))


@pytest.mark.slow
def test_any_text_gives_a_fit_or_a_value_error(rows):
    words = [
        "y",
        "x",
        "a",
        "b",
        ".",
        "0",
        "1",
        "2",
        "~",
        "+",
        "+",
        "-",
        "*",
        ":",
        "/",
        "^",
        "(",
        "(",
        ")",
        ")",
        "|",
        ",",
        "=",
        "log(",
        "I(",
        "C(",
        "poly(",
        "offset(",
        "'p'",
        ">",
        "%in%",
        "`",
    ]
    rng, n_parsed = np.random.default_rng(0), 0
    for _ in range(4000):
        try:
            ModelMatrix.learn(" ".join(rng.choice(words, rng.integers(1, 7))), rows[:20])
            n_parsed += 1
        except ValueError as error:
            assert "formula" in str(error) or "cannot be computed" in str(error)  # noqa: PT017
    assert n_parsed > 100


def test_an_undefined_value_names_its_row(rows):
    model = fit("log(y) ~ log(x)", rows)
    bad = rows.set_axis(rows.index + 100)
    bad.loc[107, ["x", "y"]] = -2.0
    message = r"log\(x\) cannot be computed in 1 row, first in row 107, where x is -2"
    for attempt in (lambda: fit("z ~ log(x)", bad), lambda: model.predict(bad), lambda: model.explain(bad)):
        with pytest.raises(ValueError, match=message):
            attempt()
    with pytest.raises(ValueError, match=r"log\(y\) .* row 107"):
        fit("log(y) ~ z", bad)
    with pytest.raises(ValueError, match=r"row 107.*divides by 0"):
        fit("z ~ I(1 / (x + 2) > 0)", bad)


def test_terms_are_named_as_written(rows):
    odd = rows.rename(columns={"z": "wind (m/s)", "b": "a`b"})
    model = fit(r"y ~ a * log2(x) + poly(`wind (m/s)`, 2) + C(block, reference=3) + `a\`b`", odd)
    assert model.term_names_ == [
        *("a[q]", "a[r]", "log2(x)", "poly(`wind (m/s)`, 2)[1]", "poly(`wind (m/s)`, 2)[2]"),
        *("block[1]", "block[2]", "block[4]", "a`b[v]", "a[q]:log2(x)", "a[r]:log2(x)"),
    ]
    assert model.feature_names_in_.tolist() == ["x", "a", "wind (m/s)", "a`b", "block"]
    assert "block = 3" in " ".join(model.notes_)


def test_a_dot_leaves_out_the_target_and_the_roles(rows):
    some = rows[["x", "z", "block", "years", "y"]]
    assert fit("log(y) ~ . - z", some, sample_weight="years").term_names_ == ["x", "block"]
    assert fit("y ~ x + block", some, groups="block").term_names_ == ["x", "block"]
    assert fit("y ~ . - block + C(block) - x - z - years", some).term_names_[0] == "block[2]"


def test_the_target_can_be_given_in_each_way(rows):
    expected, X = fit("log(y) ~ x", rows).coef_, rows[["x"]]
    for arguments in [(X, rows.y), (X, rows.y.to_numpy()), (rows, rows.y), (rows, np.log(rows.y))]:
        assert_allclose(fit("log(y) ~ x", *arguments).coef_, expected)
    assert_allclose(fit("y ~ x", X[::-1], rows.y.to_numpy()[::-1]).coef_, fit("y ~ x", rows).coef_)
    assert_allclose(fit("~ x", X, np.log(rows.y)).coef_, expected)
    with pytest.raises(ValueError, match="y holds other values"):
        fit("y ~ x", rows, rows.z)
    with pytest.raises(ValueError, match="y is None"):
        fit("x", rows)


def test_rows_of_weight_0_are_not_computed(rows):
    counts = rows.index % 3 > 0
    spoilt = rows.assign(x=rows.x.where(counts, -1), y=rows.y.where(counts, -1), weight=1.0 * counts)
    found, expected = (
        fit("log(y) ~ log(x)", spoilt, sample_weight="weight"),
        fit("log(y) ~ log(x)", rows[counts]),
    )
    assert_allclose(found.summary(spoilt, cov="HC3").table, expected.summary(rows[counts], cov="HC3").table)


def test_any_container_will_do(rows):
    model = fit("y ~ a * ns(x, 3)", rows)
    expected = model.predict(rows)
    assert_allclose(fit(model.formula, pl.from_pandas(rows)).predict(pl.from_pandas(rows)), expected)
    for one in (rows.iloc[5], rows.iloc[5].to_dict(), rows[5:6]):
        assert_allclose(model.predict(one), expected[5:6])
    cells = rows[["z", "x", "y"]].to_numpy()
    assert_allclose(fit("x2 ~ log(x1)", cells).predict(cells[:, :2]), fit("y ~ log(x)", rows).predict(rows))


@pytest.mark.parametrize("formula", ["y ~ a * b", "y ~ a:b - 1", "y ~ C(a, 'r') * C(b, 'v') * x"])
def test_a_new_label_is_an_average_one_inside_interactions(rows, formula):
    model, shares = fit(formula, rows), rows.a.value_counts(normalize=True)
    expected = sum(share * model.predict(rows.assign(a=label)) for label, share in shares.items())
    with pytest.warns(gf.DataWarning, match="new labels"):
        assert_allclose(model.predict(rows.assign(a="other")), expected)


def test_missing_cells_are_spoken_of_by_column(rows):
    gappy = rows.assign(x=rows.x.mask(rows.index < 9))
    with pytest.raises(ValueError, match=r"'x' \(9 rows\)"):
        fit("y ~ a * poly(x, 2)", gappy)
    model = gf.LinearRegression(formula="y ~ a * poly(x, 2)", missing="indicator").fit(gappy)
    assert sum("missing" in name for name in model.term_names_) == 1
    assert np.isfinite(model.predict(gappy)).all()


def test_many_slopes_are_stored_sparsely_and_fit_the_same(rows):
    rows = rows.assign(site=pd.Categorical(rows.index % 20))
    formula = "y ~ site + site:poly(x, 2)"
    model, matrix = fit(formula, rows), ModelMatrix.learn(formula, rows).matrix(rows)
    assert model._encode(rows).is_sparse
    basis = ModelMatrix.learn("poly(x, 2) - 1", rows).matrix(rows)
    assert_allclose(matrix[:, 20:], np.hstack([pd.get_dummies(rows.site) * own[:, None] for own in basis.T]))
    assert_allclose(model.coef_, np.linalg.lstsq(matrix, rows.y)[0][1:], rtol=1e-7)


def test_frequency_weights_are_copies_for_knots_too(rows):
    copies = rows.block.to_numpy()
    formula = "y ~ ns(x, 4) + poly(z, 2)"
    weighted = gf.LinearRegression(formula=formula, weight_type="frequency").fit(rows, sample_weight=copies)
    assert_allclose(weighted.coef_, fit(formula, rows.loc[rows.index.repeat(copies)]).coef_)


def test_labels_sum_to_zero_on_request():
    grid = pd.MultiIndex.from_product([list("pqr"), list("uv"), [1.0, 2.0]], names=list("abx")).to_frame()
    model = ModelMatrix.learn("a * b + b * x", grid)
    labelled = [k for term in model.terms if term.name != "x" for k in term.positions]
    assert_allclose(model.matrix(grid, sum_to_zero=True)[:, labelled].sum(axis=0), 0)


def test_bars_are_set_apart():
    formula = parse("y ~ . + (1 + x || g) + (0 + x | a/b)", ["y", "x", "g", "a", "b"])
    assert [[factor.name for factor in term] for term in formula.terms] == [["x"]]
    found = [(bar.group, bar.is_correlated, bar.effects.has_intercept) for bar in formula.bars]
    assert found == [(("g",), False, True), (("a",), True, False), (("a", "b"), True, False)]


def test_formulaic_is_imported_only_for_a_formula():
    fits = "import sys, glassfit as gf; gf.LinearRegression().fit([[1], [2], [4]], [1, 2, 3]).predict([[1]])"
    subprocess.run([sys.executable, "-c", f"{fits}; assert 'formulaic' not in sys.modules"], check=True)
