"""Excel and OpenDocument workbooks."""

import datetime as dt
import re
import zipfile
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from glassfit.arrays import AnyArray
from glassfit.data.files.cells import TEXT, Cells, Column, Header, match
from glassfit.data.files.layout import Row, count_named, find_header, first_rows, names_in
from glassfit.data.files.numbers import unmistakable
from glassfit.data.files.options import Reading
from glassfit.messages import quoted, setting, suggestion


class Workbook:
    """The one sheet that names the wanted columns."""

    def __init__(self, path: Path, reading: Reading, wanted: Collection[str]) -> None:
        is_ods = path.suffix.lower() == ".ods"
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=not is_ods)
                for name in _offered(book, path, reading.sheet)
            }
        rows = {
            name: sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            for name, sheet in sheets.items()
        }
        heads = {name: head for name in rows if (head := _head(rows[name], reading))}
        name = _choose(heads, path, wanted)
        header = Header(f"{path} (sheet {name!r})", unit="row")
        line = heads[name][find_header(heads[name], header, reading.header_line, wanted)][0]
        if is_ods:
            _refuse_merged_rows(path)
        merged = [] if is_ods else sheets[name].merged_cell_ranges
        # A name that is merged downwards stands beside a header of two rows, whose lower one has the names.
        line = max([line, *(bottom + 1 for (top, _), (bottom, _) in merged if top < line <= bottom)])
        grid = np.array(rows[name], object)
        for (top, left), (bottom, right) in merged:
            if top < grid.shape[0] and left < grid.shape[1]:
                grid[top : bottom + 1, left : (right if top >= line else left) + 1] = grid[top, left]
        self.header = replace(header, names=names_in([*map(_plain, grid[line - 1])]))
        lines = np.arange(line + 1, len(grid) + 1)
        kept = ~reading.skips(lines)
        columns = tuple(map(_column, grid[line:][kept].T))
        self._cells = Cells(self.header, self.header.names, columns, lines[kept])

    def batches(self, names: Collection[str] | None, n_cells: int) -> Iterator[Cells]:
        """The whole sheet, which is in memory already."""
        yield self._cells


def _offered(book: CalamineWorkbook, path: Path, asked: str | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if asked is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    if found := match(asked, names):
        return [found]
    raise ValueError(
        f"{path} has no sheet {asked!r}.{suggestion(asked, names) or f' It has {quoted(names)}.'}"
    )


def _head(rows: list[list[Any]], reading: Reading) -> list[Row]:
    lines = np.arange(reading.header_line or 1, len(rows) + 1)
    return first_rows(
        (line, [*map(_plain, rows[line - 1])]) for line in lines[~reading.skips(lines)].tolist()
    )


def _choose(heads: dict[str, list[Row]], path: Path, wanted: Collection[str]) -> str:
    counts = {name: max(count_named(cells, wanted) for _, cells in head) for name, head in heads.items()}
    best = [name for name, count in counts.items() if count == max(counts.values())]
    if not best:
        raise ValueError(f"{path} is empty.")
    if len(best) > 1:
        problem = "could each be the table" if counts[best[0]] or not wanted else f"lack {quoted(wanted)}"
        raise ValueError(f"The sheets {quoted(best)} of {path} {problem}. Pass {setting('sheet')}.")
    return best[0]


def _refuse_merged_rows(path: Path) -> None:
    """calamine does not say which cells of an OpenDocument sheet are merged."""
    with zipfile.ZipFile(path) as book:
        if re.search(rb'number-rows-spanned="(?!1")', book.read("content.xml")):
            raise ValueError(f"{path} has cells that are merged over several rows. Save it as .xlsx.")


def _plain(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def _column(cells: AnyArray) -> Column:
    """Of its cells' type. Each cell of a sheet has its own, and only a column that mixes them is text."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {str}:
        return Column.of_text(pa.array(cells, TEXT))
    if types <= {int, float}:
        numbers = pa.array(cells, pa.float64())
        known = np.asarray(numbers.drop_null())
        return Column(
            numbers.cast(pa.int64()) if ((known % 1 == 0) & (abs(known) < 2**53)).all() else numbers
        )
    if types <= {dt.date, dt.datetime}:
        return Column(pa.array(cells.astype("datetime64[us]")))
    if types in ({bool}, {dt.time}, {dt.timedelta}):
        return Column(pa.array(cells))
    return Column.of_text(pa.array(map(_as_text, map(_plain, cells)), TEXT))


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, dt.timedelta) and cell.days >= 0:
        return f"{cell // dt.timedelta(hours=1)}:{dt.datetime.min + cell:%M:%S.%f}"
    return None if cell is None else unmistakable(cell) if isinstance(cell, float) else str(cell)
