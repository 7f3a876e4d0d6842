"""A formula's terms, expanded and ordered as R does it."""

import math
import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from glassfit.data.formula.factors import Factor, column_factor, read_factor, whole_number
from glassfit.data.formula.syntax import MOST_DEPTH, Node, syntax_tree

MOST_TERMS = 5_000


@dataclass(frozen=True, eq=False)
class Formula:
    target: Factor | None
    #: By number of factors, and then as written. The factors of each are in the order of first mention.
    terms: tuple[tuple[Factor, ...], ...]
    has_intercept: bool
    offsets: tuple[Factor, ...] = ()
    bars: tuple["Bar", ...] = ()
    #: The bare uses of columns that also appear inside C().
    also_bare: tuple[Factor, ...] = ()

    def __str__(self) -> str:
        """With its terms written out, and without bars."""
        terms = [":".join(map(str, term)) for term in (*self.terms, *zip(self.offsets))]
        right = " + ".join(terms or ["1"] if self.has_intercept else ["0", *terms])
        return f"{self.target} ~ {right}" if self.target else f"~ {right}"

    def check_supported(self, name: str, *, takes_bars: bool = False, takes_offset: bool = False) -> None:
        if self.bars and not takes_bars:
            self.bars[0].node.refuse(f"has a term with a bar, which is for MixedRegression, not for {name}.")
        if self.offsets and not takes_offset:
            self.offsets[0].node.refuse(f"has an offset, which {name} does not take.")

    @property
    def factors(self) -> list[Factor]:
        """The distinct factors of all terms."""
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def labelled(self) -> set[str]:
        """The columns inside C()."""
        return {factor.name for factor in self.factors if factor.function == "C"}

    @property
    def columns(self) -> list[str]:
        """All the columns that the right side reads."""
        own = [name for factor in (*self.factors, *self.offsets) for name in factor.columns]
        return list(dict.fromkeys(own + [n for bar in self.bars for n in (*bar.effects.columns, *bar.group)]))


@dataclass(frozen=True, eq=False)
class Bar:
    """``(effects | group)``: effects that vary from one combination of the group's labels to the next."""

    effects: Formula
    group: tuple[str, ...]
    is_correlated: bool
    node: Node

    @property
    def name(self) -> str:
        return ":".join(self.group)


def parse(text: str, columns: Sequence[str] | None = None, reserved: Collection[object] = ()) -> Formula:
    """The right side may name only the `columns`. A dot stands for those that are not `reserved`."""
    target, right = left_side(text), _sides(text)[1]
    taken = {*reserved, *(target.columns if target else ()), *_group_names(right)}
    known = None if columns is None else dict.fromkeys(columns)
    others = None if columns is None else [name for name in columns if name not in taken]
    formula = _Expansion(known, others).formula(right, target)
    for factor in (*formula.factors, *formula.offsets) if target else ():
        if target and len(target.columns) == 1 and target.columns[0] in factor.columns:
            factor.node.refuse(f"has {target.columns[0]!r} on both sides, to predict it from itself.")
    return formula


def left_side(text: str) -> Factor | None:
    if (node := _sides(text)[0]) is None:
        return None
    if (target := read_factor(node, None)).function not in ("", "C"):
        node.refuse(f"cannot have {target.function}() on its left side.")
    return target


def named_columns(text: str | None) -> set[str]:
    """All names on the right side."""
    return set(_names(_sides(text)[1])) if isinstance(text, str) else set()


def _names(node: Node) -> Iterator[str]:
    if node.kind == "name":
        yield node.value
    for operand in node.operands[node.is_chain("=") :]:
        yield from _names(operand)


def _sides(text: str) -> tuple[Node | None, Node]:
    tree = syntax_tree(text)
    if tree.kind == "~":
        return None, tree.operands[0]
    if not tree.is_chain("~"):
        return None, tree
    if len(tree.operands) > 2:
        tree.operators[1].refuse("has more than one '~'.")
    return tree.operands[0], tree.operands[1]


def _group_names(node: Node) -> Iterator[str]:
    for k, operand in enumerate(node.operands):
        yield from _names(operand) if k and node.is_chain("|", "||") else _group_names(operand)


class _Expansion:
    """A term is a set of factors, held as the bits of a number."""

    def __init__(self, columns: Collection[str] | None, others: list[str] | None) -> None:
        self._columns, self._others = columns, others
        self._bits: dict[Factor, int] = {}
        self._factors: dict[Factor, Factor] = {}
        self._bare: list[Factor] = []
        self._has_intercept = True
        self._offsets: dict[Factor, None] = {}
        self._bars: list[Bar] = []

    def formula(self, node: Node, target: Factor | None = None) -> Formula:
        self._most_terms(node)
        found, factors, terms = self._terms(node, True, True), list(self._factors.values()), []
        for bits in sorted(found, key=int.bit_count):
            if bits.bit_count() > MOST_DEPTH:
                node.refuse(f"has an interaction of {bits.bit_count()} factors; the limit is {MOST_DEPTH}.")
            terms.append(tuple(factors[k] for k in _places(bits)))
        bare = tuple(factor for factor in self._bare if self._factors[factor].function == "C")
        return Formula(
            target, tuple(terms), self._has_intercept, tuple(self._offsets), tuple(self._bars), bare
        )

    def _most_terms(self, node: Node) -> int:
        """An upper bound on the number of terms, found without expanding them. Too many are refused."""
        if node.kind == "dot":
            count = len(self._others or ())
        elif node.kind == "number":
            count = 0
        elif node.kind == "-" or (node.kind == "call" and not node.value):
            count = self._most_terms(node.operands[0])
        elif node.is_chain("^"):
            n, power = self._most_terms(node.operands[0]), whole_number(node.operands[1], MOST_TERMS)
            count = sum(math.comb(n, k) for k in range(1, min(power, MOST_DEPTH) + 1))
        elif node.kind == "chain":
            count = self._most_terms(node.operands[0])
            for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
                more = self._most_terms(operand)
                products = count * more * (symbol.value in ("*", ":", "|", "||"))
                count = max(count, more, products) if symbol.value == ":" else count + more + products
                if count > MOST_TERMS:
                    break
        else:
            count = 1
        if count > MOST_TERMS:
            node.refuse(f"expands to too many terms; the limit is {MOST_TERMS:,}.")
        return count

    def _terms(self, node: Node, adds: bool, stands_alone: bool) -> list[int]:
        """`adds` is false after a minus, and `stands_alone` inside a product."""
        if node.kind == "number" and float(node.value) in (0, 1):
            self._has_intercept = adds == bool(float(node.value))
            return []
        if node.kind in ("number", "text"):
            node.refuse(f"has {node.text} as a term. Arithmetic goes inside I(), and odd names in backticks.")
        if node.kind == "dot":
            if self._others is None:
                node.refuse("has a '.', which needs a table's columns.")
            return [self._bit(column_factor(name, node), False) for name in self._others]
        if node.kind == "-":
            self._terms(node.operands[0], not adds, False)
            return []
        if node.kind == "call" and not node.value:
            inner = node.operands[0]
            if not inner.is_chain("|", "||"):
                return self._terms(inner, adds, stands_alone)
            self._add_bars(inner, adds and stands_alone)
            return []
        if node.kind == "chain":
            return self._chain(node, adds, stands_alone)
        if (factor := read_factor(node, self._columns)).function != "offset":
            return [self._bit(factor, adds)]
        if not (adds and stands_alone):
            node.refuse("can only add an offset, as in y ~ x + offset(z).")
        self._offsets[factor] = None
        return []

    def _bit(self, factor: Factor, is_named: bool) -> int:
        """A column inside C() is the same factor as the bare column."""
        key = Factor(factor.expression, node=factor.node) if factor.function == "C" else factor
        self._factors.setdefault(key, factor)
        if is_named:
            self._bare += [factor] * (key is factor)
            known = self._factors[key]
            if (
                known.function == "C" == factor.function
                and known.options
                and factor.options not in ((), known.options)
            ):
                factor.node.refuse(f"gives {factor.name!r} two reference labels.")
            if factor.function == "C" and not known.options:
                self._factors[key] = factor
        return self._bits.setdefault(key, 1 << len(self._bits))

    def _chain(self, node: Node, adds: bool, stands_alone: bool) -> list[int]:
        is_sum = node.is_chain("+", "-")
        if not is_sum and len(node.operands) > MOST_DEPTH:
            node.refuse(f"has an interaction of {len(node.operands):,} factors; the limit is {MOST_DEPTH}.")
        terms = dict.fromkeys(self._terms(node.operands[0], adds, stands_alone and is_sum))
        for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
            if symbol.value == "^":
                terms = _power(list(terms), whole_number(operand, MOST_TERMS))
                continue
            right = self._terms(operand, adds != (symbol.value == "-"), stands_alone and is_sum)
            if not (is_sum or (terms and right)) and "number" in (operand.kind, node.operands[0].kind):
                symbol.refuse(f"has a number beside {symbol.text!r}. Arithmetic goes inside I().")
            match symbol.value:
                case "+":
                    terms |= dict.fromkeys(right)
                case "-":
                    for term in right:
                        terms.pop(term, None)
                case "*":
                    terms |= dict.fromkeys(right) | _products(terms, right)
                case ":":
                    terms = _products(terms, right)
                case "/":
                    terms |= _products([reduce(operator.or_, terms, 0)], right)
                case "%in%":
                    terms = _products(terms, [reduce(operator.or_, right, 0)])
                case "|" | "||":
                    symbol.refuse("needs brackets round a term with a bar, as in (1 | unit).")
                case "=" | ",":
                    symbol.refuse(f"cannot have {symbol.text!r} here. Write it like y ~ a + b.")
                case "~":
                    symbol.refuse("can have one '~', outside all brackets.")
                case _:
                    symbol.refuse("needs I() round a comparison, as in I(x > 0).")
        return list(terms)

    def _add_bars(self, node: Node, is_added: bool) -> None:
        if not is_added or len(node.operands) > 2:
            node.refuse("can only add a term with one bar, as in y ~ x + (1 | unit).")
        effects, groups = (_Expansion(self._columns, None).formula(side) for side in node.operands)
        if effects.bars or effects.offsets or not (effects.terms or effects.has_intercept):
            node.operands[0].refuse("needs plain terms before a bar, as in (1 + x | unit).")
        are_columns = all(each.expression.is_column and each.function in ("", "C") for each in groups.factors)
        if groups.bars or groups.offsets or not (groups.terms and are_columns):
            node.operands[1].refuse("needs columns after a bar, as in (1 | unit), (1 | a/b) or (1 | a:b).")
        is_correlated = node.operators[0].value == "|"
        self._bars += [
            Bar(effects, tuple(f.name for f in term), is_correlated, node) for term in groups.terms
        ]


def _products(left: Iterable[int], right: Sequence[int]) -> dict[int, None]:
    return dict.fromkeys(first | second for first in left for second in right)


def _power(base: list[int], power: int) -> dict[int, None]:
    terms = dict.fromkeys(base)
    for _ in range(min(power, len(base)) - 1):
        terms = _products(base, list(terms))
    return terms


def _places(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
