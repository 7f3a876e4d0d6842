"""Where each column's bins lie, found in one pass, and batches at a byte a cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.batches import Batch, Census
from glassfit.data.schema import Schema, level_counts
from glassfit.large.rows import Rows
from glassfit.large.source import Part

#: The bins of values that fit in a byte beside that of missing ones.
BYTE_BINS = 255
#: Binned rows that take no more are one block, which a worker can hold with the state of a fit.
_BLOCK_BYTES = 1 << 28
_SAMPLED_ROWS = 1 << 17
#: A column that has too many values for a bin each nearly always shows it in this many cells.
_GLANCE = 4096


@dataclass(frozen=True, eq=False)
class Coded:
    """Some rows' bins, with their target and weights."""

    columns: list[AnyArray]
    target: FloatArray
    weights: FloatArray | None

    @classmethod
    def joined(cls, partitions: Sequence[list[Self]]) -> Self:
        parts = [coded for found in partitions for coded in found]
        columns = [np.concatenate(cells) for cells in zip(*(part.columns for part in parts), strict=True)]
        weights = [part.weights for part in parts if part.weights is not None]
        target = np.concatenate([part.target for part in parts])
        return cls(columns, target, np.concatenate(weights) if weights else None)

    def take(self, rows: AnyArray) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return type(self)([cells[rows] for cells in self.columns], self.target[rows], weights)


@dataclass(frozen=True, eq=False)
class Bins:
    #: A value in each bin and the thresholds between them, for each column whose bins fit a byte.
    by_column: dict[int, tuple[FloatArray, FloatArray]]
    level_counts: list[int]

    @classmethod
    def place(cls, rows: Rows, max_bins: int) -> tuple[Self, Census]:
        share = _SAMPLED_ROWS / max(rows.source.n_rows, 1)
        seen = reduce(_Glimpse.merge, rows.each(partial(_Glimpse.of, rows.schema, share)))
        counts, by_column = level_counts(rows.schema.codings, rows.schema.n_columns), {}
        for j, few in enumerate(seen.few_values):
            if few is not None and (counts[j] or len(few) <= max_bins):
                by_column[j] = few, np.array(_core.cut_values(few, np.ones(len(few)), BYTE_BINS))
            elif not counts[j]:
                values, weights = np.concatenate([sample[j] for sample in seen.samples], axis=1)
                thresholds = np.array(_core.cut_values(values, weights, min(max_bins, BYTE_BINS)))
                by_column[j] = _centres(values, thresholds, seen.census.profile.min[j]), thresholds
        return cls(by_column, counts), seen.census

    def code(self, batch: Batch, part: Part) -> Coded:
        table, thresholds = batch.table, [cuts.tolist() for _, cuts in self.by_column.values()]
        narrow = table.terms([(j, "plain") for j in self.by_column])
        codes = dict(zip(self.by_column, _core.bin_rows(narrow, thresholds, part.runner), strict=True))
        columns = [
            codes[j] if j in codes else table.column(j).astype(np.float32) for j in range(table.n_columns)
        ]
        return Coded(columns, batch.target, batch.weights)

    def n_blocks(self, n_rows: int) -> int:
        return math.ceil(n_rows * (len(self.level_counts) + 16) / _BLOCK_BYTES)

    def blank(self, n_rows: int) -> list[AnyArray]:
        """Columns that take no memory until they are written to."""
        kinds = (np.uint8 if j in self.by_column else np.float32 for j in range(len(self.level_counts)))
        return [np.zeros(n_rows, kind) for kind in kinds]

    def table(self, columns: list[AnyArray]) -> _core.Table:
        blocks: list[Any] = [cells[:, None] for cells in columns]
        for j, (values, thresholds) in self.by_column.items():
            blocks[j] = columns[j], np.append(values, [np.nan] * (BYTE_BINS + 1 - len(values))), thresholds
        return _core.Table.dense(len(columns[0]), blocks).with_levels(self.level_counts)


@dataclass(frozen=True, eq=False)
class _Glimpse:
    """What batches show of where the bins should lie."""

    census: Census
    #: By batch and column: sampled values in order, over their weights. No row can be read from them.
    samples: list[list[FloatArray]]
    #: By column, its distinct values while each can have a bin.
    few_values: list[FloatArray | None]

    @classmethod
    def of(cls, schema: Schema, share: float, batch: Batch, part: Part) -> Self:
        # The sample only places the bins, so its seed is fixed.
        rows = np.flatnonzero(np.random.default_rng(part.number).random(len(batch.target)) < share)
        weights = np.ones(len(rows)) if batch.weights is None else batch.weights[rows]
        sample, few_values = [], []
        for j in range(schema.n_columns):
            cells = batch.table.column(j)
            order = np.argsort(cells[rows])
            sample.append(np.stack([cells[rows[order]], weights[order]]))
            few_values.append(None if _few(cells[:_GLANCE]) is None else _few(cells))
        return cls(Census.of(batch, schema, part.runner), [sample], few_values)

    def merge(self, other: Self) -> Self:
        pairs = zip(self.few_values, other.few_values, strict=True)
        few_values = [None if a is None or b is None else _few(np.append(a, b)) for a, b in pairs]
        return type(self)(self.census.merge(other.census), self.samples + other.samples, few_values)


def _centres(sample: FloatArray, thresholds: FloatArray, least: float) -> FloatArray:
    """The median of each bin's sampled cells."""
    cells = np.sort(np.append(sample[~np.isnan(sample)], least))
    bounds = np.concatenate([[0], np.searchsorted(cells, thresholds), [len(cells)]])
    return np.asarray(cells[(bounds[:-1] + bounds[1:]) // 2])


def _few(cells: FloatArray) -> FloatArray | None:
    values = pd.unique(cells)
    values = values[~np.isnan(values)]
    return np.sort(values) if len(values) <= BYTE_BINS else None
