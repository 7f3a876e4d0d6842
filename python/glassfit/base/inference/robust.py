"""Robust (sandwich) standard errors, for dependent rows and for unequal variances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import Covariance, Estimates, JointDf, RowGradients, with_df
from glassfit.data.repeats import originals, ranks
from glassfit.data.response import Response
from glassfit.data.roles import ORDERING_ROLES
from glassfit.data.training import TrainingData
from glassfit.data.vectors import dot
from glassfit.messages import counted, setting
from glassfit.metrics.intervals import effective_size

#: Blocks of time are so long that correlation across their ends is at most this share of the variance.
_BLOCK_BIAS = 0.08
_FEWEST_BLOCKS = 4
#: Sampling weights that are read as precisions understate variances by about Kish's design effect.
#: Up to this design effect, R's classical errors are kept without a test of the residuals.
TOLERATED_DESIGN_EFFECT = 1.4
#: The normal quantile of a one-sided test at 1%.
_CRITICAL_Z = 2.33
#: With fewer distinct rows than this, every row may be duplicated by chance.
_FEWEST_COPIED = 20
_FIRST_COLUMNS = 6


@dataclass(frozen=True, eq=False)
class Sandwich:
    """The robust covariances of one fit."""

    estimates: Estimates
    rows: RowGradients
    response: Response
    dispersion: float
    #: The terms' training means.
    centre: FloatArray

    def by_row(self) -> Covariance:
        """HC3."""
        copies = self.response.frequencies
        found = self.estimates.sandwich("HC3", self.rows, self.dispersion, self.centre, copies=copies)
        note = "The errors are HC3: they hold even if the variance differs from row to row."
        return self._noted(found, note, "row")

    def by_group(self, kind: str, *, is_least_squares: bool = False) -> Covariance:
        """CR2, or CR1 as in `sandwich::vcovCL`, with its correction for the rank of least squares."""
        if self.response.groups is None:
            raise ValueError(
                f"{setting('cov', kind)} needs to know which rows belong together. Pass {setting('groups')}."
            )
        groups = ranks(self.response.groups)
        n, n_groups = self.estimates.sample_size.n, int(groups.max()) + 1
        if n_groups < 2:
            raise ValueError(f"{setting('cov', kind)} needs at least two groups, but all rows are in one.")
        found = self._clustered(kind, groups)
        if kind == "CR1":
            for_rank = (n - 1) / (self.estimates.df_residual or np.nan) if is_least_squares else 1.0
            found = with_df(found, n_groups - 1, for_rank * n_groups / (n_groups - 1))
        note = (
            f"The errors are cluster-robust ({kind}): they allow for any dependence within each of the "
            f"{n_groups:,} {self.response.describe('groups')}."
        )
        return self._noted(found, note, "group")

    def by_time(self) -> Covariance:
        """CR2 on blocks of consecutive periods, whose length grows with the autocorrelation."""
        if self.response.time is None or not np.ptp(self.response.time):
            raise ValueError(
                f"Errors that allow for autocorrelation need a {setting('time')} of several periods."
            )
        blocks, correlation = self._blocks_of_time()
        note = (
            f"The errors are robust to autocorrelation: they are clustered (CR2) in {blocks.max() + 1:,} "
            "blocks of consecutive periods, since neighbouring residuals have a correlation of "
            f"{correlation:.2f}."
        )
        return self._noted(self._clustered("CR2", blocks), note, "block")

    def by_copies(self, copies: IntArray) -> Covariance:
        note = (
            f"The table holds each of its {copies.max() + 1:,} rows several times, so the errors count the "
            f"copies of a row as one (CR2). {setting('weight_type', 'frequency')} counts them all."
        )
        return self._noted(self._clustered("CR2", copies, are_copies=True), note, "row")

    def by_weighted_row(self) -> Covariance | None:
        """HC3, if the residuals show that the weights are not inverse variances."""
        if not rejects_precision_weights(self.response.row_weights, self._pearson_squares):
            return None
        found = self.by_row()
        note = (
            "The residuals show that the weights are not inverse variances, so the standard errors are "
            f"robust (HC3). {setting('weight_type', 'precision')} treats them as inverse variances, like R."
        )
        return replace(found, notes=(note, *found.notes[1:]))

    def joint_df(self, hypotheses: Sequence[FloatArray]) -> list[JointDf | None]:
        """As `Estimates.joint_df`, for the groups or else the blocks of time, if the rows have either."""
        groups, time = self.response.groups, self.response.time
        if groups is not None and np.ptp(groups):
            return self.estimates.joint_df(self.rows, ranks(groups), hypotheses)
        if time is not None and np.ptp(time):
            return self.estimates.joint_df(self.rows, self._blocks_of_time()[0], hypotheses)
        return [None] * len(hypotheses)

    def _blocks_of_time(self) -> tuple[IntArray, float]:
        """Each row's block, and the correlation of neighbouring periods."""
        assert self.response.time is not None
        periods = ranks(self.response.time)
        sums = np.bincount(periods, self.rows.gradients[:, 0]) / np.sqrt(np.bincount(periods))
        n_periods, correlation = len(sums), float(abs(sums[1:] @ sums[:-1]) / (sums @ sums or 1.0))
        # The estimate is too small by about this much (Kendall, 1954).
        unbiased = min(correlation + (1 + 3 * correlation) / n_periods, 0.999)
        length = max(2 * unbiased / (1 - unbiased**2) / _BLOCK_BIAS, n_periods ** (1 / 3))
        n_blocks = min(max(int(n_periods / length), _FEWEST_BLOCKS), n_periods)
        return periods * n_blocks // n_periods, correlation

    @cached_property
    def _pearson_squares(self) -> FloatArray:
        gradients, curvatures = (
            self.rows.gradients[:, 0],
            np.square(self.rows.curvature_factors[..., 0]).sum(1),
        )
        return np.asarray(gradients**2 / np.where(curvatures > 0, curvatures, np.inf))

    def _clustered(self, kind: str, clusters: IntArray, *, are_copies: bool = False) -> Covariance:
        rows, codes = _merged(self.rows, clusters) if are_copies else (self.rows, clusters)
        found = self.estimates.sandwich(kind, rows, self.dispersion, self.centre, codes)
        # The dispersion is a sum over clusters, so their variance gives its degrees of freedom.
        sums, sizes = np.bincount(clusters, self._pearson_squares), np.bincount(clusters)
        spread = (
            np.square(sums / (sums.sum() or 1.0) - sizes / sizes.sum()).sum() * len(sums) / (len(sums) - 1)
        )
        df = max(2 / spread, len(sums) - 1) if spread else np.inf
        return replace(found, dispersion_df=float(min(df, found.dispersion_df)))

    def _noted(self, covariance: Covariance, note: str, unit: str) -> Covariance:
        notes = [note]
        if n_untested := int(np.isnan(covariance.df[self.estimates.is_estimated]).sum()):
            notes.append(
                f"A variance cannot be estimated from one {unit}, so there is no standard error for "
                f"{counted(n_untested, 'coefficient')} that a single {unit} determines."
            )
        return replace(covariance, notes=tuple(notes))


def _merged(rows: RowGradients, copies: IntArray) -> tuple[RowGradients, IntArray]:
    """One of a row's copies takes the gradient and curvature of all. The others get -1, and are not read."""
    codes, chosen = np.full(len(copies), -1), np.empty(copies.max() + 1, np.intp)
    chosen[copies] = np.arange(len(copies))
    codes[chosen] = np.arange(len(chosen))
    gradients, factors = rows.gradients.copy(), rows.curvature_factors.copy()
    gradients[chosen] = np.column_stack([np.bincount(copies, own) for own in rows.gradients.T])
    sizes = np.einsum("ijk,ijk->i", factors, factors)
    factors[chosen] *= np.sqrt(np.bincount(copies, sizes) / np.where(sizes[chosen] > 0, sizes[chosen], 1))[
        :, None, None
    ]
    return replace(rows, gradients=gradients, curvature_factors=factors), codes


def has_uneven_weights(response: Response) -> bool:
    """Whether the weights vary enough that reading them as precisions could mislead."""
    return response.weights is not None and design_effect(response.weights) > TOLERATED_DESIGN_EFFECT


def design_effect(weights: FloatArray) -> float:
    """Kish's design effect: the factor by which unequal weights raise the variance of a mean."""
    return len(weights) / effective_size(weights, are_frequencies=False)


def rejects_precision_weights(weights: FloatArray, squares: FloatArray) -> bool:
    """A one-sided test of whether the weighted squared Pearson residuals rise with the weights."""
    relative = weights / weights.mean() - 1
    return bool(dot(relative, squares) > _CRITICAL_Z * squares.mean() * np.sqrt(2 * dot(relative, relative)))


def copies_of_whole_table(
    data: TrainingData, scores_of: Callable[[_core.Table], FloatArray] | None = None
) -> IntArray | None:
    """A code that the copies of a row share, if the whole table was duplicated; otherwise None.

    Other duplicates may come from an expanded frequency table, in which every row is an observation.
    """
    if data.response.has_frequency_weights or data.n_rows < 2 * _FEWEST_COPIED:
        return None
    # In nearly every table, a few columns show that the first or the last row has no copy. The scores
    # summarise the remaining columns, and are computed only if needed.
    weights = [] if data.weights is None else [data.weights]
    n_read = data.schema.n_columns if scores_of is None else min(data.schema.n_columns, _FIRST_COLUMNS)
    first_columns = map(data.table.column, range(n_read))
    scores = (score(data.table)[:, 0] for score in [scores_of] if score)
    # The candidate copies of the first and of the last row. Each array begins with that row.
    like_first, like_last = (np.flatnonzero(data.target == data.target[end]) for end in (0, -1))
    like_last, columns = like_last[::-1], chain(weights, first_columns, scores)
    while min(sizes := (len(like_first), len(like_last))) > 1 and (column := next(columns, None)) is not None:
        like_first, like_last = (
            rows[np.isnan(cells) if np.isnan(cells[0]) else cells == cells[0]]
            for rows, cells in ((like_first, column[like_first]), (like_last, column[like_last]))
        )
    if np.gcd(*sizes) == 1:
        return None
    amounts = (values for role, values in data.response.roles.items() if role not in ORDERING_ROLES)
    if (copies := originals(data.table, [data.target, *amounts])) is not None:
        return copies
    counts = np.bincount(copies := data.fold_maker.copies)
    return copies if len(counts) >= _FEWEST_COPIED and np.gcd.reduce(counts) > 1 else None
