"""Poisson regression of counts and rates."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.parameters import estimator, fitted
from glassfit.base.tasks import Regressor
from glassfit.data.containers import pandas_index
from glassfit.data.training import TrainingData
from glassfit.data.vectors import non_negative_numbers, read_vector
from glassfit.metrics import regression
from glassfit.models.linear.counts import count_offsets, for_each_row, log_exposure
from glassfit.models.linear.generalised.base import GeneralisedModel, GivenRows
from glassfit.models.linear.generalised.notes import dispersion_note
from glassfit.models.linear.inference.influence import Influence, Residuals
from glassfit.models.linear.inference.rows import TrainingRows
from glassfit.results.summary import Summary


@estimator("model.poisson_regression")
class PoissonRegression(GeneralisedModel, Regressor):
    """Counts whose log-mean is a sum of terms, plus the logarithm of each row's exposure.

    By default its errors allow for overdispersion, as those of R's `quasipoisson` family do, but are
    never smaller than Poisson's. A level that has only zeros is named, and gets Firth's correction.

    Attributes
    ----------
    had_exposure_ : bool
        Whether the fit had an exposure, so that the terms model a rate.
    """

    had_exposure_: bool = fitted("had_exposure")

    _family, _title, _ratio = "poisson", "Poisson regression", "rate_ratio"
    _covariances = ("quasi", "classical", "HC3")

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        *,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """`exposure` is each row's time, distance or population at risk. The terms then model a rate."""
        with self._fitting(X, y, sample_weight, groups=groups, time=time) as data:
            self._fit(data, count_offsets(data, y, exposure))
        return self

    def predict(self, X: TableLike, exposure: VectorLike = None) -> FloatArray:
        """The mean count at each row's `exposure`, which is 1 by default."""
        rates = super().predict(X)
        if exposure is None:
            return np.asarray(rates)
        series = read_vector(for_each_row(exposure, len(rates)), "exposure", len(rates), pandas_index(X))
        return np.asarray(rates * non_negative_numbers(series, "exposure"))

    def score(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None, exposure: VectorLike = None
    ) -> float:
        """R² of the predicted counts."""
        predicted = self.predict(X, exposure)
        if self.had_exposure_ and exposure is None:
            raise ValueError("The model was fitted with an exposure, so score needs one too.")
        return regression(read_vector(y, "y", len(predicted), pandas_index(X)), predicted, sample_weight).r2

    def summary(
        self,
        X: TableLike = None,
        y: VectorLike = None,
        level: float = 0.95,
        cov: str = "quasi",
        *,
        intervals: str = "auto",
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
    ) -> Summary:
        """Each term's `estimate std_error statistic p_value lower upper rate_ratio`.

        Parameters
        ----------
        X, y, sample_weight, exposure : optional
            The training rows, for HC3 errors and for profile intervals that the fit did not keep.
        level : float, default 0.95
        cov : {"quasi", "classical", "HC3"}, default "quasi"
            The variance is taken to be a multiple of the mean, equal to it, or anything.
        intervals : {"auto", "wald", "profile"}, default "auto"
            By default from the standard errors, but from the likelihood's profile after Firth's correction.
        """
        summary = self._summarise((X, y, sample_weight, exposure), level, cov, intervals)
        if cov == "HC3" or not summary.stats.get("dispersion", 0) > 0:
            return summary
        return replace(summary, notes=[*summary.notes, dispersion_note(summary.stats["dispersion"], cov)])

    def influence(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None, exposure: VectorLike = None
    ) -> Influence:
        """Each training row's residual, leverage and Cook's distance, allowing for overdispersion."""
        residuals = self._residuals("influence", (X, y, sample_weight, exposure))
        return residuals.influence(self.target_name_, self._unpenalised("influence").scale("quasi")[0])

    @property
    def _score_name(self) -> str:
        return f"log-mean of {self.target_name_}"

    def _fit(self, data: TrainingData, offsets: FloatArray | None = None) -> None:
        self.had_exposure_ = offsets is not None
        if self.had_exposure_:
            data.notes.add(
                "The fit used an exposure, so predict gives a rate for one unit unless given another."
            )
        intercepts, coefs = self._solve(data, offsets)
        self.intercept_, self.coef_ = float(intercepts[0]), coefs[0]

    @property
    def _link(self) -> str:
        return "log"

    def _offsets(self, rows: TrainingRows, exposure: VectorLike) -> FloatArray | None:
        if (exposure is not None) != self._unpenalised("exposure").has_offsets:
            raise ValueError("Pass exposure with the training rows if, and only if, the fit had one.")
        if exposure is None:
            return None
        return log_exposure(rows.per_row(for_each_row(exposure, rows.given.n_rows), "exposure"))

    def _residuals(self, purpose: str, given: GivenRows) -> Residuals:
        rows = self._rows(purpose, given)
        offsets = self._offsets(rows, given[3])
        means = self._predict(rows.table) * (1.0 if offsets is None else np.exp(offsets))
        return Residuals(
            rows, self._unpenalised(purpose).estimates, means, rows.target - means, means, self._runner()
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
