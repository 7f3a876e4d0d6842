"""A column of times as instants that can be ordered and subtracted."""

import re

import numpy as np
import pandas as pd

from glassfit.data.cells import DATE_TYPES, DURATION_TYPES, content_type, native
from glassfit.data.codings import Durations
from glassfit.data.dates import DURATION_TEXT, as_dates
from glassfit.data.vectors import finite_numbers, refuse_missing


def read_times(cells: pd.Series, name: str) -> pd.Series:
    """Dates, or numbers. Text must be ISO dates or times, since other text could sort out of order."""
    cells = native(cells)
    refuse_missing(cells.isna().to_numpy(), cells, f"The time column {name!r}")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.cat.codes if cells.cat.ordered else cells.astype(object)
    content = content_type(cells)
    is_text = content in ("string", "mixed")
    if content in (*DURATION_TYPES, "time") or (is_text and re.fullmatch(DURATION_TEXT, str(cells.iloc[0]))):
        return pd.Series(Durations().encode(cells, name))
    if content in DATE_TYPES or is_text:
        return as_dates(cells, name)
    return cells.astype(np.int64) if content == "integer" else pd.Series(finite_numbers(cells, name))
