"""From probabilities to predicted classes: by a threshold, or by the costs of mistakes."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.labels import LabelIndex
from glassfit.messages import ParameterError, quoted, suggestion
from glassfit.rules import NONE, Rule, real

THRESHOLD = real(0, 1)
COSTS = NONE | Rule(
    "a dict such as {'bad': 5, 'good': 1}, or a table of actual by predicted classes",
    lambda value: isinstance(value, Mapping | pd.DataFrame | np.ndarray | tuple | list),
)
#: The two kinds of mistake, by their names in `costs`.
_MISTAKES = ("miss", "false_alarm")


def decide(
    probabilities: FloatArray, positive: int | None, threshold: float, costs: FloatArray | None = None
) -> IntArray:
    """The position of each row's predicted class. With two classes, `threshold` stands for the `costs`."""
    if positive is None:
        return np.asarray(
            probabilities.argmax(axis=1)
            if costs is None
            else np.einsum("ia,ap->ip", probabilities, costs).argmin(axis=1)
        )
    THRESHOLD.check("threshold", threshold)
    return np.asarray((probabilities[:, positive] > threshold) == bool(positive), np.intp)


def least_cost_threshold(threshold: float, costs: FloatArray | None, positive: int | None) -> float:
    """The probability above which the positive answer has the lower expected cost; else `threshold`."""
    if costs is None or positive is None:
        return threshold
    if threshold != 0.5:
        raise ParameterError("threshold", f"is {threshold}, but the costs set it. Give only one of the two.")
    regrets = costs.sum(axis=1) - 2 * costs.diagonal()
    return float(regrets[1 - positive] / regrets.sum())


def read_costs(costs: Any, classes: AnyArray, positive: int | None) -> FloatArray | None:
    """Actual × predicted classes. A mistake that `costs` does not name costs 1, and a right answer 0."""
    COSTS.check("costs", costs)
    if costs is None:
        return None
    labels, matrix = classes.tolist(), 1 - np.eye(len(classes))
    index = LabelIndex(labels)

    def position(label: Any) -> int:
        if (found := index.find([label])[0]) < 0:
            problem = f"names {label!r}, but the classes are {quoted(labels)}.{suggestion(label, labels)}"
            raise ParameterError("costs", problem)
        return found

    for key, cost in _by_key(costs, labels).items():
        if not real().allows(cost):
            raise ParameterError("costs", f"must hold finite numbers, but that of {key!r} is {cost!r}.")
        if isinstance(key, tuple) and len(key) == 2:
            matrix[position(key[0]), position(key[1])] = cost
            continue
        is_mistake = key in _MISTAKES and key not in labels and positive is not None
        actual = int((key == "miss") == bool(positive)) if is_mistake else position(key)
        matrix[actual, np.arange(len(labels)) != actual] = cost
    regrets = matrix - matrix.diagonal()[:, None]
    for actual, predicted in np.argwhere(regrets < 0)[:1]:
        problem = f"makes it cheaper to call {labels[actual]!r} {labels[predicted]!r} than to be right."
        raise ParameterError("costs", problem)
    if not regrets.any():
        raise ParameterError("costs", "makes every mistake free, so there is nothing to decide by.")
    return matrix


def _by_key(costs: Any, labels: list[Any]) -> dict[Any, Any]:
    """Each key is an actual class, a pair of an actual and a predicted class, or one of `_MISTAKES`."""
    if isinstance(costs, pd.DataFrame):
        costs = costs.to_dict("index")
    if isinstance(costs, Mapping):
        flat: dict[Any, Any] = {}
        for key, own in costs.items():
            flat |= {(key, other): own[other] for other in own} if isinstance(own, Mapping) else {key: own}
        # A pair overrides the cost of its actual class, in whichever order they were given.
        return dict(sorted(flat.items(), key=lambda item: isinstance(item[0], tuple)))
    cells, n_classes = np.array(costs, dtype=object), len(labels)
    if cells.shape == (2,) and n_classes == 2:
        return dict(zip(_MISTAKES, cells, strict=True))
    if cells.shape != (n_classes, n_classes):
        problem = (
            f"must have a row and a column for each of {quoted(labels)}, but its shape is {cells.shape}."
        )
        raise ParameterError("costs", problem)
    return dict(zip(product(labels, labels), cells.flat, strict=True))
