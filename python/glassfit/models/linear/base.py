"""What all linear models share: terms, scores and their explanation."""

from dataclasses import replace
from typing import Any

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.parameters import estimator, fitted
from glassfit.base.predictors import LinearPredictor, suits_its_model
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.base.term_model import TermModel
from glassfit.data.training import TrainingData


@estimator
class LinearModel(TermModel):
    """A fit sets `coef_` and `intercept_`, in scikit-learn's shapes.

    Attributes
    ----------
    coef_ : ndarray
        One for each of `term_names_`, in the user's units.
    intercept_ : float
        The score where every term is 0.
    """

    predictor_: LinearPredictor = fitted("predictor", check=suits_its_model)

    @property
    def coef_(self) -> FloatArray:
        return self.predictor_.coefficients[slice(None) if self._has_classes else 0]

    @coef_.setter
    def coef_(self, values: FloatArray) -> None:
        self.predictor_ = replace(self.predictor_, coefficients=np.array(values, float, order="C", ndmin=2))

    @property
    def intercept_(self) -> Any:
        intercepts = self.predictor_.intercepts
        return intercepts if self._has_classes else float(intercepts[0])

    @intercept_.setter
    def intercept_(self, values: Any) -> None:
        self.predictor_ = replace(self.predictor_, intercepts=np.array(values, float, ndmin=1))

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.terms_ = data.learn_design(
            fills_missing=self._accepts_missing, has_intercept=getattr(self, "fit_intercept", True)
        )
        self.predictor_ = LinearPredictor(self._link, self.terms_, np.zeros(0), np.zeros((0, 0)))

    def _coefficients(self) -> tuple[FloatArray, FloatArray]:
        return self.predictor_.intercepts, self.predictor_.coefficients


@estimator
class LinearRegressor(LinearModel, Regressor):
    """A linear model of a number."""


@estimator
class LinearClassifier(LinearModel, ScoringClassifier):
    """A linear model of log-odds.

    Attributes
    ----------
    coef_ : ndarray, scores × terms
        One row for the second of two classes, whatever `pos_label` is; with more, one for each class.
    intercept_ : ndarray
        One for each row of `coef_`.
    """
