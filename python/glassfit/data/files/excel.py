"""Writing Excel workbooks. Numbers and dates keep their types, and text is never a formula or a link."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from glassfit.arrays import FloatArray

#: What a sheet holds below its header, and what a cell holds, in UTF-16 code units.
MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_LONGEST_NAME = 31
#: Excel keeps 15 digits, and has no true dates before March 1900.
_LARGEST_WHOLE, _FIRST_DAY = 10**15, dt.datetime(1900, 3, 1)
_NARROWEST, _WIDEST = 9, 90
#: So many rows at a time become Python objects.
_SLICE_ROWS = 10_000
_SCIENTIFIC = "0.00E+00"

#: A value that Excel can hold, or None for an empty cell, with its number format.
Cell: TypeAlias = tuple[Any, str]


def write_workbook(file: IO[bytes], sheets: Iterable[tuple[str, Iterable[pd.DataFrame]]]) -> None:
    """Each sheet has a name, which is made legal and unique, and batches of rows, which are not kept."""
    with TemporaryDirectory(prefix="glassfit-") as folder, ExitStack() as cleanup:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        style = cache(lambda **properties: book.add_format(properties))
        for name, batches in sheets:
            sheet = book.add_worksheet(_sheet_name(name, book.sheetnames))
            cleanup.callback(sheet.row_data_fh.close)
            _write_sheet(sheet, batches, style)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def check_size(n_rows: int, n_columns: int) -> None:
    for count, most, unit in ((n_rows, MOST_ROWS, "rows"), (n_columns, _MOST_COLUMNS, "columns")):
        if count > most:
            raise ValueError(
                f"An Excel sheet holds {most:,} {unit} of a table, and this one has more. Write it as CSV or "
                "Parquet instead."
            )


def _sheet_name(wanted: str, taken: Iterable[str]) -> str:
    legal = "".join(c if c.isprintable() else " " for c in re.sub(r"[\[\]:*?/\\]", " ", wanted))
    # Excel keeps the name History for itself.
    used, number, name = {"history", *(other.casefold() for other in taken)}, 0, "history"
    while name.casefold() in used:
        suffix = f" ({number})" if (number := number + 1) > 1 else ""
        start = " ".join(legal.split()).encode("utf-16-le")[: 2 * (_LONGEST_NAME - len(suffix))]
        name = (start.decode("utf-16-le", "ignore").strip("' ") or "Sheet") + suffix
    return name


def _write_sheet(sheet: Any, batches: Iterable[pd.DataFrame], style: Callable[..., Any]) -> None:
    row, are_wrapped = 0, list[bool]()
    number_style = cache(lambda layout: style(num_format=layout))
    # The prefix keeps text from becoming a formula when someone edits its cell.
    text_style = cache(lambda at, first: style(text_wrap=are_wrapped[at], quote_prefix=first in "=+-@"))
    for batch in (
        each.iloc[at : at + _SLICE_ROWS] for each in batches for at in range(0, len(each) or 1, _SLICE_ROWS)
    ):
        check_size(max(row - 1, 0) + len(batch), batch.shape[1])
        columns = [_cells(cells) for _, cells in batch.items()]
        if not row:
            are_wrapped = [_write_heading(sheet, at, batch, cells, style) for at, cells in enumerate(columns)]
            row = 1
        for cells in zip(*columns, strict=True):
            for at, (value, layout) in enumerate(cells):
                if isinstance(value, str):
                    sheet.write_string(row, at, value, text_style(at, value[0]))
                elif value is not None:
                    sheet.write(row, at, value, number_style(layout))
            row += 1
    sheet.freeze_panes(1, 0)


def _write_heading(
    sheet: Any, at: int, table: pd.DataFrame, cells: list[Cell], style: Callable[..., Any]
) -> bool:
    """Also sets the column's width, and says whether its text is too long for that."""
    name = _text(str(table.columns[at]), "a heading")
    longest = max((_width(*cell) for cell in [(name, ""), *cells[:1000]]), default=0)
    sheet.set_column(at, at, min(max(longest + 2, _NARROWEST), _WIDEST))
    side = "right" if table.dtypes.iloc[at].kind in "iufmM" else "left"
    sheet.write_string(0, at, name, style(bold=True, bottom=1, align=side, quote_prefix=True))
    return longest > _WIDEST


def _width(value: Any, layout: str) -> int:
    if isinstance(value, str):
        return len(value)
    if layout.startswith("#"):
        return len(f"{value:,.0f}") + len(layout.removeprefix("#,##0"))
    return len(f"{value:.0f}") if layout == "0" else len(layout) + 1


def _cells(column: pd.Series) -> list[Cell]:
    """The numbers of a column share their decimals, and its dates their layout."""
    kind = column.dtype.kind
    decimals = _decimals(column.to_numpy(np.float64, na_value=np.nan)) if kind == "f" else None
    has_clock = kind == "M" and bool((column.dropna() != column.dropna().dt.normalize()).any())
    where = f"the column {column.name!r}"

    def convert(value: Any) -> Cell:
        if decimals is not None and math.isfinite(value):
            return _number(value, decimals)
        if type(value) is int and abs(value) < _LARGEST_WHOLE:
            return value, "0"
        return _cell(value, decimals, has_clock, where)

    return [
        (None, "") if is_missing else convert(value)
        for value, is_missing in zip(column.tolist(), column.isna().tolist(), strict=True)
    ]


def _cell(value: Any, decimals: int | None, has_clock: bool, where: str) -> Cell:
    """What Excel would round or cannot hold, such as a long identifier or a time zone, becomes text."""
    if isinstance(value, str):
        return _text(value, where) or None, ""
    if isinstance(value, bool | np.bool_):
        return bool(value), "General"
    if isinstance(value, float | Decimal | Real) and math.isfinite(value):
        if not isinstance(value, Integral):
            return _number(
                float(value), _decimals(np.array([float(value)])) if decimals is None else decimals
            )
        if abs(int(value)) < _LARGEST_WHOLE:
            return int(value), "0"
    elif isinstance(value, dt.date):
        moment = value if isinstance(value, dt.datetime) else dt.datetime.combine(value, dt.time())
        if moment.tzinfo is None and moment >= _FIRST_DAY and moment.year <= dt.MAXYEAR:
            return moment, "yyyy-mm-dd" + " hh:mm:ss" * (has_clock or moment.time() != dt.time())
    elif isinstance(value, dt.timedelta) and value >= dt.timedelta():
        return value / dt.timedelta(days=1), "[h]:mm:ss"
    elif isinstance(value, dt.time) and value.tzinfo is None:
        return value, "hh:mm:ss"
    return _text(str(value), where) or None, ""


def _text(text: str, where: str) -> str:
    if 2 * len(text) > _LONGEST_TEXT and len(text.encode("utf-16-le", "replace")) > 2 * _LONGEST_TEXT:
        raise ValueError(f"An Excel cell holds {_LONGEST_TEXT:,} characters, and {where} has a longer text.")
    return text if text.isascii() else text.encode(errors="replace").decode()


def _number(value: float, decimals: int) -> Cell:
    """It is shown with an exponent where its column's decimals would hide it."""
    if abs(value) >= _LARGEST_WHOLE or (
        abs(value) < 10.0 ** (1 - decimals) and round(value, decimals) != value
    ):
        return value, _SCIENTIFIC
    return value, "#,##0." + "0" * decimals if decimals else "0"


def _decimals(values: FloatArray) -> int:
    """All that rounded numbers have, or else enough for four digits of a typical one."""
    sizes = abs(values[(values != 0) & (abs(values) < _LARGEST_WHOLE)])
    for decimals in range(5):
        if (sizes.round(decimals) == sizes).all():
            return decimals
    return int(np.clip(3 - np.floor(np.log10(np.median(sizes))), 1, 5))
