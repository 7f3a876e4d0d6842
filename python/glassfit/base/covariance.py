"""Coefficients with their covariance of each kind, and the tests and intervals that follow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.design import with_intercept
from glassfit.data.sizes import ensure_cells
from glassfit.data.training import TrainingData
from glassfit.deferred import special
from glassfit.rules import real
from glassfit.sections import section, stored

LEVEL = real(0, 1, ends="()")
#: For each kind of sandwich, the power of one minus the leverage that divides the gradients.
_LEVERAGE_POWERS = {"CR1": 0.0, "CR2": 0.5, "HC3": 1.0}
#: A coefficient has no robust error if clusters with a leverage of 1 give over this share of its variance.
_UNIDENTIFIED = 1e-9

#: For a robust joint test of several contrasts: the mean degrees of freedom of one contrast, and the
#: effective number of contrasts that one cluster informs.
JointDf: TypeAlias = tuple[float, float]


@section("inference.counts", eq=True)
class SampleSize:
    """How many observations the training rows stand for."""

    n_rows: int = stored("n_rows")
    total_weight: float = stored("total_weight")
    #: A weight is a number of copies of its row, and not the inverse of its variance.
    has_frequencies: bool = stored("are_copies")
    #: With the row count and the total weight, it shows whether a table is the training table.
    target_mean: float = stored("target_mean")
    #: The weight of a new row that is given none.
    default_weight: float = stored("default_weight", absent=1.0, default=1.0)

    @classmethod
    def of(cls, data: TrainingData) -> Self:
        has_frequencies = data.response.has_frequency_weights
        default_weight = 1.0 if has_frequencies else data.total_weight / data.n_rows
        return cls(data.n_rows, data.total_weight, has_frequencies, data.target_mean, default_weight)

    @property
    def n(self) -> float:
        n = self.total_weight if self.has_frequencies else float(self.n_rows)
        return int(n) if n.is_integer() and n < 2**53 else n


@section("inference.covariance")
class Covariance:
    """One kind of covariance of the coefficients, with the degrees of freedom of its tests."""

    #: A value of the summary's `cov` argument, such as "classical" or "CR2".
    kind: str = stored("kind")
    #: F, where F'F is the covariance of the coefficients of [terms − origin, 1]. It keeps digits that
    #: the covariance itself would lose.
    factor: FloatArray = stored("factor", shape="_ contrasts terms+1")
    origin: FloatArray = stored("origin", shape="terms")
    #: For each coefficient; NaN where it has no test.
    df: FloatArray = stored("df", shape="contrasts terms+1")
    #: The degrees of freedom of the linear predictor at `origin`, and of the dispersion.
    origin_df: float = stored("origin_df")
    dispersion_df: float = stored("dispersion_df")
    notes: tuple[str, ...] = stored("notes", default=())
    #: Added to the terms' variances. It is 0 wherever `origin` is not. With it, the covariance of a
    #: column of thousands of levels needs only a few rows of `factor`.
    diagonal: FloatArray | None = stored("diagonal", shape="terms", absent=None, default=None)

    @property
    def is_robust(self) -> bool:
        return self.kind in _LEVERAGE_POWERS

    def errors(self) -> FloatArray:
        """The standard errors, in the shape of the coefficients."""
        variances = _squares(_about(self.factor, self.origin, 0), self.diagonal)
        return np.where(np.isnan(self.df), np.nan, np.sqrt(variances))

    def matrix(self, positions: IntArray) -> FloatArray:
        """The covariance matrix of the coefficients at these positions in the flattened array."""
        factor = _flat(_about(_whole(self.factor, self.diagonal), self.origin, 0))[:, positions]
        is_tested = ~np.isnan(self.df.ravel()[positions])
        return np.where(np.outer(is_tested, is_tested), factor.T @ factor, np.nan)

    def contrast_factor(self, contrasts: FloatArray) -> FloatArray:
        """F, where F'F is the covariance of these combinations of the flattened coefficients."""
        centred = self._centred(contrasts)
        factor = _flat(self.factor) @ centred.T
        if self.diagonal is None:
            return np.asarray(factor)
        return np.vstack([factor, (centred[:, :-1] * np.sqrt(self.diagonal)).T])

    def contrast_df(self, contrasts: FloatArray) -> FloatArray:
        """Each contrast's degrees of freedom, as in `score_df`; NaN if it has an untested coefficient."""
        variances = _squares(self.factor, self.diagonal)
        df = np.where(np.isnan(self.df), self.origin_df, self.df)
        df[:, -1] = self.origin_df
        shares = np.square(self._centred(contrasts)) * variances.ravel()
        total, weighted = shares.sum(axis=1), shares @ (1 / df.ravel())
        found = np.divide(total, weighted, out=np.full_like(total, self.origin_df), where=weighted > 0)
        is_untested = (np.isnan(self.df) & (variances > 0)).ravel()
        rests_on_untested = shares[:, is_untested].sum(axis=1) > _UNIDENTIFIED * total
        found = self.origin_df if (df == self.origin_df).all() else found
        return np.where(rests_on_untested & (contrasts[:, -1] == 0), np.nan, found)

    def _centred(self, contrasts: FloatArray) -> FloatArray:
        """The same contrasts, expressed in the coefficients of the terms centred at `origin`."""
        by_score = contrasts.reshape(len(contrasts), *self.df.shape)
        return _flat(by_score - by_score[..., -1:] * np.append(self.origin, 0))

    def score_variances(self, design: _core.Table, runner: _core.Runner) -> FloatArray:
        """The variance of each row's score."""
        return _core.row_squares(
            design, (self.origin, np.ascontiguousarray(self.factor[:, 0])), self.diagonal, runner
        )

    def df_weights(self) -> tuple[FloatArray, FloatArray] | None:
        """The variances about `origin`, and each over its degrees of freedom; None if those are all equal."""
        df = np.append(self.df[0, :-1], np.nan)
        df, variances = np.where(np.isnan(df), self.origin_df, df), _squares(self.factor, self.diagonal)[0]
        return None if (df == self.origin_df).all() else (variances, variances / df)

    def score_df(self, design: _core.Table, runner: _core.Runner) -> FloatArray | float:
        """For each row, the harmonic mean of its terms' degrees of freedom, weighted by their variances."""
        if (weights := self.df_weights()) is None:
            return self.origin_df
        total, weighted = (
            _core.row_squares(design, (self.origin, np.diag(np.sqrt(each))), None, runner) for each in weights
        )
        return np.divide(total, weighted, out=np.full_like(total, self.origin_df), where=weighted > 0)

    def score_margins(self, design: _core.Table, level: float, runner: _core.Runner) -> FloatArray:
        """The half-width of each row's confidence interval for its score."""
        errors = np.sqrt(self.score_variances(design, runner))
        return np.asarray(critical_value(level, self.score_df(design, runner)) * errors)


@dataclass(frozen=True, eq=False)
class RowGradients:
    """The weighted derivatives of each training row's log-likelihood in its scores, at a dispersion of 1."""

    design: _core.Table
    #: Rows × scores.
    gradients: FloatArray
    #: Rows × any × scores: a matrix C for each row, where C'C is its expected curvature.
    curvature_factors: FloatArray
    runner: _core.Runner


@section("inference")
class Estimates:
    """Arrays of coefficients are scores × (terms, then the intercept). Most models have one score."""

    coefficients: FloatArray = stored("coefficients", shape="contrasts terms+1")
    #: The inverse of the information at a dispersion of 1, as a `Covariance` holds it.
    covariance_factor: FloatArray = stored("factor", shape="_ contrasts terms+1")
    origin: FloatArray = stored("origin", shape="terms")
    #: Each term's variance inflation factor; 0 for an aliased term.
    inflation: FloatArray = stored("inflation", shape="terms")
    has_intercept: bool = stored("has_intercept")
    sample_size: SampleSize = stored("counts")
    #: The default covariance, where the model's own would be wrong for the training rows.
    robust: Covariance | None = stored("robust", absent=None, default=None)
    #: Whether the terms were selected on the training rows, which invalidates tests and intervals.
    is_selected: bool = stored("is_selected", absent=False, default=False)
    #: The rest of the inverse of the information, as in `Covariance`.
    diagonal: FloatArray | None = stored("diagonal", shape="terms", absent=None, default=None)
    #: For each aliased term, coefficients that give every training row a score of 0. A wide fit has none.
    aliases: FloatArray | None = stored("aliases", shape="_ terms+1", absent=None, default=None)

    @property
    def variances(self) -> FloatArray:
        """The variances of the coefficients, for terms centred at `origin` and a dispersion of 1."""
        return _squares(self.covariance_factor, self.diagonal)

    @property
    def aliased(self) -> AnyArray:
        return np.asarray(self.inflation == 0)

    @property
    def is_estimated(self) -> AnyArray:
        """Whether each coefficient was estimated, in the shape of the coefficients."""
        return np.tile(np.append(~self.aliased, self.has_intercept), (len(self.coefficients), 1))

    @property
    def rank(self) -> int:
        """The number of coefficients that were estimated."""
        return len(self.coefficients) * (int(np.count_nonzero(self.inflation)) + self.has_intercept)

    @property
    def df_residual(self) -> float:
        return max(self.sample_size.n * len(self.coefficients) - self.rank, 0)

    def whole_factor(self, origin: FloatArray | float) -> FloatArray:
        """The `covariance_factor` with any `diagonal` in it, about another origin."""
        return _about(_whole(self.covariance_factor, self.diagonal), self.origin, origin)

    def among(self, n_terms: int, positions: IntArray) -> Self:
        """The estimates placed at `positions` among `n_terms` terms. The other terms count as aliased."""

        def spread(values: FloatArray, n_extra: int = 0) -> FloatArray:
            wider = np.zeros((*values.shape[:-1], n_terms + n_extra))
            wider[..., np.append(positions, n_terms + np.arange(n_extra))] = values
            return wider

        return replace(
            self,
            coefficients=spread(self.coefficients, 1),
            covariance_factor=spread(self.covariance_factor, 1),
            origin=spread(self.origin),
            inflation=spread(self.inflation),
            diagonal=None if self.diagonal is None else spread(self.diagonal),
            aliases=None,
        )

    def model_based(self, kind: str, dispersion: float, df: float) -> Covariance:
        """The covariance if the rows are independent and vary as the model says."""
        each_df = np.where(self.variances > 0, float(df), np.nan)
        factor = self.covariance_factor * np.sqrt(dispersion)
        diagonal = None if self.diagonal is None else self.diagonal * dispersion
        return Covariance(kind, factor, self.origin, each_df, float(df), float(df), diagonal=diagonal)

    def sandwich(
        self,
        kind: str,
        rows: RowGradients,
        dispersion: float,
        centre: FloatArray,
        clusters: IntArray | None = None,
        copies: FloatArray | None = None,
    ) -> Covariance:
        """The covariance about `centre` if only `clusters`, or by default rows, are independent.

        The degrees of freedom are Satterthwaite's. A cluster with a leverage of 1 has no residual,
        so it keeps its model-based variance, and the coefficients that depend on it get no test.
        """
        factor, centred = self.whole_factor(0), self.whole_factor(centre)
        contrasts = np.column_stack([_flat(factor), centred[:, 0, -1]])
        seen, unseen, df, _ = self._core_sandwich(kind, rows, clusters, copies, contrasts)
        is_tested = _squares(np.tensordot(unseen, factor, 1)) < _UNIDENTIFIED * _squares(factor)
        each_df = np.where(is_tested, np.reshape(df[:-1], is_tested.shape), np.nan)
        robust = np.tensordot(np.vstack([seen, np.sqrt(np.nan_to_num(dispersion)) * unseen]), centred, 1)
        sees_centre = np.square(unseen @ centred[:, 0, -1]).sum() < _squares(centred)[0, -1] / 2
        origin_df = df[-1] if sees_centre else float(self.df_residual)
        return Covariance(kind, robust, centre, each_df, origin_df, float(self.df_residual))

    def joint_df(
        self, rows: RowGradients, clusters: IntArray, hypotheses: Sequence[FloatArray]
    ) -> list[JointDf | None]:
        """The CR2 degrees of freedom of each joint hypothesis; None where they would take too long."""
        factor = _flat(self.whole_factor(0))
        contrasts = np.hstack([np.linalg.qr(factor @ each.T)[0] for each in hypotheses])
        runs = list(pairwise(accumulate(map(len, hypotheses), initial=0)))
        return self._core_sandwich("CR2", rows, clusters, None, contrasts, runs)[-1]

    def _core_sandwich(
        self,
        kind: str,
        rows: RowGradients,
        clusters: IntArray | None,
        copies: FloatArray | None,
        contrasts: FloatArray,
        hypotheses: Sequence[tuple[int, int]] = (),
    ) -> tuple[FloatArray, FloatArray, list[float], list[JointDf | None]]:
        whole = _whole(self.covariance_factor, self.diagonal)
        return _core.sandwich(
            rows.design,
            (self.origin, np.ascontiguousarray(whole.transpose(1, 0, 2).reshape(-1, whole.shape[2]))),
            (
                np.ascontiguousarray(rows.gradients),
                rows.curvature_factors.ravel(),
                None if clusters is None else clusters.astype(np.uint32),
                copies,
            ),
            _LEVERAGE_POWERS[kind],
            (np.ascontiguousarray(contrasts), hypotheses),
            rows.runner,
        )

    def in_rows(self, values: AnyArray) -> AnyArray:
        """An array of coefficients in the order of a table's rows."""
        return (np.roll(values, 1, axis=1) if self.has_intercept else values[:, :-1]).ravel()

    def row_names(self, terms: list[str]) -> pd.Index:
        return pd.Index(with_intercept(terms) if self.has_intercept else terms, name="term")


def with_df(covariance: Covariance, df: float, scale: float = 1.0) -> Covariance:
    """The covariance times `scale`, with the same degrees of freedom for every test."""
    each_df, factor = np.where(np.isnan(covariance.df), np.nan, df), covariance.factor * np.sqrt(scale)
    return replace(covariance, factor=factor, df=each_df, origin_df=float(df))


def _about(factor: FloatArray, origin: FloatArray, new_origin: FloatArray | float) -> FloatArray:
    moved = factor.copy()
    moved[..., -1] += np.einsum("rsj,j->rs", factor[..., :-1], new_origin - origin)
    return moved


def _squares(factor: FloatArray, diagonal: FloatArray | None = None) -> FloatArray:
    return np.asarray(
        np.einsum("rsj,rsj->sj", factor, factor) + (0 if diagonal is None else np.append(diagonal, 0))
    )


def _whole(factor: FloatArray, diagonal: FloatArray | None) -> FloatArray:
    """The factor with a row for each entry of the diagonal."""
    if diagonal is None:
        return factor
    ensure_cells((len(diagonal), len(diagonal)), "the whole covariance matrix", bytes_each=48)
    return np.concatenate([np.diag(np.sqrt(np.append(diagonal, 0)))[np.flatnonzero(diagonal), None], factor])


def _flat(factor: FloatArray) -> FloatArray:
    return factor.reshape(len(factor), factor.shape[1] * factor.shape[2])


def critical_value(level: float, df: FloatArray | float) -> Any:
    """The critical value of a two-sided interval: Student's t, or normal for infinite `df`."""
    LEVEL.check("level", level)
    tail = (1 - level) / 2
    return -np.where(np.isinf(df), special.ndtri(tail), special.stdtrit(df, tail))[()]


def p_values(statistics: FloatArray, df: FloatArray | float) -> FloatArray:
    lower = -np.abs(statistics)
    return 2 * np.where(np.isinf(df), special.ndtr(lower), special.stdtr(df, lower))


def wald_columns(
    estimates: FloatArray, errors: FloatArray, df: FloatArray | float, level: float
) -> dict[str, FloatArray]:
    margins = critical_value(level, df) * errors
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        statistics = estimates / errors
    return {
        "estimate": estimates,
        "std_error": errors,
        "statistic": statistics,
        "p_value": p_values(statistics, df),
        "lower": estimates - margins,
        "upper": estimates + margins,
    }


def negated(columns: dict[str, Any], where: AnyArray | bool = True) -> dict[str, Any]:
    """The `wald_columns` of estimates with the opposite sign."""
    sources = {"estimate": "estimate", "statistic": "statistic", "lower": "upper", "upper": "lower"}
    return {
        name: np.where(where, 0.0 - columns[sources[name]], values) if name in sources else values
        for name, values in columns.items()
    }


def information_criteria(log_likelihood: float, n_parameters: int, n: float) -> dict[str, float]:
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": float(np.log(n)) * n_parameters - 2 * log_likelihood,
    }
