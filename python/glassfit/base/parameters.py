"""Parameters and fitted attributes declared once: type, default, what is allowed and how it is saved."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, dataclass, field, fields
from typing import Any, Literal, NoReturn, TypeVar, dataclass_transform, overload

from glassfit.base.docstrings import complete_docstring
from glassfit.data.roles import ROLES, refuse_roles
from glassfit.deferred import sklearn
from glassfit.rules import Rule
from glassfit.sections import fitted_state, register, stored

T = TypeVar("T")


def parameter(
    *, default: Any = MISSING, rule: Rule | None = None, kw_only: bool = True, absent: Any = MISSING
) -> Any:
    """Declares an argument of the constructor. Its rule is checked when a fit starts.

    A file that is older than the parameter gets `absent`, if the default is not the old behaviour.
    """
    metadata = {"rule": rule, "absent": default if absent is MISSING else absent}
    return field(default=default, kw_only=kw_only, metadata=metadata)


def fitted(
    key: str, *, optional: bool = False, by_row: bool = False, init: Literal[False] = False, **options: Any
) -> Any:
    """Declares an attribute that a fit sets, unless it is `optional`. `options` are those of `stored`.

    One that is `by_row` is kept in pickles, but not in files.
    """
    return stored(key, init=init, metadata={"optional": optional or by_row, "by_row": by_row}, **options)


@overload
def estimator(target: str) -> Callable[[type[T]], type[T]]: ...
@overload
def estimator(target: type[T]) -> type[T]: ...
@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter, fitted))
def estimator(target: Any) -> Any:
    """Completes the constructor and docstring with what is inherited.

    A public model gives its kind in the model file, as in ``@estimator("model.lasso")``.
    """
    if isinstance(target, str):
        return lambda cls: register(_completed(cls), target)
    return _completed(target)


def _completed(cls: type[T]) -> type[T]:
    cls.__doc__ = complete_docstring(cls)
    unset = [name for name, value in vars(cls).items() if isinstance(value, Field) and not value.init]
    cls = dataclass(kw_only=True, repr=False, eq=False)(cls)
    for name in unset:
        setattr(cls, name, _Unset(name))
    for method in vars(cls).keys() & {"fit", "partial_fit"}:
        setattr(cls, method, _refusing_roles(vars(cls)[method]))
    return cls


@dataclass(frozen=True)
class _Unset:
    """A descriptor that raises the right error when a fitted attribute has not been set."""

    name: str

    def __get__(self, model: object, cls: type) -> NoReturn:
        if model is not None:
            require_fitted(model)
        raise AttributeError(f"{cls.__name__!r} object has no attribute {self.name!r}")


def require_fitted(model: object) -> None:
    if not fitted_state(model):
        raise sklearn.exceptions.NotFittedError(
            f"This {type(model).__name__} is not fitted yet. Call fit first."
        )


def has_fit_parameter(model: Any, name: str) -> bool:
    return hasattr(model, "fit") and name in inspect.signature(model.fit).parameters


def _refusing_roles(fit: Callable[..., Any]) -> Callable[..., Any]:
    """The signature stays as it is, since scikit-learn reads there which roles to route to it."""

    @functools.wraps(fit)
    def checked(model: Any, *arguments: Any, **options: Any) -> Any:
        refuse_roles(model, options.keys() & ROLES, fit.__name__)
        return fit(model, *arguments, **options)

    return checked


def check_parameters(model: Any) -> None:
    for declared in fields(model):
        if rule := declared.metadata.get("rule"):
            rule.check(declared.name, getattr(model, declared.name))
    if isinstance(getattr(model, "cv", None), Iterator):
        # An exhausted iterator could be neither used in another fit nor saved.
        model.cv = list(model.cv)
