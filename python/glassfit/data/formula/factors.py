"""What a formula multiplies together: a column, or a function of columns."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from glassfit.data.formula.expressions import FUNCTIONS, OPERATORS, Column, Expression
from glassfit.data.formula.syntax import Node
from glassfit.messages import joined, suggestion

MOST_DEGREE, MOST_SPLINE_DF, MOST_STEPS = 15, 100, 500
_AS_LABELS = ("C", "factor", "as.factor")
_KNOWN = (*FUNCTIONS, "I", "poly", "ns", "C", "offset")
_INSTEAD = {
    "cbind": " Put the successes on the left side, and give the number of trials as the role 'trials'.",
    "Surv": " Put the time on the left side, and say which rows failed by the role 'event'.",
    "Error": " For a split plot, use MixedRegression with a term such as (1 | block/plot).",
    "strata": " Give the column to CoxRegression as its parameter 'strata'.",
    "cluster": " Give the column as the role 'groups'.",
    "relevel": ' Write C(x, reference="b").',
    "bs": " ns(x, 4) is a natural spline.",
}
_TRUTHS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


@dataclass(frozen=True)
class Factor:
    expression: Expression
    #: "C", "poly", "ns" or "offset", if the expression is the first argument of one.
    function: str = ""
    #: Its other arguments.
    options: tuple[tuple[str, Any], ...] = ()
    node: Node = field(compare=False, kw_only=True)

    def __str__(self) -> str:
        """The factor in formula syntax."""
        if self.node.kind != "dot":
            return self.node.source[self.node.start : self.node.end]
        return written_name(self.columns[0])

    @property
    def name(self) -> str:
        """The factor's text in the formula, or the column's name for a plain column."""
        is_column = self.function == "C" or (self.node.kind != "call" and self.expression.is_column)
        return self.columns[0] if is_column else self.node.text

    @property
    def columns(self) -> tuple[str, ...]:
        return self.expression.columns


def written_name(column: str) -> str:
    """The column's name, in backticks if it needs them."""
    return column if column.isidentifier() else "`" + re.sub(r"([\\`])", r"\\\1", column) + "`"


def column_factor(name: str, node: Node) -> Factor:
    return Factor(Expression((Column(name),)), node=node)


def read_factor(node: Node, columns: Collection[str] | None) -> Factor:
    """Every name must be among the `columns`, if they are known."""
    function, argument = node.value if node.kind == "call" else "", node
    options: dict[str, Any] = {}
    if function in _AS_LABELS:
        function, given = "C", _arguments(node, "x", "reference")
        if (argument := given["x"]).kind != "name":
            argument.refuse("can make labels only of a column as it is.")
        options = {"reference": _label(given["reference"])} if "reference" in given else {}
    elif function == "poly":
        given = _arguments(node, "x", "degree", "raw")
        argument, degree = given["x"], whole_number(given["degree"], MOST_DEGREE) if "degree" in given else 1
        options = {"degree": degree, "is_raw": "raw" in given and _truth(given["raw"])}
    elif function == "ns":
        given = _arguments(node, "x", "df", "knots", "Boundary.knots")
        if "df" in given and "knots" in given:
            node.refuse("gives ns both df and knots. Choose one.")
        argument, df = given["x"], whole_number(given["df"], MOST_SPLINE_DF) if "df" in given else 1
        options = {"df": df} | {
            key: _numbers(given[name]) if name in given else None
            for key, name in (("knots", "knots"), ("boundary", "Boundary.knots"))
        }
    elif function == "offset":
        argument = _arguments(node, "x")["x"]
    else:
        function = ""
    expression = Expression(tuple(_steps(argument, columns)))
    if not expression.columns:
        node.refuse("has a term without a column.")
    if len(expression.steps) > MOST_STEPS:
        node.refuse(f"has an expression of {len(expression.steps):,} parts; the limit is {MOST_STEPS}.")
    return Factor(expression, function, tuple(options.items()), node=node)


def check_column(name: str, node: Node, columns: Collection[str] | None) -> None:
    if columns is not None and name not in columns:
        node.refuse(f"names {name!r}, which is not a column of X.{suggestion(name, columns)}")


def whole_number(node: Node, most: int) -> int:
    if node.kind != "number" or not 1 <= float(node.value) <= most or float(node.value) % 1:
        node.refuse(f"needs a whole number from 1 to {most:,} in place of {node.text!r}.")
    return int(float(node.value))


def _steps(node: Node, columns: Collection[str] | None) -> Iterator[Column | float | str]:
    if node.kind == "name":
        check_column(node.value, node, columns)
        yield Column(node.value)
    elif node.kind == "number" or (node.kind == "-" and node.operands[0].kind == "number"):
        yield _number(node)
    elif node.kind == "-":
        yield from (-1.0, *_steps(node.operands[0], columns), "*")
    elif node.kind == "chain":
        yield from _steps(node.operands[0], columns)
        for operator, operand in zip(node.operators, node.operands[1:], strict=True):
            if operator.value not in OPERATORS:
                operator.refuse(f"cannot use {operator.text!r} in arithmetic.")
            yield from (*_steps(operand, columns), operator.value)
    elif node.kind != "call":
        node.refuse(f"cannot compute with {node.text}. A column's name goes bare, or in backticks.")
    elif node.value in ("", "I"):
        yield from _steps(_arguments(node, "x")["x"], columns)
    elif node.value in FUNCTIONS:
        given = _arguments(node, "x", *["base"] * (node.value == "log"))
        yield from (*_steps(given["x"], columns), node.value)
        if "base" in given:
            yield from (*_steps(given["base"], columns), "log", "/")
    elif node.value in (*_KNOWN, *_AS_LABELS):
        node.refuse(f"has {node.value}() inside another function, where it cannot stand.")
    else:
        hint = _INSTEAD.get(node.value) or suggestion(node.value.rpartition(".")[2], _KNOWN)
        known = f"{', '.join(_KNOWN[:-1])} and {_KNOWN[-1]}"
        node.refuse(f"has the unknown function {node.value!r}.{hint} The functions are {known}.")


def _arguments(call: Node, *names: str) -> dict[str, Node]:
    """The arguments of a call by name. The first of `names` is required."""
    named = [each for each in call.operands if each.is_chain("=") and len(each.operands) == 2]
    given: dict[str, Node] = {}
    for key, value in (each.operands for each in named):
        name = "reference" if key.text == "ref" else key.text
        if name not in names or name in given:
            key.refuse(f"cannot give {call.value}() {name!r} here. It takes {joined(names)}, once each.")
        given[name] = value
    free = [name for name in names if name not in given]
    for each in (each for each in call.operands if each not in named):
        if not free:
            each.refuse(f"gives {call.value}() too many arguments. It takes {joined(names)}.")
        given[free.pop(0)] = each
    if names[0] not in given:
        call.refuse(f"gives {call.value}() no column.")
    return given


def _number(node: Node) -> float:
    if node.kind == "-":
        return -_number(node.operands[0])
    if node.kind != "number" or not math.isfinite(float(node.value)):
        node.refuse(f"needs a finite number in place of {node.text!r}.")
    return float(node.value)


def _numbers(node: Node) -> tuple[float, ...]:
    listed = node.operands if node.kind == "call" and node.value == "c" else (node,)
    if len(listed) > MOST_SPLINE_DF:
        node.refuse(f"lists {len(listed):,} knots; the limit is {MOST_SPLINE_DF}.")
    return tuple(sorted(map(_number, listed)))


def _truth(node: Node) -> bool:
    if node.text not in _TRUTHS:
        node.refuse(f"needs TRUE or FALSE in place of {node.text!r}.")
    return _TRUTHS[node.text]


def _label(node: Node) -> str | float:
    if node.kind == "text":
        return node.value
    if node.kind == "name" and node.value not in _TRUTHS:
        node.refuse(f'needs quotes round a label: "{node.value}".')
    return _truth(node) if node.kind == "name" else _number(node)
