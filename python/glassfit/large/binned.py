"""All rows at a byte a cell, for the models that learn from bins anyway."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data.batches import Batch, Census
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema, level_counts
from glassfit.data.training import TrainingData
from glassfit.large.rows import Rows
from glassfit.large.source import Part

#: The bins of values that fit in a byte beside that of missing ones.
_BINS = 255
_SAMPLED_ROWS = 1 << 17
#: A column that has too many values for a bin each nearly always shows it in this many cells.
_GLANCE = 4096


@dataclass(frozen=True, eq=False)
class Glimpse:
    """What batches show of where the bins should lie."""

    census: Census
    #: Arrays of sampled rows × (columns, weight).
    samples: list[FloatArray]
    #: By column, its distinct values while each can have a bin.
    few_values: list[FloatArray | None]

    @classmethod
    def of(cls, schema: Schema, share: float, batch: Batch, part: Part) -> Self:
        # The sample only places the bins, so its seed is fixed.
        rows = np.flatnonzero(np.random.default_rng(part.number).random(len(batch.target)) < share)
        sample, few_values = np.ones((len(rows), schema.n_columns + 1)), []
        for j in range(schema.n_columns):
            cells = batch.table.column(j)
            sample[:, j] = cells[rows]
            few_values.append(None if _few(cells[:_GLANCE]) is None else _few(cells))
        if batch.weights is not None:
            sample[:, -1] = batch.weights[rows]
        return cls(Census.of(batch, schema, part.runner), [sample], few_values)

    def merge(self, other: Self) -> Self:
        pairs = zip(self.few_values, other.few_values, strict=True)
        few_values = [None if a is None or b is None else _few(np.append(a, b)) for a, b in pairs]
        return type(self)(self.census.merge(other.census), self.samples + other.samples, few_values)

    def bins(self, schema: Schema) -> dict[int, tuple[FloatArray, FloatArray]]:
        """A value in each bin and the thresholds between them, for each column whose bins fit a byte."""
        sample, bins = np.concatenate(self.samples).T.copy(), {}
        for j, few in enumerate(self.few_values):
            if few is not None:
                bins[j] = few, np.array(_core.cut_values(few, np.ones(len(few))))
            elif not isinstance(schema.coding(j), Levels):
                thresholds = np.array(_core.cut_values(sample[j], sample[-1]))
                bins[j] = _centres(sample[j], thresholds, self.census.profile.min[j]), thresholds
        return bins


def _centres(sample: FloatArray, thresholds: FloatArray, least: float) -> FloatArray:
    """The median of each bin's sampled cells."""
    cells = np.sort(np.append(sample[~np.isnan(sample)], least))
    bounds = np.concatenate([[0], np.searchsorted(cells, thresholds), [len(cells)]])
    return np.asarray(cells[(bounds[:-1] + bounds[1:]) // 2])


def _few(cells: FloatArray) -> FloatArray | None:
    values = pd.unique(cells)
    values = values[~np.isnan(values)]
    return np.sort(values) if len(values) <= _BINS else None


def _coded(thresholds: dict[int, list[float]], batch: Batch, part: Part) -> list[Any]:
    """Each column's codes, the target and the weights."""
    table = batch.table
    narrow = table.terms([(j, "plain") for j in thresholds])
    codes = dict(zip(thresholds, _core.bin_rows(narrow, list(thresholds.values()), part.runner), strict=True))
    columns = [codes[j] if j in codes else table.column(j).astype(np.float32) for j in range(table.n_columns)]
    return [*columns, batch.target, batch.weights]


def binned(rows: Rows, seed: int, runner: _core.Runner) -> TrainingData:
    schema, (census, bins) = rows.schema, _place_bins(rows)
    n_rows, n_columns = census.n_rows, schema.n_columns
    _core.ensure_memory(float(n_rows) * (n_columns + 16), f"Binning {n_rows:,} rows")
    columns = [np.empty(n_rows, np.uint8 if j in bins else np.float32) for j in range(n_columns)]
    target, weights, start = np.empty(n_rows), np.empty(n_rows) if census.is_weighted else None, 0
    for parts in rows.each(partial(_coded, {j: cuts.tolist() for j, (_, cuts) in bins.items()})):
        span = slice(start, start := start + len(parts[0]))
        for whole, part in zip([*columns, target, weights], parts, strict=True):
            if whole is not None:
                whole[span] = part
    if start != n_rows:
        raise ValueError("The source changed while it was read.")
    blocks: list[Any] = [
        (cells, np.append(bins[j][0], np.full(_BINS + 1 - len(bins[j][0]), np.nan)), bins[j][1])
        if j in bins
        else cells[:, None]
        for j, cells in enumerate(columns)
    ]
    table = _core.Table.dense(n_rows, blocks).with_levels(level_counts(schema.codings, n_columns))
    return rows.training_data(census, table, target, weights, seed, runner)


def _place_bins(rows: Rows) -> tuple[Census, dict[int, tuple[FloatArray, FloatArray]]]:
    glimpses = rows.each(partial(Glimpse.of, rows.schema, _SAMPLED_ROWS / max(rows.source.n_rows, 1)))
    whole = reduce(Glimpse.merge, glimpses)
    return whole.census, whole.bins(rows.schema)
