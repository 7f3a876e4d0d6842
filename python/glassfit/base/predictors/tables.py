"""An intercept, plus a piece looked up for each column and for each of a few pairs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.data.codings import Coding, Levels
from glassfit.data.schema import Schema
from glassfit.sections import section, stored


@section("predictor.tables")
class TablePredictor(Predictor):
    tables: _core.Additive = stored("tables")

    form: ClassVar[str] = "tables"

    @property
    def n_scores(self) -> int:
        return len(self.tables.intercepts)

    @property
    def size(self) -> int:
        """The rows of the tables of all terms that have an effect, and the intercepts."""
        used = (term for term in self.tables.terms() if term["values"].any())
        rows = (table_rows(t["thresholds"], t["values"], t["slopes"], t["weights"]) for t in used)
        return self.n_scores * (1 + sum(math.prod(map(len, sides)) for sides in rows))

    def curve(self, column: int, cells: FloatArray) -> FloatArray:
        """A column's effect at the core's numbers, and the ends of its 95% band, as 3 × scores × cells."""
        return self.tables.curve(column, cells.tolist())

    def suits(self, schema: Schema) -> bool:
        return self.tables.n_columns == schema.n_columns and all(
            _bins_suit(schema.coding(column), cuts, n_bins)
            for term in self.tables.terms()
            for column, cuts, n_bins in zip(
                term["columns"], term["thresholds"], term["weights"].shape, strict=True
            )
        )

    def scores(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
        return self.tables.scores(table, runner)

    def using(self, columns: list[int]) -> Self:
        return replace(self, tables=self.tables.using(columns))

    def unused_labels(self, schema: Schema) -> dict[int, list[int]]:
        terms = self.tables.terms()
        used = {
            j for term in terms if term["values"].any() or term["at_new_label"].any() for j in term["columns"]
        }
        return {j: list(range(count)) for j, count in schema.label_counts.items() if j not in used}

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        """Each column's curve, plus half of each of its pairs."""
        values = self.tables.shares(table, runner)
        return Contributions(values, self.tables.intercepts, self.scores(table, schema, runner))


def table_rows(
    thresholds: Sequence[FloatArray | None],
    values: FloatArray,
    slopes: FloatArray | None,
    weights: FloatArray,
) -> list[list[IntArray]]:
    """For each column of a term, the bins of each row of its table.

    Labels with the same effects share a row, and a bin without training rows has none.
    """
    numbers = values if slopes is None else np.concatenate([values, *slopes])
    sides = []
    for side, cuts in enumerate(thresholds):
        n_bins = weights.shape[side]
        is_seen = np.moveaxis(weights, side, 0).reshape(n_bins, -1).sum(axis=1) > 0
        if cuts is not None:
            is_seen[1:-2] = True
        seen = np.flatnonzero(is_seen)
        effects = np.moveaxis(numbers, side + 1, 0).reshape(n_bins, -1)[seen] + 0.0
        groups: dict[object, list[int]] = {}
        for k, own in zip(seen.tolist(), effects, strict=True):
            groups.setdefault(own.tobytes() if cuts is None else k, []).append(k)
        sides.append([np.array(bins) for bins in groups.values()])
    return sides


def _bins_suit(coding: Coding, cuts: FloatArray | None, n_bins: int) -> bool:
    """Every bin of a column of labels holds some label, but for the last, of missing values."""
    if not isinstance(coding, Levels):
        return cuts is not None
    if cuts is None:
        return n_bins == len(coding.labels) + 1
    return bool((np.diff([0, *np.ceil(cuts), max(len(coding.labels), 1)]) > 0).all())
