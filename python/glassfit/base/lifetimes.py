"""What all models of lifetimes share: distributions, the table of units at risk, and concordance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray, TableLike, VectorLike
from glassfit.data.containers import read_table
from glassfit.data.response import Response
from glassfit.data.roles import CENSORING_ROLES, RoleColumns, given_roles, with_remembered
from glassfit.deferred import special
from glassfit.messages import setting

#: The formula of one distribution for all units.
NO_TERMS = "~ 1"
#: Times this near, as a share of their size, differ only by rounding. The core has the same rule.
_SAME_TIME = 1e-10


class _Standard(NamedTuple):
    """The distribution of z = (life or its logarithm − location) / scale."""

    name: str
    quantile: Callable[[Any], Any]
    survival: Callable[[Any], Any]


_EXTREME = _Standard(
    "extreme", lambda q: np.log(-np.log1p(-q)), lambda z: np.exp(-np.exp(np.minimum(z, 700)))
)
_LOGISTIC = _Standard("logistic", lambda q: np.log(q) - np.log1p(-q), lambda z: special.expit(-z))
_NORMAL = _Standard("normal", lambda q: special.ndtri(q), lambda z: special.ndtr(-z))


@dataclass(frozen=True)
class Distribution:
    title: str
    standard: _Standard
    is_log: bool = True
    #: Whether 1 / scale is known as its shape.
    has_shape: bool = False
    scale: float | None = None

    @property
    def link(self) -> str:
        return "log" if self.is_log else "identity"

    @property
    def median(self) -> float:
        """The median of the standardised variable z."""
        return float(self.standard.quantile(0.5))

    def scaled(self, times: Any) -> Any:
        """Times on the scale of the location."""
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(times, 0.0)) if self.is_log else times

    def times(self, values: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(values) if self.is_log else values

    def check(self, response: Response) -> None:
        if not self.is_log:
            return
        refuse_negative_times(response)
        if response.target.all():
            return
        high = response.bounds[1]
        response.refuse(
            (response.target == 0) & ((high == 0) | np.isinf(high)),
            f"{response.describe('y')} is 0",
            f"A {self.title} life is above 0. For a failure before the first inspection, give that time as "
            f"{setting('upper')}. Drop any unit that never ran, since it holds no information.",
        )

    def lives(self, response: Response) -> Any:
        """The distribution and the censored times, in the form that the core takes."""
        lower, upper = (response.target, None) if response.upper is None else response.bounds
        lower = np.maximum(lower, 0.0) if self.is_log and response.lower is not None else lower
        return (self.standard.name, self.is_log), lower, response.ended, upper

    def by_row(self, response: Response, medians: FloatArray, scale: float) -> FloatArray:
        """Each row's log-likelihood and its derivatives, at its median on the scale of the location."""
        self.check(response)
        return _core.lifetime_rows(self.lives(response), medians - scale * self.median, scale, _core.Runner())

    def fit(
        self, terms: _core.Table, response: Response, runner: _core.Runner, **settings: Any
    ) -> dict[str, Any]:
        """The core's fit by maximum likelihood."""
        settings = {"scale": self.scale, "has_intercept": True, "tol": 1e-7, "max_iter": 100} | settings
        sample = _core.Sample(terms, response.target, response.with_relative_weights().weights)
        return _core.fit_lifetimes(sample, self.lives(response), settings, runner)


DISTRIBUTIONS = {
    "weibull": Distribution("Weibull", _EXTREME, has_shape=True),
    "lognormal": Distribution("lognormal", _NORMAL),
    "loglogistic": Distribution("log-logistic", _LOGISTIC, has_shape=True),
    "exponential": Distribution("exponential", _EXTREME, scale=1.0),
    "normal": Distribution("normal", _NORMAL, is_log=False),
}


@dataclass(frozen=True, eq=False)
class RiskTable:
    """The units at each distinct time, in order."""

    times: FloatArray
    failures: FloatArray
    censored: FloatArray
    #: For each row, the position of its time.
    places: IntArray

    @classmethod
    def of(cls, times: FloatArray, ended: FloatArray, weights: FloatArray | None) -> Self:
        distinct, places = np.unique(times, return_inverse=True)
        is_new = np.r_[True, np.diff(distinct) > _SAME_TIME * np.abs(distinct[1:])]
        places, counts = (np.cumsum(is_new) - 1)[places], 1.0 if weights is None else weights
        failures, censored = (
            np.bincount(places, counts * each).astype(np.float64) for each in (ended, 1 - ended)
        )
        return cls(distinct[is_new], failures, censored, places)

    @cached_property
    def at_risk(self) -> FloatArray:
        return np.cumsum((self.failures + self.censored)[::-1])[::-1]

    @cached_property
    def survival(self) -> FloatArray:
        return np.asarray(np.cumprod(1 - self.failures / self.at_risk))


def read_lives(remembered: RoleColumns, X: TableLike, y: VectorLike, **roles: Any) -> Response:
    """The response of test rows, with the roles that are given or that the fit remembers."""
    roles = given_roles(with_remembered(remembered, dict.fromkeys(CENSORING_ROLES) | roles))
    if roles.keys().isdisjoint(CENSORING_ROLES):
        for role in remembered.keys() & CENSORING_ROLES:
            raise ValueError(f"The model was fitted with {setting(role)}, so these rows need that too.")
    return Response.read(read_table(X), y, has_classes=False, **roles)


def refuse_negative_times(response: Response) -> None:
    response.refuse(response.target < 0, f"{response.describe('y')} is negative", "A lifetime is 0 or more.")


def refuse_no_failures(response: Response, remedy: str) -> None:
    if not response.ended.any():
        raise ValueError(
            f"There are no failures: all {len(response):,} units are censored, so their life has no "
            f"estimate. {remedy}"
        )


def concordance(
    times: FloatArray,
    ended: FloatArray,
    lives: FloatArray,
    weights: FloatArray | None = None,
    strata: IntArray | None = None,
) -> float:
    """Harrell's C: the share of comparable pairs of units whose predicted order is correct."""
    times, ended, lives = (np.ascontiguousarray(each, np.float64) for each in (times, ended, lives))
    codes = None if strata is None else np.unique(strata, return_inverse=True)[1].astype(np.uint32)
    return _core.concordance((times, ended, weights, codes), lives, _core.Runner())
