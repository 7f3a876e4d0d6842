"""What all linear models share: terms, scores and their explanation."""

import sys
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, FloatArray
from glassfit.base.parameters import estimator, fitted
from glassfit.base.predictors import LinearPredictor, suits_its_model
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.base.term_model import TermModel
from glassfit.base.withholding import without_labels
from glassfit.data.design import Design
from glassfit.data.schema import Schema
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

    #: False where the intercept only centres the scores.
    _reports_intercept: ClassVar[bool] = True

    @property
    def coef_(self) -> FloatArray:
        # scikit-learn's selectors take the coefficients for the columns, and cannot be told otherwise.
        is_selector = sys._getframe(1).f_globals.get("__name__", "").startswith("sklearn.feature_selection")
        if is_selector and not np.array_equal(self.predictor_.design.owners, range(self.n_features_in_)):
            raise ValueError(
                "coef_ has a value for each term, and the terms of this model are not its columns. "
                "gf.StepwiseSelector chooses among such columns."
            )
        return self.predictor_.coefficients[slice(None) if self._has_classes else 0]

    @coef_.setter
    def coef_(self, values: FloatArray) -> None:
        coefficients = np.array(values, float, order="C", ndmin=2)
        if coefficients.shape[1] != len(self.terms_):
            raise ValueError(
                f"coef_ needs a value for each of the {len(self.terms_):,} terms in term_names_."
            )
        self.predictor_ = replace(self.predictor_, coefficients=coefficients)

    @property
    def intercept_(self) -> Any:
        intercepts = self.predictor_.intercepts
        return intercepts if self._has_classes else float(intercepts[0])

    @intercept_.setter
    def intercept_(self, values: Any) -> None:
        self.predictor_ = replace(self.predictor_, intercepts=np.array(values, float, ndmin=1))

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.terms_ = self._learn_design(data)
        self.predictor_ = LinearPredictor(self._link, self.terms_, np.zeros(0), np.zeros((0, 0)))

    def _learn_design(self, data: TrainingData) -> Design:
        return data.learn_design(fills_missing=self._accepts_missing, has_intercept=self._has_intercept)

    def _schema_in_file(self) -> Schema:
        """Keeps the labels of all estimated terms, since the summary and the intervals need them."""
        unused, schema = self.predictor_.unused_labels(self.schema_), self.schema_
        if hasattr(vars(self).get("solution_"), "estimates"):
            estimated = vars(self).get("support_", np.ones(schema.n_columns, bool))
            unused = {j: codes for j, codes in unused.items() if not estimated[j]}
        return without_labels(schema, unused, unused, self.n_training_rows_)

    def _coefficients(self) -> tuple[FloatArray, FloatArray]:
        return self.predictor_.intercepts, self.predictor_.coefficients

    @property
    def _about(self) -> str:
        """The subject of the table of coefficients."""
        return self._subject

    def _plot_terms(self, table: pd.DataFrame, scale: str, ax: Axes | None, level: float = 0.95) -> Axes:
        from glassfit.results.plots.coefficients import plot_terms

        return plot_terms(self.terms_, self.schema_, table, scale, ax, level)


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

    @property
    def _about(self) -> str:
        return self._subject if self._positive is not None else f"{self._subject} against {self.classes_[0]}"
