"""One curve or surface of an additive model, as arrays, a table and a picture."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, Axes, FloatArray
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Term(PrintsAsSummary):
    """What one column, or one pair, adds to the output. Its mean over the training rows is 0.

    Attributes
    ----------
    columns : tuple of int
        One position or two.
    thresholds : tuple
        For each column, in the core's numbers: bin ``k`` holds ``thresholds[k - 1] <= x < thresholds[k]``.
        None for unordered labels, whose code is their bin. One more bin, the last, holds missing values.
    values : array
        Scores × the bins of each column. There is one score, or one for each of `classes`.
    band : array or None
        The lower and the upper end of a 95% confidence interval for each of `values`. A pair has none.
    weights : array
        The training rows in each bin or cell.
    at_new_label : array
        For each score, the value where a column has a label that training did not.
    """

    columns: tuple[int, ...]
    thresholds: tuple[FloatArray | None, ...]
    values: FloatArray
    band: FloatArray | None
    weights: FloatArray
    at_new_label: FloatArray
    output_name: str
    classes: AnyArray | None
    schema: Schema

    @property
    def name(self) -> str:
        return " × ".join(map(self.schema.name, self.columns))

    @property
    def importance(self) -> float:
        """The mean size of its effect on the training rows."""
        return float(np.average(np.abs(self.values).mean(axis=0), weights=self.weights))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each bin or cell, and for each class if there are more than two.

        A column of labels has its name. A column ``x`` of numbers or dates has ``x from`` (included)
        and ``x below``, which are empty at an open end. The row of missing values has ``x is missing``,
        and is there only if training had some. A curve has ``lower`` and ``upper``, its 95% band.
        """
        shown = [np.flatnonzero(self._shown_bins(side)) for side in range(len(self.columns))]
        bins = [grid.ravel() for grid in np.meshgrid(*shown, indexing="ij")]
        cells = pd.concat(
            [self._bins(side).iloc[at].reset_index(drop=True) for side, at in enumerate(bins)], axis=1
        )
        parts = []
        for score, values in enumerate(self.values):
            numbers = {"effect": values[*bins]}
            if self.band is not None:
                numbers |= {"lower": self.band[0, score][*bins], "upper": self.band[1, score][*bins]}
            numbers["n"] = self.weights[*bins]
            of_class = {} if self.classes is None else {"class": self.classes[score]}
            parts.append(pd.concat([cells, pd.DataFrame(of_class | numbers)], axis=1))
        return pd.concat(parts, ignore_index=True)

    def summary(self) -> Summary:
        title = f"Effect of {self.name} on {self.output_name}"
        table = self.table
        # Rounded for reading, an edge could send a row to another bin than the model does.
        edges = [
            f"{self.schema.name(j)} {end}"
            for j in self.columns
            if j not in self.schema.codings
            for end in ("from", "below")
        ]
        table[edges] = table[edges].map(lambda edge: repr(float(edge)).removesuffix(".0"), na_action="ignore")
        return Summary(title, table, {"importance": self.importance}, [])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve with its band above the data's density, or a pair's heat map."""
        from glassfit.models.additive.plots import plot_terms

        return plot_terms([self], ax)

    def labels(self, side: int = 0) -> list[object] | None:
        """The label or labels in each bin of a column that has them."""
        coding, thresholds = self.schema.coding(self.columns[side]), self.thresholds[side]
        if not isinstance(coding, Levels):
            return None
        if thresholds is None:
            return list(coding.labels)
        groups = np.split(np.array(coding.labels, dtype=object), np.ceil(thresholds).astype(np.intp))
        return [group[0] if len(group) == 1 else f"{group[0]} to {group[-1]}" for group in groups]

    def has_missing(self, side: int = 0) -> bool:
        return bool(self.schema.profile.n_missing[self.columns[side]])

    def _shown_bins(self, side: int) -> AnyArray:
        return np.append(np.ones(self.weights.shape[side] - 1, bool), self.has_missing(side))

    def _bins(self, side: int) -> pd.DataFrame:
        position, labels, thresholds = self.columns[side], self.labels(side), self.thresholds[side]
        name, decode = self.schema.name(position), self.schema.coding(position).decode
        if labels is not None or thresholds is None:
            bins = pd.DataFrame({name: pd.Series([*(labels or []), None], dtype=object)})
        else:
            lows, highs = np.r_[np.nan, thresholds, np.nan], np.r_[thresholds, np.nan, np.nan]
            bins = pd.DataFrame({f"{name} from": decode(lows), f"{name} below": decode(highs)})
        if self.has_missing(side):
            bins[f"{name} is missing"] = bins.index == len(bins) - 1
        return bins
