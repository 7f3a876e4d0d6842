"""Poisson regression of counts and rates."""

from typing import Any, Self

import numpy as np

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.families import Family
from glassfit.base.parameters import estimator, fitted
from glassfit.base.tasks import Regressor
from glassfit.data.containers import pandas_index
from glassfit.data.training import TrainingData
from glassfit.data.vectors import non_negative_numbers, read_vector
from glassfit.metrics import regression
from glassfit.models.linear.counts import for_each_row
from glassfit.models.linear.generalised.base import GeneralisedModel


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

    _title, _covariances = "Poisson regression", ("quasi", "classical")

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
        with self._fitting(X, y, sample_weight, exposure=exposure, groups=groups, time=time) as data:
            self._fit(data, self._family.read(data.response).score_offsets)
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

    @property
    def _family(self) -> Family:
        return Family("poisson", "log")

    def _fit(self, data: TrainingData, offsets: FloatArray | None = None) -> None:
        self.had_exposure_ = offsets is not None
        if self.had_exposure_:
            data.notes.add(
                "The fit used an exposure, so predict gives a rate for one unit unless given another."
            )
        intercepts, coefs = self._solve(data, offsets)
        self.intercept_, self.coef_ = float(intercepts[0]), coefs[0]
        self._allow_for_dependence(data)

    @property
    def _link(self) -> str:
        return "log"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
