"""The request and the result of a search for models that fit nearly as well as a given one."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Protocol, TypeVar, runtime_checkable

from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import Estimator

Model = TypeVar("Model", bound=Estimator)


@dataclass(frozen=True, eq=False)
class Request:
    X: TableLike
    y: VectorLike
    #: The roles that were given, keyed by the names of the arguments of `fit`.
    roles: dict[str, Any]
    #: The share by which a loss may exceed the model's own.
    tolerance: float
    max_models: int
    time_limit: float | None
    #: In megabytes.
    memory_limit: float
    started: float = field(default_factory=monotonic)

    @property
    def seconds_left(self) -> float | None:
        return None if self.time_limit is None else self.time_limit - (monotonic() - self.started)


@dataclass(frozen=True, eq=False)
class Alternative:
    description: str
    loss: float
    #: Its columns, conditions or leaves.
    size: int
    #: It predicts and explains as the alternative does, and need not be able to do more.
    model: Estimator
    #: Gives the whole fitted model, if `model` is not that.
    complete: Callable[[], Estimator] | None = None


@dataclass(frozen=True, eq=False)
class Found:
    alternatives: list[Alternative]
    #: The loss of the original model on the rows of the request.
    loss: float
    loss_name: str
    #: What one alternative is, such as ``"scorecard"``.
    noun: str
    #: A sentence on which models were searched.
    scope: str
    #: Whether no model within that scope is missing.
    is_complete: bool
    #: Whether the search ended within the time limit.
    is_finished: bool


@runtime_checkable
class HasAlternatives(Protocol):
    def _alternatives(self, request: Request) -> Found:
        """Called on a copy of a fitted model, which it fits again to the rows of the request."""


def variant(model: Model, note: str, **fitted: Any) -> Model:
    """A copy with other fitted attributes, and with `note` in place of the notes on its fit."""
    other = copy(model)
    vars(other).update(fitted, notes_=[*model._data_notes, note])
    return other
