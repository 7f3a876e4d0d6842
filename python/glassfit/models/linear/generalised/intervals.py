"""Intervals for the mean of a generalised linear model, and for a new observation."""

from dataclasses import dataclass

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.covariance import critical_value
from glassfit.base.families import LINKS, Family
from glassfit.deferred import special
from glassfit.models.linear.generalised.fit import LikelihoodFit

#: Of Gauss and Hermite's rule, over the error of a score.
_N_NODES = 9
#: The width, in standard deviations of the observation, at which the search for a quantile ends.
_PRECISION = 1e-7
_MOST_STEPS = 1000
_LARGEST_MEAN = 1e100


@dataclass(frozen=True, eq=False)
class ScoreEstimates:
    """Each new row's score, with its standard error and the degrees of freedom of that."""

    family: Family
    scores: FloatArray
    errors: FloatArray
    df: FloatArray | float

    def mean_interval(self, level: float) -> FloatArray:
        """Wald's interval for the score, through the inverse link."""
        family, margins = self.family, critical_value(level, self.df) * self.errors
        sign = 1 if LINKS[family.link].is_increasing else -1
        lower, means, upper = (self._means(side * sign * margins) for side in (-1, 0, 1))
        # Scores on both sides of a pole of the link leave the mean without a limit.
        return np.column_stack(
            [np.where(lower > means, -np.inf, lower), np.where(upper < means, np.inf, upper)]
        )

    def observation_interval(
        self,
        level: float,
        fit: LikelihoodFit,
        cov: str,
        weights: FloatArray | float,
        trials: FloatArray | float,
    ) -> FloatArray:
        """Quantiles of the family's distribution, averaged over the error of the score."""
        family, (dispersion, df) = self.family, fit.scale(cov)
        # A discrete target is a count divided by its size.
        if not family.is_discrete:
            sizes, dispersions = np.ones(1), dispersion / np.atleast_1d(weights)
        elif fit.nominal_dispersion is not None:
            sizes, dispersions = np.atleast_1d(trials), np.array([dispersion / fit.nominal_dispersion])
        else:
            sizes, dispersions = np.atleast_1d(trials * weights / dispersion), np.ones(1)
        sizes = np.maximum(sizes.round(), 1) if family.takes_trials else sizes
        # Student's tails are matched at the level: the dispersion's by the probability, the score's by its
        # error.
        critical = critical_value(level, df)
        errors = self.errors * critical_value(level, np.minimum(self.df, df)) / critical
        nodes, shares = np.polynomial.hermite_e.hermegauss(_N_NODES)
        means = np.minimum(self._means(np.outer(nodes, errors)), _LARGEST_MEAN)
        mixture = _Mixture(
            family, means, shares / shares.sum(), *np.broadcast_arrays(dispersions, sizes, errors)[:2]
        )
        return np.column_stack([mixture.quantile(special.ndtr(side * critical)) for side in (-1, 1)])

    def _means(self, changes: FloatArray) -> FloatArray:
        """A score beyond the link's range for this family gives the nearest valid mean."""
        family, scores = self.family, self.scores + changes
        if family.bounds[0] >= 0:
            scores = scores.clip(*np.sort(family.score(family.bounds)))
        return family.mean(scores).clip(*family.bounds)


@dataclass(frozen=True, eq=False)
class _Mixture:
    family: Family
    #: Components × rows.
    means: FloatArray
    shares: FloatArray
    dispersions: FloatArray
    sizes: FloatArray

    def quantile(self, probability: float) -> FloatArray:
        """For each row, the least target whose distribution function reaches `probability`. By bisection."""
        family, sizes = self.family, self.sizes
        deviations = np.sqrt(self.dispersions * sizes * family.variance(self.means))
        # By Chebyshev's inequality, each component has its quantile within this reach of its mean.
        reach = deviations / np.sqrt(min(probability, 1 - probability))
        low, high = (sizes * self.means - reach).min(axis=0), (sizes * self.means + reach).max(axis=0)
        width = _PRECISION * deviations[len(deviations) // 2]
        if family.is_discrete:
            low, high, width = np.floor(low) - 1, np.ceil(high), np.ones(len(low))
        for _ in range(_MOST_STEPS):
            if not len(rows := np.flatnonzero(high - low > width)):
                break
            middle = (low[rows] + high[rows]) / 2
            middle = np.floor(middle) if family.is_discrete else middle
            means, trials = self.means[:, rows], sizes[rows]
            means, trials = (means, trials) if family.takes_trials else (means * trials, np.ones(1))
            is_reached = (
                self.shares @ family.cdf(middle, means, self.dispersions[rows], trials) >= probability
            )
            high[rows[is_reached]], low[rows[~is_reached]] = middle[is_reached], middle[~is_reached]
        # A family may have a mass at its least value, which the search only approaches.
        return np.where(high - width < family.bounds[0], family.bounds[0], high / sizes).clip(*family.bounds)
