"""What a model file holds of an object: a section, with a kind and keys that outlast names in the code."""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")

CLASSES: dict[str, type[Any]] = {}
KINDS: dict[type[Any], str] = {}


def stored(
    key: str,
    *,
    shape: str | None = None,
    check: Callable[[Any], Any] | None = None,
    absent: Any = MISSING,
    own_axes: bool = False,
    **options: Any,
) -> Any:
    """Declares a field that is saved under `key`. Loading checks its annotation, `shape` and `check`.

    Parameters
    ----------
    shape : str, optional
        Names the axes of an array, the length of a list or frame, or the value of a count, as in
        ``"scores terms+1 3"``. A name has one length throughout a model, and ``_`` any. A section in a
        dict or list has names of its own.
    check : function, optional
        Given the object that has the field, whether the field agrees with the rest.
    absent : optional
        Its value where a file is older than the field.
    own_axes : bool, default False
        Whether the field is a section whose names of axes are its own.
    **options
        Those of `dataclasses.field`.
    """
    metadata = {"key": key, "shape": shape, "check": check, "absent": absent, "own_axes": own_axes}
    return field(metadata=metadata | options.pop("metadata", {}), **options)


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(stored,))
def section(kind: str | None, *, eq: bool = False) -> Callable[[type[T]], type[T]]:
    """Makes a frozen dataclass that can be saved. All its fields are `stored`. A base class has no kind."""

    def declare(cls: Any) -> Any:
        cls = dataclass(frozen=True, eq=eq)(cls)
        if unstored := parameter_fields(cls):
            raise TypeError(f"{cls.__name__} must declare {', '.join(unstored)} with stored().")
        return cls if kind is None else register(cls, kind)

    return declare


def register(cls: type[T], kind: str) -> type[T]:
    if CLASSES.setdefault(kind, cls).__module__ != cls.__module__:
        raise TypeError(f"Two classes have the kind {kind!r}.")
    KINDS[cls] = kind
    return cls


def class_of(kind: str) -> type[Any] | None:
    """A class is registered when it is imported, and the package imports its exports only on demand."""
    for _ in () if kind in CLASSES else _import_in_turn():
        if kind in CLASSES:
            break
    return CLASSES.get(kind)


def _import_in_turn() -> Iterator[object]:
    """The families of models go first, since some other exports are slow to import."""
    for family in pkgutil.iter_modules(import_module("glassfit.models").__path__):
        yield import_module(f"glassfit.models.{family.name}")
    package = import_module("glassfit")
    yield from (getattr(package, name) for name in package.__all__)


@cache
def parameter_fields(cls: Any) -> dict[str, Field[Any]]:
    """The fields of the parameters by name. A name is public and stable, so it is also the key."""
    return {each.name: each for each in fields(cls) if "key" not in each.metadata}


@cache
def state_fields(cls: Any) -> dict[str, Field[Any]]:
    """The fields of the fitted state, by their key in a file."""
    return {each.metadata["key"]: each for each in fields(cls) if "key" in each.metadata}


def fitted_state(model: object) -> dict[str, Any]:
    return {
        name: value for name, value in vars(model).items() if name.endswith("_") and not name.startswith("__")
    }


def is_fitted_model(value: object) -> bool:
    return type(value) in KINDS and bool(fitted_state(value))
