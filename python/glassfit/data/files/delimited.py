"""CSV, TSV and their kin."""

import csv
import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import chardet
import clevercsv
import numpy as np
import pyarrow as pa

from glassfit.data.files.cells import TEXT, Cells, Column, Origin, tidy
from glassfit.data.files.options import Reading
from glassfit.data.files.rows import Row, batches, filled
from glassfit.messages import warn

#: A table has too little prose to tell code pages apart: left free, the detector reads "café crème"
#: as Thai. Any other than the Western one takes `Reading.encoding`.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
#: Only the start of a file is examined, and a user who says UTF-8 may not know of its byte-order mark.
_SUPERSETS = {"ascii": "utf-8", "utf-8": "utf-8-sig"}
_SEPARATORS = [",", ";", "\t", "|"]
_ENCODING_BYTES = 1 << 24
_SAMPLE_CHARACTERS = 1 << 14
#: What separates the cells of a file with one column: a character that text does not hold.
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Delimited:
    """A text file, with how it is written settled."""

    path: Path
    encoding: str
    separator: str
    reading: Reading

    @classmethod
    def open(cls, path: Path, reading: Reading) -> Self:
        encoding = reading.encoding or _encoding(path)
        return cls(path, encoding, reading.separator or _separator(path, encoding), reading)

    def batches(self, wanted: Collection[str]) -> Iterator[Cells]:
        origin = Origin(str(self.path), separator=self.separator)
        return batches(filled(self._rows(origin), self.reading), origin, self.reading, wanted, _as_columns)

    def _rows(self, origin: Origin) -> Iterator[Row]:
        with _text(self.path, self.encoding) as file:
            line, reader = 1, csv.reader(file, delimiter=self.separator, skipinitialspace=True, strict=True)
            try:
                for cells in reader:
                    if reader.line_num > line:
                        self._doubt_quotes(cells, origin.at(line), reader.line_num)
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise ValueError(
                    f'{origin.at(line)} has a quotation mark (") that is not closed at the end of its cell '
                    f'({error}). Close it, and write one that is part of the text as "".'
                ) from None

    def _doubt_quotes(self, cells: list[str], start: str, last_line: int) -> None:
        """Two stray quotation marks make one cell of all the rows between them."""
        if any("\n" in cell and cell.count(self.separator) >= len(cells) - 1 for cell in cells):
            warn(f"{start}: a cell in quotation marks runs on to line {last_line}, so those are one row.")


@contextmanager
def _bytes(path: Path) -> Iterator[Any]:
    """Decompressed if the name says so."""
    with pa.input_stream(path) as file:
        try:
            yield file
        except OSError as error:
            raise ValueError(f"{path} cannot be read to its end; it may be damaged ({error}).") from None


@contextmanager
def _text(path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """With every kind of line end as one."""
    with _bytes(path) as file:
        try:
            yield io.TextIOWrapper(file, _SUPERSETS.get(encoding, encoding))
        except UnicodeError:
            raise _undecodable(path, encoding) from None


def _encoding(path: Path) -> str:
    with _bytes(path) as file:
        start = file.read(_ENCODING_BYTES)
    found = chardet.detect(start, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    if (encoding := found["encoding"]) is None:
        raise _undecodable(path, "Unicode or Western European")
    if encoding == "cp1252":
        warn(f"{path} is not Unicode. It was read as Western European; if that is wrong, pass --encoding.")
    return encoding


def _undecodable(path: Path, encoding: str) -> ValueError:
    return ValueError(
        f"{path} is not {encoding} text. Save it as CSV UTF-8, or pass --encoding (cp1251 or cp932, say)."
    )


def _separator(path: Path, encoding: str) -> str:
    with _text(path, encoding) as file:
        sample = file.read(_SAMPLE_CHARACTERS) + file.readline()
    if not sample.strip():
        raise ValueError(f"{path} is empty.")
    dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=_SEPARATORS)
    if dialect is None:
        raise ValueError(f"It is not clear what separates the cells of {path}. Pass --separator.")
    return dialect.delimiter or _NO_SEPARATOR


def _as_columns(rows: list[list[str]]) -> Iterator[Column]:
    cells, width = pa.array(rows, pa.list_(TEXT)).flatten(), len(rows[0])
    return (tidy(cells.take(np.arange(position, len(cells), width))) for position in range(width))
