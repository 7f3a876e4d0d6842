"""Assigning rows to folds, for outer folds, inner folds and hold-outs alike."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, filterfalse, islice
from typing import Any, TypeAlias

import numpy as np

from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray
from glassfit.data.repeats import (
    DistinctRows,
    joint_ranks,
    may_number_rows,
    ranks,
    ranks_by_first,
    whole_counts,
)
from glassfit.data.response import Response
from glassfit.data.sizes import ensure_cells
from glassfit.deferred import is_instance
from glassfit.messages import ParameterError, setting

#: The positions of the training rows and of the test rows.
Split: TypeAlias = tuple[RowArray, RowArray]
_NEED_GROUPS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "LeaveOneGroupOut",
    "LeavePGroupsOut",
    "StratifiedGroupKFold",
)
#: A frequency table is expanded to at most about this many rows.
_MOST_EXPANDED_ROWS = 2_000_000
#: With fewer distinct groups than this, identical groups are taken for replicates and not merged.
_FEWEST_MERGED_GROUPS = 5


@dataclass(frozen=True, eq=False)
class FoldMaker:
    """Splits rows by their content and a seed, never by their position.

    No group and no set of copies is on both sides of a split, no split trains on the period that it
    tests or a later one, and classes are spread evenly. `cv` is a number of folds, a share to hold
    out, ``"loo"``, a splitter or a list of splits. A table too small for any split gives none.
    """

    #: Without rows of weight 0.
    response: Response
    #: The predictor columns, such as `repeats.Columns`, which identify copies. It is iterated repeatedly.
    columns: Iterable[AnyArray]
    seed: int
    #: Marks the user's rows of positive weight, unless that is all. Explicit splits index the user's rows.
    is_kept: AnyArray | None = None

    def splits(self, cv: Any) -> list[Split]:
        """Splits of whole rows."""
        if not isinstance(cv, int | float | np.number | str):
            return self._checked(self._given(cv))
        if self.response.time is not None:
            return self._forward(cv, ranks(self.response.time))
        return splits_of_folds(*self.assign(cv))

    def assign(self, cv: Any) -> tuple[IntArray, int]:
        """Each row's fold, whatever its period, and how many of the first folds are tested."""
        return self._assign_units(cv, self.units, self._cells.outcomes)

    @cached_property
    def units(self) -> IntArray:
        """For each row, the number of the independent observation that it is part of, from 0 on."""
        cells = self._cells
        if self.response.groups is not None:
            return ranks_by_first(
                self._merged(ranks(self.response.groups)), cells.codes, self.response.weights
            )
        if self._is_cross_table and (patterns := cells.patterns()).max() > 0:
            # The rows of a covariate pattern stay together, or its other outcomes would mislead the fit.
            return patterns[cells.codes]
        return self.copies

    @cached_property
    def copies(self) -> IntArray:
        """As `units`, but only copies of a row share a number."""
        if len(self._cells) == len(self.response):
            return self._copies_but_for_row_numbers() if self._has_row_numbers else self._cells.codes
        rows, units = self._expanded(None)
        by_row = np.empty_like(units)
        by_row[rows] = units
        return by_row

    def _merged(self, groups: IntArray) -> IntArray:
        """The group codes, with one code for groups that hold copies of the same rows."""
        if self.copies.max() + 1 == len(groups):
            return groups
        sums = (np.bincount(groups, self.copies.astype(np.float64) ** power) for power in (0, 1, 2))
        merged = joint_ranks(np.zeros(groups.max() + 1, np.intp), sums)
        return merged[groups] if merged.max() + 1 >= _FEWEST_MERGED_GROUPS else groups

    @property
    def _has_row_numbers(self) -> bool:
        """Whether the target has ties, and one of the first two columns may be a row number."""
        cells = self._cells
        return cells.outcomes.max() + 1 < len(cells) and any(map(may_number_rows, islice(cells.columns(), 2)))

    def _copies_but_for_row_numbers(self) -> IntArray:
        rows = self._cells
        cells = DistinctRows.of(self.response, lambda: filterfalse(may_number_rows, rows.columns()))
        if len(cells) == len(rows):
            return rows.codes
        are_copies = cells.are_copies(np.bincount(cells.codes))[cells.codes]
        first = np.full(len(cells), len(rows))
        np.minimum.at(first, cells.codes, rows.codes)
        return ranks(np.where(are_copies, first[cells.codes], rows.codes))

    def held_out_shares(self, cv: Any) -> FloatArray | None:
        """For a table of counts, folds × rows: the share of each row's weight that each fold tests.

        The rest of the weight trains. None for any other table, whose folds are those of `splits`.
        """
        if not isinstance(cv, int | float | np.number) or (counts := self.counts) is None:
            return None
        most = max(_MOST_EXPANDED_ROWS, 10 * len(counts))
        counts = np.ceil(counts * min(most / counts.sum(), 1)).astype(np.intp)
        rows, units = self._expanded(counts)
        fold_of, n_folds = self._assign_units(cv, units, self._cells.outcomes[rows])
        if not n_folds:
            return None
        ensure_cells((n_folds + 1, len(counts)), "weighing the rows in each split of cv")
        held_out = np.bincount(fold_of * len(counts) + rows, minlength=n_folds * len(counts))
        shares: FloatArray = held_out.reshape(-1, len(counts))[:n_folds] / counts
        return None if np.isin(shares, (0, 1)).all() else shares

    @cached_property
    def counts(self) -> IntArray | None:
        """How many rows each row stands for, if folds may divide them; else None.

        Weights that are not said to be frequencies count only in a cross table, and by their ratios.
        """
        weights = self.response.weights
        if weights is None or self.response.time is not None or self.response.groups is not None:
            return None
        if self.response.has_frequency_weights:
            return np.ceil(np.minimum(weights, 2**31)).astype(np.intp)
        return whole_counts(weights) if self._is_cross_table else None

    @cached_property
    def _cells(self) -> DistinctRows:
        response = self.response
        roles = (response.exposure, response.offset, response.trials, response.event, response.upper)
        further = [values for values in roles if values is not None]
        return DistinctRows.of(response, lambda: chain(self.columns, further))

    @property
    def _has_classes(self) -> bool:
        return self.response.classes is not None

    @cached_property
    def _is_cross_table(self) -> bool:
        weights = self.response.weights
        return weights is not None and bool(np.ptp(weights)) and self._cells.is_cross_table()

    def _expanded(self, counts: IntArray | None) -> tuple[IntArray, IntArray]:
        """The sorted rows, each repeated by its count, and the independent unit of each entry."""
        cells, weights = self._cells, self.response.weights
        rows = np.argsort(joint_ranks(cells.codes, [] if weights is None else [weights]), stable=True)
        rows = rows if counts is None else np.repeat(rows, counts[rows])
        codes = cells.codes[rows]
        place = np.arange(len(rows)) - np.searchsorted(codes, np.arange(len(cells)))[codes]
        return rows, np.cumsum(place % cells.copies_per_observation(counts)[codes] == 0) - 1

    def _assign_units(self, cv: Any, units: IntArray, outcomes: IntArray) -> tuple[IntArray, int]:
        """Assigns shuffled units to folds in rotation, class by class, so that even rare classes spread."""
        n_units = int(units.max()) + 1
        order = np.random.default_rng([self.seed, self._salt]).permutation(n_units)
        if self._has_classes:
            # A unit with several classes is stratified by its rarest class.
            rarity = np.argsort(np.argsort(np.bincount(outcomes), stable=True))
            strata = np.full(n_units, len(rarity) - 1, np.min_scalar_type(len(rarity)))
            np.minimum.at(strata, units, rarity.astype(strata.dtype)[outcomes])
            order = order[np.argsort(strata[order], stable=True)]
        fold_of = np.ones(n_units, np.intp)
        if isinstance(cv, float | np.floating):
            n_folds, n_held = 1, int(np.clip(round(cv * n_units), 1, max(n_units - 1, 1)))
            fold_of[order[((np.arange(n_held) + 0.5) * n_units / n_held).astype(np.intp)]] = 0
        else:
            n_folds = n_units if isinstance(cv, str) else min(int(cv), n_units)
            fold_of[order] = np.arange(n_units, dtype=np.uint32) % n_folds
        return fold_of[units], n_folds if n_units > 1 else 0

    @cached_property
    def _salt(self) -> int:
        """A seed from the target, so that tables of one size do not all get the same quantiles in a fold."""
        target = self.response.target
        low, width = target.min(), np.ptp(target)
        if self._has_classes or not width:
            return 0
        return int(1000 * math.e * np.average(target - low, weights=self.response.frequencies) / width)

    def _forward(self, cv: Any, periods: IntArray) -> list[Split]:
        """Equal runs of periods are tested in turn, each after training on all that came before."""
        n_periods = int(periods.max()) + 1
        if n_periods < 2:
            return []
        if isinstance(cv, float | np.floating):
            n_folds, run = 1, int(np.clip(round(cv * n_periods), 1, n_periods - 1))
        else:
            n_folds = n_periods // 2 if isinstance(cv, str) else min(int(cv), n_periods - 1)
            run = 1 if isinstance(cv, str) else n_periods // (n_folds + 1)
        _ensure_splits(n_folds, len(periods))
        starts = range(n_periods - n_folds * run, n_periods, run)
        sides = [(periods < start, (periods >= start) & (periods < start + run)) for start in starts]
        if self.response.groups is not None:
            # Each split tests a share of the groups, in rotation, and trains on the others.
            share, n_shares = self.assign(max(n_folds, 2))
            tested = (share == turn % max(n_shares, 1) for turn in range(n_folds))
            sides = [(train & ~held, test & held) for (train, test), held in zip(sides, tested, strict=True)]
        # Until a second class has occurred there is nothing to learn.
        return [
            _split(train, test)
            for train, test in sides
            if train.any() and test.any() and (not self._has_classes or np.ptp(self.response.target[train]))
        ]

    def _given(self, cv: Any) -> list[Split]:
        response = self.response
        if hasattr(cv, "split") and response.time is not None:
            # The splitter divides the periods in order, whatever the order of the rows.
            periods = ranks(response.time)
            of_periods = given_splits(cv, np.zeros(periods.max() + 1), None)
            return [_split(np.isin(periods, train), np.isin(periods, test)) for train, test in of_periods]
        kept = None if self.is_kept is None else np.flatnonzero(self.is_kept)
        # The splitter needs all the user's rows, so a neighbouring row replaces each row of weight 0.
        given = response if self.is_kept is None else response.take(np.cumsum(self.is_kept) - 1)
        # scikit-learn's other splitters would warn that they ignore groups.
        is_for_groups = _needs_groups(cv) or not type(cv).__module__.startswith("sklearn.")
        if hasattr(cv, "split") and given.groups is not None and is_for_groups:
            cv = list(cv.split(given.groups, given.target, given.groups))
        return given_splits(cv, given.target, kept)

    def _checked(self, splits: list[Split]) -> list[Split]:
        time, groups = self.response.time, self.response.groups
        remedy = "Give cv as a number of folds, or use a splitter that prevents it."
        for number, (train, test) in enumerate(splits, start=1):
            if time is not None and time[train].max() >= time[test].min():
                raise ValueError(
                    f"Split {number} of cv trains on a time that is not before its test rows. {remedy}"
                )
            if groups is not None and np.isin(groups[test], groups[train]).any():
                raise ValueError(f"Split {number} of cv has a group on both sides. {remedy}")
        return splits


def part_of_weights(response: Response, shares: FloatArray) -> Response:
    """The response with each weight multiplied by its share. Whole frequencies stay whole."""
    weights = shares if response.weights is None else shares * response.weights
    is_whole = response.has_frequency_weights and np.allclose(weights, weights.round(), rtol=1e-12, atol=0)
    return replace(response, weights=weights.round() if is_whole else weights)


def runs(time: IntArray, n_runs: int) -> IntArray:
    """For each row, which of equally long runs of periods it is in. There are no more runs than periods."""
    periods = ranks(time)
    return np.asarray(periods * min(n_runs, periods.max() + 1) // (periods.max() + 1))


def splits_of_folds(fold_of: AnyArray, n_folds: int) -> list[Split]:
    """Each of the first folds is tested in turn, after training on all other rows."""
    _ensure_splits(n_folds, len(fold_of))
    fold_of = fold_of.astype(np.min_scalar_type(n_folds))
    return [_split(~held_out, held_out) for held_out in (fold_of == fold for fold in range(n_folds))]


def _needs_groups(cv: Any) -> bool:
    return any(is_instance(cv, "sklearn.model_selection", name) for name in _NEED_GROUPS)


def _split(train: AnyArray, test: AnyArray) -> Split:
    return np.flatnonzero(train).astype(np.uint32), np.flatnonzero(test).astype(np.uint32)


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
        raise ParameterError(
            "cv", "gave no split with both training and test rows. If it is a generator, make it a list."
        )
    return splits


def _splits_of(splitter: Any, target: FloatArray) -> Iterator[Any]:
    if _needs_groups(splitter):
        raise ParameterError(
            "cv",
            f"is a {type(splitter).__name__}, but there are no groups to give it. "
            f"Pass {setting('groups')} too.",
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
