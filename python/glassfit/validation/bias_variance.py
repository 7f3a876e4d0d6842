"""Error split into what more data could remove and what it could not."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glassfit.arrays import TableLike, VectorLike
from glassfit.base.parameters import whole
from glassfit.base.progress import steps
from glassfit.data.containers import take_rows
from glassfit.data.vectors import finite_numbers, read_vector
from glassfit.messages import gathered_warnings
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.validation.protocol import outputs_of
from glassfit.validation.resampling import draws, fit_drawn, units_of
from glassfit.validation.scoring import Scoring
from glassfit.validation.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class BiasVariance(PrintsAsSummary):
    """`error` (mean squared, or the Brier score) is `variance` + `bias_and_noise`.

    Data alone cannot tell bias from noise, so `bias_squared` and `noise` are NaN without `truth`.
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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from glassfit.plots.bars import bars

        return bars(self.table["squared error"], "Squared error on unseen rows", ax)


def bias_variance(
    estimator: Any,
    X: TableLike,
    y: VectorLike,
    *,
    n_resamples: int = 50,
    truth: VectorLike = None,
    groups: Any = None,
    random_state: Any = 0,
) -> BiasVariance:
    """Refit to bootstrap samples, and judge each row by the fits that did not draw it.

    Parameters
    ----------
    truth : values, optional
        In a simulation, each row's true mean, or its true probability of `pos_label`.
    groups : column name or values, optional
        Rows that are drawn together.
    """
    whole(10).check("n_resamples", n_resamples)
    study = Study.for_estimator(estimator, X, y, groups=groups, random_state=random_state)
    positive = Scoring.choose(None, estimator, study.classes).positive
    # Rows × outputs; two classes need only one of their probabilities.
    kept = slice(None) if positive is None else slice(positive, positive + 1)
    actual = (
        study.target[:, None]
        if study.classes is None
        else np.eye(len(study.classes))[study.target.astype(np.intp)][:, kept]
    )
    n_fits, sums, squares = np.zeros((len(study), 1)), np.zeros(actual.shape), np.zeros(actual.shape)
    notes: list[str] = []
    with gathered_warnings(notes), steps("Resampling", n_resamples) as done:
        for counts in draws(units_of(study), n_resamples, study.seed):
            done()
            unseen = np.flatnonzero(counts == 0)
            if len(unseen) and (study.classes is None or np.ptp(study.target[counts > 0])):
                outputs = outputs_of(
                    fit_drawn(study, estimator, counts), take_rows(study.X, unseen), study.classes
                )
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

    def systematic(offset: Any) -> float:
        """A mean of few fits still varies, which is taken out."""
        return max(float(((mean_error + offset) ** 2 - variance / n_fits).sum(axis=1).mean()), 0.0)

    bias_squared, rest = np.nan, systematic(0)
    if truth is not None:
        if actual.shape[1] > 1:
            raise ValueError("truth is for numbers or two classes.")
        true = finite_numbers(read_vector(truth, "truth", len(study)), "truth")[judged, None]
        bias_squared = min(systematic(actual - true), rest)
    return BiasVariance(float(variance.sum(axis=1).mean()), rest, bias_squared, rest - bias_squared, notes)
