"""The outcome of a comparison."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from glassfit.analysis.comparison.verdict import Standard
from glassfit.analysis.validation.cross_validation import CrossValidation
from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import Axes
from glassfit.results.summary import PrintsAsSummary, Summary

if TYPE_CHECKING:
    from glassfit.analysis.comparison.ranking import ScoredModels


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(PrintsAsSummary):
    """What `compare` gives. It keeps the rows in memory, so that `report` needs nothing else.

    Attributes
    ----------
    table : DataFrame
        By model, from the least to read to the most, with the opaque ones last: `score`, `std_error`, `size`
        (its coefficients, table rows, conditions or leaves) and a `remark`, such as why it failed. Where a
        column looks like the identifier of a subject, `new_subjects` is the score with each subject's rows
        in one fold.
    best, recommended : estimator
        Refitted to all rows. `recommended` is None only if no model reaches `require`.
    best_name, recommended_name : str
        Their rows of `table`.
    best_readable_name, best_opaque_name : str
        The rows with the highest score of each kind. The second is None if no opaque model was scored.
    opaque : list of str
        The rows that nobody could read.
    readable_only : bool
        Whether those were kept from being recommended.
    costs : DataFrame or None
        Actual × predicted classes. `best` and `recommended` decide by them.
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
    best_readable_name: str
    best_opaque_name: str | None
    opaque: list[str]
    readable_only: bool
    costs: pd.DataFrame | None
    reason: str
    validations: dict[str, CrossValidation]
    descriptions: dict[str, str]
    leaks: list[str]
    notes: list[str]
    _data: Dataset
    _scored: "ScoredModels"
    _standard: Standard

    def reconsider(
        self,
        *,
        costs: Any = None,
        readable_only: bool | None = None,
        tolerance: float | None = None,
        require: float | None = None,
    ) -> "Comparison":
        """A new comparison from the same held-out predictions. Only a newly chosen model is fitted.

        The arguments are those of `compare`, and any that is left out stays as it was. New `costs` become
        the score, so an earlier `tolerance` or `require` no longer applies.
        """
        scored = self._scored if costs is None else self._scored.by_costs(costs)
        standard = self._standard
        if costs is not None or tolerance is not None or require is not None:
            standard = Standard(tolerance, require, standard.readable_only)
        return scored.rank(
            standard if readable_only is None else replace(standard, readable_only=readable_only)
        )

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
