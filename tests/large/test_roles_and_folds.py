"""Weights, groups, times and copies of rows mean in batches what they mean in memory."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import glassfit as gf
from catalogue import output
from glassfit.large import folds, linear


@pytest.fixture
def frame(rng):
    unit = rng.integers(0, 30, 600)
    table = pd.DataFrame(
        {"a": rng.integers(0, 99, 600) / 30, "b": rng.integers(0, 40, 600) + unit, "unit": unit}
    )
    return table.assign(
        y=table["a"] + rng.normal(size=30)[unit] + rng.normal(size=600),
        w=rng.integers(0, 5, 600),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(600) // 3, "D"),
    )


def both(model, frame, write, columns=("a", "b"), **roles):
    large = gf.fit_large(model, write(frame), "y", columns=columns, **roles)
    return large, clone(model).fit(frame[[*columns, *roles.values()]], frame["y"], **roles)


MODELS = [
    gf.LinearRegression(),
    gf.Ridge(30),
    gf.RidgeCV(10),
    gf.PrincipalComponentRegression(),
    gf.StepwiseSelector(criterion="bic"),
    gf.BestSubsetRegression(),
    gf.GradientBoostingRegressor(n_estimators=5, min_samples_leaf=30),
    gf.RandomForestRegressor(5, min_samples_leaf=10),
]


@pytest.mark.parametrize("weight_type", ["auto", "frequency"])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_weights_are_read_as_in_memory(model, weight_type, frame, write, assert_same):
    large, small = both(clone(model).set_params(weight_type=weight_type), frame, write, sample_weight="w")
    assert_same(large, small)
    assert large.roles_ == small.roles_ == {"sample_weight": "w"}


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_equal_weights_of_any_size_are_none(model, frame, write):
    plain = gf.fit_large(model, write(frame), "y", columns=["a", "b"])
    for weight in (0.1, 100):
        weighted = gf.fit_large(
            model, write(frame.assign(w=weight)), "y", columns=["a", "b"], sample_weight="w"
        )
        np.testing.assert_allclose(output(weighted, frame), output(plain, frame))
        assert weighted.summary().stats["n"] == 600


@pytest.mark.parametrize(
    "roles", [{"groups": "unit"}, {"time": "day"}, {"time": "day", "sample_weight": "w"}], ids=str
)
@pytest.mark.parametrize("model", [*MODELS, gf.GradientBoostingRegressor(learning_rate=0.5)], ids=repr)
def test_groups_and_time_are_read_as_in_memory(model, roles, frame, write, assert_same):
    assert_same(*both(model, frame, write, **roles))


@pytest.mark.parametrize("role", ["exposure", "offset", "trials"])
@pytest.mark.parametrize("model", [gf.Lasso(), gf.RandomForestRegressor()], ids=repr)
def test_a_role_that_the_estimator_lacks_is_refused_by_name(model, role, frame, write):
    with pytest.raises(ValueError, match=f"{role} is not for {type(model).__name__}"):
        gf.fit_large(model, write(frame), "y", **{role: "w"})


@pytest.mark.parametrize("most_gathered", [0, 10**6])
def test_noise_entered_twice_does_not_validate(most_gathered, rng, write, monkeypatch):
    monkeypatch.setattr(folds, "MOST_GATHERED_ROWS", most_gathered)
    noise = pd.DataFrame(rng.normal(size=(60, 40))).add_prefix("x").assign(y=rng.normal(size=60))
    model = gf.fit_large(gf.RidgeCV(alphas=[1e-3]), write(pd.concat([noise, noise])), "y")
    # With a copy among the training rows of most test rows, the error would be below the variance.
    assert model.cv_table_["loss"].item() > 2 * noise["y"].var()


def test_rows_that_repeat_by_nature_are_in_every_fold(rng, write, monkeypatch):
    monkeypatch.setattr(folds, "MOST_GATHERED_ROWS", 0)
    table = pd.DataFrame({"a": rng.integers(0, 2, 3000)})
    table["y"] = (rng.random(3000) < 0.2 + 0.6 * table["a"]).astype(float)
    model = gf.fit_large(gf.RidgeCV(alphas=[1e-3]), write(table), "y")
    assert model.cv_table_["loss"].item() == pytest.approx(0.16, abs=0.015)


@pytest.mark.parametrize("weight_type", ["auto", "frequency"])
@pytest.mark.parametrize(
    "model",
    [
        gf.LassoCV(),
        gf.LogisticRegressionCV(alphas=5),
        gf.GradientBoostingClassifier(learning_rate=0.5),
        gf.RandomForestClassifier(5),
    ],
    ids=repr,
)
def test_a_table_of_counts_validates_as_in_memory(model, weight_type, write, assert_same):
    table = pd.DataFrame({"a": np.repeat(np.arange(6.0), 2), "b": np.repeat([0.0, 1], 6), "y": [0.0, 1] * 6})
    table["w"] = [90, 10, 70, 30, 55, 45, 40, 60, 20, 80, 5, 95]
    assert_same(*both(clone(model).set_params(weight_type=weight_type), table, write, sample_weight="w"))


def test_errors_are_robust_wherever_they_are_in_memory(frame, rng, write, assert_same):
    uneven = frame.assign(w=rng.lognormal(size=600))
    for table, roles in (
        (uneven, {"sample_weight": "w"}),
        (pd.concat([frame, frame], ignore_index=True), {}),
    ):
        large, small = both(gf.LinearRegression(), table, write, **roles)
        assert "df" in large.summary().table
        assert_same(large, small)


def test_independent_rows_are_not_stored(frame, write, monkeypatch):
    monkeypatch.delattr(linear, "mapped")
    for model in MODELS:
        gf.fit_large(model, write(frame), "y", columns=["a", "b"], sample_weight="w")


@pytest.mark.parametrize("cls", [gf.GradientBoostingRegressor, gf.AdditiveRegressor])
@pytest.mark.parametrize(
    ("loss", "role"), [("poisson", "exposure"), ("poisson", "offset"), ("binomial", "trials")]
)
def test_exposure_offset_and_trials_reach_binned_fits(cls, loss, role, frame, rng, write, assert_same):
    frame = frame.assign(w=frame["w"] + 1, y=rng.binomial(frame["w"] + 1, frame["a"] / 4))
    large, small = both(cls(loss=loss), frame, write, **{role: "w"})
    assert_same(large, small)
    np.testing.assert_allclose(large.predict(frame), small.predict(frame))
