"""A sum of trees: one tree, a forest, a boosted model, or none at all."""

from dataclasses import replace
from typing import ClassVar, Self

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.data.schema import Schema
from glassfit.data.sizes import ensure_cells
from glassfit.sections import section, stored


@section("predictor.trees")
class TreePredictor(Predictor):
    ensemble: _core.TreeEnsemble = stored("trees")

    form: ClassVar[str] = "trees"

    @property
    def n_scores(self) -> int:
        return self.ensemble.n_outputs

    @property
    def size(self) -> int:
        return self.ensemble.n_leaves or 1

    def suits(self, schema: Schema) -> bool:
        return self.ensemble.n_columns == schema.n_columns

    def scores(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
        return self.ensemble.predict(table, runner)

    def predict_few(self, X: TableLike, schema: Schema) -> FloatArray | None:
        is_plain = not (schema.codings or schema.given_names)
        scores = self.ensemble.predict_few(X if is_plain else schema.encode_plain_row(X))
        return scores if scores is None or self.link == "identity" else self.means(scores)

    def using(self, columns: list[int]) -> Self | None:
        trees = self.ensemble.using(columns)
        return None if trees is None else replace(self, ensemble=trees)

    def beside_pooled(self, min_rows: int) -> Self | None:
        trees = self.ensemble.beside_pooled(min_rows)
        return None if trees is None else replace(self, ensemble=trees)

    def unused_labels(self, schema: Schema) -> dict[int, list[int]]:
        counts = schema.label_counts
        unused = self.ensemble.unused_levels([counts.get(j, 0) for j in range(schema.n_columns)])
        # A threshold on ordered labels uses the place of each.
        return {
            j: unused[j]
            for j in counts
            if len(unused[j]) == counts[j] or not getattr(schema.coding(j), "ordered", False)
        }

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        """Path-dependent Shapley values."""
        ensure_cells((table.n_rows, table.n_columns, self.n_scores), "The explanation")
        return Contributions(*self.ensemble.shapley(table, runner), self.scores(table, schema, runner))
