"""A least-squares fit to any terms, with its table and measures."""

from typing import Any

import numpy as np

from glassfit import _core
from glassfit.base.covariance import Estimates, SampleSize, information_criteria
from glassfit.base.inference.notes import aliasing_notes, saturated_note, weight_notes
from glassfit.base.inference.view import TermView
from glassfit.data.design import Design
from glassfit.data.training import TrainingData
from glassfit.deferred import special
from glassfit.sections import section, stored

#: Residuals below this share of the target's size are rounding errors.
_ROUNDING = 1e-14


@section("fit.least_squares")
class LeastSquaresFit:
    estimates: Estimates = stored("estimates")
    residual_squares: float = stored("residual_squares")
    #: About the mean, or about 0 without an intercept.
    total_squares: float = stored("total_squares")
    #: Σ ln weight, for weights that are precisions.
    log_precision: float = stored("log_precision")
    #: After selection: the variance and its degrees of freedom in the fit to all columns, if that has any.
    full_variance: tuple[float, float] | None = stored("full_variance", absent=None, default=None)

    @property
    def variance(self) -> float:
        """The unbiased estimate; NaN without residual degrees of freedom."""
        df = self.estimates.df_residual
        return self.residual_squares / df if df else np.nan

    def scale(self, cov: str) -> tuple[float, float]:
        return self.variance, self.estimates.df_residual

    def stats(self) -> dict[str, Any]:
        """The measures of fit, as R's `lm` defines them."""
        estimates, squares = self.estimates, np.float64(self.residual_squares)
        n, df, n_slopes = (
            estimates.sample_size.n,
            estimates.df_residual,
            estimates.rank - estimates.has_intercept,
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            unexplained = squares / self.total_squares
            f_statistic = (self.total_squares - squares) / self.variance / (n_slopes or np.nan)
            log_likelihood = (self.log_precision - n * (1 + np.log(2 * np.pi * squares / n))) / 2
        return {
            "n": n,
            "df_residual": df,
            "r2": float(1 - unexplained),
            "adjusted_r2": float(1 - unexplained * (n - estimates.has_intercept) / (df or np.nan)),
            "sigma": float(np.sqrt(self.variance)),
            "sigma2_mle": float(squares / n),
            "f_statistic": float(f_statistic),
            "f_p_value": float(special.fdtrc(n_slopes, df, max(f_statistic, 0))),
            "deviance": float(squares),
        } | information_criteria(float(log_likelihood), estimates.rank + 1, n)


def fit_least_squares(data: TrainingData, design: Design, *, fit_intercept: bool) -> LeastSquaresFit:
    """Fits the terms in `design`, which may be any of a model's, and adds its notes to `data`."""
    view, sample_size = TermView.of_training(data.less_offset(), design, fit_intercept), SampleSize.of(data)
    found, squares, total = _core.fit_least_squares(view.sample, view.has_intercept, data.runner)
    estimates = view.estimates(found, sample_size)
    data.notes.sentences += weight_notes(data, sample_size) + aliasing_notes(
        estimates, design.names(data.schema)
    )
    if not fit_intercept:
        data.notes.add("Without an intercept, r2 measures the fit against predicting 0, not the mean.")
    size = np.hypot(np.sqrt(total), sample_size.target_mean * np.sqrt(sample_size.total_weight))
    if not estimates.df_residual:
        data.notes.warn(saturated_note(estimates))
    elif np.sqrt(squares) <= _ROUNDING * size:
        data.notes.add(
            f"The terms fit {data.target_name} exactly, so the errors and tests show only rounding."
        )
    log_precision = 0.0 if sample_size.has_frequencies else data.log_weight
    return LeastSquaresFit(estimates, squares, total, log_precision)
