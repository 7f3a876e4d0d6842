"""One curve or surface of an additive model, as arrays, a table and a picture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, Axes, FloatArray, IntArray, VectorLike
from glassfit.base.predictors.tables import table_rows
from glassfit.data.codings import Levels
from glassfit.data.schema import UNKNOWN_LEVEL, Schema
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
        Scores × the bins of each column: the effect at the start of each bin. There is one score, or one
        for each of `classes`.
    slopes : array
        The change of `values` for each unit of the column beyond the start of the bin, with one more axis
        in front. A pair has three entries there: for each column, and for their product.
    weights : array
        The training rows in each bin or cell.
    at_new_label : array
        For each score, the value where a column has a label that training did not.
    """

    columns: tuple[int, ...]
    thresholds: tuple[FloatArray | None, ...]
    values: FloatArray
    slopes: FloatArray
    weights: FloatArray
    at_new_label: FloatArray
    #: The mean size of its effect on the training rows.
    importance: float
    #: For a curve, the thresholds of finer bins and the training rows in those.
    histogram: tuple[FloatArray | None, FloatArray]
    #: For a pair that was saved with a band, how far that reaches from `values`.
    pair_reach: FloatArray | None
    #: For a curve, the effect and the ends of its band at the core's numbers, as 3 × scores × numbers.
    curve: Callable[[FloatArray], FloatArray]
    output_name: str
    classes: AnyArray | None
    schema: Schema

    @property
    def name(self) -> str:
        return " × ".join(map(self.schema.name, self.columns))

    @property
    def is_used(self) -> bool:
        """Whether the term has any effect."""
        return bool(self.values.any() or self.slopes.any())

    @property
    def extremes(self) -> tuple[float, float]:
        """The lowest and the highest effect in the pieces or cells that hold training rows."""
        seen = np.nonzero(self.weights)
        widths = [
            np.zeros(len(bins)) if cuts is None else np.r_[0, np.diff(cuts), 0, 0][bins]
            for cuts, bins in zip(self.thresholds, seen, strict=True)
        ]
        corners = [self.effects(seen, ends) for ends in product(*([0 * own, own] for own in widths))]
        return float(np.min(corners)), float(np.max(corners))

    def effects(self, bins: Sequence[IntArray], distances: Sequence[FloatArray]) -> FloatArray:
        """For each score, the effects in some bins of each column, at distances from their starts."""
        factors = distances if len(distances) == 1 else [*distances, distances[0] * distances[1]]
        at: Any = (slice(None), *bins)
        rises = [slopes[at] * factor for slopes, factor in zip(self.slopes, factors, strict=True)]
        return np.asarray(self.values[at] + sum(rises))

    def at(self, values: VectorLike) -> pd.DataFrame:
        """A curve's `effect` at these values of its column, with `lower` and `upper`, its 95% band."""
        if len(self.columns) == 2:
            raise ValueError(f"{self.name} is a pair, which has no band. Read its table, or use explain.")
        given = pd.Series(values).reset_index(drop=True)
        cells = np.asarray(self.schema.encode_column(given, self.columns[0], UNKNOWN_LEVEL), np.float64)
        points = self.curve(cells)
        if self.labels() is not None:
            points[:, :, cells == UNKNOWN_LEVEL] = np.array([0, np.nan, np.nan])[:, None, None]
        numbers = dict(zip(["effect", "lower", "upper"], points, strict=True))
        return self._for_each_class(given.to_frame(self.name), numbers)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each piece or cell, and for each class if there are more than two.

        A column of labels has its name, and holds a label or a tuple of labels with one effect. A column
        ``x`` of numbers or dates has ``x from`` (included) and ``x below``, which are empty at an open
        end. Beyond a closed end the term stays level. The row of missing values has ``x is missing``, and
        is there only if training had some.

        ``effect`` is that at ``x from``. Where a term has slopes, it changes by ``per x`` for each unit
        beyond that, and a pair also by ``per x × z`` for the product of the two distances. A curve has
        ``lower`` and ``upper``, its 95% band; see `band`.
        """
        sides = range(len(self.columns))
        rows = [grid.ravel() for grid in np.indices([len(own) for own in self._rows])]
        cells = pd.concat(
            [self._cells(side).iloc[rows[side]].reset_index(drop=True) for side in sides], axis=1
        )
        firsts = [np.array([bins[0] for bins in self._rows[side]])[rows[side]] for side in sides]
        numbers = {"effect": self.values[:, *firsts]}
        for name, slopes in zip([*map(self.schema.name, self.columns), self.name], self.slopes, strict=False):
            numbers |= {f"per {name}": slopes[:, *firsts]} if slopes.any() else {}
        counts = self.weights
        for side in sides:
            counts = np.stack([counts.take(bins, side).sum(side) for bins in self._rows[side]], side)
        if self.pair_reach is not None:
            reach = self.pair_reach[:, *firsts]
            numbers |= {"lower": numbers["effect"] - reach, "upper": numbers["effect"] + reach}
        elif (band := self.band) is not None:
            means = [np.average(band[..., bins], -1, self.weights[bins]) for bins in self._rows[0]]
            lower, upper = np.stack(means, -1)
            numbers |= {
                "lower": np.fmin(lower, numbers["effect"]),
                "upper": np.fmax(upper, numbers["effect"]),
            }
        return self._for_each_class(cells, numbers | {"n": np.tile(counts.ravel(), (len(self.values), 1))})

    @property
    def band(self) -> FloatArray | None:
        """The lower and the upper end of a curve's 95% band, for each of `values`. A pair has none.

        For a piece with a slope it is the band at its start. For a constant one it is the mean of the band
        over its rows. `at` gives the band at any value.
        """
        if len(self.columns) == 2:
            return None
        [thresholds], points, counts = self.thresholds, self.histogram_cells(), self.histogram[1]
        if thresholds is None:
            return self.curve(points)[1:]
        band = self.curve(np.r_[-np.inf, thresholds, np.nan])[1:]
        bins, fine = np.searchsorted(thresholds, points[:-1], side="right"), self.curve(points[:-1])[1:]
        for k in np.unique(bins[counts[:-1] > 0]):
            if not self.slopes[..., k].any():
                band[..., k] = np.average(fine[..., bins == k], -1, counts[:-1][bins == k])
        return band

    def histogram_cells(self) -> FloatArray:
        """The start of each bin of `histogram`, in the core's numbers."""
        thresholds, counts = self.histogram
        starts = np.arange(len(counts) - 1.0) if thresholds is None else np.append(-np.inf, thresholds)
        return np.append(starts, np.nan)

    def summary(self) -> Summary:
        title = f"Effect of {self.name} on {self.output_name}"
        table, notes = labels_as_text(self.table), []
        for name in (self.schema.name(j) for j in self.columns if j not in self.schema.codings):
            # Rounded for reading, an edge could send a row to another bin than the model does.
            edges = [f"{name} from", f"{name} below"]
            table[edges] = table[edges].map(lambda x: repr(float(x)).removesuffix(".0"), na_action="ignore")
        for name in map(self.schema.name, self.columns):
            if name in table and f"{name} is missing" in table:
                is_shared = table[f"{name} is missing"] & table[name].notna()
                table.loc[is_shared, name] = [f"{labels}, or missing" for labels in table[name][is_shared]]
        if self.slopes.any():
            notes.append(
                "The effect is that at the start of a row. Add each 'per' number times the distance from "
                "there, which for dates is in days. Beyond the first and the last row the effect stays level."
            )
        return Summary(title, table, {"importance": self.importance}, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The curve with its band above the data's density, or a pair's heat map."""
        from glassfit.models.additive.plots import plot_terms

        return plot_terms([self], ax)

    def labels(self, side: int = 0) -> list[list[object]] | None:
        """The labels in each bin of a column that has them."""
        coding, thresholds = self.schema.coding(self.columns[side]), self.thresholds[side]
        if not isinstance(coding, Levels):
            return None
        cuts = np.arange(1, len(coding.labels)) if thresholds is None else np.ceil(thresholds).astype(np.intp)
        return [list(coding.labels[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]

    def has_missing(self, side: int = 0) -> bool:
        return bool(self.schema.profile.n_missing[self.columns[side]])

    @cached_property
    def _rows(self) -> list[list[IntArray]]:
        return table_rows(self.thresholds, self.values, self.slopes, self.weights)

    def _cells(self, side: int) -> pd.DataFrame:
        """What each row of the table says about one column."""
        position, labels, thresholds = self.columns[side], self.labels(side), self.thresholds[side]
        name, decode, rows = self.schema.name(position), self.schema.coding(position).decode, self._rows[side]
        missing = self.weights.shape[side] - 1
        if labels is not None or thresholds is None:
            groups = [[x for k in bins if k != missing and labels for x in labels[k]] for bins in rows]
            held = [tuple(group) if len(group) > 1 else next(iter(group), None) for group in groups]
            cells = pd.DataFrame({name: pd.Series(held, dtype=object)})
        else:
            edges, bins = np.r_[np.nan, thresholds, np.nan, np.nan], np.concatenate(rows)
            cells = pd.DataFrame(
                {f"{name} from": decode(edges[bins]), f"{name} below": decode(edges[bins + 1])}
            )
        if self.has_missing(side):
            cells[f"{name} is missing"] = [missing in bins for bins in rows]
        return cells

    def _for_each_class(self, cells: pd.DataFrame, numbers: dict[str, FloatArray]) -> pd.DataFrame:
        """`numbers` are scores × the rows of `cells`."""
        of_class = {} if self.classes is None else {"class": np.repeat(self.classes, len(cells))}
        columns = pd.DataFrame(of_class | {name: own.ravel() for name, own in numbers.items()})
        return pd.concat([pd.concat([cells] * len(self.values), ignore_index=True), columns], axis=1)


def labels_as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A term's table with each group of labels as one text."""
    shown = table.copy()
    for position in np.flatnonzero(table.dtypes == np.dtype(object)).tolist():
        texts = [", ".join(map(str, c)) if isinstance(c, tuple) else c for c in table.iloc[:, position]]
        shown.isetitem(position, np.array(texts, dtype=object))
    return shown
