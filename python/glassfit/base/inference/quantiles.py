"""The arguments and the result that every `predict_quantile` and `predict_exceedance` share."""

from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.data.containers import pandas_index, read_row, read_table
from glassfit.data.roles import role_cells
from glassfit.data.vectors import finite_numbers
from glassfit.deferred import special
from glassfit.rules import real

QUANTILE = real(0, 1, ends="()")


def read_probabilities(name: str, given: Any) -> list[float]:
    """From one probability or a list of them."""
    listed = list(given) if np.ndim(given) == 1 and len(given) else [given]
    for each in listed:
        QUANTILE.check(name, each)
    return [float(each) for each in listed]


def for_each_quantile(method: Callable[..., pd.DataFrame]) -> Callable[..., pd.DataFrame]:
    """Checks the `q` of `predict_quantile`. A list of them adds a level `q` to the result's index."""

    @wraps(method)
    def predict_quantile(self: Any, X: TableLike, q: Any, *args: Any, **options: Any) -> pd.DataFrame:
        shares = read_probabilities("q", q)
        frames = [method(self, X, each, *args, **options) for each in shares]
        if np.ndim(q) == 0:
            return frames[0]
        table = pd.concat([frame.assign(q=each) for frame, each in zip(frames, shares, strict=True)])
        by_row = np.arange(len(table)).reshape(len(shares), -1).T.ravel()
        return table.iloc[by_row].set_index("q", append=True)

    return predict_quantile


def read_limits(X: TableLike, value: VectorLike) -> FloatArray:
    """A limit for each row, from one number, an array or the name of a column."""
    raw = read_row(X) if isinstance(X, pd.Series) else read_table(X)
    # A whole number would be taken for a column's position.
    value = float(value) if isinstance(value, Integral) else value
    return finite_numbers(role_cells(raw, "value", value), "value")


def estimate_frame(X: TableLike, estimate: FloatArray, lower: FloatArray, upper: FloatArray) -> pd.DataFrame:
    index = None if isinstance(X, pd.Series) else pandas_index(X)
    return pd.DataFrame({"estimate": estimate, "lower": lower, "upper": upper}, index)


def dispersion_ratios(level: float, df: float) -> FloatArray:
    """The limits of a variance that has these degrees of freedom, as multiples of its estimate."""
    return np.ones(2) if np.isinf(df) else df / special.chdtri(df, np.array([1 - level, 1 + level]) / 2)


def combined_limits(estimates: FloatArray, *at_limits: Sequence[FloatArray] | FloatArray) -> FloatArray:
    """Lower and upper limits, from the estimates at the two limits of each of some independent parameters.

    Their distances on each side add in squares: Zou and Donner's recovery of variance estimates (MOVER).
    """
    gaps = np.array(at_limits) - estimates
    below, above = (
        np.hypot.reduce(side, axis=0) for side in (gaps.min(1).clip(None, 0), gaps.max(1).clip(0))
    )
    return np.array([estimates - below, estimates + above])
