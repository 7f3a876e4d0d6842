"""CSV that is safe to open in a spreadsheet."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa

from glassfit.data.files.cells import TEXT, Column, matches
from glassfit.data.files.numbers import are_numbers

#: Spreadsheets skip leading space, and East Asian ones also take the full-width signs.
_FORMULA = r"(?s)(?:[\t\r]|\s*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]).*"


def as_csv(frame: pd.DataFrame) -> bytes:
    """UTF-8 with commas, decimal points and ISO dates. Numbers keep every digit."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_defused(pa.array(map(str, frame.columns), TEXT)))
    writer.writerows(zip(*(_as_text(column) for _, column in frame.items()), strict=True))
    return text.getvalue().encode()


def _as_text(column: pd.Series) -> list[str | None]:
    if column.dtype.kind not in "iuf":
        # Before pandas 3, astype fails on a column of lists.
        text = column if column.dtype.kind == "O" else column.astype(str)
        return _defused(pa.array([str(cell) for cell in text], TEXT, mask=column.isna().to_numpy()))
    numbers: list[str | None] = pa.array(column).cast(TEXT).to_pylist()
    return numbers


def _defused(text: Column) -> list[str | None]:
    """An apostrophe before text that would be taken for a formula. A negative number is not one."""
    cells: list[str | None] = text.to_pylist()
    for row in np.flatnonzero(matches(text, _FORMULA) & ~are_numbers(text)):
        cells[row] = f"'{cells[row]}"
    return cells
