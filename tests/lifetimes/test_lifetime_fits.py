"""Censoring as users code it, awkward tables, and the optimality of penalised fits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import glassfit as gf

each_model = pytest.mark.parametrize("cls", [gf.LifetimeRegression, gf.CoxRegression])


def simulated(rng, n_rows, n_columns=3):
    X = rng.normal(size=(n_rows, n_columns))
    lives = np.exp(5 + X @ np.linspace(-0.4, 0.4, n_columns)) * rng.weibull(1.5, n_rows)
    ends = rng.uniform(0, 500, n_rows)
    return X, np.minimum(lives, ends), lives <= ends


@pytest.mark.parametrize(
    "labels",
    [(1, 0), (True, False), ("failed", "censored"), ("Yes", "no"), ("T", "F"), ("F", "S"), ("dead", "alive")],
)
def test_spellings_of_an_event(labels, motors):
    spelt = pl.DataFrame({"celsius": motors["celsius"], "status": np.where(motors["failed"], *labels)})
    assert (
        gf.LifetimeRegression().fit(spelt, motors["hours"], event="status").summary().stats["n_failures"]
        == 17
    )


@each_model
def test_bad_lifetimes_are_named(cls, motors):
    X, y, failed = motors[["celsius"]], motors["hours"], motors["failed"]
    for event, message in [
        (failed + 1, "coded 1 and 2"),
        (failed / 2, "must be yes or no"),
        (failed.map({0: "worn", 1: "cracked"}), "must be yes or no.*'cracked' and 'worn'"),
        (["F"] * 40, "must be yes or no"),
        (failed.where(y > 500), "event is missing"),
        (False, "no failures"),
    ]:
        with pytest.raises(ValueError, match=message):
            cls().fit(X, y, event=event)
    with pytest.raises(ValueError, match=r"y \('hours'\) is negative in 1 row, first in row 3"):
        cls().fit(X, y.mask(y.index == 3, -1), event=failed)
    with pytest.warns(gf.DataWarning, match="'censored' suggests the opposite"):
        cls().fit(X.assign(censored=failed), y, event="censored")
    with pytest.raises(ValueError, match="fitted with event"):
        cls().fit(X, y, event=failed).score(X, y)


def test_bad_bounds_are_named(motors):
    fit, y = gf.LifetimeRegression().fit, motors["hours"]
    with pytest.raises(ValueError, match=r"upper is below y \('hours'\) in 40 rows"):
        fit(None, y, upper=y - 1)
    with pytest.raises(ValueError, match="upper contradicts event in 23 rows"):
        fit(None, y, upper=y + 1, event=motors["failed"])
    with pytest.raises(ValueError, match=r"is 0 in 40 rows.*upper"):
        fit(None, 0 * y)
    with pytest.raises(ValueError, match="upper is not for CoxRegression"):
        gf.CoxRegression().fit(None, y, upper=y)
    with pytest.raises(ValueError, match=r"event is not for LinearRegression.*LifetimeRegression"):
        gf.LinearRegression().fit(motors, y, event="failed")


def test_the_ways_to_write_a_bound_agree(lung):
    X, low, high = lung[["age"]], lung["low"], lung["high"]
    fits = [
        gf.LifetimeRegression().fit(X, y, **roles).coef_
        for y, roles in [
            (low, {"upper": high}),
            (low.replace(0, -np.inf), {"upper": high.fillna(np.inf)}),
            (low.replace(0, np.nan), {"upper": high.where(high > low), "event": lung["died"]}),
        ]
    ]
    np.testing.assert_allclose(fits[1:], [fits[0]] * 2, rtol=1e-12)


@each_model
def test_the_ways_to_have_no_predictors_agree(cls, motors):
    y, failed = motors["hours"], motors["failed"]
    models = [
        cls().fit(None, y, event=failed),
        cls().fit(motors[[]], y, event=failed),
        cls().fit(np.empty((40, 0)), y, event=failed),
        cls().fit(motors[["failed"]], y, event="failed"),
        cls(formula="hours ~ 1").fit(motors, event="failed"),
    ]
    assert len({model.predict_exceedance(None, 1000)["lower"].item() for model in models}) == 1
    assert all(len(model.predict(X)) == 40 for model in models for X in (motors, motors[[]]))


@each_model
def test_frequencies_are_copies(cls, lung):
    model, copies = (
        cls(formula="months ~ age + ecog", weight_type="frequency"),
        lung.loc[lung.index.repeat(lung["count"])],
    )
    found = [
        (
            model.fit(table, event="died", sample_weight=weights).summary().table,
            model.predict_exceedance(lung[:3], 9),
        )
        for table, weights in ((lung, "count"), (copies, None))
    ]
    for weighted, written_out in zip(*found, strict=True):
        pd.testing.assert_frame_equal(weighted, written_out, rtol=1e-6)


@each_model
def test_a_level_without_failures_is_named(cls, lung):
    model, table = cls(formula="time ~ age + ecog"), lung.assign(died=lung["died"] & (lung["ecog"] != "e2"))
    others = model.fit(table.query("ecog != 'e2'"), event="died").coef_
    with pytest.warns(gf.DataWarning, match=r"no finite estimate for 'ecog\[e2\]':"):
        model.fit(table, event="died")
    np.testing.assert_allclose(model.coef_[:-1], others, rtol=1e-5)
    assert not model.summary().stats["converged"]


def test_failures_that_are_fitted_exactly_have_no_spread():
    with pytest.warns(gf.DataWarning, match="fit every failure exactly"):
        model = gf.LifetimeRegression().fit(None, [100, 100, 40], event=[1, 1, 0])
    assert model.predict(None) == pytest.approx(100)
    assert model.summary().table["std_error"].isna().all()


@each_model
def test_nearly_collinear_terms_keep_their_digits(cls, rng):
    X, y, event = simulated(rng, 200, 2)
    mixed = np.column_stack([X[:, 0] + 1e3, X[:, 0] + 1e-5 * X[:, 1]])
    found = [cls().fit(each, y, event=event).predict_exceedance(each[:5], 100) for each in (X, mixed)]
    pd.testing.assert_frame_equal(*found, rtol=1e-5)


def test_a_term_that_is_constant_in_each_stratum_is_aliased(lung):
    X = lung[["age", "inst"]].assign(size=lung["inst"] ** 2)
    model = gf.CoxRegression("inst").fit(X, lung["time"], event=lung["died"])
    assert model.term_names_ == ["age", "size"]
    assert model.summary().table["std_error"].isna().tolist() == [False, True]


def test_a_formula_need_not_name_the_strata(lung):
    strata = ["sex", "ecog"]
    by_formula = gf.CoxRegression(strata, formula="time ~ age").fit(lung, event="died")
    plain = gf.CoxRegression(strata).fit(lung[["age", *strata]], lung["time"], event=lung["died"])
    pd.testing.assert_frame_equal(by_formula.baseline(), plain.baseline())
    assert by_formula.summary().notes == plain.summary().notes


@each_model
def test_a_tall_table_of_many_levels_equals_its_indicators(cls, rng):
    """It starts on some of the rows, reads the labels as codes, and has both long and short runs of ties."""
    X, y, event = simulated(rng, 60_000, 2)
    y, codes = np.where(y < 100, np.ceil(y / 10) * 10, y), rng.integers(0, 8, len(y))
    labelled = pd.DataFrame(X).add_prefix("x").assign(lot=pd.Categorical(codes))
    fits = [cls(n_jobs=n).fit(labelled, y, event=event) for n in (1, 2)]
    written_out = cls().fit(np.column_stack([X, np.eye(8)[codes, 1:]])[::-1], y[::-1], event=event[::-1])
    assert fits[0].summary().table.equals(fits[1].summary().table)
    np.testing.assert_allclose(fits[0].summary().table, written_out.summary().table, rtol=1e-5)


@pytest.mark.parametrize(("l1_ratio", "n_columns"), [(1, 10), (0.5, 120), (0, 10)])
def test_a_penalised_fit_is_optimal(l1_ratio, n_columns, rng):
    X, y, event = simulated(rng, 90, n_columns)
    X, factors = X * rng.uniform(0.1, 10, n_columns), np.r_[0, np.ones(n_columns - 1)]
    model = gf.CoxRegression(alpha=0.08, l1_ratio=l1_ratio, penalty_factor=list(factors)).fit(
        X, y, event=event
    )
    risks = (y >= y[event, None]) * np.exp(X @ model.coef_)
    slopes = (X[event] - risks @ X / risks.sum(axis=1, keepdims=True)).sum(axis=0) / 90 / X.std(axis=0)
    b, prices = model.coef_ * X.std(axis=0), 0.08 * factors
    pulls = prices * (l1_ratio * np.sign(b) + (1 - l1_ratio) * b)
    np.testing.assert_allclose(slopes[b != 0], pulls[b != 0], atol=1e-8)
    assert (np.abs(slopes) <= prices * l1_ratio)[b == 0].all()
    assert (b == 0).any() == (l1_ratio > 0)
    assert "p_value" not in model.summary().table


def test_kaplan_meier_by_name_with_counts(lung):
    counted = gf.kaplan_meier(
        "time", "died", "sex", data=pl.from_pandas(lung), sample_weight="count", weight_type="frequency"
    )
    copies = lung.loc[lung.index.repeat(lung["count"])]
    written_out = gf.kaplan_meier(copies["time"], copies["died"], copies["sex"])
    pd.testing.assert_frame_equal(counted.table, written_out.table)
    assert counted.statistic == pytest.approx(written_out.statistic)


def test_kaplan_meier_at_its_edges():
    assert gf.kaplan_meier([1, 2, 3, 4]).medians["estimate"].item() == 2.5
    assert gf.kaplan_meier([0.1 + 0.2, 0.3]).table["n_failures"].tolist() == [2]
    running = gf.kaplan_meier([5, 9], [False, False], by=["a", "b"])
    assert np.isnan(running.p_value)
    np.testing.assert_array_equal(running.at([7])["survival"], [np.nan, 1])
    with pytest.raises(ValueError, match="negative"):
        gf.kaplan_meier([-1, 2])


def test_the_log_rank_test_holds_its_level_under_weights_of_any_scale(rng):
    by, p_values = np.arange(100) % 2, []
    for _ in range(150):
        times, weights = rng.exponential(size=100), rng.integers(50, 500, 100)
        p_values.append(gf.kaplan_meier(times, by=by, sample_weight=weights).p_value)
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.11
    assert gf.kaplan_meier(times, by=by, sample_weight=weights / 1e4).p_value == pytest.approx(p_values[-1])
