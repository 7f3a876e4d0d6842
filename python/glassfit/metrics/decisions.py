"""From probabilities to predicted classes."""

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.rules import real

THRESHOLD = real(0, 1)


def decide(probabilities: FloatArray, positive: int | None, threshold: float) -> IntArray:
    """The position of each row's predicted class."""
    if positive is None:
        return np.asarray(probabilities.argmax(axis=1))
    THRESHOLD.check("threshold", threshold)
    return np.asarray((probabilities[:, positive] > threshold) == bool(positive), np.intp)
