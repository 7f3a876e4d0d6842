"""The distribution of a new observation of a family, at a known mean or averaged over an uncertain one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.families import Family

_LARGEST_MEAN = 1e100
#: Nodes and weights for averaging over a standard normal error: two Gauss-Hermite rules, and two even grids.
_RULES = (
    *map(np.polynomial.hermite_e.hermegauss, (3, 9)),
    *((grid, np.exp(-np.square(grid) / 2)) for grid in (np.linspace(-6, 6, n) for n in (21, 97))),
)
#: A rule gives probabilities to about 1e-8 while the mean's error is below this share of the observation's.
_RULE_LIMITS = (0.05, 0.5, 1.25)


def valid_means(family: Family, scores: FloatArray) -> FloatArray:
    """A score beyond the link's range for this family gives the nearest valid mean."""
    if family.bounds[0] >= 0:
        scores = scores.clip(*np.sort(family.score(family.bounds)))
    return family.mean(scores).clip(*family.bounds)


@dataclass(frozen=True, eq=False)
class Observations:
    """One for each row. A discrete target is a count divided by its size."""

    family: Family
    means: FloatArray
    dispersions: FloatArray
    sizes: FloatArray
    runner: _core.Runner

    def quantile(self, probability: float) -> FloatArray:
        """The least target whose distribution function reaches `probability`."""
        return self._of_mixture(slice(None), self.means[:, None], np.ones(1), [probability])[:, 0]

    def exceedance(self, values: FloatArray) -> FloatArray:
        family, means, sizes = self.family, _moderate(self.means), self.sizes
        totals = np.floor(np.round(values * sizes, 9)) if family.is_discrete else values
        means, trials = (means, sizes) if family.takes_trials else (means * sizes, np.ones(1))
        return 1 - family.cdf(totals, means, self.dispersions, trials)

    def averaged_quantiles(
        self, scores: FloatArray, errors: FloatArray, probabilities: Sequence[float]
    ) -> FloatArray:
        """Rows × probabilities, where each row's mean comes from a score that has a normal error."""
        family = self.family
        with np.errstate(all="ignore"):
            ends = _moderate(valid_means(family, scores + np.outer([-3, 3], errors)))
            noise = np.sqrt(self.dispersions / self.sizes * family.variance(ends).min(axis=0))
            chosen = np.searchsorted(_RULE_LIMITS, np.abs(ends[1] - ends[0]) / 6 / noise)
        found = np.empty((len(scores), len(probabilities)))
        for k, (nodes, weights) in enumerate(_RULES):
            if len(rows := np.flatnonzero(chosen == k)):
                means = valid_means(family, scores[rows, None] + np.outer(errors[rows], nodes))
                found[rows] = self._of_mixture(rows, means, weights / weights.sum(), probabilities)
        return found

    def _of_mixture(
        self, rows: IntArray | slice, means: FloatArray, shares: FloatArray, probabilities: Sequence[float]
    ) -> FloatArray:
        by_row = (_moderate(means).ravel(), self.dispersions[rows], self.sizes[rows])
        mixtures = (shares, *(np.ascontiguousarray(each, np.float64) for each in by_row))
        family = _core.Family(self.family.spec)
        return np.column_stack([family.quantiles(mixtures, each, self.runner) for each in probabilities])


def _moderate(means: FloatArray) -> FloatArray:
    return means.clip(-_LARGEST_MEAN, _LARGEST_MEAN)
