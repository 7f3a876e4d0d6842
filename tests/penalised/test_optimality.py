"""Every kind of penalised fit meets the conditions that define its optimum, checked in numpy."""

import numpy as np
import pytest
from scipy import sparse, special

import glassfit as gf

FAMILIES = ["gaussian", "binomial", "classes", "poisson"]
#: Few terms; tall with screening; wide.
SHAPES = [(80, 6), (400, 90), (40, 150)]


def simulate(rng, family, n_rows, n_columns, density=1.0):
    X = rng.normal(size=(n_rows, n_columns)) + 0.7 * rng.normal(size=(n_rows, 1)) + 0.5
    X *= rng.random(X.shape) < density
    score = X[:, :4] @ [1.0, -1.0, 0.5, -0.3]
    y = {
        "gaussian": score + rng.normal(size=n_rows),
        "binomial": score + rng.logistic(size=n_rows) > 0,
        "classes": np.digitize(score + rng.logistic(size=n_rows), [-1, 0, 1]),
        "poisson": rng.poisson(np.exp(score / 2)),
    }[family]
    return X * np.exp(rng.normal(size=n_columns)), y.astype(float)


def fit_path(X, y, family, **options):
    return gf.regularization_path(X, y, family.replace("classes", "binomial"), **options)


def steepest_slope(X, y, family, alpha, intercept, coef, **options):
    """The objective's least slope in each standardised term, as a share of the target's spread."""
    weights = options.get("sample_weight", np.ones(len(y)))
    shares, l1_ratio = weights / weights.sum(), options.get("l1_ratio", 1.0)
    coef = coef.reshape(X.shape[1], -1)
    scores = X @ coef + intercept + np.log(options.get("exposure", np.ones(len(y))))[:, None]
    inverse_link = {"binomial": special.expit, "classes": lambda s: special.softmax(s, 1), "poisson": np.exp}
    target = y[:, None] == np.unique(y) if family == "classes" else y[:, None]
    residuals = shares[:, None] * (inverse_link.get(family, np.asarray)(scores) - target)
    centred = X - shares @ X
    spread = np.sqrt(shares @ centred**2)[:, None]
    unit = spread if options.get("standardize", True) else 1.0
    price = alpha * np.asarray(options.get("penalty_factor", np.ones(X.shape[1])))[:, None]
    has_intercept = options.get("fit_intercept", True)
    columns = centred if has_intercept else X
    gradient = columns.T @ residuals + price * (1 - l1_ratio) * unit**2 * coef
    corner = price * l1_ratio * unit
    slopes = np.where(coef == 0, np.maximum(np.abs(gradient) - corner, 0), gradient + corner * np.sign(coef))
    slopes /= np.maximum(np.sqrt(shares @ columns**2), 1e-300)[:, None]
    return max(np.abs(slopes).max(), has_intercept * np.abs(residuals.sum(axis=0)).max()) / target.std()


def assert_optimal(X, y, family, store=np.asarray, **options):
    path = fit_path(store(X), y, family, **options)
    for point in zip(path.alphas, path.intercepts, path.coefs, strict=True):
        # The default tolerance, with room for the difference between the two measures of spread.
        assert steepest_slope(X, y, family, *point, **options) < 5e-7
    return path


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_paths_are_optimal_under_any_options(family, shape, seed):
    rng = np.random.default_rng(seed)
    X, y = simulate(rng, family, *shape, density=rng.choice([1.0, 0.3]))
    options = {
        "l1_ratio": [1.0, 0.4, 0.0][seed % 3],
        "standardize": rng.random() < 0.6,
        "fit_intercept": rng.random() < 0.7,
    }
    if rng.random() < 0.5:
        options["sample_weight"] = rng.exponential(size=len(y))
    if rng.random() < 0.5:
        options["penalty_factor"] = np.append(rng.uniform(0.3, 3, shape[1] - 1), 0)
    if family == "poisson" and seed % 2:
        options["exposure"] = rng.uniform(0.5, 4, len(y))
    store = [np.ascontiguousarray, np.asfortranarray, sparse.csc_array][rng.integers(3)]
    assert_optimal(X, y, family, store, alphas=12, eps=0.01, **options)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
def test_sparse_matches_dense(family, l1_ratio, rng):
    """So few cells are stored that the sparse fit forms no matrix."""
    X, y = simulate(rng, family, 1500, 160, density=0.01)
    X[:, 5], X[:, 6] = 1e3 + rng.normal(size=len(X)), 0
    options = {
        "l1_ratio": l1_ratio,
        "alphas": [0.02, 0.01, 0.003],
        "sample_weight": rng.integers(1, 4, len(y)),
    }
    from_sparse = assert_optimal(X, y, family, sparse.csr_array, tol=1e-10, **options)
    from_dense = fit_path(X, y, family, tol=1e-10, **options)
    effects = [path.standardized_coefs for path in (from_sparse, from_dense)]
    if family == "classes":
        effects = [each - each.mean(axis=2, keepdims=True) for each in effects]
    np.testing.assert_allclose(*effects, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
def test_sparse_indicators_that_add_up_to_the_intercept_converge(l1_ratio, rng):
    levels = rng.integers(0, 150, (1500, 2))
    levels[:, 1] = np.where(rng.random(1500) < 0.9, levels[:, 0], levels[:, 1])
    X = np.eye(150)[levels].reshape(1500, -1)
    y = X @ rng.normal(size=300) + rng.normal(size=1500)
    assert_optimal(X, y, "gaussian", sparse.csc_array, l1_ratio=l1_ratio, alphas=[1e-2, 1e-4, 0])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_tall_table_is_read_in_place_in_any_layout(family, rng):
    X, y = simulate(rng, family, 4000, 70)
    X = X.astype(np.float32).astype(np.float64)
    for store in (np.ascontiguousarray, np.float32):
        assert_optimal(X, y, family, store, alphas=[0.05, 0.002])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_light_penalty_is_reached_from_a_cold_start(family, shape, rng):
    assert_optimal(*simulate(rng, family, *shape), family, alphas=[1e-5])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("n_columns", [8, 70])
def test_constant_and_repeated_columns_stay_at_zero(family, n_columns, rng):
    X, y = simulate(rng, family, 1500, n_columns)
    X[:, 5], X[:, 6] = 0.1, 2 * X[:, 0] + 3
    path = assert_optimal(X, y, family, alphas=[0.1, 0.001, 0])
    assert not path.coefs[:, [5, 6]].any()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_grid_starts_where_the_first_penalised_term_enters(family, shape, rng):
    X, y = simulate(rng, family, *shape)
    options = {"l1_ratio": 0.7, "penalty_factor": {1: 0}}
    top = fit_path(X, y, family, alphas=1, **options).alphas[0]
    at, below = np.delete(fit_path(X, y, family, alphas=[top, 0.999 * top], **options).coefs, 1, axis=1)
    assert not at.any()
    assert below.any()


@pytest.mark.parametrize("shape", SHAPES)
def test_estimators_are_optimal_at_their_alpha(shape, rng):
    X, y = simulate(rng, "gaussian", *shape)
    models = [gf.Lasso(0.05), gf.ElasticNet(0.05), gf.Ridge(3), gf.Lasso(budget=1), gf.Ridge(budget=0.1)]
    for model in [*models, gf.LassoCV(alphas=9), gf.ElasticNetCV(alphas=9), gf.RidgeCV(9)]:
        l1_ratio = model.fit(X, y).summary().stats["l1_ratio"]
        alpha = model.alpha_ / (len(y) if l1_ratio == 0 else 1)
        assert (
            steepest_slope(X, y, "gaussian", alpha, model.intercept_, model.coef_, l1_ratio=l1_ratio) < 5e-7
        )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(4))
def test_nearly_repeated_sparse_columns_that_fit_perfectly_converge(family, seed):
    rng = np.random.default_rng(seed)
    X, y = simulate(rng, family, 120, 100, density=0.02)
    X = np.hstack([X, X * (1 + 1e-5 * rng.normal(size=X.shape))])
    assert_optimal(X, y, family, sparse.csc_array, alphas=3, standardize=seed % 2 == 0)
