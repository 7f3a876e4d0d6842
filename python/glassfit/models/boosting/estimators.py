"""Boosted models of numbers and of labels."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, TableLike
from glassfit.base.monotone import read_directions
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.data import vectors
from glassfit.data.training import TrainingData
from glassfit.data.vectors import positions_in
from glassfit.models.boosting.base import GradientBoosting
from glassfit.rules import NONE, one_of, real

_LOSS_NAMES = {
    "squared_error": "squared error",
    "absolute_error": "absolute error",
    "quantile": "pinball loss",
    "poisson": "Poisson deviance",
    "gamma": "gamma deviance",
}
LOG_LOSSES = ("poisson", "gamma")


@estimator("model.gradient_boosting_regressor")
class GradientBoostingRegressor(GradientBoosting, Regressor):
    """Boosted trees for a number. The defaults need no tuning.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "quantile", "poisson", "gamma"}, default "squared_error"
        They predict the mean, the median, a quantile, the mean of a count, and the mean of a positive
        amount whose spread grows with it.
    quantile : float, optional
        The level that ``loss="quantile"`` predicts, between 0 and 1.

    Attributes
    ----------
    loss_ : str
        The loss that was minimised. With Poisson and gamma, the trees add up to the log of the prediction.
    """

    loss: str = parameter(default="squared_error", rule=one_of(*_LOSS_NAMES), kw_only=False)
    quantile: float | None = parameter(default=None, rule=NONE | real(0, 1, ends="()"))

    loss_: str = fitted("loss")

    def staged_predict(self, X: TableLike) -> Iterator[FloatArray]:
        """The prediction after each round."""
        return (self.predictor_.means(scores[:, 0]).copy() for scores in self._staged_scores(X))

    @property
    def _has_log_link(self) -> bool:
        return self.loss_ in LOG_LOSSES

    @property
    def _link(self) -> str:
        return "log" if self._has_log_link else "identity"

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.loss_ = self.loss
        if self.loss == "quantile":
            if self.quantile is None:
                raise ValueError("loss='quantile' needs a level, such as quantile=0.9.")
            data.notes.add(f"The model predicts the {self.quantile:g} quantile, not the mean.")
        if self._has_log_link:
            self._in_range(pd.Series(data.target, copy=False), f"y, with loss={self.loss!r},")

    def _in_range(self, y: pd.Series, name: str) -> FloatArray:
        numbers = (vectors.non_negative_numbers if self._has_log_link else vectors.finite_numbers)(y, name)
        if self.loss == "gamma" and not numbers.all():
            raise ValueError(f"{name} must be above 0, but it has zeros. loss='poisson' allows them.")
        return numbers

    @property
    def _level(self) -> float | None:
        return {"absolute_error": 0.5, "quantile": self.quantile and float(self.quantile)}.get(self.loss)

    def _objective(self) -> Any:
        return {"quantile": self._level} if self.loss == "quantile" else self.loss.removesuffix("_error")

    def _held_out_target(self, y_val: pd.Series) -> FloatArray:
        return self._in_range(y_val, "y_val")

    @property
    def _loss_name(self) -> str:
        return _LOSS_NAMES[self.loss_]

    @property
    def _typical_error(self) -> float | None:
        loss = self.stats_.get("held_out_loss")
        return float(np.sqrt(loss)) if self.loss_ == "squared_error" and loss is not None else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in LOG_LOSSES
        return tags


@estimator("model.gradient_boosting_classifier")
class GradientBoostingClassifier(GradientBoosting, ScoringClassifier):
    """Boosted trees for two or more classes. The defaults need no tuning.

    Parameters
    ----------
    loss : {"log_loss"}, default "log_loss"
        The only loss for classes.
    """

    loss: str = parameter(default="log_loss", rule=one_of("log_loss"), kw_only=False)

    def staged_predict_proba(self, X: TableLike) -> Iterator[FloatArray]:
        """The probabilities after each round."""
        return (self.predictor_.probabilities(scores, self._runner()) for scores in self._staged_scores(X))

    def staged_predict(self, X: TableLike) -> Iterator[AnyArray]:
        """The labels after each round."""
        return map(self._decide, self.staged_predict_proba(X))

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        if len(self.classes_) > 2 and any(read_directions(self.monotonic_cst, data.schema)):
            raise ValueError(f"monotonic_cst is for two classes, but y has {len(self.classes_)}.")

    def _objective(self) -> Any:
        return {"classes": len(self.classes_)}

    def _held_out_target(self, y_val: pd.Series) -> FloatArray:
        return positions_in(y_val, self.classes_, "y_val")

    @property
    def _loss_name(self) -> str:
        return "log loss"

    @property
    def _orientation(self) -> int:
        return -1 if self._positive == 0 else 1
