"""What can be asked of any estimator that follows scikit-learn's protocol, glassfit's or not."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost, refuse_other_models
from glassfit.base.parameters import has_fit_parameter
from glassfit.data.formula.target import read_target
from glassfit.data.roles import FAMILY_ROLES, RoleColumns, given_roles, model_with
from glassfit.data.vectors import find_class, positive_class, subject_of
from glassfit.deferred import is_instance
from glassfit.messages import ParameterError, quoted, setting
from glassfit.metrics.decisions import decide, least_cost_threshold, read_costs


def require_estimator(estimator: Any, name: str = "estimator") -> None:
    if isinstance(estimator, type) or not all(hasattr(estimator, method) for method in ("fit", "get_params")):
        raise TypeError(f"{name} must be a model such as gf.LinearRegression(), but it is {estimator!r}.")
    refuse_other_models(estimator)


def _is_pipeline(model: Any) -> bool:
    return is_instance(model, "sklearn.pipeline", "Pipeline")


def last_step(model: Any) -> Any:
    """The model itself, unless it is a pipeline."""
    return last_step(model[-1]) if _is_pipeline(model) else model


def final_model(model: Any) -> Any:
    """The estimator that predicts, inside any pipelines, searches and glassfit's wrappers."""
    inner = last_step(innermost(model))
    if hasattr(inner, "refit") and hasattr(inner, "estimator"):
        inner = getattr(inner, "best_estimator_", inner.estimator)
    return model if inner is model else final_model(inner)


def classes_of(model: Any) -> AnyArray | None:
    """The classes of a fitted model; None for a regressor."""
    return np.asarray(model.classes_) if hasattr(model, "classes_") else None


def roles_of(model: Any) -> RoleColumns:
    """The roles of a model's fit, with the columns that they named."""
    inner = final_model(model)
    return getattr(inner, "roles_", {}) | getattr(model, "roles_", {})


def formula_of(model: Any) -> str | None:
    """The formula of a model, fitted or not, or of the model that it wraps."""
    while not isinstance(model := last_step(model), Estimator) and hasattr(model, "estimator"):
        model = model.estimator
    return model._formula if isinstance(model, Estimator) else None


def target_of(model: Any, X: TableLike, y: VectorLike) -> VectorLike:
    """The left side of the model's formula, if it has one; else `y`."""
    return read_target(formula_of(model), X, y)


def is_of_lifetimes(model: Any) -> bool:
    """Whether it is a survival model, which is scored through its `_lives` method."""
    return bool(getattr(final_model(model), "_is_of_lifetimes", False))


def refuse_lifetimes(model: Any, service: str, remedy: str) -> None:
    if is_of_lifetimes(model):
        name = type(final_model(model)).__name__
        raise ValueError(f"{service} is not for a model of lifetimes, such as this {name}. {remedy}")


def check_roles(model: Any, roles: Mapping[str, Any], *, refits: bool) -> None:
    """Refuses roles that differ from the fit's, so that counts are never mixed up with rates."""
    inner, given = final_model(model), given_roles(roles)
    name, had = type(inner).__name__, roles_of(model)
    for role in filter(roles.__contains__, FAMILY_ROLES):
        if role not in given:
            if role in had:
                raise ValueError(
                    f"This {name} was fitted with {FAMILY_ROLES[role]}. Pass {setting(role)} here too."
                )
        elif refits and not has_fit_parameter(inner, role):
            raise ValueError(f"{role} is for {model_with(role)}, not for {name}.")
        elif not refits and role not in had:
            raise ValueError(f"{role} was given, but this {name} was fitted without it.")


def _deciding(model: Any) -> Any:
    """The model, or one that it wraps, whose parameters say how probabilities become classes."""
    while not hasattr(model := last_step(model), "pos_label") and hasattr(model, "estimator"):
        model = model.estimator
    return model if hasattr(model, "pos_label") else None


def costs_of(model: Any, classes: AnyArray) -> FloatArray | None:
    """Actual × predicted classes, if the model or one that it wraps has `costs`."""
    model = _deciding(model)
    positive = positive_class(classes, getattr(model, "pos_label", None))
    return read_costs(getattr(model, "costs", None), classes, positive)


def decision_rule(model: Any, classes: AnyArray) -> tuple[int | None, float]:
    """The position of the positive class, and the threshold, of a model or of one that it wraps."""
    model = _deciding(model)
    positive = positive_class(classes, getattr(model, "pos_label", None))
    threshold = given if isinstance(given := getattr(model, "threshold", None), float | int) else 0.5
    return positive, least_cost_threshold(threshold, costs_of(model, classes), positive)


def decisions_of(model: Any, probabilities: FloatArray, classes: AnyArray | None = None) -> IntArray:
    """The position of the class that the model's threshold or costs choose for each row."""
    classes = np.asarray(model.classes_) if classes is None else classes
    return decide(probabilities, *decision_rule(model, classes), costs_of(model, classes))


def output_name(model: Any, position: int | None, known: Collection[str] = ()) -> str:
    """What a fitted model's output is of: ``demand``, or ``probability of chd = 1``.

    `known` are the roles that the output takes in.
    """
    name = getattr(last_step(model), "target_name_", "y")
    if (classes := classes_of(model)) is not None:
        return f"probability of {subject_of(name, classes, position)}"
    if is_of_lifetimes(model):
        return str(final_model(model)._fitted_name)
    units = {"trials": " per trial", "exposure": " per unit of exposure", "offset": " at an offset of 0"}
    return name + "".join(
        unit for role, unit in units.items() if role in roles_of(model) and role not in known
    )


def class_position(model: Any, label: Any, *, required: bool = False) -> int | None:
    """The position of `label` or `pos_label`; None for a regressor, or many classes if not `required`."""
    if (classes := classes_of(model)) is None:
        if label is not None:
            raise ParameterError(
                "label", f"is for classifiers, and {type(model).__name__} predicts a number."
            )
        return None
    position = decision_rule(model, classes)[0] if label is None else find_class(classes, label, "label")
    if position is None and required:
        raise ValueError(
            f"Pass {setting('label')} to say whose probability is meant: {quoted(classes.tolist())}."
        )
    return position


def unwrapped(model: Any, X: Any) -> tuple[Any, Any]:
    """The model inside any fitted pipelines and searches, and the table that reaches it."""
    while _is_pipeline(model) or hasattr(model, "best_estimator_"):
        X = model[:-1].transform(X) if _is_pipeline(model) and len(model) > 1 else X
        model = model[-1] if _is_pipeline(model) else model.best_estimator_
    return model, X


def outputs_of(model: Any, X: Any, classes: AnyArray | None, **roles: FloatArray | None) -> FloatArray:
    """Predictions, or probabilities of all `classes`: 0 for one that the model never saw.

    `roles` are the rows' exposure and offset.
    """
    roles = given_roles(roles)
    model, X = unwrapped(model, X) if roles else (model, X)
    if classes is None:
        predicted = np.asarray(model.predict(X, **roles), dtype=np.float64)
        if predicted.size != len(predicted):
            raise ValueError("The model predicts several outputs; this needs a model of one.")
        return predicted.ravel()
    if not hasattr(model, "predict_proba"):
        return np.asarray(np.asarray(model.predict(X))[:, None] == classes, dtype=np.float64)
    known = model.predict_proba(X)
    probabilities = np.zeros((len(known), len(classes)))
    probabilities[:, np.searchsorted(classes, model.classes_)] = known
    return probabilities
