"""A column of times as instants that can be ordered and subtracted."""

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray
from glassfit.data.codings import DATE_TYPES, DURATION_TYPES, Durations, as_dates, content_type
from glassfit.data.vectors import finite_numbers, refuse_missing


def read_times(cells: pd.Series, name: str) -> pd.Series:
    """Dates, or numbers. Text must be ISO dates, since any other text could sort out of order."""
    refuse_missing(cells.isna().to_numpy(), cells, f"The time column {name!r}")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.codes if cells.cat.ordered else cells.astype(object)
    content = content_type(cells)
    if content in (*DATE_TYPES, "string"):
        return as_dates(cells, name)
    if content in DURATION_TYPES:
        return pd.Series(Durations().encode(cells, name))
    return cells.astype(np.int64) if content == "integer" else pd.Series(finite_numbers(cells, name))


def ranks(values: pd.Series | AnyArray) -> AnyArray:
    """0 for the smallest value, 1 for the next distinct one, and so on."""
    return pd.factorize(values, sort=True)[0]
