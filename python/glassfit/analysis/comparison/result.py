"""The outcome of a comparison."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from glassfit.analysis.validation.cross_validation import CrossValidation
from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import Axes
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(PrintsAsSummary):
    """What `compare` gives. It keeps the rows in memory, so that `report` needs nothing else.

    Attributes
    ----------
    table : DataFrame
        By model, from the most interpretable to the least: `score`, `std_error`, `size` (the
        numbers or rules to read) and a `remark`, such as why it failed. Where a column looks like
        the identifier of a subject, `new_subjects` is the score with each subject's rows in one fold.
    best, recommended : estimator
        Refitted to all rows. `recommended` is None only if no model reaches `require`.
    best_name, recommended_name : str
        Their rows of `table`.
    reason : str
        Why that one is recommended, and what the choice costs.
    validations : dict of CrossValidation
        Of each model that finished, with its held-out predictions.
    leaks : list of str
        Columns that give the target away.
    notes : list of str
        What was done to the data, and what to distrust.
    """

    table: pd.DataFrame
    best: Any
    best_name: str
    recommended: Any
    recommended_name: str | None
    reason: str
    validations: dict[str, CrossValidation]
    descriptions: dict[str, str]
    leaks: list[str]
    notes: list[str]
    _data: Dataset

    def summary(self) -> Summary:
        best = self.validations[self.best_name]
        title = (
            f"Models of {best.subject}, by {best.scoring} on unseen rows ({best.method}); higher is better"
        )
        return Summary(title, self.table, {"n": best.n}, [self.reason, *self.notes])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Accuracy against interpretability."""
        from glassfit.analysis.comparison.plots import comparison

        return comparison(self, ax)
