import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import sparse, stats
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression as ForeignRegression
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import glassfit as gf
from glassfit.base.parameters import estimator


@estimator
class RefittedRegression(gf.LinearRegression):
    """The selector cannot tell that this is least squares, and so refits it."""


def chosen(selector):
    return selector.get_feature_names_out().tolist()


def moves(selector):
    return selector.steps_[["action", "column"]].to_numpy().tolist()


@pytest.fixture
def table(rng):
    """`proxy` is the best single column, and useless beside `a` and `b`."""
    X = pd.DataFrame(rng.normal(size=(90, 4)), columns=["a", "b", "c", "d"])
    X["proxy"] = X["a"] + X["b"] + 0.6 * rng.normal(size=90)
    X["site"] = rng.choice(["north", "south", "west"], 90)
    return X, (X["a"] + X["b"] + 0.6 * (X["site"] == "west") + 0.5 * rng.normal(size=90)).rename("y")


def test_workers_matches_r_step(workers, r):
    selector = gf.StepwiseSelector(gf.LogisticRegression(), direction="backward", criterion="aic").fit(
        *workers
    )
    assert chosen(selector) == r["workers_backward_aic"]
    assert selector.steps_["aic"].iloc[-1] == pytest.approx(selector.summary().stats["aic"])


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("criterion", ["cv", "aic", "bic"])
@pytest.mark.parametrize("goal", [None, 4])
def test_sweeping_takes_the_steps_of_plain_refits(table, rng, direction, criterion, goal):
    X, y = table
    weights = {"cv": rng.uniform(0.5, 2, 90), "aic": rng.uniform(0.5, 2, 90), "bic": rng.integers(0, 3, 90)}
    settings = {"direction": direction, "criterion": criterion, "n_features_to_select": goal}
    cv = TimeSeriesSplit(2) if goal else 3
    swept, refitted = (
        gf.StepwiseSelector(model(fit_intercept=direction != "both"), cv=cv, **settings).fit(
            X, y, weights[criterion]
        )
        for model in (gf.LinearRegression, RefittedRegression)
    )
    pd.testing.assert_frame_equal(swept.steps_, refitted.steps_, rtol=1e-9)
    assert swept.start_score_ == pytest.approx(refitted.start_score_)
    assert goal in (None, swept.get_support().sum())


@pytest.mark.parametrize("criterion", ["cv", "aic", "bic", "p"])
def test_both_directions_drop_what_later_columns_replace(table, criterion):
    selector = gf.StepwiseSelector(direction="both", criterion=criterion).fit(*table)
    assert moves(selector)[0] == ["add", "proxy"]
    assert ["drop", "proxy"] in moves(selector)
    assert {"a", "b", "site"} <= set(chosen(selector))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("family", ["ols", "logit"])
def test_p_values_are_those_of_nested_fits(table, direction, family):
    X, y = table
    y = y if family == "ols" else (y + X["c"].to_numpy()[::-1] > 0) * 1
    model = gf.LinearRegression() if family == "ols" else gf.LogisticRegression()
    goal = 6 if direction == "forward" else 1
    selector = gf.StepwiseSelector(model, direction=direction, criterion="p", n_features_to_select=goal).fit(
        X, y
    )

    def fit(columns):
        unfitted = getattr(smf, family)(" + ".join(["y ~ 1", *columns]), X.assign(y=y))
        return unfitted.fit() if family == "ols" else unfitted.fit(disp=0)

    def p_value(held, column):
        larger, smaller = fit(held | {column}), fit(held - {column})
        if family == "ols":
            return larger.compare_f_test(smaller)[1]
        return stats.chi2.sf(2 * (larger.llf - smaller.llf), larger.df_model - smaller.df_model)

    held = set() if direction == "forward" else set(X)
    for column, found in selector.steps_[["column", "p_value"]].to_numpy():
        options = {name: p_value(held, name) for name in (set(X) - held if direction == "forward" else held)}
        assert column == (min if direction == "forward" else max)(options, key=options.get)
        assert found == pytest.approx(options[column], rel=1e-6)
        held ^= {column}


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("criterion", ["cv", "bic", "p"])
def test_of_columns_that_repeat_each_other_the_first_stays(table, direction, criterion):
    X, y = table
    X = X[["a", "b", "site"]].assign(again=2 * X["a"] + 1, same=7.3, place=X["site"].str.upper())
    selector = gf.StepwiseSelector(direction=direction, criterion=criterion).fit(X, y)
    assert chosen(selector) == ["a", "b", "site"]


def test_an_aliased_column_takes_the_place_of_one_that_leaves(table):
    X, y = table
    X = X.assign(
        is_west=X["site"] == "west", total=X["a"] + X["b"], near=X["c"] + 1e-4 * X["d"][::-1].to_numpy()
    )
    swept, refitted = (
        gf.StepwiseSelector(model, direction="backward", criterion="bic").fit(X, y)
        for model in (gf.LinearRegression(), RefittedRegression())
    )
    np.testing.assert_allclose(swept.steps_["bic"], refitted.steps_["bic"], rtol=1e-7)
    assert swept.steps_["bic"].iloc[-1] == pytest.approx(swept.summary().stats["bic"], rel=1e-12)


def test_more_columns_than_rows(rng):
    X = rng.normal(size=(30, 80))
    y = 3 * X[:, 4] - 2 * X[:, 70] + 0.3 * rng.normal(size=30)
    assert chosen(gf.StepwiseSelector(n_features_to_select=2).fit(sparse.csr_array(X), y)) == ["x4", "x70"]
    with pytest.warns(gf.DataWarning, match="AIC lets in columns"):
        assert gf.StepwiseSelector(criterion="aic").fit(X, y).summary().stats["df_residual"] >= 1
    with pytest.warns(gf.DataWarning, match="too few rows to choose 50 columns"):
        gf.StepwiseSelector(n_features_to_select=50).fit(X, y)
    with pytest.raises(ValueError, match=r"too few rows.*direction='forward'"):
        gf.StepwiseSelector(direction="backward").fit(X, y)


def test_the_default_resists_chance_on_a_wide_table(rng):
    X = rng.normal(size=(100, 400))
    support = gf.StepwiseSelector().fit(X, X[:, :3].sum(axis=1) + rng.normal(size=100)).get_support()
    assert support[:3].all()
    assert support.sum() <= 5


def test_results_are_those_of_the_chosen_model(table):
    X, y = table
    selector = gf.StepwiseSelector(direction="backward", criterion="bic").fit(X, y)
    narrow = selector.transform(X[X.columns[::-1]])
    pd.testing.assert_frame_equal(narrow, X[["a", "b", "site"]])
    plain = gf.LinearRegression().fit(narrow, y)
    np.testing.assert_allclose(selector.predict(X), plain.predict(narrow))
    np.testing.assert_allclose(selector.estimator_.predict(narrow), plain.predict(narrow))
    np.testing.assert_allclose(selector.predict_interval(X, 0.9).mean(axis=1), plain.predict(narrow))
    summary = selector.summary(X, y, cov="HC3")
    pd.testing.assert_frame_equal(summary.table, plain.summary().table[["estimate"]])
    assert any("optimistic" in note for note in summary.notes)
    shares = selector.explain(X).to_frame()
    pd.testing.assert_frame_equal(shares[narrow.columns], plain.explain(narrow).to_frame())
    assert not shares.drop(columns=narrow.columns).to_numpy().any()


def test_columns_of_an_array_keep_their_positions_as_names(rng):
    X = rng.normal(size=(80, 5))
    y = X[:, 3] + 0.1 * rng.normal(size=80)
    selector = gf.StepwiseSelector(n_features_to_select=0.2).fit(X, y)
    assert selector.summary(X, y, cov="HC3").table.index.tolist() == ["intercept", "x3"]
    np.testing.assert_array_equal(selector.transform(X), X[:, [3]])
    assert sparse.issparse(selector.transform(sparse.csr_array(X)))
    assert make_pipeline(selector, gf.Ridge()).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("name", ["LinearRegression", "LogisticRegression", "neighbours"])
def test_noise_chooses_no_column(rng, name):
    model = KNeighborsRegressor() if name == "neighbours" else getattr(gf, name)()
    X, y = rng.normal(size=(300, 2)), np.arange(300) % 2
    criterion = "cv" if isinstance(model, KNeighborsRegressor) else "bic"
    selector = gf.StepwiseSelector(model, criterion=criterion).fit(X, y)
    assert selector.transform(X).shape == (300, 0)
    np.testing.assert_allclose(
        selector.predict_proba(X) if is_classifier(model) else selector.predict(X), 0.5
    )
    assert not selector.explain(X).values.any()
    assert "no column)" not in str(selector.summary())
    assert selector.plot() is not None


def test_a_classifier_keeps_its_labels_and_rule(table):
    X, y = table
    labels = np.where(y + X["c"].to_numpy()[::-1] > 0, "high", "low")
    selector = gf.StepwiseSelector(gf.LogisticRegression(pos_label="high", threshold=0.8), cv=3).fit(
        X, labels
    )
    assert is_classifier(selector)
    assert selector.classes_.tolist() == ["high", "low"]
    np.testing.assert_array_equal(selector.predict(X) == "high", selector.predict_proba(X)[:, 0] > 0.8)
    assert selector.explain(X).output_name == "log-odds of y = high"


def test_foreign_estimators(table):
    X, y = table[0].drop(columns="site"), table[1]
    own, foreign = (
        gf.StepwiseSelector(model, criterion="aic").fit(X, y)
        for model in (gf.LinearRegression(), ForeignRegression())
    )
    np.testing.assert_allclose(foreign.predict(X), own.predict(X))
    assert foreign.summary().table.equals(own.steps_)
    with pytest.raises(TypeError, match="explain needs a glassfit estimator"):
        foreign.explain(X)
    classifier = gf.StepwiseSelector(RidgeClassifier(), n_features_to_select=1, cv=KFold(3))
    assert chosen(classifier.fit(X.to_numpy(), X["c"] > 0)) == ["x2"]
    assert not hasattr(classifier, "predict_proba")


def test_settings_by_column_follow_their_columns(table):
    X, y = table
    X = X[["c", "a", "site"]].assign(site=X["site"].map({"north": 1, "south": 3, "west": 2}))
    model = gf.Ridge(penalty_factor=[1, np.inf, 1], categorical_features=["site"])
    selector = gf.StepwiseSelector(model, n_features_to_select=1, cv=3).fit(X, y + 3 * (X["site"] == 2))
    assert selector.estimator_.term_names_ == ["site[2]", "site[3]"]


@pytest.mark.parametrize("model", [gf.Lasso(0.1), KNeighborsRegressor()], ids=repr)
def test_likelihood_criteria_refuse_other_fits(rng, model):
    with pytest.raises(ValueError, match=r"maximum likelihood.*criterion='cv'"):
        gf.StepwiseSelector(model, criterion="aic").fit(rng.normal(size=(30, 2)), rng.normal(size=30))


def test_asking_for_too_many_columns_is_refused(table):
    with pytest.raises(ValueError, match="n_features_to_select is 7, but X has only 6"):
        gf.StepwiseSelector(n_features_to_select=7).fit(*table)


def test_poisson_tests_allow_for_overdispersion(rng):
    X = rng.normal(size=(400, 8))
    y = rng.negative_binomial(1, 1 / (1 + np.exp(3 + 0.5 * X[:, 2])))
    selector = gf.StepwiseSelector(
        gf.PoissonRegression(), direction="backward", criterion="p", significance=0.001
    )
    assert chosen(selector.fit(X, y)) == ["x2"]
