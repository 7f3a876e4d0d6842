"""Budgets, penalty factors, units, and what a fit says when it cannot succeed."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import glassfit as gf

PENALTIES = {
    gf.Lasso: lambda b: np.abs(b).sum(),
    gf.Ridge: lambda b: b @ b,
    gf.ElasticNet: lambda b: np.abs(b).sum() / 2 + b @ b / 4,
}


def simulate(rng, n_rows=80, n_columns=5):
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :3] @ [1.0, 2.0, 3.0] + rng.normal(size=n_rows)


@pytest.mark.parametrize("cls", PENALTIES)
@pytest.mark.parametrize("n_columns", [5, 200])
@pytest.mark.parametrize("budget", [1e-5, 0.3])
def test_a_budget_is_spent_and_equals_its_alpha(cls, n_columns, budget, rng):
    X, y = simulate(rng, n_columns=n_columns)
    model = cls(budget=budget).fit(X, y)
    assert PENALTIES[cls](model.coef_ * X.std(axis=0)) == pytest.approx(budget, rel=1e-6)
    np.testing.assert_allclose(cls(model.alpha_).fit(X, y).coef_, model.coef_, atol=1e-9)


@pytest.mark.parametrize("cls", PENALTIES)
def test_budgets_run_from_the_mean_to_least_squares(cls, rng):
    X, y = simulate(rng)
    np.testing.assert_allclose(cls(budget=0).fit(X, y).predict(X), y.mean())
    ample = cls(budget=100).fit(X, y)
    assert ample.alpha_ == 0
    np.testing.assert_allclose(ample.coef_, np.linalg.lstsq(X - X.mean(axis=0), y)[0])


def test_penalty_factors_go_by_column_and_cover_all_its_levels(rng):
    X, y = simulate(rng, n_columns=3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(site=rng.choice(["n", "s", "w"], len(y)))
    for factors in ({"site": 0, "c": np.inf}, [1, 1, np.inf, 0], pd.Series({"site": 0, "c": np.inf})):
        estimates = gf.Lasso(0.01, penalty_factor=factors).fit(frame, y).summary().table["estimate"]
        assert estimates.index[estimates == 0].tolist() == ["c"]
        estimates = gf.Lasso(100, penalty_factor=factors).fit(frame, y).summary().table["estimate"]
        assert estimates.index[estimates != 0].tolist() == ["intercept", "site[s]", "site[w]"]


@pytest.mark.parametrize("n_columns", [3, 300])
def test_a_small_target_is_not_taken_for_zero(n_columns, rng):
    X = rng.normal(size=(200, n_columns))
    coef = gf.Lasso(1e-8).fit(X, 1e-6 * X[:, :3] @ [1, 2, 3]).coef_
    np.testing.assert_allclose(coef[:3], [1e-6, 2e-6, 3e-6], rtol=0.02)


@pytest.mark.parametrize("standardize", [True, False])
def test_mixed_scales(standardize, rng):
    Z = rng.normal(size=(200, 2))
    model = gf.Lasso(1e-9, standardize=standardize).fit(Z * [1e7, 1], Z.sum(axis=1))
    np.testing.assert_allclose(model.coef_, [1e-7, 1], rtol=1e-7)


def test_wide_ridge_keeps_a_small_column_beside_a_huge_one(rng):
    X, y = simulate(rng, 20, 100)
    scales = np.append(1e9, np.ones(99))
    free = gf.Ridge(standardize=False, penalty_factor={0: 0}).fit(X, y)
    np.testing.assert_allclose(
        gf.Ridge(standardize=False).fit(X * scales, y).coef_ * scales, free.coef_, atol=1e-8
    )


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("n_columns", [4, 100])
def test_a_timestamp_fits_as_centred_hours_would(store, n_columns, rng):
    X, y = simulate(rng, 200, n_columns)
    X[:, 3] = np.arange(200) - 99.5
    y, stamped = y + X[:, 3] / 30 > 0, X.copy()
    stamped[:, 3] = 1.7e9 + 3600 * np.arange(200)
    hours, stamps = (
        gf.regularization_path(store(each), y, "binomial", alphas=[0.01]) for each in (X, stamped)
    )
    assert hours.coefs[0, 3] > 0
    np.testing.assert_allclose(stamps.standardized_coefs, hours.standardized_coefs, atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_whole_weights_are_copies_in_a_wide_path(family, rng):
    X, y = simulate(rng, 30, 100)
    y, copies = (y > 0) * 1.0, rng.integers(0, 4, 30)
    weighted = gf.regularization_path(X, y, family, alphas=8, sample_weight=copies)
    repeated = gf.regularization_path(X.repeat(copies, axis=0), y.repeat(copies), family, alphas=8)
    np.testing.assert_allclose(weighted.coefs, repeated.coefs, atol=1e-7)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
@pytest.mark.parametrize("shape", [(3000, 150), (100, 1500)])
def test_screened_paths_have_the_same_bits_at_any_thread_count(l1_ratio, shape, rng):
    X, y = simulate(rng, *shape)
    paths = [gf.regularization_path(X, y > 0, "binomial", l1_ratio, 10, eps=0.02, n_jobs=n) for n in (1, 3)]
    np.testing.assert_array_equal(paths[0].coefs, paths[1].coefs)


def test_a_path_keeps_the_order_of_its_alphas(rng):
    X, y = simulate(rng)
    path = gf.regularization_path(X, y, alphas=[0.1, 2, 0.1, 0.5])
    assert path.alphas.tolist() == [0.1, 2, 0.1, 0.5]
    np.testing.assert_allclose(
        path.coefs, [gf.Lasso(alpha).fit(X, y).coef_ for alpha in path.alphas], atol=1e-12
    )
    np.testing.assert_allclose(path.standardized_coefs, path.coefs * X.std(axis=0))


def test_running_out_of_steps_is_reported(rng):
    X, y = simulate(rng, 50, 200)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        summary = gf.Lasso(0.001, max_iter=1).fit(X, y).summary()
    assert not summary.stats["converged"]
    with pytest.warns(ConvergenceWarning) as caught:
        gf.LassoCV(alphas=[0.001], max_iter=1).fit(X, y)
    assert any("folds" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("options", [{"alphas": [0]}, {"alphas": [0.1], "penalty_factor": [0]}])
def test_separation_without_a_penalty_is_reported(options):
    X, y = np.repeat([0.0, 1.0], [20, 5])[:, None], np.append(np.arange(20) % 2, [1] * 5)
    with pytest.warns(ConvergenceWarning, match="no finite estimate"):
        assert not gf.regularization_path(X, y, "binomial", **options).converged.any()
    assert gf.regularization_path(X, y, "binomial", alphas=[1e-6]).converged.all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poison"}, "Did you mean 'poisson'"),
        ({"family": "poisson"}, "y is negative"),
        ({"alphas": [1, -1]}, "alphas"),
        ({"alphas": []}, "alphas"),
        ({"alphas": [np.inf]}, "alphas"),
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"exposure": np.ones(80)}, "exposure needs the log"),
        ({"penalty_factor": [1, 2]}, "2 values for 5 columns"),
        ({"penalty_factor": {"x0": np.nan}}, "penalty_factor"),
        ({"penalty_factor": {"x9": 1}}, "not a column"),
    ],
)
def test_bad_input_gets_a_plain_message(options, message, rng):
    with pytest.raises(ValueError, match=message):
        gf.regularization_path(*simulate(rng), **options)
