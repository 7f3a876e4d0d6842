"""Which class of a target is the lowest, and which follow."""

import re
from typing import Any

import numpy as np

from glassfit.arrays import IntArray
from glassfit.data.labels import LabelIndex
from glassfit.data.level_order import known_sequence, natural_order
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, quoted, setting, suggestion

#: Labels with a number in them, or of one letter, sort as they are meant.
_SELF_EVIDENT = re.compile(r".*\d.*|\s*\w\s*", re.DOTALL)


def class_order(data: TrainingData, given: Any) -> IntArray:
    """The positions of the classes, from the lowest. `given` may list labels that no row has."""
    assert data.classes is not None
    labels = data.classes.tolist()
    if given is not None:
        given = list(given)
        found = [position for position in LabelIndex(labels).find(given) if position >= 0]
        for absent in (label for position, label in enumerate(labels) if position not in found):
            raise ParameterError("order", f"lacks the class {absent!r}.{suggestion(absent, given)}")
        if len(found) > len(labels):
            raise ParameterError("order", f"names a class twice: {quoted(given)}.")
        return np.array(found, np.intp)
    if data.response.declared_order is not None:
        return data.response.declared_order
    order = np.array(natural_order(labels), np.intp)
    is_text = isinstance(labels[0], str) and len(labels) > 2
    if is_text and not (known_sequence(labels) or all(map(_SELF_EVIDENT.fullmatch, labels))):
        data.notes.warn(
            f"The classes of {data.target_name} have no evident order, and were taken alphabetically: "
            f"{quoted(data.classes[order].tolist())}. Pass {setting('order')} with the lowest first, or make "
            "y an ordered categorical."
        )
    return order
