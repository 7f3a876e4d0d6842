import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit

import glassfit as gf
from glassfit.large import folds

SQUARED_ERROR = [
    gf.LinearRegression(),
    gf.LinearRegression(fit_intercept=False),
    gf.Ridge(30),
    gf.Lasso(0.05),
    gf.ElasticNet(budget=1.0),
    gf.LassoCV(),
    gf.RidgeCV(cv=KFold(4)),
    gf.ElasticNetCV(rule="1se"),
    gf.StepwiseSelector(),
    gf.StepwiseSelector(criterion="bic", direction="backward"),
    gf.BestSubsetRegression("cv"),
    gf.PrincipalComponentRegression(),
]


def both(model, fleet, write, target, **roles):
    X, outcomes = fleet
    model = clone(model).set_params(missing="indicator")
    folder = write(X.join(outcomes[[target, *roles.values()]]))
    large = gf.fit_large(model, folder, target, **roles)
    return large, model.fit(X, outcomes[target], **{role: outcomes[name] for role, name in roles.items()})


@pytest.mark.parametrize("model", SQUARED_ERROR, ids=repr)
def test_squared_error_fits_equal_those_in_memory(model, fleet, write, assert_same):
    large, small = both(model, fleet, write, "cost")
    assert_same(large, small)
    np.testing.assert_allclose(large.explain(fleet[0]).values, small.explain(fleet[0]).values, atol=1e-6)


@pytest.mark.parametrize("weight", ["copies", "trust"])
@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.LassoCV(), gf.BestSubsetRegression()], ids=repr)
def test_weights(model, weight, fleet, write, assert_same):
    assert_same(*both(model, fleet, write, "cost", sample_weight=weight))


@pytest.mark.parametrize(
    ("model", "target", "roles"),
    [
        (gf.LogisticRegression(pos_label="no"), "failed", {}),
        (gf.LogisticRegression(), "state", {"sample_weight": "copies"}),
        (gf.LogisticRegressionCV(alphas=10), "failed", {}),
        (gf.LogisticRegression(alpha=0.01, tol=1e-11), "state", {"sample_weight": "trust"}),
        (gf.LogisticRegression(alpha=0.03, l1_ratio=0, standardize=False, tol=1e-11), "state", {}),
        (
            gf.LogisticRegression(alpha=0.02, l1_ratio=0.5, penalty_factor={"site": 0}, tol=1e-11),
            "failed",
            {},
        ),
        (gf.LogisticRegression(alpha=10), "failed", {}),
        (gf.PoissonRegression(), "faults", {}),
        (
            gf.PoissonRegression(alpha=0.02, tol=1e-11),
            "faults",
            {"exposure": "trust", "sample_weight": "copies"},
        ),
        (gf.PoissonRegression(), "faults", {"exposure": "trust", "sample_weight": "copies"}),
    ],
)
def test_likelihood_fits_equal_those_in_memory(model, target, roles, fleet, write, assert_same):
    assert_same(*both(model, fleet, write, target, **roles))


@pytest.mark.parametrize("alpha", [0, 0.01])
def test_without_an_intercept_the_first_label_has_a_term(alpha, fleet, write, assert_same):
    X, y = fleet[0][["noise", "grade", "worn"]], fleet[1]["failed"]
    model = gf.LogisticRegression(alpha=alpha, fit_intercept=False, tol=1e-11)
    assert_same(gf.fit_large(model, write(X.join(y)), "failed"), model.fit(X, y))


def test_a_free_term_that_separates_is_reported(write):
    frame = pd.DataFrame({"x": [0.0] * 20 + [1.0] * 5, "z": range(25), "y": [0, 1, 0, 0] * 5 + [1] * 5})
    with pytest.warns(ConvergenceWarning, match="predict some rows perfectly"):
        gf.fit_large(gf.LogisticRegression(alpha=0.1, penalty_factor={"x": 0}), write(frame), "y")


def test_separation_gets_firths_correction(write, assert_same):
    frame = pd.DataFrame({"x": [0.0] * 20 + [1.0] * 5, "y": [0, 1, 0, 0] * 5 + [1] * 5})
    with pytest.warns(gf.DataWarning, match="Separation: 'x'"):
        large = gf.fit_large(gf.LogisticRegression(), write(frame), "y")
    with pytest.warns(gf.DataWarning, match="Separation"):
        assert_same(large, gf.LogisticRegression().fit(frame[["x"]], frame["y"]))


def test_csv_gives_the_same_fit(fleet, write, assert_same):
    X, y = fleet[0].astype({"grade": str}), fleet[1]["failed"]
    model = gf.LogisticRegression(missing="indicator")
    assert_same(gf.fit_large(model, write(X.join(y), "csv") / "*.csv", "failed"), model.fit(X, y))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_sum_of_two_columns_is_aliased(dtype, rng, write):
    X = pd.DataFrame(rng.normal(size=(900, 2)).astype(dtype), columns=["a", "b"]).eval("c = a + b")
    y = X["a"].astype(float) + rng.normal(size=900)
    large = gf.fit_large(gf.LinearRegression(), write(X.assign(y=y)), "y")
    assert large.coef_[2] == 0
    np.testing.assert_allclose(large.coef_, gf.LinearRegression().fit(X, y).coef_)


def test_ill_conditioned_columns_keep_their_digits(write):
    x = np.linspace(0, 1, 900)
    X = pd.DataFrame({f"x{power}": x**power for power in range(1, 9)})
    large = gf.fit_large(gf.LinearRegression(), write(X.assign(y=X.sum(axis=1))), "y")
    np.testing.assert_allclose(large.coef_, 1, rtol=1e-8)


def test_a_selection_of_nothing(rng, write, assert_same):
    frame = pd.DataFrame(rng.normal(size=(600, 3)), columns=["a", "b", "y"])
    model = gf.StepwiseSelector(criterion="bic")
    large = gf.fit_large(model, write(frame), "y")
    assert not large.support_.any()
    assert_same(large, model.fit(frame[["a", "b"]], frame["y"]))


def test_very_many_rows_draw_their_folds_batch_by_batch(fleet, write, monkeypatch):
    monkeypatch.setattr(folds, "MOST_GATHERED_ROWS", 0)
    large, small = both(gf.LassoCV(), fleet, write, "cost")
    np.testing.assert_allclose(large.cv_table_["loss"], small.cv_table_["loss"], rtol=0.02)


@pytest.mark.parametrize("cv", [TimeSeriesSplit(), ShuffleSplit(3, test_size=0.3, random_state=0)], ids=repr)
@pytest.mark.parametrize("cls", [gf.LassoCV, gf.PrincipalComponentRegression])
def test_folds_need_not_partition_the_rows(cls, cv, fleet, write, assert_same):
    assert_same(*both(cls(cv=cv), fleet, write, "cost", sample_weight="copies"))


def test_the_model_saves_and_takes_its_rows_again(fleet, write, tmp_path):
    large, small = both(gf.LinearRegression(), fleet, write, "cost")
    gf.save(large, tmp_path / "model.glassfit")
    models = gf.load(tmp_path / "model.glassfit"), small
    pd.testing.assert_frame_equal(*(m.summary(fleet[0], fleet[1]["cost"], cov="HC3").table for m in models))
