"""Weighted means within groups of rows, with intervals that hold their level in small groups."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from glassfit.arrays import FloatArray, IntArray
from glassfit.deferred import special

#: Fewer independent values say too little of their spread.
_FEWEST_FOR_SPREAD = 5


@dataclass(frozen=True, eq=False)
class GroupedRows:
    """Rows in groups. A unit is what is independent within a group: a row, or its part of a cluster."""

    groups: IntArray
    n_groups: int
    weights: FloatArray
    are_frequencies: bool
    #: Each row's unit and each unit's group; None where every row is a unit.
    units: tuple[IntArray, IntArray] | None = None

    def clustered(self, clusters: IntArray | None) -> Self:
        if clusters is None:
            return self
        keys, units = np.unique(clusters * self.n_groups + self.groups, return_inverse=True)
        return type(self)(
            self.groups, self.n_groups, self.weights, self.are_frequencies, (units, keys % self.n_groups)
        )

    def total(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.groups, values, self.n_groups).astype(np.float64)

    def mean(self, values: FloatArray, among: FloatArray | None = None) -> "GroupMeans":
        """`among` is 1 for the rows that count and 0 for the others."""
        weights = self.weights if among is None else self.weights * among
        with np.errstate(all="ignore"):
            totals = self.total(weights)
            mean = self.total(weights * values) / totals
            gaps, shares = values - np.nan_to_num(mean)[self.groups], weights / totals[self.groups]
            # Each copy of a row with a frequency weight is a unit of its own.
            copies = weights if self.are_frequencies else (weights > 0).astype(np.float64)
            each = np.nan_to_num(shares / copies)
            size, groups, influences = 1 / self.total(copies * each**2), self.groups, each * gaps
            if self.units is not None:
                units, groups = self.units
                influences = np.bincount(units, copies * influences).astype(np.float64)
                copies = (np.bincount(units, weights) > 0).astype(np.float64)
                each = np.bincount(units, np.nan_to_num(shares)).astype(np.float64)

            def summed(terms: FloatArray) -> FloatArray:
                return np.bincount(groups, terms, self.n_groups).astype(np.float64)

            n_units, squares = 1 / summed(copies * each**2), copies * influences**2
            largest = np.zeros(self.n_groups)
            np.maximum.at(largest, groups, np.abs(influences))
            variance = summed(squares)
            skewness = np.nan_to_num(summed(squares * influences) / variance**1.5)
            return GroupMeans(mean, variance, skewness, largest, size, n_units, self.units is not None)


@dataclass(frozen=True, eq=False)
class GroupMeans:
    """Every field has a value for each group. An interval is 2 × groups, and NaN where there is none."""

    mean: FloatArray
    #: The sandwich variance and the skewness of the mean, and the most that one unit moves it.
    variance: FloatArray
    skewness: FloatArray
    largest: FloatArray
    #: Kish's effective numbers of rows and of units.
    size: FloatArray
    n_units: FloatArray
    is_clustered: bool

    def _student(self, level: float) -> FloatArray:
        """Student's quantile, with the factor that makes the variance unbiased."""
        freedom = np.where(self.n_units > 1.5, self.n_units - 1, np.nan)
        return np.asarray(special.stdtrit(freedom, (1 + level) / 2) * np.sqrt(self.n_units / freedom))

    def share_interval(self, level: float, variance_ratio: FloatArray | float = 1.0) -> FloatArray:
        """Clopper and Pearson's, at the effective number of rows (Korn and Graubard 1998)."""
        share = self.mean.clip(0, 1)
        with np.errstate(all="ignore"):
            measured = np.where(
                (share > 1e-12) & (share < 1 - 1e-12), share * (1 - share) / self.variance, np.nan
            )
            size = np.fmin(self.size, measured) / variance_ratio
        if self.is_clustered:
            # Without both outcomes, nothing shows that the rows of a cluster are more than one row.
            size = np.where(np.isnan(measured), self.n_units, size)
            size *= (special.ndtri((1 + level) / 2) / self._student(level)) ** 2
        hits, misses, tail = size * share, size * (1 - share), (1 - level) / 2
        lower = np.where(hits <= 1e-9, 0, special.betaincinv(hits, misses + 1, tail))
        upper = np.where(misses <= 1e-9, 1, special.betaincinv(hits + 1, misses, 1 - tail))
        return np.array([lower, upper])

    def interval(self, level: float) -> FloatArray:
        """Student's interval, lengthened on the side of a skew by Hall's (1992) transformation.

        The variance allows for one more value like the furthest, as in `size_interval`.
        """
        quantiles, bend = np.outer([1, -1], self._student(level)), self.skewness / 3
        with np.errstate(all="ignore"):
            skewed = np.where(
                np.abs(bend) > 1e-6, (np.cbrt(1 + 3 * bend * (quantiles - bend / 2)) - 1) / bend, quantiles
            )
        wider = np.where(np.abs(skewed) > np.abs(quantiles), skewed, quantiles)
        return self._where_enough(self.mean - wider * np.sqrt(self.variance + self.largest**2))

    def size_interval(self, level: float) -> FloatArray:
        """For values that are never negative: the gamma interval of Fay and Feuer (1997).

        Its upper limit allows for one more value like the largest, since a sample that has missed the tail
        has both a low mean and a low variance.
        """
        widening = (self._student(level) / special.ndtri((1 + level) / 2)) ** 2
        extra = np.outer([0, 1], self.largest + self.mean / self.n_units)
        means, variances = self.mean + extra, widening * self.variance + extra**2
        with np.errstate(all="ignore"):
            tails = np.array([[1 - level], [1 + level]]) / 2
            limits = special.gammaincinv(means**2 / variances, tails) * variances / means
        return self._where_enough(np.where(variances > 0, limits, means))

    def _where_enough(self, limits: FloatArray) -> FloatArray:
        return np.where(self.n_units > _FEWEST_FOR_SPREAD - 1e-9, limits, np.nan)
