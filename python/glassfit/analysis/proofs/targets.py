"""The answer that a counterfactual is to reach, as goals for the model's scores."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassfit.analysis.proofs.model import ProofModel
from glassfit.analysis.proofs.provers import Goal
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.protocol import costs_of, decision_rule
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
    #: For each of some rows, by the model's own prediction.
    is_met: Callable[[FloatArray], AnyArray]
    class_position: int | None
    description: str
    #: False where the goals only come close to the target, so that a search of them proves nothing.
    is_exact: bool = True


def read_target(subject: ProofModel, target: Any, label: Any) -> Target:
    if isinstance(target, tuple | list) and len(target) == 2:
        return _range_target(subject, target, subject.class_position(label))
    model = subject.inner
    if not isinstance(model, Classifier):
        raise ValueError(f"target must be a range (low, high) of the prediction, but it is {target!r}.")
    wanted, costs = find_class(model.classes_, target, "target"), costs_of(model, model.classes_)
    (positive, threshold), is_exact = decision_rule(model, model.classes_), True
    if positive is None:
        goals, is_exact = _winning(subject, wanted, costs)
    else:
        scale, sign = subject.scale(positive), 1 if wanted == positive else -1
        assert scale is not None
        goals = [Goal(sign * scale.weights, sign * scale.score(threshold), wanted == positive)]

    def is_met(rows: FloatArray) -> AnyArray:
        outputs = subject.outputs(rows)
        return np.asarray((decide(outputs, positive, threshold, costs) == wanted) & ~np.isnan(outputs[:, 0]))

    return Target(goals, is_met, wanted, f"{model.target_name_} = {target}", is_exact)


def _winning(subject: ProofModel, wanted: int, costs: FloatArray | None) -> tuple[list[Goal], bool]:
    """A goal against each other class, and whether they are exact. A tie goes to the earlier class."""
    leads = subject.leads(wanted)
    others = [k for k in range(len(leads) + 1) if k != wanted]
    if costs is None:
        return [Goal(lead, 0.0, k < wanted) for k, lead in zip(others, leads, strict=True)], True
    # By actual class and other answer: what the wanted answer saves.
    savings = costs[:, others] - costs[:, [wanted]]
    if subject.inner.predictor_.link == "identity":
        return [Goal(own, 0.0, k < wanted) for k, own in zip(others, savings.T, strict=True)], True
    # Log-odds weigh two classes only, which is exact if both answers cost the same for any third.
    with np.errstate(divide="ignore", invalid="ignore"):
        floors = np.log(-savings[others, range(len(others))] + 0.0) - np.log(savings[wanted])
    goals = zip(leads, np.where(np.isnan(floors), -np.inf, floors).tolist(), others, strict=True)
    is_exact = np.count_nonzero(savings) == 2 * len(others) and bool(np.isfinite(floors).all())
    return [Goal(lead, floor, k < wanted) for lead, floor, k in goals], is_exact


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

    def is_met(rows: FloatArray) -> AnyArray:
        predictions = subject.predictions(rows, position)
        return np.asarray((low - slack <= predictions) & (predictions <= high + slack))

    goals = [Goal(scale.weights, scale.score(low)), Goal(-scale.weights, -scale.score(high))]
    limits = joined(
        f"{word} {number(end)}" for word, end in (("at least", low), ("at most", high)) if np.isfinite(end)
    )
    return Target(goals, is_met, position, f"a {subject.name(position)} of {limits or 'any size'}")
