"""The text of a formula as a tree, by R's grammar."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NoReturn

from glassfit.messages import ParameterError

MOST_CHARACTERS, MOST_DEPTH = 100_000, 32
#: An error in a long formula shows this many characters on either side of the fault.
_CONTEXT = 40
_TOO_DEEP = f"is nested too deeply; the limit on its depth is {MOST_DEPTH}."

# formulaic's own tokenizer leaves the inside of a call to Python, whose names and powers are not R's.
_TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.]))|(?P<name>[\w.]+)"""
    r"""|(?P<quoted>`(?:[^`\\]|\\.)+`)|(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"""|(?P<symbol>\*\*|\|\||[<>=!]=|%in%|\S))"""
)
#: From the lowest precedence. Unary minus is "sign", and binds as a power does if it follows one.
_PRECEDENCE = (",", "=", "~ one-sided", "| ||", "< > <= >= == !=", "+ -", "* /", "%in%", ":", "sign")
_POWERS, _PREFIXES = ("^", "^sign"), ("one-sided", "sign", "^sign")
_INFIXES = {symbol for level in _PRECEDENCE for symbol in level.split()}.difference(_PREFIXES) | {"^"}


@dataclass(frozen=True)
class Node:
    """A part of the formula `source`, from `start` to `end`."""

    #: A leaf is a "name", "number", "text" or "dot". Others are a "call", a "chain", or a prefix operator.
    kind: str
    #: A leaf's content, or a call's function.
    value: str
    source: str = field(repr=False)
    start: int
    end: int
    operands: tuple["Node", ...] = ()
    #: The operators between a chain's operands, which apply from the left.
    operators: tuple["Node", ...] = ()

    @property
    def text(self) -> str:
        return " ".join(self.source[self.start : self.end].split())

    def is_chain(self, *symbols: str) -> bool:
        return self.kind == "chain" and all(operator.value in symbols for operator in self.operators)

    def refuse(self, problem: str) -> NoReturn:
        """Raises "formula" and `problem`, above the text with this part underlined."""
        end = min(self.end, self.start + 2 * _CONTEXT)
        first, last = max(self.start - _CONTEXT, 0), end + _CONTEXT
        before = "…" * (first > 0) + self.source[first : self.start]
        line = re.sub(r"\s", " ", before + self.source[self.start : last]) + "…" * (last < len(self.source))
        marks = " " * len(before) + "^" * max(end - self.start, 1)
        raise ParameterError("formula", f"{problem}\n    {line}\n    {marks}")


@lru_cache(maxsize=64)
def syntax_tree(source: str) -> Node:
    from formulaic.parser.algos import tokens_to_ast
    from formulaic.parser.types import Token

    if len(source) > MOST_CHARACTERS:
        raise ParameterError("formula", f"has {len(source):,} characters; the limit is {MOST_CHARACTERS:,}.")
    parts = list(_in_order(source))
    kinds = {"bracket": "context", "operator": "operator"}
    tokens = [
        Token(symbol, kind=kinds.get(role, "name"), source_start=k)
        for k, (role, symbol, _) in enumerate(parts)
    ]
    return _Converter(parts).convert(tokens_to_ast(tokens, _grammar()), 0)


def _words(source: str) -> Iterator[Node]:
    for match in _TOKEN.finditer(source.rstrip()):
        kind = str(match.lastgroup)
        value = match[kind]
        if kind in ("quoted", "text"):
            value = re.sub(r"\\([\\`'\"])", r"\1", value[1:-1])
        word = "dot" if match[kind] == "." else "name" if kind == "quoted" else kind
        yield Node(word, "^" if match[kind] == "**" else value, source, *match.span(kind))


def _in_order(source: str) -> Iterator[tuple[str, str, Node]]:
    """Each token's role, its symbol in the grammar and its place. Operands and operators must alternate.

    A call is an operator between a name and a bracket. Other brackets call the function without a name.
    """
    opened: list[Node] = []
    # By depth of brackets, the powers and signs that wait for an operand.
    waiting = [0] * (MOST_DEPTH + 2)
    last, wants_operand = Node("symbol", "", source, 0, 0), True
    for word in _words(source):
        symbol = word.value if word.kind == "symbol" else None
        if symbol in ("`", "'", '"'):
            word.refuse(f"has a {symbol} that is never closed.")
        if symbol not in (None, "(", ")", *_INFIXES):
            word.refuse(
                f"cannot hold {symbol!r}. If it is part of a column's name, put the name in backticks."
            )
        if symbol in _INFIXES:
            waiting[len(opened)] = waiting[len(opened)] + 1 if symbol == "^" or wants_operand else 0
        if symbol == "(" and (wants_operand or last.kind == "name"):
            if wants_operand:
                yield "operand", "", Node("name", "", source, word.start, word.start)
            yield from (("operator", "call", word), ("bracket", "(", word))
            opened.append(word)
            waiting[len(opened)] = 0
        elif wants_operand and symbol in ("+", "-"):
            if symbol == "-":
                yield "operator", "^sign" if last.value == "^" else "sign", word
        elif wants_operand and symbol == "~" and not last.end:
            yield "operator", "one-sided", word
        elif wants_operand and symbol is not None:
            word.refuse(f"lacks a column or a term before {word.text!r}.")
        elif not wants_operand and symbol in (None, "("):
            word.refuse(f"lacks an operator before {word.text!r}. A name with spaces goes in backticks.")
        elif symbol == ")":
            if not opened:
                word.refuse("closes a bracket that was never opened.")
            opened.pop()
            yield "bracket", ")", word
        else:
            yield "operand" if symbol is None else "operator", symbol or "", word
        if len(opened) + sum(waiting[: len(opened) + 1]) > MOST_DEPTH:
            word.refuse(_TOO_DEEP)
        last, wants_operand = word, symbol not in (None, ")")
    if wants_operand:
        last.refuse(f"ends after {last.text!r}, where a term should follow." if last.end else "is empty.")
    if opened:
        opened[-1].refuse("opens a bracket that is never closed.")


@cache
def _grammar() -> Any:
    from formulaic.parser.types import Operator, OperatorResolver

    levels = [*map(str.split, _PRECEDENCE), _POWERS, ["call"]]

    class Grammar(OperatorResolver):  # type: ignore[misc]
        @property
        def operators(self) -> list[Operator]:
            return [
                Operator(
                    symbol,
                    arity=1 if symbol in _PREFIXES else 2,
                    precedence=precedence,
                    associativity="right" if symbol in _PREFIXES + _POWERS else "left",
                    fixity="prefix" if symbol in _PREFIXES else "infix",
                )
                for precedence, level in enumerate(levels)
                for symbol in level
            ]

    return Grammar()


class _Converter:
    """Adds source positions to formulaic's tree, by visiting its tokens in the order of the text."""

    def __init__(self, parts: list[tuple[str, str, Node]]) -> None:
        self._places = (place for _, _, place in parts)

    def convert(self, tree: Any, depth: int) -> Node:
        if not hasattr(tree, "operator"):
            return next(self._places)
        # Each bracket can hold a chain of every precedence.
        if depth > 4 * MOST_DEPTH:
            next(self._places).refuse(_TOO_DEEP)
        if tree.operator.symbol in _PREFIXES:
            sign, inner = next(self._places), self.convert(tree.args[0], depth + 1)
            return Node(sign.value, "", sign.source, sign.start, inner.end, (inner,))
        if tree.operator.symbol == "call":
            name, _, _ = self.convert(tree.args[0], depth + 1), next(self._places), next(self._places)
            inner, end = self.convert(tree.args[1], depth + 1), next(self._places).end
            arguments = inner.operands if name.value and inner.is_chain(",") else (inner,)
            return Node("call", name.value, name.source, name.start, end, arguments)
        precedence, later = tree.operator.precedence, []
        while hasattr(tree, "operator") and tree.operator.precedence == precedence and len(tree.args) == 2:
            later.append(tree.args[1])
            tree = tree.args[0]
        operands, operators = [self.convert(tree, depth + 1)], []
        for operand in reversed(later):
            operators.append(next(self._places))
            operands.append(self.convert(operand, depth + 1))
        start, end = operands[0].start, operands[-1].end
        return Node("chain", "", operands[0].source, start, end, tuple(operands), tuple(operators))
