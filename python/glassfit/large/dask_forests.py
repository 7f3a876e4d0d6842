"""A forest on a Dask cluster. Each task grows a run of the trees on one block of binned rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, RowArray
from glassfit.data.batches import ColumnTotals
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.large.bins import Bins, aligned, joined_columns
from glassfit.large.cluster import DaskFrame, worker_runner
from glassfit.large.folds import ResponseData, hashed_parts
from glassfit.large.rows import Encoder, Rows, SourceBatch
from glassfit.models.trees.forests import Grown, clusters


class BinnedRows(NamedTuple):
    columns: list[AnyArray]
    role_cells: pd.DataFrame
    blocks: AnyArray


def _assign_blocks(encoder: Encoder, bins: Bins, n_blocks: int, batch: SourceBatch) -> BinnedRows:
    """Assigns rows to blocks by hash, so that each block is a random sample. Groups stay whole."""
    cells, groups = encoder.role_cells(batch.part), encoder.roles.named.get("groups")
    if groups is None:
        blocks = hashed_parts(batch, n_blocks, encoder.seed)
    else:
        blocks = (pd.util.hash_array(cells[groups].to_numpy(object)) % n_blocks).astype(np.intp)
    return BinnedRows(bins.code(batch), cells, blocks.astype(np.uint32))


def _blocks(found: list[BinnedRows]) -> list[AnyArray]:
    return [rows.blocks for rows in found]


def _share(found: list[BinnedRows], block: int) -> list[tuple[list[AnyArray], pd.DataFrame]]:
    chosen = ((rows, rows.blocks == block) for rows in found)
    return [([cells[own] for cells in rows.columns], rows.role_cells[own]) for rows, own in chosen]


def _joined(encoder: Encoder, schema: Schema, bins: Bins, shares: list[Any]) -> tuple[Any, ...]:
    """A block's columns, target, weights, and the clusters of rows that are drawn together."""
    columns, cells = zip(*chain.from_iterable(shares), strict=True)
    whole = joined_columns([columns])
    data = encoder.training_data(schema, whole, bins.table, cells, worker_runner(1))
    return whole, data.target, data.weights, clusters(data)


def _grow(bins: Bins, block: tuple[Any, ...], settings: dict[str, Any]) -> bytes:
    columns, (target, weights, row_clusters) = block[0], map(aligned, block[1:])
    settings = settings | {"n_draws": min(settings["n_draws"], len(target))}
    return _core.grow_forest_part(
        _core.Sample(bins.table(columns), target, weights), row_clusters, settings, worker_runner(1)
    )


@dataclass(frozen=True, eq=False)
class DistributedForest:
    data: TrainingData
    frame: DaskFrame
    encoder: Encoder
    bins: Bins
    #: Futures of the partitions' rows.
    partitions: list[Any]
    row_blocks: AnyArray

    @classmethod
    def of(cls, rows: Rows, frame: DaskFrame, bins: Bins, totals: ColumnTotals) -> Self:
        n_rows, classes = totals.n_rows, rows.encoder.no_rows.classes
        n_scores = 1 if classes is None else len(classes)
        _core.ensure_memory(n_rows * (48.0 + 24 * n_scores), f"Predicting {n_rows:,} rows out of bag")
        partitions = frame.started(
            *rows.task(partial(_assign_blocks, rows.encoder, bins, bins.n_blocks(n_rows)))
        )
        blocks = np.concatenate(
            list(chain.from_iterable(frame.client.gather(frame.map(_blocks, partitions))))
        )
        return cls(ResponseData.of(rows, totals.schema), frame, rows.encoder, bins, partitions, blocks)

    def grow(self, settings: dict[str, Any]) -> Grown:
        sizes, n_trees = np.bincount(self.row_blocks), settings["n_trees"]
        used = np.flatnonzero(sizes)[:n_trees]
        tree_blocks = used[np.arange(n_trees) * len(used) // n_trees]
        settings = settings | {"n_draws": min(settings["n_draws"], int(sizes.max()))}
        runs = self._grown_runs(tree_blocks, settings)
        ensemble, measured = _core.merge_forest_parts(self.data.sample(), settings, runs)
        return Grown(ensemble, measured, (self.row_blocks, tree_blocks))

    def _grown_runs(
        self, tree_blocks: AnyArray, settings: dict[str, Any]
    ) -> Iterator[tuple[bytes, RowArray]]:
        frame, n_trees = self.frame, len(tree_blocks)
        blocks = {
            block: frame.submit(
                _joined,
                self.encoder,
                self.data.schema,
                self.bins,
                frame.map(_share, self.partitions, block=block),
            )
            for block in np.unique(tree_blocks).tolist()
        }
        n_tasks = math.ceil(max(sum(frame.client.nthreads().values()), 1) / len(blocks))
        firsts = np.searchsorted(tree_blocks, list(blocks)).tolist()
        bounds: FloatArray = np.linspace(firsts, [*firsts[1:], n_trees], n_tasks + 1)
        spans = list(pairwise(np.unique(bounds.astype(np.intp)).tolist()))
        grown = [
            frame.submit(
                _grow,
                self.bins,
                blocks[tree_blocks[first]],
                settings | {"first_tree": first, "n_trees": end - first},
            )
            for first, end in spans
        ]
        for (first, _), packed in zip(spans, frame.in_turn(grown), strict=True):
            yield packed, np.flatnonzero(self.row_blocks == tree_blocks[first]).astype(np.uint32)
