"""CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from glassfit.arrays import IntArray
from glassfit.data.files.cells import TEXT, Array, Cells, Column, Header, flags, matches
from glassfit.data.files.encodings import encoding_of
from glassfit.data.files.layout import (
    HEAD_ROWS,
    Row,
    count_filled,
    empty_rows,
    find_header,
    first_rows,
    names_in,
)
from glassfit.data.files.options import Reading
from glassfit.messages import counted, setting

_SEPARATORS = [",", ";", "\t", "|"]
_ENCODING_BYTES = 1 << 24
_SAMPLE_CHARACTERS = 1 << 14
_BATCH_CHARACTERS = 1 << 23
#: A quoted cell that is longer was never closed.
_LONGEST_CELL = 1 << 26
#: Characters that text does not hold: the separator of a file with one column, and a block's last row.
_NO_SEPARATOR, _END = "\x1f", "\x1e"


def _dialect(sample: str, separators: list[str], path: Path) -> tuple[str, str, str]:
    """The separator, quotation mark and escape character, each empty if there is none."""
    lines = "\n".join(sample[: 4 * _SAMPLE_CHARACTERS].split("\n")[: 2 * HEAD_ROWS]).replace("\0", "")
    marks = set(re.sub(r"""[^\n,;\t|'"\\~]""", "", re.sub(r'"[\w .+-]*"', "", lines)).splitlines())
    # Lines that have the same separators and no other mark leave no doubt. The detector is slow to import.
    if len(marks) == 1 and len(used := set(marks.pop())) == 1 and used <= set(separators):
        return used.pop(), "", ""
    # The detector can take a standard file's backslashes and apostrophes for escapes and quotation marks.
    standard = [separator for separator in separators if _is_standard(lines, separator)]
    if len(standard) == 1 and re.search(rf'(?m)(^|{re.escape(standard[0])})"', lines):
        return standard[0], '"', ""
    import clevercsv

    if (found := clevercsv.Detector().detect(lines, delimiters=separators)) is not None:
        return found.delimiter or "", found.quotechar or "", found.escapechar or ""
    if len(left := standard or separators) > 1:
        raise ValueError(f"What separates the cells of {path} is unclear. Pass {setting('separator')}.")
    return left[0], '"', ""


def _is_standard(lines: str, separator: str) -> bool:
    """Whether the lines are a table of several columns by the rules of RFC 4180."""
    try:
        widths = {len(row) for row in csv.reader(io.StringIO(lines), delimiter=separator, strict=True) if row}
    except csv.Error:
        return False
    return len(widths) == 1 and widths != {1}


class Delimited:
    """A text file. Its first lines settle the encoding, the dialect and the header.

    Arrow gets it a block at a time. Its own stream does not count lines, splits a quoted cell that follows
    a space, and takes the rest of the file for a cell whose quotation mark is never closed.
    """

    def __init__(self, path: Path, reading: Reading, wanted: Collection[str], usual: Reading) -> None:
        self._path, self._reading = path, reading
        with pa.input_stream(path) as file:
            self._encoding = reading.encoding or encoding_of(file.read(_ENCODING_BYTES), path, usual.encoding)
        blocks = self._blocks(reading.header_line or 1, _SAMPLE_CHARACTERS)
        start, sample = next((block for block in blocks if block[1].strip()), (1, ""))
        if not sample:
            raise ValueError(f"{path} is empty.")
        separator, quote, escape = _dialect(
            sample, [reading.separator] if reading.separator else _SEPARATORS, path
        )
        self._separator = reading.separator or separator or _NO_SEPARATOR
        # The sample may have no cell in quotation marks, and later lines some.
        self._quote, self._escape = quote or '"', escape or None

        header = Header(str(path), separator=self._separator)
        head = first_rows(self._rows(start, sample))
        (line, cells), *below = head[find_header(head, header, reading.header_line, wanted) :]
        self._first_line, names = line + 1 + "".join(cells).count("\n"), names_in(cells)
        if len(cells) == 1 and self._separator == "," and not reading.separator:
            # The commas of a single column are decimal marks.
            self._separator, header, below = _NO_SEPARATOR, Header(str(path)), []
        # Separators at the end of the header, or of the rows, stand for no column.
        first, n_named = below[0][1] if below else cells, max(at for at, name in enumerate(names, 1) if name)
        width = len(names) if count_filled(first[len(names) :]) else max(len(first), n_named)
        self._n_headed, self._n_named = min(width, len(names)), n_named
        self._cell_characters = len(sample) / (sample.count("\n") * width)
        quoted_lines = sum(line.count(self._quote) > 1 for line in sample.split("\n"))
        self.header = replace(
            header, names=(names + ("",) * width)[:width], quotes_text=2 * quoted_lines > len(head) + 1
        )

    def batches(self, names: Collection[str] | None, n_cells: int) -> Iterator[Cells]:
        """Of all columns, whichever `names` are needed. Each has about `n_cells` at most."""
        unfinished, size = "", min(int(n_cells * self._cell_characters), _BATCH_CHARACTERS)
        for line, block in self._blocks(self._first_line, size):
            start = line - unfinished.count("\n")
            cells, unfinished_line, unfinished = self._parsed(start, unfinished + block)
            yield cells
            if len(unfinished) > _LONGEST_CELL:
                break
        if unfinished:
            raise self._open_quote(unfinished_line)

    def _blocks(self, line: int, size: int) -> Iterator[tuple[int, str]]:
        """Whole lines from `line` on, with the number of the first. Those to be skipped are empty."""
        with io.TextIOWrapper(pa.input_stream(self._path), self._encoding) as file:
            try:
                "".join(islice(file, line - 1))
                while block := file.read(size) + file.readline():
                    block = block.removeprefix("\ufeff") + "\n" * (not block.endswith("\n"))
                    numbers = np.arange(line, line := line + block.count("\n"))
                    if self._reading.skip_lines and (skipped := self._reading.skips(numbers)).any():
                        lines = np.array(block.split("\n"), object)
                        lines[:-1][skipped] = ""
                        block = "\n".join(lines)
                    yield int(numbers[0]), block
            except UnicodeError:
                raise ValueError(
                    f"{self._path} is not {self._encoding} text throughout. Save it as CSV UTF-8, or pass "
                    f"{setting('encoding', 'cp1252')}, say."
                ) from None

    def _rows(self, start: int, text: str) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), len(text)))
        options: dict[str, Any] = {"quotechar": self._quote, "escapechar": self._escape}
        line, reader = (
            start,
            csv.reader(io.StringIO(self._unpadded(text)), delimiter=self._separator, **options),
        )
        for cells in reader:
            yield line, cells
            line = start + reader.line_num

    def _unpadded(self, text: str) -> str:
        """Without the spaces that would hide an opening quotation mark, or be taken for separators."""
        separator, quote = re.escape(self._separator), re.escape(self._quote)
        if self._separator == " ":
            text = re.sub(r"(?m)^ +| +$|(?<= ) +", "", text)
        if self._quote not in text or f" {self._quote}" not in text:
            return text
        return re.sub(rf"({separator}) +(?={quote}(?!{quote}[^{separator}\n]))", r"\1", text)

    def _parsed(self, start: int, text: str) -> tuple[Cells, int, str]:
        """The rows of `text`; and the line and the text of a last one whose quoted cell runs on."""
        width, ragged = len(self.header.names), list[Any]()
        content = f"{self._unpadded(text)}{_END}{self._separator * (width - 1)}\n".encode()
        names = list(map(str, range(width)))
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator,
                quote_char=self._quote,
                escape_char=self._escape or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: ragged.append(row) or "skip",  # type: ignore[func-returns-value]
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                null_values=["", "NA"] if self.header.quotes_text else [""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
                check_utf8=False,
            ),
        )
        if mended := {row.text: line for row in ragged if (line := self._with_all_separators(row))}:
            evened = "\n".join(mended.get(line, line) for line in self._unpadded(text).split("\n"))
            if evened != self._unpadded(text):
                return self._parsed(start, evened)
        columns = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
        ]
        is_whole = np.ones(len(table) + len(ragged), bool)
        is_whole[[row.number - 1 for row in ragged]] = False
        lines = start + np.arange(len(is_whole))
        if (self._quote in text or self._escape) and len(lines) <= text.count("\n"):
            breaks = np.zeros_like(lines)
            breaks[is_whole] = sum(np.asarray(pc.count_substring(c, "\n").fill_null(0)) for c in columns)
            lines += np.cumsum(breaks) - breaks
            self._refuse_swallowed_rows(columns, lines[is_whole], breaks[is_whole])
        for row in ragged:
            if row.text.strip(f" \t\0\x1a{self._separator}") and row.number < len(lines):
                raise self._ragged(lines[row.number - 1], row.actual_columns)
        is_closed = is_whole[-1] and columns[0][-1].as_py() == _END
        unfinished = "" if is_closed else text.split("\n", lines[-1] - start)[-1]
        kept = lines[:-1][is_whole[:-1]]
        cells = Cells(
            self.header, self.header.names, tuple(Column.of_text(c[: len(kept)]) for c in columns), kept
        )
        for column in cells.columns[self._n_headed :]:
            if (filled := column.by_row(flags(column.values.is_valid()))).any():
                raise self._ragged(kept[filled.argmax()], width)
        if width > 1 and (empty := empty_rows(cells)).any():
            # An empty line is no row, though one of bare separators is.
            empty[empty] = np.array(text.split("\n"), object)[kept[empty] - start] == ""
            cells = cells.without(empty)
        return cells, int(lines[-1]), unfinished

    def _with_all_separators(self, row: Any) -> str | None:
        """A ragged row's line at the table's width, if only the separators at its end differ."""
        line, surplus = str(row.text), int(row.actual_columns - row.expected_columns)
        if surplus > 0:
            return line[:-surplus] if line.endswith(self._separator * surplus) else None
        return line + self._separator * -surplus if row.actual_columns >= self._n_named else None

    def _refuse_swallowed_rows(self, columns: list[Array], lines: IntArray, breaks: IntArray) -> None:
        """Two stray quotation marks make one cell of all the rows between them."""
        separator = re.escape(self._separator)
        number = rf"(?s).*(?:{separator}[-\d.]+[{separator}\n]|\n[-\d.]+{separator}).*"
        for column in columns:
            cells = column.filter(breaks > 0)
            n_separators = np.asarray(pc.count_substring(cells, self._separator).fill_null(0))
            are_rows = (n_separators == breaks[breaks > 0] * (len(columns) - 1)) & matches(cells, number)
            if are_rows.any():
                raise self._open_quote(lines[breaks > 0][are_rows.argmax()])

    def _open_quote(self, line: int) -> ValueError:
        return ValueError(
            f"{self.header.at(line)} has a quotation mark ({self._quote}) that is not closed at the end of "
            f"its cell. Close it, and write one that is part of the text as {self._quote * 2}."
        )

    def _ragged(self, line: int, n_cells: int) -> ValueError:
        expected = self._n_headed if n_cells == len(self.header.names) else len(self.header.names)
        return ValueError(
            f"{self.header.at(line)} has {counted(n_cells, 'cell')}, but the table has {expected}, taking "
            f"{self._separator!r} as the separator. Correct the line, or pass "
            f"{setting('skip_lines', int(line))}, {setting('separator')} or {setting('header_line')}."
        )
