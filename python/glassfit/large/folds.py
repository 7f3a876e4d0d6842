"""The fold of every row of a source, as marks for a pass."""

from functools import partial
from typing import Any

import numpy as np

from glassfit.arrays import FloatArray, RowArray
from glassfit.data.folds import FoldMaker, given_splits
from glassfit.data.response import Response
from glassfit.large.rows import Encoder, Rows
from glassfit.large.source import Part

#: Up to this many rows are dealt into folds all at once, as in memory, at 20 bytes a row.
MOST_DEALT_ROWS = 20_000_000


def dealt_folds(rows: Rows, n_folds: int, seed: int) -> RowArray:
    kept, fold_of = rows.kept(), np.zeros(rows.source.n_rows, np.uint32)
    counted = slice(None) if kept is None else kept
    fold_of[counted] = FoldMaker(Response(_given_target(rows)[counted]), [], seed).assign(n_folds)[0]
    return fold_of


def _given_target(rows: Rows) -> FloatArray:
    """As a splitter sees it in memory, with 0 in the rows of weight 0."""
    target, kept = np.zeros(rows.source.n_rows), rows.kept()
    parts = rows.source.each(
        partial(_target, rows.encoder), rows.encoder.roles.others, np.zeros(len(target), np.uint32)
    )
    target[slice(None) if kept is None else kept] = np.concatenate([np.zeros(0), *parts])
    return target


def _target(encoder: Encoder, part: Part) -> FloatArray:
    y = encoder.roles.counted(part)[0].columns[encoder.roles.target]
    return encoder.target(y) if len(y) else np.zeros(0)


def given_folds(rows: Rows, cv: Any) -> RowArray:
    n_rows = rows.source.n_rows
    target = _given_target(rows) if hasattr(cv, "split") else np.zeros(n_rows)
    splits, fold_of = given_splits(cv, target, None), np.zeros(n_rows, np.uint32)
    sides = [*splits, [test for _, test in splits]]
    if not all((np.bincount(np.concatenate(side), minlength=n_rows) == 1).all() for side in sides):
        raise ValueError(
            "fit_large needs a cv whose folds test each row once and train on all others: a number of "
            "folds, or KFold, say."
        )
    for fold, (_, test) in enumerate(splits):
        fold_of[test] = fold
    return fold_of
