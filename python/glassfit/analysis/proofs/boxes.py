"""Branch and bound over boxes of the user's columns, for sums of a formula's terms."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import product
from operator import add, mul
from typing import Self

import numpy as np

from glassfit.analysis.proofs.domains import Domain
from glassfit.analysis.proofs.intervals import Enclosure, Interval, apply, basis_functions
from glassfit.arrays import FloatArray
from glassfit.base.predictors.formula_terms import WeightedTerm
from glassfit.data.formula.derivation import NumberFactor

_MOST_BOXES, _MOST_ROUNDS = 20_000, 400
#: Values this close, as a share of the size of the terms, may be equal but for rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class TermSum:
    """Terms with one score each, over the domains of the columns that they read.

    Boxes are 2 × boxes × columns: the low corners, and the high ones. A choice is a side of length 0.
    """

    terms: Sequence[WeightedTerm]
    domains: dict[str, Domain]

    @classmethod
    def of(cls, terms: Sequence[WeightedTerm], domains: dict[str, Domain]) -> Self:
        return cls(terms, {name: domains[name] for term in terms for name in term.columns})

    def whole(self) -> FloatArray | None:
        """A box for each combination of choices; None if they are too many."""
        sides = [
            [(d.low, d.high)] if d.choices is None else [(each, each) for each in d.choices.tolist()]
            for d in self.domains.values()
        ]
        if math.prod(map(len, sides)) > _MOST_BOXES:
            return None
        return np.array(list(product(*sides)), np.float64).transpose(2, 0, 1)

    def enclose(self, boxes: FloatArray) -> Enclosure:
        places, unit = {name: j for j, name in enumerate(self.domains)}, np.eye(len(self.domains))

        def column(name: str) -> Enclosure:
            low, high = np.nan_to_num(boxes[:, :, [places[name]]])
            return Enclosure(Interval(low, high), Interval.at(unit[places[name]] * (low < high)))

        @cache
        def functions(factor: NumberFactor) -> list[Enclosure]:
            inner = factor.expression.fold(
                column, lambda number: Enclosure.constant(np.float64(number)), apply
            )
            return [inner] if factor.basis is None else basis_functions(factor.basis, inner)

        def total(term: WeightedTerm) -> Enclosure:
            weights = term.at_labels([boxes[0, :, places[f.name]] for f in term.factors[: term.n_labelled]])
            numbers = [functions(each) for each in term.factors if isinstance(each, NumberFactor)]
            products = (
                reduce(mul, map(list.__getitem__, numbers, at), Enclosure.constant(weights[:, *at]))
                for at in np.ndindex(weights.shape[1:-1])
            )
            is_missing = np.isnan(boxes[0][:, [places[name] for name in term.columns]]).any(axis=1)
            return Enclosure.constant(term.filled).where(is_missing[:, None], reduce(add, products))

        with np.errstate(all="ignore"):
            return reduce(add, map(total, self.terms))

    def values(self, points: FloatArray) -> FloatArray:
        """NaN where the sum is not defined."""
        value = self.enclose(np.array([points, points])).value
        is_defined = np.isfinite(value.low) & np.isfinite(value.high)
        for factor in {f for term in self.terms for f in term.factors if isinstance(f, NumberFactor)}:
            cells = dict(zip(self.domains, points.T, strict=True))
            is_missing = np.isnan([cells[name] for name in factor.columns]).any(axis=0)
            is_defined &= (is_missing | ~np.isnan(factor.expression.values(cells.__getitem__)))[:, None]
        return np.where(is_defined, value.low, np.nan)[:, 0]

    def maximum(self, end: float) -> tuple[dict[str, float], float, bool]:
        """The highest point that is found by the time `end`, a bound, and whether the point attains it."""
        best, reached, bound = np.array([domain.first for domain in self.domains.values()]), -np.inf, np.inf
        boxes, size = self.whole(), 0.0
        for _ in range(0 if boxes is None else _MOST_ROUNDS):
            assert boxes is not None
            # Where the sum only rises along a column, its maximum is at that end, if it is defined there.
            slope = self.enclose(boxes).slope
            ends = np.where(slope.low >= 0, boxes[1], np.where(slope.high <= 0, boxes[0], boxes))
            ends = np.where(np.isnan(self.values(ends.mean(axis=0)))[:, None], boxes, ends)
            middles = (boxes := ends).mean(axis=0)
            found, values = self.enclose(boxes), self.values(middles)
            if np.fmax.reduce(values, initial=-np.inf) > reached:
                best, reached = middles[np.nanargmax(values)], float(np.nanmax(values))
            size = size or float(np.fmax.reduce(np.abs(values), initial=0))
            with np.errstate(all="ignore"):
                rises = (abs(found.slope) * Interval.at(np.nan_to_num(boxes[1] - middles))).high
                bounds = np.fmin(found.value.high[:, 0], values + rises.sum(axis=1))
            is_open = bounds > reached + _ROUNDING * max(size, abs(np.nan_to_num(reached, neginf=0)))
            if not is_open.any():
                return dict(zip(self.domains, best.tolist(), strict=True)), reached, True
            bound = float(bounds.max())
            if (boxes := self._halves(boxes[:, is_open], end)) is None:
                break
        return dict(zip(self.domains, best.tolist(), strict=True)), bound + _ROUNDING * size, False

    def find_fall(self, column: str, end: float) -> tuple[list[dict[str, float]] | None, bool]:
        """Two points between which the sum falls as `column` rises, and whether the search was complete."""
        j, choices = list(self.domains).index(column), self.domains[column].choices
        lower = self.domains if choices is None else self.domains | {column: Domain.of(choices[:-1])}
        boxes = replace(self, domains=lower).whole() if choices is None or len(choices) > 1 else None
        if boxes is None:
            return None, choices is not None and len(choices) == 1
        for _ in range(_MOST_ROUNDS):
            assert boxes is not None
            later, found = boxes.copy(), self.enclose(boxes)
            if choices is None:
                least = np.broadcast_to(found.slope.low, boxes.shape[1:])[:, j]
            else:
                later[:, :, j] = choices[np.searchsorted(choices, boxes[0, :, j]) + 1]
                with np.errstate(all="ignore"):
                    least = (self.enclose(later) + -found).value.low[:, 0]
            pairs = np.array([boxes.mean(axis=0)] * 2)
            pairs[:, :, j] = boxes[0, :, j], later[1, :, j]
            before, after = map(self.values, pairs)
            if (falls := np.nan_to_num(before - after - _ROUNDING * np.abs(before))).max() > 0:
                return [
                    dict(zip(self.domains, p, strict=True)) for p in pairs[:, falls.argmax()].tolist()
                ], True
            if (least >= 0).all():
                return None, True
            if (boxes := self._halves(boxes[:, ~(least >= 0)], end)) is None:
                break
        return None, False

    def _halves(self, boxes: FloatArray, end: float) -> FloatArray | None:
        """Each box, cut across the side that is longest beside its domain. None when the search must end."""
        lengths = np.array([domain.high - domain.low for domain in self.domains.values()])
        shares = np.nan_to_num((boxes[1] - boxes[0]) / np.where(lengths > 0, lengths, np.nan))
        if 2 * len(shares) > _MOST_BOXES or time.monotonic() > end or not shares.any():
            return None
        rows, sides, first, second = np.arange(len(shares)), shares.argmax(axis=1), boxes.copy(), boxes.copy()
        first[1, rows, sides] = second[0, rows, sides] = boxes[:, rows, sides].mean(axis=0)
        return np.concatenate([first, second], axis=1)


def independent_sums(terms: Sequence[WeightedTerm], domains: dict[str, Domain]) -> list[TermSum]:
    """No two read the same column."""
    groups: list[tuple[set[str], list[WeightedTerm]]] = []
    for term in terms:
        joined = [group for group in groups if not group[0].isdisjoint(term.columns)]
        groups = [group for group in groups if group[0].isdisjoint(term.columns)]
        groups.append(
            (set(term.columns).union(*(g[0] for g in joined)), [t for g in joined for t in g[1]] + [term])
        )
    return [TermSum.of(own, domains) for _, own in groups]
