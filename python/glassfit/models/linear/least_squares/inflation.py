"""How nearly the columns of a table depend on each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, TableLike, VectorLike
from glassfit.data.containers import read_table
from glassfit.messages import quoted
from glassfit.models.linear.least_squares.regression import LinearRegression
from glassfit.results.summary import PrintsAsSummary, Summary

_HIGH_INFLATION = 10
_MOST_GROUPS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Collinearity(PrintsAsSummary):
    """Diagnostics of collinearity for each term, with the columns coded as in a linear model.

    Attributes
    ----------
    correlation : DataFrame
    vif : Series
        How many times the other terms multiply the variance of a term's coefficient.
    condition_number : float
        Of the standardised terms: the largest singular value over the smallest.
    aliased : list of lists
        Each group of exactly dependent terms, ending in the one that a fit drops. A constant term
        stands alone. Their `vif`, and then `condition_number`, are infinite.
    """

    correlation: pd.DataFrame
    vif: pd.Series
    condition_number: float
    aliased: list[list[str]]
    notes: list[str]

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return super()._excel_tables() | {"Correlations": self.correlation}

    def summary(self) -> Summary:
        correlation, terms = self.correlation.to_numpy(), self.vif.index
        table = self.vif.to_frame()
        if len(terms) > 1:
            closest = np.where(np.eye(len(terms), dtype=bool), -1, np.nan_to_num(np.abs(correlation))).argmax(
                1
            )
            table["correlation"] = correlation[np.arange(len(terms)), closest]
            table["with"] = terms[closest].where(table["correlation"].notna())
        notes = [
            f"Exactly dependent: {quoted(group)}. A fit drops {group[-1]!r}."
            if len(group) > 1
            else f"Constant: {group[0]!r}."
            for group in self.aliased[:_MOST_GROUPS]
        ]
        if len(self.aliased) > _MOST_GROUPS:
            notes.append(f"The attribute `aliased` lists all {len(self.aliased):,} such groups.")
        if len(high := terms[(self.vif >= _HIGH_INFLATION) & np.isfinite(self.vif)]):
            notes.append(
                f"A VIF of {_HIGH_INFLATION} or more widens an interval at least threefold: {quoted(high)}. "
                "Predictions need not suffer, but these coefficients are hard to tell apart."
            )
        table = table.sort_values("vif", ascending=False, kind="stable")
        stats = {"condition_number": self.condition_number}
        return Summary("Collinearity, and each term's closest other", table, stats, self.notes + notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The correlations of the terms with the highest `vif`."""
        from glassfit.models.linear.plots.correlations import plot_correlations

        return plot_correlations(self, ax)


def collinearity(
    X: TableLike,
    *,
    sample_weight: VectorLike = None,
    missing: str = "error",
    categorical_features: Any = None,
    n_jobs: int | None = None,
) -> Collinearity:
    """Correlations, variance inflation factors, the condition number and exactly dependent groups.

    The parameters mean what they do in `LinearRegression`.
    """
    raw = read_table(X)
    model = LinearRegression(missing=missing, categorical_features=categorical_features, n_jobs=n_jobs)
    with model._fitting(raw, np.zeros(raw.n_rows), sample_weight) as data:
        sample = data.sample(model._design(data.table))
        correlation, inflation, condition, groups = _core.measure_collinearity(sample, data.runner)
    terms = pd.Index(model.term_names_, name="term")
    return Collinearity(
        pd.DataFrame(correlation, terms, terms.rename(None)),
        pd.Series(inflation, terms, name="vif"),
        condition,
        [terms[group].tolist() for group in groups],
        model.notes_,
    )
