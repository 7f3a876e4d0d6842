"""Writing a table in batches. CSV is UTF-8, with decimal points and ISO dates, and runs no formula."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from glassfit.data.cells import factorize
from glassfit.data.files.cells import TEXT, Array, Column, concatenated, matches
from glassfit.data.files.finding import PARQUET_SUFFIXES
from glassfit.data.files.numbers import MARKS, Numerals

#: Some rows, as columns with their names. Each is a `Column` of a file, or any array.
Batch: TypeAlias = list[tuple[str, Any]]

#: Spreadsheets skip leading space, and East Asian ones also take the full-width signs.
_SIGN = r"""[ "]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]"""
#: One that expects another separator than the comma starts a cell there, whatever the quotation marks.
_BREAK = r"[,;|\t\r\n]"
#: Arrow's writer quotes either all text or none. So cells are quoted here, and what it would refuse in them
#: is hidden from it as bytes that UTF-8 never has.
_SPECIAL, _HIDDEN = b',"\r\n', b"\xf8\xf9\xfa\xfb"


def write_table(file: IO[bytes], suffix: str, batches: Iterable[Batch]) -> None:
    """As Excel or Parquet if the `suffix` says so, and else as CSV."""
    if suffix == ".xlsx":
        # It is slow to import.
        from glassfit.data.files.excel import write_workbook

        write_workbook(file, [("Table", map(_frame, batches))])
    elif suffix in PARQUET_SUFFIXES:
        _write_parquet(file, batches)
    else:
        _write_csv(file, batches)


def _frame(batch: Batch) -> pd.DataFrame:
    columns = (
        cells.cells.to_pandas(date_as_object=False, integer_object_nulls=True)
        if isinstance(cells, Column)
        else cells
        for _, cells in batch
    )
    frame = pd.DataFrame({at: pd.Series(cells).array for at, cells in enumerate(columns)})
    return frame.set_axis([name for name, _ in batch], axis=1)


def _write_parquet(file: IO[bytes], batches: Iterable[Batch]) -> None:
    with ExitStack() as cleanup:
        writer = None
        for batch in batches:
            table = pa.table([_array(cells) for _, cells in batch], [name for name, _ in batch])
            writer = writer or cleanup.enter_context(pq.ParquetWriter(file, table.schema))
            writer.write_table(table.cast(writer.schema))


def _array(cells: Any) -> Array:
    if isinstance(cells, Column):
        return cells.cells
    series = pd.Series(cells, copy=False)
    is_mixed = series.dtype == object and pd.api.types.infer_dtype(series).startswith("mixed")
    array = pa.array(series.map(str, na_action="ignore") if is_mixed else series)
    return array.cast(array.type.value_type) if pa.types.is_dictionary(array.type) else array


def _write_csv(file: IO[bytes], batches: Iterable[Batch]) -> None:
    """Each batch is written while the next is made."""
    with ThreadPoolExecutor(1) as writer:
        writing = None
        for batch in batches:
            if writing:
                writing.result()
            else:
                file.write(csv_header(name for name, _ in batch))
            writing = writer.submit(lambda own: file.write(csv_lines(cells for _, cells in own)), batch)
        if writing:
            writing.result()


def csv_lines(columns: Iterable[Any]) -> bytes:
    """The rows of `columns`. Numbers keep every digit."""
    cells, are_quoted = zip(
        *(_for_csv(c if isinstance(c, Column) else _column(c)) for c in columns), strict=True
    )
    table, content = pa.table(list(cells), list(map(str, range(len(cells))))), pa.BufferOutputStream()
    pyarrow.csv.write_csv(
        table, content, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none", batch_size=4096)
    )
    lines: bytes = content.getvalue().to_pybytes().replace(b"\n", b"\r\n")
    return lines.translate(bytes.maketrans(_HIDDEN, _SPECIAL)) if any(are_quoted) else lines


def csv_header(names: Iterable[str]) -> bytes:
    return csv_lines(Column(pa.array([name], TEXT)) for name in names)


def _column(values: Any) -> Column:
    cells = pd.Series(values, copy=False)
    if cells.dtype.kind in "iuf":
        return Column(pa.array(cells))
    codes, found = factorize(cells, "")
    distinct = pd.Series(found)
    text = distinct.astype(object).astype(str) if cells.dtype.kind == "O" else distinct.astype(str)
    return Column(
        pa.chunked_array([pa.array(text, TEXT), pa.nulls(1, TEXT)]).combine_chunks(),
        np.where(codes < 0, len(text), codes),
    )


def _for_csv(column: Column) -> tuple[Array, bool]:
    """Numbers or text, and whether any cell is in quotation marks."""
    values = column.values
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return values, False
    if pa.types.is_nested(values.type):
        values = pa.array([None if cell is None else str(cell) for cell in values.to_pylist()], TEXT)
    elif not column.is_text:
        return _for_csv(_column(values.to_pandas(date_as_object=False)))
    if column.is_text and column.plain_numbers is not None:
        return column.cells, False
    values = _defused(values)
    if not (special := matches(values, r'(?s).*[,"\r\n].*')).any():
        return column.by_row(values), False
    return column.by_row(pc.replace_with_mask(values, special, _quoted(values.filter(special)))), True


def _defused(text: Array) -> Array:
    """An apostrophe before whatever would be taken for a formula. A negative number is not one."""
    if not (risky := matches(text, rf"(?s)(?:.*{_BREAK})?{_SIGN}.*|[\t\r].*")).any():
        return text
    risky[risky] = ~np.any([*map(Numerals.of(text.filter(risky)).fit, MARKS)], axis=0)
    safe = pc.replace_substring_regex(text.filter(risky), rf"({_BREAK})({_SIGN})", r"\1'\2")
    safe = pc.if_else(matches(safe, rf"(?s)(?:{_SIGN}|[\t\r]).*"), concatenated("'", safe), safe)
    return pc.replace_with_mask(text, risky, safe)


def _quoted(text: Array) -> Array:
    quoted = concatenated('"', pc.replace_substring(text, '"', '""'), '"')
    valid, offsets, content = quoted.buffers()
    hidden = pa.py_buffer(content.to_pybytes().translate(bytes.maketrans(_SPECIAL, _HIDDEN)))
    return pa.Array.from_buffers(TEXT, len(quoted), [valid, offsets, hidden])
