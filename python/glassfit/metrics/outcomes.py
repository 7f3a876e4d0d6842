"""Actual classes beside predicted probabilities, checked."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray, VectorLike
from glassfit.data.containers import pandas_index
from glassfit.data.roles import group_codes
from glassfit.data.vectors import (
    are_counts,
    class_target,
    count_observations,
    dot,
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

_BAND_ROWS = 512


class Ranked(NamedTuple):
    """Rows in the order of a class's probability."""

    predicted: FloatArray
    happened: AnyArray
    weights: FloatArray
    groups: IntArray | None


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

    @cached_property
    def ranked(self) -> Ranked:
        """The rows sorted by the probability of `pos_label`, or with more classes of the likeliest one."""
        if self.positive is None:
            predicted, happened = (
                self.probabilities.max(axis=1),
                self.probabilities.argmax(axis=1) == self.actual,
            )
        else:
            predicted, happened = self.probabilities[:, self.positive], self.actual == self.positive
        if self.groups is not None or self.weights.min() < self.weights.max():
            order = np.argsort(predicted)
            groups = None if self.groups is None else self.groups[order]
            return Ranked(predicted[order], happened[order], self.weights[order], groups)
        # A sort is far faster than an argsort. Non-negative floats sort in the order of their bits.
        keys = predicted.view(np.uint64) << 1
        keys |= happened
        keys.sort()
        happened = (keys.astype(np.uint8) & 1).view(bool)
        keys >>= 1
        return Ranked(keys.view(np.float64), happened, self.weights, None)

    def counts_by_probability(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The distinct probabilities, ascending, with their positives and negatives."""
        predicted, happened, weights, _ = self.ranked
        starts = np.flatnonzero(np.r_[True, predicted[1:] > predicted[:-1]])
        positives, negatives = (np.add.reduceat(weights * rows, starts) for rows in (happened, ~happened))
        return predicted[starts], positives, negatives

    @property
    def n_observations(self) -> int:
        return count_observations(self.weights, are_frequencies=self.are_frequencies)

    def effective_size(self, weights: FloatArray) -> float:
        return effective_size(weights, are_frequencies=self.are_frequencies)

    def mean(self, by_row: FloatArray) -> float:
        return dot(by_row, self.weights) / float(self.weights.sum())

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
    counts = slice(None) if weights is None else weights > 0
    weights = np.ones(len(series)) if weights is None else weights
    codes, found = class_target(series.iloc[counts])
    if not len(found):
        raise ValueError("y has no rows to measure.")
    classes = found if classes is None else np.asarray(classes)
    if len(classes) < 2:
        raise ValueError(
            f"y has only one class, {found.tolist()[0]!r}. Choosing a threshold needs rows of both; "
            "to measure these rows, give `classification` the model's classes_ as `classes`."
        )
    actual = (codes if classes is found else positions_in(series.iloc[counts], classes)).astype(np.intp)
    positive = positive_class(classes, pos_label)
    given: list[Any]
    if isinstance(probability, pd.DataFrame):
        given = [column for _, column in probability.items()]
    else:
        given = _columns_of(np.asarray(probability)) if np.ndim(probability) == 2 else [probability]
    if len(given) != len(classes) and (len(given) != 1 or positive is None):
        raise ValueError(
            f"y has {len(classes)} classes, but probability has {counted(len(given), 'column')}."
        )
    columns = [
        finite_numbers(
            read_vector(c, "probability", len(series), pandas_index(y)).iloc[counts], "probability"
        )
        for c in given
    ]
    if len(columns) == 1:
        columns.insert(1 - (positive or 0), 1 - columns[0])
    probabilities = np.stack(columns).T
    if (lowest := probabilities.min()) < -1e-12 or probabilities.max() > 1 + 1e-12:
        raise ValueError("probability must lie between 0 and 1. Pass predict_proba's output, not scores.")
    probabilities = probabilities.clip(0) if lowest < 0 else probabilities
    subject = subject_of(name_of(series), classes, positive)
    if groups is not None:
        groups = group_codes(
            read_vector(groups, "groups", len(series), pandas_index(y)).iloc[counts], "groups"
        )
    return Outcomes(
        actual, probabilities, weights[counts], classes, positive, subject, are_frequencies, groups
    )


def _columns_of(matrix: AnyArray) -> list[AnyArray]:
    """The columns, copied in blocks of rows, since reading a wide matrix by column misses the cache."""
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for start in range(0, len(matrix), _BAND_ROWS):
        columns[:, start : start + _BAND_ROWS] = matrix[start : start + _BAND_ROWS].T
    return list(columns)


def log_losses(actual: IntArray, probabilities: FloatArray) -> FloatArray:
    """Each row's log loss. Probabilities are clipped at machine epsilon, as in scikit-learn."""
    losses: FloatArray = probabilities[np.arange(len(actual)), actual]
    np.log(np.maximum(losses, np.finfo(np.float64).eps, out=losses), out=losses)
    return np.negative(losses, out=losses)


def brier_losses(actual: IntArray, probabilities: FloatArray) -> FloatArray:
    """For each row: the squared error of one class's probability, or the sum over more than two."""
    losses, errors = np.zeros(len(actual)), np.empty(len(actual))
    for position, own in enumerate(probabilities.T):
        losses += np.square(np.subtract(own, actual == position, out=errors), out=errors)
    return np.divide(losses, 2, out=losses) if probabilities.shape[1] == 2 else losses
