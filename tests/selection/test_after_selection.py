"""What a selected model may not claim, and how weights enter the choice."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectFromModel

import glassfit as gf


@pytest.fixture
def table(rng):
    X = pd.DataFrame(rng.normal(size=(120, 6))).add_prefix("x")
    return X, 2 * X["x1"] + rng.normal(size=120)


@pytest.mark.parametrize("cls", [gf.LinearRegression, gf.LogisticRegression, gf.PoissonRegression])
def test_no_route_gives_a_test_or_an_interval_of_a_chosen_column(table, cls, tmp_path):
    X, y = table[0], (table[1] > 0) * 1
    gf.save(gf.StepwiseSelector(cls(), criterion="p").fit(X, y), tmp_path / "model.glassfit")
    selector = gf.load(tmp_path / "model.glassfit")
    inner = selector.estimator_
    for summary in (selector.summary(), selector.summary(X, y, cov="HC3"), inner.summary()):
        assert not any(word in str(summary) for word in ("p_value", "std_error", "lower", "% interval"))
    assert not inner.plot().collections
    with pytest.raises(ValueError, match="not available after selection"):
        inner.covariance()
    if cls is gf.LogisticRegression:
        with pytest.raises(ValueError, match="not available after selection"):
            gf.inverse_predict(inner, X, y, "x1")


@pytest.mark.parametrize("model", [gf.StepwiseSelector(), gf.BestSubsetRegression(max_features=2)], ids=repr)
def test_intervals_that_would_miss_their_level_are_refused(table, model):
    X, y = table
    assert model.fit(X, y).summary().table.columns.tolist() == ["estimate"]
    with pytest.raises(ValueError, match="not available after selection"):
        model.predict_interval(X, kind="confidence")
    with pytest.raises(ValueError, match=r"gf\.Conformal"):
        model.fit(X[:7], y[:7]).predict_interval(X)
    with pytest.raises(ValueError, match=r"gf\.Conformal"):
        model.fit(X, y, groups=np.arange(120) // 4).predict_interval(X)


def test_best_subsets_validates_by_groups(rng):
    groups = np.repeat(np.arange(20), 15)
    X, y = rng.normal(size=(20, 8))[groups], rng.normal(size=20)[groups] + rng.normal(0, 0.1, 300)
    model = gf.BestSubsetRegression().fit(X, y, groups=groups)
    assert model.criterion_ == "cv"
    assert model.support_.sum() < gf.BestSubsetRegression().fit(X, y).support_.sum()


@pytest.mark.parametrize(
    "model",
    [
        *(gf.StepwiseSelector(criterion=name) for name in ("cv", "aic", "bic", "p")),
        *(gf.BestSubsetRegression(name) for name in ("auto", "ebic", "aic", "adjusted_r2", "cv")),
        gf.PrincipalComponentRegression(),
    ],
    ids=repr,
)
def test_the_scale_of_the_weights_changes_no_choice(table, rng, model):
    (X, y), weights = table, rng.integers(50, 500, 120)
    whole, small = (clone(model).fit(X, y, each).summary() for each in (weights, weights / 977))
    pd.testing.assert_frame_equal(whole.table, small.table)
    for name in whole.stats.keys() & {"n", "df_residual", "aic", "bic", "adjusted_r2"}:
        assert whole.stats[name] == pytest.approx(small.stats[name])
    assert whole.stats["n"] == 120


@pytest.mark.parametrize("owner", ["", "estimator__"])
def test_the_selector_or_its_estimator_may_ask_for_copies(table, rng, owner):
    (X, y), weights = table, rng.integers(1, 4, 120)
    selector = gf.StepwiseSelector(gf.LinearRegression(), criterion="bic")
    copied = clone(selector).fit(X.to_numpy().repeat(weights, axis=0), y.to_numpy().repeat(weights))
    selector.set_params(**{f"{owner}weight_type": "frequency"}).fit(X, y, weights)
    pd.testing.assert_frame_equal(selector.steps_, copied.steps_)
    assert selector.summary().stats["n"] == weights.sum()


@pytest.mark.parametrize("cls", [gf.LogisticRegression, gf.PoissonRegression])
@pytest.mark.parametrize("criterion", ["aic", "p"])
def test_the_scale_of_the_weights_changes_no_step_by_likelihood(table, rng, cls, criterion):
    X, y, weights = table[0], (table[1] > 0) * 1, rng.integers(50, 500, 120)
    selector = gf.StepwiseSelector(cls(), criterion=criterion, n_features_to_select=3)
    whole, small = (clone(selector).fit(X, y, each).steps_ for each in (weights, weights / 977))
    pd.testing.assert_frame_equal(whole, small)


def test_a_table_of_counts_is_selected_from_as_its_rows(rng):
    cells = np.array(list(np.ndindex(3, 3, 2, 2)))
    counts = rng.poisson(30 + 10 * cells[:, 0] * cells[:, 3])
    selector = gf.StepwiseSelector(gf.LogisticRegression(), criterion="aic")
    rows = cells.repeat(counts, axis=0)
    expected = clone(selector).fit(rows[:, :3], rows[:, 3]).steps_
    pd.testing.assert_frame_equal(selector.fit(cells[:, :3], cells[:, 3], counts).steps_, expected)


@pytest.mark.parametrize("wrapper", [RFE, SelectFromModel])
def test_scikit_learns_selectors_are_refused_unless_terms_are_columns(table, wrapper):
    X, y = table
    assert wrapper(gf.LinearRegression()).fit(X, y).get_support()[1]
    with pytest.raises(ValueError, match="StepwiseSelector"):
        wrapper(gf.LinearRegression(categorical_features=[0])).fit(X.assign(x0=1), y).get_support()


def test_best_subsets_takes_copies_of_rows_for_no_further_evidence(rng):
    X, y = rng.normal(size=(60, 8)), rng.normal(size=60)
    model = gf.BestSubsetRegression().fit(X.repeat(6, axis=0), y.repeat(6))
    assert model.support_.tolist() == gf.BestSubsetRegression("cv").fit(X, y).support_.tolist()
