"""Least squares with inference."""

from typing import TYPE_CHECKING

import numpy as np

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.covariance import critical_value
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.containers import pandas_index
from glassfit.data.training import TrainingData
from glassfit.data.vectors import read_weights
from glassfit.models.linear.incremental import IncrementalRegressor
from glassfit.models.linear.inference.influence import Influence, Residuals
from glassfit.models.linear.inference.notes import collinearity_notes, no_freedom_note
from glassfit.models.linear.inference.rows import TrainingRows
from glassfit.models.linear.least_squares.fit import LeastSquaresFit, fit_least_squares
from glassfit.results.summary import Summary
from glassfit.rules import FLAG, one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@estimator("model.linear_regression")
class LinearRegression(IncrementalRegressor):
    """Least squares, with the errors, tests and intervals of R's `lm`.

    Of terms that are exactly dependent, the later is aliased: it gets coefficient 0 and no test.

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

    _keeps_weight_scale = True

    def summary(
        self,
        X: TableLike = None,
        y: VectorLike = None,
        level: float = 0.95,
        cov: str = "classical",
        *,
        sample_weight: VectorLike = None,
    ) -> Summary:
        """Each term's `estimate std_error statistic p_value lower upper`.

        Parameters
        ----------
        X, y, sample_weight : optional
            The training rows, which only ``cov="HC3"`` needs.
        level : float, default 0.95
            Of the intervals.
        cov : {"classical", "HC3"}, default "classical"
            HC3 errors hold even if the variance differs from row to row.
        """
        self._require_fitted()
        one_of("classical", "HC3").check("cov", cov)
        fit = self.solution_
        errors, notes = fit.estimates.errors(fit.variance), list[str]()
        if cov == "HC3":
            errors, notes = self._residuals("cov='HC3'", X, y, sample_weight).robust_errors()
        notes += collinearity_notes(self, fit.estimates, errors, fit.estimates.df_residual)
        table = fit.table(self.term_names_, level, errors)
        title = f"Linear regression of {self.target_name_}, with {100 * level:g}% intervals"
        return Summary(title, table, fit.stats(), self.notes_ + notes)

    def predict_interval(
        self, X: TableLike, level: float = 0.95, *, kind: str = "prediction", sample_weight: VectorLike = None
    ) -> FloatArray:
        """Rows × (lower, upper).

        Parameters
        ----------
        level : float, default 0.95
        kind : {"prediction", "confidence"}, default "prediction"
            Whether the interval is for one new observation, or for the mean of many.
        sample_weight : optional
            After a fit with precision weights, those of the new rows; 1 by default.
        """
        one_of("prediction", "confidence").check("kind", kind)
        table, estimates = self._encode(X), self.solution_.estimates
        if not estimates.df_residual:
            raise ValueError(no_freedom_note(estimates))
        variances = estimates.score_variances(self._design(table), self._runner())
        if kind == "prediction":
            weights = read_weights(sample_weight, table.n_rows, pandas_index(X))
            with np.errstate(divide="ignore"):
                variances += 1.0 if weights is None else 1 / weights
        margins = critical_value(level, estimates.df_residual) * np.sqrt(self.solution_.variance * variances)
        return np.asarray(self._predict(table)[:, None] + np.outer(margins, [-1, 1]))

    def influence(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Influence:
        """Each training row's residual, leverage and Cook's distance, with diagnostic plots."""
        residuals = self._residuals("influence", X, y, sample_weight)
        return residuals.influence(self.target_name_, self.solution_.variance, studentize=True)

    def plot(self, ax: "Axes | None" = None, level: float = 0.95) -> "Axes":
        """Each term's effect with its interval: of a level, or of one standard deviation of a number."""
        from glassfit.models.linear.plots.coefficients import plot_terms

        return plot_terms(self, self.summary(level=level).table, self.target_name_, ax, level)

    @property
    def _typical_error(self) -> float | None:
        return float(np.sqrt(self.solution_.variance)) if self.solution_.estimates.df_residual else None

    def _fit(self, data: TrainingData) -> None:
        self.solution_ = fit_least_squares(
            data,
            self.terms_,
            fit_intercept=self.fit_intercept,
            weight_type=self.weight_type,
        )
        self.coef_, self.intercept_ = self.solution_.coef, self.solution_.intercept

    def _residuals(self, purpose: str, X: TableLike, y: VectorLike, weights: VectorLike) -> Residuals:
        self._require_fitted()
        estimates = self.solution_.estimates
        rows = TrainingRows.read(self, estimates.sample_size, purpose, X, y, weights)
        predicted = self._predict(rows.table)
        return Residuals(rows, estimates, predicted, rows.target - predicted, 1.0, self._runner())
