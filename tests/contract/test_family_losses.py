"""Additive, rule and boosted models with each family's deviance, and with exposure, offset and trials."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import glassfit as gf
from glassfit.base.families import FAMILIES, Family

models = pytest.mark.parametrize(
    "cls", [gf.AdditiveRegressor, gf.GradientBoostingRegressor, gf.RuleSetRegressor]
)
families = pytest.mark.parametrize("family", FAMILIES)


def draw(rng, family, scores):
    """A target whose mean has these scores, and the roles that go with it."""
    size = rng.uniform(0.5, 3, len(scores))
    mean, trials = size * np.exp(scores), np.ceil(6 * size)
    if family == "gaussian":
        return scores + size + rng.normal(size=len(size)), {"offset": size}
    if family == "binomial":
        return rng.binomial(trials.astype(int), expit(scores)), {"trials": trials}
    claims = rng.poisson(np.sqrt(mean))
    targets = {
        "poisson": rng.poisson(mean),
        "negative_binomial": rng.poisson(rng.gamma(2, mean / 2)),
        "gamma": rng.gamma(3, mean / 3),
        "tweedie": rng.gamma(claims, np.sqrt(mean)),
    }
    return targets[family], {"exposure": size}


@models
@families
def test_one_column_of_labels_gives_the_generalised_linear_fit(rng, cls, family):
    X = pd.DataFrame({"site": rng.choice([*"abc"], 1500)})
    y, roles = draw(rng, family, X["site"].map({"a": -1.0, "b": 0.3, "c": 1.2}).to_numpy())
    shape = {"theta": 2} if family == "negative_binomial" else {}
    exact = gf.GeneralizedLinearRegression(family, **shape).fit(X, y, **roles).predict(X)
    if cls is not gf.GradientBoostingRegressor:
        np.testing.assert_allclose(cls(loss=family, **shape).fit(X, y, **roles).predict(X), exact, rtol=0.04)
    else:
        model = cls(family, n_estimators=100, learning_rate=0.5, split_noise=0, **shape)
        np.testing.assert_allclose(model.fit(X, y, **roles).predict(X), exact, rtol=1e-4)


@models
@families
def test_a_simulated_truth_is_recovered_and_explained(rng, cls, family):
    X = pd.DataFrame(rng.uniform(-1, 1, (1500, 3)), columns=[*"abc"])
    scores = (np.sin(3 * X["a"]) + 0.5 * X["b"]).to_numpy()
    y, roles = draw(rng, family, scores)
    ((role, values),) = roles.items()
    table = X.assign(size=values)
    model = cls(loss=family).fit(table, pd.Series(y, name="loss"), **{role: "size"})
    explanation, link = model.explain(table), Family.of(family)
    assert np.mean((explanation.output - scores) ** 2) < 0.1 * scores.var()
    np.testing.assert_allclose(explanation.base_value + explanation.values.sum(axis=1), explanation.output)
    added = {"offset": values, "exposure": np.log(values), "trials": 0}[role]
    np.testing.assert_allclose(model.predict(table), link.mean(explanation.output + added))
    assert model.score(table, y) > 0.2
    assert "loss" in model.summary().title
    assert model.plot(Figure().add_subplot()) is not None
    if family == "negative_binomial":
        assert model.shape_ == pytest.approx(2, rel=0.35)


@families
def test_the_training_curve_is_the_deviance_of_staged_predictions(rng, family):
    X = rng.normal(size=(500, 2))
    y, roles = draw(rng, family, 0.5 * X[:, 0])
    ((role, values),) = roles.items()
    model = gf.GradientBoostingRegressor(family)
    model.fit(
        X[:300], y[:300], X_val=X[300:], y_val=y[300:], **{role: values[:300], f"{role}_val": values[300:]}
    )
    trials = values[300:] if role == "trials" else np.ones(200)
    *_, predicted = model.staged_predict(X[300:], **({} if role == "trials" else {role: values[300:]}))
    deviance = np.average(model._family.deviance(y[300:] / trials, predicted), weights=trials)
    assert model.stats_["held_out_loss"] == pytest.approx(deviance)
    with pytest.raises(ValueError, match=f"both {role} and {role}_val"):
        model.fit(X, y, X_val=X, y_val=y, **roles)


@pytest.mark.slow
@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "gaussian"])
def test_bands_hold_their_level(family):
    def covered(rng):
        x = rng.uniform(-2, 2, 500)
        truth = 0.6 * np.sin(2 * x)
        y, roles = draw(rng, family, truth)
        term = gf.AdditiveRegressor(family).fit(x[:, None], y, **roles).term(0)
        lower, upper = term.at(x)[["lower", "upper"]].to_numpy().T
        truth -= np.average(truth, weights=roles.get("trials"))
        return np.mean((lower <= truth) & (truth <= upper))

    # The standard error of this mean is about 0.012.
    assert 0.91 < np.mean([covered(np.random.default_rng(seed)) for seed in range(25)]) < 0.985


@models
@pytest.mark.parametrize(("family", "role"), [("binomial", "trials"), ("poisson", "exposure")])
def test_one_total_for_each_label_gives_the_saturated_rates(cls, family, role):
    X, events = pd.DataFrame({"plant": pd.Categorical([*"abcd"])}), np.array([100, 300, 500, 900])
    model = cls(loss=family).fit(X, events, **{role: np.full(4, 1000)})
    np.testing.assert_allclose(model.predict(X), events / 1000, atol=0.025)


@models
def test_a_constant_count_still_has_rates_to_learn(rng, cls):
    x = rng.uniform(0, 1, 300)
    model = cls(loss="poisson").fit(x[:, None], np.full(300, 5), exposure=np.exp(-2 * x))
    np.testing.assert_allclose(model.predict([[0.2], [0.8]]), 5 * np.exp([0.4, 1.6]), rtol=0.05)


@models
@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial", "tweedie"])
def test_one_event_or_none_stays_finite(rng, cls, family):
    X = rng.normal(size=(60, 2))
    for y in (np.zeros(60), np.r_[1, np.zeros(59)]):
        predicted = cls(loss=family).fit(X, y).predict(X)
        assert 0 <= predicted.mean() < 0.05


@models
@pytest.mark.parametrize(
    ("settings", "roles", "message"),
    [
        ({"loss": "gamma"}, {}, r"y \('cost'\) is 0.*'c'"),
        ({"loss": "binomial"}, {"trials": "tries"}, r"y \('cost'\) has more successes.*'tries'.*'b'"),
        ({"loss": "binomial"}, {}, r"y \('cost'\) is above 1.*'b'"),
        ({"loss": "poisson"}, {"trials": [9, 9, 9]}, "trials is for the family 'binomial'"),
        ({}, {"exposure": "tries"}, "exposure needs the log"),
        ({"loss": "poisson", "power": 1.5}, {}, "power is for the tweedie family"),
        ({"loss": "tweedie", "power": 3}, {}, "power must be"),
    ],
)
def test_what_a_family_cannot_fit_is_named(cls, settings, roles, message):
    table = pd.DataFrame({"x": [1.0, 2, 3], "tries": [2, 2, 2], "cost": [1, 3, 0]}, index=[*"abc"])
    with pytest.raises(ValueError, match=message):
        cls(**settings).fit(table.drop(columns="cost"), table["cost"], **roles)
