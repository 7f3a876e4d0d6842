import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import glassfit as gf
from catalogue import each, make, mixed_table, output
from glassfit.data.containers import read_table
from glassfit.data.response import Response

TABLE = pd.DataFrame(
    {"dose": [1.0, 2, 3, 4], "n": [10, 10, 20, 20], "years": [1, 0.5, 2, 1], "unit": list("baab")},
    index=list("pqrs"),
)
DEAD = pd.Series([1, 4, 9, 20], TABLE.index, name="dead")


def read(X=TABLE, y=DEAD, **roles):
    return Response.read(read_table(X), y, has_classes=False, **roles)


def test_a_role_is_a_name_an_array_or_one_number():
    response = read(trials="n", exposure=TABLE["years"], offset=0.5, groups="unit", time=[9, 3, 3, 5])
    assert response.columns == {
        "trials": "n",
        "exposure": None,
        "offset": None,
        "groups": "unit",
        "time": None,
    }
    np.testing.assert_allclose(response.score_offsets, np.log([1, 0.5, 2, 1]) + 0.5)
    assert (response.groups.tolist(), response.time.tolist()) == ([0, 1, 1, 0], [2, 0, 0, 1])


def test_taking_rows_takes_every_role():
    taken = read(trials="n", sample_weight=[1, 2, 3, 4], groups="unit", event=[1, 0, 0, 1]).take(
        np.array([3, 1])
    )
    found = {role: values.tolist() for role, values in taken.roles.items()}
    assert found == {"trials": [20, 10], "sample_weight": [4, 2], "groups": [0, 1], "event": [1, 0]}
    assert taken.y.to_dict() == {"s": 20, "q": 4}
    assert (taken.per_trial().target.tolist(), taken.per_trial().weights.tolist()) == ([1, 0.4], [80, 20])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"trials": 10}, r"y \('dead'\) has more successes than trials in 1 row, first in row 's'"),
        ({"trials": "years"}, r"trials \('years'\) is a fraction in 1 row, first in row 'q'"),
        ({"exposure": [1, -1, 1, 1]}, "exposure is negative"),
        ({"exposure": "yeras"}, "exposure names 'yeras'.*Did you mean 'years'"),
        ({"groups": ["a", None, "b", "b"]}, "groups is missing"),
        ({"event": "n"}, r"event \('n'\) must be yes or no"),
    ],
)
def test_a_bad_role_is_named(roles, message):
    with pytest.raises(ValueError, match=message):
        read(**roles)


@each()
def test_the_column_of_a_role_is_no_predictor(cls):
    X, y = mixed_table(cls)
    roles = {"sample_weight": 1 + X.index % 3 / 2, "groups": X.index // 4}
    named = make(cls).fit(X.assign(**roles), y, **{role: role for role in roles})
    assert named.feature_names_in_.tolist() == list(X)
    np.testing.assert_array_equal(output(named, X), output(make(cls).fit(X, y, **roles), X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_matrix_names_a_role_as_x_and_a_position(container, rng):
    X, y = rng.uniform(1, 2, (30, 3)), rng.normal(size=30)
    named = gf.LinearRegression().fit(container(X), y, sample_weight="x1")
    np.testing.assert_allclose(named.coef_, gf.LinearRegression().fit(X[:, [0, 2]], y, X[:, 1]).coef_)


@pytest.mark.parametrize("role", ["y", "sample_weight", "groups", "time"])
def test_indexes_that_overlap_must_be_equal(role, rng):
    whole = pd.DataFrame(rng.uniform(1, 2, (30, 2)), columns=["x", "other"])
    X = whole[["x"]].drop(index=3)
    arguments = {"y": X["x"]} | {role: whole["other"].drop(index=20)}
    with pytest.raises(ValueError, match=f"X and {role} share labels"):
        gf.LinearRegression().fit(X, **arguments)


def test_the_target_gives_an_array_its_index(rng):
    y = pd.Series(rng.normal(size=30))
    with pytest.raises(ValueError, match="sample_weight share labels"):
        gf.LinearRegression().fit(rng.normal(size=(30, 1)), y, y.abs().sort_values())


def test_a_named_role_is_remembered(tmp_path, rng):
    X, y = rng.uniform(1, 2, (30, 3)), rng.normal(size=30)
    gf.save(gf.LinearRegression().fit(X, y, sample_weight="x1", time=np.arange(30)), tmp_path / "m.glassfit")
    model = gf.load(tmp_path / "m.glassfit")
    assert model.roles_ == {"sample_weight": 1, "time": None}
    np.testing.assert_array_equal(model.predict(X), model.predict(X[:, [0, 2]]))
    np.testing.assert_array_equal(
        model._read_roles(X, sample_weight=None, time=None)["sample_weight"], X[:, 1]
    )
