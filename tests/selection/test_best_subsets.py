from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, cross_val_predict

import glassfit as gf


def blocks_of(X):
    return [pd.get_dummies(X[[name]], drop_first=True).to_numpy(float) for name in X]


def plain_fit(blocks, subset, y, weights=1.0, intercept=True):
    """The RSS and the number of independent terms."""
    root = np.sqrt(weights) * np.ones(len(y))
    design = np.hstack([np.ones((len(y), int(intercept))), *(blocks[j] for j in subset)]) * root[:, None]
    coefficients, _, rank, _ = np.linalg.lstsq(design, y * root, rcond=1e-9)
    return np.sum((y * root - design @ coefficients) ** 2), rank - intercept


def random_table(seed):
    """By turns plain, strongly correlated, with exact dependencies, and with categories."""
    rng, n = np.random.default_rng(seed), 40
    cells = rng.normal(size=(n, 9))
    if seed % 4 == 1:
        cells = cells[:, :3] @ rng.normal(size=(3, 9)) + 10.0 ** rng.uniform(-3.5, -1) * cells
    if seed % 4 == 2:
        cells[:, 4], cells[:, 6], cells[:, 2] = cells[:, 0] - cells[:, 7], cells[:, 1], 3.3
    X = pd.DataFrame(cells).add_prefix("x")
    if seed % 4 == 3:
        for name, n_levels in (("x1", 3), ("x5", 6), ("x6", 4)):
            X[name] = pd.Categorical(rng.integers(n_levels, size=n))
    return X, cells @ (rng.normal(size=9) * rng.random(9) ** 2) + rng.normal(size=n)


def test_swiss_matches_leaps(swiss, r):
    subsets, expected = gf.BestSubsetRegression().fit(*swiss).subsets_, r["swiss_best_subsets"]
    np.testing.assert_allclose(subsets["rss"], expected["rss"], rtol=1e-10)
    assert [list(names) for names in subsets["columns"]] == list(expected["columns"].values())


@pytest.mark.parametrize("seed", range(24))
def test_every_size_matches_enumeration(seed):
    X, y = random_table(seed)
    weights = np.random.default_rng(seed).uniform(0.2, 3, len(y)) if seed % 3 == 0 else None
    criterion, intercept = ("aic", "bic")[seed % 8 // 4], seed % 5 > 0
    if seed % 4 == 3 and not intercept:
        with pytest.raises(ValueError, match="fit_intercept=False cannot be used with several"):
            gf.BestSubsetRegression(fit_intercept=False).fit(X, y)
        intercept = True
    model = gf.BestSubsetRegression(criterion, fit_intercept=intercept).fit(X, y, weights)
    blocks, price = blocks_of(X), 2 if criterion == "aic" else np.log(len(y))

    def score(subset):
        rss, rank = plain_fit(blocks, subset, y, 1.0 if weights is None else weights, intercept)
        return len(y) * np.log(rss) + price * rank if rank >= len(subset) else np.inf

    best = np.array([min(map(score, combinations(range(9), size))) for size in range(10)])
    found = [score([X.columns.get_loc(name) for name in names]) for names in model.subsets_["columns"]]
    np.testing.assert_allclose(found, best[np.isfinite(best)][1:], atol=1e-5)
    assert score(model.get_support(indices=True)) == pytest.approx(best.min(), abs=1e-5)


@pytest.mark.parametrize("correlation", [0, 0.95])
def test_bounds_cut_no_best_subset_from_many_columns(rng, correlation):
    """All 2¹⁸ subsets, by eliminating or skipping each column in turn."""
    X = rng.normal(size=(60, 18)) + np.sqrt(correlation / (1 - correlation)) * rng.normal(size=(60, 1))
    y = X[:, :4] @ [1, -1, 0.5, -0.5] + rng.normal(size=60)
    grams, sizes = 59 * np.cov(X, y, rowvar=False)[None], np.array([0])
    for _ in range(18):
        rest, line = grams[:, 1:, 1:], grams[:, 1:, :1]
        grams = np.concatenate([rest, rest - line * line.mT / grams[:, :1, :1]])
        sizes = np.append(sizes, sizes + 1)
    best = pd.Series(grams.ravel()).groupby(sizes).min()
    np.testing.assert_allclose(gf.BestSubsetRegression().fit(X, y).subsets_["rss"], best[1:], rtol=1e-9)


def test_more_columns_than_rows(rng):
    X = pd.DataFrame(rng.normal(size=(12, 16)))
    y = 3 * X[2].to_numpy() - 2 * X[9].to_numpy() + 0.1 * rng.normal(size=12)
    blocks, model = blocks_of(X), gf.BestSubsetRegression(max_features=4).fit(X, y)
    best = [min(plain_fit(blocks, s, y)[0] for s in combinations(range(16), size)) for size in range(1, 5)]
    np.testing.assert_allclose(model.subsets_["rss"], best, rtol=1e-8)
    with pytest.warns(gf.DataWarning, match="BIC lets in columns that fit only by chance"):
        assert gf.BestSubsetRegression("bic").fit(X, y).summary().stats["df_residual"] >= 1


def test_the_default_criterion_resists_chance_on_a_wide_table(rng):
    X = rng.normal(size=(40, 60))
    model = gf.BestSubsetRegression(max_features=5).fit(X, 2 * X[:, 5] - X[:, 50] + 0.5 * rng.normal(size=40))
    assert (model.criterion_, model.get_support(indices=True).tolist()) == ("ebic", [5, 50])


def test_the_chosen_fit_is_least_squares_on_its_columns(workers):
    X, y = workers[0].drop(columns="inc").assign(lfp=workers[1].map({0: "no", 1: "yes"})), workers[0]["inc"]
    model = gf.BestSubsetRegression("aic").fit(X, y)
    plain = gf.LinearRegression().fit(X.loc[:, model.get_support()], y)
    pd.testing.assert_frame_equal(model.summary().table, plain.summary().table[["estimate"]])
    stats = model.summary().stats
    assert stats == pytest.approx({name: plain.summary().stats[name] for name in stats})
    assert model.subsets_["aic"].min() == pytest.approx(plain.summary().stats["aic"])
    np.testing.assert_allclose(model.predict_interval(X), plain.predict_interval(X), rtol=0.1, atol=0.1)
    assert any("optimistic" in note for note in model.summary().notes)
    for plot in (model.plot, model.plot_subsets, model.plot_coefficients):
        assert plot(Figure().add_subplot()).has_data()
    assert f"Change in {model.target_name_}" in model.plot_coefficients(Figure().add_subplot()).get_xlabel()


def test_validation_repeats_the_search_in_each_fold():
    X, y = random_table(0)
    X, errors = X.to_numpy(), np.zeros(9)
    for train, test in KFold(4).split(X):
        for size, names in gf.BestSubsetRegression().fit(X[train], y[train]).subsets_["columns"].items():
            columns = X[:, [int(name[1:]) for name in names]]
            predicted = gf.LinearRegression().fit(columns[train], y[train]).predict(columns[test])
            errors[size - 1] += np.sum((y[test] - predicted) ** 2) / len(y)
    model = gf.BestSubsetRegression("cv", cv=KFold(4)).fit(X, y)
    np.testing.assert_allclose(model.subsets_["cv_loss"], errors)
    assert model.get_support().sum() == errors.argmin() + 1


def test_frequency_weights_are_copies_and_sparse_is_dense(rng):
    X, y = random_table(4)
    X, weights = X.clip(0).to_numpy(), rng.integers(1, 4, len(y))
    copied = gf.BestSubsetRegression("adjusted_r2").fit(X.repeat(weights, axis=0), y.repeat(weights))
    weighted = gf.BestSubsetRegression("adjusted_r2", weight_type="frequency").fit(
        sparse.csr_array(X), y, weights
    )
    pd.testing.assert_frame_equal(weighted.subsets_, copied.subsets_)
    assert weighted.summary().stats["adjusted_r2"] == pytest.approx(copied.subsets_["adjusted_r2"].max())


def test_an_exact_fit_ends_at_once_with_its_own_columns(rng):
    X = rng.normal(size=(200, 60))
    model = gf.BestSubsetRegression().fit(X, X[:, 7] - 2 * X[:, 40])
    assert model.is_optimal_
    assert model.get_support(indices=True).tolist() == [7, 40]


def test_of_two_equal_columns_the_first_is_chosen(rng):
    X = rng.normal(size=(100, 5))[:, [0, 1, 2, 1, 3, 4, 0]]
    model = gf.BestSubsetRegression().fit(X, X[:, 0] + X[:, 1] + 0.1 * rng.normal(size=100))
    assert model.get_support(indices=True).tolist() == [0, 1]


def test_noise_chooses_no_column(rng):
    X, y = rng.normal(size=(500, 4)), rng.normal(size=500)
    model = gf.BestSubsetRegression().fit(X, y)
    assert model.summary().table.index.tolist() == ["intercept"]
    np.testing.assert_allclose(model.predict(X), y.mean())


def test_running_out_of_time_is_reported_with_a_subset_of_every_size(rng):
    X = rng.normal(size=(300, 120))
    with pytest.warns(ConvergenceWarning, match="ran out of time"):
        model = gf.BestSubsetRegression(time_limit=0).fit(X, X[:, 3] + X[:, 90] + 0.3 * rng.normal(size=300))
    assert not model.is_optimal_
    assert model.subsets_.index.tolist() == list(range(1, 121))
    assert model.subsets_.loc[2, "columns"] == ("x3", "x90")
    assert "not proved" in str(model.summary())


def test_a_long_search_has_the_same_bits_at_any_thread_count(rng):
    X, y = rng.normal(size=(80, 36)), rng.normal(size=80)
    first, second = (gf.BestSubsetRegression(n_jobs=n).fit(X, y).subsets_ for n in (1, 3))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_sizes_end_at_the_rank_of_repeated_rows(rng):
    X, y = rng.normal(size=(7, 30)), rng.normal(size=7)
    X, y = X.repeat(5, axis=0), y.repeat(5)
    assert gf.BestSubsetRegression(max_features=20).fit(X, y).subsets_.index.max() == 6
    assert gf.BestSubsetRegression().fit(X, y).subsets_.index.max() == 3


def with_many_levels(rng, n_levels):
    X = pd.DataFrame(rng.normal(size=(4 * n_levels, 3))).add_prefix("x")
    codes = np.arange(len(X)) % n_levels
    X["part"], X["half"] = pd.Categorical(codes), codes < n_levels / 2
    return X, X["x1"].to_numpy() + 3 * rng.normal(size=n_levels)[codes] + rng.normal(size=len(X))


def test_a_column_of_many_levels_is_swept_in_panels(rng):
    X, y = with_many_levels(rng, 150)
    blocks, model = blocks_of(X), gf.BestSubsetRegression("cv", cv=KFold(2)).fit(X, y)
    for names, rss in model.subsets_[["columns", "rss"]].to_numpy():
        assert rss == pytest.approx(plain_fit(blocks, map(X.columns.get_loc, names), y)[0])
    assert model.subsets_.loc[2, "columns"] == ("x1", "part")
    held_out = cross_val_predict(gf.LinearRegression(), X[["x1", "part"]], y, cv=KFold(2))
    assert model.subsets_.loc[2, "cv_loss"] == pytest.approx(np.mean((y - held_out) ** 2))


def test_the_time_limit_interrupts_a_column_of_many_levels(rng):
    """Without an intercept, the column is not absorbed."""
    X, y = with_many_levels(rng, 400)
    with pytest.warns(ConvergenceWarning, match="ran out of time"):
        model = gf.BestSubsetRegression(time_limit=0, fit_intercept=False).fit(X.astype({"half": float}), y)
    assert model.subsets_["columns"].map(len).tolist() == [1, 2, 3, 4]
    assert "part" not in model.subsets_["columns"].sum()
