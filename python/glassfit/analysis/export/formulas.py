"""The columns and terms that a formula derives."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part, Shares, polynomial, total
from glassfit.arrays import FloatArray
from glassfit.base.predictors import LinearPredictor
from glassfit.base.predictors.formula_shares import coalitions
from glassfit.base.predictors.formula_terms import WeightedTerm, offset_terms, weighted_terms
from glassfit.data.formula.bases import Basis
from glassfit.data.formula.derivation import LabelFactor, NumberFactor
from glassfit.data.formula.expressions import COMPARISONS, Expression
from glassfit.data.formula.schema import DerivedSchema

_BASES = {"log2": 2, "log10": 10}


class DerivedColumns(Columns):
    """`averages_new_labels` says whether a new label counts as an average one, or as missing."""

    schema: DerivedSchema

    def __init__(self, schema: DerivedSchema, source: Columns, *, averages_new_labels: bool) -> None:
        super().__init__(schema, source.dialect, source.scope)
        self._averages_new_labels = averages_new_labels
        self._numbers: dict[str, float] = {}
        self._source, self._derivation, self._term = source, schema.derivation, schema.term

    def has_label(self, position: int, codes: Sequence[int]) -> str:
        derivation, term = self._derivation, self._term(position)
        factors = [each for each in derivation.factors_of(term) if isinstance(each, LabelFactor)]
        places = [derivation.positions[factor.name] for factor in factors]
        own = [derivation.codes(factor, False) for factor in factors]
        if len(factors) == 1:
            return self._source.has_label(places[0], own[0][list(codes)].tolist())
        cells = zip(*np.unravel_index(np.array(codes, np.intp), derivation.widths(term), "F"), strict=True)
        tests = [
            self.dialect.all_of(
                [self._source.has_label(j, [by[k]]) for j, by, k in zip(places, own, cell, strict=True)]
            )
            for cell in cells
        ]
        return self.dialect.any_of(tests)

    def is_missing(self, position: int) -> str:
        names = self._derivation.columns_of(self._term(position))
        return self.dialect.any_of([self._source.is_missing(self._derivation.positions[n]) for n in names])

    def credit(self, position: int, contribution: str) -> Shares:
        if not self._derivation.terms:
            return []
        names = self._derivation.columns_of(self._term(position))
        return [(name, f"{contribution} / {len(names)}") for name in names]

    def offset_parts(self) -> list[Part]:
        return [self._part(term, 0, fills_missing=False) for term in offset_terms(self._derivation)]

    def linear_parts(self, predictor: LinearPredictor) -> list[list[Part]]:
        design, terms = predictor.design, list(weighted_terms(predictor, self._derivation))
        scores = []
        for k, intercept in enumerate(predictor.intercepts):
            parts = [Part(self.dialect.literal(intercept))]
            for term, own in terms:
                if term.weights[..., k].any() or term.filled[k]:
                    mean = predictor.coefficients[k, own] @ design.means[own]
                    parts.append(self._part(term, k, mean, fills_missing=design.fills_missing))
            scores.append(parts)
        return scores

    def _part(self, term: WeightedTerm, k: int, mean: float | None = None, *, fills_missing: bool) -> Part:
        value = self._sum(term.factors, term.weights[..., k])
        value = f"COALESCE({value}, {self.dialect.literal(term.filled[k])})" if fills_missing else value
        if mean is not None and len(term.columns) == 1:
            return self._source.part(value, [self._derivation.positions[term.columns[0]]], mean)
        return Part(value, partial(self._shapley, term, k, value))

    def _shapley(self, term: WeightedTerm, k: int, value: str) -> Shares:
        """As `by_source` has them. A row that lacks a number gets an equal split."""
        names, literal = term.columns, self.dialect.literal

        def worth(members: Sequence[int]) -> str:
            return self.named(self._sum(term.factors, term.weights[..., k], [names[j] for j in members]))

        start = worth([])
        gains = [(f"({worth(members)} - {start})", weights) for members, weights in coalitions(len(names))]
        equal = f"({self.named(value)} - {start}) / {len(names)}"
        for j, name in enumerate(names):
            unequal = total([f"{literal(weights[j] - weights.mean())} * {gain}" for gain, weights in gains])
            yield name, f"({equal} + COALESCE({unequal}, 0))"

    def _read(self, position: int) -> str:
        derivation, term = self._derivation, self._term(position)
        if (plain := derivation.plain_column(term)) is not None:
            return self._source.value(plain)
        alone = WeightedTerm.of_column(derivation, position)
        return self.named(self._sum(alone.factors, alone.weights[..., 0]))

    def _sum(
        self,
        factors: Sequence[LabelFactor | NumberFactor],
        weights: FloatArray,
        known: Collection[str] | None = None,
    ) -> str:
        """As a `WeightedTerm` has them, and NULL where a cell is missing.

        With `known`, the other columns are at their training means, and so is a missing label.
        """
        if not factors:
            return self.dialect.literal(float(weights))
        first, *rest = factors
        inner = partial(self._sum, rest, known=known)
        is_unknown = known is not None and not set(known).intersection(first.columns)
        if isinstance(first, LabelFactor):
            if is_unknown:
                return inner(weights[-1])
            *values, average = map(inner, weights)
            return self._source.by_label(
                self._derivation.positions[first.name],
                values,
                missing="NULL" if known is None else average,
                unknown=average if self._averages_new_labels else "NULL",
            )
        if is_unknown:
            return inner(np.tensordot(first.means, weights, 1))
        if known is None or set(known).issuperset(first.columns):
            value = self._expression(first.expression)
        else:
            value = self._partly_known(first.expression, known)
        if first.basis is None:
            product = f"({inner(weights[0])} * {value})"
        elif not rest:
            product = self._curve(first.basis, weights, value)
        else:
            pairs = zip(np.eye(len(weights)), weights, strict=True)
            product = total([f"{self._curve(first.basis, one, value)} * {inner(own)}" for one, own in pairs])
        if known is None or set(known).issuperset(first.columns):
            return product
        return f"COALESCE({product}, {inner(np.tensordot(first.means, weights, 1))})"

    def _curve(self, basis: Basis, weights: FloatArray, value: str) -> str:
        literal = self.dialect.literal
        t = f"(({value} - ({literal(basis.centre)})) / {literal(basis.scale)})"
        pieces = [
            polynomial(map(literal, coefficients), f"({t} - ({literal(start)}))" if start else t)
            for start, coefficients in zip(basis.breaks, (basis.coefficients @ weights).T, strict=False)
        ]
        ends = [f"{t} < {literal(end)}" for end in basis.breaks[1:-1]]
        return self.dialect.case(list(zip(ends, pieces, strict=False)), pieces[-1])

    def _partly_known(self, expression: Expression, known: Collection[str]) -> str:
        """With the other columns at their means. Where that is undefined it is NULL, and refuses no row."""
        means, positions = self._source.schema.profile.mean, self._derivation.positions
        apart = DerivedColumns(self.schema, self._source, averages_new_labels=self._averages_new_labels)
        apart.scope = replace(self.scope, refusals={})

        def cell(name: str) -> str:
            return self._cell(name) if name in known else apart._number(means[positions[name]])

        return apart.checked(expression.fold(cell, apart._number, apart._apply))

    def _expression(self, expression: Expression) -> str:
        return expression.fold(self._cell, self._number, self._apply)

    def _cell(self, name: str) -> str:
        if self._source.labels(position := self._derivation.positions[name]) is None:
            return self._source.value(position)
        flags = [self.dialect.literal(0), self.dialect.literal(1)]
        return self._source.by_label(position, flags, missing="NULL", unknown="NULL")

    def _power(self, base: str, exponent: str) -> str:
        """The value names each operand once, lest nested powers double its length at every step."""
        power, dialect = self._numbers.get(exponent), self.dialect
        if power is None:
            self.refuse(dialect.all_of([dialect.equal(base, "0"), f"{exponent} < 0"]))
            self.refuse(dialect.all_of([f"{base} < 0", f"{exponent} > FLOOR({exponent})"]))
            return f"POWER({base}, {exponent})"
        if not power.is_integer():
            self.refuse(f"{base} < 0")
            base = f"ABS({base})"
        if power < 0:
            self.refuse(dialect.equal(base, "0"))
            base = f"NULLIF({base}, 0)"
        return f"POWER({base}, {exponent})"

    def _number(self, number: float) -> str:
        self._numbers[text := f"({self.dialect.literal(number)})"] = float(number)
        return text

    def _apply(self, operation: str, first: str, second: str = "") -> str:
        """Where the model would refuse a row, its prediction is NULL and no database meets an error."""
        dialect, one = self.dialect, self.dialect.literal(1)
        match operation:
            case "log" | "log2" | "log10" | "log1p":
                first = f"({one} + {first})" if operation == "log1p" else first
                self.refuse(f"{first} <= 0")
                scale = f" / {dialect.literal(math.log(_BASES[operation]))}" if operation in _BASES else ""
                return f"(LN(NULLIF(ABS({first}), 0)){scale})"
            case "sqrt":
                self.refuse(f"{first} < 0")
                return f"SQRT(ABS({first}))"
            case "exp":
                return dialect.exp(first)
            case "abs":
                return f"ABS({first})"
            case "/":
                self.refuse(dialect.equal(second, "0"))
                return f"({first} / NULLIF({second}, 0))"
            case "^":
                return self._power(first, second)
            case _ if operation in COMPARISONS:
                return dialect.comparison(first, operation, second)
        return f"({first} {operation} {second})"
