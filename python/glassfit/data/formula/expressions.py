"""Arithmetic on columns, from a closed list of operations."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data.containers import describe_row
from glassfit.messages import counted, joined, written
from glassfit.sections import section, stored

T = TypeVar("T")

#: The functions of one argument, by their names in a formula.
FUNCTIONS: dict[str, np.ufunc] = {
    name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs")
}
COMPARISONS: dict[str, np.ufunc] = {
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
} | COMPARISONS
_OPERATIONS = FUNCTIONS | OPERATORS

_NEEDS = dict.fromkeys(("log", "log2", "log10"), "A logarithm needs a number above 0.") | {
    "log1p": "log1p needs a number above −1.",
    "sqrt": "A square root needs a number that is not negative.",
    "/": "It divides by 0, or overflows.",
    "^": "The power is undefined, or overflows.",
}


@section("formula.column", eq=True)
class Column:
    name: str = stored("name")


@section("formula.expression", eq=True)
class Expression:
    """A tree, with each operation after its operands, so that neither reading nor saving it recurses."""

    steps: tuple[Column | float | str, ...] = stored("steps", check=lambda own: own.is_well_formed)

    @property
    def is_well_formed(self) -> bool:
        if not all(step in _OPERATIONS for step in self.steps if isinstance(step, str)):
            return False
        heights = np.cumsum([1 - _OPERATIONS[s].nin if isinstance(s, str) else 1 for s in self.steps])
        return bool(len(heights) and heights.min() == 1 == heights[-1])

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step.name for step in self.steps if isinstance(step, Column)))

    @property
    def is_column(self) -> bool:
        return len(self.steps) == 1 and bool(self.columns)

    def fold(self, column: Callable[[str], T], number: Callable[[float], T], apply: Callable[..., T]) -> T:
        """The value in any arithmetic, where ``apply(operation, *operands)`` takes one step."""
        stack: list[T] = []
        for step in self.steps:
            if isinstance(step, str):
                n_operands = _OPERATIONS[step].nin
                stack[-n_operands:] = [apply(step, *stack[-n_operands:])]
            else:
                stack.append(column(step.name) if isinstance(step, Column) else number(step))
        return stack[0]

    def values(self, column: Callable[[str], FloatArray]) -> FloatArray:
        """NaN where a cell is missing, or a step has no finite result."""

        def apply(operation: str, *operands: Any) -> Any:
            result = _computed(operation, operands)
            return result if np.isfinite(result).all() else np.where(np.isfinite(result), result, np.nan)

        values: FloatArray = self.fold(column, np.float64, apply)  # type: ignore[arg-type]
        return values

    def checked_values(
        self, column: Callable[[str], FloatArray], name: str, index: pd.Index | None
    ) -> FloatArray:
        """NaN only where a cell is missing. An error names the expression, and a row by `index`."""

        def apply(operation: str, *operands: Any) -> Any:
            result = _computed(operation, operands)
            if np.isfinite(result).all():
                return result
            bad = ~(np.isfinite(result) | _any_missing(operands))
            if (bad := np.broadcast_to(bad, len(column(self.columns[0])))).any():
                row = int(bad.argmax())
                cells = joined(f"{each} is {written(float(column(each)[row]))}" for each in self.columns)
                raise ValueError(
                    f"{name} cannot be computed in {counted(bad.sum(), 'row')}, first in "
                    f"{describe_row(row, index)}, where {cells}. {_NEEDS.get(operation, 'It overflows.')}"
                )
            return result

        values: FloatArray = self.fold(column, np.float64, apply)  # type: ignore[arg-type]
        return values


def _any_missing(operands: tuple[Any, ...]) -> Any:
    return np.isnan(operands[0]) | np.isnan(operands[-1])


def _computed(operation: str, operands: tuple[Any, ...]) -> Any:
    with np.errstate(all="ignore"):
        result = _OPERATIONS[operation](*operands)
    # These would turn a missing value into a number.
    forgets = operation in COMPARISONS or (operation == "^" and (np.ndim(operands[1]) or not operands[1]))
    return np.where(_any_missing(operands), np.nan, result) if forgets else result
