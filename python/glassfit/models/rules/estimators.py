"""The rule set as a regressor and as a classifier."""

import math
from typing import Any

import numpy as np

from glassfit.arrays import AnyArray
from glassfit.base.families import Family
from glassfit.base.link_choice import LinkChoosingRegressor
from glassfit.base.parameters import estimator
from glassfit.base.tasks import ScoringClassifier
from glassfit.data.training import TrainingData
from glassfit.models.rules.model import RuleSet


@estimator("model.rule_set_regressor")
class RuleSetRegressor(LinkChoosingRegressor, RuleSet):
    """A few if-then rules, whose constants and straight lines add up to the prediction."""

    def _losses(self, data: TrainingData) -> dict[str, Any]:
        multiplying = {"family": Family.of("poisson").spec}
        is_logged = self._has_log_link(data)
        return {
            "loss": multiplying if is_logged else self._core_loss(),
            "alternative": multiplying if is_logged is None else None,
            "least_dispersion": self._least_dispersion(data),
        }

    def _measures(self, data: TrainingData, report: dict[str, Any]) -> dict[str, float]:
        loss, null_loss = report["loss"], report["null_loss"]
        if not self._is_squared_error:
            return {"deviance_explained": 1 - loss / null_loss if null_loss > 0 else math.nan}
        errors = data.target - self._means(self._scores(data.table), data.response.score_offsets)
        loss, null_loss = float(np.average(errors**2, weights=data.weights)), data.target_variance
        return {"r2": 1 - loss / null_loss if null_loss > 0 else math.nan, "rmse": math.sqrt(loss)}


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
