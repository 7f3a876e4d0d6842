"""Roles reach every level of a composite that takes them, and break none."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import calibration, ensemble, linear_model, model_selection
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import RFECV
from sklearn.metrics import make_scorer, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

import glassfit as gf
from catalogue import classifies, each, make


class Recorder(gf.LinearRegression):
    seen = []  # noqa: RUF012

    def _fit(self, data):
        self.seen.append(set(data.response.roles))
        super()._fit(data)


WRAPPERS = {
    "pipeline": lambda model: make_pipeline(StandardScaler(), model),
    "conformal": lambda model: gf.Conformal(make_pipeline(StandardScaler(), model), cv=2),
    "conformal in a pipeline": lambda model: make_pipeline(StandardScaler(), gf.Conformal(model, cv=2)),
    "search": lambda model: model_selection.GridSearchCV(model, {"fit_intercept": [True]}, cv=2),
    "scored search": lambda model: model_selection.GridSearchCV(
        make_pipeline(model), {"memory": [None]}, scoring="neg_mean_absolute_error", cv=2
    ),
    "stack": lambda model: ensemble.StackingRegressor([("a", model), ("b", linear_model.Ridge())], cv=2),
    "top of a stack": lambda model: ensemble.StackingRegressor([("a", gf.Ridge())], model, cv=2),
    "vote": lambda model: ensemble.VotingRegressor([("a", model), ("b", linear_model.LassoCV())]),
    "transformed target": lambda model: TransformedTargetRegressor(model, transformer=StandardScaler()),
}
ROLES = {
    "groups": np.arange(120) % 20,
    "time": np.arange(120) // 3,
    "sample_weight": 1.0 + np.arange(120) % 7,
}


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    return X, 3 * X["a"] + rng.normal(size=120)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("given", [["groups"], ["time"], ["sample_weight"], ["groups", "sample_weight"]])
def test_roles_reach_the_innermost_model(table, wrapper, given):
    Recorder.seen.clear()
    roles = {role: ROLES[role] for role in given}
    assert gf.cross_validate(WRAPPERS[wrapper](Recorder()), *table, cv=2, **roles).mean > 0.7
    assert Recorder.seen
    assert all(seen == set(given) for seen in Recorder.seen)


@pytest.mark.parametrize("role", ["groups", "time"])
def test_wrappers_that_need_a_partition_or_cannot_route_still_work(table, role):
    (X, y), roles = table, {role: ROLES[role]}
    encoded = make_pipeline(TargetEncoder(), gf.Ridge())
    assert gf.cross_validate(encoded, (X[["a"]] > 0).astype(str), y, **roles).mean > 0.3
    for model in (ensemble.AdaBoostRegressor(gf.Ridge(), n_estimators=2), RFECV(gf.Ridge())):
        assert gf.cross_validate(model, X, y, cv=2, **roles).mean > 0.7
    for model in (
        calibration.CalibratedClassifierCV(gf.LogisticRegression(alpha=0.1), ensemble=False, cv=2),
        ensemble.StackingClassifier([("a", gf.LogisticRegression(alpha=0.1))], cv=2),
    ):
        assert gf.cross_validate(model, X, y > 0, cv=2, scoring="roc_auc", **roles).mean > 0.8


@pytest.mark.parametrize("role", ROLES)
def test_steps_that_cannot_route_keep_no_role_from_the_others(table, role):
    (X, y), roles = table, {role: ROLES[role]}
    X = X.assign(sign=(X["a"] > 0).astype(str))
    encode = make_column_transformer((TargetEncoder(), ["sign"]), remainder="passthrough")
    search = model_selection.GridSearchCV(make_pipeline(encode, gf.Ridge()), {"ridge__alpha": [1]}, cv=2)
    best = gf.tune(search, X, y, {"verbose": [0]}, cv=2, **roles).best.best_estimator_
    assert (type(best[0]), list(best[1].roles_)) == (type(encode), [role])
    boosted = make_pipeline(StandardScaler(), ensemble.AdaBoostRegressor(n_estimators=5))
    assert gf.cross_validate(boosted, *table, **roles).mean > 0.5


@pytest.mark.parametrize("role", ["groups", "time"])
@pytest.mark.parametrize(
    "model",
    [
        ensemble.AdaBoostRegressor(gf.Ridge(), n_estimators=2),
        model_selection.GridSearchCV(gf.Ridge(), {}, scoring=["r2", "explained_variance"], refit="r2"),
        model_selection.GridSearchCV(gf.Ridge(), {}, scoring=make_scorer(r2_score)),
        gf.RidgeCV(cv=model_selection.KFold(3, shuffle=True, random_state=0)),
    ],
)
def test_weights_go_with_groups_or_time(table, model, role):
    roles = {role: ROLES[role], "sample_weight": ROLES["sample_weight"]}
    assert gf.cross_validate(model, *table, cv=2, **roles).mean > 0.7


def test_a_fitted_stack_is_left_as_its_user_made_it(table):
    stack = ensemble.StackingRegressor([("a", gf.Ridge())])
    best = gf.tune(stack, *table, {"passthrough": [False]}, cv=2, groups=ROLES["groups"]).best
    assert (best.cv, best.final_estimator, type(best.final_estimator_)) == (None, None, linear_model.RidgeCV)
    assert pickle.loads(pickle.dumps(best)).score(*table) > 0.8


def test_the_users_own_requests_are_kept(table):
    weights = ROLES["sample_weight"]
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        best = gf.tune(
            make_pipeline(scaler, gf.Ridge()), *table, {"memory": [None]}, sample_weight=weights
        ).best
    np.testing.assert_allclose(best[0].mean_, table[0].mean())
    assert "sample_weight" in best[1].roles_


def test_another_librarys_inner_folds_keep_copies_together(rng):
    X, y = np.tile(rng.normal(size=(100, 3)), (2, 1)), np.tile(rng.normal(size=100), 2)
    search = model_selection.GridSearchCV(gf.DecisionTreeRegressor(ccp_alpha=0), {"max_depth": [1, 30]})
    assert gf.Conformal(search, cv=2).fit(X, y).estimator_.best_params_ == {"max_depth": 1}


def test_a_fitted_model_brings_the_roles_that_it_was_given_by_name(table):
    X, y = table[0].assign(unit=ROLES["groups"]), table[1]
    found = gf.cross_validate(gf.Ridge().fit(X, y, groups="unit"), X, y)
    assert found.mean == gf.cross_validate(gf.Ridge(), X, y, groups="unit").mean
    assert gf.tune(gf.Ridge(), X, y, {"alpha": [1]}, groups="unit").best.roles_ == {"groups": "unit"}
    with pytest.raises(TypeError, match="no argument 'group'"):
        gf.cross_validate(gf.Ridge(), X, y, group="unit")


@each(classifies)
def test_pos_label_survives_the_recoding_of_classes(table, cls):
    X, y = table[0], np.where(table[1] > 0, "bad", "good")
    named, plain = (
        model_selection.cross_val_predict(make(cls, pos_label=label), X, y, cv=2, method="predict_proba")
        for label in ("bad", None)
    )
    np.testing.assert_array_equal(named, plain)
    for role, values in ROLES.items():
        make(cls, pos_label="bad").fit(X, (y == "good") * 1, **{role: values}).predict(X)
    vote = ensemble.VotingClassifier([("a", make(cls, pos_label="bad"))]).fit(X, y)
    with pytest.raises(ValueError, match="pos_label is 'bad'"):
        vote.estimators_[0].set_params(threshold=0.2).predict(X)


def test_weights_reach_a_search_that_makes_its_own_scorer(rng):
    X, groups = rng.normal(size=(60, 3)), np.arange(60) // 3
    model = RFECV(gf.LinearRegression())
    assert gf.cross_validate(model, X, X[:, 0], groups=groups, sample_weight=1 + groups % 2).mean > 0.99
