"""The additive model as a regressor and as a classifier."""

import math
from typing import Any

from glassfit.arrays import AnyArray
from glassfit.base.parameters import estimator
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.models.additive.fitting import BoostedAdditiveModel


@estimator("model.additive_regressor")
class AdditiveRegressor(BoostedAdditiveModel, Regressor):
    """A curve for each column and a surface for each of a few pairs, which add up to the prediction."""

    @property
    def _typical_error(self) -> float | None:
        error: float = self.stats_["held_out_rmse"]
        return None if math.isnan(error) else error

    def _measures(self, report: dict[str, Any]) -> dict[str, float]:
        def explained(loss: float, null_loss: float) -> float:
            return 1 - loss / null_loss if null_loss > 0 else math.nan

        return {
            "r2": explained(report["training_loss"], report["null_loss"]),
            "held_out_r2": explained(report["held_out_loss"], report["held_out_null_loss"]),
            "held_out_rmse": math.sqrt(report["held_out_loss"]),
        }


@estimator("model.additive_classifier")
class AdditiveClassifier(BoostedAdditiveModel, ScoringClassifier):
    """A curve for each column and a surface for each of a few pairs, which add up to the log-odds."""

    @property
    def _output_name(self) -> str:
        return f"log-odds of {self._subject}"

    @property
    def _score_names(self) -> AnyArray | None:
        return self.classes_ if self._positive is None else None

    @property
    def _sign(self) -> float:
        return -1.0 if self._positive == 0 else 1.0

    def _measures(self, report: dict[str, Any]) -> dict[str, float]:
        return {
            "log_loss": report["training_loss"],
            "held_out_log_loss": report["held_out_loss"],
            "null_log_loss": report["null_loss"],
        }
