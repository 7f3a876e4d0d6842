"""A sum of trees: one tree, a forest, a boosted model, or none at all."""

from typing import ClassVar

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.data.schema import Schema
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

    def few_scores(self, X: TableLike, schema: Schema) -> FloatArray | None:
        return None if schema.codings or schema.given_names else self.ensemble.predict_few(X)

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        """Path-dependent Shapley values."""
        return Contributions(*self.ensemble.shapley(table, runner), self.scores(table, schema, runner))
