"""Interval arithmetic with slopes, on many boxes at once."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.data.formula.bases import Basis
from glassfit.data.formula.expressions import COMPARISONS, FUNCTIONS

#: By logarithm: what is added to its argument, and the natural logarithm of its base.
_LOGARITHMS = {"log": (0, 1.0), "log2": (0, np.log(2)), "log10": (0, np.log(10)), "log1p": (1, 1.0)}


@dataclass(frozen=True, eq=False)
class Interval:
    """It holds every value that is defined. Callers silence numpy's warnings."""

    low: Any
    high: Any

    @classmethod
    def at(cls, value: Any) -> Self:
        return cls(value, value)

    @classmethod
    def between(cls, first: Any, second: Any) -> Self:
        low, high = np.minimum(first, second), np.maximum(first, second)
        return cls(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))

    def __add__(self, other: "Interval") -> "Interval":
        return Interval.between(self.low + other.low, self.high + other.high)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __mul__(self, other: "Interval") -> "Interval":
        # An infinite end is only approached, so 0 times it is 0.
        ends = np.broadcast_arrays(*(a * b for a in (self.low, self.high) for b in (other.low, other.high)))
        products = np.where(np.isnan(ends), 0.0, ends)
        return Interval(products.min(axis=0), products.max(axis=0))

    def __abs__(self) -> "Interval":
        return Interval(np.maximum(np.maximum(self.low, -self.high), 0), np.maximum(-self.low, self.high))

    def at_least(self, floor: float) -> "Interval":
        return Interval(np.maximum(self.low, floor), np.maximum(self.high, floor))

    def reciprocal(self) -> "Interval":
        has_pole = (self.low < 0) & (self.high > 0)
        low = np.where(has_pole | (self.high == 0), -np.inf, np.divide(1.0, self.high))
        return Interval(low, np.where(has_pole | (self.low == 0), np.inf, np.divide(1.0, self.low)))

    def power(self, exponent: float) -> "Interval":
        if exponent < 0:
            return self.power(-exponent).reciprocal()
        base = self.at_least(0) if exponent % 1 else self if exponent % 2 else abs(self)
        return Interval.between(np.power(base.low, exponent), np.power(base.high, exponent))

    def where(self, condition: Any, other: "Interval") -> "Interval":
        return Interval(np.where(condition, self.low, other.low), np.where(condition, self.high, other.high))


ZERO, ONE, ANY = Interval.at(0.0), Interval.at(1.0), Interval(-np.inf, np.inf)


@dataclass(frozen=True, eq=False)
class Enclosure:
    """A function on boxes. Its value is boxes × 1, and its slope boxes × columns."""

    value: Interval
    #: It holds the ratio of any change of the value to that of one column, so a step makes it infinite.
    slope: Interval = ZERO

    @classmethod
    def constant(cls, value: Any) -> Self:
        return cls(Interval.at(value))

    def __add__(self, other: "Enclosure") -> "Enclosure":
        return Enclosure(self.value + other.value, self.slope + other.slope)

    def __neg__(self) -> "Enclosure":
        return Enclosure(-self.value, -self.slope)

    def __mul__(self, other: "Enclosure") -> "Enclosure":
        return Enclosure(self.value * other.value, self.slope * other.value + self.value * other.slope)

    def then(self, value: Interval, slope: Interval) -> "Enclosure":
        """The chain rule."""
        return Enclosure(value, slope * self.slope)

    def power(self, exponent: float) -> "Enclosure":
        slope = Interval.at(exponent) * self.value.power(exponent - 1)
        # Across a pole the value jumps against its slope.
        has_pole = (exponent < 0) & (self.value.low < 0) & (self.value.high > 0)
        return self.then(self.value.power(exponent), ANY.where(has_pole, slope))

    def where(self, condition: Any, other: "Enclosure") -> "Enclosure":
        return Enclosure(self.value.where(condition, other.value), self.slope.where(condition, other.slope))


def apply(operation: str, first: Enclosure, second: Enclosure | None = None) -> Enclosure:
    """One step of an `Expression`."""
    if second is None:
        return _function(operation, first)
    if operation in COMPARISONS:
        return _compared(operation, first + -second)
    if operation != "^":
        operand = -second if operation == "-" else second.power(-1) if operation == "/" else second
        return first + operand if operation in "+-" else first * operand
    if np.ndim(exponent := second.value.low) == 0 and exponent == second.value.high:
        return first.power(float(exponent))
    power = _function("exp", second * _function("log", first))
    return power.where(first.value.low > 0, Enclosure(ANY, ANY))


def _function(name: str, inner: Enclosure) -> Enclosure:
    value = inner.value
    if name == "sqrt":
        return inner.power(0.5)
    if name == "abs":
        signs = Interval(np.where(value.low >= 0, 1.0, -1.0), np.where(value.high > 0, 1.0, -1.0))
        return inner.then(abs(value), Interval.between(signs.low, signs.high))
    if name == "exp":
        grown = Interval(np.exp(value.low), np.exp(value.high))
        return inner.then(grown, grown)
    shift, scale = _LOGARITHMS[name]
    value = value.at_least(-shift)
    slope = ((value + Interval.at(shift)) * Interval.at(scale)).reciprocal().at_least(0)
    return inner.then(Interval.between(FUNCTIONS[name](value.low), FUNCTIONS[name](value.high)), slope)


def _compared(operation: str, gap: Enclosure) -> Enclosure:
    low, high = gap.value.low, gap.value.high
    outcomes = [1.0 * COMPARISONS[operation](each, 0) for each in (low, np.clip(0, low, high), high)]
    value = Interval(np.min(outcomes, axis=0), np.max(outcomes, axis=0))
    step = {">": Interval(0.0, np.inf), "<": Interval(-np.inf, 0.0)}.get(operation[0], ANY)
    return gap.then(value, ZERO.where(value.low == value.high, step))


def basis_functions(basis: Basis, inner: Enclosure) -> list[Enclosure]:
    ends = [(end - basis.centre) / basis.scale for end in (inner.value.low, inner.value.high)]
    pairs = zip(_ranges(basis.pieces, *ends), _ranges(basis.pieces.derivative(), *ends), strict=True)
    return [inner.then(value, slope * Interval.at(1 / basis.scale)) for value, slope in pairs]


def _ranges(pieces: Any, low: FloatArray, high: FloatArray) -> list[Interval]:
    """Each function's extremes lie at the ends, at a break, or where its slope is 0."""
    found, is_finite = [], np.isfinite(low + high)
    for k, turns in enumerate(pieces.derivative().roots()):
        places = np.r_[-np.inf, turns[np.isfinite(turns)], pieces.x, np.inf]
        values = type(pieces)(pieces.c[..., k], pieces.x)(np.clip(places, low, high))
        own = Interval.between(values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True))
        found.append(own.where(is_finite, ANY))
    return found
