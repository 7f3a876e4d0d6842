"""A table in files as a source of rows."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, TypeVar

import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.data.files.spellings import Spelling
from glassfit.data.files.table import Table
from glassfit.large.source import Part

T = TypeVar("T")


class Files:
    """Parquet is read again in each pass. Text is converted once, and its batches wait in `spool`."""

    def __init__(
        self, table: Table, spellings: Mapping[str, Spelling], spool: IO[bytes], n_jobs: int | None
    ) -> None:
        self._table, self._spellings, self._spool = table, spellings, spool
        self._runner, self._offsets = _core.Runner(n_jobs), list[int]()
        self.names, self.n_rows = tuple(spellings), 0
        self.numeric = frozenset(name for name in spellings if table.declared_kind(name) == "numbers")
        if (
            table.header.declares_types
            and not table.reading.skip_lines
            and not any(how.holds for how in spellings.values())
        ):
            self.n_rows = table.n_declared_rows
            return
        self.numeric = frozenset(spellings)
        for cells, frame in table.frames(spellings):
            self._offsets.append(spool.tell())
            pickle.dump((cells.header.source, frame), spool, pickle.HIGHEST_PROTOCOL)
            self.n_rows += len(frame)
            self.numeric &= {name for name in spellings if frame[name].dtype.kind in "iuf"}

    def each(
        self, task: Callable[[Part], T], names: Sequence[str], marks: AnyArray | None = None
    ) -> Iterator[T]:
        start = 0
        for number, (source, frame) in enumerate(self._frames(names)):
            own_marks = None if marks is None else marks[start : start + len(frame)]
            try:
                result = task(Part({name: frame[name] for name in names}, number, own_marks, self._runner))
            except (ValueError, TypeError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"{source}: {error}") from None
            self._table.report(start := start + len(frame), self.n_rows)
            yield result

    def _frames(self, names: Sequence[str]) -> Iterator[tuple[str, pd.DataFrame]]:
        for offset in self._offsets:
            self._spool.seek(offset)
            yield pickle.load(self._spool)
        if not self._offsets:
            for cells, frame in self._table.frames({name: self._spellings[name] for name in names}):
                yield cells.header.source, frame


@contextmanager
def as_source(table: Table, spellings: Mapping[str, Spelling], n_jobs: int | None) -> Iterator[Files]:
    with TemporaryFile(prefix="glassfit-") as spool:
        yield Files(table, spellings, spool, n_jobs)
