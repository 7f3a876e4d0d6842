"""Which rows each bag trains on, and which judge it."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data.sizes import dense_cells, ensure_cells
from glassfit.data.training import TrainingData

#: Each row's weight in training, and among the held-out rows if the bag is judged.
Bag: TypeAlias = tuple[FloatArray, FloatArray | None]

N_BAGS = 8
#: Fewer folds than this leave out too many rows to serve as the bags.
_FEWEST_BAGS = 5


def as_counts(data: TrainingData) -> TrainingData:
    """Fractional weights rescaled to the number of rows that they are worth (Kish's), as evidence."""
    if data.weights is None or data.has_whole_weights:
        return data
    weights = data.weights / data.weights.max()
    return replace(
        data, response=replace(data.response, weights=weights * weights.sum() / (weights @ weights))
    )


def deal(data: TrainingData, cv: Any) -> tuple[list[Bag], int]:
    """The bags, and how many of the last are averaged into the model.

    The user's own splits only judge, since they may never train on some rows, such as the latest.
    """
    if isinstance(cv, int | np.integer) and cv >= _FEWEST_BAGS:
        bags = _folds(data, cv)
        return bags, len(bags)
    averaged: list[Bag] = [(train, None) for train, _ in _folds(data, N_BAGS)]
    return _folds(data, cv) + averaged, len(averaged)


def _is_table_of_counts(data: TrainingData) -> bool:
    """Whole weights on classes, where most rows share their cells with a row of another class.

    In any other table a row's copies stay together, or a bag would be judged by the rows that it learnt.
    """
    weights = data.weights
    if data.classes is None or weights is None or not (data.has_whole_weights and weights.max() > 1):
        return False
    cells = pd.DataFrame(dense_cells(data.table, range(data.table.n_columns), "comparing the rows of X"))
    return bool(
        cells.duplicated(keep=False).mean() > 0.5 and not cells.assign(y=data.target).duplicated().any()
    )


def _folds(data: TrainingData, cv: Any) -> list[Bag]:
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    splits = data.folds(cv)
    ensure_cells((len(splits), data.n_rows), "weighing the rows in each split of cv", bytes_each=24)
    if isinstance(cv, int | np.integer) and _is_table_of_counts(data):
        # The copies of a row part company, or a table of counts would hold out whole cells.
        shares = np.full(min(int(cv), int(weights.sum())), 1.0)
        counts = np.random.default_rng(data.seed).multinomial(weights.astype(np.int64), shares / len(shares))
        return [(weights - held_out, held_out) for held_out in np.ascontiguousarray(counts.T, dtype=float)]
    bags: list[Bag] = [
        (
            weights * np.bincount(train, minlength=data.n_rows),
            weights * np.bincount(test, minlength=data.n_rows),
        )
        for train, test in splits
    ]
    return bags or [(weights, None)]
