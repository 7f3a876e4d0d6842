"""Penalised least squares."""

import math
from typing import Any

from glassfit.base.linear_model import LinearRegressor
from glassfit.base.parameters import estimator, parameter
from glassfit.data.training import TrainingData
from glassfit.models.linear.incremental import IncrementalRegressor
from glassfit.models.linear.penalised.base import RATIOS, PenalisedModel, ValidatedModel
from glassfit.models.linear.penalised.solver import GRID, Objective, fit_penalised, is_count, target_variance
from glassfit.rules import NONE, one_of, real


@estimator
class PenalisedRegressor(PenalisedModel, LinearRegressor):
    alpha: float = parameter(default=1.0, rule=real(0), kw_only=False)
    budget: float | None = parameter(default=None, rule=NONE | real(0))

    def _fit_to(self, data: TrainingData, objective: Objective, budget: float | None) -> None:
        self._keep(fit_penalised(data, self.terms_, objective, self.alpha, budget))
        if (
            budget is None
            and self.solution_.deviations.any()
            and not self.coef_.any()
            and data.target_variance
        ):
            data.notes.add(
                f"At alpha={self.alpha:g}, which is in the target's units, no term is left. "
                f"{type(self).__name__}CV chooses an alpha that suits the data."
            )
        if budget is not None:
            outcome = (
                "alpha is the price that spends it" if self.alpha_ else "the unpenalised fit is within it"
            )
            data.notes.add(f"The penalty has a budget of {self.budget:g}; {outcome}.")


@estimator("model.lasso")
class Lasso(PenalisedRegressor):
    """Minimises RSS/2n + alpha·‖b‖₁, which sets the weaker terms to exactly 0.

    Parameters
    ----------
    alpha : float, default 1
        The strength of the penalty, in the target's units. `LassoCV` chooses it.
    budget : float, optional
        Minimise RSS subject to ‖b‖₁ ≤ budget instead. `alpha_` is the alpha that gives the same fit.
    """

    def _fit(self, data: TrainingData) -> None:
        self._fit_to(data, self._objective(1.0), self.budget)


@estimator("model.elastic_net")
class ElasticNet(PenalisedRegressor):
    """Minimises RSS/2n + alpha·(l1_ratio·‖b‖₁ + (1 − l1_ratio)·‖b‖²/2).

    Parameters
    ----------
    alpha : float, default 1
        The strength of the penalty. `ElasticNetCV` chooses it.
    l1_ratio : float, default 0.5
        1 is the lasso. Lower values let correlated terms share an effect.
    budget : float, optional
        Constrains the penalty term to at most this instead. `alpha_` then gives the same fit.
    """

    l1_ratio: float = parameter(default=0.5, rule=real(0, 1))

    def _fit(self, data: TrainingData) -> None:
        self._fit_to(data, self._objective(self.l1_ratio), self.budget)


@estimator("model.ridge")
class Ridge(PenalisedRegressor, IncrementalRegressor):
    """Minimises RSS + alpha·‖b‖², which shrinks every term and drops none.

    Parameters
    ----------
    alpha : float, default 1
        The strength of the penalty. `RidgeCV` chooses it.
    budget : float, optional
        Minimise RSS subject to ‖b‖² ≤ budget instead. `alpha_` is the alpha that gives the same fit.
    """

    def _fit(self, data: TrainingData) -> None:
        # The solver's penalty is ‖b‖²/2.
        budget = None if self.budget is None else self.budget / 2
        self._fit_to(data, self._objective(0.0, summed_loss=True), budget)


@estimator("model.lasso_cv")
class LassoCV(ValidatedModel, LinearRegressor):
    """`Lasso` with alpha chosen by cross-validation."""

    def _fit(self, data: TrainingData) -> None:
        self._validate(data, [self._objective(1.0)])


@estimator("model.elastic_net_cv")
class ElasticNetCV(ValidatedModel, LinearRegressor):
    """`ElasticNet` with alpha chosen by cross-validation.

    Parameters
    ----------
    l1_ratio : float, list or "auto", default "auto"
        Of a list, the one with the least held-out error is chosen, as `l1_ratio_`. The balance that a
        number strikes depends on the target's units, so "auto" is s / (1 + s) for a target of standard
        deviation s: an even mix in any units. With a list of `alphas` it is 0.5.
    """

    l1_ratio: Any = parameter(default="auto", rule=one_of("auto") | RATIOS)

    def _fit(self, data: TrainingData) -> None:
        ratio = self.l1_ratio
        if isinstance(ratio, str):
            spread = (
                math.sqrt(target_variance(data, centred=self._has_intercept))
                if is_count(self.alphas)
                else 1.0
            )
            ratio = spread / (1 + spread) if spread else 0.5
        self._validate(data, self._objectives(ratio))


@estimator("model.ridge_cv")
class RidgeCV(ValidatedModel, LinearRegressor):
    """`Ridge` with alpha chosen by cross-validation."""

    alphas: Any = parameter(default=100, rule=GRID, kw_only=False)

    def _fit(self, data: TrainingData) -> None:
        self._validate(data, [self._objective(0.0, summed_loss=True)])
