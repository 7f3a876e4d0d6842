"""The arguments and the result that every `predict_quantile` and `predict_exceedance` share."""

import pandas as pd

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.data.containers import pandas_index, read_row, read_table
from glassfit.data.roles import role_cells
from glassfit.data.vectors import finite_numbers
from glassfit.rules import real

QUANTILE = real(0, 1, ends="()")


def read_limits(X: TableLike, value: VectorLike) -> FloatArray:
    """For each row, from one number, an array or the name of a column."""
    raw = read_row(X) if isinstance(X, pd.Series) else read_table(X)
    # A whole number would be taken for a column's position.
    value = float(value) if pd.api.types.is_number(value) else value
    return finite_numbers(role_cells(raw, "value", value), "value")


def estimate_frame(X: TableLike, estimate: FloatArray, lower: FloatArray, upper: FloatArray) -> pd.DataFrame:
    index = None if isinstance(X, pd.Series) else pandas_index(X)
    return pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper}, index)
