"""Parquet and CSV files as a source of rows."""

import glob
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeAlias, TypeVar
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from glassfit import _core
from glassfit.arrays import RowArray
from glassfit.data.files import Cells, Reading, Survey, convert, open_table
from glassfit.data.files.rows import refuse_repeats
from glassfit.data.files.sources import PARQUET_SUFFIXES
from glassfit.data.files.spellings import Spelling
from glassfit.large.source import Part
from glassfit.messages import quoted

T = TypeVar("T")
Columns: TypeAlias = Mapping[str, pd.Series]

_BATCH_CELLS = 1 << 23
_READ_BYTES = 1 << 20
_TABLE_SUFFIXES = {*PARQUET_SUFFIXES, ".csv", ".tsv"}
#: How a partitioned folder names the rows that lack its column.
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_ANY_FILE = "One of the files"


@dataclass(frozen=True)
class File:
    path: Path
    #: The columns that folders named ``column=label`` above it stand for.
    labels: dict[str, str | None]


def find_files(source: Any) -> list[File]:
    """Paths, folders and patterns. The last two give their files in order of name."""
    is_listed = isinstance(source, list | tuple | Iterator)
    given = list(source) if is_listed else [source]
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise TypeError(
            "source must be a path, a folder, a pattern, a list of those or a Dask data frame, but it is "
            f"{'empty' if not given else 'a ' + type(source).__name__}. For a table in memory, call fit."
        )
    return [file for each in given for file in _files_at(Path(each).expanduser())]


def _files_at(path: Path) -> list[File]:
    if path.is_file():
        return [File(path, {})]
    if path.is_dir():
        inside = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
        files = [File(path / file, _partition(file)) for file in inside if _is_table(file)]
    else:
        files = [File(Path(name), {}) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
        files = [file for file in files if file.path.is_file()]
    if not files:
        raise ValueError(
            f"{path} has no Parquet or CSV files." if path.is_dir() else f"There is no file {path}."
        )
    return files


def _is_table(file: Path) -> bool:
    is_hidden = any(part.startswith((".", "_")) for part in file.parts)
    return not is_hidden and any(suffix.lower() in _TABLE_SUFFIXES for suffix in file.suffixes[-2:])


def _partition(file: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in file.parent.parts if "=" in folder)
    return {name: None if label == _NO_PARTITION else unquote(label) for name, label in pairs}


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Errors inside name the file."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{path} cannot be read to its end; it may be cut short or damaged ({error})."
        ) from None
    except (ValueError, TypeError) as error:
        if str(path) in str(error):
            raise
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"{path}: {error}") from None


def _refuse_other_columns(first: Path, expected: Collection[str], path: Path, names: Collection[str]) -> None:
    lacked, added = [name for name in expected if name not in names], [n for n in names if n not in expected]
    if lacked or added:
        differences = [f"{verb} {quoted(odd)}" for verb, odd in (("lacks", lacked), ("adds", added)) if odd]
        raise ValueError(f"{path} has other columns than {first}: it {' and '.join(differences)}.")


class Files:
    """A subclass finds `names`, `numeric` and `n_rows`, and reads batches whose index counts from 1."""

    names: tuple[str, ...]
    numeric: frozenset[str]
    n_rows: int

    def __init__(self, files: list[File], n_jobs: int | None) -> None:
        self._files, self._runner, self._is_parallel = files, _core.Runner(n_jobs), n_jobs != 1
        #: Gets the rows of a pass that are done, and all of them.
        self.report: Callable[[int, int], None] = lambda done, planned: None

    def each(
        self, task: Callable[[Part], T], names: Sequence[str], marks: RowArray | None = None
    ) -> Iterator[T]:
        start, batches = 0, self._labelled_batches(names)
        for number, (path, columns) in enumerate(_read_ahead(batches) if self._is_parallel else batches):
            end = start + len(columns[names[0]])
            with naming(path):
                result = task(
                    Part(columns, number, None if marks is None else marks[start:end], self._runner)
                )
            self.report(start := end, self.n_rows)
            yield result

    def _labelled_batches(self, names: Sequence[str]) -> Iterator[tuple[Path, Columns]]:
        for file in self._files:
            with naming(file.path):
                for index, columns in self._batches(file.path, [n for n in names if n not in file.labels]):
                    labels = {name: pd.Series(label, index, object) for name, label in file.labels.items()}
                    if len(index):
                        yield file.path, {**columns, **labels}

    def _batches(self, path: Path, names: list[str]) -> Iterator[tuple[pd.Index, Columns]]:
        raise NotImplementedError


def _read_ahead(batches: Iterator[T]) -> Iterator[T]:
    """Reads each batch while the one before it is at work."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


class ParquetFiles(Files):
    def __init__(self, files: list[File], n_jobs: int | None) -> None:
        super().__init__(files, n_jobs)
        self.n_rows, kinds = 0, dict[str, tuple[str, Path]]()
        for file in files:
            with naming(file.path), pq.ParquetFile(file.path) as stored:
                schema, self.n_rows = stored.schema_arrow, self.n_rows + stored.metadata.num_rows
            refuse_repeats(schema.names, str(file.path))
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            found = {field.name: _kind(field.type) for field in schema if field.name not in index}
            found |= dict.fromkeys(file.labels, "labels")
            self.names = tuple(found) if file is files[0] else self.names
            _refuse_other_columns(files[0].path, self.names, file.path, found)
            for name, kind in found.items():
                expected, first = kinds.setdefault(name, (kind, file.path)) if kind else (kind, None)
                if kind != expected:
                    raise ValueError(f"{file.path}: column {name!r} holds {kind}, but in {first} {expected}.")
        self.numeric = frozenset(name for name, (kind, _) in kinds.items() if kind == "numbers")

    def _batches(self, path: Path, names: list[str]) -> Iterator[tuple[pd.Index, Columns]]:
        start, size = 1, max(_BATCH_CELLS // len(self.names), 256)
        with pq.ParquetFile(path, buffer_size=_READ_BYTES, pre_buffer=False) as stored:
            for batch in stored.iter_batches(size, columns=names, use_threads=self._is_parallel):
                index = pd.RangeIndex(start, start := start + len(batch))
                yield (
                    index,
                    {name: pd.Series(_cells(batch[name]), index, name=name, copy=False) for name in names},
                )


def _kind(stored: Any) -> str:
    """Empty for a column without a value, which goes with any kind."""
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return "numbers"
    if types.is_duration(stored):
        return "durations"
    if types.is_timestamp(stored) or types.is_date(stored):
        return "dates"
    return "" if types.is_null(stored) else "true or false" if types.is_boolean(stored) else "labels"


def _cells(column: Any) -> Any:
    is_plain = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    return column.to_numpy(zero_copy_only=False) if is_plain else Spelling().read(column)


class SurveyedFiles(Files):
    """Files of text. It is settled once how they are written, and their cells wait converted on disk."""

    def __init__(self, files: list[File], n_jobs: int | None) -> None:
        super().__init__(files, n_jobs)
        self._folder = TemporaryDirectory(prefix="glassfit-")
        self._converted: dict[Path, list[Path]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def convert(
        self, reading: Reading, wanted: list[str], settle: Callable[[Cells, Survey], dict[str, Spelling]]
    ) -> None:
        """`wanted` are names that the header holds. `settle` gets the first batch and the survey of all."""
        spellings = self._settled(reading, wanted, settle)
        self.names, self.n_rows, is_numeric = (*spellings, *self._files[0].labels), 0, set(spellings)
        for number, (path, cells) in enumerate(self._cells(self._files, reading, wanted)):
            frame, kept = convert(cells, spellings, reading.missing), Path(self._folder.name, str(number))
            frame.to_pickle(kept)
            self._converted.setdefault(path, []).append(kept)
            self.n_rows += len(frame)
            is_numeric &= {name for name in spellings if frame[name].dtype.kind in "iuf"}
        self.numeric = frozenset(is_numeric)

    def _settled(
        self, reading: Reading, wanted: list[str], settle: Callable[[Cells, Survey], dict[str, Spelling]]
    ) -> dict[str, Spelling]:
        def of(files: list[File]) -> dict[str, Spelling]:
            _, first = next(self._cells(files, reading, wanted), (None, None))
            if first is None:
                raise ValueError(f"{files[0].path} has column names but no rows.")
            origin = first.origin if len(files) == 1 else replace(first.origin, name=_ANY_FILE)
            batches: Iterable[Cells] = (
                replace(c, origin=origin) for _, c in self._cells(files, reading, wanted)
            )
            return settle(first, Survey(batches, reading))

        try:
            return of(self._files)
        except ValueError as error:
            if _ANY_FILE in str(error):
                # A file that is wrong by itself can be named.
                for file in self._files:
                    of([file])
            raise

    def _cells(self, files: list[File], reading: Reading, wanted: list[str]) -> Iterator[tuple[Path, Cells]]:
        expected, n_read = None, 0
        for file in files:
            with naming(file.path):
                for cells in open_table(file.path, reading).batches(wanted):
                    names = [*filter(None, cells.names), *file.labels]
                    expected = expected or names
                    _refuse_other_columns(files[0].path, expected, file.path, names)
                    self.report(n_read := n_read + len(cells.lines), 0)
                    yield file.path, cells

    def _batches(self, path: Path, names: list[str]) -> Iterator[tuple[pd.Index, Columns]]:
        for kept in self._converted.get(path, []):
            frame = pd.read_pickle(kept)
            yield frame.index, {name: frame[name] for name in names}


def are_parquet(files: list[File]) -> bool:
    odd = [file.path for file in files if file.path.suffix.lower() not in PARQUET_SUFFIXES]
    if 0 < len(odd) < len(files):
        raise ValueError(f"{odd[0]} is not Parquet, and other files are. Give files of one kind.")
    return not odd
