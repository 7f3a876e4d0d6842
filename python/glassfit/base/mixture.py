"""A family's distribution, averaged over an uncertain mean."""

from dataclasses import dataclass

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.base.families import Family

#: The width, in standard deviations of the observation, at which the search for a quantile ends.
_PRECISION = 1e-7
_MOST_STEPS = 1000
LARGEST_MEAN = 1e100


@dataclass(frozen=True, eq=False)
class Mixture:
    family: Family
    #: Components × rows.
    means: FloatArray
    shares: FloatArray
    dispersions: FloatArray
    sizes: FloatArray

    def quantile(self, probability: float, precision: float = _PRECISION) -> FloatArray:
        """For each row, the smallest value whose distribution function reaches `probability`."""
        family, sizes = self.family, self.sizes
        deviations = np.sqrt(self.dispersions * sizes * family.variance(self.means))
        # By Chebyshev's inequality, each component has its quantile within this reach of its mean.
        reach = deviations / np.sqrt(min(probability, 1 - probability))
        low, high = (sizes * self.means - reach).min(axis=0), (sizes * self.means + reach).max(axis=0)
        width = np.maximum(
            precision * deviations[len(deviations) // 2], 4 * np.spacing(np.maximum(-low, high))
        )
        if family.is_discrete:
            low, high, width = np.floor(low) - 1, np.ceil(high), np.ones(len(low))
        for _ in range(_MOST_STEPS):
            if not len(rows := np.flatnonzero(high - low > width)):
                break
            middle = (low[rows] + high[rows]) / 2
            middle = np.floor(middle) if family.is_discrete else middle
            is_reached = self._cdf(middle, rows) >= probability
            high[rows[is_reached]], low[rows[~is_reached]] = middle[is_reached], middle[~is_reached]
        # A family may have a mass at its least value, which the search only approaches.
        return np.where(high - width < family.bounds[0], family.bounds[0], high / sizes).clip(*family.bounds)

    def exceedance(self, values: FloatArray) -> FloatArray:
        totals = np.floor(np.round(values * self.sizes, 9)) if self.family.is_discrete else values
        return np.asarray((1 - self._cdf(totals, np.arange(len(totals)))).clip(0, 1))

    def _cdf(self, totals: FloatArray, rows: IntArray) -> FloatArray:
        means, trials = self.means[:, rows], self.sizes[rows]
        means, trials = (means, trials) if self.family.takes_trials else (means * trials, np.ones(1))
        return self.shares @ self.family.cdf(totals, means, self.dispersions[rows], trials)
