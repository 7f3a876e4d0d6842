"""Files that are safe to open in a spreadsheet. CSV is UTF-8, with commas, decimal points and ISO dates."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from glassfit.data.cells import factorize
from glassfit.data.files.cells import TEXT, Array, Column, concatenated, matches
from glassfit.data.files.numbers import MARKS, Numerals

#: Spreadsheets skip leading space, and East Asian ones also take the full-width signs.
_SIGN = r"""[ "]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]"""
#: One that expects another separator than the comma starts a cell there, whatever the quotation marks.
_BREAK = r"[,;|\t\r\n]"


def csv_lines(columns: Iterable[Any]) -> Any:
    """A buffer of the rows of `columns`, which are the file's own or any arrays. Numbers keep every digit."""
    *cells, last = (_as_text(column if isinstance(column, Column) else _column(column)) for column in columns)
    lines = concatenated(*cells, concatenated(last, "\r\n"), between=",")
    _, offsets, content = lines.buffers()
    return content[: int(np.frombuffer(offsets, np.int64)[len(lines)])]


def csv_header(names: Iterable[str]) -> Any:
    return csv_lines(Column(pa.array([name], TEXT)) for name in names)


def csv_table(table: pd.DataFrame) -> bytes:
    return b"".join([csv_header(table.columns), csv_lines(cells for _, cells in table.items())])


def _column(values: Any) -> Column:
    cells = pd.Series(values, copy=False)
    if cells.dtype.kind == "f":
        return Column(pa.array(cells))
    codes, found = factorize(cells, "")
    distinct = pd.Series(found)
    text = distinct.astype(object).astype(str) if cells.dtype.kind == "O" else distinct.astype(str)
    return Column(pa.array([*text, None], TEXT), np.where(codes < 0, len(text), codes))


def _as_text(column: Column) -> Array:
    values = column.values
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return values.cast(TEXT).fill_null("")
    if pa.types.is_nested(values.type):
        values = pa.array([None if cell is None else str(cell) for cell in values.to_pylist()], TEXT)
    elif not column.is_text:
        return _as_text(_column(values.to_pandas(date_as_object=False)))
    is_safe = column.is_text and column.plain_numbers is not None
    return column.by_row((values if is_safe else _quoted(_defused(values))).fill_null(""))


def _defused(text: Array) -> Array:
    """An apostrophe before whatever would be taken for a formula. A negative number is not one."""
    if not (risky := matches(text, rf"(?s)(?:.*{_BREAK})?{_SIGN}.*|[\t\r].*")).any():
        return text
    risky[risky] = ~np.any([*map(Numerals.of(text.filter(risky)).fit, MARKS)], axis=0)
    safe = pc.replace_substring_regex(text.filter(risky), rf"({_BREAK})({_SIGN})", r"\1'\2")
    safe = pc.if_else(matches(safe, rf"(?s)(?:{_SIGN}|[\t\r]).*"), concatenated("'", safe), safe)
    return pc.replace_with_mask(text, risky, safe)


def _quoted(text: Array) -> Array:
    if not (special := matches(text, r'(?s).*[,"\r\n].*')).any():
        return text
    return pc.if_else(special, concatenated('"', pc.replace_substring(text, '"', '""'), '"'), text)
