"""Which way counts against a row, and how a step that way is put in words."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.families import LINKS
from glassfit.base.predictors import OrdinalPredictor
from glassfit.base.protocol import classes_of, decision_rule, decisions_of, is_of_lifetimes, outputs_of
from glassfit.data.vectors import find_class, subject_of
from glassfit.messages import ParameterError, held_warnings
from glassfit.results.explanation import Explanation
from glassfit.results.text import number, significant
from glassfit.rules import one_of

_ENDS = ("low", "high")
_LARGEST_LOG = 700


@dataclass(frozen=True, eq=False)
class Direction:
    #: ``Status = bad``, or ``higher strength``.
    outcome: str
    #: Of the explanation's outputs. A column counts if the weighted sum of its shares is positive.
    weights: FloatArray
    scale: str
    #: What a sentence says is changed, and whether that rises.
    quantity: str
    rises: bool = True

    def effect(self, amount: float) -> str:
        """``raises strength by 12.3``, or ``multiplies the odds of Status = bad by 4.2``."""
        if amount < 0:
            return f"{'multiplies' if self.rises else 'divides'} {self.quantity} by {number(-amount, 3)}"
        unit = " percentage points" if self.scale == "probability" else "%" * self.scale.startswith("log-")
        return f"{'raises' if self.rises else 'lowers'} {self.quantity} by {number(amount, 3)}{unit}"


@dataclass(frozen=True, eq=False)
class Directions:
    options: list[Direction]
    #: For each row, its position in `options`.
    chosen: IntArray
    scale: str
    #: The position of the option that every row has, whatever its prediction. Several classes have none.
    adverse: int | None = None

    def amounts(self, sizes: FloatArray) -> FloatArray:
        """The rounded numbers that sentences give for some sizes of each row. A factor is negated.

        On a log scale it is a percentage, up to a doubling or a fall to a tenth, and a factor from there on.
        """
        if not self.scale.startswith("log-"):
            return significant(100 * sizes, 2) if self.scale == "probability" else significant(sizes, 3)
        rises = np.array([each.rises for each in self.options])[self.chosen]
        factors = np.exp(np.minimum(sizes, _LARGEST_LOG))
        percentages = 100 * (factors - 1) / np.where(rises, 1, factors)
        return significant(np.where(factors < np.where(rises, 2, 10), percentages, -factors), 2)


def read_directions(model: Estimator, X: TableLike, explanation: Explanation, against: Any) -> Directions:
    name, classes, inner = explanation.output_name, classes_of(model), model._predicting[0]
    is_plain = name in (model.target_name_, getattr(inner, "_fitted_name", None))
    scale = "prediction" if is_plain else name.partition(" of ")[0]
    if classes is None and explanation.classes is not None:
        raise ValueError("reasons needs a model of one output, and this one predicts several.")
    if classes is None or (len(classes) > 2 and explanation.classes is None):
        return _along_one_score(inner, explanation, scale, against)
    adverse = None if against is None else find_class(classes, against, "against")
    if len(classes) == 2:
        return _of_two_classes(model, X, explanation, scale, adverse)
    probabilities = _probabilities(model, X, classes)
    towards = decisions_of(model, probabilities) if adverse is None else np.full(len(probabilities), adverse)
    return _of_several_classes(model.target_name_, classes, probabilities, towards, scale)


def _probabilities(model: Estimator, X: TableLike, classes: AnyArray | None) -> FloatArray:
    # The explanation has warned of these rows already.
    with held_warnings():
        return outputs_of(model, X, classes)


def _of_two_classes(
    model: Estimator, X: TableLike, explanation: Explanation, scale: str, adverse: int | None
) -> Directions:
    classes, inner = classes_of(model), model._predicting[0]
    assert classes is not None
    positive, options = decision_rule(model, classes)[0], []
    for k in range(2):
        outcome, weights = (
            subject_of(model.target_name_, classes, k),
            np.array([1.0 if k == positive else -1.0]),
        )
        noun = {"log-odds": "odds", "probability": "probability"}.get(scale)
        quantity = f"the {noun} of {outcome}" if noun else f"the {explanation.output_name}"
        options.append(Direction(outcome, weights, scale, quantity, bool(noun) or k == positive))
    is_rarer = float(explanation.base_value) < (0.5 if scale == "probability" else 0.0)
    if adverse is None and getattr(inner, "pos_label", None) is not None and is_rarer:
        adverse = positive
    if adverse is None:
        return Directions(options, decisions_of(model, _probabilities(model, X, classes)), scale)
    return Directions(options, np.full(len(explanation.output), adverse), scale, adverse)


def _of_several_classes(
    name: str, classes: AnyArray, probabilities: FloatArray, towards: IntArray, scale: str
) -> Directions:
    if scale == "probability":
        options = [class_direction(name, classes, k, k, scale) for k in range(len(classes))]
        return Directions(options, towards, scale)
    probabilities[np.arange(len(towards)), towards] = -1
    pairs, chosen = np.unique(towards * len(classes) + probabilities.argmax(axis=1), return_inverse=True)
    options = [
        class_direction(name, classes, k, rival, scale)
        for k, rival in (divmod(pair, len(classes)) for pair in pairs.tolist() or [1])
    ]
    return Directions(options, chosen, "log-odds")


def class_direction(name: str, classes: AnyArray, position: int, rival: int, scale: str) -> Direction:
    """Towards one of several classes. A score means nothing alone, so it is measured against the `rival`."""
    unit, outcome = np.eye(len(classes)), subject_of(name, classes, position)
    if scale == "probability":
        return Direction(outcome, unit[position], scale, f"the probability of {outcome}")
    quantity = f"the odds of {outcome} over {classes[rival]}"
    return Direction(outcome, unit[position] - unit[rival], "log-odds", quantity)


def _along_one_score(model: Estimator, explanation: Explanation, scale: str, against: Any) -> Directions:
    """For numbers, lifetimes and ordered classes."""
    name, predictor, is_hazard = model.target_name_, model.predictor_, scale == "log-hazard"
    if isinstance(predictor, OrdinalPredictor) and against not in (None, *_ENDS):
        position = find_class(np.asarray(classes_of(model)), against, "against")
        if position not in (ends := predictor.order[[0, -1]].tolist()):
            problem = f"is {against!r}, a middle class. Give the lowest or the highest, or 'low' or 'high'."
            raise ParameterError("against", problem)
        against = _ENDS[ends.index(position)]
    if against is None and is_of_lifetimes(model):
        against = "high" if is_hazard else "low"
    options, rising = [], 1.0 if LINKS[predictor.link].is_increasing else -1.0
    for word, sign in (("lower", -rising), ("higher", rising)):
        outcome, rises = f"{word} {'hazard' if is_hazard else name}", sign > 0
        quantities = {
            "prediction": explanation.output_name,
            "log-hazard": "the hazard",
            "log-odds": f"the odds of {name}",
        }
        other = f"the {explanation.output_name.removeprefix('log-')}"
        quantity = quantities.get(scale, other)
        if isinstance(predictor, OrdinalPredictor) and scale == "log-odds":
            quantity, rises = f"the odds of {outcome}", True
        options.append(Direction(outcome, np.array([sign]), scale, quantity, rises))
    if against is None:
        is_high = rising * (explanation.output - explanation.base_value) > 0
        return Directions(options, is_high.astype(np.intp), scale)
    one_of(*_ENDS).check("against", against)
    adverse = _ENDS.index(against)
    return Directions(options, np.full(len(explanation.output), adverse), scale, adverse)
