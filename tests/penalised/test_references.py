"""The same numbers as glmnet, closed forms and maximum likelihood."""

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn import linear_model

import glassfit as gf


@pytest.mark.parametrize(("table", "family"), [("swiss", "gaussian"), ("workers", "binomial")])
def test_paths_match_glmnet(table, family, r, request):
    expected = r[f"{table}_lasso"]
    path = gf.regularization_path(*request.getfixturevalue(table), family, alphas=expected["alpha"])
    found = np.column_stack([path.intercepts, path.coefs])
    np.testing.assert_allclose(found, expected["coefs"], atol=1e-5)
    np.testing.assert_array_equal(found == 0, np.array(expected["coefs"]) == 0)


def test_the_lasso_matches_glmnet(swiss, r):
    for alpha, expected in zip(r["swiss_lasso"]["alpha"], r["swiss_lasso"]["coefs"], strict=True):
        np.testing.assert_allclose(
            gf.Lasso(alpha).fit(*swiss).summary().table["estimate"], expected, atol=1e-6
        )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(60, 5), (30, 100)])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_without_scaling_alpha_means_what_it_does_in_scikit_learn(name, shape, fit_intercept, rng):
    X = rng.normal(1, 2, shape)
    X[:, 3] = 1
    y, weights = X[:, 0] - X[:, 1] + rng.normal(size=len(X)), rng.exponential(size=len(X))
    ours = getattr(gf, name)(0.2, standardize=False, fit_intercept=fit_intercept, weight_type="frequency")
    ours.fit(X, y, weights)
    theirs = getattr(linear_model, name)(0.2, fit_intercept=fit_intercept, tol=1e-13, max_iter=10**5)
    theirs.fit(X, y, weights)
    np.testing.assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], atol=1e-7)
    residuals = y - theirs.predict(X)
    assert ours.summary().stats["deviance"] == pytest.approx(weights @ residuals**2, rel=1e-5)


@pytest.mark.parametrize("cls", [gf.Ridge, gf.Lasso, gf.ElasticNet])
def test_no_penalty_is_least_squares(cls, swiss, r):
    summary = cls(0).fit(*swiss).summary()
    np.testing.assert_allclose(summary.table["estimate"], r["swiss_least_squares"]["estimate"], rtol=1e-9)
    assert summary.stats["r2"] == pytest.approx(r["swiss_least_squares"]["r2"], rel=1e-9)


def test_no_penalty_is_maximum_likelihood_for_counts_with_exposure(rng):
    X, exposure = rng.normal(size=(300, 3)), rng.uniform(1, 50, 300)
    y = rng.poisson(exposure * np.exp(X @ [0.5, -0.3, 0]))
    path = gf.regularization_path(X, y, "poisson", alphas=[0], exposure=exposure)
    expected = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=exposure).fit(tol=1e-12)
    np.testing.assert_allclose([path.intercepts[0], *path.coefs[0]], expected.params, atol=1e-7)
    assert path.deviances[0] == pytest.approx(expected.deviance, rel=1e-9)
