"""Poisson regression against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse

import glassfit as gf


@pytest.fixture
def counts(rng):
    X, hours = pd.DataFrame(rng.normal(size=(200, 2)), columns=["age", "load"]), rng.uniform(1, 50, 200)
    return X, rng.poisson(hours * np.exp(0.5 * X["age"] - 2) * rng.gamma(2, 0.5, 200)), hours


def test_errors_allow_for_overdispersion(counts):
    X, y, hours = counts
    model = gf.PoissonRegression().fit(X, y, exposure=hours)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=hours)
    quasi, plain = peer.fit(scale="X2", use_t=True, tol=1e-13), peer.fit(tol=1e-13)
    for summary, fit in ((model.summary(), quasi), (model.summary(cov="classical"), plain)):
        np.testing.assert_allclose(summary.table[["lower", "upper"]], fit.conf_int(), rtol=1e-6)
        np.testing.assert_allclose(summary.table["p_value"], fit.pvalues, rtol=1e-5)
        np.testing.assert_allclose(summary.table["rate_ratio"], np.exp(fit.params))
        assert "overdispersion" in summary.notes[-1]
    expected = {"dispersion": quasi.scale, "aic": plain.aic, "deviance": plain.deviance}
    for name, value in (expected | {"null_deviance": plain.null_deviance}).items():
        assert model.summary().stats[name] == pytest.approx(value)
    influence = model.influence(X, y, exposure=hours)
    np.testing.assert_allclose(influence.leverage, plain.get_influence().hat_matrix_diag, rtol=1e-6)


def test_profile_limits_raise_the_deviance_by_the_critical_value(counts):
    X, y, hours = counts
    summary = (
        gf.PoissonRegression()
        .fit(X, y, exposure=hours)
        .summary(X, y, cov="classical", intervals="profile", exposure=hours)
    )
    for limit in summary.table.loc["intercept", ["lower", "upper"]]:
        held = sm.GLM(y, X, sm.families.Poisson(), offset=limit + np.log(hours)).fit()
        assert held.deviance - summary.stats["deviance"] == pytest.approx(3.841459, rel=1e-5)


@pytest.mark.parametrize("alpha", [0, 0.1])
def test_exposure_scales_predictions(counts, alpha):
    X, y, hours = counts
    model = gf.PoissonRegression(alpha=alpha).fit(X, y, exposure=hours)
    np.testing.assert_allclose(model.predict(X, exposure=hours), model.predict(X) * hours)
    np.testing.assert_allclose(model.predict(X, exposure=3), model.predict(X) * 3)
    assert model.predict(X, hours).sum() == pytest.approx(y.sum())
    assert model.score(X, y, exposure=hours) > model.score(X, y, exposure=1)


def test_frequency_weights_are_copies(counts, rng):
    (X, y, hours), weights = counts, rng.integers(0, 3, 200)
    rows = np.repeat(np.arange(200), weights)
    stored = sparse.csr_array(X)
    weighted = gf.PoissonRegression(weight_type="frequency").fit(stored, y, weights, hours)
    copied = gf.PoissonRegression().fit(stored[rows], y[rows], exposure=hours[rows])
    for cov in ("quasi", "HC3"):
        found = weighted.summary(stored, y, cov=cov, sample_weight=weights, exposure=hours)
        expected = copied.summary(stored[rows], y[rows], cov=cov, exposure=hours[rows])
        pd.testing.assert_frame_equal(found.table, expected.table)
        assert found.stats == pytest.approx(expected.stats)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_means_that_span_many_orders(fit_intercept):
    means = np.array([2e-2, 3, 4e5, 5e11])
    X = np.repeat(np.eye(4), [3000, 50, 5, 2], axis=0)
    model = gf.PoissonRegression(fit_intercept=fit_intercept).fit(X, X @ means)
    np.testing.assert_allclose(model.predict(np.eye(4)), means, rtol=1e-6)


def test_zeros_predict_zero(counts):
    with pytest.warns(gf.DataWarning, match="Every y is 0"):
        model = gf.PoissonRegression().fit(counts[0], np.zeros(200))
    assert model.predict(counts[0]).max() < 1e-300
    assert model.summary().table["p_value"].isna().all()


def test_problems_without_an_answer_get_plain_messages(counts):
    X, y, hours = counts
    model = gf.PoissonRegression()
    with pytest.raises(ValueError, match="y is negative in 1 row, first in row 3"):
        model.fit(X, np.where(np.arange(200) == 3, -1, y))
    with pytest.raises(ValueError, match=r"exposure is 0 .* in row 7"):
        model.fit(X, y, exposure=hours * (np.arange(200) != 7))
    with pytest.raises(ValueError, match="Pass exposure"):
        model.fit(X, y, exposure=hours).influence(X, y)
    with pytest.warns(gf.DataWarning, match="no residual degrees of freedom"):
        model.fit(X[:3], [1, 2, 4.5])
    assert "cannot allow for overdispersion" in model.fit(X[:3], [1, 2, 4]).notes_[-1]


def test_rates_with_weights_equal_counts_with_exposure(counts):
    X, y, hours = counts
    of_rates = gf.PoissonRegression(weight_type="precision").fit(X, y / hours, hours).summary().table
    pd.testing.assert_frame_equal(of_rates, gf.PoissonRegression().fit(X, y, exposure=hours).summary().table)


@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_rare_counts_do_not_shrink_the_errors():
    """Two events against none prove nothing: the exact test gives 0.5."""
    X, y = pd.DataFrame({"x": list("abcde") * 8}), [0, 0, 0, 0, 1] * 2 + [0] * 30
    assert gf.PoissonRegression().fit(X, y).summary().table.loc["x[e]", "p_value"] > 0.2


def test_counts_are_not_judged_against_rates():
    X, y = np.arange(20.0)[:, None], np.arange(20) % 5 * 100
    model = gf.PoissonRegression().fit(X, y, exposure=np.full(20, 100))
    for judge in (model.score, lambda *rows: gf.permutation_importance(model, *rows)):
        with pytest.raises(ValueError, match=r"fitted with (an )?exposure"):
            judge(X, y)
    assert "was given no exposure" in gf.report(model, X, y).html
