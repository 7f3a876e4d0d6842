"""Finds each column's bins in one pass, and encodes batches at one byte a cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.batches import ColumnTotals
from glassfit.data.schema import level_counts
from glassfit.large.rows import Rows, SourceBatch

#: The most bins that fit in a byte, which also needs a code for missing values.
BYTE_BINS = 255
#: The largest block of binned rows, which one worker can hold together with the state of a fit.
_BLOCK_BYTES = 1 << 28
#: A table of at most this many cells is not binned, so it gives exactly the model of `fit`.
_UNBINNED_CELLS = 1 << 20
_SAMPLED_ROWS = 1 << 17
#: A column that has too many values for a bin each nearly always shows it in this many cells.
_FIRST_CELLS = 4096


@dataclass(frozen=True, eq=False)
class Bins:
    #: A value in each bin and the thresholds between them, for each column whose bins fit a byte.
    by_column: dict[int, tuple[FloatArray, FloatArray]]
    level_counts: list[int]
    #: The type of the cells in the columns that are not binned.
    dtype: type = np.float32

    @classmethod
    def place(cls, rows: Rows, max_bins: int) -> tuple[Self, ColumnTotals]:
        share = _SAMPLED_ROWS / max(rows.source.n_rows, 1)
        found = reduce(_BinSample.merge, rows.each(partial(_BinSample.of, share)))
        counts, by_column = level_counts(rows.schema.codings, rows.schema.n_columns), {}
        if found.totals.n_rows * len(counts) <= _UNBINNED_CELLS:
            return cls({}, counts, np.float64), found.totals
        for j, few in enumerate(found.few_values):
            if few is not None and (counts[j] or len(few) <= max_bins):
                by_column[j] = few, np.array(_core.cut_values(few, np.ones(len(few)), BYTE_BINS))
            elif not counts[j]:
                values, weights = np.concatenate([sample[j] for sample in found.samples], axis=1)
                thresholds = np.array(_core.cut_values(values, weights, min(max_bins, BYTE_BINS)))
                by_column[j] = _centres(values, thresholds, found.totals.schema.profile.min[j]), thresholds
        return cls(by_column, counts), found.totals

    def code(self, batch: SourceBatch) -> list[AnyArray]:
        table, thresholds = batch.table, [cuts.tolist() for _, cuts in self.by_column.values()]
        narrow = table.terms([(j, "plain") for j in self.by_column])
        codes = dict(zip(self.by_column, _core.bin_rows(narrow, thresholds, batch.runner), strict=True))
        return [
            codes[j] if j in codes else table.column(j).astype(self.dtype) for j in range(table.n_columns)
        ]

    def n_blocks(self, n_rows: int) -> int:
        return math.ceil(n_rows * (len(self.level_counts) + 16) / _BLOCK_BYTES)

    def blank(self, n_rows: int) -> list[AnyArray]:
        """Columns that take no memory until they are written to."""
        kinds = (np.uint8 if j in self.by_column else self.dtype for j in range(len(self.level_counts)))
        return [np.zeros(n_rows, kind) for kind in kinds]

    def table(self, columns: list[AnyArray]) -> _core.Table:
        blocks: list[Any] = [aligned(cells)[:, None] for cells in columns]
        for j, (values, thresholds) in self.by_column.items():
            blocks[j] = (
                columns[j],
                np.append(values, [np.nan] * (BYTE_BINS + 1 - len(values))),
                aligned(thresholds),
            )
        return _core.Table.dense(len(columns[0]), blocks).with_levels(self.level_counts)


@dataclass(frozen=True, eq=False)
class _BinSample:
    """A mergeable sample of the batches, from which the bins are placed."""

    totals: ColumnTotals
    #: By batch and column: the sorted sample above its weights. Sorting means that no row is disclosed.
    samples: list[list[FloatArray]]
    #: By column, its distinct values while each can have a bin.
    few_values: list[FloatArray | None]

    @classmethod
    def of(cls, share: float, batch: SourceBatch) -> Self:
        # The sample only places the bins, so its seed is fixed.
        rows = np.flatnonzero(np.random.default_rng(batch.part.number).random(batch.table.n_rows) < share)
        weights = batch.response.row_weights[rows]
        sample, few_values = [], []
        for j in range(batch.table.n_columns):
            cells = batch.table.column(j)
            order = np.argsort(cells[rows])
            sample.append(np.stack([cells[rows[order]], weights[order]]))
            few_values.append(None if _few(cells[:_FIRST_CELLS]) is None else _few(cells))
        return cls(ColumnTotals.of(batch), [sample], few_values)

    def merge(self, other: Self) -> Self:
        pairs = zip(self.few_values, other.few_values, strict=True)
        few_values = [None if a is None or b is None else _few(np.append(a, b)) for a, b in pairs]
        return type(self)(self.totals.merge(other.totals), self.samples + other.samples, few_values)


def aligned(values: Any) -> Any:
    """The array made contiguous and aligned, which it may not be after a transfer. None stays None."""
    return None if values is None else np.require(values, requirements=["C", "A"])


def joined_columns(partitions: Sequence[Sequence[list[AnyArray]]]) -> list[AnyArray]:
    """Concatenates each column over the results of tasks, each of which is a list of batches."""
    return [np.concatenate(cells) for cells in zip(*chain.from_iterable(partitions), strict=True)]


def _centres(sample: FloatArray, thresholds: FloatArray, least: float) -> FloatArray:
    """The median of each bin's sampled cells."""
    cells = np.sort(np.append(sample[~np.isnan(sample)], least))
    bounds = np.concatenate([[0], np.searchsorted(cells, thresholds), [len(cells)]])
    return np.asarray(cells[(bounds[:-1] + bounds[1:]) // 2])


def _few(cells: FloatArray) -> FloatArray | None:
    values = pd.unique(cells)
    values = values[~np.isnan(values)]
    return np.sort(values) if len(values) <= BYTE_BINS else None
