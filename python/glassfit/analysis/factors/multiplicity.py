"""P-values and intervals that hold for a family of comparisons together."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.covariance import p_values
from glassfit.deferred import optimize, special, stats

ADJUSTMENTS = ("tukey", "dunnett", "sidak", "bonferroni", "holm", "fdr", "scheffe", "none")
#: Beyond this range of normal values, its tail is 0 in floating point.
_WIDEST_RANGE = 52.0
_N_NODES, _ROWS_AT_ONCE = 512, 2048
#: With many degrees of freedom the standard error's distribution is narrow, and fewer nodes cover it.
_MANY_DF, _FEWER_NODES = 1000, 64
#: From here on, a standard error counts as known.
_MOST_DF = 1e10
_MOST_FOR_DUNNETT = 50


def adjusted(
    statistics: FloatArray,
    df: FloatArray,
    factor_of: Callable[[], FloatArray],
    adjust: str,
    level: float,
    n: int,
) -> tuple[FloatArray, FloatArray]:
    """The p-value and the critical value of each t statistic.

    `factor_of` gives an F such that F'F is the covariance of the comparisons, which few adjustments need.
    The family has `n`, with any that cannot be estimated. As in emmeans, Holm's and the false discovery
    rate's intervals are Bonferroni's.
    """
    sizes, alpha = np.abs(statistics), 1 - level
    single, sidak = p_values(statistics, df), -np.expm1(np.log1p(-alpha) / n)
    if adjust == "none" or n == 1:
        return single, _student(alpha, df)
    if adjust == "scheffe":
        factor = factor_of()
        rank, finite = np.linalg.matrix_rank(factor / np.linalg.norm(factor, axis=0)), np.minimum(df, 1e10)
        return special.fdtrc(rank, finite, sizes**2 / rank), np.sqrt(
            rank * special.fdtri(rank, finite, level)
        )
    with np.errstate(divide="ignore"):
        independent = -np.expm1(n * np.log1p(-single))
    if adjust == "sidak":
        return independent, _student(sidak, df)
    if adjust in ("tukey", "dunnett"):
        if adjust == "dunnett" and len(sizes) == 1:
            return single, _student(alpha, df)
        tail = _tukey((1 + np.sqrt(1 + 8 * n)) / 2) if adjust == "tukey" else _dunnett(factor_of())
        distinct, places = np.unique(df, return_inverse=True)

        def excess(logs: Any) -> Any:
            return np.log(tail(np.exp(np.atleast_1d(logs)), distinct) / alpha).reshape(np.shape(logs))

        logs = optimize.newton(
            excess, np.log(_student(sidak, distinct)).squeeze(), tol=1e-9 if adjust == "tukey" else 1e-4
        )
        return tail(sizes, df).clip(single, np.minimum(n * single, 1)), np.exp(np.atleast_1d(logs))[places]
    order, found = np.argsort(single, kind="stable"), np.minimum(n * single, 1)
    if adjust == "holm":
        found[order] = np.maximum.accumulate((n - np.arange(len(order))) * single[order]).clip(0, 1)
    elif adjust == "fdr":
        found[order] = np.minimum.accumulate((n * single[order] / np.arange(1, len(order) + 1))[::-1])[
            ::-1
        ].clip(0, 1)
    return found, _student(alpha / n, df)


def _student(alpha: float, df: FloatArray) -> FloatArray:
    return -np.where(np.isinf(df), special.ndtri(alpha / 2), special.stdtrit(df, alpha / 2))


@lru_cache(16)
def _tukey(n_means: float) -> Any:
    """The chance that the largest t among all pairs is beyond a size: the studentized range's tail.

    scipy's takes a hundredth of a second for each value. Here the tail of the normal range is tabulated
    once, and averaged over the logarithm of the standard error by the trapezoidal rule.
    """
    from scipy.interpolate import CubicSpline

    ranges, steps = np.linspace(0, np.sqrt(_WIDEST_RANGE), 600)[:, None] ** 2, np.linspace(-9, 9, 181)
    largest = ranges / 2 + steps
    below, far_below = special.log_ndtr(largest), special.log_ndtr(largest - ranges)
    with np.errstate(divide="ignore"):
        any_far = -np.expm1((n_means - 1) * np.log1p(-np.exp(far_below - below).clip(0, 1)))
    densities = n_means * np.exp((n_means - 1) * below - largest**2 / 2) / np.sqrt(2 * np.pi)
    log_tail = CubicSpline(ranges[:, 0], np.log((densities * any_far).sum(axis=1) * (steps[1] - steps[0])))

    def tail(sizes: FloatArray, df: FloatArray) -> FloatArray:
        if len(sizes) > _ROWS_AT_ONCE:
            return np.concatenate(
                [tail(*part) for part in zip(np.array_split(sizes, 2), np.array_split(df, 2), strict=True)]
            )
        ranges, df = np.sqrt(2) * sizes.clip(0, 1e100), np.minimum(df, _MOST_DF)
        peak = -np.log1p(np.minimum(sizes, 1e100) ** 2 / df) / 2
        low, high = peak - 6 / np.sqrt(df) - 22 / df, np.log1p(11 / np.sqrt(df) + 60 / df) / 2
        logs = np.linspace(low, high, _FEWER_NODES if df.min() >= _MANY_DF else _N_NODES)
        weights = special.softmax(df * (logs - np.expm1(2 * logs) / 2), axis=0)
        return np.asarray(
            (weights * np.exp(log_tail(np.minimum(ranges * np.exp(logs), _WIDEST_RANGE)))).sum(axis=0)
        )

    return tail


def _dunnett(factor: FloatArray) -> Any:
    """The chance that the largest of these correlated t's is beyond a size, to about four decimals."""
    if (n := factor.shape[1]) > _MOST_FOR_DUNNETT:
        raise ValueError(
            f"Dunnett's adjustment takes up to {_MOST_FOR_DUNNETT} comparisons, not {n:,}. Use 'sidak'."
        )
    unit = factor / np.linalg.norm(factor, axis=0)

    def beyond(size: float, df: Any) -> float:
        limits, joint = (
            np.full(n, size),
            stats.multivariate_t(None, unit.T @ unit, np.minimum(df, _MOST_DF), allow_singular=True),
        )
        return max(1 - float(joint.cdf(limits, lower_limit=-limits, maxpts=20_000, random_state=0)), 1e-300)

    return np.vectorize(beyond)
