"""The baseline hazard of a Cox model, and the survival curves that follow from it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.sections import section, stored

#: A model file keeps no step of fewer failures, whose time and size would give a unit away.
FEWEST_IN_A_STEP = 5
_MOST_STEPS_IN_FILE = 50
#: The bands are searched at so many steps, and then between two of them.
_SCANNED_STEPS = 128


@section("lifetimes.baseline")
class Baseline:
    """The cumulative hazard of a unit whose terms are at their means. Steps are by stratum, then by time."""

    strata: IntArray = stored("strata", shape="steps")
    times: FloatArray = stored("times", shape="steps")
    failures: FloatArray = stored("failures", shape="steps")
    hazards: FloatArray = stored("hazards", shape="steps")
    #: At known coefficients.
    variances: FloatArray = stored("variances", shape="steps")
    #: The hazard's gradient in the coefficients is −(offset + slope · hazard), by the step's run.
    runs: IntArray = stored(
        "runs", shape="steps", check=lambda own: ((own.runs >= 0) & (own.runs < len(own.slopes))).all()
    )
    offsets: FloatArray = stored("offsets", shape="runs terms")
    slopes: FloatArray = stored("slopes", shape="runs terms")

    @classmethod
    def of(
        cls,
        found: tuple[FloatArray, IntArray, FloatArray],
        keys: IntArray,
        move: FloatArray,
        risk: float,
    ) -> Self:
        """Builds it from the core's steps. `keys` gives the stratum of each of the core's codes.

        `move` is the means minus the core's origin, and `risk` the relative risk at the means.
        """
        steps, starts, drifts = found
        runs = len(starts) - np.searchsorted(starts.astype(np.intp), np.arange(len(steps)), "right")[::-1]
        codes, times, failures, rises, variances = steps[::-1].T
        last = np.r_[np.flatnonzero(np.diff(runs)), len(runs) - 1]
        # The core has the strata in the opposite order.
        strata = keys[codes.astype(np.intp)]
        hazards, variances = _cumulative(np.column_stack([risk * rises, risk**2 * variances]), codes).T
        of_runs = np.bincount(runs, rises)[:, None]
        slopes = (
            np.divide(drifts[::-1, :-1], of_runs, out=np.zeros_like(drifts[:, :-1]), where=of_runs > 0) - move
        )
        offsets = _cumulative(slopes * risk * of_runs, codes[last]) - slopes * hazards[last, None]
        unsorted = cls(strata, times, failures, hazards, variances, runs, offsets, slopes)
        return unsorted if len(keys) == 1 else unsorted._take(np.argsort(strata, kind="stable"))

    def _take(self, steps: IntArray) -> Self:
        by_step = ("strata", "times", "failures", "hazards", "variances", "runs")
        return replace(self, **{name: getattr(self, name)[steps] for name in by_step})

    def spans(self, strata: IntArray) -> tuple[IntArray, IntArray]:
        """Where each stratum's steps start and end."""
        return np.searchsorted(self.strata, strata), np.searchsorted(self.strata, strata, "right")

    def step_at(self, strata: IntArray, times: FloatArray) -> IntArray:
        """The last up to each time; −1 before the first."""
        # Complex numbers sort by their real part first.
        steps = np.searchsorted(self.strata + 1j * self.times, strata + 1j * times, "right") - 1
        return np.where(steps >= self.spans(strata)[0], steps, -1)

    def _pool_ends(self, size: Callable[[float, int], float]) -> IntArray:
        """The last steps of pools with at least `size` failures, given their stratum's failures and steps."""
        totals, ends = np.r_[0.0, np.cumsum(self.failures)], []
        for start, end in zip(*self.spans(np.unique(self.strata)), strict=True):
            least = size(totals[end] - totals[start], end - start) - 1e-6
            while totals[end] - totals[start] >= least:
                start = np.searchsorted(totals, totals[start] + least)
                ends.append(start - 1 if totals[end] - totals[start] >= least else end - 1)
        return np.array(ends, np.intp)

    def pooled(self) -> Self:
        """With steps of several failures, each at their mean time. A stratum with too few has none."""
        ends = self._pool_ends(
            lambda total, n_steps: max(
                FEWEST_IN_A_STEP, total / _MOST_STEPS_IN_FILE * (n_steps > _MOST_STEPS_IN_FILE)
            )
        )
        pooled, is_kept = self._take(ends), np.isin(self.strata, self.strata[ends])
        pools = np.searchsorted(ends, np.flatnonzero(is_kept))
        weights, gaps = self.failures[is_kept], self.times[is_kept] - pooled.times[pools]
        failures, shifts = (
            np.bincount(pools, each, len(ends)).astype(np.float64) for each in (weights, weights * gaps)
        )
        # A run's own offset and slope would give away the terms of the unit that left the risk set.
        drifts = self.offsets[pooled.runs] + self.slopes[pooled.runs] * pooled.hazards[:, None]
        return replace(
            pooled,
            times=pooled.times + shifts / failures,
            failures=failures,
            runs=np.arange(len(ends)),
            offsets=drifts,
            slopes=np.zeros_like(drifts),
        )

    def first_steps(
        self,
        strata: IntArray,
        has_passed: Callable[[IntArray, IntArray], AnyArray],
        after: IntArray | None = None,
    ) -> IntArray:
        """For each row, the first step at which `has_passed(rows, steps)`, or else its stratum's end.

        Without `after`, a row that has passed stays passed. With it, the search begins after those steps,
        and a row may pass and fall back again, as a confidence limit can.
        """
        start, end = self.spans(strata)
        low, high = start - 1 if after is None else after.copy(), end.copy()

        def narrow(rows: IntArray, steps: IntArray) -> None:
            passed = has_passed(rows, steps)
            high[rows[passed]], low[rows[~passed]] = steps[passed], steps[~passed]

        n_scanned = 0 if after is None else min(int((end - start).max(initial=0)), _SCANNED_STEPS)
        rows, last = np.flatnonzero(high - low > 1), end - 1 - start
        for share in np.linspace(1, 0, n_scanned)[::-1]:
            steps = start[rows] + np.rint(share * last[rows]).astype(np.intp)
            if (is_new := steps > low[rows]).any():
                narrow(rows[is_new], steps[is_new])
                rows = rows[high[rows] == end[rows]]
        while len(rows := np.flatnonzero(high - low > 1)):
            narrow(rows, (low[rows] + high[rows]) // 2)
        return high

    def times_at(self, strata: IntArray, steps: IntArray) -> FloatArray:
        """NaN for a step beyond its stratum."""
        return np.where(steps < self.spans(strata)[1], self.times.take(steps, mode="clip"), np.nan)

    def smoothed(
        self, strata: IntArray, times: FloatArray, risks: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Each row's hazard, cumulative hazard and median, under a Weibull curve for each pool of steps.

        A constant hazard would not do: under strong effects the baseline grows by many powers of ten within
        a pool. The first and the last curve go on for ever. A stratum of few failures or none has the mean
        hazard of all.
        """
        ends = self._pool_ends(lambda total, _: max(total ** (2 / 3), FEWEST_IN_A_STEP))
        firsts = np.flatnonzero((self.times > 0) & np.isin(self.strata, self.strata[ends]))
        steps = np.union1d(ends, firsts[np.unique(self.strata[firsts], return_index=True)[1]])
        knots, last = self._take(steps[self.times[steps] > 0]), self.spans(np.unique(self.strata))[1] - 1
        rates = np.full(len(times), self.hazards[last].sum() / (self.times[last].sum() or 1.0))
        hazards, medians = rates * times, np.log(2) / (risks * rates)
        for stratum, rows in pd.Series(strata).groupby(strata).indices.items():
            if (own := slice(*knots.spans(np.array(stratum)))).stop > own.start:
                x, y = knots.times[own], knots.hazards[own]
                shapes = np.diff(np.log(y)) / np.diff(np.log(x)) if len(x) > 1 else np.ones(1)
                # A curve has no finite density at a time of 0, which gets the mean rate up to the first knot.
                is_later = times[rows] > 0
                at, halving = np.where(is_later, times[rows], x[0]), np.log(2) / risks[rows]
                piece = np.searchsorted(x[1:-1], at)
                reached = y[piece] * (at / x[piece]) ** shapes[piece]
                rates[rows] = np.where(is_later, shapes[piece], 1) * reached / at
                hazards[rows] = is_later * reached
                piece = np.searchsorted(y[1:-1], halving)
                medians[rows] = x[piece] * (halving / y[piece]) ** (1 / shapes[piece])
        return risks * rates, risks * hazards, medians


def _cumulative(values: FloatArray, strata: FloatArray) -> FloatArray:
    if not values.size or strata[0] == strata[-1]:
        return np.cumsum(values, axis=0)
    return pd.DataFrame(values).groupby(strata).cumsum().to_numpy()
