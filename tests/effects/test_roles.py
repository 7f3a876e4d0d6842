"""Every service says what `predict` says, under each link and with the roles that the fit named."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import glassfit as gf

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RNG.uniform(-1, 1, 200),
        "site": RNG.choice(["a", "b"], 200),
        "hours": RNG.uniform(0.5, 3, 200),
        "known": RNG.uniform(0, 0.2, 200),
        "shots": RNG.integers(5, 15, 200),
    }
)
SIGNAL = 0.6 * TABLE["x"] + 0.4 * (TABLE["site"] == "b")
TARGETS = {
    "poisson": RNG.poisson(3 * TABLE["hours"] * np.exp(SIGNAL)),
    "binomial": RNG.binomial(TABLE["shots"], 0.4 + 0.3 * SIGNAL),
    "gamma": RNG.gamma(20, np.exp(SIGNAL / 2) / 20),
}
COLUMNS = {"exposure": "hours", "offset": "known", "trials": "shots"}
GLM = gf.GeneralizedLinearRegression
MODELS = {
    "log": (GLM("poisson"), "poisson", "exposure offset"),
    "identity": (GLM("gaussian"), "gamma", "offset"),
    "logit": (GLM("binomial"), "binomial", "trials offset"),
    "probit": (GLM("binomial", "probit"), "binomial", "trials"),
    "cloglog": (GLM("binomial", "cloglog"), "binomial", "trials exposure"),
    "inverse": (GLM("gamma", "inverse"), "gamma", "offset"),
    "penalised": (GLM("poisson", alpha=0.01), "poisson", "exposure offset"),
    "boosted": (gf.GradientBoostingRegressor("poisson", n_estimators=20), "poisson", "exposure offset"),
    "additive": (gf.AdditiveRegressor(loss="binomial"), "binomial", "trials offset"),
    "conformal": (gf.Conformal(GLM("poisson")), "poisson", "exposure offset"),
}


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    model, target, roles = MODELS[request.param]
    roles = {role: COLUMNS[role] for role in roles.split()}
    X, y = TABLE[["x", "site", *roles.values()]], pd.Series(TARGETS[target], name="y")
    return model.fit(X, y, **roles), X, y


def scored(X, y):
    """The target on the scale of the predictions, and its weights."""
    return (y / X["shots"], X["shots"]) if "shots" in X else (y, None)


def test_effects(fitted):
    model, X, y = fitted
    curve = gf.partial_dependence(model, X, "x", grid=[-1, 0.5]).average
    np.testing.assert_allclose(curve, [model.predict(X.assign(x=x)).mean() for x in (-1, 0.5)])
    change = gf.contrast(model, X.iloc[0], X.iloc[1])
    np.testing.assert_allclose([change.before, change.after], model.predict(X[:2]))
    assert set(change.table.index) >= {"hours", "known"} & set(X)
    importance, (actual, weights) = gf.permutation_importance(model, X, y, n_repeats=2), scored(X, y)
    assert importance.score == pytest.approx(r2_score(actual, model.predict(X), sample_weight=weights))
    assert importance.importances.index.tolist() == ["x", "site"]


def test_proofs(fitted):
    model, X, _ = fitted
    held = {name: 2.0 if name == "hours" else 0.1 for name in ("hours", "known") if name in X}
    grid = pd.DataFrame({"x": np.tile(np.linspace(-0.9, 0.9, 2001), 2), "site": np.repeat(["a", "b"], 2001)})
    predicted = model.predict(grid.assign(**held))
    bounds = gf.prediction_bounds(model, {"x": (-0.9, 0.9)} | held)
    assert (bounds.lower, bounds.upper) == pytest.approx((predicted.min(), predicted.max()))
    assert model.predict(bounds.argmax)[0] == pytest.approx(bounds.upper)
    assert gf.check_monotone(model, "x", increasing=False).holds is False
    rises = (np.diff(predicted.reshape(2, -1)) >= 0).all()
    assert gf.check_monotone(model, "x", {"x": (-0.9, 0.9)}).holds == rises

    goal = np.quantile(predicted[:2001], 0.7) - 1e-9
    found = gf.counterfactual(
        model, {"x": -0.9, "site": "a"} | held, (goal, None), vary=["x"], rounded=False, min_rows=1
    )
    assert found.status == "optimal"
    assert model.predict(found.row)[0] == pytest.approx(found.after)
    assert found.row["x"].iloc[0] == pytest.approx(grid["x"][np.argmax(predicted >= goal)], abs=1e-3)


@pytest.mark.slow
def test_report(fitted):
    model, X, y = fitted
    page, (actual, weights) = gf.report(model, X, y, cases=X[:2], unseen=True).html, scored(X, y)
    error = np.average(np.abs(model.predict(X) - actual), weights=weights)
    assert f"off by {error:.3g} on average" in page
    assert re.search(rf"The estimate of y( per trial)? is {model.predict(X)[0]:.4g}\.", page)
    assert "200 rows that it had not seen" in gf.report(model, X, y).html


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        GLM("poisson"),
        gf.Conformal(GLM("poisson")),
        gf.Conformal(make_pipeline(StandardScaler(), GLM("poisson"))),
    ],
)
def test_a_role_is_no_predictor_in_an_array_or_through_wrappers(model, named):
    X, y = TABLE[["hours", "x", "known"]], TARGETS["poisson"]
    X, rows = (X, X.iloc) if named else (X.to_numpy(),) * 2
    predicted = model.fit(X, y, exposure="hours" if named else "x0").predict(X)
    change = gf.contrast(model, rows[0], rows[1])
    np.testing.assert_allclose([change.before, change.after], predicted[:2])
    assert len(change.table) == 3
    assert gf.permutation_importance(model, X, y, n_repeats=1).score == pytest.approx(r2_score(y, predicted))


def test_proofs_refuse_an_array_that_held_a_role():
    model = GLM("poisson").fit(TABLE[["hours", "x"]].to_numpy(), TARGETS["poisson"], exposure="x0")
    with pytest.raises(ValueError, match="also held roles"):
        gf.prediction_bounds(model)


def test_no_proof_crosses_the_pole_of_the_inverse_link():
    model = GLM("gamma", "inverse").fit(TABLE[["x"]], TARGETS["gamma"])
    with pytest.raises(ValueError, match="infinite where the score is 0"):
        gf.prediction_bounds(model, {"x": (0, 50)})
    with pytest.raises(ValueError, match="infinite where the score is 0"):
        gf.check_monotone(model, "x", {"x": (0, 50)})
    for target in ((100, None), (None, 0.1)):
        found = gf.counterfactual(model, {"x": 0.0}, target, bounds={"x": (-50, 50)}, rounded=False)
        assert found.after == pytest.approx(max(filter(None, target)), rel=1e-4)


@pytest.mark.parametrize("label", [False, True])
@pytest.mark.parametrize(
    "model",
    [*(gf.LogisticRegression(link=link) for link in ("probit", "cloglog")), gf.LinearDiscriminantAnalysis()],
)
def test_either_class_under_any_link(model, label):
    X = TABLE[["x"]]
    model.fit(X, TARGETS["gamma"] > 1.1)
    probabilities = model.predict_proba(X)[:, int(label)]
    bounds = gf.prediction_bounds(model, label=label)
    assert (bounds.lower, bounds.upper) == pytest.approx((probabilities.min(), probabilities.max()))
    assert gf.check_monotone(model, "x", increasing=label, label=label).holds
    start = X.iloc[[probabilities.argmin()]]
    assert gf.counterfactual(model, start, (0.7, None), label=label, rounded=False).after == pytest.approx(
        0.7
    )
    assert gf.counterfactual(model, start, label, rounded=False).after == pytest.approx(0.5)
