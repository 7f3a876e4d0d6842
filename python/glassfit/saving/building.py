"""Builds objects from sections, and checks each field against its declaration."""

import copy
import reprlib
from collections.abc import Iterator
from dataclasses import MISSING, Field
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray
from glassfit.saving.values import Section
from glassfit.sections import KINDS, class_of, parameter_fields, state_fields

_CELLS: dict[Any, type] = {
    FloatArray: np.float64,
    IntArray: np.intp,
    RowArray: np.uint32,
    AnyArray: np.generic,
}


def build(section: Section) -> Any:
    """The sections inside it are built already. A model without state is one that is not fitted."""
    cls: Any = section.kind if isinstance(section.kind, type) else class_of(section.kind)
    if cls is None:
        raise ValueError(f"it holds the unknown kind {reprlib.repr(section.kind)}")
    built, parameters = object.__new__(cls), parameter_fields(cls)
    vars(built).update(_attributes(section.kind, parameters, section.parameters))
    if section.state or not parameters:
        vars(built).update(_attributes(section.kind, state_fields(cls), section.state))
    return built


def _attributes(kind: Any, declared: dict[str, Field[Any]], values: dict[str, Any]) -> Iterator[Any]:
    for key in values.keys() - declared.keys():
        raise ValueError(f"{kind} has no field {reprlib.repr(key)}")
    for key, field in declared.items():
        if isinstance(value := values.get(key, MISSING), bytes):
            core_class: Any = (get_args(field.type) or [field.type])[0]
            yield field.name, core_class.from_bytes(value)
        elif key in values:
            yield field.name, value
        elif field.metadata["absent"] is not MISSING:
            yield field.name, copy.deepcopy(field.metadata["absent"])
        elif not field.metadata.get("optional"):
            raise ValueError(f"{kind} lacks {key}")


def build_checked(section: Section) -> Any:
    built = build(section)
    for key, field, value in _held(built):
        rule = field.metadata.get("rule")
        if not (rule.allows(value) if rule else _conforms(value, field.type)):
            raise ValueError(f"{key} of {section.kind} cannot be {reprlib.repr(value)}")
    if section.state:
        _check_shapes(built, dict(getattr(built, "_axis_lengths", {})))
    for key, field, _ in _held(built):
        if (check := field.metadata.get("check")) and not check(built):
            raise ValueError(f"{key} of {section.kind} does not agree with the rest of the model")
    return built


def _held(whole: Any) -> list[tuple[str, Field[Any], Any]]:
    held, cls = vars(whole), whole.__class__
    pairs = [*parameter_fields(cls).items(), *state_fields(cls).items()]
    return [(key, field, held[field.name]) for key, field in pairs if field.name in held]


def _check_shapes(whole: Any, lengths: dict[str, int]) -> None:
    """`lengths` gains each axis as it is first met. A model inside another has axes of its own."""
    for key, field, value in _held(whole):
        if value is not None and (axes := field.metadata.get("shape")) and not _fits(value, axes, lengths):
            raise ValueError(f"{key} of {KINDS[type(whole)]} does not have the shape ({axes})")
        if type(value) in KINDS and not (parameter_fields(value.__class__) or field.metadata.get("own_axes")):
            _check_shapes(value, lengths)


def _fits(value: Any, axes: str, lengths: dict[str, int]) -> bool:
    is_sized = isinstance(value, list | tuple | pd.DataFrame)
    shape = (value,) if isinstance(value, int) else (len(value),) if is_sized else np.shape(value)
    if len(shape) != len(axes.split()):
        return False
    for axis, length in zip(axes.split(), shape, strict=True):
        name, _, added = axis.partition("+")
        length -= int(added or 0)
        if name != "_" and length != (int(name) if name.isdigit() else lengths.setdefault(name, length)):
            return False
    return True


def _conforms(value: Any, annotation: Any) -> bool:
    if annotation is Any:
        return True
    if annotation in _CELLS:
        return isinstance(value, np.ndarray) and issubclass(value.dtype.type, _CELLS[annotation])
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is None:
        return isinstance(value, float | int if annotation is float else annotation)
    if origin in (Union, UnionType):
        return any(_conforms(value, choice) for choice in arguments)
    if origin is Literal:
        return any(type(value) is type(choice) and value == choice for choice in arguments)
    if not isinstance(value, origin):
        return False
    if origin is dict:
        return all(
            _conforms(key, arguments[0]) and _conforms(item, arguments[1]) for key, item in value.items()
        )
    if origin is tuple and arguments[-1] is not ...:
        return len(value) == len(arguments) and all(map(_conforms, value, arguments))
    return all(_conforms(item, arguments[0]) for item in value)
