"""How well sets of columns do, by each criterion."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from glassfit.arrays import FloatArray
from glassfit.base.covariance import SampleSize
from glassfit.data.training import TrainingData
from glassfit.messages import setting

TITLES = {"aic": "AIC", "bic": "BIC", "ebic": "extended BIC", "adjusted_r2": "adjusted R²", "p": "p-value"}
#: Scores that differ by less than this share tie.
TIE = 1e-9


@dataclass(frozen=True, eq=False)
class SubsetScores:
    """Arrays with an entry for each set of columns, and NaN for what was not or cannot be measured."""

    #: The cross-validated loss.
    loss: FloatArray
    #: −2 × log-likelihood.
    deviance: FloatArray
    n_parameters: FloatArray
    dispersion: FloatArray
    n: float
    #: The dispersion is one of the parameters, so tests use the F distribution.
    estimates_dispersion: bool = False

    def by(self, criterion: str) -> FloatArray:
        """Lower is better; infinite for a set that cannot be fitted. For ``"p"``, AIC."""
        penalty = np.log(self.n) if criterion == "bic" else 2.0
        scores = self.loss if criterion == "cv" else self.deviance + penalty * self.n_parameters
        return np.where(np.isnan(scores), np.inf, scores)

    def p_values(self, current: "SubsetScores") -> FloatArray:
        """The p-values of the terms by which each set differs from the `current` one."""
        grows = self.n_parameters > current.n_parameters
        df = np.abs(self.n_parameters - current.n_parameters)
        gain = np.maximum(np.where(grows, 1, -1) * (current.deviance - self.deviance), 0)
        with np.errstate(all="ignore"):
            if self.estimates_dispersion:
                df_residual = self.n + 1 - np.maximum(self.n_parameters, current.n_parameters)
                p = special.fdtrc(df, df_residual, np.expm1(gain / self.n) * df_residual / df)
            else:
                p = special.chdtrc(df, gain / np.where(grows, self.dispersion, current.dispersion))
        return np.where((df == 0) | np.isnan(p), 1.0, p)


@dataclass(frozen=True)
class GaussianLikelihood:
    """Reads the core's least-squares results."""

    n: float
    has_intercept: bool
    #: Σ ln weight, for weights that are precisions.
    log_precision: float

    @classmethod
    def of(cls, data: TrainingData, *, fit_intercept: bool) -> Self:
        size = SampleSize.of(data)
        return cls(size.n, bool(fit_intercept), 0.0 if size.has_frequencies else data.log_weight)

    def full_variance(self, data: TrainingData, found: list[float]) -> tuple[float, float] | None:
        """The variance and its degrees of freedom in the fit to all terms, if it has a valid estimate."""
        df, response = float(self.n - self.has_intercept - found[1]), data.response
        return (found[0] / df, df) if df > 0 and response.groups is None and response.time is None else None

    @property
    def most_terms(self) -> int:
        """The largest number of terms that leaves a residual degree of freedom."""
        return max(int(self.n) - 1 - self.has_intercept, 0)

    def scores(self, found: FloatArray) -> SubsetScores:
        """From rows of RSS, rank and held-out error."""
        rss, rank, loss = np.where(found[:, 1:2] <= self.most_terms, found, np.nan).T
        deviance = self.n * (1 + np.log(2 * np.pi / self.n) + np.log(rss)) - self.log_precision
        n_parameters = rank + self.has_intercept + 1
        return SubsetScores(
            loss, deviance, n_parameters, np.ones(len(found)), self.n, estimates_dispersion=True
        )


def first_lowest(scores: FloatArray, tolerance: float) -> int:
    return int(np.argmax(scores <= scores.min() + tolerance))


def too_lenient_note(criterion: str, n_terms: int, n: float) -> str:
    return (
        f"With {n_terms:,} terms on offer for {n:,.10g} rows, {TITLES[criterion]} lets in columns that fit "
        f"only by chance. Use {setting('criterion', 'cv')}, or limit the number of columns."
    )
