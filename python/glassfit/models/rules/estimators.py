"""The rule set as a regressor and as a classifier."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray
from glassfit.base.families import Family
from glassfit.base.loss_regressor import LOSSES, LossRegressor
from glassfit.base.parameters import estimator, parameter
from glassfit.base.tasks import ScoringClassifier
from glassfit.data.response import Response
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, setting
from glassfit.models.rules.model import RuleSet
from glassfit.rules import one_of


@estimator("model.rule_set_regressor")
class RuleSetRegressor(LossRegressor, RuleSet):
    """A few if-then rules, whose constants and straight lines add up to the prediction.

    Parameters
    ----------
    link : {"auto", "identity", "log"}, default "auto"
        With squared error, whether the rules add up to the mean or to its logarithm, so that their effects
        multiply. The logarithm is fitted by Poisson quasi-likelihood. By default it is taken if the target
        is never negative and it fits clearly better. Any other `loss` has its own link.

    Attributes
    ----------
    link_ : str
        The link that the model has.
    """

    loss: str = parameter(default="squared_error", rule=one_of(*LOSSES))
    link: str = parameter(default="auto", rule=one_of("auto", "identity", "log"))

    @property
    def link_(self) -> str:
        return self.predictor_.link

    @property
    def _family(self) -> Family:
        family, predictor = super()._family, vars(self).get("predictor_")
        if family.name != "gaussian":
            return family
        return replace(family, link=predictor.link if predictor else self.link.replace("auto", "identity"))

    def _check_response(self, response: Response) -> None:
        super()._check_response(response)
        if self.link not in ("auto", self._link):
            raise ParameterError(
                "link", f"must be 'auto' with {setting('loss', self.loss)}, which has its own."
            )
        if self.link == "log" and self._is_squared_error and not _is_amount(response):
            raise ParameterError(
                "link", "can be 'log' only for a target that is never negative, and not always 0."
            )

    def _losses(self, data: TrainingData) -> dict[str, Any]:
        multiplying = {"family": Family.of("poisson").spec}
        is_free = self._is_squared_error and self.link == "auto" and data.response.score_offsets is None
        # Counts and failures are taken to vary at least as much as their family says.
        are_counts = self._is_of_lifetimes or (self._family.is_discrete and data.has_whole_target)
        return {
            "loss": multiplying if self._is_squared_error and self.link == "log" else self._core_loss(),
            "alternative": multiplying if is_free and _is_amount(data.response) else None,
            "least_dispersion": 1 / data.response.mean_trials if are_counts else 0.0,
        }

    def _measures(self, data: TrainingData, report: dict[str, Any]) -> dict[str, float]:
        loss, null_loss = report["loss"], report["null_loss"]
        if not self._is_squared_error:
            return {"deviance_explained": 1 - loss / null_loss if null_loss > 0 else math.nan}
        errors = data.target - self._means(self._scores(data.table), data.response.score_offsets)
        loss, null_loss = float(np.average(errors**2, weights=data.weights)), data.target_variance
        return {"r2": 1 - loss / null_loss if null_loss > 0 else math.nan, "rmse": math.sqrt(loss)}


def _is_amount(response: Response) -> bool:
    return bool(response.target.min() >= 0 and response.target.max() > 0)


@estimator("model.rule_set_classifier")
class RuleSetClassifier(RuleSet, ScoringClassifier):
    """A few if-then rules, whose constants and straight lines add up to the log-odds.

    With more than two classes, each rule adds to the score of every class.
    """

    def _losses(self, data: TrainingData) -> dict[str, Any]:
        return {"loss": {"classes": data.n_classes}, "alternative": None, "least_dispersion": 1.0}

    def _measures(self, data: TrainingData, report: dict[str, Any]) -> dict[str, float]:
        return {"log_loss": report["loss"], "null_log_loss": report["null_loss"]}

    @property
    def _output_name(self) -> str:
        return f"{'log-odds' if self._score_names is None else 'score of each class'} of {self._subject}"

    @property
    def _score_names(self) -> AnyArray | None:
        return self.classes_ if self._positive is None else None
