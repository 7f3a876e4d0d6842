"""Evaluates a likelihood and its derivatives batch by batch, at the core's request."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.base.families import Family
from glassfit.data.batches import Batch
from glassfit.data.design import Design
from glassfit.data.schema import Schema
from glassfit.data.statistics import SummedData, rows_of_part


@dataclass(frozen=True, eq=False, kw_only=True)
class LikelihoodBatches(SummedData):
    """With trials, its `statistics` are of the proportions of successes, weighted by the trials."""

    #: Runs a picklable task on every batch.
    each: Callable[[Callable[[Any], bytes]], Iterator[bytes]]
    #: Gives the parts of a batch's rows, as `statistics` were summed. None without folds.
    parts_of: Callable[[Any], AnyArray | None] | None = None

    def evaluator(self, design: Design, family: Family) -> Callable[[bytes], Iterator[bytes]]:
        task = partial(_answer, design, self.schema, family, self.parts_of, sorted(self.statistics.scatters))
        return lambda question: self.each(partial(task, question))


def _answer(
    design: Design,
    schema: Schema,
    family: Family,
    parts_of: Callable[[Any], AnyArray | None] | None,
    numbers: list[int],
    question: bytes,
    batch: Batch,
) -> bytes:
    shares = family.read(batch.response)
    sample = _core.Sample(design.view(batch.table, schema, batch.runner), shares.target, shares.weights)
    rows = sample, shares.score_offsets, batch.response.trials
    parts = None if parts_of is None else parts_of(batch)
    listed = [] if parts is None else [rows_of_part(parts, number, shares.weights) for number in numbers]
    return _core.answer_generalised(rows, listed, question, batch.runner)
