"""Actual classes beside predicted probabilities, checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray, IntArray, VectorLike
from glassfit.data.containers import pandas_index
from glassfit.data.vectors import (
    class_target,
    finite_numbers,
    name_of,
    positions_in,
    positive_class,
    read_vector,
    subject_of,
)
from glassfit.messages import counted


@dataclass(frozen=True, eq=False)
class Outcomes:
    #: Positions in `classes`.
    actual: IntArray
    #: Rows × classes.
    probabilities: FloatArray
    classes: AnyArray
    #: The position of `pos_label`; None with more than two classes.
    positive: int | None
    subject: str

    def counts_by_probability(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The distinct probabilities of `pos_label`, ascending, with their positives and negatives."""
        distinct, place = np.unique(self.probabilities[:, self.positive], return_inverse=True)
        positives = np.bincount(place, self.actual == self.positive).astype(np.float64)
        return distinct, positives, np.bincount(place) - positives


def read_outcomes(
    y: VectorLike, probability: Any, pos_label: Any, classes: AnyArray | None = None
) -> Outcomes:
    """`probability` is that of `pos_label`, or has a column for each class in sorted order."""
    series = read_vector(y, "y")
    found = class_target(series)[1]
    if len(found) < 2:
        content = f"only one class, {found.tolist()[0]!r}" if len(found) else "no rows"
        raise ValueError(f"y has {content}. These measures need rows of two classes.")
    classes = found if classes is None else np.asarray(classes)
    actual = positions_in(series, classes).astype(np.intp)
    positive = positive_class(classes, pos_label)
    given = list(np.asarray(probability).T) if np.ndim(probability) == 2 else [probability]
    if len(given) != len(classes) and (len(given) != 1 or positive is None):
        raise ValueError(
            f"y has {len(classes)} classes, but probability has {counted(len(given), 'column')}."
        )
    columns = [
        finite_numbers(read_vector(c, "probability", len(series), pandas_index(y)), "probability")
        for c in given
    ]
    if len(columns) == 1:
        columns.insert(1 - (positive or 0), 1 - columns[0])
    probabilities = np.column_stack(columns)
    if probabilities.min() < -1e-12 or probabilities.max() > 1 + 1e-12:
        raise ValueError("probability must lie between 0 and 1. Pass predict_proba's output, not scores.")
    subject = subject_of(name_of(series), classes, positive)
    return Outcomes(actual, probabilities, classes, positive, subject)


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
