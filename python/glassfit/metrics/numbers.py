"""Measures of predicted numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, FloatArray, VectorLike
from glassfit.data.containers import pandas_index
from glassfit.data.vectors import (
    count_observations,
    finite_numbers,
    name_of,
    read_vector,
    read_weights,
    variance,
)
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import WEIGHT_TYPE, one_of


@dataclass(frozen=True, eq=False, repr=False)
class RegressionMetrics(PrintsAsSummary):
    """What `regression` gives.

    Attributes
    ----------
    r2 : float
        The share of the variation that is explained; NaN for a single row.
    rmse, mae : float
        The root mean square of the errors, and their mean size.
    bias : float
        The mean of predicted − actual.
    actual, predicted, residuals : ndarray
        For each row of a weight above 0. Residuals are actual − predicted.
    """

    r2: float
    rmse: float
    mae: float
    bias: float
    actual: FloatArray
    predicted: FloatArray
    target_name: str
    n: int

    @property
    def residuals(self) -> FloatArray:
        return self.actual - self.predicted

    def summary(self) -> Summary:
        rows = {
            "r2": (self.r2, "share of the variation that is explained"),
            "rmse": (self.rmse, "typical error (root mean square)"),
            "mae": (self.mae, "average size of an error"),
            "bias": (self.bias, "average of predicted − actual"),
        }
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["value", "meaning"])
        return Summary(f"Predictions of {self.target_name}", table, {"n": self.n}, [])

    def plot(self, ax: Axes | None = None, kind: str = "residuals") -> Axes:
        """``"residuals"`` or ``"actual"`` against the predictions, or a ``"histogram"`` of residuals."""
        from glassfit.metrics import plots

        one_of("residuals", "actual", "histogram").check("kind", kind)
        return plots.regression(self, kind, ax)


def r_squared(squared_error: float, actual: FloatArray, weights: FloatArray | None) -> float:
    """From a mean squared error. For a constant target it is 1 if that is only rounding, and else 0."""
    if not np.ptp(actual):
        return float(np.sqrt(squared_error) <= 1e-9 * abs(actual[0]))
    return float(1 - squared_error / variance(actual, weights))


def regression(
    y: VectorLike, predicted: VectorLike, sample_weight: VectorLike = None, *, weight_type: str = "auto"
) -> RegressionMetrics:
    """R², root mean squared error, mean absolute error and bias.

    Parameters
    ----------
    y, predicted : a number for each row
    sample_weight, weight_type
        As in `classification`.

    Returns
    -------
    RegressionMetrics
    """
    WEIGHT_TYPE.check("weight_type", weight_type)
    series, index = read_vector(y, "y"), pandas_index(y)
    given = read_vector(predicted, "predicted", len(series), index)
    if not len(series):
        raise ValueError("y is empty, so there is nothing to measure.")
    weights = read_weights(sample_weight, len(series), index)
    if weights is not None:
        series, given, weights = series[weights > 0], given[weights > 0], weights[weights > 0]
    actual, estimates = finite_numbers(series, "y"), finite_numbers(given, "predicted")
    errors = estimates - actual
    squared_error = float(np.average(errors**2, weights=weights))
    return RegressionMetrics(
        r2=r_squared(squared_error, actual, weights) if len(actual) > 1 else np.nan,
        rmse=float(np.sqrt(squared_error)),
        mae=float(np.average(np.abs(errors), weights=weights)),
        bias=float(np.average(errors, weights=weights)),
        actual=actual,
        predicted=estimates,
        target_name=name_of(series),
        n=len(actual)
        if weights is None
        else count_observations(weights, are_frequencies=weight_type == "frequency"),
    )
