"""Columns of labels, which are summed by their codes, against their indicators written out as numbers."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.base import clone
from sklearn.model_selection import KFold

import glassfit as gf

pytestmark = pytest.mark.filterwarnings("ignore:Separation")


def labelled(n_rows, *level_counts):
    """A frame, its indicators, and targets of every kind."""
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame({"x": rng.normal(3, size=n_rows)})
    score = X["x"].to_numpy() - 3
    for k, count in enumerate(level_counts):
        codes = rng.permutation(n_rows) % count
        X[f"label{k}"] = np.array([f"level {code:05}" for code in range(count)], object)[codes]
        score += rng.normal(0, 0.5, count)[codes]
    X["z"] = rng.normal(size=n_rows)
    columns = [pd.get_dummies(X[name], drop_first=True) if "label" in name else X[name] for name in X]
    noisy = score + rng.logistic(size=n_rows)
    targets = {
        "binary": noisy > 0,
        "classes": np.digitize(noisy, [-1, 1]),
        "count": rng.poisson(np.exp(score / 2)),
        "amount": rng.gamma(4, np.exp(score / 2)),
    }
    return X, pd.concat(columns, axis=1).to_numpy(float), targets


def assert_same_tables(coded, dense, rtol=1e-6):
    for column in ("estimate", "std_error"):
        found, expected = (model.summary().table[column] for model in (coded, dense))
        np.testing.assert_allclose(found, expected, rtol=rtol, atol=rtol / 10)
    assert coded.summary().stats == pytest.approx(dense.summary().stats)


@pytest.mark.parametrize(
    ("model", "target", "n_rows", "uses_firth"),
    [
        (gf.LogisticRegression(), "binary", 1500, True),
        (gf.PoissonRegression(), "count", 700, True),
        (gf.PoissonRegression(), "count", 6000, False),
        (gf.GeneralizedLinearRegression(family="gamma"), "amount", 1500, False),
    ],
    ids=repr,
)
def test_absorbed_levels_give_the_fit_of_their_indicators(model, target, n_rows, uses_firth):
    X, indicators, targets = labelled(n_rows, 4, 210)
    coded, dense = (clone(model).fit(table, targets[target]) for table in (X, indicators))
    estimates = coded.solution_.estimates
    assert coded.solution_.uses_firth == uses_firth
    assert len(estimates.covariance_factor) == 6
    assert_same_tables(coded, dense)
    np.testing.assert_allclose(estimates.inflation, dense.solution_.estimates.inflation, rtol=1e-5)
    np.testing.assert_array_equal(coded.solution_.separating, dense.solution_.separating)
    np.testing.assert_allclose(
        coded.predict_interval(X[:9], kind="confidence"),
        dense.predict_interval(indicators[:9], kind="confidence"),
        rtol=1e-6,
    )


def test_firths_correction_solves_its_equations_at_thousands_of_levels():
    """With labels alone it adds half an event and half a non-event to each level."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(20_000) % 5000
    y = rng.random(len(codes)) < special.expit(rng.normal(size=5000))[codes]
    X = pd.DataFrame({"level": pd.Categorical(codes)})
    expected = (np.bincount(codes, y) + 0.5) / (np.bincount(codes) + 1)
    found = gf.LogisticRegression().fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(found, expected[codes], rtol=1e-6)


@pytest.mark.parametrize("target", ["binary", "classes"])
@pytest.mark.parametrize("is_separated", [False, True])
def test_a_tall_fit_of_columns_that_are_summed_jointly(target, is_separated):
    X, indicators, targets = labelled(32_000, 3, 3, 20)
    y = np.where(is_separated & (X["label2"] == "level 00007"), 0, targets[target])
    coded, dense = (gf.LogisticRegression().fit(table, y) for table in (X, np.ascontiguousarray(indicators)))
    assert_same_tables(coded, dense)
    if is_separated:
        assert [coded.term_names_[j] for j in coded.solution_.separating] == ["label2[level 00007]"]
    else:
        residuals = coded.predict_proba(X) - np.eye(y.max() + 1)[y]
        assert np.abs(indicators.T @ residuals).max() < 1e-7


@pytest.mark.parametrize(
    ("target", "options"),
    [("binary", {}), ("binary", {"l1_ratio": 0}), ("classes", {"l1_ratio": 0.5})],
)
def test_validated_penalties_are_those_of_the_indicators(target, options):
    X, indicators, targets = labelled(4200, 3, 12)
    model = gf.LogisticRegressionCV(alphas=12, cv=KFold(3), tol=1e-10, **options)
    coded, dense = (clone(model).fit(table, targets[target]) for table in (X, indicators))
    pd.testing.assert_frame_equal(coded.cv_table_, dense.cv_table_, rtol=1e-7)
    np.testing.assert_allclose(coded.coef_, dense.coef_, atol=1e-7)
    np.testing.assert_allclose(coded.intercept_, dense.intercept_, atol=1e-7)
    assert coded.solution_.deviance == pytest.approx(dense.solution_.deviance)


@pytest.mark.parametrize(("family", "target"), [("poisson", "count"), ("gamma", "amount")])
def test_a_penalised_family_with_exposures_and_weights(family, target):
    X, indicators, targets = labelled(4200, 3, 12)
    roles = {"exposure": 1 + np.arange(4200) % 3, "sample_weight": 1 + np.arange(4200) % 4 / 10}
    model = gf.GeneralizedLinearRegression(family=family, alpha=0.01, tol=1e-10)
    coded, dense = (clone(model).fit(table, targets[target], **roles) for table in (X, indicators))
    np.testing.assert_allclose(coded.coef_, dense.coef_, atol=1e-8)
    assert coded.solution_.deviance == pytest.approx(dense.solution_.deviance)


def test_the_same_bits_on_any_threads():
    X, _, targets = labelled(9000, 3, 12, 250)
    for model, table in [(gf.LogisticRegression(), X), (gf.LogisticRegressionCV(alphas=8), X.iloc[:, :3])]:
        one, three = (clone(model).set_params(n_jobs=n).fit(table, targets["binary"]) for n in (1, 3))
        np.testing.assert_array_equal(one.coef_, three.coef_)


@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.PoissonRegression()], ids=repr)
@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_terms_that_follow_from_the_levels_are_aliased_as_their_indicators_are(model, order):
    X, _, targets = labelled(4000, 220)
    number = X["label0"].str[-5:].astype(int)
    X = X.assign(maker=(number % 4).astype(str), size=1e3 + np.sqrt(number), year=2013).iloc[:, ::order]
    columns = [
        X[name] if X[name].dtype.kind in "if" else pd.get_dummies(X[name], drop_first=True) for name in X
    ]
    indicators = pd.concat(columns, axis=1).to_numpy(float)
    coded, dense = (clone(model).fit(table, targets["count"]) for table in (X, indicators))
    found, expected = coded.solution_.estimates, dense.solution_.estimates
    assert found.diagonal is not None
    assert found.aliased.sum() == 5
    np.testing.assert_array_equal(found.aliased, expected.aliased)
    np.testing.assert_allclose(found.aliases, expected.aliases, atol=1e-6, rtol=1e-6)
    assert_same_tables(coded, dense, rtol=1e-5)


def test_ridge_at_many_alphas_solves_each_folds_equations():
    X, indicators, targets = labelled(900, 120)
    y, alphas, folds = targets["amount"], np.geomspace(1e3, 1e-3, 25), list(KFold(3).split(X))

    def residuals(alpha, train, test):
        centred = indicators - indicators[train].mean(axis=0)
        products = centred[train].T @ centred[train] + np.diag(alpha * centred[train].var(axis=0))
        return (
            y[test] - y[train].mean() - centred[test] @ np.linalg.solve(products, centred[train].T @ y[train])
        )

    expected = [np.mean(np.square([residuals(alpha, *fold) for fold in folds])) for alpha in alphas]
    np.testing.assert_allclose(gf.RidgeCV(alphas, cv=folds).fit(X, y).cv_table_["loss"], expected, rtol=1e-9)
