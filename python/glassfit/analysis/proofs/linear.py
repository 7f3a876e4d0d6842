"""Proofs for linear models, in which each column adds its own effect."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from glassfit.analysis.proofs.costs import change_costs, unit_of
from glassfit.analysis.proofs.domains import Domain, nearest_row
from glassfit.analysis.proofs.provers import Goal, Maximum, Prover
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.base.estimator import Estimator
from glassfit.base.predictors import LinearPredictor
from glassfit.data.codings import Levels
from glassfit.data.design import VALUE

_SOLVED, _INFEASIBLE = 0, 2
#: HiGHS lets a constraint, and a whole number, be off by this much.
_TOLERANCE = 1e-6
#: The goals are scaled up by this, so that they are met more closely.
_MAGNIFICATION = 1e3


class _Moves(NamedTuple):
    """The variables of the programme. An amount of 1 makes one choice, or takes one step."""

    columns: IntArray
    #: The choice, or the size of the step.
    values: FloatArray
    #: Variables × outputs.
    effects: FloatArray
    costs: FloatArray
    most: FloatArray
    is_whole: AnyArray


class LinearProver(Prover):
    def __init__(self, model: Estimator, predictor: LinearPredictor) -> None:
        super().__init__(model)
        terms = predictor.design
        #: Columns × outputs.
        self._slopes = np.zeros((self._schema.n_columns, predictor.n_scores))
        self._slopes[terms.owners[terms.levels == VALUE]] = predictor.coefficients.T[terms.levels == VALUE]

    def _effects(self, cells: FloatArray, position: int, domain: Domain) -> tuple[FloatArray, FloatArray]:
        """The domain's choices or ends, and what each adds to the outputs of `cells`."""
        values = np.array([domain.low, domain.high]) if domain.choices is None else domain.choices
        if not (isinstance(self._schema.coding(position), Levels) or domain.has_missing):
            return values, np.outer(values - cells[position], self._slopes[position])
        rows = np.tile(cells, (len(values) + 1, 1))
        rows[1:, position] = values
        outputs = self._outputs(rows)
        return values, outputs[1:] - outputs[0]

    def maxima(self, scores: list[FloatArray], domains: list[Domain], seconds: float | None) -> list[Maximum]:
        corner = np.array([domain.first for domain in domains])
        effects = [self._effects(corner, j, domain) for j, domain in enumerate(domains)]
        tops = [
            np.array([values[(added @ weights).argmax()] for values, added in effects]) for weights in scores
        ]
        return [
            Maximum(top, float(self._outputs(top[None])[0] @ w), True)
            for top, w in zip(tops, scores, strict=True)
        ]

    def find_fall(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> tuple[FloatArray | None, bool]:
        # Near the training means a probability is least likely to be rounded to 0 or 1.
        centre = nearest_row(self._schema.profile.mean, domains)
        values, added = self._effects(centre, column, domains[column])
        steps = np.diff(added @ weights)
        if not (steps < 0).any():
            return None, True
        pair = np.tile(centre, (2, 1))
        pair[:, column] = values[steps.argmin() :][:2]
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
        """A mixed-integer linear programme: a rise and a fall for each range, and a flag for each choice."""
        anchor = nearest_row(start, domains)
        each = [self._moves(anchor, start, j, domain) for j, domain in enumerate(domains)]
        moves = _Moves(*map(np.concatenate, zip(*each, strict=True)))
        is_flag = np.array([domain.choices is not None for domain in domains])[moves.columns]
        constraints = [self._reaching(goals, anchor, moves, is_retry=is_retry)]
        if is_flag.any():
            sets = np.unique(moves.columns[is_flag], return_inverse=True)[1]
            flags = (np.ones(len(sets)), (sets, np.flatnonzero(is_flag)))
            constraints.append(
                optimize.LinearConstraint(sparse.csr_array(flags, (sets.max() + 1, len(is_flag))), 1, 1)
            )
        result = optimize.milp(
            moves.costs,
            integrality=moves.is_whole,
            bounds=optimize.Bounds(0, moves.most),
            constraints=constraints,
            options={"mip_rel_gap": 0, "time_limit": np.inf if seconds is None else seconds},
        )
        if result.x is None:
            return None, result.status == _INFEASIBLE and not is_retry
        amounts = np.where(moves.is_whole, result.x.round(), result.x)
        steps = np.bincount(moves.columns, np.where(is_flag, 0, moves.values) * amounts)
        are_whole = [domain.is_whole for domain in domains]
        cells = anchor + np.where(are_whole, np.copysign(np.ceil(np.abs(steps)), steps), steps)
        cells[moves.columns[is_flag & (amounts == 1)]] = moves.values[is_flag & (amounts == 1)]
        return nearest_row(cells, domains), result.status == _SOLVED

    def _reaching(
        self, goals: list[Goal], anchor: FloatArray, moves: _Moves, *, is_retry: bool
    ) -> optimize.LinearConstraint:
        weights, floors = np.array([goal.weights for goal in goals]), np.array([goal.floor for goal in goals])
        gains = weights @ moves.effects.T
        # What a cost of 1 can gain.
        scales = np.abs(gains / np.where(moves.costs > 0, moves.costs, 1)).max(axis=1)
        scales[scales == 0] = 1
        margins = _TOLERANCE / _MAGNIFICATION * scales + 1e-14 * np.abs(floors)
        if is_retry:
            margins += _TOLERANCE * (scales + np.abs(gains[:, moves.is_whole]).sum(axis=1))
        if len(goals) == 2 and not weights.sum(axis=0).any():
            margins = np.minimum(margins, -floors.sum() / 2)
        needs, scales = floors + margins - weights @ self._outputs(anchor[None])[0], scales / _MAGNIFICATION
        return optimize.LinearConstraint(gains / scales[:, None], lb=needs / scales)

    def _moves(self, anchor: FloatArray, start: FloatArray, position: int, domain: Domain) -> _Moves:
        if domain.choices is not None:
            choices, added = self._effects(anchor, position, domain)
            costs = change_costs(self._schema, position, start[position], choices)
            ones = np.ones(len(choices))
            return _Moves(np.full(len(choices), position), choices, added, costs, ones, ones > 0)
        unit = unit_of(self._schema, position)
        # Where a step of 1 costs less than the solver can see, the answer is rounded afterwards.
        is_whole = domain.is_whole and unit * _TOLERANCE < 1
        size = 1.0 if is_whole else unit
        steps = np.array([size, -size])
        room = np.array([domain.high - anchor[position], anchor[position] - domain.low])
        effects, costs = np.outer(steps, self._slopes[position]), np.full(2, size / unit)
        return _Moves(np.full(2, position), steps, effects, costs, room / size, np.full(2, is_whole))
