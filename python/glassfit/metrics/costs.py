"""A threshold chosen by what each kind of mistake costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, VectorLike
from glassfit.metrics.outcomes import read_outcomes
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number
from glassfit.rules import real


@dataclass(frozen=True, eq=False, repr=False)
class ThresholdChoice(PrintsAsSummary):
    """What `choose_threshold` gives. Costs are for an average case.

    Attributes
    ----------
    threshold : float
        The cheapest. It is negative only if even the cases of probability 0 are best called positive.
    cost : float
    always_yes, always_no : float
        The costs of the two constant answers.
    calibrated_threshold : float
        The best threshold if the probabilities were exactly right.
    table : DataFrame
        The `cost`, `misses` and `false_alarms` of every `threshold`.
    """

    threshold: float
    cost: float
    always_yes: float
    always_no: float
    calibrated_threshold: float
    table: pd.DataFrame
    subject: str

    def summary(self) -> Summary:
        costs = {
            f"yes above {number(max(self.threshold, 0))}": self.cost,
            "always yes": self.always_yes,
            "always no": self.always_no,
        }
        notes = [
            f"With exact probabilities the best threshold would be {number(self.calibrated_threshold)}.",
            "The threshold was chosen on these cases, so its cost on new ones will be a little higher.",
        ]
        if self.cost >= min(self.always_yes, self.always_no):
            notes.insert(0, "At these costs the model does no better than a constant answer.")
        return Summary(f"When to answer {self.subject}", pd.DataFrame({"cost a case": costs}), {}, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The cost at each threshold, beside the constant answers."""
        from glassfit.metrics import plots

        return plots.costs(self, ax)


def choose_threshold(
    y: VectorLike,
    probability: Any,
    miss_cost: float = 1.0,
    false_alarm_cost: float = 1.0,
    pos_label: Any = None,
    *,
    sample_weight: VectorLike = None,
    weight_type: str = "auto",
) -> ThresholdChoice:
    """The threshold of least cost on these cases, which the model should not have been fitted to.

    Parameters
    ----------
    y : one of two classes for each row
    probability : values
        That of `pos_label`. A case is positive above the threshold.
    miss_cost, false_alarm_cost : float, default 1
        Of a positive case that is called negative, and of the reverse.
    pos_label : class, optional
        By default the last of the sorted classes.
    sample_weight, weight_type
        As in `classification`.

    Returns
    -------
    ThresholdChoice
    """
    real(0, ends="(]").check("miss_cost", miss_cost)
    real(0, ends="(]").check("false_alarm_cost", false_alarm_cost)
    outcomes = read_outcomes(y, probability, pos_label, sample_weight, weight_type=weight_type)
    if outcomes.positive is None:
        raise ValueError(f"A threshold is for two classes, but y has {len(outcomes.classes)}.")
    distinct, positives, negatives = outcomes.counts_by_probability()
    misses = np.r_[0, positives.cumsum()]
    false_alarms = np.r_[negatives[::-1].cumsum()[::-1], 0]
    costs = (miss_cost * misses + false_alarm_cost * false_alarms) / outcomes.weights.sum()
    calibrated = false_alarm_cost / (false_alarm_cost + miss_cost)

    # Every threshold from one probability up to the next gives the same answers.
    lows, highs = np.r_[0.0 if distinct[0] > 0 else -1e-12, distinct], np.r_[distinct, 1.0]
    middles = (lows + highs) / 2
    thresholds = np.where(
        (lows <= calibrated) & (calibrated < highs), calibrated, np.where(middles < highs, middles, lows)
    )
    cheapest = np.flatnonzero(np.isclose(costs, costs.min(), rtol=1e-12, atol=0))
    best = cheapest[np.abs(thresholds[cheapest] - calibrated).argmin()]
    table = {
        "threshold": thresholds,
        "cost": costs,
        "misses": outcomes.as_counts(misses),
        "false_alarms": outcomes.as_counts(false_alarms),
    }
    return ThresholdChoice(
        threshold=float(thresholds[best]),
        cost=float(costs[best]),
        always_yes=float(costs[0]),
        always_no=float(costs[-1]),
        calibrated_threshold=calibrated,
        table=pd.DataFrame(table),
        subject=outcomes.subject,
    )
