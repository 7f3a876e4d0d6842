"""Which reader a file goes to."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

from glassfit.data.files.cells import Cells
from glassfit.data.files.delimited import Delimited
from glassfit.data.files.options import Reading
from glassfit.data.files.parquet import Parquet
from glassfit.data.files.workbook import Workbook

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


class Source(Protocol):
    def batches(self, wanted: Collection[str]) -> Iterator[Cells]:
        """All rows, from the start at each call. `wanted` are names that the header is known to hold."""


def open_table(path: Path, reading: Reading) -> Source:
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return Workbook(path, reading)
    if reading.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {path} is not one.")
    return Parquet(path, reading) if suffix in PARQUET_SUFFIXES else Delimited.open(path, reading)


def read_cells(path: Path, reading: Reading, wanted: Collection[str] = ()) -> Cells:
    """A whole file at once."""
    batches = list(open_table(path, reading).batches(wanted))
    if not any(len(batch.lines) for batch in batches):
        raise ValueError(f"{path} has column names but no rows.")
    return Cells.joined(batches)
