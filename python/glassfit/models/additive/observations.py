"""How the rows of an additive fit count: as evidence, in each split, and in the variance of the bands."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from glassfit.arrays import FloatArray, RowArray
from glassfit.base.covariance import critical_value
from glassfit.data.folds import Split, splits_of_folds
from glassfit.data.observations import observation_weights, written_out_size
from glassfit.data.repeats import ranks
from glassfit.data.sizes import ensure_cells
from glassfit.data.training import TrainingData
from glassfit.metrics.intervals import effective_size

BAND_LEVEL = 0.95
#: Independent rows are pooled into this many clusters, which estimate a variance nearly as well.
_MOST_CLUSTERS = 200
_FEWEST_TIME_BLOCKS = 10


@dataclass(frozen=True, eq=False)
class Observations:
    #: Scaled to add up to the effective number of observations (Kish's), since they weigh evidence.
    weights: FloatArray
    #: For each split, each row's weight in training and in validation.
    splits: list[tuple[FloatArray, FloatArray]]
    #: Sets of rows whose errors are independent. None for a table of counts, whose rows are no such sets.
    clusters: RowArray | None
    #: The standard errors that a band reaches either way.
    critical_value: float

    @classmethod
    def of(cls, data: TrainingData, cv: Any) -> Self:
        weights, folds = data.response.row_weights, data.fold_maker
        if (size := written_out_size(data)) is None:
            totals = observation_weights(data)
            weights = weights / totals.sum() * effective_size(totals, are_frequencies=False)
        else:
            weights = weights * (size / data.total_weight)
        if (trials := data.response.trials) is not None:
            weights = weights * trials / data.response.mean_trials

        is_shuffled = isinstance(cv, int | np.integer) and folds.response.time is None
        if is_shuffled and (shares := folds.held_out_shares(cv)) is not None:
            splits = [(weights - weights * share, weights * share) for share in shares]
        else:
            splits = _weighted(weights, splits_of_folds(*folds.assign(cv)) if is_shuffled else data.folds(cv))
        clusters = _clusters(data) if size is None or folds.counts is None else None
        degrees = np.inf if clusters is None else max(int(clusters.max()), 1)
        return cls(weights, splits, clusters, float(critical_value(BAND_LEVEL, degrees)))


def _weighted(weights: FloatArray, splits: list[Split]) -> list[tuple[FloatArray, FloatArray]]:
    n_rows = len(weights)
    ensure_cells((len(splits), n_rows), "weighing the rows in each split of cv", bytes_each=24)
    return [
        (weights * np.bincount(train, minlength=n_rows), weights * np.bincount(test, minlength=n_rows))
        for train, test in splits
    ]


def _clusters(data: TrainingData) -> RowArray:
    """Whole groups; without groups, runs of periods; and otherwise rows with their copies."""
    response = data.fold_maker.response
    if response.time is None or response.groups is not None:
        return data.fold_maker.assign(_MOST_CLUSTERS)[0].astype(np.uint32)
    periods = ranks(response.time)
    n_periods = int(periods.max()) + 1
    n_blocks = min(max(round(n_periods**0.5), _FEWEST_TIME_BLOCKS), n_periods, _MOST_CLUSTERS)
    return (periods * n_blocks // n_periods).astype(np.uint32)
