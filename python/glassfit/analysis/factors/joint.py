"""The test that several contrasts are all 0."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from glassfit import _core
from glassfit.analysis.factors.hypotheses import Hypothesis
from glassfit.arrays import FloatArray
from glassfit.base.covariance import Covariance, JointDf
from glassfit.base.inference.contrasts import Inference
from glassfit.data.sizes import ensure_cells
from glassfit.deferred import linalg

#: A robust covariance is singular below this ratio of its standard errors, where the model's are equal.
_SINGULAR = 1e-6


class Statistic(NamedTuple):
    """With infinite `df` the value is chi-square. Otherwise it is F times the number of contrasts."""

    value: float
    df: float


UNTESTED = Statistic(np.nan, np.nan)


@dataclass(frozen=True, eq=False)
class JointTests:
    inference: Inference
    model_based: Covariance
    runner: _core.Runner

    def squares(self, contrasts: FloatArray) -> float:
        """In least squares, what the residual sum of squares gains under the hypothesis."""
        return float(np.square(self._standardised(contrasts) @ self.inference.coefficients.ravel()).sum())

    def wald(self, contrasts: FloatArray, joint_df: JointDf | None) -> Statistic:
        covariance, standardised = self.inference.covariance, self._standardised(contrasts)
        _, errors, directions = np.linalg.svd(covariance.contrast_factor(standardised), full_matrices=False)
        each_df = covariance.contrast_df(contrasts)
        if len(errors) < len(contrasts) or not errors[-1] > _SINGULAR * errors[0] or np.isnan(each_df).any():
            return UNTESTED
        value = float(
            np.square(directions @ (standardised @ self.inference.coefficients.ravel()) / errors).sum()
        )
        if self.inference.contrast_df is not None:
            return Statistic(value, self._satterthwaite(contrasts, self.inference.contrast_df))
        df = float(each_df[0] if (each_df == each_df[0]).all() else 1 / np.mean(1 / each_df))
        if covariance.kind != "CR2":
            return Statistic(value, df)
        # A term with the degrees of freedom of the mean varies within clusters; one with fewer, between them.
        width = 1 + (len(contrasts) - 1) * min(df / covariance.origin_df, 1) ** 2
        return _clustered(value, len(contrasts), *(joint_df or (df, width)))

    def likelihood_ratio(self, hypothesis: Hypothesis) -> float:
        own = hypothesis.term.positions.tolist()
        if hypothesis.left_out is None:
            gain = self._constrained_deviance(hypothesis) - self._deviance_without(frozenset())
        else:
            left_out = frozenset(hypothesis.left_out.tolist())
            gain = self._deviance_without(left_out.union(own)) - self._deviance_without(left_out)
        return float(np.maximum(gain, 0) / self.inference.dispersion)

    def _standardised(self, contrasts: FloatArray) -> FloatArray:
        """The same hypothesis, as contrasts that are independent and equally precise under the model."""
        triangle = np.linalg.qr(self.model_based.contrast_factor(contrasts), mode="r")
        return np.asarray(linalg.solve_triangular(triangle, contrasts, trans="T"))

    def _satterthwaite(self, contrasts: FloatArray, df_of: Callable[[FloatArray], FloatArray]) -> float:
        """As lmerTest: F has the mean of its squared t's along the axes of the contrasts' covariance."""
        axes = np.linalg.svd(self.inference.covariance.contrast_factor(contrasts), full_matrices=False)[2]
        df = df_of(np.ascontiguousarray(axes @ contrasts))
        if np.allclose(df, df[0], rtol=1e-6):
            return float(df[0])
        return float(2 + 1 / np.mean(1 / (df - 2))) if df.min() > 2 else 2.0

    @cached_property
    def _deviance_without(self) -> Callable[[frozenset[int]], float]:
        design = self._design
        return cache(
            lambda gone: self._deviance(
                design.terms([(j, "plain") for j in range(design.n_columns) if j not in gone])
            )
        )

    def _constrained_deviance(self, hypothesis: Hypothesis) -> float:
        """The contrasts give the term's coefficients from those of others, whose columns take up its own."""
        assert hypothesis.contrasts is not None
        design, own = self._design, hypothesis.term.positions
        contrasts = hypothesis.contrasts[: len(own), : design.n_columns]
        others = np.delete(np.arange(design.n_columns), own)
        is_changed = contrasts[:, others].any(axis=0)
        ensure_cells((design.n_rows, int(is_changed.sum())), "A test of type 3", bytes_each=16)
        combinations = np.zeros((is_changed.sum(), design.n_columns))
        combinations[np.arange(len(combinations)), others[is_changed]] = 1
        combinations[:, own] = -contrasts[:, others[is_changed]].T
        changed = _core.linear_scores(design, (np.zeros(len(combinations)), combinations), self.runner).T
        kept = design.terms([(j, "plain") for j in others[~is_changed].tolist()])
        return self._deviance(_core.Table.beside([kept, _core.Table.dense(design.n_rows, [changed])]))

    def _deviance(self, terms: _core.Table) -> float:
        assert self.inference.deviance is not None
        return self.inference.deviance(terms, bool(self.inference.is_estimated[0, -1]))

    @property
    def _design(self) -> _core.Table:
        assert self.inference.design is not None
        return self.inference.design


def _clustered(value: float, n_contrasts: int, df: float, width: float) -> Statistic:
    """A scaled F with the first two moments of Wald's statistic, from a `JointDf`.

    It is Satterthwaite's t for one contrast, Hotelling's exact T² where every cluster informs all contrasts
    alike, and Johansen's form of Welch's test where each informs one, as for a factor between clusters.
    That form is of first order, and rejects too often with few clusters a level. Its scale here has the next
    term of the series for 1 / (1 − excess).
    """
    if not (left := df - (width - 1)) > 0:
        return UNTESTED
    excess = ((n_contrasts + 2) * (width + 1) / (width + 2) - 2) / left
    between = (n_contrasts - width) / max(n_contrasts - 1, 1)
    return Statistic(value / (1 + excess + between * excess**2), left)
