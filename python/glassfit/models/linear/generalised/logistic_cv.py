"""Penalised logistic regression, with the penalty chosen by cross-validation."""

from typing import Any

from glassfit.base.parameters import estimator, parameter
from glassfit.data.training import TrainingData
from glassfit.models.linear.generalised.logistic import LogisticModel
from glassfit.models.linear.penalised.base import RATIOS, ValidatedModel


@estimator("model.logistic_regression_cv")
class LogisticRegressionCV(ValidatedModel, LogisticModel):
    """Penalised logistic regression of two or more classes, at the alpha of least held-out log loss.

    Parameters
    ----------
    l1_ratio : float or list, default 1
        1 is the lasso and 0 is ridge. Of a list, the best is chosen, as `l1_ratio_`.
    """

    l1_ratio: Any = parameter(default=1.0, rule=RATIOS)

    def _fit(self, data: TrainingData) -> None:
        self._validate(data, self._objectives(self.l1_ratio))
