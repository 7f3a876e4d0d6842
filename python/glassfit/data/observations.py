"""How many independent observations the rows of a fit amount to."""

from dataclasses import replace

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.data.training import TrainingData


def written_out_size(data: TrainingData) -> float | None:
    """For a table of counts, the number of rows that it stands for; None for any other table."""
    if data.weights is None:
        return None
    folds = data.fold_maker
    if data.response.groups is not None or data.response.time is not None:
        folds = replace(folds, response=replace(folds.response, groups=None, time=None))
    if folds.counts is None or folds.held_out_shares(2) is None:
        return None
    return data.total_weight if data.response.has_frequency_weights else float(folds.counts.sum())


def observation_weights(data: TrainingData) -> FloatArray:
    """The weight of each distinct observation, which is that of all the copies of its row."""
    return np.bincount(data.fold_maker.copies, data.weights).astype(np.float64)
