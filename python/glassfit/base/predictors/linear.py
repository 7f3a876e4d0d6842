"""An intercept, plus a coefficient times each term."""

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.predictors.base import Contributions, Predictor
from glassfit.data.design import Design
from glassfit.data.schema import Schema
from glassfit.sections import section, stored


@section("predictor.linear")
class LinearPredictor(Predictor):
    design: Design = stored("design")
    intercepts: FloatArray = stored("intercepts", shape="scores")
    coefficients: FloatArray = stored("coefficients", shape="scores terms")

    form: ClassVar[str] = "linear"

    @property
    def n_scores(self) -> int:
        return len(self.intercepts)

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.coefficients)) + self.n_scores

    def suits(self, schema: Schema) -> bool:
        return self.design.suits(schema)

    def scores(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
        terms = self.design.view(table, schema, runner)
        scores = _core.linear_scores(terms, (self.intercepts, self.coefficients), runner).T
        return _finite(scores, table, schema, runner)

    def using(self, columns: list[int]) -> Self | None:
        terms = np.flatnonzero(np.isin(self.design.owners, columns))
        own = np.ascontiguousarray(self.coefficients[:, terms])
        return replace(self, design=self.design.take(terms), coefficients=own) if len(terms) else None

    def unused_labels(self, schema: Schema) -> dict[int, list[int]]:
        """A new label gets its column's average effect, so a column with any effect needs all its labels."""
        used = set(self.design.owners[self.coefficients.any(axis=0)].tolist())
        return {j: list(range(count)) for j, count in schema.label_counts.items() if j not in used}

    def contributions(self, table: _core.Table, schema: Schema, runner: _core.Runner) -> Contributions:
        """Coefficient × (term − its training mean), by column."""
        design, model = self.design, (self.intercepts, self.coefficients)
        terms, owners = design.view(table, schema, runner), design.owners.tolist()
        values = _core.linear_contributions(terms, model, design.means, owners, schema.n_columns, runner)
        base = self.intercepts + self.coefficients @ design.means
        # `scores` would differ by the rounding of coefficient × value, which is large for a timestamp.
        with np.errstate(over="ignore", invalid="ignore"):
            return Contributions(values, base, _finite(base + values.sum(axis=1), table, schema, runner))


def _finite(scores: FloatArray, table: _core.Table, schema: Schema, runner: _core.Runner) -> FloatArray:
    """Unlike a tree's, these scores grow without limit, and so can overflow."""
    if np.isfinite(scores).all():
        return scores
    profile, deviations = table.profile(None, runner), schema.profile.deviation
    sizes = np.nan_to_num(np.fmax(-profile["min"], profile["max"]))
    farthest = int(np.argmax(np.log1p(sizes.clip(0)) - np.log(deviations + (deviations == 0))))
    raise ValueError(
        f"Column {schema.name(farthest)!r} holds {sizes[farthest]:g}, so far outside its training "
        "values that the output overflows. Check its units."
    )
