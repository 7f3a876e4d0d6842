"""Parquet, whose columns have declared types."""

import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glassfit.data.files.cells import TEXT, Array, Cells, Column, Header

_BATCH_CELLS = 1 << 23
#: How pandas names an index that had no name.
_UNNAMED_INDEX = "__index_level_"


class Parquet:
    def __init__(self, path: Path, *, use_threads: bool) -> None:
        self._path, self._use_threads = path, use_threads
        with self._open() as file:
            schema, self.n_rows = file.schema_arrow, int(file.metadata.num_rows)
        self._stored = schema.names
        names = tuple("" if name.startswith(_UNNAMED_INDEX) else name for name in schema.names)
        index = [name for name in (schema.pandas_metadata or {}).get("index_columns", []) if name in names]
        self.header = Header(str(path), names, "row", declares_types=True, index_names=tuple(index))
        #: What each named column holds.
        self.kinds = {field.name: _kind(field.type) for field in schema if field.name in names}

    def _open(self) -> Any:
        """Unlike a dataset's scanner, it reads no further ahead than one batch."""
        # Spark's timestamps go beyond the years that nanoseconds can count.
        return pq.ParquetFile(
            self._path, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )

    def batches(self, names: Collection[str] | None, n_cells: int = sys.maxsize) -> Iterator[Cells]:
        start, size = 1, max(min(n_cells, _BATCH_CELLS) // len(self._stored), 256)
        pairs = zip(self._stored, self.header.names, strict=True)
        own = {stored: name for stored, name in pairs if names is None or name in names}
        with self._open() as file:
            for batch in file.iter_batches(size, columns=list(own), use_threads=self._use_threads):
                columns = tuple(Column(_plain(batch[stored])) for stored in own)
                yield Cells(
                    self.header, tuple(own.values()), columns, np.arange(start, start := start + len(batch))
                )

    def has_values(self, name: str) -> bool:
        return any(cells[name].values.is_null(nan_is_null=True).false_count for cells in self.batches([name]))


def _kind(stored: Any) -> str:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return "numbers"
    if types.is_duration(stored) or types.is_time(stored):
        return "durations"
    if types.is_timestamp(stored) or types.is_date(stored):
        return "dates"
    return "true or false" if types.is_boolean(stored) else "labels"


def _plain(cells: Array) -> Array:
    """Bytes become their text, or else hexadecimal; decimals become integers, or else floats."""
    types, stored = pa.types, cells.type
    if types.is_decimal(stored):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.int64())
        # Arrow's own cast to floats is not always to the nearest.
        return cells.cast(TEXT).cast(pa.float64())
    if types.is_binary(stored) or types.is_large_binary(stored) or types.is_fixed_size_binary(stored):
        found = cells.cast(pa.large_binary()).dictionary_encode()
        return pa.array(map(_text, found.dictionary.to_pylist()), TEXT).take(found.indices)
    return cells.cast(TEXT) if stored in (pa.string(), pa.string_view()) else cells


def _text(cell: bytes) -> str:
    with suppress(UnicodeError):
        if (text := cell.decode()).isprintable():
            return text
    return cell.hex()
