"""Objects as JSON and binary blocks, and back. Only registered classes are ever built."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn import model_selection

from glassfit import _core

T = TypeVar("T")

_SAVED_CLASSES: dict[str, type] = {}
_ARRAY_KINDS = "biufMm"


def saved(cls: type[T]) -> type[T]:
    """Lets a dataclass be saved. Its name and those of its fields become part of the file format."""
    if _SAVED_CLASSES.setdefault(cls.__name__, cls).__module__ != cls.__module__:
        raise TypeError(f"Two saved classes are named {cls.__name__}.")
    return cls


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


def fitted_state(model: object) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if _is_fitted_name(name)}


def is_saved(value: object) -> bool:
    return _SAVED_CLASSES.get(type(value).__name__) is type(value)


def _core_model_class(name: str) -> Any:
    cls = getattr(_core, name, None)
    return cls if isinstance(cls, type) and hasattr(cls, "from_bytes") else None


def _splitter_class(name: str) -> Any:
    cls = vars(model_selection).get(name)
    return cls if isinstance(cls, type) and hasattr(cls, "get_n_splits") else None


def _splitter_arguments(splitter: Any) -> dict[str, Any]:
    # A repeated splitter keeps `n_splits` in `cvargs`.
    held = vars(splitter) | getattr(splitter, "cvargs", {})
    return {name: held[name] for name in inspect.signature(type(splitter)).parameters}


class Encoder:
    """Every JSON object that it writes has one key, which says what the value is."""

    def __init__(self, foreign: list[Any] | None = None) -> None:
        """Objects that the format cannot hold go to `foreign`, or are refused without it."""
        self.blocks: list[bytes] = []
        self._foreign = foreign

    def encode(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        name = type(value).__name__
        match value:
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(item, place) for item in value]
            case tuple() | range():
                return {"tuple": self.encode(list(value), place)}
            case set() | frozenset():
                return {"set": self.encode(sorted(value, key=repr), place)}
            case dict():
                return {"dict": [self.encode(list(pair), place) for pair in value.items()]}
            case np.ndarray() if value.dtype.kind in _ARRAY_KINDS:
                little = value.astype(value.dtype.newbyteorder("<"), copy=False)
                return {"array": [little.dtype.str, value.shape, self._block(little.tobytes())]}
            case np.ndarray() if value.dtype.kind in "OU":
                return {"objects": [value.shape, self.encode(value.ravel().tolist(), place)]}
            case pd.Index():
                return {"index": self.encode([value.to_numpy(), list(value.names)], place)}
            case pd.Series():
                return {"series": self.encode([value.to_numpy(), value.index, value.name], place)}
            case pd.DataFrame():
                columns = [column.to_numpy() for _, column in value.items()]
                return {"frame": self.encode([columns, value.index, value.columns], place)}
            case _ if is_saved(value):
                arguments = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
                return {"object": [name, self._named(arguments), self._named(fitted_state(value))]}
            case _ if _core_model_class(name) is type(value):
                return {"core": [name, self._block(value.to_bytes())]}
            case _ if _splitter_class(name) is type(value):
                return {"splitter": [name, self._named(_splitter_arguments(value))]}
        if self._foreign is None:
            raise TypeError(
                f"Cannot save {place}: it holds a {type(value).__module__}.{name}, which is not "
                "glassfit's own. Replace it with a plain value, or use pickle."
            )
        self._foreign.append(value)
        return {"foreign": len(self._foreign) - 1}

    def _named(self, values: dict[str, Any]) -> list[list[Any]]:
        return [[name, self.encode(value, name)] for name, value in values.items()]

    def _block(self, content: bytes) -> int:
        self.blocks.append(content)
        return len(self.blocks) - 1


class Decoder:
    def __init__(self, blocks: Sequence[memoryview], foreign: Sequence[Any] = ()) -> None:
        self._blocks, self._foreign = blocks, foreign

    def decode(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decode(item) for item in node]
            case {"float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"set": list(items)}:
                return set(self.decode(items))
            case {"dict": list(pairs)}:
                return dict(self.decode(pairs))
            case {"array": [str(dtype), list(shape), int(block)]} if np.dtype(dtype).kind in _ARRAY_KINDS:
                stored = np.frombuffer(self._blocks[block], dtype).reshape(shape)
                return stored.astype(stored.dtype.newbyteorder("="))
            case {"objects": [list(shape), list(items)]}:
                return np.fromiter(self.decode(items), object, len(items)).reshape(shape)
            case {"index": list(parts)}:
                labels, names = self.decode(parts)
                if len(names) > 1:
                    return pd.MultiIndex.from_tuples(labels, names=names)
                return pd.Index(labels, name=names[0], tupleize_cols=False)
            case {"series": list(parts)}:
                values, index, name = self.decode(parts)
                return pd.Series(values, index, name=name)
            case {"frame": list(parts)}:
                columns, index, labels = self.decode(parts)
                return pd.DataFrame(dict(enumerate(columns)), index).set_axis(labels, axis="columns")
            case {"object": [str(name), list(arguments), list(state)]} if name in _SAVED_CLASSES:
                built = _SAVED_CLASSES[name](**dict(self.decode(arguments)))
                vars(built).update((key, value) for key, value in self.decode(state) if _is_fitted_name(key))
                return built
            case {"core": [str(name), int(block)]} if _core_model_class(name):
                return _core_model_class(name).from_bytes(bytes(self._blocks[block]))
            case {"splitter": [str(name), list(arguments)]} if _splitter_class(name):
                return _splitter_class(name)(**dict(self.decode(arguments)))
            case {"foreign": int(position)}:
                return self._foreign[position]
        raise ValueError(f"it holds something unknown: {str(node)[:60]}")
