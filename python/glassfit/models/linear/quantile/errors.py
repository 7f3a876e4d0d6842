"""The errors of a quantile regression, which rest on the density of the target at the fitted quantile."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.covariance import Covariance, Estimates, RowGradients, SampleSize
from glassfit.base.inference.robust import Sandwich
from glassfit.base.inference.view import TermView
from glassfit.data.response import Response
from glassfit.deferred import special
from glassfit.messages import setting

#: Below this share of the mean absolute residual, a residual or a gap between fits is rounding error.
_ROUNDING = 1.5e-8


def bandwidth(quantile: float, n: float) -> float:
    """The Hall-Sheather bandwidth, on the scale of probability."""
    z = special.ndtri(quantile)
    return float(
        (special.ndtri(0.975) ** 2 * 1.5 * np.exp(-z * z) / (2 * np.pi) / (2 * z * z + 1) / n) ** (1 / 3)
    )


def neighbours(quantile: float, n: float) -> list[float]:
    """The quantiles one bandwidth below and above. The bandwidth is halved until both are in (0, 1)."""
    width = bandwidth(quantile, n)
    while not 0 < quantile - width <= quantile + width < 1:
        width /= 2
    return [quantile - width, quantile + width]


def inverse_products(
    design: _core.Table,
    weights: FloatArray | None,
    has_intercept: bool,
    size: SampleSize,
    runner: _core.Runner,
) -> Estimates:
    """Estimates whose covariance is the inverse of X'WX, and whose coefficients are 0."""
    view = TermView.of(design, np.zeros(design.n_rows), weights, has_intercept, runner)
    return view.estimates(_core.fit_least_squares(view.sample, has_intercept, runner)[0], size)


@dataclass(frozen=True, eq=False)
class QuantileErrors:
    """The covariances of quantreg's `summary.rq`. Each is None if the density cannot be estimated."""

    quantile: float
    #: Their covariance is the inverse of X'WX.
    estimates: Estimates
    design: _core.Table
    response: Response
    residuals: FloatArray
    runner: _core.Runner

    def from_spacings(self, spacings: FloatArray) -> Covariance | None:
        """The Hendricks-Koenker ("nid") covariance, from the gaps between the fits at the `neighbours`."""
        low, high = neighbours(self.quantile, self.estimates.sample_size.n)
        is_apart = spacings > self._rounding
        return self._sandwich(
            "nid", np.divide(high - low, spacings, out=np.zeros(len(spacings)), where=is_apart)
        )

    def from_kernel(self) -> Covariance | None:
        """Powell's kernel ("ker") covariance."""
        return self._sandwich("ker", self._kernel_densities)

    def from_order(self) -> Covariance | None:
        """The "iid" covariance, from the slope of the ordered residuals near 0."""
        if self.response.frequencies is not None:
            raise ValueError(f"{setting('cov', 'iid')} needs single rows, and these have frequency weights.")
        residuals, n, rank = self.residuals * self._precisions, len(self.residuals), self.estimates.rank
        n_exact = int(np.count_nonzero(np.abs(self.residuals) <= self._rounding))
        places = n_exact + np.arange(max(rank + 1, int(np.ceil(n * bandwidth(self.quantile, n)))) + 1)
        if places[-1] >= n:
            return None
        nearest = np.sort(residuals[np.argsort(np.abs(residuals), kind="stable")[places]])
        line = _core.Sample(_core.Table.dense(len(places), [places[:, None] / (n - rank)]), nearest, None)
        sparsity = _core.fit_quantiles(line, True, [0.5], self.runner)[0][0][0]
        return self._meat.model_based("iid", self._sign_variance * sparsity**2, self.estimates.df_residual)

    def robust(self, centre: FloatArray) -> Sandwich:
        """For dependent rows, with the kernel's densities, as by Parente and Santos Silva.

        If those densities cannot be estimated, the covariance is 0, and the caller reports no errors.
        """
        unknown = self.estimates, np.broadcast_to(self._weights, len(self.residuals)), np.inf
        bread, curvatures, density = self._bread(self._kernel_densities) or unknown
        signs = np.where(np.abs(self.residuals) > self._rounding, self.quantile - (self.residuals < 0), 0.0)
        gradients = (self._weights * signs / density)[:, None]
        rows = RowGradients(self.design, gradients, np.sqrt(curvatures)[:, None, None], self.runner)
        return Sandwich(bread, rows, self.response, self._sign_variance / density**2, centre)

    @property
    def _sign_variance(self) -> float:
        return self.quantile * (1 - self.quantile)

    @cached_property
    def _rounding(self) -> float:
        return _ROUNDING * float(np.abs(self.residuals).mean())

    @cached_property
    def _weights(self) -> FloatArray | float:
        weights = self.response.with_relative_weights().weights
        return 1.0 if weights is None else weights

    @property
    def _precisions(self) -> FloatArray | float:
        return 1.0 if self.response.has_frequency_weights else self._weights

    @cached_property
    def _meat(self) -> Estimates:
        """The inverse of the gradient's covariance, but for `_sign_variance`."""
        if self.response.weights is None or self.response.has_frequency_weights:
            return self.estimates
        return self._inverse(np.broadcast_to(self._weights, len(self.residuals)) ** 2)

    @cached_property
    def _kernel_densities(self) -> FloatArray:
        """As in quantreg, the bandwidth is that of the residuals times their weights."""
        residuals, copies = self.residuals * self._precisions, self.response.frequencies
        method = "linear" if copies is None else "inverted_cdf"
        quartiles = np.quantile(residuals, [0.25, 0.75], weights=copies, method=method)  # type: ignore[call-overload]
        deviation = np.sqrt(np.cov(residuals, aweights=copies))
        reach = np.ptp(special.ndtri(neighbours(self.quantile, self.estimates.sample_size.n)))
        if not (width := reach * min(deviation, np.ptp(quartiles) / 1.34)) > self._rounding:
            return np.zeros(len(residuals))
        with np.errstate(over="ignore"):
            return np.asarray(
                self._precisions * np.exp(-np.square(residuals / width) / 2) / (width * np.sqrt(2 * np.pi))
            )

    def _inverse(self, weights: FloatArray) -> Estimates:
        return inverse_products(
            self.design, weights, self.estimates.has_intercept, self.estimates.sample_size, self.runner
        )

    def _bread(self, densities: FloatArray) -> tuple[Estimates, FloatArray, float] | None:
        """The inverse curvature of the loss and each row's part in it, in units of the mean density."""
        if not (density := float(densities.mean())) > 0:
            return None
        bread = self._inverse(curvatures := self._weights * densities / density)
        is_complete = np.array_equal(bread.aliased, self.estimates.aliased)
        return (
            (replace(bread, coefficients=self.estimates.coefficients), curvatures, density)
            if is_complete
            else None
        )

    def _sandwich(self, kind: str, densities: FloatArray) -> Covariance | None:
        if (found := self._bread(densities)) is None or not np.array_equal(
            self._meat.aliased, self.estimates.aliased
        ):
            return None
        (bread, _, density), is_kept = found, self.estimates.is_estimated[0]
        outer, inner = (each.whole_factor(bread.origin)[:, 0, is_kept] for each in (bread, self._meat))
        lengths = np.linalg.norm(inner, axis=0)
        factor = np.zeros((len(inner), 1, len(is_kept)))
        factor[:, 0, is_kept] = np.linalg.solve((inner / lengths).T, (outer / lengths).T @ outer) / density
        sandwich = replace(bread, covariance_factor=factor, diagonal=None)
        return sandwich.model_based(kind, self._sign_variance, self.estimates.df_residual)
