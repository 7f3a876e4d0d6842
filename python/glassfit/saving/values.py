"""Values as JSON and binary blocks, and back. What is built is never much larger than what was read."""

import datetime
import inspect
import math
import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.saving.state import SAVED_CLASSES, fitted_state, is_saved

#: Of lists and objects in JSON. A model inside another takes about ten levels.
MOST_DEPTH = 100
#: So that every whole number converts to a float.
MOST_BITS = 1023
_MOST_AXES = 8
_MOST_TIME_LETTERS = 64
_CELL_TYPE = re.compile(r"\|[biu]1|<[iuf][248]|<[Mm]8\[([YMWDhms]|[mun]s)\]")

#: Makes an object of a saved class from its constructor's arguments and its fitted attributes.
Builder = Callable[[type[Any], dict[str, Any], dict[str, Any]], Any]


def build(cls: type[Any], arguments: dict[str, Any], state: dict[str, Any]) -> Any:
    built = cls(**arguments)
    vars(built).update(state)
    return built


def _core_model_class(name: str) -> Any:
    cls = vars(_core).get(name)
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
            case None | bool() | float() | str():
                return value
            case int() if value.bit_length() <= MOST_BITS:
                return value
            case list():
                return [self.encode(item, place) for item in value]
            case tuple() | range():
                return {"tuple": self.encode(list(value), place)}
            case set() | frozenset():
                return {"set": self.encode(sorted(value, key=repr), place)}
            case dict():
                return {"dict": [self.encode(list(pair), place) for pair in value.items()]}
            case datetime.datetime() | np.datetime64():
                return {"instant": pd.Timestamp(value).isoformat()}
            case datetime.date():
                return {"date": value.isoformat()}
            case datetime.timedelta() | np.timedelta64():
                return {"duration": str(pd.Timedelta(value))}
            case pd.Period():
                return {"period": [value.ordinal, value.freqstr]}
            case pd.Interval():
                return {"interval": self.encode([value.left, value.right, value.closed], place)}
            case np.ndarray() if value.dtype.kind in "OU":
                return {"objects": [value.shape, self.encode(value.ravel().tolist(), place)]}
            case np.ndarray() if _CELL_TYPE.fullmatch(cell_type := value.dtype.newbyteorder("<").str):
                cells = value.astype(cell_type, copy=False).tobytes()
                return {"array": [cell_type, value.shape, self._block(cells)]}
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
    def __init__(self, blocks: Sequence[memoryview], builder: Builder, foreign: Sequence[Any] = ()) -> None:
        #: Each is taken out as it is used, so none can be copied twice.
        self._blocks = dict(enumerate(blocks))
        self._n_bytes = sum(map(len, blocks))
        self._build, self._foreign = builder, foreign

    def decode(self, node: Any, depth: int = 0) -> Any:
        match node:
            case None | bool() | float() | str():
                return node
            case int() if node.bit_length() <= MOST_BITS:
                return node
            case list() | dict() if depth == MOST_DEPTH:
                raise ValueError(f"its values are nested more than {MOST_DEPTH} deep")
            case list():
                return [self.decode(item, depth + 1) for item in node]
            case dict() if len(node) == 1:
                [(kind, parts)] = node.items()
                return self._assemble(kind, self.decode(parts, depth + 1))
        raise ValueError(f"it holds something unknown: {reprlib.repr(node)}")

    def _assemble(self, kind: str, parts: Any) -> Any:
        match kind, parts:
            case "object", [str(name), list(arguments), list(state)] if name in SAVED_CLASSES:
                return self._build(SAVED_CLASSES[name], dict(arguments), dict(state))
            case "array", [str(cell_type), list(shape), int(block)] if _CELL_TYPE.fullmatch(cell_type):
                stored = np.frombuffer(self._take(block), cell_type)
                return self._shaped(stored.astype(stored.dtype.newbyteorder("=")), shape)
            case "objects", [list(shape), list(items)]:
                return self._shaped(np.fromiter(items, object, len(items)), shape)
            case "core", [str(name), int(block)] if _core_model_class(name):
                return _core_model_class(name).from_bytes(bytes(self._take(block)))
            case "float", "nan" | "inf" | "-inf":
                return float(parts)
            case "tuple", list():
                return tuple(parts)
            case "set", list():
                return set(parts)
            case "dict", list():
                return dict(parts)
            case "instant", str() if len(parts) <= _MOST_TIME_LETTERS:
                return pd.Timestamp(parts)
            case "date", str():
                return datetime.date.fromisoformat(parts)
            case "duration", str() if len(parts) <= _MOST_TIME_LETTERS:
                return pd.Timedelta(parts)
            case "period", [int(ordinal), str(frequency)] if len(frequency) <= _MOST_TIME_LETTERS:
                return pd.Period(ordinal=ordinal, freq=frequency)
            case "interval", [left, right, "left" | "right" | "both" | "neither" as closed]:
                return pd.Interval(left, right, closed)
            case "index", [np.ndarray(ndim=1) as labels, [name]]:
                return pd.Index(labels, name=name, tupleize_cols=False)
            case "index", [np.ndarray(ndim=1) as labels, list(names)] if _are_tuples(labels, len(names)):
                return pd.MultiIndex.from_tuples(labels, names=names)
            case "series", [np.ndarray(ndim=1) as values, pd.Index() as index, name]:
                return pd.Series(values, index, name=name)
            case "frame", [list(columns), pd.Index() as index, pd.Index() as labels] if all(
                isinstance(column, np.ndarray) and column.shape == index.shape for column in columns
            ):
                return pd.DataFrame(dict(enumerate(columns)), index).set_axis(labels, axis="columns")
            case "splitter", [str(name), list(arguments)] if _splitter_class(name):
                return _splitter_class(name)(**dict(arguments))
            case "foreign", int(position) if 0 <= position < len(self._foreign):
                return self._foreign[position]
        raise ValueError(f"it holds something unknown: {reprlib.repr({kind: parts})}")

    def _take(self, block: int) -> memoryview:
        if block not in self._blocks:
            raise ValueError(f"block {block} is absent or used twice")
        return self._blocks.pop(block)

    def _shaped(self, cells: AnyArray, shape: list[Any]) -> AnyArray:
        is_plain = len(shape) <= _MOST_AXES and all(type(n) is int and n >= 0 for n in shape)
        if not is_plain or math.prod(shape) != len(cells):
            raise ValueError(f"an array of {len(cells):,} cells has the shape {reprlib.repr(shape)}")
        # No cell vouches for the other axes of an empty array.
        if math.prod(filter(None, shape)) > max(len(cells), self._n_bytes, 1):
            raise ValueError(f"an empty array has the shape {shape}")
        return cells.reshape(shape)


def _are_tuples(labels: AnyArray, length: int) -> bool:
    return all(isinstance(label, tuple) and len(label) == length for label in labels)
