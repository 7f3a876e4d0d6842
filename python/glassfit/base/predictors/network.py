"""Layers of units on the terms of a design."""

from typing import ClassVar

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.data.design import Design
from glassfit.data.schema import Schema
from glassfit.sections import section, stored

#: Each sampled permutation of the columns is also used in reverse.
EXPLAINING_ORDERS = 16


@section("predictor.network")
class NetworkPredictor(Predictor):
    design: Design = stored("design")
    network: _core.Network = stored("layers")
    #: The seed of the column permutations from which Shapley values are sampled.
    seed: int = stored("seed")

    form: ClassVar[str] = "network"

    @property
    def n_scores(self) -> int:
        return self.network.sizes[-1]

    @property
    def size(self) -> int:
        sizes = self.network.sizes
        return int(np.dot(np.add(sizes[:-1], 1), sizes[1:]))

    def suits(self, schema: Schema) -> bool:
        return self.network.sizes[0] == len(self.design) and self.design.suits(schema)

    def scores(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
        return self.network.scores(self.design.view(table, schema, runner), runner)

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        """Sampled Shapley values, against the row whose every term is at its training mean."""
        terms = self.design.view(table, schema, runner)
        sampled = self.shapley(terms, None, schema.n_columns, EXPLAINING_ORDERS, runner)
        return Contributions(*sampled, self.network.scores(terms, runner))

    def shapley(
        self, terms: _core.Table, rows: list[int] | None, n_columns: int, n_orders: int, runner: _core.Runner
    ) -> tuple[FloatArray, FloatArray]:
        sampling = {"owners": self.design.owners.tolist(), "n_columns": n_columns, "n_orders": n_orders}
        return self.network.shares(terms, rows, sampling | {"seed": self.seed}, runner)
