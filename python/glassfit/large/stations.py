"""Boosting on a Dask cluster. Binned rows stay with the workers, which answer with histograms."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress, count, zip_longest
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, RowArray
from glassfit.data.batches import Batch, StandIns
from glassfit.data.folds import deal_folds
from glassfit.large.bins import Bins, Coded
from glassfit.large.cluster import DaskFrame, worker_runner
from glassfit.large.folds import given_folds
from glassfit.large.one_worker import OnOneWorker
from glassfit.large.rows import Rows
from glassfit.large.source import Part
from glassfit.models.boosting.rows import Reading, enough_folds

#: Sums for each question; None where rows lack the trees that it takes as known.
Answers: TypeAlias = list[FloatArray | None]

#: The client adds up no more answers than this; workers add up the rest first.
_ANSWERS_AT_ONCE = 8
#: A partition's target is known to the client by the means of this many quantile groups.
_TARGET_GROUPS = 256


@dataclass(frozen=True, eq=False)
class Holding:
    """One partition's rows."""

    coded: Coded
    fold_of: RowArray
    number: int


def _holding(bins: Bins, n_folds: int, seed: int, has_classes: bool, batch: Batch, part: Part) -> Holding:
    fold_of, n_rows = part.marks, len(batch.target)
    if fold_of is None:
        dealt = deal_folds(n_rows, n_folds, seed + part.number, batch.target if has_classes else None)
        fold_of = ((dealt + part.number) % n_folds).astype(np.uint32)
    return Holding(bins.code(batch, part), fold_of, part.number)


class Crew:
    """One worker's partitions. Their scores are a cache, which the client restores if it is lost."""

    def __init__(self, bins: Bins, partitions: Sequence[list[Holding]]) -> None:
        self._bins, self._holdings = bins, [holding for found in partitions for holding in found]
        self._stations: _core.BoostingWorkers | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Crew, (self._bins, [self._holdings])

    def __sizeof__(self) -> int:
        """Dask moves and spills by this."""
        return sum(cells.nbytes for h in self._holdings for cells in (*h.coded.columns, h.coded.target))

    def outline(self, has_classes: bool) -> list[tuple[int, FloatArray, AnyArray]]:
        """By partition: its number, stand-ins for its target over their weights, and its folds' sizes."""
        return [(h.number, _stand_ins(h.coded, has_classes), np.bincount(h.fold_of)) for h in self._holdings]

    def answer(self, questions: list[bytes], reading: Reading) -> Answers:
        with self._lock:
            if self._stations is None:
                parts = [(self._sample(h.coded, reading), h.fold_of, h.number) for h in self._holdings]
                self._stations = _core.BoostingWorkers(parts)
            return [self._stations.answer(question, worker_runner()) for question in questions]

    def _sample(self, coded: Coded, reading: Reading) -> _core.Sample:
        return reading.sample(self._bins.table(coded.columns), coded.target, coded.weights)


def _stand_ins(coded: Coded, has_classes: bool) -> FloatArray:
    """Classes keep their totals. Numbers keep their mean and their extremes, and nearly their quantiles."""
    order = np.argsort(coded.target)
    y, weights = coded.target[order], np.ones(len(order)) if coded.weights is None else coded.weights[order]
    if has_classes:
        starts = np.unique(y, return_index=True)[1]
    else:
        starts = np.unique([0, *np.linspace(min(1, len(y) - 1), len(y) - 1, _TARGET_GROUPS).astype(np.intp)])
    totals, lowest = np.add.reduceat(weights, starts), np.repeat(y[starts], np.diff([*starts, len(y)]))
    return np.stack([y[starts] + np.add.reduceat(weights * (y - lowest), starts) / totals, totals])


def _totals(by_crew: list[Answers]) -> Answers:
    by_question = ([sums for sums in each if sums is not None] for each in zip(*by_crew, strict=True))
    return [sum(found[1:], found[0]) if len(found) == len(by_crew) else None for found in by_question]


@dataclass(eq=False)
class AtStations:
    """The `BoostedRows` of a cluster."""

    frame: DaskFrame
    crews: list[Any]
    data: StandIns
    fold_sizes: list[int]
    n_folds: int = 0
    _trips: Iterator[int] = field(default_factory=count)

    def choose_folds(self, cv: Any) -> int:
        self.n_folds = enough_folds(cv, self.fold_sizes) if np.count_nonzero(self.fold_sizes) > 1 else 0
        return self.n_folds

    def boost(self, reading: Reading, settings: dict[str, Any]) -> dict[str, Any]:
        stand_ins = reading.sample(self.data.table, self.data.target, self.data.weights)
        return _core.fit_boosting_distributed(stand_ins, self.n_folds, settings, partial(self._ask, reading))

    def _ask(self, reading: Reading, questions: list[bytes]) -> Answers:
        """With one task for each worker, Dask has no reason to move any, and their rows with them."""
        answers = self.frame.map(partial(Crew.answer, questions=questions, reading=reading), self.crews)
        while len(answers) > _ANSWERS_AT_ONCE:
            groups = [answers[at : at + _ANSWERS_AT_ONCE] for at in range(0, len(answers), _ANSWERS_AT_ONCE)]
            answers = self.frame.map(_totals, groups)
        self.frame.report(next(self._trips), 0)
        return _totals(self.frame.client.gather(answers))


def at_stations(
    rows: Rows, frame: DaskFrame, max_bins: int, cv: Any, seed: int, runner: _core.Runner
) -> AtStations | OnOneWorker:
    """`cv` is None where the fit needs no folds."""
    (bins, census), has_classes = Bins.place(rows, max_bins), rows.has_classes
    is_dealt = cv is None or isinstance(cv, int | np.integer)

    def standing_in(targets: Sequence[FloatArray]) -> StandIns:
        target, weights = np.concatenate(targets, axis=1)
        table = bins.table(bins.blank(len(target)))
        data = rows.training_data(census, table, target, weights, None, seed, runner)
        return StandIns(**vars(data), census=census)

    if bins.n_blocks(census.n_rows) == 1:
        block = frame.submit(Coded.joined, frame.started(*rows.task(bins.code)))
        data = standing_in([frame.submit(_stand_ins, block, has_classes).result()])
        return OnOneWorker(frame, block, bins, data if is_dealt else replace(data, kept=rows.kept()))
    n_dealt = min(int(cv or 1), census.n_rows) if is_dealt else 0
    task, names = rows.task(partial(_holding, bins, n_dealt, seed, has_classes))
    marks = None if is_dealt else given_folds(rows, cv)
    crews = [frame.submit(Crew, bins, own) for own in frame.by_worker(task, names, marks)]
    outlines = frame.client.gather(frame.map(Crew.outline, crews, has_classes=has_classes))
    _, targets, sizes = zip(*sorted(chain.from_iterable(outlines), key=itemgetter(0)), strict=True)
    fold_sizes = [int(sum(own)) for own in zip_longest(*sizes, fillvalue=0)]
    return AtStations(frame, list(compress(crews, outlines)), standing_in(targets), fold_sizes)
