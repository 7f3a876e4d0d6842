"""Excel and OpenDocument workbooks."""

import datetime
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from glassfit.data.files.cells import TEXT, Cells, Column, Origin, match, tidy
from glassfit.data.files.numbers import unmistakable
from glassfit.data.files.options import Reading
from glassfit.data.files.rows import HEAD_ROWS, Row, batches, count_named, filled
from glassfit.messages import quoted, suggestion


@dataclass(frozen=True)
class Workbook:
    path: Path
    reading: Reading

    def batches(self, wanted: Collection[str]) -> Iterator[Cells]:
        try:
            with self.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                sheets = {name: self._rows(book, name) for name in self._offered(book)}
        except CalamineError as error:
            raise ValueError(f"{self.path} is not a workbook that can be opened ({error}).") from None
        name = self._choose(sheets, wanted)
        origin = Origin(f"{self.path} (sheet {name!r})", "row")
        return batches(iter(sheets[name]), origin, self.reading, wanted, _as_columns)

    def _offered(self, book: CalamineWorkbook) -> list[str]:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if self.reading.sheet is None:
            return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        names = [sheet.name for sheet in sheets]
        if found := match(self.reading.sheet, names):
            return [found]
        hint = suggestion(self.reading.sheet, names) or f" It has {quoted(names)}."
        raise ValueError(f"{self.path} has no sheet {self.reading.sheet!r}.{hint}")

    def _rows(self, book: CalamineWorkbook, sheet: str) -> list[Row]:
        found = book.get_sheet_by_name(sheet, load_merged_cells=False)
        rows = found.to_python(skip_empty_area=False, preserve_errors=True)
        return list(filled(enumerate(([*map(_plain, row)] for row in rows), 1), self.reading))

    def _choose(self, sheets: dict[str, list[Row]], wanted: Collection[str]) -> str:
        """The one sheet that names the wanted columns."""
        counts = {
            name: max(count_named(cells, wanted) for _, cells in islice(rows, HEAD_ROWS))
            for name, rows in sheets.items()
            if rows
        }
        best = [name for name, count in counts.items() if count == max(counts.values())]
        if not best:
            raise ValueError(f"{self.path} is empty.")
        if len(best) > 1:
            problem = "could each be the table" if counts[best[0]] or not wanted else f"lack {quoted(wanted)}"
            raise ValueError(f"The sheets {quoted(best)} of {self.path} {problem}. Pass --sheet.")
        return best[0]


def _plain(cell: Any) -> Any:
    if isinstance(cell, CellError):
        return cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell


def _as_columns(rows: list[list[Any]]) -> Iterator[Column]:
    """All as text, since each cell of a sheet has a type of its own and a column has none."""
    return (tidy(pa.array(map(_as_text, cells), TEXT)) for cells in zip(*rows, strict=True))


def _as_text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):
        # As the sheet itself holds it: in days.
        cell = cell / datetime.timedelta(days=1)
    return unmistakable(cell) if isinstance(cell, float) else str(cell)
