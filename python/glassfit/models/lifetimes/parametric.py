"""Accelerated failure time models."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.covariance import LEVEL, Covariance, Estimates, SampleSize, critical_value
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.quantiles import estimate_frame, for_each_quantile, read_limits
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.inference.view import TermView
from glassfit.base.lifetimes import DISTRIBUTIONS, Distribution, refuse_no_failures
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.response import Response
from glassfit.data.training import TrainingData
from glassfit.deferred import special
from glassfit.messages import ParameterError, setting
from glassfit.models.lifetimes.base import LifetimeModel
from glassfit.models.lifetimes.robust import ScaleSandwich
from glassfit.results.summary import Summary
from glassfit.results.text import number
from glassfit.rules import NONE, one_of, real
from glassfit.sections import section, stored

_POSITIVE = NONE | real(0, ends="()")
#: The confidence level of the lower bound that `predict` gives after a test without failures.
_BOUND_LEVEL = 0.95


@section("lifetimes.posterior")
class Posterior:
    """The uncertainty of the fit, on a grid of scales. The core's `Posterior` describes the fields."""

    weights: FloatArray = stored("weights", shape="nodes")
    ratios: FloatArray = stored("ratios", shape="nodes")
    shifts: FloatArray = stored("shifts", shape="nodes terms+1")
    skew: FloatArray = stored("skew", shape="_")
    #: A further column of the estimates' covariance factor, for ln(scale).
    scale_factor: FloatArray = stored("scale_factor", shape="_")


@estimator("model.lifetime_regression")
class LifetimeRegression(LifetimeModel):
    """A distribution of life whose location is a weighted sum of the terms, as R's `survreg`.

    Each term multiplies the life by a factor; in the normal distribution it adds to it. `predict` gives
    the median life. There need be no predictors: X is then None.

    Parameters
    ----------
    distribution : {"weibull", "lognormal", "loglogistic", "exponential", "normal"}, default "weibull"
        That of a unit's life.
    shape, scale : float, optional
        Either fixes the spread, which is otherwise estimated. With one stated, a Weibull test without
        failures gives a lower bound on life.

    Attributes
    ----------
    intercept_ : float
        The location where every term is 0. Its exponential is a Weibull's characteristic life.
    scale_ : float
        The spread of the logarithm of life, or in the normal distribution of life itself.
    shape_ : float
        1 / `scale_`, for the Weibull, exponential and log-logistic distributions.
    distribution_ : str
        The one that was fitted.
    posterior_ : Posterior
        What intervals of predictions are computed from.
    """

    distribution: str = parameter(default="weibull", rule=one_of(*DISTRIBUTIONS), kw_only=False)
    shape: float | None = parameter(default=None, rule=_POSITIVE)
    scale: float | None = parameter(default=None, rule=_POSITIVE)

    distribution_: str = fitted("distribution", check=lambda model: model.distribution_ in DISTRIBUTIONS)
    scale_: float = fitted("scale", check=lambda model: model.scale_ > 0)
    posterior_: Posterior = fitted(
        "posterior",
        check=lambda model: (
            len(model.posterior_.scale_factor) == len(model.solution_.estimates.covariance_factor)
        ),
    )

    _ratio = "time_ratio"

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        event: VectorLike = None,
        upper: VectorLike = None,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit to each unit's time of failure, or the time at which it was last seen running.

        Each further argument is an array, or the name of a column of X, which is then no predictor.

        Parameters
        ----------
        event : optional
            True where the unit failed, and False where it was censored. By default all failed.
        upper : optional
            The unit failed after y and by this time. Where y is missing, or 0 in a distribution of positive
            lives, it failed at any time up to this. Without `event`, a missing or infinite bound marks a
            unit that was still running.
        groups, time : optional
            Rows that belong together, and the rows' order.
        """
        with self._fitting(X, y, sample_weight, event=event, upper=upper, groups=groups, time=time) as data:
            self._fit(data)
        return self

    def predict(self, X: TableLike) -> FloatArray:
        """The median life of each row."""
        return super().predict(self._table_of(X))

    @for_each_quantile
    def predict_quantile(self, X: TableLike, q: float, level: float = 0.95) -> pd.DataFrame:
        """The time by which the share `q` of such units fail, as `estimate lower upper`. 0.1 gives B10."""
        table = self._encode(X := self._table_of(X))
        z = np.full(table.n_rows, self._distribution.standard.quantile(q))
        estimate = z if self._has_failures else np.full_like(z, np.inf)
        return estimate_frame(
            X, *self._times(table, np.vstack([estimate, self._limits(table, "quantile", z, level)]))
        )

    def predict_exceedance(self, X: TableLike, value: VectorLike, level: float = 0.95) -> pd.DataFrame:
        """The chance of lasting beyond `value`, as `estimate lower upper`: the reliability at that time.

        `value` is a number, one for each row, or the name of a column.
        """
        table, law = self._encode(X := self._table_of(X, np.size(value))), self._distribution
        z = (law.scaled(read_limits(X, value)) - self._scores(table)[:, 0]) / self.scale_ + law.median
        estimate = z if self._has_failures else np.full_like(z, -np.inf)
        return estimate_frame(
            X, *law.standard.survival(np.vstack([estimate, self._limits(table, "survival", z, level)[::-1]]))
        )

    def predict_interval(self, X: TableLike, level: float = 0.95, kind: str = "prediction") -> FloatArray:
        """Rows × (lower, upper): for one new unit's life, or with ``kind="confidence"`` for the median."""
        one_of("prediction", "confidence").check("kind", kind)
        if kind == "confidence":
            return self.predict_quantile(X, 0.5, level)[["lower", "upper"]].to_numpy()
        self._testable("A prediction interval")
        table, question = self._encode(self._table_of(X)), {"new_life": self._distribution.standard.name}
        return self._times(table, self._limits(table, question, np.zeros(table.n_rows), level)).T

    def residuals(self, X: TableLike, y: VectorLike = None, **roles: Any) -> pd.DataFrame:
        """Each row's `standardized` residual z, its `cox_snell` residual, and its `log_likelihood`.

        Those of a censored row are lower bounds, and those of an interval are of its middle.
        """
        table, response = self._with_outcomes(X, y, **roles)
        law, medians = self._distribution, self._scores(table)[:, 0]
        z = (law.scaled(response.typical_times) - medians) / self.scale_ + law.median
        with np.errstate(divide="ignore"):
            columns = {"standardized": z, "cox_snell": -np.log(law.standard.survival(z))}
        return pd.DataFrame(columns | {"log_likelihood": self._lives(table, response)[1]}, response.index)

    def plot_probability(
        self, X: TableLike, y: VectorLike = None, ax: Axes | None = None, level: float = 0.95, **roles: Any
    ) -> Axes:
        """The failures on probability paper, where they follow the fit's lines if its distribution holds.

        Each test condition has its own line. With more than seven, the residuals share one.
        """
        from glassfit.models.lifetimes.plots import plot_probability

        return plot_probability(self, X, *self._with_outcomes(X, y, **roles), level, ax)

    def plot_life(
        self,
        column: str,
        X: TableLike = None,
        y: VectorLike = None,
        ax: Axes | None = None,
        *,
        at: dict[str, Any] | None = None,
        reach: float | None = None,
        q: tuple[float, ...] = (0.1, 0.5),
        level: float = 0.95,
        **roles: Any,
    ) -> Axes:
        """Life against stress: the quantiles `q` along a column of numbers, with their bands.

        Parameters
        ----------
        X, y, **roles : optional
            Units to draw as well.
        at : dict, optional
            Values of the other columns; by default their means or commonest labels.
        reach : float, optional
            A value that the lines extend to, such as the stress in use.
        """
        from glassfit.models.lifetimes.plots import plot_life

        units = None if X is None else (X, self._with_outcomes(X, y, **roles)[1])
        return plot_life(self, column, units, at or {}, reach, tuple(np.atleast_1d(q)), level, ax)

    @property
    def shape_(self) -> float:
        if self._distribution.standard.name == "normal":
            raise AttributeError(f"The {self._distribution.title} distribution has no shape_. See scale_.")
        return 1 / self.scale_

    @property
    def intercept_(self) -> Any:
        return float(self.predictor_.intercepts[0]) - self.scale_ * self._distribution.median

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        median = value + self.scale_ * self._distribution.median
        self.predictor_ = replace(self.predictor_, intercepts=np.array(median, float, ndmin=1))

    @property
    def _distribution(self) -> Distribution:
        return DISTRIBUTIONS[vars(self).get("distribution_", self.distribution)]

    @property
    def _link(self) -> str:
        return self._distribution.link

    @property
    def _title(self) -> str:
        title = self._distribution.title
        return f"{title[0].upper()}{title[1:]} regression"

    @property
    def _fitted_name(self) -> str:
        return f"median {self.target_name_}"

    @property
    def _score_name(self) -> str:
        return f"log-median of {self.target_name_}" if self._distribution.is_log else self._fitted_name

    @property
    def _has_failures(self) -> bool:
        return self.solution_.n_failures > 0

    def _fixed_scale(self) -> float | None:
        law = self._distribution
        for name in ("shape", "scale"):
            if getattr(self, name) is not None and law.scale is not None:
                raise ParameterError(
                    name, "is 1 in the exponential distribution. Use the Weibull to state another."
                )
        if self.shape is None:
            return law.scale if self.scale is None else float(self.scale)
        if self.scale is not None or not law.has_shape:
            problem = (
                "is 1 / scale, so give only one of them"
                if law.has_shape
                else f"is not for a {law.title} life"
            )
            raise ParameterError("shape", f"{problem}. Use {setting('scale')}.")
        return 1 / float(self.shape)

    def _fit(self, data: TrainingData) -> None:
        self.distribution_ = self.distribution
        law, response, scale = self._distribution, data.response, self._fixed_scale()
        law.check(response)
        if (
            response.upper is not None
            and data.formula
            and (left := data.formula.target)
            and not left.expression.is_column
        ):
            raise ParameterError(
                "upper", f"cannot follow the left side {left.name!r}. Transform both bounds in the table."
            )
        if not response.ended.any():
            return self._bound_life(data, scale)
        view = TermView.of_training(data, self.terms_, self._has_intercept)
        found = law.fit(
            view.table,
            response,
            data.runner,
            scale=scale,
            has_intercept=view.has_intercept,
            **self._core_limits,
        )
        coefficients, factor = found["coefficients"], found["covariance_factor"]
        coefficients[-1] -= coefficients[:-1] @ found["origin"]
        found |= {"coefficients": coefficients[None], "covariance_factor": factor[:, None, :-1].copy()}
        estimates, (weights, ratios, shifts, skew) = (
            view.estimates(found, SampleSize.of(data)),
            found["posterior"],
        )
        all_shifts = np.zeros((len(shifts), len(self.terms_) + 1))
        all_shifts[:, view.places(1)] = shifts
        self.posterior_ = Posterior(weights, ratios, all_shifts, skew, factor[:, -1].copy())
        self.scale_, self.coef_ = found["scale"], estimates.coefficients[0, :-1]
        self.intercept_ = estimates.coefficients[0, -1]
        likelihoods, n_iterations, converged, unbounded = found["outcome"]
        if found["is_exact"]:
            estimates = replace(estimates, covariance_factor=0 * estimates.covariance_factor)
            self.posterior_, converged, unbounded = (
                replace(self.posterior_, scale_factor=np.zeros(len(factor))),
                True,
                None,
            )
            data.notes.warn(_EXACT.format(shape=setting("shape" if law.has_shape else "scale")))
        unbounded = unbounded and view.places()[unbounded].tolist()
        self._keep(
            data, estimates, (likelihoods, n_iterations, converged, unbounded), n_other=int(scale is None)
        )
        if found["is_exact"]:
            self.solution_ = replace(self.solution_, converged=False)
        self._allow_for_dependence(data)
        return None

    def _bound_life(self, data: TrainingData, scale: float | None) -> None:
        """The least life at which it is plausible that every unit would have survived (Nelson 1985)."""
        law, response, width = self._distribution, data.response.with_relative_weights(), len(self.terms_) + 1
        varies = len(self.terms_) and np.any(self.schema_.profile.min < self.schema_.profile.max)
        if scale is None or law.standard.name != "extreme" or varies or not self._has_intercept:
            refuse_no_failures(
                response,
                f"For a lower bound on it, fit a Weibull without predictors to the units of one condition, "
                f"and state its shape from earlier tests, as in {setting('shape', 2)}.",
            )
        assert scale is not None
        exposure = float(special.logsumexp(np.log(response.target) / scale, b=response.row_weights))
        self.scale_, self.coef_ = scale, np.zeros(width - 1)
        self.intercept_ = scale * (exposure - law.standard.quantile(_BOUND_LEVEL))
        self.posterior_ = Posterior(np.ones(1), np.ones(1), np.zeros((1, width)), np.zeros(0), np.zeros(0))
        zeros, coefficients = np.zeros(width - 1), np.append(self.coef_, self.intercept_)[None]
        estimates = Estimates(coefficients, np.zeros((0, 1, width)), zeros, zeros, True, SampleSize.of(data))
        self._keep(data, estimates, ((0.0, 0.0), 0, True, None))
        data.notes.warn(
            "There are no failures, so life has no estimate but only a lower bound. At a shape of "
            f"{1 / scale:.4g}, the characteristic life is above {number(np.exp(self.intercept_))} with "
            f"{_BOUND_LEVEL:.0%} confidence. intercept_ and predict are at that bound, and predict_quantile "
            "gives one at any level."
        )

    def _testable(self, purpose: str) -> Any:
        if not self._has_failures:
            raise ValueError(
                f"{purpose} needs failures, and the test had none. predict_quantile gives a lower bound."
            )
        if not self.solution_.estimates.covariance_factor.any() and self.solution_.estimates.rank:
            raise ValueError(f"{purpose} is not available. {_EXACT.format(shape=setting('scale'))}")
        return self.solution_

    def _times(self, table: _core.Table, z: FloatArray) -> FloatArray:
        """The times for values of the standardised variable z, which have a column for each row."""
        law = self._distribution
        return np.asarray(law.times(self._scores(table)[:, 0] + self.scale_ * (z - law.median)))

    def _limits(self, table: _core.Table, question: Any, values: FloatArray, level: float) -> FloatArray:
        """(lower, upper) × rows, as the core's `Question` has them."""
        LEVEL.check("level", level)
        if not self._has_failures:
            quantile, endless = self._distribution.standard.quantile, np.full_like(values, np.inf)
            shift = quantile(_BOUND_LEVEL) - quantile(level)
            return np.vstack(
                [values + shift, endless] if question == "quantile" else [-endless, values - shift]
            )
        if not self._covariance().factor.any() and self.solution_.estimates.rank:
            return np.full((2, len(values)), np.nan)
        unknown, tail = self._uncertainty(level)
        return _core.lifetime_limits(self._design(table), unknown, question, values, tail, self._runner()).T

    def _uncertainty(self, level: float) -> tuple[Any, float]:
        """The core's `Uncertainty` for this fit, and the tail probability beyond each limit."""
        covariance, own = self._covariance(), self.posterior_
        factor, of_scale = covariance.factor[:, 0] / self.scale_, self._scale_factor(covariance)
        nodes: Any = [own.weights, own.ratios, own.shifts.ravel(), own.skew]
        if covariance.is_robust:
            nodes = [[1.0], [1.0], np.zeros(factor.shape[1]), []]
        elif len(own.weights) > 1 or len(own.skew):
            # The nodes stand for the scale's part of the covariance.
            factor, of_scale = factor[of_scale == 0], of_scale[of_scale == 0]
        df = np.nanmin(np.append(covariance.df, covariance.origin_df))
        unknown = nodes, (covariance.origin, np.ascontiguousarray(factor)), -of_scale
        return unknown, float(special.ndtr(-critical_value(level, df)))

    def _scale_factor(self, covariance: Covariance) -> FloatArray:
        return getattr(covariance, "scale_factor", self.posterior_.scale_factor)

    def _lives(self, table: _core.Table, response: Response) -> tuple[FloatArray, FloatArray]:
        medians = self._scores(table)[:, 0]
        return medians, self._distribution.by_row(response, medians, self.scale_)[:, 0]

    def _plotted_times(self, X: TableLike) -> FloatArray:
        law = self._distribution
        low, high = self._times(self._encode(X), law.standard.quantile(np.array([[0.005], [0.97]])))
        return np.linspace(0.0 if law.is_log else low.min(), high.max(), 300)

    def _sandwich(self, rows: TrainingRows) -> ScaleSandwich:
        by_row = self._distribution.by_row(rows.response, self._scores(rows.table)[:, 0], self.scale_)
        estimates, of_scale = self._testable("A robust error").estimates, self.posterior_.scale_factor
        return ScaleSandwich.of(estimates, of_scale, rows, by_row, self.terms_.means, self._runner())

    def _inference(self, purpose: str, given: GivenRows, cov: str = "auto") -> Inference:
        """Inference for the median, which differs from the location by a multiple of the scale."""
        found, shift = super()._inference(purpose, given, cov), self.scale_ * self._distribution.median
        coefficients, factor = found.coefficients.copy(), found.covariance.factor.copy()
        coefficients[0, -1] += shift
        factor[:, 0, -1] += shift * self._scale_factor(found.covariance)
        return replace(found, coefficients=coefficients, covariance=replace(found.covariance, factor=factor))

    def _refitted_deviance(self, rows: TrainingRows) -> Callable[[_core.Table, bool], float]:
        scale = None if self.posterior_.scale_factor.any() else self.scale_

        def deviance(terms: _core.Table, has_intercept: bool) -> float:
            settings = {"scale": scale, "has_intercept": has_intercept, **self._core_limits}
            return -2.0 * float(
                self._distribution.fit(terms, rows.response, self._runner(), **settings)["outcome"][0][0]
            )

        return deviance

    def _summarise(self, given: GivenRows, level: float, cov: str, intervals: str = "auto") -> Summary:
        summary, law = super()._summarise(given, level, cov), self._distribution
        if not self._has_failures:
            shift = self.scale_ * (law.standard.quantile(_BOUND_LEVEL) - law.standard.quantile(level))
            summary.table.iloc[
                0, summary.table.columns.get_indexer(pd.Index(["estimate", "lower", "upper"]))
            ] = [np.inf, self.intercept_ + shift, np.inf]
        covariance = self._covariance(cov, given)
        error = float(np.linalg.norm(self._scale_factor(covariance))) or np.nan
        with np.errstate(over="ignore"):
            ratio = np.exp(critical_value(level, covariance.origin_df) * error)
        values = {"scale": self.scale_} | ({"shape": 1 / self.scale_} if law.has_shape else {})
        spread = pd.DataFrame(
            [(value, value * error, value / ratio, value * ratio) for value in values.values()],
            list(values),
            ["estimate", "std_error", "lower", "upper"],
        )
        details: dict[str, pd.DataFrame | str] = {} if np.isnan(error) else {"Spread": spread}
        return replace(summary, stats=summary.stats | values, details=details)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.distribution != "normal"
        return tags


_EXACT = (
    "The spread of lives cannot be estimated: the terms fit every failure exactly, or all units were "
    "inspected at one time. There are no errors or intervals. Use more failures or fewer terms, or state "
    "the {shape}."
)
