"""The additive model as a regressor and as a classifier."""

import math
from dataclasses import replace
from typing import Any

from glassfit.arrays import AnyArray
from glassfit.base.families import LINKS, Family
from glassfit.base.loss_regressor import LossRegressor
from glassfit.base.parameters import estimator, parameter
from glassfit.base.tasks import ScoringClassifier
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, setting
from glassfit.models.additive.fitting import ShortAdditiveModel
from glassfit.rules import one_of


@estimator("model.additive_regressor")
class AdditiveRegressor(LossRegressor, ShortAdditiveModel):
    """A curve for each column and a surface for each of a few pairs, which add up to the prediction.

    With the `loss` of a family they add up to the logarithm of the mean, or to the log-odds.

    Parameters
    ----------
    link : {"auto", "identity", "log"}, default "auto"
        For the squared error: whether effects add up to the prediction or to its logarithm. With
        ``"auto"``, a positive target gets the log link if that lowers the held-out squared error.

    Attributes
    ----------
    link_ : str
        The link of the fitted model.
    """

    link: str = parameter(default="auto", absent="identity", rule=one_of("auto", "identity", "log"))

    @property
    def link_(self) -> str:
        return self.predictor_.link

    @property
    def _family(self) -> Family:
        family, predictor = super()._family, vars(self).get("predictor_")
        is_logged = family.name == "gaussian" and predictor is not None and predictor.link == "log"
        return replace(family, link="log") if is_logged else family

    def _has_log_link(self, data: TrainingData) -> bool | None:
        if not self._is_squared_error:
            if self.link not in ("auto", self._link):
                raise ParameterError("link", f"cannot be {self.link!r} with {setting('loss', self.loss_)}.")
            return False
        can_multiply = data.response.score_offsets is None and data.target.min() > 0
        if self.link == "log" and not can_multiply:
            raise ParameterError(
                "link",
                f"can be 'log' only for a target above 0 without an offset. "
                f"Try {setting('loss', 'poisson')}.",
            )
        return None if self.link == "auto" and can_multiply else self.link == "log"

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

    def _least_dispersion(self, data: TrainingData) -> float:
        """Counts and failures are taken to vary at least as much as their family says."""
        are_counts = self._is_of_lifetimes or (self._family.is_discrete and data.has_whole_target)
        return 1 / data.response.mean_trials if are_counts else 0.0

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
