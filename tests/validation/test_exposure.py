"""A model of rates through every tool, against statsmodels and arithmetic."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn import metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glassfit as gf

DEVIANCE = "neg_mean_poisson_deviance"


def fleet(rng, n_rows=300):
    X = pd.DataFrame({"age": rng.uniform(0, 10, n_rows), "hours": np.exp(rng.uniform(3, 8, n_rows))})
    return X, pd.Series(rng.poisson(X["hours"] * np.exp(-5 + 0.2 * X["age"])), name="faults")


@pytest.fixture
def fitted(rng):
    X, y = fleet(rng)
    return gf.PoissonRegression().fit(X[["age"]], y, exposure=X["hours"]), X, y


@pytest.mark.parametrize("in_pipeline", [False, True])
def test_folds_match_statsmodels(rng, in_pipeline):
    X, y = fleet(rng)
    model = make_pipeline(StandardScaler(), gf.PoissonRegression()) if in_pipeline else gf.PoissonRegression()
    result = gf.cross_validate(model, X, y, scoring=DEVIANCE, exposure="hours")
    terms, hours = sm.add_constant(X["age"]), X["hours"]
    for (train, test), null in zip(result.splits, result.null_scores, strict=True):
        peer = sm.GLM(y[train], terms.loc[train], sm.families.Poisson(), exposure=hours[train]).fit()
        expected = peer.predict(terms.loc[test], exposure=hours[test])
        np.testing.assert_allclose(result.predictions[test], expected, rtol=1e-7)
        one_rate = y[train].sum() / hours[train].sum()
        assert null == pytest.approx(-metrics.mean_poisson_deviance(y[test], one_rate * hours[test]))


def test_every_function_of_validation_carries_it(rng):
    X, y = fleet(rng)
    model, given = gf.PoissonRegression(), {"exposure": "hours"}
    score = gf.cross_validate(model, X[["age"]], y, exposure=X["hours"]).mean
    assert gf.tune(model, X, y, {"alpha": [0.0, 1e3]}, **given).score == pytest.approx(score)
    assert gf.validation_curve(model, X, y, "alpha", [0.0], **given).table["score"].item() == pytest.approx(
        score
    )
    assert gf.learning_curve(model, X, y, [1.0], **given).table["score"].item() == pytest.approx(score)
    truth = X["hours"] * np.exp(-5 + 0.2 * X["age"])
    parts = gf.bias_variance(model, X, y, n_resamples=20, truth=truth, **given)
    assert parts.bias_squared < 0.05 * parts.noise
    table = gf.bootstrap(model, X, y, n_resamples=60, **given).table
    assert table.index.tolist() == ["intercept", "age"]
    assert (table["lower"] < [-5, 0.2]).all()
    assert (table["upper"] > [-5, 0.2]).all()


def test_the_last_period_repeats_its_rate():
    X = pd.DataFrame({"month": range(36), "x": np.arange(36) % 3, "hours": 2.0 ** (np.arange(36) % 4)})
    result = gf.cross_validate(gf.PoissonRegression(), X, 3 * X["hours"], time="month", exposure="hours")
    np.testing.assert_allclose(result.baselines["same as last period"], 1)


def test_intervals_cover_short_and_long_exposures_alike(rng):
    model = gf.Conformal(gf.PoissonRegression()).fit(*fleet(rng, 1500), exposure="hours")
    X, y = fleet(rng, 4000)
    lower, upper = model.predict_interval(X, 0.9).T
    covered = y.between(lower, upper).groupby(X["hours"] > X["hours"].median()).mean()
    assert covered.between(0.86, 0.94).all()


def test_a_longer_exposure_has_its_share_of_a_contrast(fitted):
    model, *_ = fitted
    before, after = {"age": 2.0, "hours": 100.0}, {"age": 5.0, "hours": 300.0}
    old, new = model.predict(pd.DataFrame([before, after]))
    result = gf.contrast(model, before, after, exposure="hours")
    assert result.contributions.to_dict() == pytest.approx(
        {"age": (new - old) * 200, "hours": (old + new) * 100}
    )
    assert "faults per unit of exposure" in str(gf.contrast(model, before, after))


def test_sql_importance_and_the_report_are_about_counts(fitted):
    model, X, y = fitted
    counts = model.predict(X, X["hours"])
    database = sqlite3.connect(":memory:")
    X.to_sql("fleet", database)
    found = pd.read_sql(f"SELECT {gf.to_sql(model, exposure='hours')} FROM fleet", database)
    database.close()
    np.testing.assert_allclose(found.iloc[:, 0], counts, rtol=1e-12)
    importance = gf.permutation_importance(model, X, y, exposure="hours")
    assert importance.score == pytest.approx(metrics.r2_score(y, counts))
    held_out = gf.cross_validate(model, X, y, exposure="hours").predictions
    page = gf.report(model, X, y, cases=[0], exposure="hours").html
    assert f"off by {np.abs(held_out - y).mean():.3g} on average" in page
    assert f"The estimate of faults is {counts[0]:.4g}." in page


def test_rates_and_counts_are_never_mixed(fitted):
    model, X, y = fitted
    for function in (gf.cross_validate, gf.bootstrap, gf.permutation_importance):
        with pytest.raises(ValueError, match="fitted with an exposure"):
            function(model, X, y)
    with pytest.raises(ValueError, match="Pass exposure here"):
        gf.Conformal(model, cv="prefit").fit(X, y)
    with pytest.raises(ValueError, match="not for LinearRegression"):
        gf.cross_validate(gf.LinearRegression(), X, y, exposure="hours")
    with pytest.raises(ValueError, match="fitted without it"):
        gf.to_sql(gf.PoissonRegression().fit(X, y), exposure="hours")
