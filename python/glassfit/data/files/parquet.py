"""Parquet, whose columns have declared types."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from glassfit.data.files.cells import TEXT, Cells, Column, Origin, tidy, tidy_name
from glassfit.data.files.options import Reading
from glassfit.data.files.rows import refuse_repeats

#: How pandas names an index that had no name.
_UNNAMED_INDEX = "__index_level_"


@dataclass(frozen=True)
class Parquet:
    path: Path
    reading: Reading

    def batches(self, wanted: Collection[str]) -> Iterator[Cells]:
        origin, start = Origin(str(self.path), "row", declares_types=True), 1
        try:
            with pq.ParquetFile(self.path) as file:
                stored = file.schema_arrow.names
                names = tuple("" if name.startswith(_UNNAMED_INDEX) else tidy_name(name) for name in stored)
                refuse_repeats(names, origin.name)
                for batch in file.iter_batches():
                    lines = np.arange(start, start := start + len(batch))
                    cells = Cells(origin, names, tuple(map(_plain, batch.columns)), lines)
                    skips = self.reading.skip_lines
                    yield cells.take(~np.vectorize(self.reading.skips)(lines)) if skips else cells
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{self.path} is not a whole Parquet file ({error}).") from None


def _plain(column: Column) -> Column:
    if column.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(column.type):
        return pa.array([cell.hex() if cell else None for cell in column.to_pylist()], TEXT)
    is_string = column.type in (pa.string(), pa.large_string(), pa.string_view())
    return tidy(column.cast(TEXT)) if is_string else column
