"""Every estimator with a formula is the same estimator on columns that were derived by hand."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import glassfit as gf
from catalogue import classifies, each, is_a, make

TERMS = "a + log(x) + I(x * z)"


def outputs(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


@each()
def test_a_formula_gives_the_model_of_its_columns(cls, rows, tmp_path):
    target = "hit" if classifies(cls) else "y"
    by_hand = pd.DataFrame({"a": rows.a, "log(x)": np.log(rows.x), "I(x * z)": rows.x * rows.z})
    plain = make(cls, max_iter=1000).fit(by_hand, rows[target])
    model = make(cls, max_iter=1000, formula=f"{target} ~ {TERMS}").fit(rows)
    X = rows[["z", "x", "a"]]
    assert_allclose(outputs(model, X), outputs(plain, by_hand), rtol=1e-9)
    assert model.score(rows) == pytest.approx(plain.score(by_hand, rows[target]))
    assert str(model.summary())
    model.plot()
    explained, expected = model.explain(X[:20]), plain.explain(by_hand[:20])
    assert explained.columns == ["x", "a", "z"]
    assert_allclose(explained.base_value + explained.values.sum(axis=1), expected.output, atol=1e-9)
    assert_allclose(explained.values[:, 1], expected.values[:, 0], atol=1e-9)
    gf.save(model, tmp_path / "model.glassfit")
    for copy in (gf.load(tmp_path / "model.glassfit"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(outputs(copy, X), outputs(model, X))


@each(lambda cls: is_a(cls, "regressor") and not is_a(cls, "network", "optimal"))
def test_interactions_and_curves_survive_a_file(cls, rows, tmp_path):
    model = make(cls, formula="y ~ C(a, 'q') * b + b * ns(x, 3)").fit(rows)
    gf.save(model, tmp_path / "model.glassfit")
    loaded = gf.load(tmp_path / "model.glassfit")
    assert_array_equal(loaded.predict(rows), model.predict(rows))
    assert_allclose(loaded.explain(rows).values, model.explain(rows).values)


@each(lambda cls: is_a(cls, "regressor") and not is_a(cls, "network"))
def test_a_formula_may_have_no_term(cls, rows):
    assert np.ptp(make(cls, formula="y ~ 1").fit(rows).predict(rows[["z"]])) == 0


def test_a_file_withholds_labels_that_a_formulas_model_does_not_use(rows, tmp_path):
    rows = rows.assign(name=[f"secret{k % 40}" for k in range(len(rows))])
    model = gf.Lasso(0.3, formula="y ~ log(x) + name")
    gf.save(model.fit(rows), tmp_path / "model.glassfit")
    loaded = gf.load(tmp_path / "model.glassfit")
    assert "secret" not in repr([loaded.schema_, loaded.term_names_, loaded.notes_])
    assert_array_equal(loaded.predict(rows), model.predict(rows))


def test_shares_of_an_interaction_do_not_depend_on_its_coding(rows):
    first = gf.LinearRegression(formula="y ~ a * b + a * x * z").fit(rows).explain(rows)
    moved = rows.assign(x=rows.x + 1000)
    second = gf.LinearRegression(formula="y ~ C(a, 'r') * (C(b, 'v') + x * z) - 1").fit(moved).explain(moved)
    assert_allclose(second.values, first.values, atol=1e-6)
    assert_allclose(first.base_value + first.values.sum(axis=1), first.output)


def test_shares_of_a_product_are_shapley_values(rows):
    model = gf.LinearRegression(formula="y ~ x * z * years").fit(rows)
    contrast = gf.contrast(model, rows[["x", "z", "years"]].mean(), rows.iloc[3])
    assert_allclose(model.explain(rows[3:4]).values[0], contrast.contributions[["x", "z", "years"]])


def test_a_long_expression_is_shared_among_its_columns(rng):
    X = pd.DataFrame(rng.normal(size=(30, 12))).add_prefix("c")
    model = gf.LinearRegression(formula=f"I({' + '.join(X)})").fit(X, rng.normal(size=30))
    assert_allclose(model.explain(X).values, model.coef_[0] * (X - X.mean()), atol=1e-12)


@pytest.mark.parametrize("cls", [gf.PoissonRegression, gf.GradientBoostingRegressor, gf.AdditiveRegressor])
def test_an_offset_is_an_exposure(cls, rows):
    model = make(cls, loss="poisson", formula="count ~ x + a + offset(log(years))").fit(rows)
    plain = make(cls, loss="poisson").fit(rows[["x", "a"]], rows["count"], offset=np.log(rows.years))
    assert_allclose(model.predict(rows), plain.predict(rows, offset=np.log(rows.years)))
    explained = model.explain(rows)
    assert_allclose(np.exp(explained.base_value + explained.values.sum(axis=1)), model.predict(rows))


def test_least_squares_with_an_offset_is_that_of_the_difference(rows):
    model, other = (gf.LinearRegression(formula=f).fit(rows) for f in ("y ~ x + offset(z)", "I(y - z) ~ x"))
    assert_allclose(model.predict_interval(rows), other.predict_interval(rows) + rows[["z"]].to_numpy())
    assert_allclose(model.summary(rows, cov="HC3").table, other.summary(rows, cov="HC3").table)
    with pytest.raises(ValueError, match="offset, which DecisionTreeRegressor does not take"):
        gf.DecisionTreeRegressor(formula=model.formula).fit(rows)


def test_partial_fit_keeps_the_first_labels_and_constants(rows):
    whole, model = (gf.LinearRegression(formula="log(y) ~ a * b + poly(x, 2)") for _ in range(2))
    model.partial_fit(rows[:100]).partial_fit(rows[100:])
    assert_allclose(model.predict(rows), whole.fit(rows).predict(rows))
    assert gf.support(model, rows)["supported"].all()
    with pytest.raises(ValueError, match="every label in its first call"):
        model.partial_fit(rows.assign(a="new"))


def is_hierarchical(terms):
    sets = [frozenset(term.split(":")) for term in terms]
    return all(len(own) == 1 or own - {factor} in sets for own in sets for factor in own)


@pytest.fixture
def pure_interaction(rows, rng):
    return rows.assign(y=(rows.x - 5) * rows.z + rng.normal(size=len(rows)), x=rows.x - 5)


@pytest.mark.parametrize("direction", ["backward", "both"])
@pytest.mark.parametrize("inner", [gf.LinearRegression, gf.GeneralizedLinearRegression])
def test_stepwise_selection_keeps_lower_order_terms(pure_interaction, direction, inner):
    selector = gf.StepwiseSelector(inner(formula="y ~ x * z + a * b + poly(years, 2)"), direction, "bic")
    chosen = selector.fit(pure_interaction).estimator_.formula
    assert is_hierarchical(chosen.removeprefix("y ~ ").split(" + "))
    if direction == "backward":
        assert chosen == "y ~ x + z + x:z"
        assert selector.get_feature_names_out().tolist() == ["x", "z"]
        assert "poly(years, 2)" in selector.steps_["column"].tolist()
    expected = inner(formula=chosen).fit(pure_interaction).predict(pure_interaction)
    assert_allclose(selector.predict(pure_interaction), expected)


def test_a_power_keeps_its_column(pure_interaction, rng):
    rows = pure_interaction.assign(y=pure_interaction.x**2 + rng.normal(size=240))
    selector = gf.StepwiseSelector(formula="y ~ x + I(x^2) + z", direction="backward", criterion="bic")
    assert selector.fit(rows).estimator_.formula == "y ~ x + I(x^2)"


def test_best_subsets_are_the_best_that_keep_lower_order_terms(pure_interaction):
    terms = ["x", "z", "a", "x:z", "x:a", "z:a", "x:z:a"]
    model = gf.BestSubsetRegression("aic", formula="y ~ x * z * a").fit(pure_interaction)
    assert len(model.subsets_) == len(terms)
    for size, found in model.subsets_.iterrows():
        allowed = filter(is_hierarchical, combinations(terms, size))
        fits = [gf.LinearRegression(formula=f"y ~ {'+'.join(own)}").fit(pure_interaction) for own in allowed]
        assert is_hierarchical(found["columns"])
        assert found["aic"] == pytest.approx(min(fit.summary().stats["aic"] for fit in fits))
