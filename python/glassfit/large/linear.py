"""Linear models of rows in batches: one pass for squared error, and one for each step of a likelihood."""

from functools import partial, reduce
from typing import Any

from glassfit.data.batches import Batch
from glassfit.data.statistics import SufficientStatistics, SummedData
from glassfit.large.folds import BatchFolds, plan_folds
from glassfit.large.rows import Rows
from glassfit.large.source import Part


def summed(rows: Rows, cv: Any) -> SummedData:
    """`cv` is None where the fit needs no folds."""
    folds, marks = plan_folds(rows, cv)
    statistics = reduce(lambda a, b: a.merge(b, rows.runner), rows.each(partial(_statistics, folds), marks))
    splits = folds.splits_among(sorted(statistics.scatters))
    return SummedData(**vars(rows.batch_data(statistics.totals)), statistics=statistics, splits=splits)


def _statistics(folds: BatchFolds, batch: Batch, part: Part) -> SufficientStatistics:
    return SufficientStatistics.of(batch, folds.parts_of(batch, part))
