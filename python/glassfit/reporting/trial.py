"""A model's predictions beside what really happened."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import metrics
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.protocol import classes_of, decision_rule
from glassfit.data.containers import take_rows
from glassfit.data.vectors import finite_numbers, positions_in
from glassfit.metrics.decisions import decide

Measures = metrics.RegressionMetrics | metrics.ClassificationMetrics


@dataclass(frozen=True, eq=False)
class Trial:
    model: Any
    X: Any
    y: pd.Series
    weights: FloatArray
    exposure: FloatArray | None
    #: Predictions of `y`, or rows × classes of probabilities.
    outputs: FloatArray
    #: Follows "On": ``400 rows that it had not seen``.
    rows: str = ""
    #: How they were predicted, in words.
    method: str = ""

    def take(self, rows: IntArray) -> Self:
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y.iloc[rows],
            weights=self.weights[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            outputs=self.outputs[rows],
        )

    @cached_property
    def measures(self) -> Measures:
        if (classes := classes_of(self.model)) is None:
            return metrics.regression(self.y, self.outputs, self.weights)
        positive, threshold = decision_rule(self.model, classes)
        pos_label = None if positive is None else classes.tolist()[positive]
        return metrics.classification(
            self.y, self.outputs, threshold, pos_label, sample_weight=self.weights, classes=classes
        )

    @cached_property
    def errors(self) -> FloatArray:
        """The size of each row's error, or whether it was misclassified."""
        if (classes := classes_of(self.model)) is None:
            return np.abs(finite_numbers(self.y, "y") - self.outputs)
        called = decide(self.outputs, *decision_rule(self.model, classes))
        return np.asarray(called != positions_in(self.y, classes), dtype=np.float64)

    @property
    def error_of_nine_in_ten(self) -> float:
        return float(np.quantile(self.errors, 0.9, weights=self.weights, method="inverted_cdf"))

    @property
    def error_of_guessing(self) -> float:
        """The mean size of the errors of the mean, or of one rate for all rows."""
        actual, exposure = finite_numbers(self.y, "y"), np.ones(len(self.y))
        exposure = exposure if self.exposure is None else self.exposure
        guesses = exposure * (self.weights @ actual) / (self.weights @ exposure)
        return float(np.average(np.abs(actual - guesses), weights=self.weights))
