"""Logistic regression against R, statsmodels and its own optimality conditions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

import glassfit as gf


def draw(rng, scores):
    return (rng.logistic(size=len(scores)) < scores).astype(int)


@pytest.fixture
def table(rng):
    X = pd.DataFrame(
        {"dose": rng.normal(5, 2, 300), "site": rng.choice(list("abc"), 300), "z": rng.normal(size=300)}
    )
    return X, pd.Series(draw(rng, 0.8 * (X["dose"] - 5) + (X["site"] == "b")), name="hit")


def coded(X):
    dummies = pd.get_dummies(X, drop_first=True, dtype=float)
    return sm.add_constant(dummies[["dose", "site_b", "site_c", "z"]])


def test_the_table_is_that_of_r(workers, r):
    expected, summary = r["workers_logistic"], gf.LogisticRegression().fit(*workers).summary()
    assert summary.table.index[[0, 4]].tolist() == ["intercept", "wc[yes]"]
    for column in ("estimate", "std_error", "p_value"):
        np.testing.assert_allclose(summary.table[column], expected[column], rtol=1e-6)
    np.testing.assert_allclose(summary.table["odds_ratio"], np.exp(expected["estimate"]))
    for name in ("log_likelihood", "deviance", "aic", "bic"):
        assert summary.stats[name] == pytest.approx(expected[name], rel=1e-10)
    assert (summary.stats["df_residual"], summary.stats["converged"]) == (745, True)


def test_a_sign_that_collinearity_makes_unreliable_is_noted(workers, rng):
    X, y = workers
    notes = gf.LogisticRegression().fit(X.assign(twin=X["age"] + rng.normal(size=len(X))), y).summary().notes
    assert "'twin' (VIF" in notes[-1]


def test_a_penalty_gives_glmnet_and_no_tests(workers, r):
    expected = r["workers_lasso"]
    for alpha, coefs in zip(expected["alpha"], expected["coefs"], strict=True):
        table = gf.LogisticRegression(alpha=alpha).fit(*workers).summary().table
        np.testing.assert_allclose(table["estimate"], coefs, atol=1e-5)
        assert "p_value" not in table
    with pytest.raises(ValueError, match="alpha=0"):
        gf.LogisticRegression(alpha=0.1).fit(*workers).summary(*workers, cov="HC3")
    with pytest.raises(ValueError, match="firth=True is for alpha=0"):
        gf.LogisticRegression(alpha=0.1, firth=True).fit(*workers)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weights_match_statsmodels(table, rng, fit_intercept):
    (X, y), weights = table, rng.integers(1, 5, 300)
    design = coded(X) if fit_intercept else pd.get_dummies(X, dtype=float).iloc[:, [0, 2, 3, 4, 1]]
    peer = sm.GLM(y, design, sm.families.Binomial(), freq_weights=weights).fit(tol=1e-13)
    model = gf.LogisticRegression(fit_intercept=fit_intercept, weight_type="frequency")
    summary = model.fit(X, y, weights).summary(level=0.8)
    np.testing.assert_allclose(summary.table[["lower", "upper"]], peer.conf_int(0.2), rtol=1e-6)
    assert summary.stats["bic"] == pytest.approx(peer.bic_llf)
    null_deviance = peer.null_deviance if fit_intercept else 2 * np.log(2) * weights.sum()
    assert summary.stats["null_deviance"] == pytest.approx(null_deviance)


def test_influence_and_robust_errors(table):
    X, y = table
    model, design = gf.LogisticRegression().fit(X, y), coded(X).to_numpy()
    peer = sm.GLM(y, design, sm.families.Binomial()).fit(tol=1e-13)
    leverage = peer.get_influence().hat_matrix_diag
    np.testing.assert_allclose(model.influence(X, y).leverage, leverage, rtol=1e-6)
    np.testing.assert_allclose(
        model.influence(X, y).cooks_distance, peer.get_influence().cooks_distance[0], rtol=1e-6
    )
    moves = design @ peer.cov_params().to_numpy() * (peer.resid_response.to_numpy() / (1 - leverage))[:, None]
    np.testing.assert_allclose(
        model.summary(X, y, cov="HC3").table["std_error"], np.linalg.norm(moves, axis=0), rtol=1e-6
    )


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_a_tall_fit_with_rare_levels_is_at_the_optimum(rng, store):
    X = np.column_stack([rng.normal(size=(40_000, 3)), rng.random((40_000, 4)) < [0.3, 2e-3, 5e-4, 3e-4]])
    y = np.sort(draw(rng, X[:, 0] - 1))[np.argsort(np.argsort(X[:, 0] + 2 * rng.normal(size=40_000)))]
    model, design = gf.LogisticRegression().fit(store(X), y), sm.add_constant(X)
    chance = model.predict_proba(X)[:, 1]
    np.testing.assert_allclose(design.T @ (y - chance), 0, atol=1e-8)
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * (chance * (1 - chance)) @ design)))
    np.testing.assert_allclose(model.summary().table["std_error"], errors, rtol=1e-6)


def test_a_timestamp_beside_a_signal(rng):
    z, row = rng.normal(size=400), np.arange(400.0)
    y = draw(rng, z + row / 200 - 1)
    raw, centred = (
        gf.LogisticRegression().fit(np.column_stack([z, t]), y) for t in (1.7e9 + 3600 * row, row - 200)
    )
    np.testing.assert_allclose(raw.coef_ * [1, 3600], centred.coef_, rtol=1e-10)
    np.testing.assert_allclose(raw.summary().table["p_value"][1:], centred.summary().table["p_value"][1:])


@pytest.mark.parametrize("firth", [False, True])
def test_powers_of_a_year_match_centred_ones(rng, firth):
    year = rng.integers(1990, 2025, 500).astype(float)
    y = draw(rng, np.sin(year / 5))
    raw, centred = (x[:, None] ** [1, 2, 3, 3] for x in (year, year - 2007))
    found, expected = (gf.LogisticRegression(firth=firth).fit(X, y) for X in (raw, centred))
    np.testing.assert_allclose(found.predict_proba(raw), expected.predict_proba(centred), atol=1e-7)
    np.testing.assert_allclose(found.summary().table[-2:], expected.summary().table[-2:], rtol=1e-5)


def test_an_aliased_column_is_named(table):
    X, y = table
    summary = gf.LogisticRegression().fit(X.assign(more=X["z"] + 2), y).summary()
    pd.testing.assert_frame_equal(
        summary.table.drop("more"), gf.LogisticRegression().fit(X, y).summary().table
    )
    assert summary.table.loc["more"].dropna().to_dict() == {"estimate": 0}
    assert any("Aliased" in note and "'more'" in note for note in summary.notes)


def test_everything_turns_with_pos_label(table):
    X, y = table
    turned, recoded = gf.LogisticRegression(pos_label=0).fit(X, y), gf.LogisticRegression().fit(X, 1 - y)
    np.testing.assert_allclose(turned.coef_, -recoded.coef_)
    for result in (
        lambda model, y: model.summary().table,
        lambda model, y: model.summary(X, y, intervals="profile").table,
        lambda model, y: model.marginal_effects(X),
        lambda model, y: model.influence(X, y).table,
        lambda model, y: gf.inverse_predict(model, X, y, "dose", 0.9).summary().table,
        lambda model, y: gf.inverse_predict(model, X, y, "dose", 0.9).curve,
        lambda model, y: model.plot().lines[-1].get_xdata(),
    ):
        np.testing.assert_allclose(result(turned, y), result(recoded, 1 - y), rtol=1e-6)
    assert "hit = 0" in turned.plot().get_xlabel()
    assert "hit = 0" in str(turned.marginal_effects(X))


def test_marginal_effects_are_average_changes(table, rng):
    X, y = table
    for labels in (y, np.where(rng.random(300) < 0.3, 2, y)):
        model, weights = gf.LogisticRegression().fit(X, labels), rng.random(300)
        changes = {
            "dose": (model.predict_proba(X.assign(dose=X["dose"] + 1e-7)) - model.predict_proba(X)) / 1e-7,
            "site[c]": model.predict_proba(X.assign(site="c")) - model.predict_proba(X.assign(site="a")),
        }
        found = model.marginal_effects(X, weights)
        for term, change in changes.items():
            rows = found.iloc[found.index.get_level_values("term") == term]
            expected = np.average(change, axis=0, weights=weights)[-len(rows) :]
            np.testing.assert_allclose(rows["effect"], expected, atol=1e-7)
            assert (np.abs(change[:, -len(rows) :]) <= rows["bound"].abs().to_numpy()).all()
    binary = gf.LogisticRegression().fit(X, y)
    np.testing.assert_allclose(binary.marginal_effects(X)["bound"], binary.coef_[0] / 4)


def test_several_classes_match_statsmodels(table, rng):
    X, y = table
    labels = np.array(list("wxyz"))[y + 2 * draw(rng, X["z"])]
    model, peer = gf.LogisticRegression().fit(X, labels), sm.MNLogit(labels, coded(X)).fit(disp=0, tol=1e-12)
    summary = model.summary()
    np.testing.assert_allclose(summary.table["estimate"], peer.params.T.to_numpy().ravel(), rtol=1e-7)
    np.testing.assert_allclose(summary.table["std_error"], peer.bse.T.to_numpy().ravel(), rtol=1e-7)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict(), rtol=1e-7)
    np.testing.assert_allclose(model.coef_.sum(axis=0), 0, atol=1e-14)
    assert summary.stats["aic"] == pytest.approx(peer.aic)
    assert summary.table.index[5] == ("y", "intercept")
    assert "against w" in summary.title


def test_stopping_early_is_reported(table):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = gf.LogisticRegression(max_iter=2).fit(*table)
    assert model.summary().stats["converged"] is False


@pytest.mark.slow
def test_intervals_cover(rng):
    """Each share has a standard error near 0.005."""
    truth, covered = np.array([0.3, 1, -0.5, 0]), []
    for _ in range(600):
        X = rng.normal(size=(250, 3))
        scores = truth[0] + X @ truth[1:]
        fits = (
            gf.LogisticRegression().fit(X, rng.random(250) < special.expit(scores)),
            gf.PoissonRegression().fit(X, rng.negative_binomial(np.exp(scores) / 2, 1 / 3)),
        )
        tables = [fit.summary().table for fit in fits]
        covered.append([np.mean((table["lower"] < truth) & (truth < table["upper"])) for table in tables])
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.02)


@pytest.mark.parametrize("offset", [0, 1e4], ids=["plain", "ill-conditioned"])
def test_inflation_weighs_rows_as_the_fit_does(rng, offset):
    Z = rng.normal(size=(400, 3))
    X, y = Z + offset * Z[:, :1], draw(rng, 3 * Z[:, 0])
    model = gf.LogisticRegression().fit(X, y)
    weighted = gf.collinearity(X, sample_weight=model.predict_proba(X).prod(axis=1))
    np.testing.assert_allclose(model.solution_.estimates.inflation, weighted.vif, rtol=1e-6)
