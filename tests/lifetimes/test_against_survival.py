"""Lifetimes against R's survival package, whose figures r_figures.R wrote."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import glassfit as gf
from glassfit.base.lifetimes import DISTRIBUTIONS

R = json.loads((Path(__file__).parent / "r_figures.json").read_text())
COLUMNS = ["age", "sex", "ecog"]
N_INSTITUTIONS = 18
assert_close = partial(np.testing.assert_allclose, rtol=1e-6, atol=1e-10)


def fit_case(case, distribution, motors, lung):
    """The model, and the row that R predicted."""
    model = gf.LifetimeRegression(distribution)
    if case in ("motors", "arrhenius"):
        model.formula = "hours ~ celsius" if case == "motors" else "hours ~ I(1 / (celsius + 273.15))"
        return model.fit(motors, event="failed"), pd.DataFrame({"celsius": [130]})
    if case == "no_terms":
        return model.fit(None, lung["time"], event=lung["died"]), None
    if case == "intervals":
        return model.fit(lung[COLUMNS], lung["low"].replace(0, np.nan), upper=lung["high"]), lung[:1]
    weights = lung["count"] if case == "counts" else None
    model.weight_type = "frequency"
    return model.fit(lung[COLUMNS], lung["time"], weights, event=lung["died"]), lung[:1]


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("case", ["motors", "arrhenius", "lung", "counts", "no_terms", "intervals"])
def test_survreg(case, distribution, motors, lung):
    (model, new), r = fit_case(case, distribution, motors, lung), R[case][distribution]
    summary = model.summary()
    errors = summary.table["std_error"].tolist()
    if distribution != "exponential":
        errors.append(summary.details["Spread"].loc["scale", "std_error"] / model.scale_)
    assert_close([model.intercept_, *model.coef_], r["coef"])
    assert_close(summary.table["estimate"], r["coef"])
    assert_close(errors, r["errors"])
    assert_close([model.scale_, summary.stats["aic"]], [r["scale"], r["aic"]])
    assert_close(
        [summary.stats["null_log_likelihood"], summary.stats["log_likelihood"]], r["log_likelihoods"]
    )
    assert_close(model.predict(new), r["median"])
    assert_close(model.predict_quantile(new, 0.1)["estimate"], r["b10"])
    assert_close(model.predict_exceedance(new, r["b10"])["estimate"], 0.9)


def test_b10_of_motors_in_use(motors):
    model = gf.LifetimeRegression(formula="hours ~ I(1 / (celsius + 273.15))").fit(motors, event="failed")
    assert round(model.predict_quantile(pd.DataFrame({"celsius": [130]}), 0.1)["estimate"].item()) == 22_797


def test_clustered_survreg(lung):
    model = gf.LifetimeRegression(formula="time ~ age + sex + ecog").fit(lung, event="died", groups="inst")
    summary = model.summary(lung, cov="CR1")
    errors = [*summary.table["std_error"], summary.details["Spread"].loc["scale", "std_error"] / model.scale_]
    assert_close(np.array(errors) * np.sqrt(1 - 1 / N_INSTITUTIONS), R["weibull_clustered"])


@pytest.mark.parametrize("case", R["cox"])
def test_coxph(case, lung):
    r, X, y = R["cox"][case], lung[[*COLUMNS, "died"]], lung["time" if case == "plain" else "months"]
    model = gf.CoxRegression(
        "sex" if case == "strata" else None, ties="breslow" if case == "breslow" else "efron"
    )
    summary = model.fit(X, y, event="died").summary()
    stats = summary.stats
    assert_close(summary.table[["estimate", "std_error"]].T, [r["coef"], r["errors"]])
    assert_close([stats["null_log_likelihood"], stats["log_likelihood"]], r["log_likelihoods"])
    assert_close(
        [stats["score_statistic"], stats["bic"], model.score(X, y)], [r["score"], r["bic"], r["concordance"]]
    )
    assert_close(summary.details["Test of proportional hazards"]["statistic"], r["zph"]["km"])
    for transform, statistics in r["zph"].items():
        assert_close(model.test_proportional_hazards(X, y, transform).table["statistic"], statistics)
    for kind, first in r["residuals"].items():
        assert_close(model.residuals(X, y, kind)[:4], first, err_msg=kind)
    for row, survival, b30 in zip([0, 6], r["survival"], r["b30"], strict=True):
        assert_close(model.predict_exceedance(X.iloc[[row] * 3], r["times"]), survival)
        assert_close(model.predict_quantile(X.iloc[[row]], 0.3), [b30])
    clustered = model.summary(X, y, cov="CR1", groups=lung["inst"]).table["std_error"]
    assert_close(clustered * np.sqrt(1 - 1 / N_INSTITUTIONS), r["clustered"])
    assert_close(model.summary(X, y, cov="HC3").table["std_error"], r["robust"])


def test_weighted_coxph(lung):
    model = gf.CoxRegression().fit(lung[COLUMNS], lung["months"], lung["count"], event=lung["died"])
    assert_close(model.coef_, R["cox_weighted"])


@pytest.mark.parametrize("band", R["survfit"])
def test_survfit_and_survdiff(band, lung):
    found, r = gf.kaplan_meier(lung["time"], lung["died"], lung["ecog"], band=band), R["survfit"][band]
    expected = np.array(r["at"], float)
    expected[expected[:, 1] == 1, 3:] = 1
    assert_close(found.at([3, 100, 365, 700]).drop(columns=["ecog", "time"]), expected)
    assert_close(found.medians, r["medians"])
    assert_close(found.log_rank.T, [R["survdiff"]["observed"], R["survdiff"]["expected"]])
    assert_close([found.statistic, found.p_value], [R["survdiff"]["statistic"], R["survdiff"]["p_value"]])
