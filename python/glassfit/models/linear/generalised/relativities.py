"""A model with a log or logit link as a table of ratios by level."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, FloatArray
from glassfit.data.codings import Dates, Durations, Levels
from glassfit.data.design import IS_MISSING, VALUE, Design
from glassfit.data.level_order import natural_order
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Relativities(PrintsAsSummary):
    """A prediction, or its odds, is `base` times one ratio for each column.

    Attributes
    ----------
    table : DataFrame
        By `column` and `level`: the `ratio` to the column's base level, or for one unit of a number; its
        `lower` and `upper` limits and `p_value` where the model has tests; the level's `exposure` or
        `trials`, or else its `share` of the training weight; and whether it `is_base`.
    base : float
        The mean for one unit of exposure, or the odds, where every level is the base and every number 0.
    """

    table: pd.DataFrame
    base: float
    #: What a ratio is, such as ``rate ratio of claims``.
    name: str
    #: The confidence level of the intervals, if there are any.
    level: float | None
    notes: list[str]

    def summary(self) -> Summary:
        title = f"Relativities: the {self.name}"
        title += "" if self.level is None else f", with {100 * self.level:g}% intervals"
        shown = self.table.assign(is_base=np.where(self.table["is_base"], "base", "")).rename(
            columns={"is_base": ""}
        )
        return Summary(title, shown, {"base": self.base}, self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each ratio with its interval, over a bar for the level's exposure or share."""
        from glassfit.models.linear.plots.relativities import plot_relativities

        return plot_relativities(self, ax)


@dataclass(frozen=True, eq=False)
class LevelRows:
    """The rows of a table of relativities."""

    index: pd.MultiIndex
    #: The term of each row; −1 for a base level, which has none.
    terms: list[int]
    design: Design
    columns: list[int]

    @classmethod
    def of(cls, design: Design, schema: Schema) -> Self:
        term_of = {
            key: term
            for term, key in enumerate(zip(design.owners.tolist(), design.levels.tolist(), strict=True))
        }
        rows: list[tuple[Any, ...]] = []
        for j in np.unique(design.owners).tolist():
            coding = schema.coding(j)
            if isinstance(coding, Levels):
                order = _reading_order(coding, schema.source, schema.name(j))
                rows += [(j, str(coding.labels[k]), term_of.get((j, k), -1)) for k in order]
            unit = "per day" if isinstance(coding, Dates | Durations) else "per unit"
            named = {VALUE: unit, IS_MISSING: "(missing)"}
            rows += [(j, name, term_of[j, code]) for code, name in named.items() if (j, code) in term_of]
        columns, levels, terms = ([row[part] for row in rows] for part in range(3))
        index = pd.MultiIndex.from_arrays(
            [list(map(schema.name, columns)), levels], names=["column", "level"]
        )
        return cls(index, terms, design, columns)

    def by_term(self, values: FloatArray, of_base: float) -> FloatArray:
        return np.append(values, of_base)[self.terms]

    def totals(self, by_term: FloatArray, whole: float) -> FloatArray:
        """Each row's total. A base level gets the rest of the `whole`, and a number gets NaN."""
        by_term = np.where(self.design.levels == VALUE, np.nan, by_term)
        left = whole - np.bincount(self.design.owners, by_term)[self.columns]
        return np.where(np.equal(self.terms, -1), left, self.by_term(by_term, np.nan))

    def shares(self) -> FloatArray:
        """Each level's share of the training weight, including the rows with a missing label."""
        design, is_gap = self.design, self.design.levels == IS_MISSING
        missing = np.bincount(design.owners, design.means * is_gap)[design.owners]
        return self.totals(np.where(is_gap, design.means, design.means * (1 - missing)), 1.0)


def _reading_order(coding: Levels, source: Schema, name: str) -> list[int]:
    """A formula moves its reference label to the front, so the order is taken from the user's column."""
    own = source.coding(source.position(name)) if name in source.names else coding
    labels = (
        own.labels if isinstance(own, Levels) and len(own.labels) == len(coding.labels) else coding.labels
    )
    positions = {label: k for k, label in enumerate(coding.labels)}
    return [positions[labels[k]] for k in natural_order(labels)]


def exposure_by_term(data: TrainingData, design: Design) -> FloatArray | None:
    """The exposure or the trials in the rows of each level's term, and then in all rows."""
    response = data.response
    if (amounts := response.trials if response.exposure is None else response.exposure) is None:
        return None
    if response.frequencies is not None:
        amounts = amounts * response.frequencies
    totals = np.append(np.zeros(len(design)), amounts.sum())
    for j in np.unique(design.owners[design.levels != VALUE]).tolist():
        cells, terms = data.table.column(j), np.flatnonzero((design.owners == j) & (design.levels != VALUE))
        has_labels = isinstance(data.schema.coding(j), Levels)
        codes = np.where(np.isnan(cells), IS_MISSING, cells if has_labels else VALUE).astype(np.intp)
        totals[terms] = np.bincount(codes - IS_MISSING, amounts)[design.levels[terms] - IS_MISSING]
    return totals
