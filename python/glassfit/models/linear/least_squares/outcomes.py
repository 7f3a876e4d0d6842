"""The quantiles of a new observation under least squares, and its chance of exceeding a value."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.covariance import critical_value
from glassfit.base.inference.quantiles import combined_limits, dispersion_ratios
from glassfit.deferred import special

#: Beyond these the noncentral t is slow to compute, and combined limits are as good.
_MOST_EXACT_DF, _MOST_NONCENTRALITY = 500, 60


@dataclass(frozen=True, eq=False)
class NormalOutcomes:
    """Each new row's mean with its standard error, and the standard deviation of the row about that mean."""

    means: FloatArray
    errors: FloatArray
    df: FloatArray | float
    deviations: FloatArray
    deviation_df: float
    #: Whether the errors come from the same estimate of the variance, so that limits are exact.
    is_classical: bool

    def quantile(self, q: float, level: float) -> FloatArray:
        """Estimates, lower limits and upper limits."""
        gaps, margins = special.ndtri(q) * self.deviations, critical_value(level, self.df) * self.errors
        ratios = np.sqrt(dispersion_ratios(level, self.deviation_df))[:, None]
        limits = combined_limits(gaps, [gaps - margins, gaps + margins], ratios * gaps)
        tails = np.array([[1 - level], [1 + level]]) / 2
        limits = self._exactly(limits, gaps, lambda t: special.nctdtrit(self.deviation_df, t, tails))
        return self.means + np.vstack([gaps, limits])

    def exceedance(self, values: FloatArray, level: float) -> FloatArray:
        """As `quantile`."""
        gaps, margins = self.means - values, critical_value(level, self.df) * self.errors
        ratios = np.sqrt(dispersion_ratios(level, self.deviation_df))[:, None]
        limits = combined_limits(gaps, [gaps - margins, gaps + margins], gaps / ratios)
        tails = np.array([[1 + level], [1 - level]]) / 2
        limits = self._exactly(limits, gaps, lambda t: special.nctdtrinc(self.deviation_df, tails, t))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.nan_to_num(special.ndtr(np.vstack([gaps, limits]) / self.deviations)))

    def _exactly(
        self, limits: FloatArray, gaps: FloatArray, invert: Callable[[FloatArray], FloatArray]
    ) -> FloatArray:
        """Where it can, `invert` gives the limits from the `gaps`, both in standard errors."""
        if self.is_classical and self.deviation_df <= _MOST_EXACT_DF:
            rows = np.abs(gaps) < _MOST_NONCENTRALITY * self.errors
            exact = invert(gaps[rows] / self.errors[rows]) * self.errors[rows]
            limits[:, rows] = np.where(np.isfinite(exact), exact, limits[:, rows])
        return limits
