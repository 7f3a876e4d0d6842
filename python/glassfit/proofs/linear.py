"""Proofs for linear models, in which each column adds its own effect."""

import numpy as np
from scipy import optimize

from glassfit.arrays import FloatArray
from glassfit.data.schema import assemble
from glassfit.linear.base import LinearModel
from glassfit.linear.terms import VALUE
from glassfit.proofs.costs import change_costs, unit_of
from glassfit.proofs.domains import Domain
from glassfit.proofs.provers import Goal, Maximum

_SOLVED, _INFEASIBLE = 0, 2


class LinearProver:
    def __init__(self, model: LinearModel) -> None:
        self._model, self._schema, terms = model, model.schema_, model.terms_
        #: Columns × outputs.
        self._slopes = np.zeros((self._schema.n_columns, len(np.atleast_2d(model.coef_))))
        self._slopes[terms.owners[terms.levels == VALUE]] = np.atleast_2d(model.coef_).T[
            terms.levels == VALUE
        ]

    def _outputs(self, rows: FloatArray) -> FloatArray:
        return self._model._scores(assemble(list(rows.T), self._schema.codings, len(rows)))

    def _effects(self, cells: FloatArray, position: int, domain: Domain) -> tuple[FloatArray, FloatArray]:
        """The domain's choices or ends, and what each adds to the outputs of `cells`."""
        if domain.choices is None:
            ends = np.array([domain.low, domain.high])
            return ends, np.outer(ends - cells[position], self._slopes[position])
        rows = np.tile(cells, (len(domain.choices) + 1, 1))
        rows[1:, position] = domain.choices
        outputs = self._outputs(rows)
        return domain.choices, outputs[1:] - outputs[0]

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
        means = self._schema.profile.mean
        centre = np.array(
            [
                d.first if d.choices is not None else np.clip(means[j], d.low, d.high)
                for j, d in enumerate(domains)
            ]
        )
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
        anchor = np.array(
            [
                d.first if d.choices is not None else np.clip(start[j], d.low, d.high)
                for j, d in enumerate(domains)
            ]
        )
        owners, moves, effects, costs, limits = map(
            np.concatenate,
            zip(*(self._variables(anchor, start, j, d) for j, d in enumerate(domains)), strict=True),
        )
        is_flag = np.array([domains[j].choices is not None for j in owners.tolist()])
        weights, floors = np.array([goal.weights for goal in goals]), np.array([goal.floor for goal in goals])
        gains = weights @ effects.T
        scales = np.abs(gains).max(axis=1)
        scales[scales == 0] = 1
        margins = (1e-6 if is_retry else 1e-9) * scales + 1e-14 * np.abs(floors)
        if len(goals) == 2 and not weights.sum(axis=0).any():
            margins = np.minimum(margins, -floors.sum() / 2)
        needs = (floors + margins - weights @ self._outputs(anchor[None])[0]) / scales
        constraints = [optimize.LinearConstraint(gains / scales[:, None], lb=needs)]
        if is_flag.any():
            constraints.append(
                optimize.LinearConstraint((np.unique(owners[is_flag])[:, None] == owners) * 1.0, 1, 1)
            )
        result = optimize.milp(
            costs,
            integrality=is_flag,
            bounds=optimize.Bounds(0, limits),
            constraints=constraints,
            options={"mip_rel_gap": 0, "time_limit": seconds or np.inf},
        )
        if result.x is None:
            return None, result.status == _INFEASIBLE and not is_retry
        amounts = np.clip(result.x, 0, limits)
        cells = anchor + np.bincount(owners, np.where(is_flag, 0, moves) * amounts)
        cells = np.array(
            [
                cell if d.choices is not None else np.clip(cell, d.low, d.high)
                for cell, d in zip(cells, domains, strict=True)
            ]
        )
        cells[owners[is_flag & (amounts > 0.5)]] = moves[is_flag & (amounts > 0.5)]
        return cells, result.status == _SOLVED

    def _variables(
        self, anchor: FloatArray, start: FloatArray, position: int, domain: Domain
    ) -> tuple[np.ndarray, ...]:
        """For each: its column, choice or step, effect on the outputs, cost and upper limit."""
        if domain.choices is None:
            unit = unit_of(self._schema, position)
            steps, room = (
                np.array([unit, -unit]),
                np.array([domain.high - anchor[position], anchor[position] - domain.low]),
            )
            return (
                np.full(2, position),
                steps,
                np.outer(steps, self._slopes[position]),
                np.ones(2),
                room / unit,
            )
        choices, added = self._effects(anchor, position, domain)
        costs = change_costs(self._schema, position, start[position], choices)
        return np.full(len(choices), position), choices, added, costs, np.ones(len(choices))
