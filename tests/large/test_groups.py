import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import HuberRegressor, LinearRegression

import glassfit as gf


@pytest.fixture
def parts(rng):
    frame = pd.DataFrame(rng.normal(size=(1200, 2)), columns=["a", "b"]).assign(
        part=rng.choice(list("pqrstu"), 1200), year=rng.integers(2020, 2022, 1200)
    )
    return frame.assign(y=frame["a"] * frame["part"].map(ord) / 100 + rng.normal(size=1200))


@pytest.mark.parametrize(
    "model", [gf.LinearRegression(), gf.LinearRegression(fit_intercept=False), gf.LassoCV()], ids=repr
)
def test_each_group_gets_the_fit_of_its_own_rows(model, parts, assert_same):
    fitted = gf.fit_groups(model, parts, "y", by=["part", "year"])
    predicted = pd.Series(fitted.predict(parts))
    assert len(fitted.models) == 12
    for group, rows in parts.groupby(["part", "year"]):
        alone = model.fit(rows[["a", "b"]], rows["y"])
        assert_same(fitted.models[group], alone)
        np.testing.assert_allclose(predicted[rows.index], alone.predict(rows))
        expected = [len(rows), alone.summary().stats["r2"], alone.intercept_, *alone.coef_]
        np.testing.assert_allclose(
            fitted.table.loc[group, ["n", "r2", "intercept", "a", "b"]].astype(float), expected
        )


def test_a_group_that_fails_is_listed_and_the_rest_are_fitted(parts):
    parts.loc[parts["part"] == "q", "b"] = np.nan
    parts.loc[parts["part"] == "r", "b"] = 2.0
    with pytest.warns(gf.DataWarning, match="Of 6 groups, 1 could not be fitted"):
        fitted = gf.fit_groups(gf.LinearRegression(), parts.drop(columns="y"), parts["y"], "part")
    assert "missing values" in fitted.failures["q"]
    assert list(fitted.models) == list(fitted.table.index) == list("prstu")
    assert fitted.table.loc["r", "b"] == 0
    assert "Group 'q' could not be fitted" in repr(fitted)
    with pytest.warns(gf.DataWarning, match="No model was fitted for 'q' and 'z'"):
        predicted = fitted.predict(pd.DataFrame({"a": 1.0, "b": 1.0, "year": 2020, "part": list("pqrz")}))
    assert np.isnan(predicted).tolist() == [False, True, False, True]
    with pytest.raises(ValueError, match="missing values"):
        fitted.predict({"a": np.nan, "b": 1.0, "year": 2020, "part": "p"})


@pytest.mark.parametrize("model", [gf.LinearRegression(), gf.DecisionTreeRegressor()], ids=repr)
def test_the_set_saves_as_one_file(model, parts, tmp_path):
    parts["year"] = pd.to_datetime(parts["year"].astype(str), format="%Y")
    fitted = gf.fit_groups(model, parts, "y", by=["part", "year"])
    table, models = fitted.table, fitted.models
    gf.save(fitted, tmp_path / "parts.glassfit")
    for again in (gf.load(tmp_path / "parts.glassfit"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(again.predict(parts), fitted.predict(parts))
        pd.testing.assert_frame_equal(again.table, table)
        assert list(again.models) == list(models)


def test_a_missing_value_is_filled_where_the_estimator_says_so(parts):
    fitted = gf.fit_groups(gf.LinearRegression(missing="indicator"), parts, "y", "part")
    row = {"a": np.nan, "b": 1.0, "year": 2020, "part": "p"}
    with pytest.warns(gf.DataWarning, match="training had none"):
        assert fitted.predict(row) == fitted.models["p"].predict(row)


def test_classes_that_a_group_lacks_get_no_probability(parts):
    y = np.where(parts["y"] > 0, "up", np.where(parts["part"] == "p", "down", "flat"))
    X = parts[["a", "part"]]
    fitted = gf.fit_groups(gf.LogisticRegression(), X, y, "part")
    probabilities = pd.DataFrame(fitted.predict_proba(X), columns=fitted.classes_)
    assert ((probabilities["down"] > 0) == (parts["part"] == "p")).all()
    assert (fitted.predict(X) == probabilities.idxmax(axis=1)).all()


def test_arrays_labels_weights_and_foreign_estimators(parts):
    X, y, by = parts[["a", "b"]].to_numpy(), parts["y"].to_numpy(), parts["year"].to_numpy()
    weights, own = np.arange(1200) % 3 + 1.0, by == 2021
    for model, given in (
        (gf.LinearRegression(), None),
        (gf.LinearRegression(), weights),
        (HuberRegressor(), weights),
    ):
        fitted = gf.fit_groups(model, X, y, by, given)
        alone = model.fit(X[own], y[own], None if given is None else given[own])
        np.testing.assert_allclose(fitted.predict(X, by)[own], alone.predict(X[own]))
        assert fitted.table.loc[2021, "n"] == own.sum()


def test_results_do_not_depend_on_threads(rng):
    X, y, by = rng.normal(size=(40_000, 3)), rng.normal(size=40_000), rng.integers(0, 500, 40_000)
    one, two = (gf.fit_groups(gf.LinearRegression(n_jobs=n), X, y, by).table for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_mistakes_are_not_taken_for_failed_groups(parts):
    with pytest.raises(ValueError, match="Did you mean 'part'"):
        gf.fit_groups(gf.Ridge(), parts, "y", "parts")
    with pytest.raises(ValueError, match="alpha must be"):
        gf.fit_groups(gf.Ridge(-1), parts, "y", "part")
    with pytest.raises(ValueError, match="by is missing"):
        gf.fit_groups(gf.Ridge(), parts.assign(part=None), "y", "part")


@pytest.mark.parametrize("by_name", [True, False])
def test_each_group_gets_its_own_rows_roles(by_name, parts, rng):
    parts = parts.assign(
        w=rng.integers(1, 4, 1200), hours=rng.uniform(1, 9, 1200), unit=np.arange(1200) // 30
    )
    parts["y"] = rng.poisson(parts["hours"] * np.exp(parts["a"] / 3))
    names = {"sample_weight": "w", "exposure": "hours", "groups": "unit"}
    X = parts[["a", "part", *(names.values() if by_name else [])]]
    roles = names if by_name else {role: parts[name] for role, name in names.items()}
    fitted = gf.fit_groups(gf.PoissonRegression(), X, parts["y"], "part", **roles)
    predicted = fitted.predict(X, **{} if by_name else {"exposure": parts["hours"]})
    own = parts[parts["part"] == "q"]
    alone = gf.PoissonRegression().fit(
        own[["a"]], own["y"], **{role: own[name] for role, name in names.items()}
    )
    pd.testing.assert_frame_equal(fitted.models["q"].summary().table, alone.summary().table)
    np.testing.assert_allclose(predicted[own.index], alone.predict(own, own["hours"]))


def test_a_role_that_the_estimator_lacks_is_refused_by_name(parts):
    with pytest.raises(ValueError, match="exposure is not for LinearRegression"):
        gf.fit_groups(gf.LinearRegression(), parts, "y", "part", exposure="year")
    with pytest.raises(ValueError, match="time is not for HuberRegressor"):
        gf.fit_groups(HuberRegressor(), parts, "y", "part", time="year")
    with pytest.raises(ValueError, match="offset is not for LinearRegression"):
        gf.fit_groups(gf.LinearRegression(), parts, "y", "part").predict(parts, offset="year")


def test_a_named_weight_is_no_predictor_of_another_librarys_estimator(parts):
    ours, theirs = (
        gf.fit_groups(model, parts, "y", "part", "year")
        for model in (gf.LinearRegression(), LinearRegression())
    )
    np.testing.assert_allclose(theirs.predict(parts), ours.predict(parts))


def test_groups_are_found_by_value(parts):
    parts["day"] = pd.to_datetime(parts["year"].astype(str), format="%Y")
    parts["part"] = parts["part"].map(ord)
    fitted = gf.fit_groups(gf.LinearRegression(), parts, "y", ["part", "day"])
    respelt = parts.assign(part=parts["part"].astype(str), day=parts["day"].dt.strftime("%Y-%m-%d"))
    np.testing.assert_array_equal(fitted.predict(respelt), fitted.predict(parts))
    mixed = parts.assign(part=parts["part"].astype(object).mask(parts["a"] > 0, respelt["part"]))
    assert len(gf.fit_groups(gf.LinearRegression(), mixed.drop(columns="day"), "y", "part").models) == 6
