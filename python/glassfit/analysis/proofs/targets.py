"""The answer that a counterfactual is to reach, as goals for the model's scores."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassfit.analysis.proofs.model import ProofModel
from glassfit.analysis.proofs.provers import Goal
from glassfit.arrays import FloatArray
from glassfit.base.tasks import Classifier
from glassfit.data.vectors import find_class
from glassfit.messages import joined
from glassfit.metrics.decisions import decide
from glassfit.results.text import number
from glassfit.rules import NONE, Rule

_END = NONE | Rule(
    "a number", lambda value: isinstance(value, int | float | np.number) and not math.isnan(value)
)


@dataclass(frozen=True, eq=False)
class Target:
    goals: list[Goal]
    #: Of one row, by the model's own prediction.
    is_met: Callable[[FloatArray], bool]
    class_position: int | None
    description: str


def read_target(subject: ProofModel, target: Any, label: Any) -> Target:
    if isinstance(target, tuple | list) and len(target) == 2:
        return _range_target(subject, target, subject.class_position(label))
    model = subject.inner
    if not isinstance(model, Classifier):
        raise ValueError(f"target must be a range (low, high) of the prediction, but it is {target!r}.")
    wanted, positive = find_class(model.classes_, target, "target"), model._positive
    if positive is None:
        # A tie goes to the earlier class.
        goals = [Goal(lead, 0.0, k < wanted) for k, lead in enumerate(subject.leads(wanted))]
    else:
        scale, sign = subject.scale(positive), 1 if wanted == positive else -1
        assert scale is not None
        goals = [Goal(sign * scale.weights, sign * scale.score(model.threshold), wanted == positive)]

    def is_met(row: FloatArray) -> bool:
        return bool(decide(subject.outputs(row[None]), positive, model.threshold)[0] == wanted)

    return Target(goals, is_met, wanted, f"{model.target_name_} = {target}")


def _range_target(subject: ProofModel, ends: Iterable[Any], position: int | None) -> Target:
    for end in ends:
        _END.check("Each end of target", end)
    low, high = (
        default if end is None else float(end) for end, default in zip(ends, (-np.inf, np.inf), strict=True)
    )
    if (scale := subject.scale(position)) is None:
        raise ValueError("With more than two classes, target must be a class for this kind of model.")
    low = max(low, 0.0) if scale.has_pole else low
    if low > high:
        raise ValueError(f"target is empty: it runs from {low:g} down to {high:g}.")
    slack = 1e-9 * abs(low) if low == high else 0.0

    def is_met(row: FloatArray) -> bool:
        return bool(low - slack <= subject.predictions(row[None], position)[0] <= high + slack)

    goals = [Goal(scale.weights, scale.score(low)), Goal(-scale.weights, -scale.score(high))]
    limits = joined(
        f"{word} {number(end)}" for word, end in (("at least", low), ("at most", high)) if np.isfinite(end)
    )
    return Target(goals, is_met, position, f"a {subject.name(position)} of {limits or 'any size'}")
