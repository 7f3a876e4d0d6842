"""Intervals for the mean of a generalised linear model, and the distribution of a new observation."""

from dataclasses import dataclass, replace

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.covariance import critical_value
from glassfit.base.families import LINKS, Family
from glassfit.base.inference.quantiles import combined_limits, dispersion_ratios
from glassfit.base.mixture import Observations, valid_means
from glassfit.deferred import special
from glassfit.models.linear.generalised.fit import LikelihoodFit

_LEAST_CHANCE = 1e-15
#: The smallest overdispersion, relative to the Poisson variance, that the limits use.
_LEAST_EXCESS = 1e-6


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
        lower, means, upper = (self.means(side * sign * margins) for side in (-1, 0, 1))
        # Scores on both sides of a pole of the link leave the mean without a limit.
        return np.column_stack(
            [np.where(lower > means, -np.inf, lower), np.where(upper < means, np.inf, upper)]
        )

    def means(self, changes: FloatArray | float) -> FloatArray:
        return valid_means(self.family, self.scores + changes)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """New observations. Their quantiles and chances come as estimates, lower limits and upper limits."""

    scores: ScoreEstimates
    fit: LikelihoodFit
    #: The kind of model-based covariance.
    cov: str
    #: An upper limit on the degrees of freedom of the dispersion.
    dispersion_df: float
    weights: FloatArray | float
    trials: FloatArray | float
    runner: _core.Runner

    def interval(self, level: float) -> FloatArray:
        """Quantiles of the family's distribution, averaged over the error of the score."""
        scores, (dispersion, df) = self.scores, self.fit.scale(self.cov)
        # A normal mixture imitates Student's t at this level: the dispersion's uncertainty moves the tail
        # probability, and the score's uncertainty scales its standard error.
        critical = critical_value(level, df)
        errors = scores.errors * critical_value(level, np.minimum(scores.df, df)) / critical
        own = self._observations(scores.family, scores.means(0.0), dispersion)
        return own.averaged_quantiles(scores.scores, errors, special.ndtr([-critical, critical]).tolist())

    def quantile(self, q: float, level: float) -> FloatArray:
        own, others = self._distributions(level)
        estimates, family = own.quantile(q), self.scores.family
        found = np.array([[each.quantile(q) for each in pair] for pair in others])
        limits = combined_limits(estimates, *found)
        if family.is_discrete:
            counts = np.round(limits * own.sizes, 9)
            limits = np.array([np.floor(counts[0]), np.ceil(counts[1])]) / own.sizes
        elif family.bounds[0] == 0:
            rows = (found > 0).all(axis=(0, 1)) & (estimates > 0)
            limits[:, rows] = np.exp(combined_limits(np.log(estimates[rows]), *np.log(found[..., rows])))
        return np.vstack([estimates, limits.clip(*family.bounds)])

    def exceedance(self, values: FloatArray, level: float) -> FloatArray:
        own, others = self._distributions(level)
        estimates = own.exceedance(values)
        found = np.array([[each.exceedance(values) for each in pair] for pair in others])
        centre, around = (
            special.ndtri(each.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)) for each in (estimates, found)
        )
        lower, upper = np.where(
            (found == estimates).all(axis=(0, 1)), estimates, special.ndtr(combined_limits(centre, *around))
        )
        return np.array([estimates, np.minimum(lower, estimates), np.maximum(upper, estimates)])

    def _distributions(self, level: float) -> tuple[Observations, list[list[Observations]]]:
        """The distribution at the estimates, and at the limits of the score and of the dispersion."""
        scores, fit, (dispersion, df) = self.scores, self.fit, self.fit.scale(self.cov)
        if fit.has_estimated_shape:
            df = min(fit.estimates.df_residual, self.dispersion_df)
            scores = replace(scores, df=np.minimum(scores.df, df))
        family, means, mean = scores.family, scores.means(0.0), fit.estimates.sample_size.target_mean
        at = self._observations
        others = [[at(family, each, dispersion) for each in scores.mean_interval(level).T]]
        if fit.has_estimated_shape and family.shape:
            # A negative binomial's variance is the mean times 1 + mean/theta.
            # Its estimate by maximum likelihood does not allow for the coefficients.
            unbiased = fit.estimates.sample_size.n / fit.estimates.df_residual
            ratios = unbiased * dispersion_ratios(level, df / (1 + 1 / family.shape))
            shapes = mean / np.maximum(ratios * (1 + mean / family.shape) - 1, _LEAST_EXCESS)
            others.append([at(replace(family, shape=shape), means, dispersion) for shape in shapes.tolist()])
        elif np.isfinite(df):
            # Skewed observations estimate their variance less precisely than normal ones.
            power, unit = family.variance_power or 0, dispersion / fit.estimates.sample_size.default_weight
            excess = power * (power - 1) / 2 * unit * mean ** (power - 2) if power > 1 else 0
            ratios = dispersion_ratios(level, min(df / (1 + excess), self.dispersion_df))
            others.append(
                [at(family, means, max(ratio * dispersion, fit.nominal_dispersion or 0)) for ratio in ratios]
            )
        return at(family, means, dispersion), others

    def _observations(self, family: Family, means: FloatArray, dispersion: float) -> Observations:
        # A discrete target is a count divided by its size.
        if not family.is_discrete:
            sizes, dispersions = np.ones(1), dispersion / np.atleast_1d(self.weights)
        elif (nominal := self.fit.nominal_dispersion) is not None:
            sizes, dispersions = np.atleast_1d(self.trials), np.array([dispersion / nominal])
        else:
            sizes, dispersions = np.atleast_1d(self.trials * self.weights / dispersion), np.ones(1)
        sizes = np.maximum(sizes.round(), 1) if family.takes_trials else sizes
        dispersions, sizes, means = np.broadcast_arrays(dispersions, sizes, means)
        return Observations(family, means, dispersions, sizes, self.runner)
