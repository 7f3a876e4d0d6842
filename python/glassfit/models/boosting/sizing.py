"""The settings that follow the amount of data. `n` is the number of observations."""

import math
from typing import Any

#: The size of table for which the first number in each formula holds.
_TYPICAL_ROWS = 2000
_ROWS_SEEN_WHOLE = 200_000
MOST_BINS = 255
ROUNDS_WITHOUT_STOPPING = 200
#: The share of a linear model from which boosting starts.
START_SHARE = 0.5
#: Inner folds are used in turn until they hold out this many rows.
ENOUGH_HELD_OUT = 5000
#: With so many rows for each leaf that is fitted in full, a quantile is calibrated on the training rows.
_ROWS_A_LEAF_WITHOUT_OVERFIT = 200


def _scaled(typical: float, n: float, power: float, low: float, high: float) -> float:
    return min(max(typical * math.pow(n / _TYPICAL_ROWS, power), low), high)


def most_rounds(n: float) -> int:
    """From 50,000 rows on, a round is costly, and the rate is high enough for fewer to do."""
    return round(_scaled(2236, n, -0.25, 700, 1000))


def suits_linear_start(n: float, n_columns: int) -> bool:
    """Trees need no help with more rows or with one column. More columns would make the start too large."""
    return n <= 50_000 and 1 < n_columns <= 1000


def split_noise(starts_linear: bool) -> float:
    """A linear start does part of the smoothing that the noise is for."""
    return 1.5 if starts_linear else 3.0


def constant_rate(rate: float) -> dict[str, float]:
    return {"first": rate, "rise": 0.0, "last": rate}


def learning_rate(n: float, n_rounds: int, stops_early: bool) -> dict[str, float]:
    """More rows bear more fitting, and fewer rounds must each do more of it."""
    even = min(_scaled(8, n, 0.35, 8, 50) / n_rounds, 0.5)
    if not stops_early:
        return constant_rate(even)
    first = max(_scaled(0.04, n, 0.15, 0.02, 0.1), even)
    return {"first": first, "rise": _scaled(4e-4, n, -0.4, 2e-4, 4e-4), "last": max(first, 0.3)}


def max_leaves(n: float) -> int:
    return round(_scaled(20, n, 0.2, 12, 64))


def row_share(n_rows: int) -> float:
    """Beyond a point, further rows barely change one small tree. All rows serve over the rounds."""
    return min(math.sqrt(_ROWS_SEEN_WHOLE / n_rows), 1.0)


def column_share(n: float) -> float:
    return _scaled(0.5, n, 0.25, 0.5, 1)


def bin_rows(n_columns: int) -> float:
    """The more columns, the more of their fine thresholds win by chance alone."""
    return 0.0 if n_columns < 256 else min(n_columns / 128, 16.0)


def may_overfit(n: float, params: dict[str, Any]) -> bool:
    n_leaves = params["max_leaves"] or n
    fitted_leaves: float = params["n_rounds"] * params["learning_rate"]["last"] * n_leaves
    return n < _ROWS_A_LEAF_WITHOUT_OVERFIT * fitted_leaves


def min_leaf_rows(n: float, quantile: float | None) -> int:
    """A leaf can place an outer quantile only with a few rows on its rarer side."""
    if quantile is None:
        return 1
    return max(round(min(3 / min(quantile, 1 - quantile) - 5, n / 8)), 1)
