"""A model's predictions beside what really happened."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from glassfit import metrics
from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.lifetimes import lifetime_answers, lifetime_score
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.base.protocol import classes_of, costs_of, decision_rule, is_of_lifetimes
from glassfit.data.folds import runs
from glassfit.data.response import Response
from glassfit.metrics.decisions import decide, least_cost_threshold
from glassfit.metrics.group_means import GroupedRows, GroupMeans
from glassfit.reporting.wording import LEVEL, Estimate, Scale

#: Rows that are near in time are alike, so runs of them count as the independent units.
_N_RUNS = 20


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """How probabilities become answers."""

    positive: int | None
    threshold: float
    #: Actual × predicted classes.
    costs: FloatArray | None

    @classmethod
    def of(cls, model: Any, costs: FloatArray | None) -> Self | None:
        """`costs` take the place of the model's own threshold and costs. None for a model of numbers."""
        if (classes := classes_of(model)) is None:
            return None
        positive, threshold = decision_rule(model, classes)
        if costs is None:
            return cls(positive, threshold, costs_of(model, classes))
        return cls(positive, least_cost_threshold(0.5, costs, positive), costs)

    def decide(self, probabilities: FloatArray) -> IntArray:
        return decide(probabilities, self.positive, self.threshold, self.costs)


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: Any
    data: Dataset
    #: Predictions of the target, or rows × classes of probabilities.
    outputs: FloatArray
    #: Of the rows, in the table that was given.
    positions: IntArray
    rule: DecisionRule | None
    #: Follows "On": ``400 rows that it had not seen``.
    rows: str = ""
    #: How they were predicted, in words.
    method: str = ""
    #: For a model of lifetimes, its `lifetime_answers`.
    lives: dict[str, FloatArray] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any, data: Dataset, outputs: FloatArray, costs: FloatArray | None) -> Self:
        lives = lifetime_answers(model, data.X, data.response) if is_of_lifetimes(model) else {}
        return cls(model, data, outputs, np.arange(len(data)), DecisionRule.of(model, costs), lives=lives)

    def __len__(self) -> int:
        return len(self.data)

    def take(self, rows: IntArray) -> Self:
        """`rows` are distinct and in order."""
        if len(rows) == len(self):
            return self
        lives = {answer: values[rows] for answer, values in self.lives.items()}
        taken = {
            "data": self.data.take(rows),
            "outputs": self.outputs[rows],
            "positions": self.positions[rows],
        }
        return replace(self, **taken, lives=lives)  # type: ignore[arg-type]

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

    @property
    def counts(self) -> FloatArray:
        """How many rows each row stands for."""
        response = self.data.response
        return response.row_weights if response.has_frequency_weights else np.ones(len(self))

    @property
    def is_probability(self) -> bool:
        return Scale.of(self.model).is_probability

    @cached_property
    def measures(self) -> metrics.RegressionMetrics | metrics.ClassificationMetrics:
        """Not for lifetimes."""
        response = self.response
        weighting: dict[str, Any] = {"sample_weight": response.weights}
        weighting["weight_type"] = "frequency" if response.has_frequency_weights else "auto"
        if self.rule is None or (classes := response.classes) is None:
            return metrics.regression(response.y, self.outputs, **weighting)
        if (positive := self.rule.positive) is None:
            weighting["costs"] = self.rule.costs
        pos_label = None if positive is None else classes.tolist()[positive]
        return metrics.classification(
            response.y,
            self.outputs,
            self.rule.threshold,
            pos_label,
            classes=classes,
            groups=response.groups,
            **weighting,
        )

    def lifetime_score(self, name: str = "concordance") -> float:
        return lifetime_score(name, self.lives, self.response.weights)

    @cached_property
    def actual(self) -> IntArray:
        """The position of each row's class."""
        return self.response.target.astype(np.intp)

    @cached_property
    def decided(self) -> IntArray:
        assert self.rule is not None
        return self.rule.decide(self.outputs)

    @cached_property
    def errors(self) -> FloatArray:
        """The size of each row's error, or whether it was misclassified."""
        if self.rule is None:
            return np.abs(self.response.target - self.outputs)
        return np.asarray(self.decided != self.actual, dtype=np.float64)

    @property
    def costs(self) -> FloatArray | None:
        return self.rule.costs if self.rule else None

    @property
    def losses(self) -> FloatArray:
        """What each row's answer cost, if costs were stated; otherwise `errors`."""
        return self.errors if self.costs is None else self.costs[self.actual, self.decided]

    @property
    def predicted_and_actual(self) -> tuple[FloatArray, FloatArray]:
        """With classes, of the positive class, or else of each row's likeliest."""
        if self.rule is None:
            return self.outputs, self.response.target
        followed = self.outputs.argmax(axis=1) if self.rule.positive is None else self.rule.positive
        return self.outputs[np.arange(len(self)), followed], 1.0 * (self.actual == followed)

    @cached_property
    def _rows(self) -> GroupedRows:
        response = self.data.response
        are_frequencies = response.has_frequency_weights and response.trials is None
        clusters = response.groups
        if clusters is None and response.time is not None:
            clusters = runs(response.time, _N_RUNS)
        return GroupedRows(np.zeros(len(self), np.intp), 1, self.weights, are_frequencies).clustered(clusters)

    def _mean(self, values: AnyArray, among: AnyArray | None = None) -> GroupMeans:
        return self._rows.mean(values.astype(np.float64), None if among is None else 1.0 * among)

    def share(self, flags: AnyArray, among: AnyArray | None = None) -> Estimate:
        means = self._mean(flags, among)
        return Estimate(float(means.mean[0]), *means.share_interval(LEVEL)[:, 0].tolist())

    def mean(self, values: FloatArray) -> Estimate:
        means = self._mean(values)
        limits = means.size_interval(LEVEL) if values.min() >= 0 else means.interval(LEVEL)
        return Estimate(float(means.mean[0]), *limits[:, 0].tolist())

    def difference(self, values: FloatArray) -> Estimate:
        means = self._mean(values)
        return Estimate(float(means.mean[0]), *means.interval(LEVEL)[:, 0].tolist())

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

    @property
    def class_shares(self) -> FloatArray:
        return np.asarray(np.bincount(self.actual, self.weights, self.outputs.shape[1]) / self.weights.sum())
