"""Which combinations of settings are allowed. Text is read as a condition, and never run as code."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from glassfit.analysis.planning.factors import Factor, Grid, as_frame, as_table
from glassfit.arrays import AnyArray
from glassfit.messages import ParameterError, quoted, suggestion

_N_PROBES = 4_096
_LONGEST_TEXT = 2_000
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
#: As in `DataFrame.query`, these bind like words. R's spellings are taken too.
_SPELLINGS = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "~": " not ", "!": " not ", "^": "**"}


@dataclass(frozen=True, eq=False)
class Constraint:
    #: The factors that it depends on.
    names: tuple[str, ...]
    #: For a table with those columns.
    allows: Callable[[pd.DataFrame], AnyArray]
    #: The allowed combinations, if the user listed them.
    listed: pd.DataFrame | None = None


def read_constraints(allowed: Any, factors: Mapping[str, Factor]) -> list[Constraint]:
    if allowed is None:
        return []
    if isinstance(allowed, str):
        return _Condition(allowed, factors).constraints()
    if callable(allowed):
        return [_of_function(allowed, factors)]
    if isinstance(allowed, list | tuple) and all(isinstance(each, str) or callable(each) for each in allowed):
        return [constraint for each in allowed for constraint in read_constraints(each, factors)]
    table = as_frame(allowed)
    if not (names := [name for name in factors if name in table]):
        raise ParameterError("allowed", f"is a table without any of the factors {quoted(factors)}.")
    listed = as_table(map(factors.__getitem__, names), table, "allowed").drop_duplicates()
    known = pd.MultiIndex.from_frame(listed)
    return [Constraint(tuple(names), lambda runs: pd.MultiIndex.from_frame(runs[names]).isin(known), listed)]


def _of_function(function: Callable[[pd.DataFrame], Any], factors: Mapping[str, Factor]) -> Constraint:
    """The factors that matter are those whose shuffling changes an answer."""

    def allows(runs: pd.DataFrame) -> AnyArray:
        advice = "It gets a table of runs and gives True or False for each. Join conditions with & | and ~."
        try:
            answers = np.asarray(
                function(runs.assign(**{n: f.values[0] for n, f in factors.items() if n not in runs}))
            )
        except (ValueError, KeyError, AttributeError) as error:
            raise ParameterError("allowed", f"failed with {error!r}. {advice}") from error
        if answers.shape != (len(runs),) or answers.dtype != bool:
            raise ParameterError("allowed", f"gave {answers.dtype} of shape {answers.shape}. {advice}")
        return answers

    random, every = np.random.default_rng(0), list(factors.values())
    fine = pd.DataFrame({f.name: f.column(random.choice(f.settings(), _N_PROBES)) for f in every})
    probes = pd.concat([Grid.of(every, _N_PROBES).table, fine], ignore_index=True)
    answers, order = allows(probes), random.permutation(len(probes))
    names = [n for n in factors if (allows(probes.assign(**{n: probes[n].array[order]})) != answers).any()]
    return Constraint(tuple(names or factors), allows)


class _Condition:
    def __init__(self, text: str, factors: Mapping[str, Factor]) -> None:
        self._text, self._factors = text, factors
        self._in_backticks: dict[str, str] = {}

    def constraints(self) -> list[Constraint]:
        """One for each part that must hold, so that unrelated factors are not searched together."""
        if len(self._text) > _LONGEST_TEXT:
            raise ParameterError("allowed", f"is over {_LONGEST_TEXT:,} characters. Give a list, or a table.")
        source = re.sub(r"""'[^']*'|"[^"]*"|`[^`]*`|&&?|\|\|?|[~^]|!(?!=)""", self._respelt, self._text)
        try:
            tree = ast.parse(source.strip(), mode="eval").body
        except SyntaxError:
            self._refuse("is not a condition such as \"speed < 1000 or plate == 'A'\".")
        parts = tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree]
        return [Constraint(self._names(part), partial(self._allows, part)) for part in parts]

    def _respelt(self, token: re.Match[str]) -> str:
        if not token[0].startswith("`"):
            return _SPELLINGS.get(token[0], token[0])
        self._in_backticks[stand_in := f"_backticks_{token.start()}"] = token[0][1:-1]
        return stand_in

    def _names(self, part: ast.expr) -> tuple[str, ...]:
        called = {node.func for node in ast.walk(part) if isinstance(node, ast.Call)}
        nodes = (node for node in ast.walk(part) if isinstance(node, ast.Name) and node not in called)
        return tuple(self._factor(node).name for node in nodes) or self._refuse("has a part with no factor.")

    def _factor(self, node: ast.Name) -> Factor:
        if (name := self._in_backticks.get(node.id, node.id)) not in self._factors:
            hint = suggestion(name, self._factors) or " A label goes in quotes."
            self._refuse(f"names {name!r}, which is not a factor.{hint}")
        return self._factors[name]

    def _allows(self, part: ast.expr, runs: pd.DataFrame) -> AnyArray:
        try:
            with np.errstate(all="ignore"):
                answers = np.asarray(self._value(part, runs))
        except (TypeError, RecursionError):
            self._refuse("computes with labels, or is nested too deeply.")
        return answers if answers.dtype == bool else self._refuse("must be true or false for each run.")

    def _value(self, node: ast.expr, runs: pd.DataFrame) -> Any:
        value = partial(self._value, runs=runs)
        match node:
            case ast.Name():
                factor = self._factor(node)
                return runs[factor.name].to_numpy(None if factor.has_labels else np.float64)
            case ast.Constant(bool() | str() as label):
                return label
            case ast.Constant(int() | float() as number):
                return np.float64(number)
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](value(operand))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](value(left), value(right))
            case ast.BoolOp(op, parts):
                return reduce(_ARITHMETIC[type(op)], map(value, parts))
            case ast.Call(ast.Name("abs"), [argument], []):
                return np.abs(value(argument))
            case ast.Compare(left, [ast.In() | ast.NotIn() as op], [ast.List(options) | ast.Tuple(options)]):
                found = [self._compare(left, ast.Eq(), option, runs) for option in options]
                return np.any([np.zeros(len(runs), bool), *found], axis=0) == isinstance(op, ast.In)
            case ast.Compare(left, ops, rights) if all(type(op) in _COMPARISONS for op in ops):
                steps = zip([left, *rights], ops, rights, strict=False)
                return reduce(np.logical_and, (self._compare(*step, runs) for step in steps))
        return self._refuse(
            f"cannot use {ast.unparse(node)}. It takes arithmetic, comparisons, in, and, or and not."
        )

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr, runs: pd.DataFrame) -> Any:
        for name, label in ((left, right), (right, left)):
            if isinstance(name, ast.Name) and isinstance(label, ast.Constant):
                labels = (factor := self._factor(name)).values.tolist()
                if (factor.has_labels or isinstance(label.value, str)) and label.value not in labels:
                    self._refuse(f"compares {factor.name!r} with {label.value!r}, but it is {factor}.")
        first, second = self._value(left, runs), self._value(right, runs)
        if np.asarray(first).dtype.kind == np.asarray(second).dtype.kind == "f":
            # So that 0.1 + 0.2 is on the boundary 0.3.
            first = np.where(np.isclose(first, second, rtol=1e-12, atol=0), second, first)
        return _COMPARISONS[type(op)](first, second)

    def _refuse(self, problem: str) -> NoReturn:
        raise ParameterError("allowed", f"{self._text!r} {problem}")
