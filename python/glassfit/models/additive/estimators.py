"""The additive model as a regressor and as a classifier."""

import math
from typing import Any

from glassfit.arrays import AnyArray
from glassfit.base.families import LINKS
from glassfit.base.link_choice import LinkChoosingRegressor
from glassfit.base.parameters import estimator
from glassfit.base.tasks import ScoringClassifier
from glassfit.models.additive.fitting import ShortAdditiveModel


@estimator("model.additive_regressor")
class AdditiveRegressor(LinkChoosingRegressor, ShortAdditiveModel):
    """A curve for each column and a surface for each of a few pairs, which add up to the prediction.

    With the `loss` of a family they add up to the logarithm of the mean, or to the log-odds.
    """

    def _chosen_link(self, report: dict[str, Any]) -> str:
        return "log" if report["has_log_link"] else self._link

    @property
    def _output_name(self) -> str:
        if self._is_of_lifetimes:
            return f"log-median of {self.target_name_}"
        scale = LINKS[self._link].scale()
        return self.target_name_ if scale == "prediction" else f"{scale} of {self.target_name_}"

    @property
    def _typical_error(self) -> float | None:
        error: float = self.stats_.get("held_out_rmse", math.nan)
        return None if math.isnan(error) else error

    def _measures(self, report: dict[str, Any]) -> dict[str, float]:
        def explained(loss: float, null_loss: float) -> float:
            return 1 - loss / null_loss if null_loss > 0 else math.nan

        share = "r2" if self._is_squared_error else "deviance_explained"
        measures = {
            share: explained(report["training_loss"], report["null_loss"]),
            f"held_out_{share}": explained(report["held_out_loss"], report["held_out_null_loss"]),
        }
        if self._is_squared_error:
            return measures | {"held_out_rmse": math.sqrt(report["held_out_loss"])}
        return measures | {"held_out_mean_deviance": report["held_out_loss"]}


@estimator("model.additive_classifier")
class AdditiveClassifier(ShortAdditiveModel, ScoringClassifier):
    """A curve for each column and a surface for each of a few pairs, which add up to the log-odds."""

    @property
    def _output_name(self) -> str:
        return f"log-odds of {self._subject}"

    @property
    def _score_names(self) -> AnyArray | None:
        return self.classes_ if self._positive is None else None

    def _core_loss(self) -> Any:
        return {"classes": len(self.classes_)}

    def _measures(self, report: dict[str, Any]) -> dict[str, float]:
        return {
            "log_loss": report["training_loss"],
            "held_out_log_loss": report["held_out_loss"],
            "null_log_loss": report["null_loss"],
        }
