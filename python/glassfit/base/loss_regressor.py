"""Regressors whose `loss` is the deviance of any family: additive and boosted models."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.families import FAMILIES, Family
from glassfit.base.family_regressor import FamilyRegressor
from glassfit.base.inference.quantiles import estimate_frame, for_each_quantile, read_limits
from glassfit.base.lifetimes import concordance, read_lives, refuse_no_failures
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.weibull_loss import N_FOLDS, WEIBULL, fitted_shape, held_out_shape, signed_times
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, held_warnings, setting
from glassfit.rules import one_of

LOSSES = ("squared_error", *FAMILIES, "weibull")
_PARTS = 24


@estimator
class LossRegressor(FamilyRegressor):
    """Adds the `loss` parameter. It must come before the model's own class in a list of bases.

    Parameters
    ----------
    loss : str, default "squared_error"
        Or the deviance of a family: ``"gaussian"``, ``"binomial"``, ``"poisson"``,
        ``"negative_binomial"``, ``"gamma"`` or ``"tweedie"``. The model adds up to the log-odds for the
        binomial family, and to the logarithm of the mean for the last four. ``"weibull"`` is for lifetimes
        with an `event`: the model adds up to the logarithm of the median life.
    power : float, optional
        The Tweedie variance is the mean to this power: between 1 and 2, and 1.5 by default.
    theta : float, optional
        The negative binomial variance is mean + mean²/theta. By default theta is estimated.

    Attributes
    ----------
    loss_ : str
        The loss that was minimised.
    shape_ : float or None
        The `power` or `theta` of its family, or the Weibull's shape.
    """

    loss: str = parameter(default="squared_error", rule=one_of(*LOSSES), kw_only=False)
    power: float | None = parameter(default=None)
    theta: float | None = parameter(default=None)

    loss_: str = fitted("loss", absent="squared_error")
    shape_: float | None = fitted("shape", absent=None)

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
    ) -> Self:
        """Fit the model to a raw table. Each role is an array, or the name of a column of X.

        `exposure`, `offset` and `trials` are as in `GeneralizedLinearRegression`, and `event` as in
        `LifetimeRegression`.
        """
        roles = {"exposure": exposure, "offset": offset, "trials": trials, "groups": groups, "time": time}
        with self._fitting(X, y, sample_weight, event=event, **roles) as data:
            self._fit(data)
        return self

    def score(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        *,
        offset: VectorLike = None,
        trials: VectorLike = None,
        event: VectorLike = None,
    ) -> float:
        """R² on the given rows, with trials of the shares of successes; for lifetimes, the concordance."""
        if not self._is_of_lifetimes:
            self._refuse_event(event)
            return super().score(X, y, sample_weight, exposure, offset=offset, trials=trials)
        actual = read_lives(self.roles_, X, self._target(X, y), sample_weight=sample_weight, event=event)
        return concordance(actual.target, actual.ended, self.predict(X), actual.weights)

    @for_each_quantile
    def predict_quantile(self, X: TableLike, q: float) -> pd.DataFrame:
        """With the Weibull loss, the time by which the share `q` of such units fail. It has no limits."""
        lives = self.predict(X) * np.exp(
            (WEIBULL.standard.quantile(q) - WEIBULL.median) / self._weibull_shape
        )
        return estimate_frame(X, lives, *np.full((2, len(lives)), np.nan))

    def predict_exceedance(self, X: TableLike, value: VectorLike) -> pd.DataFrame:
        """With the Weibull loss, the chance of lasting beyond `value`. It has no limits."""
        z = WEIBULL.scaled(read_limits(X, value) / self.predict(X)) * self._weibull_shape + WEIBULL.median
        return estimate_frame(X, WEIBULL.standard.survival(z), *np.full((2, len(z)), np.nan))

    @property
    def _is_of_lifetimes(self) -> bool:
        return bool(vars(self).get("loss_", self.loss) == "weibull")

    @property
    def _weibull_shape(self) -> float:
        if not self._is_of_lifetimes or self.shape_ is None:
            raise ValueError(
                f"This {type(self).__name__} has a distribution only with {setting('loss', 'weibull')}."
            )
        return self.shape_

    @property
    def _fitted_name(self) -> str:
        return f"median {self.target_name_}" if self._is_of_lifetimes else self.target_name_

    @property
    def _output_name(self) -> str:
        return f"log-median of {self.target_name_}" if self._is_of_lifetimes else super()._output_name

    def _lives(self, table: _core.Table, response: Response) -> tuple[FloatArray, FloatArray]:
        medians = self._scores(table)[:, 0]
        return medians, WEIBULL.by_row(response, medians, 1 / self._weibull_shape)[:, 0]

    def _refuse_event(self, event: Any) -> None:
        if event is not None:
            raise ParameterError("event", f"is for lifetimes. Pass {setting('loss', 'weibull')} too.")

    def _check_response(self, response: Response) -> None:
        if not self._is_of_lifetimes:
            self._refuse_event(response.event)
            self._family.read(response)
            return
        for role in response.roles.keys() & {"exposure", "offset", "trials"}:
            raise ParameterError(role, f"is not for {setting('loss', 'weibull')}, whose target is a time.")
        WEIBULL.check(response)

    @property
    def _family(self) -> Family:
        """A loss that is not a family's deviance counts as Gaussian, with the identity link."""
        if self._is_of_lifetimes:
            # The gamma family has the same link and range as the Weibull loss.
            return Family.of("gamma")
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
        if self._is_of_lifetimes:
            return "Weibull deviance"
        return "squared error" if self._is_squared_error else f"{self._family.adjective} deviance"

    def _core_loss(self) -> Any:
        return {"weibull": self.shape_} if self._is_of_lifetimes else {"family": self._family.spec}

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.loss_ = self.loss
        self.shape_ = Family.of(self._family.name, power=self.power, theta=self.theta).shape
        self._check_response(data.response)

    def _fit(self, data: TrainingData, *arguments: Any, **options: Any) -> None:
        """An unknown shape is estimated at the means of a first fit."""
        if self._is_of_lifetimes:
            self._estimate_weibull_shape(data)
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

    def _estimate_weibull_shape(self, data: TrainingData) -> None:
        refuse_no_failures(
            data.response, f"For a lower bound, use LifetimeRegression with a stated {setting('shape')}."
        )
        self.shape_, cv = fitted_shape(data.response), vars(self).get("cv", N_FOLDS)
        # Explicit splits index the whole table, so they cannot serve for fits to part of it.
        listed = {} if isinstance(cv, int) else {"cv": cv}
        self.set_params(**dict.fromkeys(listed, N_FOLDS))

        def scores_after_fit(part: TrainingData, table: _core.Table) -> FloatArray:
            super(LossRegressor, self)._fit(part)
            return self._scores(table)[:, 0]

        try:
            with held_warnings():
                self.shape_ = held_out_shape(data, scores_after_fit) or self.shape_
        finally:
            self.set_params(**listed)
        data.notes.add(
            f"The model is of the median life. The Weibull's shape is estimated at {self.shape_:.3g}."
        )


def _is_saturated(data: TrainingData, family: Family) -> bool:
    """Whether the table gives one total of counts for each label, so that no row can validate another."""
    response, counts = data.response, data.schema.label_counts
    return (
        (response.trials is not None or response.exposure is not None)
        and family.dispersion == "at_least_one"
        and data.has_whole_target
        and data.schema.n_columns == len(counts)
        and data.n_rows in counts.values()
    )


def _thinned(data: TrainingData) -> TrainingData:
    """Binomial or Poisson thinning: each row's events are divided at random among independent parts."""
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


def trial_sample(response: Response) -> tuple[FloatArray, FloatArray | None]:
    """The target per trial, and its weights. That of lifetimes is their `signed_times`."""
    if response.event is not None:
        return signed_times(response), response.weights
    shares = response.per_trial()
    if response.trials is None or shares.weights is None:
        return shares.target, shares.weights
    return shares.target, shares.weights / response.mean_trials
