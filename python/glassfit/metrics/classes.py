"""Measures of predicted probabilities."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from glassfit.arrays import AnyArray, VectorLike
from glassfit.metrics.decisions import decide
from glassfit.metrics.outcomes import Outcomes, brier_losses, log_losses, read_outcomes
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number
from glassfit.rules import one_of, real

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CALIBRATION_GROUPS = _FEW_CASES = 10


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
        DeLong's interval.
    log_loss, brier : float
        The mean surprise at the actual class, and the mean squared error of the probabilities.
    roc : DataFrame
        `fpr` and `tpr` when cases above each `threshold` are called positive.
    calibration : DataFrame
        The mean `predicted` probability and the `observed` share, with Wilson's interval, in up to
        ten groups of equal size. With more than two classes it is about each row's likeliest class.
    """

    confusion: pd.DataFrame
    accuracy: float
    log_loss: float
    brier: float
    calibration: pd.DataFrame
    subject: str
    threshold: float
    level: float
    pos_label: Any = None
    tpr: float = np.nan
    tnr: float = np.nan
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
            "log_loss": "surprise at the actual class; lower is better",
            "brier": "squared error of the probabilities; lower is better",
        }
        table = pd.DataFrame({"value": {name: getattr(self, name) for name in meanings}, "meaning": meanings})
        stats: dict[str, Any] = {"n": self.confusion.to_numpy().sum().item()}
        stats |= {} if self.pos_label is None else {"threshold": self.threshold}
        details: dict[str, pd.DataFrame | str] = {"Actual (rows) against predicted (columns)": self.confusion}
        sizes, notes = self.confusion.sum(axis=1), []
        if np.count_nonzero(sizes) == 1:
            notes = ["These rows are all of one class, so they say nothing of how the others are classified."]
        elif self.roc is not None and sizes.min() < _FEW_CASES:
            notes = ["A class has very few cases, so these figures are rough and the interval too narrow."]
        return Summary(f"Predictions of {self.subject}", table.dropna(), stats, notes, details)

    def plot(self, ax: "Axes | None" = None, kind: str | None = None, label: str | None = None) -> "Axes":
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
    level: float = 0.95,
    classes: AnyArray | None = None,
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
        Whole numbers are copies of rows. With others, intervals use the effective number of rows.
    level : float, default 0.95
        Of the intervals.
    classes : list, optional
        What the columns of `probability` stand for, if `y` lacks some of them.

    Returns
    -------
    ClassificationMetrics
    """
    real(0, 1).check("threshold", threshold)
    real(0, 1, ends="()").check("level", level)
    outcomes = read_outcomes(y, probability, pos_label, sample_weight, classes)
    actual, probabilities, positive = outcomes.actual, outcomes.probabilities, outcomes.positive
    called = decide(probabilities, positive, threshold)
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
        accuracy=float(np.average(called == actual, weights=weights)),
        log_loss=float(np.average(log_losses(actual, probabilities), weights=weights)),
        brier=float(np.average(brier_losses(actual, probabilities), weights=weights)),
        calibration=_calibration(outcomes, level),
        subject=outcomes.subject,
        threshold=threshold,
        level=level,
        **binary,
    )


def _ranking(outcomes: Outcomes, level: float) -> dict[str, Any]:
    """The ROC curve, and its area with the variance of DeLong et al. (1988). Ties count a half."""
    distinct, positives, negatives = outcomes.counts_by_probability()
    positives_upto, negatives_upto = positives.cumsum(), negatives.cumsum()
    n_positive, n_negative = positives_upto[-1], negatives_upto[-1]
    beaten = (negatives_upto - negatives / 2) / n_negative
    beating = 1 - (positives_upto - positives / 2) / n_positive
    auc = float(positives @ beaten / n_positive)
    cases = outcomes.cases_a_weight
    variance = sum(
        counts @ (shares - auc) ** 2 / (total * (cases * total - 1)) if cases * total > 1 else np.nan
        for counts, shares, total in ((positives, beaten, n_positive), (negatives, beating, n_negative))
    )
    low, high = np.clip(auc + np.array([-1, 1]) * special.ndtri((1 + level) / 2) * np.sqrt(variance), 0, 1)
    roc = {
        "threshold": np.r_[distinct[::-1], -np.inf],
        "fpr": np.r_[1 - negatives_upto[::-1] / n_negative, 1],
        "tpr": np.r_[1 - positives_upto[::-1] / n_positive, 1],
    }
    return {"auc": auc, "auc_interval": (float(low), float(high)), "roc": pd.DataFrame(roc)}


def _calibration(outcomes: Outcomes, level: float) -> pd.DataFrame:
    """`lower` and `upper` are Wilson's interval for the observed share."""
    weights, cases = outcomes.weights, outcomes.cases_a_weight
    about = outcomes.probabilities.argmax(axis=1) if outcomes.positive is None else outcomes.positive
    predicted = outcomes.probabilities[np.arange(len(weights)), about]
    n_groups = int(np.clip(cases * weights.sum() // _FEW_CASES, 1, _CALIBRATION_GROUPS))
    ends = np.quantile(predicted, np.arange(1, n_groups) / n_groups, weights=weights, method="inverted_cdf")
    rows = pd.DataFrame({"predicted": predicted, "observed": outcomes.actual == about, "n": 1})
    totals = rows.mul(weights, axis="index").groupby(np.searchsorted(ends, predicted)).sum().astype(float)
    sizes = totals["n"].to_numpy()
    table = totals.div(sizes, axis="index").assign(n=outcomes.as_counts(sizes)).reset_index(drop=True)
    share, pull = table["observed"], special.ndtri((1 + level) / 2) ** 2 / (cases * sizes)
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return table.assign(lower=(centre - half).clip(0, share), upper=(centre + half).clip(share, 1))
