"""A forest on a Dask cluster. Each task grows a stretch of the trees on one block of binned rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, RowArray
from glassfit.data.batches import Batch
from glassfit.data.training import TrainingData
from glassfit.large.bins import BYTE_BINS, Bins, Coded
from glassfit.large.cluster import DaskFrame, worker_runner
from glassfit.large.rows import Rows
from glassfit.large.source import Part
from glassfit.models.trees.forests import Grown


def _dealt(bins: Bins, n_blocks: int, seed: int, batch: Batch, part: Part) -> tuple[Coded, RowArray]:
    """At random, so that a block stands for all rows however they are sorted."""
    blocks = np.random.default_rng([seed, part.number]).integers(n_blocks, size=len(batch.target), dtype="u4")
    return bins.code(batch, part), blocks


def _outcomes(found: list[tuple[Coded, RowArray]]) -> list[Coded]:
    return [Coded([blocks], coded.target, coded.weights) for coded, blocks in found]


def _share(found: list[tuple[Coded, RowArray]], block: int) -> list[Coded]:
    return [coded.take(blocks == block) for coded, blocks in found]


def _grow(bins: Bins, block: Coded, settings: dict[str, Any]) -> bytes:
    weights = None if block.weights is None or (block.weights == 1).all() else block.weights
    sample = _core.Sample(bins.table(block.columns), block.target, weights)
    settings = settings | {"n_draws": min(settings["n_draws"], len(block.target))}
    return _core.grow_stretch(sample, settings, worker_runner(1))


@dataclass(frozen=True, eq=False)
class Spread:
    #: The real target and weights, with blank columns.
    data: TrainingData
    frame: DaskFrame
    bins: Bins
    #: Futures of the partitions' rows.
    partitions: list[Any]
    row_blocks: AnyArray

    @classmethod
    def of(cls, rows: Rows, frame: DaskFrame, seed: int, runner: _core.Runner) -> "Spread":
        bins, census = Bins.place(rows, BYTE_BINS)
        n_rows, n_scores = census.n_rows, 1 if rows.encoder.classes is None else len(rows.encoder.classes)
        _core.ensure_memory(n_rows * (48.0 + 24 * n_scores), f"Predicting {n_rows:,} rows out of bag")
        partitions = frame.started(*rows.task(partial(_dealt, bins, bins.n_blocks(n_rows), seed)))
        whole = Coded.joined(frame.client.gather(frame.map(_outcomes, partitions)))
        weights = whole.weights if census.is_weighted else None
        table = _core.Table.dense(n_rows, [np.broadcast_to(0.0, (n_rows, rows.schema.n_columns))])
        data = rows.training_data(census, table, whole.target, weights, rows.kept(), seed, runner)
        return cls(data, frame, bins, partitions, whole.columns[0])

    def grow(self, settings: dict[str, Any]) -> Grown:
        sizes, n_trees = np.bincount(self.row_blocks), settings["n_trees"]
        used = np.flatnonzero(sizes)[:n_trees]
        tree_blocks = used[np.arange(n_trees) * len(used) // n_trees]
        settings = settings | {"n_draws": min(settings["n_draws"], int(sizes.max()))}
        stretches = self._stretches(tree_blocks, settings)
        ensemble, measured = _core.join_stretches(self.data.sample(), settings, stretches)
        return Grown(ensemble, measured, (self.row_blocks, tree_blocks))

    def _stretches(self, tree_blocks: AnyArray, settings: dict[str, Any]) -> Iterator[tuple[bytes, RowArray]]:
        frame, n_trees = self.frame, len(tree_blocks)
        blocks = {
            block: frame.submit(Coded.joined, frame.map(_share, self.partitions, block=block))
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
