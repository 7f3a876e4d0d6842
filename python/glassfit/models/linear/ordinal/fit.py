"""A cumulative link model by maximum likelihood, with its measures."""

from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import Estimates, SampleSize, information_criteria
from glassfit.base.inference.view import TermView
from glassfit.data.response import Response
from glassfit.sections import section, stored


@section("fit.ordinal")
class OrdinalFit:
    """Its estimates have a score for each threshold, with that threshold's negative as the intercept."""

    estimates: Estimates = stored("estimates")
    #: For the fit and for the thresholds alone. Relative weights are rescaled to a mean of 1.
    log_likelihood: float = stored("log_likelihood")
    null_log_likelihood: float = stored("null_log_likelihood")
    #: Whether the weights are numbers of cases. Otherwise only their ratios matter.
    weights_are_counts: bool = stored("weights_are_counts")
    #: The weight of one observation: 1 for counts, and else Kish's Σw²/Σw.
    dispersion: float = stored("dispersion")
    converged: bool = stored("converged")
    n_steps: int = stored("n_steps")
    #: For each term, whether it causes separation.
    is_separating: IntArray = stored("is_separating", shape="terms")

    def scale(self, cov: str) -> tuple[float, float]:
        return self.dispersion, np.inf

    def stats(self) -> dict[str, Any]:
        """The measures of fit, as R's `polr` defines them."""
        size, estimates = self.estimates.sample_size, self.estimates
        n = round(size.total_weight) if self.weights_are_counts and not size.has_frequencies else size.n
        n_parameters = len(estimates.coefficients) + int((~estimates.aliased).sum())
        return (
            {"n": n, "df_residual": max(n - n_parameters, 0)}
            | {"deviance": -2 * self.log_likelihood, "null_deviance": -2 * self.null_log_likelihood}
            | information_criteria(self.log_likelihood, n_parameters, n)
            | {"converged": self.converged}
        )


def ranks_of(response: Response, order: IntArray) -> FloatArray:
    return np.asarray(np.argsort(order).astype(np.float64).take(response.target.astype(np.intp)))


def maximise(
    terms: _core.Table,
    ranks: FloatArray,
    weights: FloatArray | None,
    settings: dict[str, Any],
    runner: _core.Runner,
) -> tuple[TermView, dict[str, Any]]:
    view = TermView.of(terms, ranks, weights, True, runner)
    assert isinstance(view.sample, _core.Sample)
    return view, _core.fit_ordinal(view.sample, settings, runner)


def fit_ordinal(
    view: TermView, found: dict[str, Any], size: SampleSize, weights: FloatArray | None, *, are_counts: bool
) -> OrdinalFit:
    """From what `maximise` gives."""
    log_likelihoods, n_steps, converged, separating = found["outcome"]
    unit = 1.0 if are_counts else size.total_weight / size.n_rows
    dispersion = 1.0 if are_counts or weights is None else float(unit * np.mean(np.square(weights / unit)))
    is_separating = np.isin(np.arange(view.n_terms), view.places()[separating or []]).astype(np.intp)
    likelihood, null = (each / unit for each in log_likelihoods)
    return OrdinalFit(
        view.estimates(found, size),
        likelihood,
        null,
        are_counts,
        dispersion,
        converged,
        n_steps,
        is_separating,
    )
