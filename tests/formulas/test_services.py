"""What takes X and y takes a formula's left side in place of y, and speaks of the user's columns."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

import glassfit as gf
from glassfit.cli.commands import program

FORMULA = "log(y) ~ a * log(x) + z"


def model(formula=FORMULA):
    return gf.LinearRegression(formula=formula)


def test_validation_scores_the_left_side_as_written(rows):
    found, expected = gf.cross_validate(model(), rows, cv=KFold(3)), np.zeros(len(rows))
    for train, test in KFold(3).split(rows):
        expected[test] = model().fit(rows.iloc[train]).predict(rows.iloc[test])
    assert_allclose(found.outputs, expected)
    assert found.subject == "log(y)"
    assert_allclose(gf.cross_validate(model(), rows.drop(columns="y"), rows.y, cv=KFold(3)).outputs, expected)


def test_a_role_can_be_a_term_too(rows):
    found = gf.cross_validate(model("y ~ x + block"), rows, groups="block", cv=4)
    assert len(found.splits) == 4
    conformal = gf.Conformal(model("y ~ x + block"), cv=4).fit(rows, groups="block")
    assert_allclose(conformal.predict(rows), model("y ~ x + block").fit(rows).predict(rows))


def test_an_array_keeps_the_numbers_of_its_columns(rows):
    cells = rows[["y", "z", "x"]].to_numpy()
    conformal = gf.Conformal(model("x0 ~ log(x2)"), cv=2).fit(cells)
    assert_allclose(conformal.predict(cells), model("y ~ log(x)").fit(rows).predict(rows))


def test_the_bootstrap_keeps_the_basis_of_a_polynomial(rows):
    exact = rows.assign(y=rows.x**2)
    table = gf.bootstrap(model("y ~ poly(x, 2)"), exact, n_resamples=5).table
    assert table.index.tolist() == ["intercept", "poly(x, 2)[1]", "poly(x, 2)[2]"]
    assert (table["std_error"] < 1e-9).all()


def test_formulas_can_be_tuned_but_not_across_scales(rows):
    tuned = gf.tune(model(), rows, grid={"formula": ["log(y) ~ x", FORMULA]}, cv=2)
    assert tuned.best.formula == FORMULA
    with pytest.raises(ValueError, match="cannot be scored beside"):
        gf.tune(model(), rows, grid={"formula": ["y ~ x", FORMULA]})


def test_curves_and_resamples_need_no_y(rows):
    ridge = gf.Ridge(formula=FORMULA)
    assert gf.validation_curve(ridge, rows, parameter="alpha", values=[0.001, 10], cv=2).best == 0.001
    assert "log(y)" not in gf.learning_curve(ridge, rows, cv=2).table
    assert str(gf.bias_variance(ridge, rows, n_resamples=10))
    path = gf.regularization_path(rows, formula="y ~ a * x - 1", alphas=[1e-9], tol=1e-12)
    assert_allclose(path.coefs[0], model("y ~ a * x - 1").fit(rows).coef_, rtol=1e-3)


def test_compare_hides_the_target_and_the_groups_from_other_models(rows):
    some = rows[["x", "a", "z", "block", "y"]]
    own = {"mine": model(FORMULA + " + block")}
    board = gf.compare(some, models=own, families=["linear"], groups="block", cv=2)
    assert board.best_name == "mine"
    assert board.validations["linear"].score.value < 0.9
    assert "log(y)" in gf.report(board).html
    with pytest.raises(ValueError, match="Leave y out"):
        gf.compare(some.drop(columns="y"), some.y, models=own)


def test_compare_gives_a_formula_to_every_family(rows):
    board = gf.compare(rows, formula="hit ~ C(block) + log(x)", families=["linear"], cv=2)
    assert board.best.term_names_ == ["block[2]", "block[3]", "block[4]", "log(x)"]


def test_effects_are_of_the_users_columns(rows):
    fitted = gf.PoissonRegression(formula="count ~ a * ns(x, 2) + C(block) + offset(log(years))").fit(rows)
    assert gf.permutation_importance(fitted, rows, n_repeats=2).importances.index.tolist() == [
        *("x", "a", "block", "years")
    ]
    curve = gf.partial_dependence(fitted, rows, "x", grid=[2.5])
    assert_allclose(curve.average[0], fitted.predict(rows.assign(x=2.5)).mean())
    assert gf.partial_dependence(fitted, rows, "block").grid.tolist() == [1, 2, 3, 4]
    change = gf.contrast(fitted, rows.iloc[0], rows.iloc[0].to_dict() | {"years": 4.0, "z": 9.0})
    assert change.table.index.tolist() == ["years"]
    assert change.after == pytest.approx(change.before * 4 / rows.years[0])
    assert gf.support(fitted, rows[:1].assign(x=50.0))["reason"].iloc[0].startswith("x is 50")


def test_a_report_validates_the_formula(rows):
    fitted = model("log(y) ~ . - count - hit + a:x").fit(rows)
    html = gf.report(fitted, rows, cases=rows[:2]).html
    assert "Predicting log(y)" in html
    assert "240 rows that it had not seen" in html


def test_each_group_gets_the_formula(rows):
    numbers = rows[["x", "z", "y", "block"]]
    models = gf.fit_groups(model("log(y) ~ x * z"), numbers, by="block")
    own = numbers[numbers.block == 2]
    assert_allclose(models.predict(own), model("log(y) ~ x * z").fit(own).predict(own))
    assert "x:z" in models.table


@pytest.mark.parametrize(
    "estimator",
    [
        gf.LinearRegression(formula="log(y) ~ a * b + C(block, 2) + a:ns(x, 3) + poly(z, 2) - 1"),
        gf.LinearRegression(formula="y ~ a * log(x) + offset(z)"),
        gf.LassoCV(formula="y ~ a * b + a * log(x)"),
        gf.BestSubsetRegression(formula="y ~ a * b + a * log(x) + z"),
        gf.PoissonRegression(formula="count ~ a * log(x) + offset(log(years))"),
        gf.LogisticRegression(formula="I(y > 8) ~ b * sqrt(x)"),
        gf.GradientBoostingRegressor(formula="y ~ a:b + log(x)", n_estimators=5, early_stopping=False),
    ],
    ids=lambda estimator: estimator.formula,
)
def test_files_in_batches_give_the_fit_in_memory(rows, tmp_path, estimator):
    for k, part in enumerate((rows[:90], rows[90:])):
        part.to_parquet(tmp_path / f"{k}.parquet", index=False)
    large, whole = gf.fit_large(estimator, tmp_path), estimator.fit(rows)
    gf.save(large, tmp_path / "model.glassfit")
    found, expected = gf.load(tmp_path / "model.glassfit").explain(rows), whole.explain(rows)
    assert found.columns == expected.columns
    assert large.target_name_ == whole.target_name_
    assert_allclose(found.values, expected.values, atol=1e-6 if hasattr(whole, "coef_") else 0.1)


@pytest.mark.parametrize("reading", ["--in-memory", "--in-batches"])
def test_the_command_line_takes_a_formula(rows, tmp_path, reading):
    data, saved, out = (str(tmp_path / name) for name in ("rows.csv", "model.glassfit", "out.csv"))
    rows.to_csv(data, index=False)
    formula = "log(y) ~ a * log(x) + C(block)"
    run = CliRunner(catch_exceptions=False).invoke
    printed = run(
        program(), ["fit", data, "--model", "linear", "--formula", formula, "--save", saved, reading]
    )
    assert "a[q]:log(x)" in printed.output
    run(program(), ["predict", saved, data, "--explain", "--output", out])
    written = pd.read_csv(out)
    assert_allclose(written["prediction"], model(formula).fit(rows).predict(rows))
    assert {"share_x", "share_a", "share_block"} <= set(written)


# Collett's budworms, as in Venables and Ripley's Modern Applied Statistics with S, section 7.2.
BUDWORMS = pd.DataFrame(
    {
        "dose": [1, 2, 4, 8, 16, 32] * 2,
        "sex": ["M"] * 6 + ["F"] * 6,
        "dead": [1, 4, 9, 13, 18, 20, 0, 2, 6, 10, 12, 16],
        "n": 20,
    }
)


def budworm_model(formula, rows=BUDWORMS, **roles):
    return gf.GeneralizedLinearRegression("binomial", formula=formula).fit(rows, trials="n", **roles)


@pytest.mark.parametrize(("sex", "dose"), [("M", 4.7), ("F", 9.9)])
def test_a_lethal_dose_is_in_the_columns_own_units(sex, dose):
    fitted = budworm_model("dead ~ sex * log2(dose)")
    found = gf.inverse_predict(fitted, BUDWORMS, column="dose", at={"sex": sex})
    assert found.estimate == pytest.approx(dose, abs=0.05)
    assert fitted.predict({"sex": sex, "dose": found.estimate}) == pytest.approx(0.5)
    logged = BUDWORMS.assign(dose=np.log2(BUDWORMS.dose))
    plain = gf.inverse_predict(budworm_model("dead ~ sex * dose", logged), logged, "dose", at={"sex": sex})
    assert_allclose(np.log2([found.lower, found.upper]), [plain.lower, plain.upper], rtol=1e-6)
    assert found.std_error == pytest.approx(plain.std_error * np.log(2) * found.estimate, rel=1e-5)
    assert found.outcomes["value"].tolist() == BUDWORMS.dose.tolist()
    found.plot()


def test_a_falling_scale_keeps_the_limits_in_order():
    rising, falling = (budworm_model(f"dead ~ sex + {term}") for term in ("log(dose)", "log(1 / dose)"))
    first, second = (gf.inverse_predict(each, BUDWORMS, column="dose") for each in (rising, falling))
    assert_allclose(
        [second.lower, second.estimate, second.upper], [first.lower, first.estimate, first.upper], 1e-6
    )


def test_along_a_curve_the_limits_are_where_the_band_crosses():
    fitted = budworm_model("dead ~ sex + ns(log(dose), 2)")
    found = gf.inverse_predict(fitted, BUDWORMS, column="dose", at={"sex": "F"})
    at = pd.DataFrame({"sex": "F", "dose": [found.upper, found.lower]})
    assert_allclose(np.diag(fitted.predict_interval(at, kind="confidence")), 0.5)
    peaked = BUDWORMS.assign(dead=[1, 9, 17, 18, 9, 2] * 2)
    with pytest.raises(ValueError, match="more than once"):
        gf.inverse_predict(budworm_model("dead ~ poly(log(dose), 2)", peaked), peaked, column="dose")


@pytest.mark.parametrize("terms", ["x + who:kind", "x + who * kind"])
@pytest.mark.parametrize(
    "model", [gf.DecisionTreeRegressor(max_depth=1), gf.Lasso(alpha=0.3)], ids=["tree", "lasso"]
)
@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_a_file_withholds_the_labels_of_an_unused_interaction(model, terms, rng, tmp_path):
    who = [f"patient{k % 20}" for k in range(120)]
    table = pd.DataFrame({"x": rng.normal(size=120), "who": who, "kind": rng.choice(["a", "b", "c"], 120)})
    model.set_params(formula=f"y ~ {terms}").fit(table.assign(y=np.sign(table["x"])))
    gf.save(model, path := tmp_path / "model.glassfit")
    assert b"patient" not in path.read_bytes()
    np.testing.assert_array_equal(gf.load(path).predict(table), model.predict(table))
