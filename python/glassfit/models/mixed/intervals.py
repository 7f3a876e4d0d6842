"""The error of a new row's score, in a known group or a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.covariance import critical_value
from glassfit.base.families import Family
from glassfit.base.mixture import Observations, valid_means
from glassfit.models.mixed.fit import MixedFit


@dataclass(frozen=True, eq=False)
class ScoreErrors:
    """Each row's variance, whose degrees of freedom are the weighted harmonic mean of its parts'."""

    variances: FloatArray
    #: Σ variance / degrees of freedom.
    variances_per_df: FloatArray

    @classmethod
    def of(
        cls,
        fit: MixedFit,
        design: _core.Table,
        matrices: Sequence[FloatArray],
        levels: Sequence[IntArray],
        runner: _core.Runner,
    ) -> Self:
        """With `matrices` and `levels` for each grouping, or for none to get the population's score."""
        factor = fit.factor
        model = np.ascontiguousarray(factor[:, -1]), np.ascontiguousarray(factor[:, :-1])
        fixed = _core.linear_scores(design, model, runner).T
        n_shared = max((each.loadings.shape[2] for each in fit.variances), default=len(factor))
        shared = np.pad(fixed, [(0, 0), (0, n_shared - len(factor))])
        groupings = list(zip(fit.variances, matrices, levels, strict=False))
        spherical = [matrix @ variances.factor for variances, matrix, _ in groupings]
        own, errors = np.zeros(len(fixed)), cls(np.zeros(len(fixed)), np.zeros(len(fixed)))
        for k, (variances, _, level) in enumerate(groupings):
            known = np.flatnonzero(level >= 0)
            errors = errors.plus(np.square(spherical[k]).sum(axis=1) * (level < 0), variances.n_levels - 1)
            for a, values in enumerate(spherical[k][known].T):
                shared[known] += values[:, None] * variances.loadings[level[known], a]
            for nesting in variances.nestings:
                rows = known[levels[nesting.grouping][known] == nesting.levels[level[known]]]
                cells, other = nesting.covariances[level[rows]], spherical[nesting.grouping][rows]
                times = 1 if nesting.grouping == k else 2
                own[rows] += times * np.einsum("ib,iba,ia->i", other, cells, spherical[k][rows])
        is_known = np.any([level >= 0 for level in levels], axis=0)
        df = np.where(is_known, fit.df_residual if fit.is_gaussian else np.inf, fit.df(fixed))
        return errors.plus(np.maximum(np.square(shared).sum(axis=1) + own, 0), df)

    def plus(self, variances: FloatArray | float, df: FloatArray | float) -> Self:
        with np.errstate(divide="ignore", invalid="ignore"):
            variances_per_df = np.where(variances > 0, np.divide(variances, df), 0)
        return type(self)(self.variances + variances, self.variances_per_df + variances_per_df)

    def margins(self, level: float) -> FloatArray:
        with np.errstate(divide="ignore", invalid="ignore"):
            df = np.where(
                np.isfinite(self.variances) & (self.variances_per_df > 0),
                self.variances / self.variances_per_df,
                np.inf,
            )
        return np.asarray(critical_value(level, df) * np.sqrt(self.variances))


def count_interval(
    family: Family,
    scores: FloatArray,
    errors: ScoreErrors,
    level: float,
    trials: FloatArray | float,
    runner: _core.Runner,
) -> FloatArray:
    """Quantiles of a count, or of a share of `trials`, averaged over the error of its score."""
    spreads = errors.margins(level) / critical_value(level, np.inf)
    ones = np.ones(len(scores))
    counts = Observations(family, valid_means(family, scores), ones, ones * trials, runner)
    return counts.averaged_quantiles(scores, spreads, [(1 - level) / 2, (1 + level) / 2])


def effect_errors(fit: MixedFit, position: int) -> FloatArray:
    """Levels × effects: the standard errors of one grouping's predicted effects."""
    variances = fit.variances[position]
    shared = np.square(np.einsum("ab,lbr->lar", variances.factor, variances.loadings)).sum(axis=2)
    own = np.einsum("ab,lbc,ac->la", variances.factor, variances.nestings[0].covariances, variances.factor)
    return np.asarray(np.sqrt(np.maximum(shared + own, 0)))
