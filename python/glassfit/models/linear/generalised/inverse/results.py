"""What `inverse_predict` returns: one estimate, or a table of them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from glassfit.arrays import Axes
from glassfit.results.summary import PrintsAsSummary, Summary

COLUMNS = ("estimate", "std_error", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class InversePrediction(PrintsAsSummary):
    """An estimate with its interval, in the column's own units or as dates.

    Attributes
    ----------
    estimate, lower, upper
        The limits are from the profile of the likelihood, or Fieller's if the model has robust errors.
        Along a curve, such as a polynomial, they are where Wald's band crosses the probability.
        They are infinite if the column's effect might be 0.
    std_error : float
        By the delta method, as from R's `dose.p`.
    curve : DataFrame
        The `probability` at each `value`, with pointwise `lower` and `upper` limits.
    outcomes : DataFrame
        Each training row's `value`, and whether it `is_positive`; with trials, the share that are.
        `is_shown` marks the rows that have the labels at which the other columns are held.
    """

    estimate: Any
    lower: Any
    upper: Any
    std_error: float
    column: str
    probability: float
    level: float
    method: str
    subject: str
    curve: pd.DataFrame
    outcomes: pd.DataFrame
    notes: list[str]
    #: Whether the model reads a function of the column, such as its logarithm, over a wide range.
    has_log_axis: bool

    def summary(self) -> Summary:
        cells = {name: [getattr(self, name)] for name in COLUMNS}
        title = (
            f"Where the probability of {self.subject} is {self.probability:g}, "
            f"with a {100 * self.level:g}% {self.method} interval"
        )
        return Summary(title, pd.DataFrame(cells, [self.column]), {}, self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The response curve and the training outcomes, with the estimate and its interval."""
        from glassfit.models.linear.plots.response import plot_responses

        return plot_responses({"": [self]}, ax)


@dataclass(frozen=True, eq=False, repr=False)
class InversePredictions(PrintsAsSummary):
    """The estimates for several probabilities, or for several groups.

    Attributes
    ----------
    table : DataFrame
        `estimate std_error lower upper`, by the columns of `by` and the probability.
    estimates : list of InversePrediction
        One for each row of the table.
    """

    table: pd.DataFrame
    estimates: list[InversePrediction]
    notes: list[str]
    #: The name of each row's group.
    groups: list[str]

    def summary(self) -> Summary:
        first = self.estimates[0]
        title = (
            f"The value of {first.column} at which {first.subject} has each probability, "
            f"with {100 * first.level:g}% {first.method} intervals"
        )
        table = self.table.reset_index()
        return Summary(title, table.set_axis([""] * len(table)), {}, self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each group's response curve and training outcomes, with the estimates and their intervals."""
        from glassfit.models.linear.plots.response import plot_responses

        by_group: dict[str, list[InversePrediction]] = {}
        for group, estimate in zip(self.groups, self.estimates, strict=True):
            by_group.setdefault(group, []).append(estimate)
        return plot_responses(by_group, ax)
