"""The bias-variance decomposition of the prediction error, by the bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.resampling import Draws, without_identifiers
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.protocol import refuse_lifetimes
from glassfit.data.containers import pandas_index
from glassfit.data.vectors import finite_numbers, read_vector
from glassfit.messages import gathered_warnings
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import whole

_MANY_COUNTS = 3


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(PrintsAsSummary):
    """What `bias_variance` gives.

    Attributes
    ----------
    error : float
        Mean squared error, or the Brier score, on unseen rows: `variance` + `bias_and_noise`.
    variance : float
        How much a row's prediction changes from one sample to the next.
    bias_and_noise : float
    bias_squared, noise : float
        Its two parts. Data alone cannot tell them apart, so they are NaN without `truth`.
    table : DataFrame
        Each part's `squared error` and `share`.
    notes : list of str
        What the fits warned of.
    """

    variance: float
    bias_and_noise: float
    bias_squared: float
    noise: float
    notes: list[str]

    @property
    def error(self) -> float:
        return self.variance + self.bias_and_noise

    @property
    def table(self) -> pd.DataFrame:
        rest = {"bias² and noise": self.bias_and_noise}
        if not np.isnan(self.noise):
            rest = {"bias²": self.bias_squared, "noise": self.noise}
        parts = pd.Series({"variance": self.variance, **rest})
        return pd.DataFrame({"squared error": parts, "share": parts / (self.error or 1)})

    def summary(self) -> Summary:
        meaning = (
            "Variance is how much the prediction changes from one sample to the next: a simpler model or "
            "more data lowers it. Bias is what the model gets wrong in every sample: a more flexible one "
            "lowers it."
        )
        return Summary(
            "Where the error on unseen rows comes from",
            self.table,
            {"error": self.error},
            [meaning, *self.notes],
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """A bar for each part of the error."""
        from glassfit.results.plots.bars import bars

        return bars(self.table["squared error"], "Squared error on unseen rows", ax)


def bias_variance(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    *,
    n_resamples: int = 50,
    truth: VectorLike = None,
    random_state: Any = 0,
    **roles: Any,
) -> BiasVariance:
    """Refit to bootstrap samples, and judge each row by the fits that did not draw it.

    Parameters
    ----------
    estimator : estimator
    X : table
    y : a value for each row, unless a formula names it
    n_resamples : int, default 50
    truth : values, optional
        In a simulation, each row's true mean, or its true probability of `pos_label`.
    random_state, **roles
        As in `bootstrap`.

    Returns
    -------
    BiasVariance
    """
    whole(10).check("n_resamples", n_resamples)
    refuse_lifetimes(estimator, "bias_variance", "A censored row has no squared error. Use learning_curve.")
    data = Dataset.for_estimator(estimator, X, y, random_state=random_state, **roles)
    draws, response = Draws.of(data, splits_frequencies=False), data.response.per_trial()
    weights = response.row_weights
    positive = Scoring.choose(None, estimator, response.classes).positive
    # Rows × outputs; two classes need only one of their probabilities.
    kept = slice(None) if positive is None else slice(positive, positive + 1)
    actual = (
        response.target[:, None]
        if response.classes is None
        else np.eye(len(response.classes))[response.target.astype(np.intp)][:, kept]
    )
    if truth is not None:
        if actual.shape[1] > 1:
            raise ValueError("truth is for numbers or two classes.")
        truth = finite_numbers(read_vector(truth, "truth", len(data), pandas_index(X)), "truth")[:, None]
    n_fits, sums, squares = np.zeros((len(data), 1)), np.zeros(actual.shape), np.zeros(actual.shape)
    notes: list[str] = []
    with gathered_warnings(notes), steps("Resampling", n_resamples) as done:
        data = without_identifiers(data, data.fit(estimator))
        for counts in draws.resamples(n_resamples, data.seed):
            done()
            # One case of a large count hardly affects the fit, so such rows are tested in every resample.
            unseen = np.flatnonzero(((counts == 0) | (draws.entries() > _MANY_COUNTS)) & (weights > 0))
            if len(unseen) and (response.classes is None or np.ptp(response.target[counts > 0])):
                outputs = data.take(unseen).outputs(draws.take(data, counts).fit(estimator))
                errors = outputs.reshape(len(unseen), -1)[:, kept] - actual[unseen]
                n_fits[unseen] += 1
                sums[unseen] += errors
                squares[unseen] += errors**2
    judged = n_fits[:, 0] > 1
    if not judged.any():
        raise ValueError(
            "No row was left out of two resamples. Raise n_resamples, or give more rows or groups."
        )
    n_fits, mean_error, actual = n_fits[judged], sums[judged] / n_fits[judged], actual[judged]
    variance = np.maximum(squares[judged] - n_fits * mean_error**2, 0) / (n_fits - 1)

    def overall(parts: FloatArray) -> float:
        return float(np.average(parts.sum(axis=1), weights=weights[judged]))

    def systematic(offset: Any) -> float:
        """The squared mean error, corrected for the variance of a mean of few fits."""
        return max(overall((mean_error + offset) ** 2 - variance / n_fits), 0.0)

    rest = systematic(0)
    bias_squared = np.nan if truth is None else min(systematic(actual - truth[judged]), rest)
    return BiasVariance(overall(variance), rest, bias_squared, rest - bias_squared, notes)
