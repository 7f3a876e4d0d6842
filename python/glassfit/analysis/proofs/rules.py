"""Proofs for rule sets, which are linear in each column between their thresholds and knots."""

import numpy as np

from glassfit import _core
from glassfit.analysis.proofs.domains import Domain, beside
from glassfit.analysis.proofs.provers import Goal, Prover
from glassfit.analysis.proofs.rule_programme import RuleProgramme
from glassfit.analysis.proofs.trees import TreeProver
from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator
from glassfit.base.predictors import RulePredictor


class RuleProver(TreeProver):
    """Any extreme, and any fall, shows at the ends of those pieces, so a grid of the ends is searched."""

    def __init__(self, model: Estimator, predictor: RulePredictor) -> None:
        Prover.__init__(self, model)
        self._predictor, rules = predictor, predictor.rules
        self._sloped = {rule.line.column for rule in rules if rule.line}
        breaks: list[list[float]] = [[] for _ in range(self._schema.n_columns)]
        for rule in rules:
            for position, region in rule.conditions.items():
                breaks[position] += [region.low, region.high]
            if rule.line:
                breaks[rule.line.column] += [rule.line.low, rule.line.high]
        self._thresholds = [np.unique(np.array(each, np.float64)) for each in breaks]

    def nearest(
        self,
        goals: list[Goal],
        start: FloatArray,
        domains: list[Domain],
        seconds: float | None,
        *,
        is_retry: bool,
    ) -> tuple[FloatArray | None, bool]:
        """Along a line, the cheapest row may lie inside a piece, where a grid would miss it."""
        if all(domains[j].choices is not None for j in self._sloped):
            return super().nearest(goals, start, domains, seconds, is_retry=is_retry)
        pieces = [self._pieces(j, domain, start[j]) for j, domain in enumerate(domains)]
        programme = RuleProgramme(self._predictor, self._schema, start, domains, pieces)
        return programme.solve(goals, seconds, is_retry=is_retry)

    def _trees_on(self, values: list[FloatArray]) -> _core.TreeEnsemble:
        return _core.rule_trees(self._predictor.rule_set, [column.tolist() for column in values])

    def _candidates(self, position: int, domain: Domain, start: float | None) -> FloatArray:
        if position not in self._sloped:
            return super()._candidates(position, domain, start)
        return np.unique(self._pieces(position, domain, domain.first))

    def _pieces(self, position: int, domain: Domain, start: float) -> FloatArray:
        """Pieces × 2: the end that is nearer to `start`, and the other. None reaches across it."""
        if domain.choices is not None:
            return np.column_stack([domain.choices, domain.choices])
        breaks, anchor = self._thresholds[position], domain.nearest(start)
        inside = breaks[(breaks > domain.low) & (breaks <= domain.high) & np.isfinite(breaks)]
        below, above = beside(self._schema, position, domain, inside)
        lows, highs = np.r_[domain.low, above], np.r_[below, domain.high]
        falling = np.column_stack([highs.clip(max=anchor), lows])[lows <= highs.clip(max=anchor)]
        rising = np.column_stack([lows.clip(min=anchor), highs])[lows.clip(min=anchor) <= highs]
        return np.vstack([falling, rising])
