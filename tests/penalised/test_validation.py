"""Cross-validation against a plain loop over the folds, and on folds that have little to learn from."""

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import glassfit as gf

ALPHAS = [1.0, 0.3, 0.1, 0.02]


def simulate(rng, n_rows=60, n_columns=6):
    """Heavy tails, so that each fold's scaling is visibly its own."""
    X = rng.standard_t(2, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.4)
    return X, X[:, 0] - X[:, 1] + rng.normal(size=n_rows)


def assert_table_matches(model, losses, fold_weights=None):
    mean = np.average(losses, 0, fold_weights)
    np.testing.assert_allclose(model.cv_table_["loss"], mean, rtol=1e-5)
    std_errors = np.sqrt(np.average((losses - mean) ** 2, 0, fold_weights) / (len(losses) - 1))
    np.testing.assert_allclose(model.cv_table_["std_error"], std_errors, rtol=1e-4)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "Ridge"])
@pytest.mark.parametrize("n_columns", [6, 150])
@pytest.mark.parametrize(
    ("cv", "store"),
    [
        (KFold(3), np.asarray),
        (TimeSeriesSplit(3), np.asfortranarray),
        (ShuffleSplit(3, random_state=0), sparse.csr_array),
    ],
)
def test_each_fold_is_a_fit_to_its_rows_alone(name, n_columns, cv, store, rng):
    X, y = simulate(rng, n_columns=n_columns)
    weights, plain = rng.uniform(0.5, 3, len(y)), getattr(gf, name)
    options = {"penalty_factor": {2: 0, 3: 2.5}, "tol": 1e-10, "weight_type": "frequency"}
    model = getattr(gf, f"{name}CV")(alphas=ALPHAS, cv=cv, **options).fit(store(X), y, weights)

    def loss(alpha, train, test):
        predicted = plain(alpha, **options).fit(X[train], y[train], weights[train]).predict(X[test])
        return np.average((y[test] - predicted) ** 2, weights=weights[test])

    losses = [[loss(alpha, *split) for alpha in ALPHAS] for split in cv.split(X)]
    assert_table_matches(model, losses, [weights[test].sum() for _, test in cv.split(X)])
    assert model.alpha_ == ALPHAS[model.cv_table_["loss"].argmin()]
    np.testing.assert_allclose(
        model.coef_, plain(model.alpha_, **options).fit(X, y, weights).coef_, atol=1e-6
    )


def test_leaving_one_out_matches_the_ridge_formula(rng):
    X, y = simulate(rng, 25)
    model = gf.RidgeCV([5.0], cv=LeaveOneOut(), standardize=False, fit_intercept=False).fit(X, y)
    hat = X @ np.linalg.solve(X.T @ X + 5 * np.eye(6), X.T)
    assert_table_matches(model, (((y - hat @ y) / (1 - np.diag(hat))) ** 2)[:, None])


def test_the_one_standard_error_rule_takes_the_grid_in_any_order(swiss, rng):
    grid = np.geomspace(1e-3, 1, 30)
    models = [
        gf.LassoCV(alphas=each, rule="1se").fit(*swiss) for each in (grid, grid[::-1], rng.permutation(grid))
    ]
    table = models[0].cv_table_
    best = table.loc[table["loss"].idxmin()]
    expected = table.loc[table["loss"] <= best["loss"] + best["std_error"], "alpha"].max()
    assert [model.alpha_ for model in models] == [expected] * 3
    assert expected > best["alpha"] == models[0].alpha_min_ == gf.LassoCV(alphas=grid).fit(*swiss).alpha_


@pytest.mark.parametrize("n_columns", [1, 100])
def test_a_constant_fold_is_an_intercept_alone(n_columns, rng):
    X, y = rng.normal(size=(40, n_columns)), np.eye(40)[0]
    model = gf.LassoCV(alphas=[0.01], cv=[next(KFold(5).split(X))]).fit(X, y)
    assert model.cv_table_["loss"].tolist() == [pytest.approx(1 / 8)]
    assert np.isfinite(gf.LassoCV().fit(X, y).cv_table_).all(axis=None)


def test_a_list_of_ratios_gives_the_best_of_them(swiss):
    ratios = [0.1, 0.6, 1.0]
    losses = [gf.ElasticNetCV(l1_ratio=ratio).fit(*swiss).cv_table_["loss"].min() for ratio in ratios]
    assert gf.ElasticNetCV(l1_ratio=ratios).fit(*swiss).l1_ratio_ == ratios[np.argmin(losses)]


@pytest.mark.parametrize("l1_ratio", ["auto", 0.5])
def test_the_elastic_net_grid_reaches_a_light_penalty_for_a_large_target(l1_ratio, rng):
    X, y = simulate(rng, 300)
    model = gf.ElasticNetCV(l1_ratio=l1_ratio).fit(X, 1e6 * y)
    np.testing.assert_allclose(model.coef_[:2], [1e6, -1e6], rtol=0.15)
    np.testing.assert_allclose(
        gf.ElasticNet(model.alpha_, l1_ratio=model.l1_ratio_).fit(X, 1e6 * y).coef_, model.coef_
    )


def log_losses(X, y, train, test, **options):
    path = gf.regularization_path(X[train], y[train], "binomial", **options)
    test = test[np.isin(y[test], path.classes)]
    scores = np.moveaxis(np.tensordot(X[test], path.coefs, (1, 1)) + path.intercepts, 0, 1)
    scores = np.stack([0 * scores, scores], -1) if scores.ndim == 2 else scores
    return -special.log_softmax(scores, -1)[
        :, np.arange(len(test)), np.searchsorted(path.classes, y[test])
    ].mean(1)


@pytest.mark.parametrize("cuts", [[0], [-0.7, 0.7]])
@pytest.mark.parametrize(("n_columns", "l1_ratio"), [(6, 1.0), (150, 0.5), (150, 0.0)])
def test_logistic_folds_are_scored_by_log_loss(cuts, n_columns, l1_ratio, rng):
    X, y = simulate(rng, n_columns=n_columns)
    y, cv, options = np.digitize(y, cuts), KFold(3), {"alphas": ALPHAS, "l1_ratio": l1_ratio, "tol": 1e-10}
    model = gf.LogisticRegressionCV(cv=cv, **options).fit(X, y)
    assert_table_matches(model, [log_losses(X, y, *split, **options) for split in cv.split(X)])
    plain = gf.LogisticRegression(alpha=model.alpha_, l1_ratio=l1_ratio).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-5)
    np.testing.assert_allclose(model.marginal_effects(X), plain.marginal_effects(X), atol=1e-5)


def test_a_class_that_a_fold_lacks_is_not_scored_there(rng):
    X, y = simulate(rng)
    y, cv = np.digitize(y, [-0.7, 0.7]) + 1, KFold(3)
    y[0] = 0
    model = gf.LogisticRegressionCV(alphas=ALPHAS, cv=cv).fit(X, y)
    assert_table_matches(
        model, [log_losses(X, y, *split, alphas=ALPHAS) for split in cv.split(X)], [19, 20, 20]
    )


def test_a_fold_with_one_class_is_left_out(rng):
    X, y = rng.normal(size=(40, 3)), np.arange(40) == 0
    model = gf.LogisticRegressionCV(alphas=ALPHAS).fit(X, y)
    assert np.isfinite(model.cv_table_).all(axis=None)
    assert "Not scored, as training lacked a class: 1 fold." in model.summary().notes


def test_a_wide_grid_goes_on_while_the_loss_falls_steeply(rng):
    """The small effects enter only below a hundredth of the alpha at which the large one does."""
    X, effects = rng.normal(size=(600, 300)), np.pad([1000.0, 1, 1], (0, 297))
    model = gf.LassoCV().fit(X[:100], X[:100] @ effects + 0.1 * rng.normal(size=100))
    assert np.std(model.predict(X[100:]) - X[100:] @ effects) < 0.5
