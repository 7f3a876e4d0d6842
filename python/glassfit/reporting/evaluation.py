"""A model's predictions beside what really happened."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from glassfit import metrics
from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.lifetimes import lifetime_answers
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.protocol import decision_rule, is_of_lifetimes
from glassfit.data.response import Response
from glassfit.metrics.decisions import decide
from glassfit.reporting.lifetimes import LifetimeMeasures

Measures = metrics.RegressionMetrics | metrics.ClassificationMetrics | LifetimeMeasures


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: Any
    data: Dataset
    #: Predictions of the target, or rows × classes of probabilities.
    outputs: FloatArray
    #: Follows "On": ``400 rows that it had not seen``.
    rows: str = ""
    #: How they were predicted, in words.
    method: str = ""
    #: For a model of lifetimes, its `lifetime_answers`.
    lives: dict[str, FloatArray] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any, data: Dataset, outputs: FloatArray) -> Self:
        lives = lifetime_answers(model, data.X, data.response) if is_of_lifetimes(model) else {}
        return cls(model, data, outputs, lives=lives)

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: IntArray) -> Self:
        lives = {answer: values[rows] for answer, values in self.lives.items()}
        return replace(self, data=self.data.take(rows), outputs=self.outputs[rows], lives=lives)

    @cached_property
    def response(self) -> Response:
        """On the scale of `outputs`."""
        response = self.data.response
        return (
            response
            if response.trials is None
            else replace(response.per_trial(), name=f"{response.name} per trial")
        )

    @property
    def weights(self) -> FloatArray:
        return self.response.row_weights

    @cached_property
    def measures(self) -> Measures:
        response, classes = self.response, self.response.classes
        if self.lives:
            return LifetimeMeasures(self.lives, response)
        weighting: dict[str, Any] = {"sample_weight": response.weights}
        weighting["weight_type"] = "frequency" if response.has_frequency_weights else "auto"
        if classes is None:
            return metrics.regression(response.y, self.outputs, **weighting)
        positive, threshold = decision_rule(self.model, classes)
        pos_label = None if positive is None else classes.tolist()[positive]
        return metrics.classification(
            response.y,
            self.outputs,
            threshold,
            pos_label,
            classes=classes,
            groups=response.groups,
            **weighting,
        )

    @cached_property
    def errors(self) -> FloatArray:
        """The size of each row's error, or whether it was misclassified."""
        if (classes := self.response.classes) is None:
            return np.abs(self.response.target - self.outputs)
        called = decide(self.outputs, *decision_rule(self.model, classes))
        return np.asarray(called != self.response.target, dtype=np.float64)

    @property
    def error_of_nine_in_ten(self) -> float:
        return float(np.quantile(self.errors, 0.9, weights=self.weights, method="inverted_cdf"))

    @property
    def error_of_guessing(self) -> float:
        """The mean size of the errors of the mean, or of one rate for all rows."""
        actual, exposure = self.response.target, self.response.exposure
        exposure = np.ones(len(self)) if exposure is None else exposure
        guesses = exposure * (self.weights @ actual) / (self.weights @ exposure)
        return float(np.average(np.abs(actual - guesses), weights=self.weights))
