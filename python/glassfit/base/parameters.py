"""Parameters and fitted attributes declared once: type, default, what is allowed and how it is saved."""

from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, TypeVar, dataclass_transform, overload

from glassfit.base.docstrings import complete_docstring
from glassfit.rules import Rule
from glassfit.sections import register, stored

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
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


def check_parameters(model: Any) -> None:
    for declared in fields(model):
        if rule := declared.metadata.get("rule"):
            rule.check(declared.name, getattr(model, declared.name))
