"""What must not change a fit: storage, units, the order of rows and columns, copies for weights, threads."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from catalogue import classifies, each, is_a, make, mixed_table, numeric_table, output, random_table

seeds = pytest.mark.parametrize("seed", range(3))
#: A small random table may separate its classes.
pytestmark = pytest.mark.filterwarnings("ignore:Separation:glassfit.DataWarning")


def assert_same_model(first, first_X, second, second_X, tolerance=1e-9):
    np.testing.assert_allclose(
        output(second, second_X), output(first, first_X), rtol=tolerance, atol=tolerance
    )


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


STORAGES = {
    "column-major": np.asfortranarray,
    "backwards": lambda X: X[::-1].copy()[::-1],
    "read-only": read_only,
    "32 bits": lambda X: X.astype(np.float32),
    "lists": lambda X: X.tolist(),
    "objects": lambda X: X.astype(object),
    "sparse rows": sparse.csr_array,
    "sparse columns": sparse.csc_matrix,
}


@each()
def test_storage_does_not_matter(cls):
    X, y = numeric_table(cls)
    X = np.where(X > -0.3, X.astype(np.float32), 0.0).astype(np.float64)
    plain = make(cls).fit(X, y)
    for name, store in STORAGES.items():
        # Iterative fits stop at slightly different points when sums run in another order.
        for model, rows in ((make(cls).fit(store(X), y), X), (plain, store(X))):
            np.testing.assert_allclose(output(model, rows), output(plain, X), atol=1e-5, err_msg=name)


@each()
@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_the_frame_library_does_not_matter(cls, convert):
    X, y = mixed_table(cls)
    X["grade"] = X["grade"].astype(str)
    model = make(cls).fit(X, y)
    assert_same_model(model, X, model, convert(X))
    assert_same_model(model, X, make(cls).fit(convert(X), pl.Series(y)), X)


def fit(cls, X, y, weights=None, **settings):
    return make(cls, missing="indicator", **settings).fit(X, y, sample_weight=weights)


@each()
@seeds
def test_the_units_of_columns_do_not_matter(cls, seed):
    (X, y), rng = random_table(cls, seed), np.random.default_rng(seed)
    converted = X.assign(
        **{
            name: (X[name] + rng.uniform(-1e4, 1e4)) * 10 ** rng.uniform(-30, 30)
            for name in X.filter(like="x")
        }
    )
    if is_a(cls, "additive"):
        # Its knots are round numbers, which stay so only under powers of ten.
        converted = X.assign(**{name: X[name] * 10.0 ** rng.integers(-30, 30) for name in X.filter(like="x")})
    assert_same_model(fit(cls, X, y), X, fit(cls, converted, y), converted, 1e-5)


@each(lambda cls: not classifies(cls) and not is_a(cls, "ElasticNet"))
@seeds
def test_the_units_of_the_target_do_not_matter(cls, seed):
    """But for an elastic net of a given `l1_ratio`, whose two penalties have different units."""
    X, y = random_table(cls, seed)
    scale, shift = [(1e-30, 1e6), (1, 1e5), (1e30, 1e4)][seed % 3]
    # An even mix has an l1_ratio of s / (1 + s), which floats can tell from 1 only so far.
    scale = min(scale, 1e9) if is_a(cls, "ElasticNetCV") else scale
    shift = 0 if is_a(cls, "PoissonRegression", "lifetime") else shift
    plain, scaled = ({"alpha": 0.05 * unit} if is_a(cls, "Lasso") else {} for unit in (1, scale))
    converted = fit(cls, X, (y + shift) * scale, **scaled).predict(X)
    # A hazard ratio has no units.
    scale = 1 if is_a(cls, "CoxRegression") else scale
    np.testing.assert_allclose(converted / scale - shift, fit(cls, X, y, **plain).predict(X), atol=1e-4)


#: Settings under which nothing is drawn at random by position, and leaves are too large for gains to tie.
STEADY = {
    "subsample": 1.0,
    "max_features": None,
    "split_noise": 0,
    "hidden_layer_sizes": (),
    "min_samples_leaf": 15,
}


def steady(cls, fold_of):
    """With the same folds however the rows are arranged."""
    splits = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(3)]
    return STEADY | {"cv": splits} | ({"max_features": 1.0} if is_a(cls, "boosting") else {})


def draws_no_rows(cls):
    return not is_a(cls, "forest", "additive")


@each(draws_no_rows)
@seeds
def test_the_order_of_rows_does_not_matter(cls, seed):
    X, y = random_table(cls, seed)
    order, fold_of = np.random.default_rng(seed).permutation(len(X)), np.arange(len(X)) % 3
    shuffled = fit(cls, X.iloc[order], y[order], **steady(cls, fold_of[order]))
    assert_same_model(fit(cls, X, y, **steady(cls, fold_of)), X, shuffled, X, 1e-5)


@each(draws_no_rows)
@seeds
def test_frequency_weights_are_copies(cls, seed):
    X, y = random_table(cls, seed)
    weights, fold_of = np.random.default_rng(seed).integers(0, 4, len(X)), np.arange(len(X)) % 3
    rows = np.repeat(np.arange(len(X)), weights)
    weighted = fit(cls, X, y, weights, weight_type="frequency", **steady(cls, fold_of))
    copied = fit(cls, X.iloc[rows], y[rows], **steady(cls, fold_of[rows]))
    assert_same_model(weighted, X.iloc[rows], copied, X.iloc[rows], 1e-5)
    assert weighted.summary().stats["n"] == len(rows)


@each()
@pytest.mark.parametrize("scale", [2.0**-200, 1 / 7, 100, 2.0**200])
def test_the_scale_of_weights_does_not_matter(cls, scale):
    X, y = random_table(cls, seed := int(scale > 1) + int(scale > 1e9))
    weights = np.random.default_rng(seed).integers(1, 9, len(X))
    plain, scaled = (fit(cls, X, y, weights * unit, firth=False) for unit in (1.0, scale))
    assert_same_model(plain, X, scaled, X, 1e-5)


@each()
def test_equal_weights_are_no_weights(cls):
    X, y = random_table(cls, 0)
    assert_same_model(fit(cls, X, y), X, fit(cls, X, y, np.full(len(X), 100)), X, 1e-5)


@each(lambda cls: not is_a(cls, "additive"))
@seeds
def test_the_order_of_columns_does_not_matter(cls, seed):
    """But for additive models, which improve one curve after another. Uneven weights part tied gains."""
    X, y = random_table(cls, seed)
    settings, weights = steady(cls, np.arange(len(X)) % 3), np.random.default_rng(seed).uniform(1, 2, len(X))
    first, second = (fit(cls, table, y, weights, **settings) for table in (X, X[X.columns[::-1]]))
    assert_same_model(first, X, second, X, 1e-5)


@each()
def test_the_same_bits_at_any_thread_count(cls):
    """One table is long enough to be shared out by rows, and the others are shared out by task."""
    for X, y in (mixed_table(cls, n_rows=20_000), random_table(cls, 1), random_table(cls, 2)):
        first, *others = (fit(cls, X, y, n_jobs=n, n_estimators=4) for n in (1, 2, 5))
        for other in others:
            np.testing.assert_array_equal(output(other, X), output(first, X))
            np.testing.assert_array_equal(other.explain(X[:99]).values, first.explain(X[:99]).values)
