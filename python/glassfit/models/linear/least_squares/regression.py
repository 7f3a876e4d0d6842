"""Least squares with inference."""

from dataclasses import replace

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.alternatives import Found, Request
from glassfit.base.covariance import critical_value
from glassfit.base.inference.model import InferenceModel
from glassfit.base.inference.notes import saturated_note
from glassfit.base.inference.quantiles import estimate_frame, for_each_quantile, read_limits
from glassfit.base.linear_model import LinearRegressor
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.training import TrainingData
from glassfit.models.linear.alternatives import subsets_within
from glassfit.models.linear.incremental import IncrementalRegressor
from glassfit.models.linear.least_squares.fit import LeastSquaresFit, fit_least_squares
from glassfit.models.linear.least_squares.outcomes import NormalOutcomes
from glassfit.rules import FLAG, one_of


@estimator
class LeastSquaresModel(InferenceModel, LinearRegressor):
    """Least squares on all terms, or on chosen ones.

    Parameters
    ----------
    fit_intercept : bool, default True
        Without an intercept, the first column of labels has a term for every level.

    Attributes
    ----------
    solution_ : LeastSquaresFit
        What `summary` and `predict_interval` are computed from.
    """

    fit_intercept: bool = parameter(default=True, rule=FLAG)

    solution_: LeastSquaresFit = fitted("fit")

    _is_least_squares = True

    def predict_interval(
        self, X: TableLike, level: float = 0.95, kind: str = "prediction", *, sample_weight: VectorLike = None
    ) -> FloatArray:
        """Rows × (lower, upper).

        Parameters
        ----------
        level : float, default 0.95
        kind : {"prediction", "confidence"}, default "prediction"
            Whether the interval is for one new observation, or for the mean of many.
        sample_weight : optional
            After a fit with precision weights, those of the new rows; by default the mean weight in training.
        """
        one_of("prediction", "confidence").check("kind", kind)
        table, estimates = self._encode(X), self.solution_.estimates
        if not estimates.df_residual:
            raise ValueError(saturated_note(estimates))
        if kind == "confidence":
            self._testable("An interval for the mean")
        design, runner, covariance = self._design(table), self._runner(), self._covariance()
        variances, df = covariance.score_variances(design, runner), covariance.score_df(design, runner)
        if kind == "prediction":
            weights = {} if sample_weight is None else self._read_roles(X, sample_weight=sample_weight)
            variance, variance_df = self._new_row_variance(covariance.dispersion_df)
            with np.errstate(divide="ignore", invalid="ignore"):
                noise = variance / weights.get("sample_weight", estimates.sample_size.default_weight)
                share = np.nan_to_num(variances / (variances + noise))
            variances, df = variances + noise, 1 / (share / df + (1 - share) / variance_df)
        margins = critical_value(level, df) * np.sqrt(variances)
        centres = self._predict(table) + self._read_roles(X, offset=None).get("offset", 0.0)
        return np.asarray(centres[:, None] + np.outer(margins, [-1, 1]))

    @for_each_quantile
    def predict_quantile(
        self, X: TableLike, q: float, level: float = 0.95, *, sample_weight: VectorLike = None
    ) -> pd.DataFrame:
        """For each row, the value that a share `q` of new observations stay below: `estimate lower upper`.

        The limits are tolerance limits, from the noncentral t. `sample_weight` is as in `predict_interval`.
        """
        return estimate_frame(X, *self._outcomes("predict_quantile", X, sample_weight).quantile(q, level))

    def predict_exceedance(
        self, X: TableLike, value: VectorLike, level: float = 0.95, *, sample_weight: VectorLike = None
    ) -> pd.DataFrame:
        """For each row, the chance that a new observation is above `value`: `estimate lower upper`.

        `value` is one number, one for each row, or the name of a column of X.
        """
        outcomes = self._outcomes("predict_exceedance", X, sample_weight)
        return estimate_frame(X, *outcomes.exceedance(read_limits(X, value), level))

    def _outcomes(self, purpose: str, X: TableLike, sample_weight: VectorLike) -> NormalOutcomes:
        if not (estimates := self._testable(purpose).estimates).df_residual:
            raise ValueError(saturated_note(estimates))
        table, runner, covariance = self._encode(X), self._runner(), self._covariance()
        given = {} if sample_weight is None else self._read_roles(X, sample_weight=sample_weight)
        if not np.all(weights := given.get("sample_weight", estimates.sample_size.default_weight)):
            raise ValueError("A new row's sample_weight must be above 0.")
        design = self._design(table)
        return NormalOutcomes(
            self._predict(table) + self._read_roles(X, offset=None).get("offset", 0.0),
            np.sqrt(covariance.score_variances(design, runner)),
            covariance.score_df(design, runner),
            np.broadcast_to(np.sqrt(self.solution_.variance / weights), table.n_rows),
            covariance.dispersion_df,
            not covariance.is_robust,
        )

    @property
    def _typical_error(self) -> float | None:
        return float(np.sqrt(self.solution_.variance)) if self.solution_.estimates.df_residual else None

    def _keep(self, fit: LeastSquaresFit) -> None:
        coefficients = fit.estimates.coefficients[0]
        self.solution_, self.coef_, self.intercept_ = fit, coefficients[:-1], coefficients[-1]

    def _mark_selected(self, full_variance: tuple[float, float] | None = None) -> None:
        super()._mark_selected()
        self.solution_ = replace(self.solution_, full_variance=full_variance)

    def _new_row_variance(self, df: float) -> tuple[float, float]:
        """A new row's variance, and its degrees of freedom: `df`, unless the columns were selected."""
        fit = self.solution_
        if not fit.estimates.is_selected:
            return fit.variance, df
        if fit.full_variance is None:
            raise ValueError(
                "After selection, a prediction interval needs independent rows, and more of them than there "
                "were terms to choose from. Wrap the whole procedure in gf.Conformal instead."
            )
        # Selection lowers the residual variance by about as much as it raises the error on new rows.
        return max(fit.variance, 2 * fit.full_variance[0] - fit.variance), fit.full_variance[1]


@estimator("model.linear_regression")
class LinearRegression(LeastSquaresModel, IncrementalRegressor):
    """Least squares, with the errors, tests and intervals of R's `lm`.

    Of terms that are exactly dependent, the later is aliased: it gets coefficient 0 and no test.
    """

    _takes_offset = True

    def _fit(self, data: TrainingData) -> None:
        self._keep(fit_least_squares(data, self.terms_, fit_intercept=self._has_intercept))
        self._allow_for_dependence(data)

    def _alternatives(self, request: Request) -> Found:
        return subsets_within(self, request)
