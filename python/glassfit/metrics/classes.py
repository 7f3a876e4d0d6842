"""Measures of predicted probabilities."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, VectorLike
from glassfit.data.vectors import count_observations, dot
from glassfit.metrics.decisions import decide, least_cost_threshold, read_costs
from glassfit.metrics.intervals import auc_interval, design_effect, wilson_interval
from glassfit.metrics.outcomes import Outcomes, brier_losses, log_losses, read_outcomes
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number
from glassfit.rules import one_of, real

_CALIBRATION_BINS = _FEW_CASES = 10


@dataclass(frozen=True, eq=False, repr=False)
class ClassificationMetrics(PrintsAsSummary):
    """What `classification` gives. Everything is about `pos_label`.

    With more than two classes the four rates and the AUC are NaN, and `roc` is None. If the rows
    hold only one of two classes, so are the AUC, `roc` and the rates of the other class.

    Attributes
    ----------
    confusion : DataFrame
        Rows are the actual classes and columns the predicted ones, both sorted.
    accuracy : float
    tpr, fnr : float
        The shares of the positive cases that are caught, and missed.
    tnr, fpr : float
        The shares of the other cases that are cleared, and falsely flagged.
    auc : float
        The area under the ROC curve.
    auc_interval : (float, float)
        DeLong's interval; where few cases are misranked, a score interval.
    log_loss, brier : float
        The mean of −log(probability of the actual class), and the probabilities' mean squared error.
    cost : float
        The mean cost of a case; NaN without `costs`.
    roc : DataFrame
        `fpr` and `tpr` when cases above each `threshold` are called positive.
    calibration : DataFrame
        The mean `predicted` probability and the `observed` share, with Wilson's interval, in up to
        ten bins of equal size. With more than two classes it is about each row's likeliest class.
    """

    confusion: pd.DataFrame
    accuracy: float
    log_loss: float
    brier: float
    calibration: pd.DataFrame
    subject: str
    threshold: float
    level: float
    n: int
    pos_label: Any = None
    tpr: float = np.nan
    tnr: float = np.nan
    cost: float = np.nan
    auc: float = np.nan
    auc_interval: tuple[float, float] = (np.nan, np.nan)
    roc: pd.DataFrame | None = None

    @property
    def fpr(self) -> float:
        return 1 - self.tnr

    @property
    def fnr(self) -> float:
        return 1 - self.tpr

    def summary(self) -> Summary:
        low, high = (number(limit, 3) or "unknown" for limit in self.auc_interval)
        interval = f"{100 * self.level:g}% interval {low} to {high}"
        meanings = {
            "accuracy": "share of cases that are classified rightly",
            "tpr": f"share of {self.subject} that is caught",
            "fnr": f"share of {self.subject} that is missed",
            "tnr": "share of the others that is cleared",
            "fpr": "share of the others that is a false alarm",
            "auc": f"chance of ranking a case above a non-case ({interval})",
            "cost": "mean cost of a case",
            "log_loss": "mean of −log(probability of the actual class); lower is better",
            "brier": "squared error of the probabilities; lower is better",
        }
        table = pd.DataFrame({"value": {name: getattr(self, name) for name in meanings}, "meaning": meanings})
        stats: dict[str, Any] = {"n": self.n}
        stats |= {} if self.pos_label is None else {"threshold": self.threshold}
        details: dict[str, pd.DataFrame | str] = {"Actual (rows) against predicted (columns)": self.confusion}
        sizes, notes = self.confusion.sum(axis=1), []
        if np.count_nonzero(sizes) == 1:
            notes = ["These rows are all of one class, so they say nothing of how the others are classified."]
        return Summary(f"Predictions of {self.subject}", table.dropna(), stats, notes, details)

    def plot(self, ax: Axes | None = None, kind: str | None = None, label: str | None = None) -> Axes:
        """``"roc"`` (the default for two classes), ``"calibration"`` or ``"confusion"``.

        Curves drawn on the same axes overlay; `label` names each in the legend.
        """
        from glassfit.metrics import plots

        kinds = ("confusion", "calibration") if self.roc is None else ("roc", "calibration", "confusion")
        one_of(*kinds).check("kind", kind or kinds[0])
        return plots.classification(self, kind or kinds[0], label, ax)


def classification(
    y: VectorLike,
    probability: Any,
    threshold: float = 0.5,
    pos_label: Any = None,
    *,
    sample_weight: VectorLike = None,
    weight_type: str = "auto",
    groups: VectorLike = None,
    level: float = 0.95,
    classes: AnyArray | None = None,
    costs: Any = None,
) -> ClassificationMetrics:
    """The confusion matrix, rates, ROC curve, calibration and losses.

    Parameters
    ----------
    y : a class for each row
    probability : values, or rows × classes
        That of `pos_label`, or the whole output of `predict_proba`.
    threshold : float, default 0.5
        A case is called positive if its probability is above this.
    pos_label : class, optional
        By default the last of the sorted classes.
    sample_weight : values, optional
    weight_type : {"auto", "precision", "frequency"}, default "auto"
        With ``"frequency"`` a weight is a number of copies of its row. Otherwise only the weights' ratios
        matter, and intervals use the effective number of rows.
    groups : values, optional
        Rows that belong together, such as those of one patient. The intervals allow for that.
    level : float, default 0.95
        Of the intervals.
    classes : list, optional
        What the columns of `probability` stand for, if `y` lacks some of them.
    costs : dict or table, optional
        As for a classifier. Each case is then called the class of least expected cost.

    Returns
    -------
    ClassificationMetrics
    """
    real(0, 1).check("threshold", threshold)
    real(0, 1, ends="()").check("level", level)
    outcomes = read_outcomes(y, probability, pos_label, sample_weight, classes, weight_type, groups)
    actual, probabilities, positive = outcomes.actual, outcomes.probabilities, outcomes.positive
    matrix = read_costs(costs, outcomes.classes, positive)
    threshold = least_cost_threshold(threshold, matrix, positive)
    called = decide(probabilities, positive, threshold, matrix)
    k, weights = len(outcomes.classes), outcomes.weights
    counts = outcomes.as_counts(np.bincount(actual * k + called, weights, k * k)).reshape(k, k)
    binary: dict[str, Any] = {}
    if positive is not None:
        sizes = counts.sum(axis=1)
        recalls = counts.diagonal() / np.where(sizes > 0, sizes, np.nan)
        binary = {"tpr": float(recalls[positive]), "tnr": float(recalls[1 - positive])}
        binary["pos_label"] = outcomes.classes.tolist()[positive]
        binary |= _ranking(outcomes, level) if sizes.all() else {}
    return ClassificationMetrics(
        confusion=pd.DataFrame(
            counts, pd.Index(outcomes.classes, name="actual"), pd.Index(outcomes.classes, name="predicted")
        ),
        accuracy=float(counts.trace() / counts.sum()),
        cost=np.nan if matrix is None else float((counts * matrix).sum() / counts.sum()),
        log_loss=outcomes.mean(log_losses(actual, probabilities)),
        brier=outcomes.mean(brier_losses(actual, probabilities)),
        calibration=_calibration(outcomes, level),
        subject=outcomes.subject,
        threshold=threshold,
        level=level,
        n=outcomes.n_observations,
        **binary,
    )


def _ranking(outcomes: Outcomes, level: float) -> dict[str, Any]:
    """The ROC curve, and its area with the variance of DeLong et al. (1988). Ties count a half."""
    predicted, happened, weights, groups = outcomes.ranked
    auc, totals, squares, roc, influences = _core.rank_cases(
        predicted, happened, weights, outcomes.are_frequencies, groups is not None
    )
    negatives, positives = (
        totals
        if outcomes.are_frequencies
        else (outcomes.effective_size(weights[rows]) for rows in (~happened, happened))
    )
    variance = sum(
        own * size / max(size - 1, 1e-9) for own, size in zip(squares, (negatives, positives), strict=True)
    )
    effect = design_effect(influences, groups, level)
    interval = auc_interval(auc, variance * effect, (positives / effect, negatives / effect), level)
    curve = pd.DataFrame(dict(zip(("threshold", "fpr", "tpr"), roc, strict=True)), copy=False)
    return {"auc": auc, "auc_interval": interval, "roc": curve}


def _calibration(outcomes: Outcomes, level: float) -> pd.DataFrame:
    """`lower` and `upper` are Wilson's interval for the observed share. Equal probabilities share a bin."""
    predicted, happened, weights, groups = outcomes.ranked
    n_bins = int(np.clip(outcomes.effective_size(weights) // _FEW_CASES, 1, _CALIBRATION_BINS))
    if weights.min() == weights.max():
        ends = predicted[(np.arange(1, n_bins) * len(weights) - 1) // n_bins]
    else:
        below = weights.cumsum()
        ends = predicted[np.searchsorted(below / below[-1], np.arange(1, n_bins) / n_bins)]
    table = []
    for start, stop in pairwise(np.unique([0, *np.searchsorted(predicted, ends, "right"), len(weights)])):
        rows = slice(start, stop)
        own = weights[rows]
        mean, share = np.array([dot(own, values[rows]) for values in (predicted, happened)]) / own.sum()
        effect = 1.0 if groups is None else design_effect(own * (happened[rows] - share), groups[rows], level)
        n = count_observations(own, are_frequencies=outcomes.are_frequencies)
        table.append((mean, share, n, *wilson_interval(share, outcomes.effective_size(own) / effect, level)))
    return pd.DataFrame(table, columns=["predicted", "observed", "n", "lower", "upper"])
