"""What a parameter allows, and the error for anything else."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from glassfit.messages import ParameterError, suggestion


@dataclass(frozen=True)
class Rule:
    """What a parameter allows. Rules combine with ``|``."""

    description: str
    allows: Callable[[Any], bool]
    words: tuple[str, ...] = ()

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description} or {other.description}",
            lambda value: self.allows(value) or other.allows(value),
            self.words + other.words,
        )

    def check(self, name: str, value: object) -> None:
        if not self.allows(value):
            hint = suggestion(value, self.words) if isinstance(value, str) else ""
            raise ParameterError(name, f"must be {self.description}, but it is {value!r}.{hint}")


def _is(value: object, kind: type) -> bool:
    # Asking an abstract class is slow beside one row's prediction.
    if type(value) in (int, float):
        return kind is Real or type(value) is int
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int, high: int = 2**31 - 1) -> Rule:
    upper = "or more" if high == 2**31 - 1 else f"to {high:,}"
    return Rule(
        f"a whole number, {low:,} {upper}", lambda value: _is(value, Integral) and low <= value <= high
    )


def real(
    low: float = -math.inf, high: float = math.inf, *, ends: Literal["[]", "(]", "[)", "()"] = "[]"
) -> Rule:
    """A finite number in a range; `ends` says which limits belong to it."""
    limits = [
        f"{'at least' if ends[0] == '[' else 'above'} {low:g}" if math.isfinite(low) else "",
        f"{'at most' if ends[1] == ']' else 'below'} {high:g}" if math.isfinite(high) else "",
    ]
    excluded = [limit for limit, end in zip((low, high), ends, strict=True) if end in "()"]
    return Rule(
        f"a number {' and '.join(filter(None, limits))}".strip(),
        lambda value: (
            _is(value, Real) and math.isfinite(value) and low <= value <= high and value not in excluded
        ),
    )


def one_of(*words: str) -> Rule:
    description = repr(words[0]) if len(words) == 1 else f"one of {', '.join(map(repr, words))}"
    return Rule(description, lambda value: isinstance(value, str) and value in words, words)


NONE = Rule("None", lambda value: value is None)
FLAG = Rule("True or False", lambda value: isinstance(value, bool | np.bool_))
WEIGHT_TYPE = one_of("auto", "precision", "frequency")
SEVERAL = Rule("a list", lambda value: isinstance(value, Iterable) and not isinstance(value, str))
BY_COLUMN = Rule("a dict by column", lambda value: isinstance(value, Mapping)) | SEVERAL
CV = whole(2) | Rule(
    "a splitter or a list of splits",
    lambda value: not isinstance(value, str) and (hasattr(value, "split") or isinstance(value, Iterable)),
)
