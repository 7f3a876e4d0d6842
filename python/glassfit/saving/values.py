"""Values as JSON and binary blocks, and back. What is built is never much larger than what was read."""

import datetime
import inspect
import math
import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import NoneType
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray
from glassfit.deferred import sklearn
from glassfit.sections import KINDS, parameter_fields, state_fields

#: The deepest nesting of JSON lists and objects. A model inside another takes about ten levels.
MOST_DEPTH = 100
#: So that every whole number converts to a float.
MOST_BITS = 1023
_MOST_AXES = 8
_MOST_TIME_LETTERS = 64
_CELL_TYPE = re.compile(r"\|[biu]1|<[iuf][248]|<[Mm]8\[([YMWDhms]|[mun]s)\]")


@dataclass
class Section:
    """An object as plain values, by key. Only a model has `parameters`."""

    #: Text; in a pickle, a user's own subclass stands for itself.
    kind: Any
    state: dict[str, Any]
    parameters: dict[str, Any] = field(default_factory=dict)


def map_sections(change: Callable[[Section], Any], value: Any) -> Any:
    """`value` with each section in it changed, the innermost first."""
    if isinstance(value, Section):
        return change(Section(value.kind, *map_sections(change, [value.state, value.parameters])))
    if type(value) is dict:
        return {key: map_sections(change, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map_sections(change, item) for item in value)
    return value


def _splitter_class(name: str) -> Any:
    cls = vars(sklearn.model_selection).get(name)
    return cls if isinstance(cls, type) and hasattr(cls, "get_n_splits") else None


def _splitter_arguments(splitter: Any) -> dict[str, Any]:
    # A repeated splitter keeps `n_splits` in `cvargs`.
    held = vars(splitter) | getattr(splitter, "cvargs", {})
    return {name: held[name] for name in inspect.signature(type(splitter)).parameters}


class Encoder:
    """Apart from a section, every JSON object that it writes has one key, which says what the value is."""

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
            case _ if type(value) in KINDS:
                return self.section(value)
            case _ if type(value).__module__ == "glassfit._core" and hasattr(value, "from_bytes"):
                return {"block": self._block(value.to_bytes())}
            case _ if hasattr(value, "get_n_splits") and _splitter_class(name) is type(value):
                pairs = [list(pair) for pair in _splitter_arguments(value).items()]
                return {"splitter": self.encode([name, pairs], place)}
        return self._as_foreign(value, place)

    def section(self, whole: Any) -> dict[str, Any]:
        """In a file, the attributes that the object's `_in_file` gives take the place of its own."""
        cls, held = whole.__class__, vars(whole)
        if self._foreign is None:
            by_row = {each.name for each in state_fields(cls).values() if each.metadata.get("by_row")}
            changed = whole._in_file() if hasattr(whole, "_in_file") else {}
            held = {name: value for name, value in (held | changed).items() if name not in by_row}
        state = {key: each.name for key, each in state_fields(cls).items() if each.name in held}
        return {
            "kind": KINDS.get(cls) or self._as_foreign(cls, "the model"),
            "state": {key: self.encode(held[name], name) for key, name in state.items()},
            "parameters": {
                key: self._parameter(held[key], key) for key in parameter_fields(cls) if key in held
            },
        }

    def _parameter(self, value: Any, name: str) -> Any:
        """A pickle gives back the very type that the user passed."""
        is_plain = self._foreign is None or type(value) in (NoneType, bool, int, float, str)
        return self.encode(value, name) if is_plain else self._as_foreign(value, name)

    def _as_foreign(self, value: Any, place: str) -> dict[str, int]:
        if self._foreign is None:
            raise TypeError(
                f"Cannot save {place}: it holds a {type(value).__module__}.{type(value).__name__}, which is "
                "not glassfit's own. Replace it with a plain value, or use pickle."
            )
        self._foreign.append(value)
        return {"foreign": len(self._foreign) - 1}

    def _block(self, content: bytes) -> int:
        self.blocks.append(content)
        return len(self.blocks) - 1


class Decoder:
    def __init__(self, blocks: Sequence[memoryview], foreign: Sequence[Any] = ()) -> None:
        #: Each is taken out as it is used, so none can be copied twice.
        self._blocks = dict(enumerate(blocks))
        self._n_bytes = sum(map(len, blocks))
        self._foreign = foreign

    def decode(self, node: Any, depth: int = 0) -> Any:
        match node:
            case None | bool() | float() | str():
                return node
            case int() if node.bit_length() <= MOST_BITS:
                return node
            case list() | dict() if depth >= MOST_DEPTH:
                raise ValueError(f"its values are nested more than {MOST_DEPTH} deep")
            case list():
                return [self.decode(item, depth + 1) for item in node]
            case {"kind": kind, "state": dict(state), "parameters": dict(parameters)}:
                parts = (
                    {key: self.decode(part[key], depth + 2) for key in part} for part in (state, parameters)
                )
                return Section(self.decode(kind, depth + 1), *parts)
            case dict() if len(node) == 1:
                [(kind, parts)] = node.items()
                return self._assemble(kind, self.decode(parts, depth + 1))
        raise ValueError(f"it holds something unknown: {reprlib.repr(node)}")

    def _assemble(self, kind: str, parts: Any) -> Any:
        match kind, parts:
            case "object", [str(name), list(arguments), list(state)]:  # Format 1's section.
                return Section(name, dict(state), dict(arguments))
            case "array", [str(cell_type), list(shape), int(block)] if _CELL_TYPE.fullmatch(cell_type):
                stored = np.frombuffer(self._take(block), cell_type)
                return self._shaped(stored.astype(stored.dtype.newbyteorder("=")), shape)
            case "objects", [list(shape), list(items)]:
                return self._shaped(np.fromiter(items, object, len(items)), shape)
            case ("block", int(block)) | ("core", [str(), int(block)]):  # Format 1 named the class too.
                return bytes(self._take(block))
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
        # The file's size does not bound the other axes of an empty array.
        if math.prod(filter(None, shape)) > max(len(cells), self._n_bytes, 1):
            raise ValueError(f"an empty array has the shape {shape}")
        return cells.reshape(shape)


def _are_tuples(labels: AnyArray, length: int) -> bool:
    return all(isinstance(label, tuple) and len(label) == length for label in labels)
