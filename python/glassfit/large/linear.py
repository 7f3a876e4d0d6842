"""Linear models of rows in batches: one pass for squared error, and one for each step of a likelihood."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from glassfit.arrays import IntArray
from glassfit.data.batches import Batch
from glassfit.data.statistics import SufficientStatistics, SummedData
from glassfit.large.folds import BatchFolds, plan_folds, row_hashes
from glassfit.large.rows import Rows
from glassfit.large.source import Part
from glassfit.models.linear.generalised.problem import LikelihoodBatches
from glassfit.models.linear.inference.robust import TOLERATED_DESIGN_EFFECT

#: Rows are counted in so many buckets, by a hash of their target and so many columns.
_N_BUCKETS, _HASHED_COLUMNS = 64, 4


def summed(rows: Rows, cv: Any, weight_type: str) -> tuple[SummedData, bool]:
    """With whether the errors of a fit may have to be robust, which only the rows themselves can settle.

    They may if the weights are uneven, or if the table seems to be entered several times over.
    `cv` is None where the fit needs no folds.
    """
    folds, marks = plan_folds(rows, cv)
    statistics, weight_length, counts = reduce(
        lambda a, b: (a[0].merge(b[0], rows.runner), np.hypot(a[1], b[1]), a[2] + b[2]),
        rows.each(partial(_sums, folds), marks),
    )
    totals, splits = statistics.totals, folds.splits_among(sorted(statistics.scatters))
    data = SummedData(**vars(rows.batch_data(totals)), statistics=statistics, splits=splits)
    is_uneven = (weight_length / totals.total_weight) ** 2 * totals.n_rows > TOLERATED_DESIGN_EFFECT
    is_repeated = np.gcd.reduce(counts) > 1
    return data, (is_uneven and weight_type == "auto") or (is_repeated and weight_type != "frequency")


def _sums(folds: BatchFolds, batch: Batch, part: Part) -> tuple[SufficientStatistics, float, IntArray]:
    """With the root of the sum of squared weights, and the rows in each bucket."""
    weights, buckets = batch.response.weights, row_hashes(batch, 0, _HASHED_COLUMNS) % _N_BUCKETS
    length = np.sqrt(batch.table.n_rows) if weights is None else np.hypot.reduce(weights)
    return (
        SufficientStatistics.of(batch, folds.parts_of(batch, part)),
        length,
        np.bincount(buckets.astype(np.intp), minlength=_N_BUCKETS),
    )


def in_passes(rows: Rows, data: SummedData) -> LikelihoodBatches:
    """For a fit by maximum likelihood, which reads the batches again at every step."""
    if data.response.trials is not None:
        data = replace(
            data, statistics=reduce(lambda a, b: a.merge(b, rows.runner), rows.each(_sums_of_shares))
        )
    return LikelihoodBatches(**vars(data), each=lambda task: rows.each(partial(_run, task)))


def _sums_of_shares(batch: Batch, part: Part) -> SufficientStatistics:
    return SufficientStatistics.of(replace(batch, response=batch.response.per_trial()))


def _run(task: Callable[[Batch], bytes], batch: Batch, part: Part) -> bytes:
    return task(batch)
