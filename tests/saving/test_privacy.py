"""A file holds nothing by row and only the labels that its model uses, and predicts as the model did."""

import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold, PredefinedSplit

import glassfit as gf
from catalogue import each, make, mixed_table, output
from glassfit.saving.container import pack

pytestmark = pytest.mark.filterwarnings("ignore::glassfit.DataWarning")


@pytest.fixture
def reopened(tmp_path):
    """The model from its file, and the file's bytes."""

    def reopen(model):
        gf.save(model, path := tmp_path / "model.glassfit")
        return gf.load(path), path.read_bytes()

    return reopen


@pytest.fixture
def visits(rng):
    """Only `x` matters. Each patient has the same number of rows on each side of it."""
    X = pd.DataFrame({"email": [f"patient{i // 4}@example.org" for i in range(200)]})
    X["x"] = np.tile([-1, 1], 100) * rng.uniform(1, 2, 200)
    return X, np.sign(X["x"])


def with_strangers(X, column, *labels):
    return pd.concat([X, X[: len(labels)].assign(**{column: list(labels)})], ignore_index=True)


def share_found(values, content):
    views = (
        np.frombuffer(content, kind, (len(content) - at) // 8, at)
        for at in range(8)
        for kind in (">f8", "<f8")
    )
    in_header = np.array([repr(value).encode() in content for value in np.asarray(values).tolist()])
    return np.mean(np.isin(values, np.concatenate(list(views))) | in_header)


IGNORING = [
    gf.DecisionTreeRegressor(max_depth=1),
    gf.OptimalTreeClassifier(max_depth=1),
    gf.BaggingRegressor(5, max_depth=1),
    gf.GradientBoostingClassifier(n_estimators=3, max_depth=1, max_features=1.0, early_stopping=False),
    gf.Lasso(alpha=0.3),
    gf.ElasticNetCV(alphas=[0.5], l1_ratio=0.9),
    gf.LogisticRegression(alpha=0.1),
    gf.BestSubsetRegression(criterion="bic"),
    gf.StepwiseSelector(criterion="bic"),
    gf.StepwiseSelector(gf.DecisionTreeRegressor(max_depth=1), n_features_to_select=2),
    gf.NullRegressor(),
    gf.Conformal(gf.Lasso(alpha=0.3)),
]


@pytest.mark.parametrize("model", IGNORING, ids=lambda model: type(model).__name__)
def test_no_label_of_an_unused_column_is_saved(model, visits, reopened):
    X, y = visits
    loaded, content = reopened(model.fit(X, y))
    assert b"patient" not in content
    rows = with_strangers(X, "email", "someone@example.org")
    np.testing.assert_array_equal(output(loaded, rows), output(model, rows))
    np.testing.assert_array_equal(loaded.explain(rows).values, model.explain(rows).values)
    assert "patient" not in str(loaded.summary())
    assert reopened(loaded)[1] == content


def test_a_prefit_model_is_withheld_as_a_parameter_too(visits, reopened):
    model = gf.Conformal(gf.DecisionTreeRegressor(max_depth=1).fit(*visits), cv="prefit").fit(*visits)
    assert b"patient" not in reopened(model)[1]


@pytest.mark.filterwarnings("error")
def test_a_withheld_label_is_not_called_new(visits, reopened):
    loaded, _ = reopened(gf.DecisionTreeRegressor(max_depth=1).fit(*visits))
    loaded.predict(visits[0])
    assert gf.support(loaded, visits[0])["supported"].all()


@pytest.mark.parametrize("name", [lambda i: f"ward{i}", lambda i: 770_000 + i, lambda i: 770_000.5 + i])
def test_a_tree_keeps_only_the_levels_that_it_singles_out(name, reopened):
    X = pd.DataFrame({"ward": [name(i % 40) for i in range(400)]})
    y = X["ward"].isin([name(3), name(7)]) * 1.0
    model = gf.DecisionTreeRegressor(categorical_features=["ward"]).fit(X, y)
    loaded, content = reopened(model)
    assert [i for i in range(10, 40) if str(name(i)).encode() in content] == []
    rows = with_strangers(X, "ward", name(99), None)
    np.testing.assert_array_equal(loaded.predict(rows), predicted := model.predict(rows))
    with closing(sqlite3.connect(":memory:")) as connection:
        rows.to_sql("cases", connection)
        np.testing.assert_array_equal(
            np.ravel(connection.execute(f"SELECT {gf.to_sql(loaded)} FROM cases").fetchall()), predicted
        )
    assert sorted(len(X.query(rule)) for rule in loaded.rules()["conditions"]) == [20, 380]
    assert "38 others" in str(loaded.summary())


def test_a_label_that_would_be_read_as_another_is_kept(reopened):
    X = pd.DataFrame({"code": ["ab", "AB", *(f"c{i}" for i in range(18))] * 10})
    model = gf.DecisionTreeRegressor().fit(X, (X["code"] == "ab") * 1.0)
    rows = with_strangers(X, "code", "Ab", "C3")
    np.testing.assert_array_equal(reopened(model)[0].predict(rows), model.predict(rows))


@each(lambda cls: cls.__name__.startswith(("RandomForest", "Bagging")))
def test_out_of_bag_predictions_are_in_pickles_and_not_in_files(cls, reopened):
    model = make(cls).fit(*mixed_table(cls))
    loaded, _ = reopened(model)
    assert not hasattr(loaded, "oob_prediction_")
    assert loaded.oob_score_ == model.oob_score_
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).oob_prediction_, model.oob_prediction_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@each()
def test_no_file_grows_with_the_rows(cls):
    def size(n_rows):
        X, y = mixed_table(cls, n_rows)
        limits = {
            "max_leaf_nodes": 4,
            "max_depth": 2,
            "max_bins": 8,
            "max_interaction_bins": 4,
            "interactions": 0,
        }
        limits |= {
            "n_estimators": 3,
            "ccp_alpha": 0.0,
            "max_iter": 20,
            "hidden_layer_sizes": (2,),
            "alphas": 5,
        }
        return len(pack(make(cls, **limits).fit(X, y, groups=np.arange(n_rows) // 2)))

    assert size(1500) - size(300) < 1200


@pytest.mark.parametrize(
    "cv",
    [
        lambda: list(KFold(3).split(range(90))),
        lambda: KFold(3).split(range(90)),
        lambda: PredefinedSplit(np.arange(90) % 3),
    ],
)
@pytest.mark.parametrize(
    "wrap", [lambda cv: gf.LassoCV(cv=cv, alphas=5), lambda cv: gf.Conformal(gf.Ridge(), cv=cv)]
)
def test_splits_that_list_rows_are_not_saved(cv, wrap, rng, reopened):
    X, y = rng.normal(size=(90, 2)), rng.normal(size=90)
    loaded, content = reopened(model := wrap(cv()).fit(X, y))
    assert np.arange(60, 64).tobytes() not in content
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="cv was 3 splits of the training rows"):
        loaded.fit(X, y)
    loaded.set_params(cv=3).fit(X, y)


def test_conformal_keeps_only_the_errors_at_the_usual_levels(rng, reopened):
    X, y = rng.normal(size=(500, 2)), rng.normal(size=500)
    loaded, content = reopened(model := gf.Conformal(gf.Ridge()).fit(X, y))
    assert share_found(model.errors_, content) < 0.06
    assert str(loaded.summary()) == str(model.summary())
    for level in (0.5, 0.68, 0.75, 0.93, 0.95, 0.975, 0.995):
        assert loaded.half_width(level) == model.half_width(level)
    assert model.half_width(0.83) < loaded.half_width(0.83) == model.half_width(0.85)


def test_conformal_quotes_no_label_of_its_held_out_rows(visits, reopened):
    X, y = visits
    fitted = gf.Ridge().fit(X.assign(email=["a", "b"] * 100), y)
    assert b"patient" not in reopened(gf.Conformal(fitted, cv="prefit").fit(X, y))[1]


def test_a_model_of_two_rows_is_not_saved(reopened):
    model = gf.LinearRegression().partial_fit([[1.5], [2.5]], [3.0, 5.0])
    with pytest.raises(ValueError, match="fitted to 2 rows"):
        reopened(model)
    assert reopened(model.partial_fit([[4.0]], [8.0]))[0].predict([[5.0]]) == pytest.approx(10)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_extremes_of_few_rows_are_not_saved(method, rng, reopened):
    X, y = rng.uniform(2e4, 9e4, (8, 2)), rng.uniform(2e4, 9e4, 8)
    loaded, content = reopened(getattr(gf.LinearRegression(), method)(X, y))
    assert share_found([*X.ravel(), *y], content) == 0
    assert gf.support(loaded, X)["supported"].all()


@pytest.mark.parametrize(
    "model", [gf.LinearRegression(), gf.LinearRegression(fit_intercept=False), gf.Ridge(), gf.NullRegressor()]
)
def test_small_groups_give_away_no_row_and_failed_ones_no_label(model, rng, reopened):
    sizes = {"alone": 1, "clinic1": 5, "couple": 2, "clinic2": 7, "clinic3": 4}
    X = pd.DataFrame({"clinic": np.repeat(list(sizes), list(sizes.values())), "x": rng.uniform(2e4, 9e4, 19)})
    y = rng.uniform(2e4, 9e4, 19)
    loaded, content = reopened(fitted := gf.fit_groups(model, X, y, by="clinic"))
    assert list(fitted.failures) == ["alone", "couple"]
    assert share_found([*X["x"], *y], content) == 0
    assert (b"alone" in content, b"couple" in content) == (False, False)
    np.testing.assert_array_equal(loaded.predict(X), fitted.predict(X))
    pd.testing.assert_frame_equal(loaded.table, fitted.table)
    assert loaded.summary().stats == {"fitted": 3, "failed": 2}
