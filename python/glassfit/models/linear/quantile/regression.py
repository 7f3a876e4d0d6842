"""Quantile regression."""

from dataclasses import replace
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.covariance import Covariance, Estimates, SampleSize, information_criteria
from glassfit.base.inference.influence import Residuals
from glassfit.base.inference.model import InferenceModel
from glassfit.base.inference.notes import aliasing_notes, saturated_note
from glassfit.base.inference.quantiles import QUANTILE
from glassfit.base.inference.robust import Sandwich
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.tasks import Regressor
from glassfit.data.training import TrainingData
from glassfit.models.linear.quantile.errors import QuantileErrors, inverse_products, neighbours
from glassfit.rules import FLAG, one_of
from glassfit.sections import section, stored

#: With fewer rows beyond the quantile for each coefficient, the standard errors are unreliable.
_FEWEST_BEYOND = 5
_NO_DENSITY = (
    "Too many rows lie exactly on the fit to estimate the density of the target there, so there are no "
    "standard errors or tests. gf.bootstrap needs no density."
)
_KERNEL = (
    "The fits at the neighbouring quantiles meet or cross in too many rows, so the errors are Powell's (ker)."
)


@section("fit.quantile")
class QuantileFit:
    quantile: float = stored("quantile")
    #: Their covariance is the inverse of X'WX, which serves only to compare terms.
    estimates: Estimates = stored("estimates")
    covariance: Covariance = stored("covariance")
    #: The mean pinball loss of the fit, and of the best constant.
    loss: float = stored("loss")
    null_loss: float = stored("null_loss")
    converged: bool = stored("converged")

    def scale(self, cov: str) -> tuple[float, float]:
        return 1.0, self.estimates.df_residual

    def stats(self) -> dict[str, Any]:
        """The likelihood is the asymmetric Laplace distribution's, as in quantreg."""
        n, quantile = self.estimates.sample_size.n, self.quantile
        with np.errstate(divide="ignore", invalid="ignore"):
            explained = 1 - np.float64(self.loss) / self.null_loss
            log_likelihood = n * (np.log(quantile * (1 - quantile)) - 1 - np.log(self.loss))
        stats = {
            "n": n,
            "df_residual": self.estimates.df_residual,
            "pinball_loss": self.loss,
            "pseudo_r2": float(explained),
        }
        return (
            stats
            | information_criteria(float(log_likelihood), self.estimates.rank, n)
            | {"converged": self.converged}
        )


@estimator("model.quantile_regression")
class QuantileRegression(InferenceModel, Regressor):
    """A quantile of the target as a sum of terms: the exact minimum of the pinball loss, as quantreg's `rq`.

    The errors are by default those of ``summary(se = "nid")``, which let the spread differ from row to row.
    `summary` also takes ``cov="ker"`` and ``"iid"``, with the training rows.

    Parameters
    ----------
    quantile : float, default 0.5
        The share of the targets that should lie below the prediction.
    fit_intercept : bool, default True
        Without an intercept, the first column of labels has a term for every level.

    Attributes
    ----------
    solution_ : QuantileFit
        What `summary` and `predict_interval` are computed from.
    """

    quantile: float = parameter(default=0.5, rule=QUANTILE, kw_only=False)
    fit_intercept: bool = parameter(default=True, rule=FLAG)

    solution_: QuantileFit = fitted("fit")

    _title = "Quantile regression"
    _covariances = ("nid", "ker", "iid")
    _assumes_precision_weights = False

    def predict_interval(self, X: TableLike, level: float = 0.95, kind: str = "confidence") -> FloatArray:
        """Rows × (lower, upper), for the quantile itself. For a new observation, fit two quantiles.

        Parameters
        ----------
        level : float, default 0.95
        kind : {"confidence"}, default "confidence"
        """
        one_of("confidence").check("kind", kind)
        table, runner, covariance = self._encode(X), self._runner(), self._covariance()
        if np.isnan(covariance.df).all():
            raise ValueError(_NO_DENSITY)
        margins = covariance.score_margins(self._design(table), level, runner)
        return np.asarray(self._predict(table)[:, None] + np.outer(margins, [-1, 1]))

    @property
    def _target_quantile(self) -> float:
        return self.quantile

    def _fit(self, data: TrainingData) -> None:
        quantile, design, size, runner = (
            float(self.quantile),
            self._design(data.table),
            SampleSize.of(data),
            data.runner,
        )
        weights = data.response.with_relative_weights().weights
        estimates = inverse_products(design, weights, self._has_intercept, size, runner)
        is_kept = estimates.is_estimated[0] | (np.arange(len(self.terms_) + 1) == len(self.terms_))
        terms = (
            design
            if is_kept.all()
            else design.terms([(j, "plain") for j in np.flatnonzero(is_kept[:-1]).tolist()])
        )
        sample = _core.Sample(terms, data.target, weights)
        fits = _core.fit_quantiles(
            sample, self._has_intercept, [quantile, *neighbours(quantile, size.n)], runner
        )
        (own, converged, is_unique), (below, *_), (above, *_) = fits
        coefficients = np.zeros((2, len(is_kept)))
        coefficients[:, is_kept] = own, np.subtract(above, below)
        self.coef_, self.intercept_ = coefficients[0, :-1], coefficients[0, -1]
        estimates = replace(estimates, coefficients=coefficients[:1])
        model = np.ascontiguousarray(coefficients[:, -1]), np.ascontiguousarray(coefficients[:, :-1])
        predicted, spacings = _core.linear_scores(design, model, runner)
        errors = QuantileErrors(quantile, estimates, design, data.response, data.target - predicted, runner)
        covariance = errors.from_spacings(spacings) if estimates.df_residual else None
        if covariance is None and estimates.df_residual and (covariance := errors.from_kernel()):
            covariance = replace(covariance, notes=(_KERNEL,))
        constant = (
            np.quantile(data.target, quantile, weights=weights, method="inverted_cdf")
            if self._has_intercept
            else 0
        )
        loss, null_loss = (
            _pinball(each, quantile, weights) for each in (errors.residuals, data.target - constant)
        )
        self.solution_ = QuantileFit(
            quantile, estimates, covariance or _without_errors(estimates), loss, null_loss, converged
        )
        self._note(data, is_unique=is_unique)
        self._allow_for_dependence(data)

    def _note(self, data: TrainingData, *, is_unique: bool) -> None:
        notes, fit, estimates = data.notes, self.solution_, self.solution_.estimates
        notes.sentences += aliasing_notes(estimates, self.term_names_)
        n_beyond = estimates.sample_size.n * min(fit.quantile, 1 - fit.quantile)
        if not estimates.df_residual:
            notes.warn(saturated_note(estimates))
        elif n_beyond < _FEWEST_BEYOND * estimates.rank:
            notes.add(
                f"Only about {n_beyond:.3g} rows lie beyond this quantile, for {estimates.rank:,} "
                "coefficients, so the errors are rough and may be too small."
            )
        if not is_unique:
            notes.add(
                "Other coefficients fit equally well, as any value between two middle ones is a median. "
                "These give the lowest."
            )
        if not fit.converged:
            notes.not_converged("The fit did not converge. Look for extreme values in X, y or the weights.")

    @property
    def _about(self) -> str:
        return f"the {self._fitted_name}"

    @property
    def _fitted_name(self) -> str:
        quantile = self.solution_.quantile
        return f"{'median' if quantile == 0.5 else f'{quantile:g} quantile'} of {self.target_name_}"

    def _errors(self, rows: TrainingRows) -> QuantileErrors:
        fit, residuals = self.solution_, rows.response.target - self._predict(rows.table)
        return QuantileErrors(
            fit.quantile, fit.estimates, rows.design, rows.response, residuals, self._runner()
        )

    def _covariance(self, cov: str = "auto", given: GivenRows | None = None) -> Covariance:
        found = super()._covariance(cov, given)
        if found.is_robust:
            return found if found.factor.any() else _without_errors(self.solution_.estimates)
        if found.kind == "nid":
            return self.solution_.covariance
        errors = self._errors(self._rows(f"cov={cov!r}", given or GivenRows()))
        return (errors.from_kernel() if cov == "ker" else errors.from_order()) or _without_errors(
            errors.estimates
        )

    def _sandwich(self, rows: TrainingRows) -> Sandwich:
        return self._errors(rows).robust(self.terms_.means)

    def _residuals(self, rows: TrainingRows) -> Residuals:
        raise ValueError(
            "influence is not for quantile regression, where only the sign of a residual matters."
        )


def _pinball(residuals: FloatArray, quantile: float, weights: FloatArray | None) -> float:
    return float(np.average(residuals * (quantile - (residuals < 0)), weights=weights))


def _without_errors(estimates: Estimates) -> Covariance:
    found = estimates.model_based("nid", 0.0, estimates.df_residual)
    return replace(
        found, df=np.full_like(found.df, np.nan), notes=(_NO_DENSITY,) * bool(estimates.df_residual)
    )
