"""The model to beat: the same answer for every row."""

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray
from glassfit.base.estimator import Estimator
from glassfit.base.families import Family, family_for_roles
from glassfit.base.family_regressor import FamilyRegressor
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import TreePredictor
from glassfit.base.tasks import Classifier
from glassfit.data.training import TrainingData
from glassfit.deferred import optimize
from glassfit.results.summary import Summary

_GAUSSIAN = Family.of("gaussian")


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

    def _constant(self, link: str, scores: FloatArray) -> TreePredictor:
        return TreePredictor(link, _core.TreeEnsemble.constant(self.schema_.n_columns, scores.tolist()))

    def _summary(self, subject: str, names: list[object]) -> Summary:
        table = pd.DataFrame({"prediction": self.answer_}, index=names)
        notes = [*self.notes_, "The model uses no column, and gives every row the same answer."]
        return Summary(f"Null model of {subject}", table, {"n": self.n_rows_}, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        from glassfit.results.plots.bars import bars

        return bars(self.summary().table["prediction"], "The answer for every row", ax)

    def __sklearn_tags__(self) -> object:
        tags = super().__sklearn_tags__()
        (tags.classifier_tags or tags.regressor_tags).poor_score = True
        return tags


@estimator("model.null_regressor")
class NullRegressor(NullModel, FamilyRegressor):
    """Predicts the training mean; with an exposure one rate, and with trials one probability.

    Parameters
    ----------
    family, link : str, optional
        The scale of an offset. By default they suit the target and its roles.

    Attributes
    ----------
    family_ : Family
        Those that were used.
    """

    family: str | None = parameter(default=None)
    link: str | None = parameter(default=None)

    family_: Family = fitted("family", absent=_GAUSSIAN)

    def _fit(self, data: TrainingData) -> None:
        family = self.family_ = Family.of(self.family or family_for_roles(data.response), self.link)
        response = family.read(data.response)
        target, weights, offsets = response.target, response.weights, response.score_offsets
        mean = float(np.average(target, weights=weights))
        if offsets is not None and family.bounds[0] < mean < family.bounds[1]:
            family = family.with_estimated_shape(target, np.full(len(target), mean), weights)
            # At one end every row's mean is too small, and at the other too large.
            ends = family.score([target.min(), mean, target.max()])
            ends = ends[np.isfinite(ends)]
            score = optimize.brentq(
                lambda score: np.average(family.gradient(target, score + offsets), weights=weights),
                ends.min() - offsets.max() - 1,
                ends.max() - offsets.min() + 1,
                xtol=1e-14,
            )
            mean = float(family.mean(score))
        self.answer_, self.n_rows_ = np.array([mean]), data.total_weight

    @property
    def _family(self) -> Family:
        return getattr(self, "family_", None) or Family.of(self.family or "gaussian", self.link)

    @property
    def predictor_(self) -> TreePredictor:
        # A mean of 0 or 1 has no finite score.
        return self._constant(
            self.family_.link, np.nan_to_num(self.family_.score(self.answer_), posinf=700, neginf=-700)
        )

    def summary(self) -> Summary:
        return self._summary(self.target_name_, [self.target_name_])


@estimator("model.null_classifier")
class NullClassifier(NullModel, Classifier):
    """Predicts each class's share of the training rows."""

    def _fit(self, data: TrainingData) -> None:
        self.n_rows_ = data.total_weight
        self.answer_ = np.bincount(data.target.astype(np.intp), data.weights) / data.total_weight

    @property
    def predictor_(self) -> TreePredictor:
        return self._constant("identity", self.answer_[1:] if len(self.answer_) == 2 else self.answer_)

    def summary(self) -> Summary:
        return self._summary(self._subject, self.classes_.tolist())
