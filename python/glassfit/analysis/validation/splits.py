"""Splits that respect time and groups."""

import math
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from glassfit.arrays import FloatArray, IntArray
from glassfit.data.folds import Split, given_splits, shuffled_folds
from glassfit.data.sizes import ensure_cells
from glassfit.data.times import ranks
from glassfit.rules import CV, one_of, real

OUTER_CV = CV | real(0, 1, ends="()") | one_of("loo")
#: As it is worked with, and as it is given to the user.
_BYTES_A_POSITION = 4 + 8


def make_splits(
    cv: Any,
    target: FloatArray,
    *,
    stratified: bool,
    periods: IntArray | None,
    groups: IntArray | None,
    seed: int,
) -> list[Split]:
    """`cv` is a number of folds, a share to hold out, ``"loo"``, a splitter or a list of splits.

    With `periods`, no split trains on the period that it tests or a later one. With `groups`, no
    group is on both sides of a split. A table too small for any split gives none.
    """
    OUTER_CV.check("cv", cv)
    n_rows = len(target)
    periods, groups = (None if codes is None else ranks(codes) for codes in (periods, groups))
    if not isinstance(cv, int | float | np.number | str):
        return _checked(_given(cv, target, periods, groups), periods, groups)
    units = groups if periods is None else periods
    n_units = n_rows if units is None else int(units.max()) + 1
    most = n_units if isinstance(cv, str) else min(math.ceil(cv), n_units)
    ensure_cells((most, n_rows), "Listing the rows of each fold", _BYTES_A_POSITION)
    strata = target if stratified else None
    if periods is not None:
        forward = _forward(cv, periods)
        return forward if groups is None else _across_groups(forward, groups, seed)
    if isinstance(cv, float | np.floating):
        if groups is None:
            return _hold_out(float(cv), np.arange(n_rows), strata, seed)
        return _hold_out(float(cv), groups, None, seed)
    if groups is None:
        return shuffled_folds(n_rows, most, seed, strata)
    return _by_group(most, groups, strata, seed)


def _split(train: Any, test: Any) -> Split:
    return np.flatnonzero(train).astype(np.uint32), np.flatnonzero(test).astype(np.uint32)


def _hold_out(share: float, units: IntArray, strata: FloatArray | None, seed: int) -> list[Split]:
    """Takes units at even steps through their shuffled order, class by class."""
    order = np.random.default_rng(seed).permutation(units.max() + 1)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    if len(order) < 2:
        return []
    n_held = int(np.clip(round(share * len(order)), 1, len(order) - 1))
    held = np.isin(units, order[((np.arange(n_held) + 0.5) * len(order) / n_held).astype(int)])
    return [_split(~held, held)]


def _by_group(n_folds: int, groups: IntArray, strata: FloatArray | None, seed: int) -> list[Split]:
    if n_folds < 2:
        return []
    can_stratify = strata is not None and np.unique(strata, return_counts=True)[1].min() >= n_folds
    splitter = (StratifiedGroupKFold if can_stratify else GroupKFold)(
        n_folds, shuffle=True, random_state=seed % 2**32
    )
    pairs = splitter.split(groups, strata, groups)
    return [(train.astype(np.uint32), test.astype(np.uint32)) for train, test in pairs if len(test)]


def _forward(cv: Any, periods: IntArray) -> list[Split]:
    """Equal runs of periods are tested in turn, each after training on all that came before."""
    n_periods = int(periods.max()) + 1
    if n_periods < 2:
        return []
    if isinstance(cv, float | np.floating):
        n_folds, run = 1, int(np.clip(round(cv * n_periods), 1, n_periods - 1))
    else:
        n_folds = n_periods // 2 if isinstance(cv, str) else min(int(cv), n_periods - 1)
        run = 1 if isinstance(cv, str) else n_periods // (n_folds + 1)
    starts = range(n_periods - n_folds * run, n_periods, run)
    return [_split(periods < start, (periods >= start) & (periods < start + run)) for start in starts]


def _across_groups(forward: list[Split], groups: IntArray, seed: int) -> list[Split]:
    """Each split in time tests a share of the groups, in rotation, and trains on the others."""
    n_shares = min(max(len(forward), 2), int(groups.max()) + 1)
    share = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % n_shares
    splits = [
        (train[share[train] != turn % n_shares], test[share[test] == turn % n_shares])
        for turn, (train, test) in enumerate(forward)
    ]
    return [(train, test) for train, test in splits if len(train) and len(test)]


def _given(cv: Any, target: FloatArray, periods: IntArray | None, groups: IntArray | None) -> list[Split]:
    if not hasattr(cv, "split"):
        return given_splits(cv, target, None)
    if periods is not None:
        # The splitter divides the periods in order, whatever the order of the rows.
        of_periods = given_splits(cv, np.zeros(periods.max() + 1), None)
        return [_split(np.isin(periods, train), np.isin(periods, test)) for train, test in of_periods]
    return given_splits(cv if groups is None else list(cv.split(groups, target, groups)), target, None)


def _checked(splits: list[Split], periods: IntArray | None, groups: IntArray | None) -> list[Split]:
    remedy = "Give cv as a number of folds, or use a splitter that prevents it."
    for number, (train, test) in enumerate(splits, start=1):
        if periods is not None and periods[train].max() >= periods[test].min():
            raise ValueError(
                f"Split {number} of cv trains on a time that is not before its test rows. {remedy}"
            )
        if groups is not None and np.isin(groups[test], groups[train]).any():
            raise ValueError(f"Split {number} of cv has a group on both sides. {remedy}")
    return splits
