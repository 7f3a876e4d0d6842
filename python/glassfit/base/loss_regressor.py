"""Regressors whose `loss` is the deviance of any family: additive and boosted models."""

from dataclasses import replace
from typing import Any

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.families import FAMILIES, Family
from glassfit.base.family_regressor import FamilyRegressor
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.codings import Levels
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.training import TrainingData
from glassfit.messages import held_warnings
from glassfit.rules import one_of

LOSSES = ("squared_error", *FAMILIES)
_PARTS = 24


@estimator
class LossRegressor(FamilyRegressor):
    """It precedes the model among the bases of a class.

    Parameters
    ----------
    loss : str, default "squared_error"
        Or the deviance of a family: ``"gaussian"``, ``"binomial"``, ``"poisson"``,
        ``"negative_binomial"``, ``"gamma"`` or ``"tweedie"``. The model adds up to the log-odds for the
        binomial family, and to the logarithm of the mean for the last four.
    power : float, optional
        Of the mean, in the Tweedie variance: between 1 and 2, and 1.5 by default.
    theta : float, optional
        Of the negative binomial, whose variance is mean + mean²/theta. By default it is estimated.

    Attributes
    ----------
    loss_ : str
        The loss that was minimised.
    shape_ : float or None
        The `power` or `theta` of its family.
    """

    loss: str = parameter(default="squared_error", rule=one_of(*LOSSES), kw_only=False)
    power: float | None = parameter(default=None)
    theta: float | None = parameter(default=None)

    loss_: str = fitted("loss", absent="squared_error")
    shape_: float | None = fitted("shape", absent=None)

    @property
    def _family(self) -> Family:
        """A loss that names no family is of any number, and has the identity for its link."""
        loss = vars(self).get("loss_", self.loss)
        return replace(Family.of(loss if loss in FAMILIES else "gaussian"), shape=vars(self).get("shape_"))

    @property
    def _link(self) -> str:
        return self._family.link

    @property
    def _is_squared_error(self) -> bool:
        return self.loss_ in ("squared_error", "gaussian")

    @property
    def _loss_name(self) -> str:
        return "squared error" if self._is_squared_error else f"{self._family.adjective} deviance"

    def _core_loss(self) -> Any:
        return {"family": self._family.spec}

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.loss_ = self.loss
        self.shape_ = Family.of(self._family.name, power=self.power, theta=self.theta).shape
        self._family.read(data.response)

    def _fit(self, data: TrainingData, *arguments: Any, **options: Any) -> None:
        """An unknown shape is estimated at the means of a first fit."""
        if _is_saturated(data, family := self._family):
            data = _thinned(data)
            data.notes.add(
                f"Each row has a label of its own, so its counts were divided at random into {_PARTS} rows, "
                "which validate each other. That assumes no overdispersion."
            )
        if family.needs_shape:
            with held_warnings():
                super()._fit(replace(data, notes=Notes()), *arguments, **options)
            means = self._means(self._scores(data.table), data.response.score_offsets)
            self.shape_ = family.with_estimated_shape(data.target, means, data.weights).shape
            data.notes.add(
                f"The {family.shape_name} of the {family.adjective} is estimated at {self.shape_:.3g}."
            )
        super()._fit(data, *arguments, **options)


def _is_saturated(data: TrainingData, family: Family) -> bool:
    """Whether the table gives one total of counts for each label, so that no row can validate another."""
    response, codings = data.response, list(data.schema.codings.values())
    return (
        (response.trials is not None or response.exposure is not None)
        and family.dispersion == "at_least_one"
        and data.has_whole_target
        and data.schema.n_columns == sum(isinstance(coding, Levels) for coding in codings)
        and any(isinstance(coding, Levels) and len(coding.labels) == data.n_rows for coding in codings)
    )


def _thinned(data: TrainingData) -> TrainingData:
    """Each event falls in one of equal parts of its row. Binomial and Poisson parts are independent."""
    rng, rows = np.random.default_rng(data.seed), np.argsort(data.fold_maker.copies).repeat(_PARTS)

    def divided(counts: FloatArray) -> FloatArray:
        parts = rng.multinomial(counts[::_PARTS].astype(np.int64), np.full(_PARTS, 1 / _PARTS))
        return parts.ravel().astype(np.float64)

    whole = data.response.take(rows)
    response = replace(whole, target=divided(whole.target))
    if whole.trials is not None:
        trials = response.target + divided(whole.trials - whole.target)
        response, rows = replace(response, trials=trials).take(np.flatnonzero(trials)), rows[trials > 0]
    elif whole.exposure is not None:
        response = replace(response, exposure=whole.exposure / _PARTS)
    return data.with_rows(rows, response)


def mean_trials(response: Response) -> float:
    """Trials are divided by this to become weights, so that a row still counts as one observation."""
    return 1.0 if response.trials is None else float(np.average(response.trials, weights=response.weights))


def trial_sample(response: Response) -> tuple[FloatArray, FloatArray | None]:
    """The target per trial, and its weights."""
    shares = response.per_trial()
    if response.trials is None or shares.weights is None:
        return shares.target, shares.weights
    return shares.target, shares.weights / mean_trials(response)
