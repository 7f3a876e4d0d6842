"""Actual classes beside predicted probabilities, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray, VectorLike
from glassfit.data.containers import pandas_index
from glassfit.data.roles import group_codes
from glassfit.data.vectors import (
    are_counts,
    class_target,
    count_observations,
    finite_numbers,
    name_of,
    positions_in,
    positive_class,
    read_vector,
    read_weights,
    subject_of,
)
from glassfit.messages import counted
from glassfit.metrics.intervals import effective_size
from glassfit.rules import WEIGHT_TYPE


@dataclass(frozen=True, eq=False)
class Outcomes:
    #: Positions in `classes`.
    actual: IntArray
    #: Rows × classes.
    probabilities: FloatArray
    #: Above 0.
    weights: FloatArray
    classes: AnyArray
    #: The position of `pos_label`; None with more than two classes.
    positive: int | None
    subject: str
    #: Whether the weights are numbers of rows, as they are where none were given.
    are_frequencies: bool
    groups: IntArray | None

    def counts_by_probability(self) -> tuple[FloatArray, IntArray, FloatArray, FloatArray]:
        """The distinct probabilities, ascending; each row's among them; their positives and negatives."""
        distinct, place = np.unique(self.probabilities[:, self.positive], return_inverse=True)
        positives, negatives = (
            np.bincount(place, self.weights * rows).astype(np.float64)
            for rows in (self.actual == self.positive, self.actual != self.positive)
        )
        return distinct, place, positives, negatives

    @property
    def n_observations(self) -> int:
        return count_observations(self.weights, are_frequencies=self.are_frequencies)

    def effective_size(self, rows: AnyArray) -> float:
        return effective_size(self.weights[rows], are_frequencies=self.are_frequencies)

    def as_counts(self, totals: AnyArray) -> AnyArray:
        """Sums of weights, as integers where they count rows."""
        return (
            totals.round().astype(np.int64) if self.are_frequencies and are_counts(self.weights) else totals
        )


def read_outcomes(
    y: VectorLike,
    probability: Any,
    pos_label: Any,
    sample_weight: VectorLike,
    classes: AnyArray | None = None,
    weight_type: str = "auto",
    groups: VectorLike = None,
) -> Outcomes:
    """`probability` is that of `pos_label`, or has a column for each class in sorted order.

    Rows of weight 0 are left out.
    """
    series = read_vector(y, "y")
    weights = read_weights(sample_weight, len(series), pandas_index(y))
    WEIGHT_TYPE.check("weight_type", weight_type)
    are_frequencies = weights is None or weight_type == "frequency"
    weights = np.ones(len(series)) if weights is None else weights
    counts = weights > 0
    found = class_target(series[counts])[1]
    if not len(found):
        raise ValueError("y has no rows to measure.")
    classes = found if classes is None else np.asarray(classes)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {found.tolist()[0]!r}. Choosing a threshold needs rows of both; "
            "to measure these rows, give `classification` the model's classes_ as `classes`."
        )
    actual = positions_in(series[counts], classes).astype(np.intp)
    positive = positive_class(classes, pos_label)
    if isinstance(probability, pd.DataFrame):
        given = [column for _, column in probability.items()]
    else:
        given = list(np.asarray(probability).T) if np.ndim(probability) == 2 else [probability]
    if len(given) != len(classes) and (len(given) != 1 or positive is None):
        raise ValueError(
            f"y has {len(classes)} classes, but probability has {counted(len(given), 'column')}."
        )
    columns = [
        finite_numbers(read_vector(c, "probability", len(series), pandas_index(y))[counts], "probability")
        for c in given
    ]
    if len(columns) == 1:
        columns.insert(1 - (positive or 0), 1 - columns[0])
    probabilities = np.column_stack(columns)
    if probabilities.min() < -1e-12 or probabilities.max() > 1 + 1e-12:
        raise ValueError("probability must lie between 0 and 1. Pass predict_proba's output, not scores.")
    subject = subject_of(name_of(series), classes, positive)
    if groups is not None:
        groups = group_codes(read_vector(groups, "groups", len(series), pandas_index(y))[counts], "groups")
    return Outcomes(
        actual, probabilities, weights[counts], classes, positive, subject, are_frequencies, groups
    )


def log_losses(actual: IntArray, probabilities: FloatArray) -> FloatArray:
    """For each row. A probability of 0 costs as much as the machine's epsilon, as in scikit-learn."""
    of_actual = probabilities[np.arange(len(actual)), actual]
    losses: FloatArray = -np.log(np.maximum(of_actual, np.finfo(np.float64).eps))
    return losses


def brier_losses(actual: IntArray, probabilities: FloatArray) -> FloatArray:
    """For each row: the squared error of one class's probability, or the sum over more than two."""
    n_classes = probabilities.shape[1]
    losses: FloatArray = ((probabilities - np.eye(n_classes)[actual]) ** 2).sum(axis=1)
    return losses / 2 if n_classes == 2 else losses
