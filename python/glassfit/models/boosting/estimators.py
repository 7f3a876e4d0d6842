"""Boosted models of numbers and of labels."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, TableLike, VectorLike
from glassfit.base.loss_regressor import LOSSES, LossRegressor
from glassfit.base.monotone import read_directions
from glassfit.base.parameters import estimator, parameter
from glassfit.base.tasks import ScoringClassifier
from glassfit.data import vectors
from glassfit.data.response import Response
from glassfit.data.training import TrainingData
from glassfit.data.vectors import positions_in
from glassfit.messages import setting
from glassfit.models.boosting.base import GradientBoosting
from glassfit.rules import NONE, one_of, real

_QUANTILE_LOSSES = {"absolute_error": "absolute error", "quantile": "pinball loss"}


@estimator("model.gradient_boosting_regressor")
class GradientBoostingRegressor(LossRegressor, GradientBoosting):
    """Boosted trees for a number. The defaults need no tuning.

    Parameters
    ----------
    loss : str, default "squared_error"
        ``"absolute_error"`` predicts the median, and ``"quantile"`` a quantile. The mean is predicted by
        squared error, or by the deviance of a family: ``"gaussian"``, ``"binomial"``, ``"poisson"``,
        ``"negative_binomial"``, ``"gamma"`` or ``"tweedie"``. The trees add up to the log-odds for the
        binomial family, and to the logarithm of the mean for the last four. ``"weibull"`` is for lifetimes
        with an `event`, and predicts their median.
    quantile : float, optional
        The level that ``loss="quantile"`` predicts, between 0 and 1.
    """

    loss: str = parameter(default="squared_error", rule=one_of(*LOSSES, *_QUANTILE_LOSSES), kw_only=False)
    quantile: float | None = parameter(default=None, rule=NONE | real(0, 1, ends="()"))

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        *,
        offset: VectorLike = None,
        trials: VectorLike = None,
        event: VectorLike = None,
        groups: VectorLike = None,
        time: VectorLike = None,
        X_val: TableLike = None,
        y_val: VectorLike = None,
        sample_weight_val: VectorLike = None,
        exposure_val: VectorLike = None,
        offset_val: VectorLike = None,
        trials_val: VectorLike = None,
        event_val: VectorLike = None,
    ) -> Self:
        """Fit to a table as it comes. Each role is an array, or the name of a column of X.

        `X_val` and `y_val` choose the number of rounds in place of `cv`. A role that is an array needs its
        counterpart for those rows, such as `exposure_val`.
        """
        roles = {"exposure": exposure, "offset": offset, "trials": trials, "groups": groups, "time": time}
        with self._fitting(X, y, sample_weight, event=event, **roles) as data:
            roles = {"exposure": exposure_val, "offset": offset_val, "trials": trials_val, "event": event_val}
            self._fit(data, held_out=self._held_out(X_val, y_val, sample_weight=sample_weight_val, **roles))
        return self

    def staged_predict(
        self, X: TableLike, exposure: VectorLike = None, *, offset: VectorLike = None
    ) -> Iterator[FloatArray]:
        """The prediction after each round."""
        offsets = self._read_offsets(X, exposure, offset)
        return (self._means(scores, offsets) for scores in self._staged_scores(X))

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        if self.loss == "quantile":
            if self.quantile is None:
                raise ValueError(
                    f"{setting('loss', 'quantile')} needs a level, such as {setting('quantile', 0.9)}."
                )
            data.notes.add(f"The model predicts the {self.quantile:g} quantile, not the mean.")

    @property
    def _level(self) -> float | None:
        return {"absolute_error": 0.5, "quantile": self.quantile and float(self.quantile)}.get(self.loss)

    def _core_loss(self) -> Any:
        return super()._core_loss() if self._level is None else {"quantile": self._level}

    def _held_out_response(self, y_val: pd.Series, **roles: Any) -> Response:
        response = Response(vectors.finite_numbers(y_val, "y_val"), "y_val", index=y_val.index, **roles)
        self._check_response(response)
        return response

    @property
    def _loss_name(self) -> str:
        return _QUANTILE_LOSSES.get(self.loss_) or super()._loss_name

    @property
    def _loss_unit(self) -> float:
        return 2.0 if self.loss_ == "absolute_error" else 1.0

    @property
    def _typical_error(self) -> float | None:
        loss = self.stats_.get("held_out_loss")
        return float(np.sqrt(loss)) if self._is_squared_error and loss is not None else None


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

    def _core_loss(self) -> Any:
        return {"classes": len(self.classes_)}

    def _held_out_response(self, y_val: pd.Series, **roles: Any) -> Response:
        return Response(positions_in(y_val, self.classes_, "y_val"), **roles)

    @property
    def _loss_name(self) -> str:
        return "log loss"
