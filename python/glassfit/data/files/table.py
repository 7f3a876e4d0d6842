"""One or several files with the same columns, read in batches."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from glassfit.data.files.cells import TEXT, Cells, Column
from glassfit.data.files.delimited import Delimited
from glassfit.data.files.finding import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, File
from glassfit.data.files.layout import empty_rows, without_repeated_header
from glassfit.data.files.options import Reading
from glassfit.data.files.parquet import Parquet
from glassfit.data.files.spellings import Spelling, convert, without_missing_values
from glassfit.data.files.totals import Totals
from glassfit.data.files.workbook import Workbook
from glassfit.messages import ParameterError, counted, quoted, warn

T = TypeVar("T")


class Table:
    """`wanted` are names that the header is known to hold.

    With `to_predict`, every row is kept that a result must line up with, even if it is empty.
    `trained` is what a model keeps of its training file, which settles what these leave open.
    """

    def __init__(
        self,
        files: list[File],
        reading: Reading,
        wanted: Collection[str] = (),
        *,
        to_predict: bool = False,
        trained: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        report: Callable[[int, int], None] = lambda done, planned: None,
    ) -> None:
        self.usual = Reading.of(
            **{key: value for key, value in (trained or {}).items() if key != "percentages"}
        )
        missing_values = (*self.usual.missing_values, *reading.missing_values)
        self.reading, self._to_predict = replace(reading, missing_values=missing_values), to_predict
        #: About the most that a batch has. The readers have limits of their own.
        self.batch_cells = sys.maxsize
        self._readers = [(file, _open(file.path, reading, wanted, self.usual, n_jobs)) for file in files]
        self._holds, self._held = False, list[Cells]()
        #: Gets the rows that a pass has read, and all of them or 0.
        self.report, self._reads_ahead = report, n_jobs != 1
        self._parquet = [reader for _, reader in self._readers if isinstance(reader, Parquet)]
        self.n_declared_rows = sum(file.n_rows for file in self._parquet)
        first, *others = (
            replace(reader.header, names=(*reader.header.names, *_labels(file, reader.header.names)))
            for file, reader in self._readers
        )
        self.header = first
        for other in others:
            if other.declares_types != first.declares_types:
                raise ValueError(f"Only one of {first.source} and {other.source} is Parquet. Give one kind.")
            ours, theirs = ({*header.names} - {"", *header.index_names} for header in (first, other))
            if ours != theirs:
                odd = {"lacks": sorted(ours - theirs), "adds": sorted(theirs - ours)}
                found = " and ".join(f"{verb} {quoted(names)}" for verb, names in odd.items() if names)
                raise ValueError(f"{other.source} has other columns than {first.source}: it {found}.")

    def declared_kind(self, name: str) -> str | None:
        """What Parquet files say that a column holds. One that has no values in it has no say."""
        files = [file for file in self._parquet if name in file.kinds]
        if len({file.kinds[name] for file in files}) > 1:
            files = [file for file in files if file.has_values(name)]
        for first, file in pairwise(files):
            if file.kinds[name] != first.kinds[name]:
                raise ValueError(
                    f"{file.header.source}: column {name!r} holds {file.kinds[name]}, but in "
                    f"{first.header.source} {first.kinds[name]}."
                )
        return files[0].kinds[name] if files else None

    def hold(self) -> None:
        """The next whole pass keeps its batches for all later ones."""
        self._holds = True

    def release(self) -> None:
        self._holds, self._held = False, []

    def batches(self, names: Collection[str] | None = None) -> Iterator[Cells]:
        """From the start at each call, with at least the columns in `names`."""
        if self._held:
            yield from self._held
            return
        n_rows, kept, names = 0, [], None if self._holds else names
        batches = _read_ahead(self._read(names)) if self._reads_ahead else self._read(names)
        for cells in batches if self.header.declares_types else self._cases(batches):
            if len(cells.lines):
                self.report(n_rows := n_rows + len(cells.lines), self.n_declared_rows)
                cells = replace(
                    cells, columns=tuple(without_missing_values(c, self.reading) for c in cells.columns)
                )
                kept += [cells] * self._holds
                yield cells
        if not n_rows:
            raise ValueError(f"{self.header.source} has column names but no rows.")
        self._held = kept

    def frames(
        self, spellings: Mapping[str, Spelling], batches: Iterable[Cells] | None = None
    ) -> Iterator[tuple[Cells, pd.DataFrame]]:
        """Each batch, and its columns that `spellings` names, converted and indexed by line."""
        totals = Totals(self.header)
        for cells in self.batches(spellings) if batches is None else batches:
            frame = convert(cells, spellings, self.reading)
            if not cells.header.declares_types:
                if cells.header.source != totals.header.source:
                    totals.refuse(by_name=not self._to_predict)
                    totals = Totals(cells.header)
                totals.add(cells, frame)
            yield cells, frame
        totals.refuse(by_name=not self._to_predict)

    def _read(self, names: Collection[str] | None) -> Iterator[Cells]:
        for file, reader in self._readers:
            labels = _labels(file, reader.header.names)
            with _naming(file.path):
                for cells in reader.batches(names, self.batch_cells):
                    cells = (
                        cells.without(self.reading.skips(cells.lines)) if self.reading.skip_lines else cells
                    )
                    codes = np.zeros(len(cells.lines), np.intp)
                    added = (Column(pa.array([label], TEXT), codes) for label in labels.values())
                    yield replace(cells, names=(*cells.names, *labels), columns=(*cells.columns, *added))

    def _cases(self, batches: Iterable[Cells]) -> Iterator[Cells]:
        """Spreadsheets save formatted rows below a table. Leaving those out moves no other row."""
        below = list[Cells]()
        for cells in map(without_repeated_header, batches):
            empty = empty_rows(cells)
            if self._to_predict:
                empty = np.logical_and.accumulate(empty[::-1])[::-1]
                if not empty.all():
                    yield from below
                    below.clear()
                below += [cells.without(~empty)] if empty.any() else []
            yield cells.without(empty)
        if n_empty := sum(len(cells.lines) for cells in below):
            warn(f"{self.header.source} ends in {counted(n_empty, 'empty row')}, with no prediction.")


def _open(
    path: Path, reading: Reading, wanted: Collection[str], usual: Reading, n_jobs: int | None
) -> Delimited | Parquet | Workbook:
    suffix = path.suffix.lower()
    if reading.sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise ParameterError("sheet", f"is for workbooks, and {path} is not one.")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    with _naming(path):
        if suffix in PARQUET_SUFFIXES:
            return Parquet(path, use_threads=n_jobs != 1)
        if suffix in WORKBOOK_SUFFIXES:
            return Workbook(path, reading, wanted)
        return Delimited(path, reading, wanted, usual)


def _labels(file: File, stored: Collection[str]) -> dict[str, str | None]:
    """Some writers keep a partition's column in its files too."""
    return {name: label for name, label in file.labels.items() if name not in stored}


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except (pa.ArrowException, CalamineError, OSError) as error:
        raise ValueError(
            f"{path} is not a whole file of its kind; it may be cut short, damaged or encrypted ({error})."
        ) from None


def _read_ahead(batches: Iterator[T]) -> Iterator[T]:
    """Reads each batch while the one before it is at work."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch
