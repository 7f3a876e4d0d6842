"""Holding an object from a file to what its class declares: the names, types and rules of its fields."""

import reprlib
from dataclasses import Field, fields
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray

#: Fitted attributes that a fit may leave unset.
_OPTIONAL = frozenset({"feature_names_in_", "seen_", "row_blocks_", "tree_blocks_"})
_CELLS: dict[Any, type] = {
    FloatArray: np.float64,
    IntArray: np.intp,
    RowArray: np.uint32,
    AnyArray: np.generic,
}


@cache
def _fields(cls: type, init: bool) -> dict[str, Field[Any]]:
    return {field.name: field for field in fields(cls) if field.init == init}


def check_declared(cls: type, arguments: dict[str, Any], state: dict[str, Any]) -> None:
    """A model without `state` is one that is not fitted."""
    _check_fields(cls, _fields(cls, True), arguments)
    if state:
        _check_fields(cls, _fields(cls, False), state)


def _check_fields(cls: type, declared: dict[str, Field[Any]], values: dict[str, Any]) -> None:
    for name in values.keys() - declared.keys():
        raise ValueError(f"{cls.__name__} has no field {reprlib.repr(name)}")
    for name in sorted(declared.keys() - values.keys() - _OPTIONAL):
        raise ValueError(f"{cls.__name__} lacks {name}")
    for name, value in values.items():
        rule = declared[name].metadata.get("rule")
        if not (rule.allows(value) if rule else conforms(value, declared[name].type)):
            raise ValueError(f"{cls.__name__}.{name} cannot be {reprlib.repr(value)}")


def conforms(value: Any, annotation: Any) -> bool:
    if annotation is Any:
        return True
    if annotation in _CELLS:
        return isinstance(value, np.ndarray) and issubclass(value.dtype.type, _CELLS[annotation])
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        return isinstance(value, float | int if annotation is float else annotation)
    if origin in (Union, UnionType):
        return any(conforms(value, choice) for choice in arguments)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in arguments)
    if not isinstance(value, origin):
        return False
    if origin is dict:
        return all(
            conforms(key, arguments[0]) and conforms(item, arguments[1]) for key, item in value.items()
        )
    if origin is tuple and arguments[-1] is not ...:
        return len(value) == len(arguments) and all(map(conforms, value, arguments))
    return all(conforms(item, arguments[0]) for item in value)
