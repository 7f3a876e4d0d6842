"""The cheapest change to a row of a rule set, as a mixed-integer linear programme."""

import time
from typing import NamedTuple

import numpy as np
from scipy import optimize

from glassfit.analysis.proofs.costs import change_costs, unit_of
from glassfit.analysis.proofs.domains import Domain, nearest_row
from glassfit.analysis.proofs.provers import Goal
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.predictors.rules import Line, Rule, RulePredictor
from glassfit.data.schema import Schema

_SOLVED, _INFEASIBLE = 0, 2
#: HiGHS lets a constraint, and a whole number, be off by this much.
_TOLERANCE = 1e-6
#: The goals are scaled up by this, so that they are met more closely.
_MAGNIFICATION = 1e3


class _Column(NamedTuple):
    """A flag chooses one of its pieces, and steps of the signed `sizes` go on from that piece's near end."""

    near: FloatArray
    far: FloatArray
    flags: IntArray
    steps: IntArray
    sizes: FloatArray


class RuleProgramme:
    """Each rule has a variable for whether it holds, and one for its line's distance if it does.

    Both are products with flags, which McCormick's inequalities state exactly. A linear expression is an
    array with a coefficient for each variable.
    """

    def __init__(
        self,
        predictor: RulePredictor,
        schema: Schema,
        start: FloatArray,
        domains: list[Domain],
        pieces: list[FloatArray],
    ) -> None:
        rules = predictor.rules
        used = sorted({j for rule in rules for j in rule.columns})
        self._start, self._domains, self._intercepts = start, domains, predictor.intercepts
        self._n_variables, self._n_taken = 2 * (sum(len(pieces[j]) for j in used) + len(rules)), 0
        self._costs, self._is_whole, self._most = np.zeros((3, self._n_variables))
        self._constraints: list[tuple[FloatArray, float, float]] = []
        self._columns: dict[int, _Column] = {}
        for j in used:
            lines = [rule.line for rule in rules if rule.line and rule.line.column == j]
            self._columns[j] = self._add_column(schema, j, pieces[j], lines)
        #: Scores × variables.
        self._effects = sum(map(self._add_rule, rules))

    def solve(
        self, goals: list[Goal], seconds: float | None, *, is_retry: bool
    ) -> tuple[FloatArray | None, bool]:
        """The cheapest row that meets the goals, and whether that is proved."""
        weights, floors = np.array([goal.weights for goal in goals]), np.array([goal.floor for goal in goals])
        gains, needs = weights @ self._effects, floors - weights @ self._intercepts
        scales = np.abs(gains).max(axis=1)
        scales[scales == 0] = 1
        margins = _TOLERANCE * (10 if is_retry else 1 / _MAGNIFICATION) * scales + 1e-14 * np.abs(floors)
        if len(goals) == 2 and not weights.sum(axis=0).any():
            margins = np.minimum(margins, -floors.sum() / 2)
        scales /= _MAGNIFICATION
        constraints = [
            optimize.LinearConstraint(*map(np.array, zip(*self._constraints, strict=True))),
            optimize.LinearConstraint(gains / scales[:, None], lb=(needs + margins) / scales),
        ]
        end = time.monotonic() + (np.inf if seconds is None else seconds)

        def minimise(least: FloatArray, most: FloatArray) -> optimize.OptimizeResult:
            return optimize.milp(
                self._costs,
                integrality=(self._is_whole * (least < most)).astype(int),
                bounds=optimize.Bounds(least, most),
                constraints=constraints,
                options={"mip_rel_gap": 0, "time_limit": max(end - time.monotonic(), 0.1)},
            )

        found = minimise(np.zeros(self._n_variables), self._most)
        if found.x is None:
            return None, found.status == _INFEASIBLE and not is_retry
        # Flags that are whole only to a tolerance let a little of other pieces leak in.
        fixed = self._is_whole * found.x.round()
        exact = minimise(fixed, np.where(self._is_whole, fixed, self._most))
        return self._row(found.x if exact.x is None else exact.x), found.status == _SOLVED

    def _row(self, amounts: FloatArray) -> FloatArray:
        cells = nearest_row(self._start, self._domains)
        for j, column in self._columns.items():
            at = amounts[column.flags].argmax()
            cells[j], amount = column.near[at], amounts[column.steps[at]]
            if move := column.sizes[at] * (round(amount) if self._is_whole[column.steps[at]] else amount):
                move = np.copysign(np.ceil(abs(move)), move) if self._domains[j].is_whole else move
                cells[j] = np.clip(cells[j] + move, *sorted([column.near[at], column.far[at]]))
        return cells

    def _variables(self, count: int) -> IntArray:
        self._n_taken += count
        return np.arange(self._n_taken - count, self._n_taken)

    def _sum(self, variables: IntArray, coefficients: FloatArray | float = 1.0) -> FloatArray:
        expression = np.zeros(self._n_variables)
        expression[variables] = coefficients
        return expression

    def _add_column(self, schema: Schema, position: int, pieces: FloatArray, lines: list[Line]) -> _Column:
        (near, far), unit = pieces.T, unit_of(schema, position)
        flags, steps = self._variables(len(pieces)), self._variables(len(pieces))
        # Only a line can make it worth going beyond a piece's near end.
        reach = np.array(
            [(line.distances(far) - line.distances(near)) for line in lines] or [np.zeros(len(flags))]
        )
        lengths, directions = np.abs(reach).max(axis=0), np.sign(reach.sum(axis=0))
        # Where a step of 1 costs less than the solver can see, the answer is rounded afterwards.
        is_whole = self._domains[position].is_whole and unit * _TOLERANCE < 1
        size = 1.0 if is_whole else unit
        self._costs[flags], self._costs[steps] = (
            change_costs(schema, position, self._start[position], near),
            size / unit,
        )
        self._most[flags], self._most[steps] = 1, lengths.round() if is_whole else lengths / size
        self._is_whole[flags], self._is_whole[steps] = True, is_whole
        self._constraints.append((self._sum(flags), 1, 1))
        for flag, step in zip(flags[lengths > 0], steps[lengths > 0], strict=True):
            self._constraints.append(
                (self._sum(np.array([step, flag]), np.array([1 / self._most[step], -1])), -np.inf, 0)
            )
        return _Column(near, far, flags, steps, directions * size)

    def _add_rule(self, rule: Rule) -> FloatArray:
        """What it adds to each score."""
        variables = self._variables(2)
        holds, distance = self._sum(variables[:1]), self._sum(variables[1:])
        met = [
            self._sum(self._columns[j].flags, own.contains(self._columns[j].near))
            for j, own in rule.conditions.items()
        ]
        self._most[variables[0]] = 1
        self._constraints += [(each - holds, 0, np.inf) for each in met]
        self._constraints.append((holds - sum(met), 1 - len(met), np.inf))
        if (line := rule.line) is None:
            return np.outer(rule.values, holds)
        # As a share of the line's range, the distance from its low end.
        column, span = self._columns[line.column], (line.high - line.low) or 1.0
        near, far = line.distances(column.near), line.distances(column.far)
        free = self._sum(column.flags, (near + line.origin - line.low) / span)
        free += self._sum(column.steps, column.sizes * (near != far) / span)
        self._most[variables[1]] = 1
        self._constraints += [
            (holds - distance, 0, np.inf),
            (free - distance, 0, np.inf),
            (distance - free - holds, -1, np.inf),
        ]
        at_low = rule.values + line.slopes * (line.low - line.origin)
        return np.outer(at_low, holds) + np.outer(line.slopes * span, distance)
