"""What a model predicts, through whatever wraps it: intervals, searches, thresholds and calibration."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glassfit.analysis.export.columns import Scope
from glassfit.analysis.export.expressions import Part, total
from glassfit.analysis.export.forms import as_in_table, model_output, predictor_columns, score_parts
from glassfit.analysis.export.javascript.columns import FieldColumns, Fields
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, array, literal
from glassfit.analysis.export.links import softmax
from glassfit.analysis.export.trees import stump_values
from glassfit.base.estimator import Estimator, innermost
from glassfit.base.predictors import MixedPredictor
from glassfit.base.protocol import class_position, classes_of, costs_of, decision_rule, roles_of
from glassfit.data.roles import SCORE_ROLES, RoleColumns, with_remembered
from glassfit.deferred import is_instance

#: What scikit-learn's temperature scaling adds to a probability before it takes the logarithm.
_TEMPERATURE_FLOOR = 1e-12
#: A model of more leaves or coefficients is refused without being written out.
_LARGEST_SIZE = 15_000


class TooLarge(Exception):
    """The model would not fit in a page."""


class NotExported(Exception):
    """Its argument is the model, or the part of it, that has no expression."""


@dataclass(frozen=True, eq=False)
class Member:
    """One of glassfit's estimators. A calibrated classifier has one for each of its folds."""

    model: Estimator
    columns: FieldColumns
    parts: list[list[Part]]
    #: Without the exposure, and without an offset that is no part of a formula.
    scores: list[str]
    #: By role, the name of its field.
    roles: dict[str, str]

    @property
    def inner(self) -> Estimator:
        return self.model._predicting[0]


@dataclass(frozen=True, eq=False)
class Answer:
    members: list[Member]
    #: The prediction, or the probability of each class.
    outputs: list[str]
    #: The position of the predicted class.
    choice: str = ""
    #: With two classes, the one whose probability is compared with a threshold, and that threshold.
    positive: int | None = None
    threshold: float | None = None
    is_calibrated: bool = False

    def contributions(self) -> dict[str, list[str]]:
        """By column and score, as `explain` has them; of several members, their mean."""
        found = defaultdict[str, list[list[str]]](lambda: [[] for _ in self.members[0].scores])
        for member in self.members:
            for k, parts in enumerate(member.parts):
                for name, share in (each for part in parts for each in part.shares()):
                    found[name][k].append(share)
        divisor = self.members[0].inner._orientation * len(self.members)
        return {name: [f"{total(own or ['0'])} / {divisor}" for own in each] for name, each in found.items()}

    def points(self) -> dict[str, str]:
        """Of a scorecard, those that each of its columns earns."""
        (member, *others), found = self.members, defaultdict[str, list[str]](list)
        predictor: Any = member.inner.predictor_
        if hasattr(predictor, "totals") and not others:
            columns = predictor_columns(member.inner, member.columns)
            for position, value in stump_values(predictor.ensemble, columns):
                found[columns.schema.name(position)].append(value)
        return {name: f"{member.inner._orientation} * {total(own)} + 0" for name, own in found.items()}


def without_searches(model: Any) -> Any:
    """The model inside any wrappers that change none of its answers."""
    if is_instance(model, "sklearn.pipeline", "Pipeline") and len(model) == 1:
        return without_searches(model[0])
    if is_instance(model, "sklearn.frozen", "FrozenEstimator"):
        return without_searches(model.estimator)
    return without_searches(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def answer(model: Any, fields: Fields, scope: Scope, roles: RoleColumns | None = None) -> Answer:
    model = without_searches(model)
    roles = roles_of(model) | (roles or {})
    if (inner := innermost(model)) is not model:
        return answer(inner, fields, scope, roles)
    if isinstance(model, Estimator):
        return _of_own(model, fields, scope, roles)
    if hasattr(model, "calibrated_classifiers_"):
        return _calibrated(model, fields, scope)
    for name in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
        if is_instance(model, "sklearn.model_selection", name):
            return _at_threshold(model, answer(getattr(model, "estimator_", model.estimator), fields, scope))
    raise NotExported(model)


def _of_own(model: Estimator, fields: Fields, scope: Scope, roles: RoleColumns) -> Answer:
    if not isinstance(given := vars(model).get("estimator_", model), Estimator):
        raise NotExported(given)
    inner = model._predicting[0]
    # The effects of most groups are withheld, and so take no room.
    if inner.predictor_.size > _LARGEST_SIZE and not isinstance(inner.predictor_, MixedPredictor):
        raise TooLarge
    columns = FieldColumns(as_in_table(inner.schema_.source, model, roles), fields, scope)
    if (parts := score_parts(inner, columns)) is None:
        raise NotExported(inner)
    named = {}
    for role, name in with_remembered(roles, {role: None for role in SCORE_ROLES if role in roles}).items():
        named[role] = name or (f"{role} of the case" if role in fields.schema.names else role)
    scores = [columns.named(total([columns.named(part.expression) for part in each])) for each in parts]
    member, classes = Member(model, columns, parts, scores, named), classes_of(model)
    outputs = [
        columns.named(model_output(inner.predictor_, scores, position, columns, named))
        for position in ([None] if classes is None else range(len(classes)))
    ]
    if classes is None:
        return Answer([member], outputs)
    positive, threshold = decision_rule(model, classes)
    if positive is not None:
        choice = f"({outputs[positive]} > {threshold} ? {positive} : {1 - positive})"
        return Answer([member], outputs, choice, positive, threshold)
    costs = costs_of(model, classes)
    merits = array(outputs) if costs is None else f"TIMES({JAVASCRIPT.numbers(-costs.T)}, {array(outputs)})"
    return Answer([member], outputs, columns.named(f"ARGMAX({merits})"))


def _at_threshold(model: Any, inner: Answer) -> Answer:
    """scikit-learn's classifiers count a case at the threshold as positive."""
    is_tuned = hasattr(model, "best_threshold_")
    label = model._curve_scorer._get_pos_label() if is_tuned else model.pos_label
    positive = 1 if label is None else class_position(model, label)
    assert positive is not None
    threshold = model.best_threshold_ if is_tuned else model.threshold
    if model.response_method == "decision_function":
        value, shown = f"{2 * positive - 1} * {inner.members[0].scores[0]}", None
        threshold = 0.0 if threshold == "auto" else threshold
    else:
        value, shown = inner.outputs[positive], (threshold := 0.5 if threshold == "auto" else threshold)
    choice = f"({value} >= {literal(threshold)} ? {positive} : {1 - positive})"
    return replace(inner, choice=choice, positive=positive, threshold=shown)


def _calibrated(model: Any, fields: Fields, scope: Scope) -> Answer:
    members, by_fold = [], []
    for fold in model.calibrated_classifiers_:
        own = answer(fold.estimator, fields, scope)
        if own.is_calibrated or len(own.outputs) != len(model.classes_):
            raise NotExported(model)
        members += own.members
        by_fold.append(_calibrated_fold(fold, own))
    named = members[0].columns.named
    outputs = [named(f"{total(each)} / {len(each)}") for each in zip(*by_fold, strict=True)]
    positive, threshold = (class_position(members[0].model, None), 0.5) if len(outputs) == 2 else (None, None)
    return Answer(members, outputs, f"ARGMAX({array(outputs)})", positive, threshold, is_calibrated=True)


def _calibrated_fold(fold: Any, own: Answer) -> list[str]:
    """The probability of each class."""
    member, n_classes = own.members[0], len(own.outputs)
    has_scores = hasattr(fold.estimator, "decision_function")
    if fold.method == "temperature":
        logits = [f"LN({output} + {_TEMPERATURE_FLOOR})" for output in own.outputs]
        if has_scores:
            logits = [f"-{member.scores[0]}", *member.scores] if n_classes == 2 else member.scores
        scaled = [f"({literal(fold.calibrators[0].beta_)} * {logit})" for logit in logits]
        return [softmax(scaled, k, JAVASCRIPT) for k in range(n_classes)]
    values = member.scores if has_scores else own.outputs[n_classes == 2 :]
    chances = [
        member.columns.named(_calibration(calibrator, value))
        for calibrator, value in zip(fold.calibrators, values, strict=True)
    ]
    if n_classes == 2:
        return [f"(1 - {chances[0]})", chances[0]]
    whole = member.columns.named(total(chances))
    return [f"({whole} === 0 ? 1 / {n_classes} : {chance} / {whole})" for chance in chances]


def _calibration(calibrator: Any, value: str) -> str:
    """A logistic curve, or an isotonic regression that is level beyond its ends."""
    if hasattr(calibrator, "a_"):
        return f"1 / (1 + EXP({literal(calibrator.a_)} * {value} + {literal(calibrator.b_)}))"
    x, y = calibrator.X_thresholds_, calibrator.y_thresholds_
    pieces = [
        (f"{value} < {literal(end)}", f"{literal(height)} + {literal(slope)} * ({value} - {literal(start)})")
        for start, end, height, slope in zip(x, x[1:], y, np.diff(y) / np.diff(x), strict=False)
    ]
    first = [(JAVASCRIPT.is_null(value), "NULL"), (f"{value} < {literal(x[0])}", literal(y[0]))]
    return JAVASCRIPT.case([*first, *pieces], literal(y[-1]))
