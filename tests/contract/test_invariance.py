"""What must not change a fit: storage, order, units, threads, and rows of weight 0."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from catalogue import classifies, each, make, mixed_table, numeric_table, output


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
    "big-endian": lambda X: X.astype(">f8"),
    "every second row": lambda X: np.repeat(X, 2, axis=0)[::2],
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


@each()
def test_columns_are_matched_by_name_and_levels_by_label(cls):
    X, y = mixed_table(cls)
    model = make(cls).fit(X, y)
    assert_same_model(model, X, model, X[X.columns[::-1]].assign(extra="ignored"), 0)
    west = X[X["site"] == "west"]
    recoded = west.assign(site=pd.Categorical(west["site"]), grade=west["grade"].astype(str))
    np.testing.assert_array_equal(output(model, recoded), output(model, X)[X["site"] == "west"])
    np.testing.assert_array_equal(output(model, recoded.head(1)), output(model, west)[:1])
    with pytest.raises(ValueError, match="'count'"):
        model.predict(X.drop(columns="count"))


@each()
def test_the_units_of_columns_do_not_matter(cls):
    X, y = numeric_table(cls)
    converted = X * [1e7, 1e-9, 3600, 1] + [0, 0, 1.7e9, -40]
    assert_same_model(make(cls).fit(X, y), X, make(cls).fit(converted, y), converted, 1e-5)


def has_units_in_a_parameter(cls):
    return isinstance(getattr(make(cls), "alpha", None), float) and make(cls).alpha > 0


@each(lambda cls: not classifies(cls) and not has_units_in_a_parameter(cls))
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
@pytest.mark.filterwarnings("ignore::glassfit.DataWarning")
def test_the_units_of_the_target_do_not_matter(cls, scale, shift):
    X, y = numeric_table(cls)
    shift = 0 if cls.__name__.startswith("Poisson") else shift
    converted = make(cls).fit(X, y * scale + shift).predict(X)
    np.testing.assert_allclose((converted - shift) / scale, make(cls).fit(X, y).predict(X), atol=1e-4)


@each()
def test_rows_of_weight_zero_are_as_if_deleted(cls):
    X, y = mixed_table(cls)
    X.loc[:9, "size"], X.loc[:9, "site"] = 1e6, "elsewhere"
    weighted = make(cls).fit(X, y, sample_weight=np.arange(len(X)) >= 10)
    assert_same_model(weighted, X[10:], make(cls).fit(X[10:], y[10:]), X[10:], 0)


@each()
def test_the_same_bits_at_any_thread_count(cls):
    X, y = mixed_table(cls, n_rows=20_000)
    first, *others = (output(make(cls, n_jobs=n, n_estimators=4).fit(X, y), X) for n in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other, first)
