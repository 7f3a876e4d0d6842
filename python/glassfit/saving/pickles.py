"""Pickles hold the model format, so that they outlast releases as files do."""

from functools import cached_property
from typing import Any

from glassfit.saving.building import build
from glassfit.saving.container import pack, unpack


def unpickle(content: bytes, foreign: list[Any]) -> Any:
    """Pickles name this function, so it never moves. They can run any code, so nothing is checked."""
    return unpack(content, "The pickled model", build, foreign)


class PickledInFormat:
    def __reduce__(self) -> tuple[Any, ...]:
        foreign: list[Any] = []
        cls: Any = type(self)
        # Those of a user's subclass, and those that scikit-learn sets.
        undeclared = {
            name: value
            for name, value in vars(self).items()
            if name not in cls.__dataclass_fields__
            and not isinstance(getattr(cls, name, None), cached_property)
        }
        return unpickle, (pack(self, foreign), foreign), undeclared or None
