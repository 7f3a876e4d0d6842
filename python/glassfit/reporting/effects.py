"""How much each column moves a model's predictions, and which way."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.effects.queries import Query
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.families import LINKS
from glassfit.base.predictors import MixedPredictor
from glassfit.base.protocol import class_position
from glassfit.data.containers import take_rows
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.grids import Grid
from glassfit.reporting.sample import Sample
from glassfit.reporting.uncertainty import Spread, by_delta_method, by_refits, half_sample_fits, inference_for
from glassfit.reporting.wording import Estimate, Scale

_MOST_CURVES, _MOST_SHUFFLED = 6, 40
#: A column that moves the predictions by less than this share of what the first does gets no curve.
_LEAST_SHARE = 0.02
_SHUFFLED_ROWS, _AVERAGED_ROWS, _FEWEST_ROWS = 1000, 100, 10
_MOST_CELLS = 8_000_000


@dataclass(frozen=True, eq=False)
class Curve:
    """The average prediction when every row is given each value of one column in turn."""

    grid: Grid
    scale: Scale
    #: The grid's `tried` values × outputs.
    values: FloatArray
    #: For each output, its position among the classes; 0 for a number.
    outputs: list[int]
    spread: Spread | None

    def difference(self, start: int, end: int, output: int, n_points: int = 2) -> Estimate:
        """Between two places of the grid, which were the widest apart among `n_points`."""
        found = self._contrast(start, end, output, np.ones(2), self.values[[start, end], output], n_points)
        return Estimate(*np.clip(found, -1, 1).tolist()) if self.scale.is_probability else found

    def ratio(self, start: int, end: int, output: int, n_points: int = 2) -> Estimate:
        ends = self.values[[start, end], output]
        with np.errstate(over="ignore"):
            return Estimate(*np.exp(self._contrast(start, end, output, 1 / ends, np.log(ends), n_points)))

    def _contrast(
        self, start: int, end: int, output: int, slopes: FloatArray, ends: FloatArray, n_points: int
    ) -> Estimate:
        value = float(ends[1] - ends[0])
        if self.spread is None:
            return Estimate(value)
        error = np.linalg.norm(self.spread.factor[:, [start, end], output] @ (slopes * [-1, 1]))
        margin = self.spread.critical(n_points) * float(error)
        return Estimate(value, value - margin, value + margin)

    def band(self, output: int) -> tuple[FloatArray, FloatArray]:
        """Pointwise, within the range that the output can have."""
        values = self.values[:, output]
        if self.spread is None:
            return values, values
        margins = self.spread.critical() * np.linalg.norm(self.spread.factor[..., output], axis=0)
        if self.scale.is_probability:
            return (values - margins).clip(0, 1), (values + margins).clip(0, 1)
        if self.scale.is_ratio and values.min() > 0:
            factors = LINKS["log"].mean(np.minimum(margins / values, 10))
            return values / factors, values * factors
        return values - margins, values + margins


@dataclass(frozen=True, eq=False)
class Effects:
    scale: Scale
    #: By column, the largest first: the mean change in a prediction when it takes another row's value.
    importances: pd.Series = field(default_factory=lambda: pd.Series(dtype=float))
    curves: list[Curve] = field(default_factory=list)
    #: Whether the intervals come from refits, and not from the model's standard errors.
    are_refitted: bool = False


def effects_of(evidence: Evidence) -> Effects:
    scale, model = evidence.scale, evidence.model
    if not evidence.has_columns:
        return Effects(scale)
    sample = Sample.of(evidence)
    importances = _importances(sample)
    names = importances.index[importances >= _LEAST_SHARE * importances.max()]
    if isinstance(getattr(evidence.own, "predictor_", None), MixedPredictor):
        names = names.intersection(evidence.own.schema_.source.names, sort=False)  # type: ignore[union-attr]
    grids = [grid for name in names[: 2 * _MOST_CURVES] if (grid := sample.grid(name))][:_MOST_CURVES]
    if not grids:
        return Effects(scale, importances)
    rows = _representative_rows(sample)
    asked, inference = sample.query(model, rows), inference_for(evidence)
    refits = [] if inference else [sample.query(each, rows) for each in half_sample_fits(evidence)]
    positive = class_position(model, None)
    outputs = list(range(len(scale.subjects))) if positive is None else [positive]
    curves = []
    for grid in grids:
        table, predictions = _predictions(asked, grid, evidence)
        values = predictions.mean(axis=1)[:, outputs]
        if inference:
            spread = by_delta_method(evidence.own, inference, table, predictions[..., -1])
        else:
            refitted = [_predictions(each, grid, evidence)[1].mean(axis=1)[:, outputs] for each in refits]
            spread = by_refits(values, refitted)
        curves.append(Curve(grid, scale, values, outputs, spread))
    return Effects(scale, importances, curves, are_refitted=not inference)


def _importances(sample: Sample) -> pd.Series:
    """With classes, the change is the probability that moves from some classes to others."""
    evidence = sample.evidence
    rows = sample.draw(int(np.clip(_MOST_CELLS // evidence.schema.n_columns // 10, 50, _SHUFFLED_ROWS)))
    asked = sample.query(evidence.model, rows)
    names = [name for name in asked.names[: asked.n_predictors] if name in set(evidence.schema.names)]
    if evidence.own is not None and len(names) > _MOST_SHUFFLED:
        explanation = evidence.own.explain(take_rows(sample.X, rows[:: len(rows) // 50 or 1]))
        sizes = np.abs(explanation.values).sum(axis=0).reshape(len(explanation.columns), -1).sum(axis=1)
        names = pd.Series(sizes, explanation.columns).nlargest(_MOST_SHUFFLED).index.tolist()
    intact, rng, found = asked.outputs(asked.columns), np.random.default_rng(0), {}
    orders = [rng.permutation(len(rows)) for _ in range(min(_SHUFFLED_ROWS // len(rows), 5))]
    for name in names:
        position = asked.position(name)
        changes = [
            np.abs(asked.outputs_for(*shuffled, asked.columns) - intact).sum()
            for shuffled in asked.varied({position: asked.columns[position]}, orders)
        ]
        found[name] = np.mean(changes) / len(rows) / (1 if asked.classes is None else 2)
    ranked = pd.Series(found, dtype=float).sort_values(ascending=False, kind="stable")
    return ranked[ranked > 1e-13 * float(np.abs(intact).mean())]


def _representative_rows(sample: Sample) -> IntArray:
    """Spread evenly over the predictions, a few rows have nearly the average of all."""
    evidence, n_columns = sample.evidence, sample.evidence.schema.n_columns
    n_rows = int(np.clip(_MOST_CELLS // n_columns // 25, _FEWEST_ROWS, _AVERAGED_ROWS))
    candidates = sample.draw(20 * n_rows)
    asked = sample.query(evidence.model, candidates)
    outputs = asked.outputs(asked.columns).reshape(len(candidates), -1)
    ranked = candidates[np.lexsort([outputs[:, 0], outputs.argmax(axis=1)])]
    if len(ranked) <= 2 * n_rows:
        return ranked
    return ranked[((np.arange(n_rows) + 0.5) * len(ranked) / n_rows).astype(np.intp)]


def _predictions(asked: Query, grid: Grid, evidence: Evidence) -> tuple[Any, FloatArray]:
    """The table of every row at every value of the grid, and its outputs as values × rows × outputs."""
    position, n_rows, n_values = asked.position(grid.name), asked.n_rows, len(grid.tried)
    cells = asked.as_column(position, evidence.schema.coding(grid.position).decode(grid.tried))
    columns = asked.rows(np.tile(np.arange(n_rows), n_values))
    columns[position] = cells.take(np.repeat(np.arange(n_values), n_rows))
    table = asked.table(columns)
    return table, asked.outputs_for(asked.model, table, columns).reshape(n_values, n_rows, -1)
