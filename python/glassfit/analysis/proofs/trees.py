"""Proofs for models that are constant between thresholds: the core searches one value from each step."""

import numpy as np

from glassfit import _core
from glassfit.analysis.proofs.costs import change_costs
from glassfit.analysis.proofs.domains import Domain, beside
from glassfit.analysis.proofs.provers import Goal, Maximum, Prover
from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator
from glassfit.data.codings import Levels

#: Scores this close, as a share of their size, may be equal but for the order of a sum.
_ROUNDING = 1e-13


class TreeProver(Prover):
    def __init__(self, model: Estimator, trees: _core.TreeEnsemble) -> None:
        super().__init__(model)
        self._trees, self._thresholds = trees, _core.thresholds(trees)

    def maxima(self, scores: list[FloatArray], domains: list[Domain], seconds: float | None) -> list[Maximum]:
        grid, values = self._grid(domains)
        found = grid.maxima([weights.tolist() for weights in scores], seconds)
        return [Maximum(_cells(values, point), bound, is_exact) for point, bound, is_exact in found]

    def find_fall(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> tuple[FloatArray | None, bool]:
        grid, values = self._grid(domains)
        point, is_complete = grid.find_fall(weights.tolist(), column, seconds)
        if point is None:
            return None, is_complete
        pair = np.tile(_cells(values, point), (2, 1))
        pair[1, column] = values[column][point[column] + 1]
        return pair, True

    def nearest(
        self,
        goals: list[Goal],
        start: FloatArray,
        domains: list[Domain],
        seconds: float | None,
        *,
        is_retry: bool,
    ) -> tuple[FloatArray | None, bool]:
        grid, values = self._grid(domains, start)
        costs = [change_costs(self._schema, j, start[j], column).tolist() for j, column in enumerate(values)]
        floors = []
        for goal in goals:
            margin = _ROUNDING * abs(goal.floor) or (
                _ROUNDING if goal.is_strict or len(goal.weights) > 1 else 0.0
            )
            floors.append(
                (goal.weights.tolist(), goal.floor + (margin if goal.is_strict or is_retry else -margin))
            )
        point, is_proved = grid.nearest(floors, costs, seconds)
        return None if point is None else _cells(values, point), is_proved and not is_retry

    def _grid(
        self, domains: list[Domain], start: FloatArray | None = None
    ) -> tuple[_core.Grid, list[FloatArray]]:
        values = [
            self._candidates(j, domain, None if start is None else start[j])
            for j, domain in enumerate(domains)
        ]
        columns = [
            {"values": column.tolist(), "ordered": not (self._has_sets(j) or np.isnan(column).any())}
            for j, column in enumerate(values)
        ]
        return _core.Grid(self._trees_on(values), columns, self._model._runner()), values

    def _trees_on(self, values: list[FloatArray]) -> _core.TreeEnsemble:
        """Trees that equal the model at these values of each column."""
        return self._trees

    def _has_sets(self, position: int) -> bool:
        coding = self._schema.coding(position)
        return isinstance(coding, Levels) and not coding.ordered

    def _candidates(self, position: int, domain: Domain, start: float | None) -> FloatArray:
        """From each step in the domain, the value nearest to `start`, or else the lowest."""
        if domain.choices is not None:
            return domain.choices
        anchor = domain.low if start is None else domain.nearest(start)
        thresholds = self._thresholds[position]
        inside = thresholds[(thresholds > domain.low) & (thresholds <= domain.high) & np.isfinite(thresholds)]
        below, above = beside(self._schema, position, domain, inside)
        return np.unique(np.r_[anchor, np.where(inside > anchor, above, below).clip(domain.low, domain.high)])


def _cells(values: list[FloatArray], point: list[int]) -> FloatArray:
    return np.array([column[at] for column, at in zip(values, point, strict=True)])
