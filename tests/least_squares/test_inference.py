"""Errors, intervals, weights and influence."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse

import glassfit as gf


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(2, 1, (60, 3)), columns=list("abc"), index=np.arange(100, 160))
    return X, (X["a"] - X["b"] + X["c"] * rng.normal(size=60)).rename("load")


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_precision_weights_match_statsmodels(table, rng, fit_intercept):
    (X, y), weights = table, rng.uniform(0.2, 4, 60)
    design = sm.add_constant(X) if fit_intercept else X
    model, peer = (
        gf.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights),
        sm.WLS(y, design, weights),
    )
    summary, fit = model.summary(level=0.9), peer.fit()
    np.testing.assert_allclose(summary.table[["lower", "upper"]], fit.conf_int(0.1))
    names = {
        "r2": "rsquared",
        "adjusted_r2": "rsquared_adj",
        "log_likelihood": "llf",
        "f_p_value": "f_pvalue",
    }
    for name, theirs in names.items():
        assert summary.stats[name] == pytest.approx(getattr(fit, theirs))
    robust = model.summary(X, y, cov="HC3", sample_weight=weights)
    np.testing.assert_allclose(robust.table["std_error"], fit.HC3_se)
    predicted = fit.get_prediction(design, weights=weights)
    np.testing.assert_allclose(model.predict_interval(X, sample_weight=weights), predicted.conf_int(obs=True))
    np.testing.assert_allclose(model.predict_interval(X, kind="confidence"), predicted.conf_int())
    assert "precisions" in summary.notes[0]


def test_frequency_weights_are_copies(table, rng):
    (X, y), weights = table, rng.integers(0, 4, 60)
    rows = np.repeat(np.arange(60), weights)
    weighted, copied = (
        gf.LinearRegression(weight_type="frequency").fit(X, y, weights),
        gf.LinearRegression().fit(X.iloc[rows], y.iloc[rows]),
    )
    for cov in ("classical", "HC3"):
        found = weighted.summary(X, y, cov=cov, sample_weight=weights)
        expected = copied.summary(X.iloc[rows], y.iloc[rows], cov=cov)
        pd.testing.assert_frame_equal(found.table, expected.table, rtol=1e-9)
        assert found.stats == pytest.approx(expected.stats)
    of_copies = copied.influence(X.iloc[rows], y.iloc[rows]).table
    pd.testing.assert_frame_equal(weighted.influence(X, y, weights).table, of_copies.groupby(level=0).first())
    assert any("frequencies" in note for note in weighted.summary().notes)


def test_weight_type_overrides_either_reading(table):
    X, y = table
    plain = gf.LinearRegression().fit(X, y).summary().table
    pd.testing.assert_frame_equal(
        gf.LinearRegression(weight_type="precision").fit(X, y, 3).summary().table, plain
    )
    assert gf.LinearRegression(weight_type="frequency").fit(X, y, 1.5).summary().stats["n"] == 90


def test_influence_matches_statsmodels(table):
    X, y = table
    peer = sm.OLS(y, sm.add_constant(X)).fit().get_influence()
    found = gf.LinearRegression().fit(X, y).influence(X, y)
    np.testing.assert_allclose(found.leverage, peer.hat_matrix_diag)
    np.testing.assert_allclose(found.cooks_distance, peer.cooks_distance[0])
    np.testing.assert_allclose(found.table["standardized"], peer.resid_studentized_internal)
    np.testing.assert_allclose(found.table["studentized"], peer.resid_studentized_external)
    assert found.summary().table.index[0] == X.index[np.argmax(peer.cooks_distance[0])]


def test_a_level_of_one_row_has_no_robust_error(table):
    X, y = table
    with_level = X.assign(site=["usual"] * 59 + ["zeta"])
    model = gf.LinearRegression().fit(with_level, y)
    errors = model.summary(with_level, y, cov="HC3").table["std_error"]
    others = gf.LinearRegression().fit(X[:59], y[:59]).summary(X[:59], y[:59], cov="HC3").table["std_error"]
    np.testing.assert_allclose(errors, [*others, np.nan])
    assert "Leverage is 1 in 1 row" in str(model.influence(with_level, y))


def test_sparse_rows_give_the_same_inference(rng):
    X = rng.normal(1, 1, (700, 12)) * (rng.random((700, 12)) < 0.2)
    X[:, 3] += 1e6
    y, stored = rng.normal(size=700), sparse.csc_array(X)
    dense, lean = gf.LinearRegression().fit(X, y), gf.LinearRegression().fit(stored, y)
    np.testing.assert_allclose(lean.predict_interval(stored), dense.predict_interval(X), atol=1e-8)
    pd.testing.assert_frame_equal(
        lean.summary(stored, y, cov="HC3").table, dense.summary(X, y, cov="HC3").table
    )


def test_rows_are_asked_for_and_checked(table):
    X, y = table
    model = gf.LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match="Pass X and y"):
        model.summary(cov="HC3")
    for other in ((X[:30], y[:30]), (X + 1, y), (X, -y), (X, y, 2.5)):
        with pytest.raises(ValueError, match="these differ"):
            model.influence(*other)
    with pytest.raises(ValueError, match="level must be"):
        model.summary(level=95)
    with pytest.raises(ValueError, match="Did you mean 'HC3'"):
        model.summary(X, y, cov="hc3")


@pytest.mark.slow
def test_intervals_cover(rng):
    """Each share has a standard error near 0.006, so the limits are three of them away."""
    covered = []
    for _ in range(500):
        X = rng.normal(size=(43, 3))
        mean, noise = X @ [1, 0, -2], rng.normal(size=43)
        even, uneven = mean + noise, mean + noise * np.abs(X[:, 0])
        model = gf.LinearRegression().fit(X[:8], even[:8])
        robust = gf.LinearRegression().fit(X, uneven).summary(X, uneven, cov="HC3")
        limits = [s.table[["lower", "upper"]].to_numpy()[1:] for s in (model.summary(), robust)]
        pairs = zip(
            [*limits, model.predict_interval(X[-3:])], [[1, 0, -2], [1, 0, -2], even[-3:]], strict=True
        )
        covered.append([np.mean((ends[:, 0] < truth) & (truth < ends[:, 1])) for ends, truth in pairs])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)


def test_plots(table):
    X, y = table
    model = gf.LinearRegression().fit(X, y)
    ax = model.plot()
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), model.coef_ * X.std(ddof=0))
    assert "load" in ax.get_xlabel()
    for kind in ("residuals", "spread", "qq", "leverage"):
        assert len(model.influence(X, y).plot(kind=kind).lines[0].get_xdata()) == 60
