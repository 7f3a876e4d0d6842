"""Intervals for the mean of a generalised linear model, and for a new observation."""

from dataclasses import dataclass

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.covariance import critical_value
from glassfit.base.families import LINKS, Family
from glassfit.base.mixture import LARGEST_MEAN, Mixture
from glassfit.deferred import special
from glassfit.models.linear.generalised.fit import LikelihoodFit

#: Of Gauss and Hermite's rule, over the error of a score.
_N_NODES = 9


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
        means = np.minimum(self._means(np.outer(nodes, errors)), LARGEST_MEAN)
        mixture = Mixture(
            family, means, shares / shares.sum(), *np.broadcast_arrays(dispersions, sizes, errors)[:2]
        )
        return np.column_stack([mixture.quantile(special.ndtr(side * critical)) for side in (-1, 1)])

    def _means(self, changes: FloatArray) -> FloatArray:
        """A score beyond the link's range for this family gives the nearest valid mean."""
        family, scores = self.family, self.scores + changes
        if family.bounds[0] >= 0:
            scores = scores.clip(*np.sort(family.score(family.bounds)))
        return family.mean(scores).clip(*family.bounds)
