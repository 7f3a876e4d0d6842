"""The splits of a validation."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneGroupOut,
    LeavePGroupsOut,
    StratifiedGroupKFold,
)

from glassfit.arrays import FloatArray, IntArray, RowArray
from glassfit.data.sizes import ensure_cells

#: The positions of the training rows and of the test rows.
Split: TypeAlias = tuple[RowArray, RowArray]
_NEED_GROUPS = (GroupKFold, GroupShuffleSplit, LeaveOneGroupOut, LeavePGroupsOut, StratifiedGroupKFold)


def shuffled_folds(n_rows: int, n_folds: int, seed: int, strata: FloatArray | None) -> list[Split]:
    n_folds = min(n_folds, n_rows)
    if n_folds < 2:
        return []
    _ensure_splits(n_folds, n_rows)
    fold_of, rows = deal_folds(n_rows, n_folds, seed, strata), np.arange(n_rows, dtype=np.uint32)
    return [(rows[~held_out], rows[held_out]) for held_out in (fold_of == fold for fold in range(n_folds))]


def deal_folds(n_rows: int, n_folds: int, seed: int, strata: FloatArray | None) -> RowArray:
    """Deals the shuffled rows out class by class, which works however rare a class is."""
    order = np.random.default_rng(seed).permutation(n_rows)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    fold_of = np.empty(n_rows, dtype=np.uint32)
    fold_of[order] = np.arange(n_rows, dtype=np.uint32) % n_folds
    return fold_of


def given_splits(cv: Any, target: FloatArray, kept: IntArray | None) -> list[Split]:
    """A splitter's or a list's splits of the user's rows, renumbered to the `kept` ones."""
    n_rows = len(target)
    renumbered = np.arange(n_rows)
    if kept is not None:
        renumbered[:] = -1
        renumbered[kept] = np.arange(len(kept))
    splits = []
    for pair in _splits_of(cv, target) if hasattr(cv, "split") else cv:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(
                "Each split in cv must be a pair: the training positions and the test positions."
            )
        train, test = (renumbered[_positions(side, n_rows)] for side in pair)
        train, test = train[train >= 0], test[test >= 0]
        if len(train) and len(test):
            splits.append((train.astype(np.uint32), test.astype(np.uint32)))
    if not splits:
        raise ValueError(
            "cv gave no split with both training and test rows. If it is a generator, make it a list."
        )
    return splits


def _splits_of(splitter: Any, target: FloatArray) -> Iterator[Any]:
    if isinstance(splitter, _NEED_GROUPS):
        raise ValueError(
            f"cv is a {type(splitter).__name__}, but a fit has no groups to give it. Pass "
            "cv=list(splitter.split(X, y, groups)), or use gf.cross_validate or gf.tune with groups."
        )
    rows = np.empty((len(target), 1))
    if hasattr(splitter, "get_n_splits"):
        _ensure_splits(splitter.get_n_splits(rows, target), len(target))
    yield from splitter.split(rows, target)


def _ensure_splits(n_splits: int, n_rows: int) -> None:
    ensure_cells((n_splits, n_rows), "listing the rows of each split in cv", bytes_each=4)


def _positions(side: Any, n_rows: int) -> IntArray:
    rows = np.asarray(side)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    if rows.ndim != 1 or (
        rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows)
    ):
        raise ValueError(f"The splits in cv must hold row positions from 0 to {n_rows - 1}.")
    return rows.astype(np.intp)
