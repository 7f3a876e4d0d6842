"""Intervals for shares and for the area under the ROC curve."""

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.data.vectors import dot
from glassfit.deferred import optimize, special

#: With this many misranked cases in the smaller class, the AUC is close to normally distributed.
_ENOUGH_MISRANKED = 25
#: How many misranked cases the binormal model's variance is worth, beside the measured one.
_PRIOR_CASES = 2
_ENDS = (1e-12, 1 - 1e-12)


def effective_size(weights: FloatArray, *, are_frequencies: bool) -> float:
    """How many rows of equal weight would be as precise (Kish 1965)."""
    if are_frequencies:
        return float(weights.sum())
    ratios = weights / weights.max()
    return float(ratios.sum() ** 2 / dot(ratios, ratios))


def design_effect(influences: FloatArray, groups: IntArray | None, level: float = 0.95) -> float:
    """How many times the variance of a sum is that of independent rows, allowing for few groups."""
    if groups is None or not influences.any():
        return 1.0
    totals = np.bincount(groups, influences)[np.unique(groups)]
    if len(totals) < 2:
        return np.inf
    widening = special.stdtrit(len(totals) - 1, (1 + level) / 2) / special.ndtri((1 + level) / 2)
    return max(float(widening**2 * len(totals) * totals.var(ddof=1) / dot(influences, influences)), 1.0)


def wilson_interval(share: float, size: float, level: float) -> tuple[float, float]:
    pull = special.ndtri((1 + level) / 2) ** 2
    centre = (size * share + pull / 2) / (size + pull)
    half = np.sqrt(pull * size * share * (1 - share) + pull**2 / 4) / (size + pull)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def auc_interval(
    auc: float, variance: float, sizes: tuple[float, float], level: float
) -> tuple[float, float]:
    """DeLong's interval, or with few misranked cases a score interval (after Newcombe 2006).

    That takes the variance at each limit from the binormal model, scaled towards the measured `variance`.
    """
    z, misranked = special.ndtri((1 + level) / 2), min(sizes) * min(auc, 1 - auc)
    if not min(sizes) > 1:
        return np.nan, np.nan
    if misranked >= _ENOUGH_MISRANKED:
        return max(auc - z * float(np.sqrt(variance)), 0.0), min(auc + z * float(np.sqrt(variance)), 1.0)

    def binormal(area: float) -> float:
        shared = area * (1 - area) - 2 * special.owens_t(float(special.ndtri(area)), 3**-0.5)
        return float((area * (1 - area) + (sum(sizes) - 2) * shared) / (sizes[0] * sizes[1]))

    inner = float(np.clip(auc, *_ENDS))
    scale = (_PRIOR_CASES + misranked * variance / binormal(inner)) / (_PRIOR_CASES + misranked)

    def excess(area: float) -> float:
        return (area - inner) ** 2 - z**2 * scale * binormal(area)

    low, high = (optimize.brentq(excess, inner, end) if excess(end) > 0 else end for end in _ENDS)
    return min(float(low), auc), max(float(high), auc)
