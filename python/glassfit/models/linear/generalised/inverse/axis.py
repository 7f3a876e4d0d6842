"""A model along one of the user's columns, with the others held."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.formula.derivation import NumberFactor
from glassfit.data.schema import assemble
from glassfit.models.linear.generalised.base import GeneralisedModel

_INNER_POINTS, _DOUBLINGS, _HALVINGS = 513, 30, 60


@dataclass(frozen=True, eq=False)
class Axis:
    model: GeneralisedModel
    #: An encoded value of each of the user's columns, and the position of the one that varies.
    held: FloatArray
    position: int

    @property
    def name(self) -> str:
        return self.model.schema_.source.name(self.position)

    @property
    def tested(self) -> tuple[float, float]:
        profile = self.model.schema_.source.profile
        return float(profile.min[self.position]), float(profile.max[self.position])

    def terms(self, values: FloatArray) -> _core.Table:
        return self.model._design(self.model.schema_.derive(self._table(values)))

    def offsets(self, values: FloatArray) -> FloatArray:
        derivation = self.model._derivation
        offsets = None if derivation is None else derivation.offset(self._table(values), None)
        return np.zeros(len(values)) if offsets is None else offsets

    def scores(self, values: FloatArray) -> FloatArray:
        scores = _core.linear_scores(self.terms(values), self.model._coefficients(), self.model._runner())
        return np.asarray(scores[0] + self.offsets(values))

    def is_defined(self, values: FloatArray) -> AnyArray:
        derivation = self.model._derivation
        return (
            np.ones(len(values), bool)
            if derivation is None
            else ~derivation.is_undefined(self._table(values))
        )

    @cached_property
    def factors(self) -> list[NumberFactor]:
        """The formula's factors and offsets that depend on the column."""
        derivation = self.model._derivation
        every = () if derivation is None else (*derivation.factors, *derivation.offsets)
        return [each for each in every if isinstance(each, NumberFactor) and self.name in each.columns]

    @property
    def is_straight(self) -> bool:
        """Whether the terms are straight lines in the column, and no offset varies."""
        offsets = getattr(self.model._derivation, "offsets", ())
        return all(f.expression.is_column and f.basis is None and f not in offsets for f in self.factors)

    @cached_property
    def has_scale(self) -> bool:
        """Whether the terms are straight lines in one monotone function of the column, such as its log."""
        if self.is_straight:
            return True
        first, *others = self.factors
        if others or first.basis is not None or first in getattr(self.model._derivation, "offsets", ()):
            return False
        steps = np.diff(self.on_scale(self.inner_grid))
        return bool((steps > 0).all() or (steps < 0).all())

    def on_scale(self, values: FloatArray) -> FloatArray:
        if self.is_straight:
            return values
        derivation = self.model._derivation
        assert derivation is not None
        return self.factors[0].expression.values(derivation.cells(self._table(values)))

    def from_scale(self, scaled: float) -> float:
        """The inverse of `on_scale`. It is infinite for a value that the function never reaches."""
        if self.is_straight or np.isnan(scaled):
            return scaled
        grid, own = self.grid, self.on_scale(self.grid)
        middle = np.searchsorted(grid, self.inner_grid[len(self.inner_grid) // 2])
        sign = np.sign(own[middle + 1] - own[middle])
        turns = np.flatnonzero(~(sign * np.diff(own) > 0))
        run = grid[
            turns[turns < middle].max(initial=-1) + 1 : turns[turns > middle].min(initial=len(grid)) + 1
        ]
        found = roots(lambda values: self.on_scale(values) - scaled, run) if np.isfinite(scaled) else []
        return found[0] if found else float(np.copysign(np.inf, sign * (scaled - own[middle])))

    @cached_property
    def inner_grid(self) -> FloatArray:
        values = np.linspace(*self.tested, _INNER_POINTS)
        return values[self.is_defined(values)]

    @cached_property
    def grid(self) -> FloatArray:
        """The tested range, and ever longer steps beyond it for as far as the formula is defined."""
        (low, high), sides = self.tested, []
        for start, sign in ((self.inner_grid[0], -1), (self.inner_grid[-1], 1)):
            values = start + sign * (high - low) * 2.0 ** np.arange(-8, _DOUBLINGS, 0.25)
            count = int(np.append(self.is_defined(values), False).argmin())
            sides += [start, *values[:count]]
            outside = values[count] if count < len(values) else None
            for _ in range(0 if outside is None else _HALVINGS):
                if self.is_defined(np.array([middle := (sides[-1] + outside) / 2]))[0]:
                    sides.append(middle)
                else:
                    outside = middle
        return np.union1d(self.inner_grid, sides)

    def _table(self, values: FloatArray) -> _core.Table:
        columns = [values if j == self.position else np.full(len(values), x) for j, x in enumerate(self.held)]
        return assemble(columns, self.model.schema_.source.codings, len(values))


def roots(function: Callable[[FloatArray], FloatArray], grid: FloatArray) -> list[float]:
    """A root in each interval of `grid` over which the function changes sign."""
    from scipy.optimize import brentq

    steps = np.flatnonzero(np.diff(function(grid) > 0))
    return [
        float(brentq(lambda x: function(np.array([x]))[0], grid[k], grid[k + 1], xtol=1e-300)) for k in steps
    ]
