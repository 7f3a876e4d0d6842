"""Fitting any estimator so that the roles reach every level of it that takes them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self

import sklearn
from sklearn.base import TransformerMixin, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from glassfit.arrays import AnyArray
from glassfit.data.roles import ORDERING_ROLES, ROLES
from glassfit.saving.pickles import PickledInFormat

_CANNOT_ROUTE = (AdaBoostClassifier, AdaBoostRegressor, TargetEncoder)
_STACKS = (StackingClassifier, StackingRegressor)


def parts_of(model: Any) -> list[Any]:
    """The estimator and all that are nested in it."""
    nested = model.get_params(deep=True).values()
    return [model, *(part for part in nested if hasattr(part, "fit") and not isinstance(part, type))]


def fit_with_roles(model: Any, X: Any, y: Any, roles: Mapping[str, AnyArray]) -> None:
    """What `model.fit` does not name goes inside by scikit-learn's metadata routing.

    Each part gets the roles that it takes, unless the user has set its request.
    """
    parts = parts_of(model) if roles else []
    # Groups and times only say how to validate, so a model that does not take them is fitted without.
    roles = {
        role: values
        for role, values in roles.items()
        if role not in ORDERING_ROLES or any(has_fit_parameter(part, role) for part in parts)
    }
    named = {role: values for role, values in roles.items() if has_fit_parameter(model, role)}
    if len(parts) <= 1 or len(named) == len(roles) or isinstance(model, _CANNOT_ROUTE):
        model.fit(
            X, y, **{role: v for role, v in roles.items() if role in named or role not in ORDERING_ROLES}
        )
        return
    finals = [(part, part.final_estimator) for part in parts if isinstance(part, _STACKS)]
    for stack, final in finals:
        # A stack hands its final estimator all that was routed to the others, asked for or not.
        default = LogisticRegression() if isinstance(stack, StackingClassifier) else RidgeCV()
        stack.final_estimator = _Unrouted(default if final is None else final)
    _change_steps(model, lambda step: step if _can_route(step) else _Unrouted(step))
    with sklearn.config_context(enable_metadata_routing=True):
        with suppress(NotImplementedError):
            for part in reversed(parts_of(model)):
                _request(part, list(roles))
            named |= {role: roles[role] for role in get_routing_for_object(model).consumes("fit", roles)}
        for role in roles.keys() - named.keys() - set(ORDERING_ROLES):
            raise ValueError(f"{role} was given, but cannot reach any part of this {type(model).__name__}.")
        model.fit(X, y, **named)
    for stack, final in finals:
        stack.final_estimator = final
        if hasattr(stack, "final_estimator_"):
            stack.final_estimator_ = stack.final_estimator_.estimator
    for fitted in (model, getattr(model, "best_estimator_", model)):
        _change_steps(fitted, lambda step: step.estimator if isinstance(step, _Unrouted) else step)


def _change_steps(model: Any, change: Callable[[Any], Any]) -> None:
    for pipeline in (part for part in parts_of(model) if isinstance(part, Pipeline)):
        pipeline.steps = [
            (name, change(step) if hasattr(step, "fit") else step) for name, step in pipeline.steps
        ]


def _can_route(step: Any) -> bool:
    """AdaBoost cannot, and the TargetEncoder of scikit-learn 1.9 fails unless it is routed groups."""
    return not any(isinstance(part, _CANNOT_ROUTE) for part in parts_of(step))


def _request(part: Any, roles: list[str]) -> None:
    for method in (each for each in ("fit", "score") if hasattr(type(part), f"set_{each}_request")):
        # What an estimator that also routes takes for itself is not public.
        requests = getattr(part._get_metadata_request(), method).requests
        if unset := {role: True for role in roles if requests.get(role, False) is None}:
            getattr(part, f"set_{method}_request")(**unset)
    scoring = getattr(part, "scoring", None)
    if isinstance(part, RFECV) and not scoring:
        # It makes this scorer itself, and would ask no weights for it.
        scoring = "accuracy" if is_classifier(part) else "r2"
    if "sample_weight" in roles and scoring:
        if isinstance(scoring, list | tuple | set):
            scoring = {name: name for name in scoring}
        is_several = isinstance(scoring, dict)
        part.scoring = {k: _weighted(v) for k, v in scoring.items()} if is_several else _weighted(scoring)


def _weighted(scoring: Any) -> Any:
    scorer = get_scorer(scoring)
    is_unset = get_routing_for_object(scorer).score.requests.get("sample_weight", False) is None
    return scorer.set_score_request(sample_weight=True) if is_unset else scorer


class _Unrouted:
    """An estimator that takes whatever is routed to it, and is then fitted as if it stood alone."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: Any, **roles: AnyArray) -> Self:
        with sklearn.config_context(enable_metadata_routing=False):
            fit_with_roles(self.estimator, X, y, roles)
        return self

    def fit_transform(self, X: Any, y: Any, **roles: AnyArray) -> Any:
        with sklearn.config_context(enable_metadata_routing=False):
            return self.estimator.fit_transform(X, y, **roles)

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self.estimator).__name__)
        for role in filter(partial(has_fit_parameter, self.estimator), ROLES):
            request.fit.add_request(param=role, alias=True)
        return request

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "estimator"), name)

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.estimator))

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)


def foreign_validations(model: Any) -> Iterator[Any]:
    """The parts from other libraries whose `cv` splits the very rows that `model` is given."""
    if isinstance(model, Pipeline | VotingClassifier | VotingRegressor):
        for _, part in model.steps if isinstance(model, Pipeline) else model.estimators:
            yield from foreign_validations(part)
    elif isinstance(model, TransformedTargetRegressor):
        yield from foreign_validations(model.regressor)
    elif _takes_splits(model):
        yield model


def _takes_splits(model: Any) -> bool:
    # In older versions of scikit-learn the cv of a TargetEncoder can only be a number.
    allowed = getattr(model, "_parameter_constraints", {}).get("cv", ["cv_object"])
    is_own = isinstance(model, PickledInFormat)
    return not is_own and not isinstance(getattr(model, "cv", "none"), str) and "cv_object" in allowed


def needs_partition(model: Any) -> bool:
    """Whether it needs a held-out prediction of every row, which splits forward in time do not give."""
    transforms = isinstance(model, TransformerMixin) and not hasattr(model, "get_support")
    return transforms or isinstance(model, CalibratedClassifierCV)
