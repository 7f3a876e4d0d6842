"""An order of the rows that depends only on what they hold, and which rows are copies of others.

The order is the same whatever the order of the rows and columns, the units of the numbers and the
spelling of the labels, except where columns or labels are spread exactly alike.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.response import Response
from glassfit.data.schema import Schema
from glassfit.data.vectors import is_whole

#: At most this many columns are compared one by one.
_MOST_COLUMNS = 64
#: Duplicate rows count as copies if fewer such rows than this are expected by chance.
_RARE_BY_CHANCE = 0.05
#: A column with this many distinct numbers is continuous, so its values should not repeat by chance.
_MANY_VALUES = 20
#: If a smaller share of the rows are duplicates, they are kept together without a test.
_FEW_REPEATS = 0.01
#: If every row occurs more often than this, the rows are taken for replicates of a design.
_MOST_DUPLICATIONS = 4
#: Among so few values, a hash table is quicker than a sort.
_MOST_HASHED = 1024
#: The largest value that is tried for the smallest count of a frequency table.
_LARGEST_LEAST_COUNT = 1000


@dataclass(frozen=True, eq=False)
class Columns:
    """The columns by which rows are compared, the most varied first. Each is read only when needed."""

    schema: Schema
    #: All the rows of the column at a position, in the core's numbers.
    read: Callable[[int], FloatArray]
    #: The whole table if it is in memory, so that all columns of a wide table can be compared.
    table: _core.Table | None = None

    def __iter__(self) -> Iterator[AnyArray]:
        """Floats for numbers, and integers for labels."""
        profile, labels = self.schema.profile, self.schema.levels
        with np.errstate(all="ignore"):
            width = profile.max - profile.min
            centre, variance = (profile.mean - profile.min) / width, (profile.deviation / width) ** 2
            # The ratio is 1 for a column of two values, and near 0 for a bell curve.
            spread = np.nan_to_num(variance * (1.05 - variance / (centre * (1 - centre)))).clip(-1, 1)
        for j, coding in labels.items():
            spread[j], centre[j] = (1 - coding.shares @ coding.shares) / 40, 0
        varied = np.lexsort((centre.round(8), -spread.round(8)))
        varied = varied[(width[varied] > 0) | (profile.n_missing[varied] > 0)]
        first, others = varied[:_MOST_COLUMNS].tolist(), varied[_MOST_COLUMNS:]
        yield from (self.read(j) for j in first if j not in labels)
        for j in filter(labels.__contains__, first):
            by_share = np.argsort(np.argsort(labels[j].shares.round(12), kind="stable"))
            yield np.append(by_share, -1)[np.nan_to_num(self.read(j), nan=-1).astype(np.intp)]
        if self.table is not None and len(others := others[width[others] > 0]):
            # One random sum stands for the other columns. Its last bits may depend on the row's position.
            factors = np.zeros((1, len(width)))
            factors[0, others] = np.random.default_rng(0).random(len(others)) / width[others]
            model = -factors[:, others] @ profile.min[others], factors
            yield _core.linear_scores(self.table, model, _core.Runner(1))[0].round(7)


def ranks(values: AnyArray) -> IntArray:
    """0 for the smallest value, 1 for the next distinct one, and so on. NaN comes last."""
    if len(np.unique(values[: 2 * _MOST_HASHED])) <= _MOST_HASHED:
        return pd.factorize(values, sort=True, use_na_sentinel=False)[0]
    order = np.argsort(values)
    ordered, found = values.take(order), np.zeros(len(values), np.intp)
    rises = (ordered[1:] != ordered[:-1]) & ~np.isnan(ordered[:-1])
    found[order[1:]] = np.arange(1, len(values)) if rises.all() else np.cumsum(rises)
    return found


def joint_ranks(first: IntArray, columns: Iterable[AnyArray]) -> IntArray:
    """The ranks of the rows by the ranks `first`, then by each column. None is read once all rows differ."""
    if first.max() + 1 == len(first) and np.bincount(first).max() == 1:
        return first
    cells = (np.ascontiguousarray(column, np.float64) for column in columns)
    return _core.joint_ranks(np.ascontiguousarray(first, np.intp), cells)


def ranks_by_first(codes: IntArray, order: IntArray, weights: FloatArray | None) -> IntArray:
    """The codes renumbered by the least `order` among the rows of each, then by their weight and sum."""
    least = np.full(int(codes.max()) + 1, np.iinfo(np.intp).max)
    np.minimum.at(least, codes, order)
    sizes = np.bincount(codes, weights)
    sizes = (sizes / sizes.max()).round(12)
    return np.argsort(np.lexsort((np.bincount(codes, order), sizes, least)))[codes]


@dataclass(frozen=True, eq=False)
class DistinctRows:
    """The distinct rows of a table, numbered in the order of their content."""

    columns: Callable[[], Iterable[AnyArray]]
    has_classes: bool
    #: For each row, the number of its cell.
    codes: IntArray
    #: For each row, the rank of its target.
    outcomes: IntArray

    @classmethod
    def of(cls, response: Response, columns: Callable[[], Iterable[AnyArray]]) -> Self:
        """Numbers are ordered by the target first, so that other columns seldom change their folds."""
        target = response.target
        if response.classes is None:
            outcomes = ranks(target)
            return cls(columns, False, joint_ranks(outcomes, columns()), outcomes)
        patterns = joint_ranks(np.zeros(len(target), np.intp), columns())
        outcomes = ranks_by_first(target.astype(np.intp), patterns, response.weights)
        return cls(columns, True, joint_ranks(patterns, [outcomes]), outcomes)

    def __len__(self) -> int:
        return int(self.codes.max()) + 1

    def _examples(self) -> IntArray:
        """A row of each cell."""
        rows = np.empty(len(self), np.intp)
        rows[self.codes] = np.arange(len(self.codes))
        return rows

    def patterns(self) -> IntArray:
        """For each cell, the rank of its predictors alone."""
        rows = self._examples()
        return joint_ranks(np.zeros(len(rows), np.intp), (column[rows] for column in self.columns()))

    def is_cross_table(self) -> bool:
        """Whether the rows form a contingency table, which lists the outcomes of each covariate pattern.

        Most patterns then have several of a few outcomes, and most cells have equally many rows.
        """
        sizes = np.bincount(self.codes)
        if np.mean(sizes == sizes.max()) < 0.5 or len(sizes) < 4:
            return False
        if not self.has_classes and 2 * (self.outcomes.max() + 1) > len(sizes):
            return False
        patterns = self.patterns()
        return bool(np.mean(np.bincount(patterns)[patterns] > 1) >= 0.5)

    def copies_per_observation(self, counts: IntArray | None) -> IntArray:
        """For each cell, how many of its rows are one observation, entered that many times.

        `counts` says how many rows each row stands for.
        """
        sizes = np.bincount(self.codes, counts).astype(np.intp)
        if sizes.sum() - len(sizes) <= _FEW_REPEATS * sizes.sum():
            return sizes
        return np.where(self.are_copies(sizes), sizes, duplication_factor(sizes))

    def are_copies(self, sizes: IntArray) -> AnyArray:
        """For each distinct row, whether it occurs more often than chance would explain."""
        expected = self._expected(sizes)
        # Where most repeats are copies, less evidence is needed of the others.
        is_mostly_copied = np.median(expected[sizes > 1]) < _RARE_BY_CHANCE
        return np.asarray(expected < (sizes / 2 if is_mostly_copied else _RARE_BY_CHANCE))

    def _expected(self, sizes: IntArray) -> FloatArray:
        """For each distinct row, the number of occurrences that is expected by chance."""
        rows, patterns, n_rows = self._examples(), self.patterns(), sizes.sum()
        alike, outcomes = np.bincount(patterns, sizes)[patterns], self.outcomes[rows]
        if_independent = np.full(len(sizes), float(n_rows))
        for column in self.columns():
            codes = ranks(column[rows])
            fewest = _MANY_VALUES if column.dtype.kind == "f" else max(_MANY_VALUES, n_rows / 2)
            is_measured = codes.max() + 1 >= fewest
            if_independent *= (np.bincount(codes, sizes)[codes] - is_measured * alike) / n_rows
            if if_independent[alike > 1].max() < _RARE_BY_CHANCE:
                break
        by_outcome = np.bincount(outcomes, sizes)
        is_measured = not self.has_classes and len(by_outcome) >= _MANY_VALUES
        share = (by_outcome[outcomes] - (is_measured & (alike > sizes)) * sizes) / n_rows
        # Columns that depend on one another repeat improbably too, but not with the same outcome.
        improbable = (if_independent < _RARE_BY_CHANCE) & (alike > 1)
        differing = (sizes * (alike - sizes))[improbable] @ (1 / (alike[improbable] - 1))
        are_copies = differing <= 0.1 * sizes[improbable].sum() * (1 - np.sum((by_outcome / n_rows) ** 2))
        expected: FloatArray = np.where(improbable & are_copies, if_independent, alike) * share
        return expected


def hashed_rows(table: _core.Table, others: Iterable[FloatArray], seed: int = 0) -> AnyArray:
    """Equal for rows that are equal in the table and in the `others`."""
    hashes = np.full(table.n_rows, seed, np.uint64)
    for cells in chain(others, map(table.column, range(table.n_columns))):
        # Adding 0 makes −0 the same as 0.
        hashes = pd.util.hash_array(hashes ^ (cells + 0.0).view(np.uint64))
    return hashes


def duplication_factor(sizes: IntArray) -> int:
    """How many times a whole table was duplicated, from the count of each distinct row."""
    common = int(np.gcd.reduce(sizes))
    return common if len(sizes) >= _MANY_VALUES and (common <= _MOST_DUPLICATIONS or np.ptp(sizes) > 0) else 1


def originals(table: _core.Table, others: Iterable[FloatArray]) -> IntArray | None:
    """As `FoldMaker.copies` for a narrow table that was duplicated whole. Hashing makes it faster."""
    if table.n_columns > _MOST_COLUMNS:
        return None
    codes = pd.factorize(hashed_rows(table, others))[0]
    if (n_entries := duplication_factor(np.bincount(codes))) == 1:
        return None
    codes[np.argsort(codes, kind="stable")] = np.arange(len(codes)) // n_entries
    return codes


def may_number_rows(column: AnyArray) -> bool:
    """Whether the column may be a row number, which would hide that rows are copies."""
    return column.dtype.kind == "f" and is_whole(column[:100]) and bool(np.ptp(column) >= len(column) - 1)


def whole_counts(weights: FloatArray) -> IntArray | None:
    """The smallest whole numbers in the proportions of the weights, if there are any."""
    ratios = np.unique(weights)[:64] / weights.min()
    if ratios[-1] > 2**31:
        return None
    multiples = np.arange(1, _LARGEST_LEAST_COUNT + 1)[:, None] * ratios
    least = int(np.isclose(multiples, multiples.round(), rtol=1e-8, atol=0).all(axis=1).argmax()) + 1
    counts = weights / weights.min() * least
    is_whole = counts.max() <= 2**31 and np.allclose(counts, counts.round(), rtol=1e-8, atol=0)
    return counts.round().astype(np.intp) if is_whole else None
