"""The fold of every row of a source, as marks for a pass."""

from functools import partial
from typing import Any

import numpy as np

from glassfit.arrays import RowArray
from glassfit.data import vectors
from glassfit.data.folds import deal_folds, given_splits
from glassfit.large.rows import Roles, Rows
from glassfit.large.source import Part

#: Up to this many rows are dealt into folds all at once, as in memory, at 20 bytes a row.
MOST_DEALT_ROWS = 20_000_000


def dealt_folds(rows: Rows, n_folds: int, seed: int) -> RowArray:
    roles, source = rows.encoder.roles, rows.source
    if roles.weight is None:
        return deal_folds(source.n_rows, n_folds, seed, None)
    counts = np.concatenate([np.zeros(0, bool), *source.each(partial(_counts, roles), [roles.weight])])
    fold_of = np.zeros(len(counts), np.uint32)
    fold_of[counts] = deal_folds(int(counts.sum()), n_folds, seed, None)
    return fold_of


def _counts(roles: Roles, part: Part) -> Any:
    return vectors.non_negative_numbers(part.columns[str(roles.weight)], "sample_weight") > 0


def given_folds(cv: Any, n_rows: int) -> RowArray:
    splits, fold_of = given_splits(cv, np.zeros(n_rows), None), np.zeros(n_rows, np.uint32)
    sides = [*splits, [test for _, test in splits]]
    if not all((np.bincount(np.concatenate(rows), minlength=n_rows) == 1).all() for rows in sides):
        raise ValueError(
            "fit_large needs a cv whose folds test each row once and train on all others: a number of "
            "folds, or KFold, say."
        )
    for fold, (_, test) in enumerate(splits):
        fold_of[test] = fold
    return fold_of
