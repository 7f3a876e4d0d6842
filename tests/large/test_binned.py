import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import KFold

import glassfit as gf
from glassfit.large import bins


@pytest.fixture(autouse=True)
def _too_many_cells_to_keep(monkeypatch):
    monkeypatch.setattr(bins, "_UNBINNED_CELLS", 0)


def loss(model, X, y):
    if is_classifier(model):
        return gf.metrics.classification(y, model.predict_proba(X)[:, 1]).log_loss
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize(
    "model",
    [
        gf.GradientBoostingRegressor(n_estimators=60, max_bins=40),
        gf.GradientBoostingClassifier(monotonic_cst={"hours": 1}),
        gf.RandomForestRegressor(30, min_samples_leaf=20),
        gf.AdditiveRegressor(),
    ],
    ids=repr,
)
def test_held_out_loss_is_within_one_per_cent_of_that_in_memory(model, fleet, write):
    X, y = fleet[0], fleet[1]["failed" if is_classifier(model) else "cost"]
    train = np.arange(len(X)) % 3 > 0
    large = gf.fit_large(model, write(X.join(y)[train]), y.name)
    small = model.fit(X[train], y[train])
    assert loss(large, X[~train], y[~train]) == pytest.approx(loss(small, X[~train], y[~train]), rel=0.01)


@pytest.mark.parametrize("max_bins", [255, 7])
def test_boosting_is_the_same_model_while_bins_come_from_all_rows(max_bins, fleet, write):
    X, outcomes = fleet
    model = gf.GradientBoostingRegressor(n_estimators=20, max_bins=max_bins)
    large = gf.fit_large(model, write(X.join(outcomes[["cost", "copies"]])), "cost", sample_weight="copies")
    np.testing.assert_allclose(
        large.predict(X), model.fit(X, outcomes["cost"], outcomes["copies"]).predict(X)
    )


@pytest.mark.parametrize("max_bins", [255, 20])
def test_original_values_take_the_branches_that_their_bins_took(max_bins, rng, write, monkeypatch):
    monkeypatch.setattr(bins, "_SAMPLED_ROWS", 500)
    X = pd.DataFrame({"x": rng.normal(size=3000), "rare": 0.0, "part": rng.integers(0, 300, 3000)})
    X.loc[2990, "rare"] = 1.0
    y = 50 * X["x"] + 500 * X["rare"] + X["part"] % 7
    model = gf.GradientBoostingRegressor(n_estimators=40, max_bins=max_bins, categorical_features=["part"])
    large = gf.fit_large(model, write(X.assign(y=y)), "y")
    assert loss(large, X, y) == pytest.approx(large.stats_["training_loss"])
    assert large.feature_importances_.all()


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        gf.GradientBoostingClassifier(n_estimators=5, early_stopping=True),
        gf.LogisticRegressionCV(missing="indicator", alphas=5),
    ],
    ids=repr,
)
def test_splits_count_the_rows_of_no_weight(model, is_listed, fleet, write, assert_same):
    X, y, weights = fleet[0], fleet[1]["failed"], fleet[1]["copies"]
    folds = KFold(3, shuffle=True, random_state=0)
    model.set_params(cv=list(folds.split(X)) if is_listed else folds)
    large = gf.fit_large(model, write(X.join([y, weights])), "failed", sample_weight="copies")
    assert_same(large, model.fit(X, y, weights))
