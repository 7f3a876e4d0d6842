"""Parameters declared once: name, type, default and what is allowed."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal, TypeVar, dataclass_transform

from glassfit.base.docstrings import complete_docstring
from glassfit.rules import Rule
from glassfit.saving.state import saved

T = TypeVar("T")


def parameter(*, default: Any = MISSING, rule: Rule | None = None, kw_only: bool = True) -> Any:
    """Declares an argument of the constructor. Its rule is checked when a fit starts."""
    return field(default=default, kw_only=kw_only, metadata={"rule": rule})


def fitted(*, init: Literal[False] = False) -> Any:
    """Declares an attribute that a fit sets. Its name ends in an underscore, and it is saved."""
    return field(init=init)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(parameter, fitted))
def estimator(cls: type[T]) -> type[T]:
    """Completes the constructor and docstring with what is inherited, and lets the class be saved."""
    cls.__doc__ = complete_docstring(cls)
    return saved(dataclass(kw_only=True, repr=False, eq=False)(cls))


def check_parameters(model: Any) -> None:
    for declared in fields(model):
        if rule := declared.metadata.get("rule"):
            rule.check(declared.name, getattr(model, declared.name))
