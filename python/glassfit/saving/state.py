"""Which classes a model file may hold, and which of their attributes."""

from typing import Any, TypeVar

T = TypeVar("T")

SAVED_CLASSES: dict[str, type[Any]] = {}


def saved(cls: type[T]) -> type[T]:
    """Lets a dataclass be saved. Its name and those of its fields become part of the file format.

    Loading holds each field to its annotation, and to what `saving.sizes` says of it.
    """
    if SAVED_CLASSES.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two saved classes are named {cls.__name__}.")
    return cls


def is_saved(value: object) -> bool:
    return SAVED_CLASSES.get(type(value).__name__) is type(value)


def fitted_state(model: object) -> dict[str, Any]:
    return {
        name: value for name, value in vars(model).items() if name.endswith("_") and not name.startswith("__")
    }
