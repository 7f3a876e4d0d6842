"""Boosting on a Dask cluster. Binned rows stay with the workers, which answer with histograms."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress, count, zip_longest
from operator import itemgetter
from typing import Any, Self, TypeAlias

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, RowArray
from glassfit.base.loss_regressor import LossRegressor
from glassfit.data.batches import BatchData, ColumnTotals
from glassfit.large.bins import Bins, aligned
from glassfit.large.cluster import DaskFrame, worker_runner
from glassfit.large.folds import BatchFolds, plan_folds
from glassfit.large.rows import Rows, SourceBatch
from glassfit.messages import ParameterError, setting
from glassfit.models.boosting.base import GradientBoosting
from glassfit.models.boosting.rows import Reading, enough_folds

#: The sums for each request; None if the worker lacks trees that the request assumes.
Answers: TypeAlias = list[FloatArray | None]

#: The client adds up no more answers than this; workers add up the rest first.
_ANSWERS_AT_ONCE = 8
#: Each partition summarises its target for the client by the means of this many quantile groups.
_TARGET_GROUPS = 256
_TOO_MANY_ROWS = "is not for boosting more rows than one worker holds. Fit from files instead."


@dataclass(frozen=True, eq=False)
class BinnedPartition:
    columns: list[AnyArray]
    target: FloatArray
    weights: FloatArray | None
    fold_of: RowArray
    number: int
    #: Values of the target over their weights, from `_sketch`.
    sketch: FloatArray

    @classmethod
    def of(
        cls,
        bins: Bins,
        folds: BatchFolds,
        weight_unit: float | None,
        batch: SourceBatch,
    ) -> Self:
        """`weight_unit` is the weight that becomes 1; None if all do."""
        response, parts = batch.response, folds.parts_of(batch)
        weights = np.ones(len(response)) if weight_unit is None else response.row_weights / weight_unit
        fold_of = np.zeros(len(response), np.uint32) if parts is None else parts.astype(np.uint32)
        sketch = _sketch(response.target, weights, has_classes=response.classes is not None)
        return cls(
            bins.code(batch),
            response.target,
            None if weight_unit is None else weights,
            fold_of,
            batch.part.number,
            sketch,
        )


def _sketch(target: FloatArray, weights: FloatArray, *, has_classes: bool) -> FloatArray:
    """A weighted summary of the target. It keeps class totals, or the mean, range and rough quantiles."""
    order = np.argsort(target)
    y, weights = target[order], weights[order]
    if has_classes:
        starts = np.unique(y, return_index=True)[1]
    else:
        starts = np.unique([0, *np.linspace(min(1, len(y) - 1), len(y) - 1, _TARGET_GROUPS).astype(np.intp)])
    totals, lowest = np.add.reduceat(weights, starts), np.repeat(y[starts], np.diff([*starts, len(y)]))
    return np.stack([y[starts] + np.add.reduceat(weights * (y - lowest), starts) / totals, totals])


class WorkerPartitions:
    """One worker's partitions. Their scores are a cache, which the client restores if it is lost."""

    def __init__(self, bins: Bins, partitions: Sequence[list[BinnedPartition]]) -> None:
        self._bins, self._partitions = bins, list(chain.from_iterable(partitions))
        self._in_core: _core.BoostingWorkers | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return WorkerPartitions, (self._bins, [self._partitions])

    def __sizeof__(self) -> int:
        """Dask moves and spills by this."""
        return sum(cells.nbytes for each in self._partitions for cells in (*each.columns, each.target))

    def outline(self) -> list[tuple[int, FloatArray, AnyArray]]:
        """By partition: its number, its sketch of the target, and its folds' sizes."""
        return [(each.number, each.sketch, np.bincount(each.fold_of)) for each in self._partitions]

    def answer(self, requests: list[bytes], reading: Reading) -> Answers:
        with self._lock:
            if self._in_core is None:
                self._in_core = _core.BoostingWorkers(
                    [self._for_core(each, reading) for each in self._partitions]
                )
            return [self._in_core.answer(request, worker_runner()) for request in requests]

    def _for_core(self, rows: BinnedPartition, reading: Reading) -> tuple[_core.Sample, RowArray, int]:
        sample = reading.sample(self._bins.table(rows.columns), aligned(rows.target), aligned(rows.weights))
        return sample, aligned(rows.fold_of), rows.number


def _totals(by_worker: list[Answers]) -> Answers:
    by_request = ([sums for sums in each if sums is not None] for each in zip(*by_worker, strict=True))
    return [sum(found[1:], found[0]) if len(found) == len(by_worker) else None for found in by_request]


@dataclass(eq=False)
class DistributedRows:
    """The `BoostedRows` of a cluster."""

    data: BatchData
    frame: DaskFrame
    bins: Bins
    #: Futures of `WorkerPartitions`.
    workers: list[Any]
    sketch: FloatArray
    fold_sizes: list[int]
    n_folds: int = 0
    _trips: Iterator[int] = field(default_factory=count)

    @classmethod
    def of(
        cls, model: GradientBoosting, rows: Rows, frame: DaskFrame, bins: Bins, totals: ColumnTotals
    ) -> Self:
        for role in rows.encoder.roles.named.keys() - {"sample_weight", "groups"}:
            raise ParameterError(role, _TOO_MANY_ROWS)
        if isinstance(model, LossRegressor) and model._family.needs_shape and model.theta is None:
            raise ParameterError("loss", f"{model.loss!r} needs {setting('theta')} to boost on a cluster.")
        data = rows.batch_data(totals)
        folds, marks = plan_folds(
            rows, model.cv if model._wants_folds else None, totals.schema, divides_rows=False
        )
        if not folds.is_partition:
            raise ParameterError(
                "cv", "must test each row once and train on all others, to boost on a cluster."
            )
        unit = totals.total_weight / data.total_weight if data.is_weighted else None
        task, names = rows.task(partial(BinnedPartition.of, bins, folds, unit))
        workers = [frame.submit(WorkerPartitions, bins, own) for own in frame.by_worker(task, names, marks)]
        outlines = frame.client.gather(frame.map(WorkerPartitions.outline, workers))
        _, sketches, sizes = zip(*sorted(chain.from_iterable(outlines), key=itemgetter(0)), strict=True)
        fold_sizes = [int(sum(own)) for own in zip_longest(*sizes, fillvalue=0)]
        return cls(data, frame, bins, list(compress(workers, outlines)), np.hstack(sketches), fold_sizes)

    def choose_folds(self, cv: Any) -> int:
        self.n_folds = enough_folds(cv, self.fold_sizes) if np.count_nonzero(self.fold_sizes) > 1 else 0
        return self.n_folds

    def boost(self, reading: Reading, settings: dict[str, Any]) -> dict[str, Any]:
        # The core reads only the bins' thresholds from this table.
        sketch = reading.sample(self.bins.table(self.bins.blank(self.sketch.shape[1])), *self.sketch)
        return _core.fit_boosting_distributed(sketch, self.n_folds, settings, partial(self._ask, reading))

    def _ask(self, reading: Reading, requests: list[bytes]) -> Answers:
        """Sends one task to each worker, so that Dask has no reason to move rows between workers."""
        answers = self.frame.map(
            partial(WorkerPartitions.answer, requests=requests, reading=reading), self.workers
        )
        while len(answers) > _ANSWERS_AT_ONCE:
            groups = [answers[at : at + _ANSWERS_AT_ONCE] for at in range(0, len(answers), _ANSWERS_AT_ONCE)]
            answers = self.frame.map(_totals, groups)
        self.frame.report(next(self._trips), 0)
        return _totals(self.frame.client.gather(answers))
