"""Searches for a network, which can find a witness but never prove that there is none."""

import time
from collections.abc import Iterator

import numpy as np

from glassfit.analysis.proofs.costs import change_costs, unit_of
from glassfit.analysis.proofs.domains import Domain, nearest_row
from glassfit.analysis.proofs.provers import Goal, Prover
from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator

_ROUNDS, _ROWS_A_ROUND = 80, 1000
#: Scores this close, as a share of their size, may be equal but for the order of a sum.
_ROUNDING = 1e-9


class SampledSearch(Prover):
    def __init__(self, model: Estimator) -> None:
        super().__init__(model)
        self._generator = np.random.default_rng(0)

    def find_fall(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> tuple[FloatArray | None, bool]:
        for _ in _rounds(seconds):
            pairs = np.stack([self._anywhere(domains)] * 2)
            pairs[1, :, column] = self._anywhere([domains[column]])[:, 0]
            pairs[:, :, column].sort(axis=0)
            lower, higher = (self._outputs(rows) @ weights for rows in pairs)
            falls = np.nan_to_num(lower - higher - _ROUNDING * np.abs(lower))
            if falls.max() > 0:
                return pairs[:, falls.argmax()], False
        return None, False

    def nearest(
        self,
        goals: list[Goal],
        start: FloatArray,
        domains: list[Domain],
        seconds: float | None,
        *,
        is_retry: bool,
    ) -> tuple[FloatArray | None, bool]:
        """Each round keeps the row that falls least short of the goals, and of equals the cheapest."""
        weights, floors = np.array([goal.weights for goal in goals]), np.array([goal.floor for goal in goals])
        floors += _ROUNDING * (np.abs(floors) + any(goal.is_strict for goal in goals))
        best = origin = nearest_row(start, domains)
        is_met = False
        for _ in _rounds(seconds):
            rows = self._near(best, origin, domains)
            shortfalls = np.maximum(floors - self._outputs(rows) @ weights.T, 0).sum(axis=1)
            costs = np.sum(
                [change_costs(self._schema, j, start[j], cells) for j, cells in enumerate(rows.T)], axis=0
            )
            chosen = np.lexsort((costs, shortfalls))[0]
            best, is_met = rows[chosen], not shortfalls[chosen]
        return best if is_met else None, False

    def _anywhere(self, domains: list[Domain]) -> FloatArray:
        draw = self._generator
        return np.column_stack(
            [
                draw.uniform(d.low, d.high, _ROWS_A_ROUND)
                if d.choices is None
                else draw.choice(d.choices, _ROWS_A_ROUND)
                for d in domains
            ]
        )

    def _near(self, row: FloatArray, origin: FloatArray, domains: list[Domain]) -> FloatArray:
        """`row`, and copies in which a few columns take a step of any size or go back to `origin`."""
        draw, rows = self._generator, np.tile(row, (_ROWS_A_ROUND, 1))
        free = [j for j, domain in enumerate(domains) if domain.choices is None or len(domain.choices) > 1]
        sizes = 10 ** draw.uniform(-5, 0.5, _ROWS_A_ROUND)
        for j in free:
            domain = domains[j]
            if domain.choices is None:
                steps = unit_of(self._schema, j) * sizes * draw.normal(size=_ROWS_A_ROUND)
                moved = row[j] + (np.copysign(np.ceil(abs(steps)), steps) if domain.is_whole else steps)
                moved = moved.clip(domain.low, domain.high)
            else:
                moved = draw.choice(domain.choices, _ROWS_A_ROUND)
            luck = draw.random(_ROWS_A_ROUND) * max(len(free), 3)
            rows[:, j] = np.select([luck < 0.5, luck < 2.5], [origin[j], moved], row[j])
        rows[0] = row
        return rows


def _rounds(seconds: float | None) -> Iterator[None]:
    end = time.monotonic() + (np.inf if seconds is None else seconds)
    for _ in range(_ROUNDS):
        yield
        if time.monotonic() > end:
            return
