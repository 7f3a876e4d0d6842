"""The model to beat: the same answer for every row."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, fitted
from glassfit.base.predictors import TreePredictor
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data.training import TrainingData
from glassfit.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@estimator
class NullModel(Estimator):
    """A model that uses no column.

    Attributes
    ----------
    answer_ : ndarray
        The mean of the target, or the share of each class.
    n_rows_ : float
        The total weight of the training rows.
    """

    answer_: FloatArray = fitted("answer", shape="answers")
    n_rows_: float = fitted("n_rows")

    _newly_missing_rule = "The null model ignores them."

    def _fit(self, data: TrainingData) -> None:
        self.n_rows_ = data.total_weight
        if data.classes is None:
            self.answer_ = np.array([np.average(data.target, weights=data.weights)])
        else:
            self.answer_ = np.bincount(data.target.astype(np.intp), data.weights) / data.total_weight

    @property
    def predictor_(self) -> TreePredictor:
        scores = self.answer_[1:] if len(self.answer_) == 2 else self.answer_
        return TreePredictor("identity", _core.TreeEnsemble.constant(self.n_features_in_, scores.tolist()))

    def _summary(self, subject: str, names: list[object]) -> Summary:
        table = pd.DataFrame({"prediction": self.answer_}, index=names)
        notes = [*self.notes_, "The model uses no column, and gives every row the same answer."]
        return Summary(f"Null model of {subject}", table, {"n": self.n_rows_}, notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from glassfit.results.plots.bars import bars

        return bars(self.summary().table["prediction"], "The answer for every row", ax)

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        (tags.classifier_tags or tags.regressor_tags).poor_score = True
        return tags


@estimator("model.null_regressor")
class NullRegressor(NullModel, Regressor):
    """Predicts the training mean."""

    def summary(self) -> Summary:
        self._require_fitted()
        return self._summary(self.target_name_, [self.target_name_])


@estimator("model.null_classifier")
class NullClassifier(NullModel, Classifier):
    """Predicts each class's share of the training rows."""

    def summary(self) -> Summary:
        self._require_fitted()
        return self._summary(self._subject, self.classes_.tolist())
