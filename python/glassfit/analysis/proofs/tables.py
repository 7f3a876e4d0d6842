"""Proofs for additive models, whose terms are straight in each column between thresholds.

Extremes and falls of such a model lie at its thresholds or at the ends of a range, so the search over those
values is exact. The cheapest change may lie anywhere along a slope. It is found among many values, and then
moved back along each slope as far as the goals allow.
"""

from functools import partial
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.analysis.proofs.domains import Domain, beside
from glassfit.analysis.proofs.provers import Goal
from glassfit.analysis.proofs.trees import TreeProver
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.estimator import Estimator

#: The values along a range with slopes among which the cheapest change is sought.
_MOST_VALUES = 257
#: A step smaller than this share of a term's size is rounding at the join of two pieces.
_ROUNDING = 1e-9


class TableProver(TreeProver):
    def __init__(self, model: Estimator, tables: _core.Additive) -> None:
        super().__init__(model, _core.additive_trees(tables, [[]] * tables.n_columns))
        self._tables = tables
        self._sloped: set[int] = set()
        #: For each column, the thresholds at which some term is not continuous.
        self._jumps = [np.empty(0)] * tables.n_columns
        for term in tables.terms():
            slopes, values = term["slopes"], term["values"]
            for side, (j, thresholds) in enumerate(zip(term["columns"], term["thresholds"], strict=True)):
                if thresholds is None:
                    continue
                rises = np.zeros_like(values) if slopes is None else slopes[side]
                parts = [(values, rises)]
                if slopes is not None and len(slopes) == 3:
                    parts.append((slopes[1 - side], slopes[2]))
                if any(own.any() for _, own in parts):
                    self._sloped.add(j)
                has_jump = np.any([_has_jump(*part, side + 1, thresholds) for part in parts], axis=0)
                self._jumps[j] = np.union1d(self._jumps[j], thresholds[has_jump])

    def nearest(
        self,
        goals: list[Goal],
        start: FloatArray,
        domains: list[Domain],
        seconds: float | None,
        *,
        is_retry: bool,
    ) -> tuple[FloatArray | None, bool]:
        cells, is_proved = super().nearest(goals, start, domains, seconds, is_retry=is_retry)
        inexact = [j for j in sorted(self._sloped) if not _is_listed(domains[j])]
        if not inexact:
            return cells, is_proved
        if cells is None:
            # The values that were tried include each score's maximum, but may step over a narrow range.
            search = partial(
                super().nearest, start=start, domains=domains, seconds=seconds, is_retry=is_retry
            )
            return None, is_proved and (
                len(goals) == 1 or any(_is_refuted(*search([goal])) for goal in goals)
            )
        for j in (j for j in inexact if np.isfinite(start[j])):
            cells = self._moved_back(cells, j, domains[j], domains[j].nearest(start[j]), goals)
        free = [j for j, domain in enumerate(domains) if domain.choices is None or len(domain.choices) > 1]
        if len(goals) > 1 or len(free) > 1 or np.isnan(start[j := free[0]]):
            return cells, False
        # Along one column, every nearer candidate fails. So a nearer value exists only if the value as far
        # away on the other side meets the goal too.
        mirrored = cells.copy()
        mirrored[j] = domains[j].nearest(2 * start[j] - cells[j])
        if self._meets(mirrored[None], goals)[0]:
            cells = self._moved_back(mirrored, j, domains[j], domains[j].nearest(start[j]), goals)
        return cells, is_proved

    def _meets(self, rows: FloatArray, goals: list[Goal]) -> AnyArray:
        outputs = self._outputs(rows)
        return np.asarray(np.min([outputs @ goal.weights - goal.floor for goal in goals], axis=0) > 0)

    def _moved_back(
        self, cells: FloatArray, position: int, domain: Domain, value: float, goals: list[Goal]
    ) -> FloatArray:
        """`cells`, with one of them as near to `value` as the goals allow."""
        for _ in range(4):
            rows, values = (
                np.tile(cells, (_MOST_VALUES, 1)),
                np.linspace(value, cells[position], _MOST_VALUES),
            )
            rows[:, position] = values.round() if domain.is_whole else values
            first = int(np.append(self._meets(rows, goals)[:-1], True).argmax())
            cells, value = rows[first], rows[max(first - 1, 0), position]
        return cells

    def _trees_on(self, values: list[FloatArray]) -> _core.TreeEnsemble:
        listed: list[list[float]] = [
            own.tolist() if j in self._sloped else [] for j, own in enumerate(values)
        ]
        return _core.additive_trees(self._tables, listed) if self._sloped else self._trees

    def _candidates(self, position: int, domain: Domain, start: float | None) -> FloatArray:
        if position not in self._sloped or domain.choices is not None:
            return super()._candidates(position, domain, start)
        thresholds = self._thresholds[position][np.isfinite(self._thresholds[position])]
        below, above = beside(self._schema, position, domain, thresholds)
        values: list[Any] = [
            [domain.low, domain.high],
            above,
            below[np.isin(thresholds, self._jumps[position]) | domain.is_whole],
        ]
        if start is not None:
            low, high = np.clip([domain.low, domain.high], thresholds[0] - 1, thresholds[-1] + 1)
            even = np.linspace(low, high, _MOST_VALUES)
            values += [[domain.nearest(start)], even.round() if domain.is_whole else even]
        found: FloatArray = np.unique(np.concatenate(values).clip(domain.low, domain.high))
        return found[np.isfinite(found)]


def _is_refuted(cells: FloatArray | None, is_proved: bool) -> bool:
    return cells is None and is_proved


def _is_listed(domain: Domain) -> bool:
    """Whether the search tries every value of the domain."""
    return domain.choices is not None or (domain.is_whole and domain.high - domain.low < _MOST_VALUES)


def _has_jump(starts: FloatArray, slopes: FloatArray, axis: int, thresholds: FloatArray) -> FloatArray:
    """For each threshold, whether a bin along `axis` ends at another value than the next one starts."""
    starts, slopes = (np.moveaxis(own, axis, -1).reshape(-1, own.shape[axis]) for own in (starts, slopes))
    ends = starts[:, :-2] + slopes[:, :-2] * np.diff(thresholds, prepend=thresholds[:1])
    margin = _ROUNDING * np.abs(starts).max() * bool(slopes.any())
    return np.asarray((np.abs(starts[:, 1:-1] - ends) > margin).any(axis=0))
