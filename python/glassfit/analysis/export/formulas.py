"""A formula's columns and terms in SQL."""

import math
from collections.abc import Sequence

import numpy as np

from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import case, total
from glassfit.arrays import FloatArray
from glassfit.base.predictors import LinearPredictor
from glassfit.base.predictors.formula_terms import WeightedTerm, weighted_terms
from glassfit.data.formula.bases import Basis
from glassfit.data.formula.derivation import LabelFactor, NumberFactor
from glassfit.data.formula.expressions import COMPARISONS, Expression
from glassfit.data.formula.schema import DerivedSchema

_BASES = {"log2": 2, "log10": 10}
_SYMBOLS = {"==": "=", "!=": "<>"}


class DerivedColumns(Columns):
    """`averages_new_labels` says whether a new label counts as an average one, or as missing."""

    def __init__(self, schema: DerivedSchema, source: Columns, *, averages_new_labels: bool) -> None:
        self.schema, self.dialect, self._checks = schema, source.dialect, source._checks
        self._values, self._averages_new_labels = {}, averages_new_labels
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
            total(
                [self._source.has_label(j, [by[k]]) for j, by, k in zip(places, own, cell, strict=True)],
                "AND",
            )
            for cell in cells
        ]
        return total(tests or ["1 = 0"], "OR")

    def is_missing(self, position: int) -> str:
        names = self._derivation.columns_of(self._term(position))
        return " OR ".join(self._source.is_missing(self._derivation.positions[name]) for name in names)

    def offsets(self) -> list[str]:
        return [self._expression(offset.expression) for offset in self._derivation.offsets]

    def linear_scores(self, predictor: LinearPredictor) -> list[str]:
        literal, scores = self.dialect.literal, []
        terms = [term for term, _ in weighted_terms(predictor, self._derivation)]
        for k, intercept in enumerate(predictor.intercepts):
            parts = [literal(intercept)]
            for term in (term for term in terms if term.weights[..., k].any() or term.filled[k]):
                own = self._sum(term.factors, term.weights[..., k])
                fills = predictor.design.fills_missing
                parts.append(f"COALESCE({own}, {literal(term.filled[k])})" if fills else own)
            scores.append(total(parts))
        return scores

    def _read(self, position: int) -> str:
        derivation, term = self._derivation, self._term(position)
        if (plain := derivation.plain_column(term)) is not None:
            return self._source.value(plain)
        alone = WeightedTerm.of_column(derivation, position)
        return self._sum(alone.factors, alone.weights[..., 0])

    def _sum(self, factors: Sequence[LabelFactor | NumberFactor], weights: FloatArray) -> str:
        """As a `WeightedTerm` has them. NULL where a cell is missing."""
        if not factors:
            return self.dialect.literal(float(weights))
        first, *rest = factors
        if isinstance(first, LabelFactor):
            *values, average = (self._sum(rest, own) for own in weights)
            position, unknown = (
                self._derivation.positions[first.name],
                average if self._averages_new_labels else "NULL",
            )
            return self._source.by_label(position, values, missing="NULL", unknown=unknown)
        value = self._expression(first.expression)
        if first.basis is None:
            return f"({self._sum(rest, weights[0])} * {value})"
        if not rest:
            return self._curve(first.basis, weights, value)
        pairs = zip(np.eye(len(weights)), weights, strict=True)
        return total(
            [f"{self._curve(first.basis, one, value)} * {self._sum(rest, own)}" for one, own in pairs]
        )

    def _curve(self, basis: Basis, weights: FloatArray, value: str) -> str:
        literal = self.dialect.literal
        t = f"(({value} - ({literal(basis.centre)})) / {literal(basis.scale)})"
        pieces = []
        for start, (highest, *lower) in zip(basis.breaks, (basis.coefficients @ weights).T, strict=False):
            local, piece = f"({t} - ({literal(start)}))" if start else t, literal(highest)
            for coefficient in lower:
                piece = f"({piece} * {local} + {literal(coefficient)})"
            pieces.append(piece)
        ends = [f"{t} < {literal(end)}" for end in basis.breaks[1:-1]]
        return case(list(zip(ends, pieces, strict=False)), pieces[-1])

    def _expression(self, expression: Expression) -> str:
        return expression.fold(self._cell, self._number, self._apply)

    def _cell(self, name: str) -> str:
        if self._source.labels(position := self._derivation.positions[name]) is None:
            return self._source.value(position)
        flags = [self.dialect.literal(0), self.dialect.literal(1)]
        return self._source.by_label(position, flags, missing="NULL", unknown="NULL")

    def _power(self, base: str, exponent: str) -> str:
        """The value names each operand once, lest nested powers double its length at every step."""
        power = self._numbers.get(exponent)
        if power is None:
            is_whole = f"{exponent} = FLOOR({exponent})"
            self.require(f"{base} > 0 OR ({base} = 0 AND {exponent} >= 0) OR ({base} < 0 AND {is_whole})")
            return f"POWER({base}, {exponent})"
        if not power.is_integer():
            self.require(f"{base} >= 0")
            base = f"ABS({base})"
        if power < 0:
            self.require(f"{base} <> 0")
            base = f"NULLIF({base}, 0)"
        return f"POWER({base}, {exponent})"

    def _number(self, number: float) -> str:
        self._numbers[text := f"({self.dialect.literal(number)})"] = float(number)
        return text

    def _apply(self, operation: str, first: str, second: str = "") -> str:
        """A check makes the prediction NULL where the model would refuse, and no database meets an error."""
        dialect, one = self.dialect, self.dialect.literal(1)
        match operation:
            case "log" | "log2" | "log10" | "log1p":
                first = f"({one} + {first})" if operation == "log1p" else first
                self.require(f"{first} > 0")
                scale = f" / {dialect.literal(math.log(_BASES[operation]))}" if operation in _BASES else ""
                return f"(LN(NULLIF(ABS({first}), 0)){scale})"
            case "sqrt":
                self.require(f"{first} >= 0")
                return f"SQRT(ABS({first}))"
            case "exp":
                return dialect.exp(first)
            case "abs":
                return f"ABS({first})"
            case "/":
                self.require(f"{second} <> 0")
                return f"({first} / NULLIF({second}, 0))"
            case "^":
                return self._power(first, second)
            case _ if operation in COMPARISONS:
                return f"({one} * CAST(({first} {_SYMBOLS.get(operation, operation)} {second}) AS INTEGER))"
        return f"({first} {operation} {second})"
