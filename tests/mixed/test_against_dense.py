"""The sparse fit against the textbook's formulas with whole matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats

import glassfit as gf

#: Each takes another way through the factorisation: blocks, a tree, a band, and a dense corner of two panels.
FORMULAS = {
    "one": "(x + z | pupil)",
    "nested": "(x | pupil) + (1 | room) + (x || school)",
    "moving": "(1 | pupil) + (1 | teacher)",
    "crossed": "(1 | pupil) + (x | item) + (1 | school)",
}


def pupils(n_pupils=130, each=5):
    rng = np.random.default_rng(0)
    pupil = np.repeat(np.arange(n_pupils), each)
    table = pd.DataFrame(rng.normal(size=(len(pupil), 2)), columns=["x", "z"])
    table = table.assign(
        pupil=pupil, room=pupil // 3, school=pupil // 15, item=rng.integers(0, 55, len(pupil))
    )
    table["teacher"] = (pupil + rng.integers(0, 3, len(pupil))) // 2
    table["y"] = 1 + table["x"] + rng.normal(size=len(pupil))
    for group in ("pupil", "room", "school", "item", "teacher"):
        level, slope = 0.6 * rng.normal(size=(2, n_pupils))[:, table[group]]
        table["y"] += level + slope * table["x"]
    table["y"] += 0.7 * rng.normal(size=n_pupils)[pupil] * table["z"]
    return table.assign(weight=rng.uniform(0.5, 3, len(pupil))).sample(frac=1, random_state=0)


def matrices(model, table):
    """X, Z and the covariance of the random effects."""
    table, blocks, covariances = table.assign(intercept=1.0), [], []
    for group, effects in model.random_effects_.items():
        is_own = table[group].to_numpy()[:, None] == effects.index.to_numpy()
        blocks.append(
            (is_own[:, :, None] * table[effects.columns].to_numpy()[:, None]).reshape(len(table), -1)
        )
        covariances.append(np.kron(np.eye(len(effects)), model.random_covariances_[group]))
    return table[["intercept", "x"]].to_numpy(), np.hstack(blocks), linalg.block_diag(*covariances)


def log_likelihood(y, X, V, reml):
    lower = np.linalg.cholesky(V)
    X, y = (linalg.solve_triangular(lower, each, lower=True) for each in (X, y))
    squares, df = np.linalg.lstsq(X, y)[1][0], len(y) - reml * X.shape[1]
    determinants = 2 * np.log(np.diag(lower)).sum() + reml * np.linalg.slogdet(X.T @ X)[1]
    return -(determinants + squares + df * np.log(2 * np.pi)) / 2


@pytest.mark.parametrize(("name", "reml"), [*((name, True) for name in FORMULAS), ("crossed", False)])
def test_the_fit_is_the_peak_of_the_dense_likelihood(name, reml):
    table = pupils()
    model = gf.MixedRegression(formula=f"y ~ x + {FORMULAS[name]}", reml=reml).fit(
        table, sample_weight="weight"
    )
    (X, Z, G), y, found = matrices(model, table), table["y"].to_numpy(), model.summary().stats
    noise = np.diag(found["sigma"] ** 2 / table["weight"])
    V = Z @ G @ Z.T + noise
    assert log_likelihood(y, X, V, reml) == pytest.approx(found["log_likelihood"], abs=1e-8)

    rng = np.random.default_rng(1)
    frames = model.random_effects_.values()
    scales = np.concatenate([np.tile(rng.normal(size=each.shape[1]), len(each)) for each in frames])
    moved = [Z * (1 + step * scales) for step in (-1e-4, 1e-4)]
    behind, ahead = (log_likelihood(y, X, each @ G @ each.T + noise, reml) for each in moved)
    assert abs(ahead - behind) / 2e-4 < 1e-4

    inverse = np.linalg.inv(V)
    covariance = np.linalg.inv(X.T @ inverse @ X)
    coefficients = covariance @ X.T @ inverse @ y
    effects = G @ Z.T @ inverse @ (y - X @ coefficients)
    assert_allclose(model.covariance(), covariance, 1e-8)
    assert_allclose(np.concatenate([each.to_numpy().ravel() for each in frames]), effects, atol=1e-9)
    assert_allclose(model.predict(table), X @ coefficients + Z @ effects, atol=1e-9)


@pytest.mark.parametrize(("name", "least", "most"), [("one", 1, 1), ("nested", 1, 1), ("crossed", 1, 1.2)])
def test_the_interval_of_a_known_group_has_the_error_of_hendersons_equations(name, least, most):
    """With crossed groups, a model keeps no record of which pairs met, and so errs on the wide side."""
    table = pupils()
    model = gf.MixedRegression(formula=f"y ~ x + {FORMULAS[name]}").fit(table)
    X, Z, G = matrices(model, table)
    variance, (values, vectors) = model.summary().stats["sigma"] ** 2, np.linalg.eigh(G)
    C = np.hstack([X, Z @ vectors * np.sqrt(values.clip(0))])
    leverages = np.einsum(
        "ij,ji->i", C, np.linalg.solve(C.T @ C / variance + np.diag([0, 0] + [1] * len(G)), C.T)
    )
    margins = np.diff(model.predict_interval(table, kind="confidence"))[:, 0] / 2
    ratios = margins / (stats.t.ppf(0.975, model.solution_.df_residual) * np.sqrt(leverages))
    assert least - 1e-8 < ratios.min() <= ratios.max() < most + 1e-8


def laplace(y, scores, Z, family):
    """For effects that are Z times standard normal ones."""
    modes = np.zeros(Z.shape[1])
    for _ in range(12):
        means = (special.expit if family == "binomial" else np.exp)(scores + Z @ modes)
        weights = means * (1 - means) if family == "binomial" else means
        hessian = Z.T * weights @ Z + np.eye(len(modes))
        modes += np.linalg.solve(hessian, Z.T @ (y - means) - modes)
    density = stats.bernoulli if family == "binomial" else stats.poisson
    return density.logpmf(y, means).sum() - (modes @ modes + np.linalg.slogdet(hessian)[1]) / 2


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_fit_is_the_peak_of_laplaces_likelihood(family):
    table, rng = pupils(60, 10), np.random.default_rng(2)
    table["y"] = table["y"] > 1 if family == "binomial" else rng.poisson(np.exp(table["y"] / 4))
    model = gf.MixedRegression(formula="y ~ x + (x | pupil) + (1 | item)", family=family).fit(table)
    (X, Z, G), y = matrices(model, table), table["y"].to_numpy(float)
    values, vectors = np.linalg.eigh(G)
    root, scores = vectors * np.sqrt(values.clip(0)), X @ [model.intercept_, *model.coef_]
    assert laplace(y, scores, Z @ root, family) == pytest.approx(
        model.summary().stats["log_likelihood"], abs=1e-8
    )
    scales = np.concatenate(
        [np.tile(rng.normal(size=e.shape[1]), len(e)) for e in model.random_effects_.values()]
    )
    behind, ahead = (
        laplace(y, scores + step * X @ [1, -2], Z * (1 + step * scales) @ root, family)
        for step in (-1e-4, 1e-4)
    )
    assert abs(ahead - behind) / 2e-4 < 1e-4
