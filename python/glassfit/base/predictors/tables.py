"""An intercept, plus a value looked up for each column and for each of a few pairs."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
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
        terms = (term for term in self.tables.terms() if term["values"].any())
        return 1 + sum(int(np.count_nonzero(term["weights"])) for term in terms)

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


def _bins_suit(coding: Coding, cuts: FloatArray | None, n_bins: int) -> bool:
    """Every bin of a column of labels holds some label, but for the last, of missing values."""
    if not isinstance(coding, Levels):
        return cuts is not None
    if cuts is None:
        return n_bins == len(coding.labels) + 1
    return bool((np.diff([0, *np.ceil(cuts), max(len(coding.labels), 1)]) > 0).all())
