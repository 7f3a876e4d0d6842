"""Coefficients with their covariance, and the table that tests them."""

from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.design import with_intercept
from glassfit.data.training import TrainingData
from glassfit.rules import real
from glassfit.sections import section, stored

LEVEL = real(0, 1, ends="()")


@section("inference.counts", eq=True)
class SampleSize:
    """How many observations the training rows stand for."""

    n_rows: int = stored("n_rows")
    total_weight: float = stored("total_weight")
    #: A weight is a number of copies of its row, and not the inverse of its variance.
    has_frequencies: bool = stored("are_copies")
    #: With the two sums above, this tells the training rows from others.
    target_mean: float = stored("target_mean")

    @classmethod
    def of(cls, data: TrainingData, weight_type: str) -> Self:
        has_frequencies = data.has_whole_weights if weight_type == "auto" else weight_type == "frequency"
        return cls(data.n_rows, data.total_weight, has_frequencies, data.target_mean)

    @property
    def n(self) -> float:
        n = self.total_weight if self.has_frequencies else float(self.n_rows)
        return int(n) if n.is_integer() and n < 2**53 else n


@section("inference")
class Estimates:
    """Arrays of coefficients are scores × (terms, then the intercept). Most models have one score."""

    coefficients: FloatArray = stored("coefficients", shape="contrasts terms+1")
    #: rank × scores × (terms + 1). Its products are the covariance, at a dispersion of 1, of the
    #: coefficients of [terms − origin, 1]. It keeps digits that the covariance itself would lose.
    covariance_factor: FloatArray = stored("factor", shape="_ contrasts terms+1")
    origin: FloatArray = stored("origin", shape="terms")
    #: Each term's variance inflation factor; 0 for an aliased term.
    inflation: FloatArray = stored("inflation", shape="terms")
    has_intercept: bool = stored("has_intercept")
    sample_size: SampleSize = stored("counts")

    @property
    def aliased(self) -> AnyArray:
        return np.asarray(self.inflation == 0)

    @property
    def is_estimated(self) -> AnyArray:
        """In the shape of the coefficients."""
        return np.tile(np.append(~self.aliased, self.has_intercept), (len(self.coefficients), 1))

    @property
    def rank(self) -> int:
        """The number of coefficients that were estimated."""
        return int(self.is_estimated.sum())

    @property
    def df_residual(self) -> float:
        return max(self.sample_size.n * len(self.coefficients) - self.rank, 0)

    def user_root(self) -> FloatArray:
        """As `root`, for the coefficients of [terms, 1]."""
        root = self.covariance_factor.copy()
        root[..., -1] -= np.einsum("rsj,j->rs", root[..., :-1], self.origin)
        return root

    def errors(self, dispersion: float) -> FloatArray:
        """The classical standard errors; NaN where nothing was estimated."""
        root = self.user_root()
        unit = np.sqrt(np.einsum("rsj,rsj->sj", root, root))
        return np.where(unit > 0, unit * np.sqrt(dispersion), np.nan)

    def score_variances(self, design: _core.Table, runner: _core.Runner) -> FloatArray:
        """The variance of each row's score, at a dispersion of 1."""
        return _core.row_squares(
            design, (self.origin, np.ascontiguousarray(self.covariance_factor[:, 0])), runner
        )

    def sandwich(self, design: _core.Table, factors: FloatArray, runner: _core.Runner) -> FloatArray:
        """Each coefficient's variance, if each row's weighted residual has the variance in `factors`."""
        responses = np.ascontiguousarray(self.user_root()[:, 0].T @ self.covariance_factor[:, 0])
        return _core.output_squares(design, (self.origin, responses), factors, runner)[None]

    def in_rows(self, values: AnyArray) -> AnyArray:
        """An array of coefficients in the order of a table's rows."""
        return (np.roll(values, 1, axis=1) if self.has_intercept else values[:, :-1]).ravel()

    def row_names(self, terms: list[str]) -> pd.Index:
        return pd.Index(with_intercept(terms) if self.has_intercept else terms, name="term")


def critical_value(level: float, df: float) -> float:
    """Of a two-sided interval: Student's, or the normal one for infinite `df`."""
    LEVEL.check("level", level)
    tail = (1 - level) / 2
    return -float(special.ndtri(tail) if np.isinf(df) else special.stdtrit(df, tail))


def p_values(statistics: FloatArray, df: float) -> FloatArray:
    lower = -np.abs(statistics)
    return np.asarray(2 * (special.ndtr(lower) if np.isinf(df) else special.stdtr(df, lower)))


def wald_columns(estimates: FloatArray, errors: FloatArray, df: float, level: float) -> dict[str, FloatArray]:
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


def information_criteria(log_likelihood: float, n_parameters: int, n: float) -> dict[str, float]:
    return {
        "log_likelihood": log_likelihood,
        "aic": 2 * n_parameters - 2 * log_likelihood,
        "bic": float(np.log(n)) * n_parameters - 2 * log_likelihood,
    }
