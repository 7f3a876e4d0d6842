"""Which rows of a table follow one another in time, where nobody has said."""

from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import IntArray

#: Series may start late, end early and have gaps, but fill this share of their periods.
_LEAST_FILLED = 0.25


def find_series(X: Any, periods: IntArray) -> IntArray:
    """Codes by the fewest labels that give each series one row a period; one series if none do.

    Each column of labels or whole numbers is tried alone, and the columns of labels together.
    """
    one_series = np.zeros(len(periods), np.intp)
    n_periods = len(np.unique(periods))
    if n_periods == len(periods) or not isinstance(X, pd.DataFrame):
        return one_series
    keys, together = [], one_series
    for _, column in X.items():
        if column.dtype.kind in "fmM":
            continue
        keys.append(codes := pd.factorize(column, use_na_sentinel=False)[0])
        if column.dtype.kind not in "iu":
            together = pd.factorize(together * len(periods) + codes)[0]
    for codes in sorted([*keys, together], key=np.max):
        is_filled = len(periods) >= _LEAST_FILLED * n_periods * (codes.max() + 1)
        recurs = 2 * (codes.max() + 1) <= len(periods)
        if is_filled and recurs and not pd.MultiIndex.from_arrays([codes, periods]).has_duplicates:
            return np.asarray(codes, dtype=np.intp)
    return one_series
