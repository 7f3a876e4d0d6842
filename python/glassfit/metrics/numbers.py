"""Measures of predicted numbers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from glassfit.arrays import FloatArray, VectorLike
from glassfit.base.parameters import one_of
from glassfit.data.containers import pandas_index
from glassfit.data.vectors import finite_numbers, name_of, read_vector, read_weights
from glassfit.results.summary import PrintsAsSummary, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RegressionMetrics(PrintsAsSummary):
    """`bias` is the mean of predicted − actual; `residuals` are actual − predicted."""

    r2: float
    rmse: float
    mae: float
    bias: float
    actual: FloatArray
    predicted: FloatArray
    target_name: str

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
        return Summary(f"Predictions of {self.target_name}", table, {"n": len(self.actual)}, [])

    def plot(self, ax: "Axes | None" = None, kind: str = "residuals") -> "Axes":
        """``"residuals"`` or ``"actual"`` against the predictions, or a ``"histogram"`` of residuals."""
        from glassfit.plots import measures

        one_of("residuals", "actual", "histogram").check("kind", kind)
        return measures.regression(self, kind, ax)


def regression(y: VectorLike, predicted: VectorLike, sample_weight: VectorLike = None) -> RegressionMetrics:
    """R², root mean squared error, mean absolute error and bias."""
    series, index = read_vector(y, "y"), pandas_index(y)
    actual = finite_numbers(series, "y")
    estimates = finite_numbers(read_vector(predicted, "predicted", len(actual), index), "predicted")
    if not len(actual):
        raise ValueError("y is empty, so there is nothing to measure.")
    weights, errors = read_weights(sample_weight, len(actual), index), estimates - actual
    return RegressionMetrics(
        r2=float(r2_score(actual, estimates, sample_weight=weights)) if len(actual) > 1 else np.nan,
        rmse=float(np.sqrt(np.average(errors**2, weights=weights))),
        mae=float(np.average(np.abs(errors), weights=weights)),
        bias=float(np.average(errors, weights=weights)),
        actual=actual,
        predicted=estimates,
        target_name=name_of(series),
    )
