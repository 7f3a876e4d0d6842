"""Folds for rows that are read in batches. They match the folds of the same rows in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.batches import Batch, ColumnTotals
from glassfit.data.folds import Split, splits_of_folds
from glassfit.data.repeats import Columns, hashed_rows
from glassfit.data.schema import Schema
from glassfit.large.gathering import mapped_matrix
from glassfit.large.rows import Encoder, GatheredData, Rows, SourceBatch
from glassfit.large.source import Part

#: Beyond this many rows, a hash of each row decides its fold.
MOST_GATHERED_ROWS = 20_000_000
#: Rows that occur more often than this in one batch are taken for natural repeats, not copies.
_MOST_COPIES = 4


class _SourceColumns:
    """The columns by which rows are compared. Each is read on demand, in a pass of its own."""

    def __init__(self, rows: Rows, schema: Schema | None) -> None:
        self._rows, self._schema, self._read = rows, schema, cache(self._fetch)

    def __iter__(self) -> Iterator[AnyArray]:
        self._schema = self._schema or reduce(ColumnTotals.merge, self._rows.each(ColumnTotals.of)).schema
        return iter(Columns(self._schema, self._read))

    def _fetch(self, position: int) -> FloatArray:
        encoder = self._rows.encoder
        if encoder.roles.formula is None:
            names = list(filter(None, [encoder.roles.predictors[position], encoder.roles.weight]))
            parts = list(self._rows.source.each(partial(_column, encoder, position), names))
        else:
            parts = list(self._rows.each(partial(_derived_column, position)))
        stored: FloatArray = mapped_matrix(1, sum(map(len, parts)))[0]
        return np.concatenate(parts, out=stored)


def _derived_column(position: int, batch: Batch) -> AnyArray:
    return batch.table.column(position)


def _column(encoder: Encoder, position: int, part: Part) -> AnyArray:
    cells = encoder.roles.counted(part).columns[encoder.roles.predictors[position]]
    return encoder.schema.encode_column(cells, position) if len(cells) else np.zeros(0)


@dataclass(frozen=True, eq=False)
class ResponseData(GatheredData):
    """The responses of all rows, whose columns stay in the source. `table` has only their shape."""

    source_columns: _SourceColumns

    @classmethod
    def of(cls, rows: Rows, schema: Schema | None = None) -> Self:
        """`schema` saves a pass if it has the columns' profile."""
        cells = list(rows.role_cells())
        if not cells:
            raise ValueError("The source has no rows.")
        data = rows.encoder.training_data(
            schema or rows.schema, [], partial(_core.Table.dense, 0), cells, rows.runner
        )
        table = _core.Table.dense(data.n_rows, [np.broadcast_to(0.0, (data.n_rows, rows.schema.n_columns))])
        return cls(**vars(replace(data, table=table)), source_columns=_SourceColumns(rows, schema))

    @property
    def columns(self) -> _SourceColumns:
        return self.source_columns


@dataclass(frozen=True, eq=False)
class BatchFolds:
    """Splits of parts. A part is the rows that are on the same side of every split."""

    splits: list[Split]
    #: The seed of the hash, if a hash of each row decides its part.
    seed: int | None = None

    @property
    def is_partition(self) -> bool:
        """Whether split k tests part k, and trains on all others."""
        parts = set(range(len(self.splits)))
        return all(
            [*test] == [k] and [*train] == sorted(parts - {k}) for k, (train, test) in enumerate(self.splits)
        )

    def parts_of(self, batch: SourceBatch) -> AnyArray | None:
        """The part of each row, in the form that `SufficientStatistics.of` takes."""
        return batch.part.marks if self.seed is None else hashed_parts(batch, len(self.splits), self.seed)

    def splits_among(self, parts: list[int]) -> list[Split]:
        """The splits, renumbered for the ascending `parts` that have rows."""
        sides = (
            [np.searchsorted(parts, side[np.isin(side, parts)]).astype(np.uint32) for side in split]
            for split in self.splits
        )
        return [(train, test) for train, test in sides if len(train) and len(test)]


def row_hashes(batch: Batch, seed: int = 0) -> AnyArray:
    return hashed_rows(batch.table, [batch.response.target], seed)


def hashed_parts(batch: SourceBatch, n_parts: int, seed: int) -> IntArray:
    """A pseudo-random part for each row, which is the same for its copies in any batch."""
    hashes = row_hashes(batch, seed)
    codes = pd.factorize(hashes)[0]
    drawn = np.random.default_rng([seed, batch.part.number]).integers(n_parts, size=len(codes))
    return np.where(np.bincount(codes)[codes] > _MOST_COPIES, drawn, (hashes % n_parts).astype(np.intp))


def plan_folds(
    rows: Rows, cv: Any, schema: Schema | None = None, *, divides_rows: bool = True
) -> tuple[BatchFolds, AnyArray | None]:
    """The folds, and each row's part. With `divides_rows`, a frequency table's counts are split."""
    is_number = isinstance(cv, int | np.integer)
    if cv is None:
        return BatchFolds([]), None
    if is_number and not rows.is_ordered and rows.source.n_rows > MOST_GATHERED_ROWS:
        return BatchFolds(splits_of_folds(np.arange(cv), cv), rows.encoder.seed), None
    data = ResponseData.of(rows, schema)
    if is_number and divides_rows and (shares := data.fold_maker.held_out_shares(cv)) is not None:
        return BatchFolds(splits_of_folds(np.arange(len(shares)), len(shares))), data.spread_to_given(
            shares.T, 0
        )
    if is_number and data.response.time is None:
        fold_of, n_folds = data.fold_maker.assign(cv)
        return BatchFolds(splits_of_folds(np.arange(n_folds), n_folds)), data.spread_to_given(
            fold_of.astype(np.uint32), 0
        )
    splits, parts = data.folds(cv), np.zeros(data.n_rows, np.intp)
    for side in (side for split in splits for side in split):
        times = np.bincount(side, minlength=data.n_rows)
        parts = pd.factorize(parts * (times.max() + 1) + times, sort=True)[0]
    members = np.empty(parts.max() + 1, np.intp)
    members[parts] = np.arange(data.n_rows)

    def in_parts(side: AnyArray) -> AnyArray:
        times = np.bincount(side, minlength=data.n_rows)[members]
        return np.repeat(np.arange(len(members), dtype=np.uint32), times)

    folds = BatchFolds([(in_parts(train), in_parts(test)) for train, test in splits])
    return folds, data.spread_to_given(parts.astype(np.uint32), 0)
