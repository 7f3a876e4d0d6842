"""Which rows of a text file or a sheet are the header, and which are cases."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc

from glassfit.arrays import AnyArray
from glassfit.data.files.cells import Cells, Header, among, flags, folded, tidy_name
from glassfit.messages import counted, setting, warn

#: A row's line, and its cells.
Row: TypeAlias = tuple[int, Sequence[Any]]

#: How far down a file its header may be, unless the user says where it is.
HEAD_ROWS = 50


def count_filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def count_named(cells: Sequence[Any], wanted: Collection[str]) -> int:
    return len({folded(str(cell)) for cell in cells} & set(map(folded, wanted)))


def first_rows(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if count_filled(row[1])), HEAD_ROWS))


def names_in(cells: Sequence[Any]) -> tuple[str, ...]:
    return tuple("" if cell is None else tidy_name(str(cell)) for cell in cells)


def find_header(head: list[Row], file: Header, header_line: int | None, wanted: Collection[str]) -> int:
    """The position in `head` of the row that names the `wanted` columns."""
    if header_line is not None:
        if not head or head[0][0] != header_line:
            raise ValueError(f"{file.at(header_line)} holds no column names. Check {setting('header_line')}.")
        return 0
    if not head:
        raise ValueError(f"{file.source} is empty.")
    # Only rows with fewer cells are passed over, so a name that is also a label never costs a row of data.
    sizes = [count_filled(cells) for _, cells in head]
    counts = [
        count_named(cells, wanted) if sizes[at] > max(sizes[:at], default=0) else 0
        for at, (_, cells) in enumerate(head)
    ]
    if wanted and not any(counts):
        # A name is mistyped, and the first row that is more than a title has those to suggest.
        counts = [min(2, size) for size in sizes]
    if at := counts.index(max(counts)):
        warn(f"{file.at(head[at][0])} is the header; {counted(at, file.unit)} above it went unread.")
    return at


def empty_rows(cells: Cells) -> AnyArray:
    empty = np.ones(len(cells.lines), bool)
    for column in cells.columns:
        if not column.values.null_count:
            return np.zeros_like(empty)
        empty &= column.by_row(flags(column.values.is_null()))
    return empty


def without_repeated_header(cells: Cells) -> Cells:
    """Files that were joined, and pages of a report, each bring their header."""
    named = [(name.lower(), column) for name, column in zip(cells.names, cells.columns, strict=True) if name]
    if not named or not all(column.is_text and column.plain_numbers is None for _, column in named):
        return cells
    names = [name for name, _ in named]
    named = [(name, replace(column, values=pc.utf8_lower(column.values))) for name, column in named]
    are_names = np.array([column.by_row(among(column.values, names)) for _, column in named])
    repeats = np.asarray(are_names.all(axis=0))
    # Where the names are also labels, they occur in other rows too.
    if not repeats.any() or are_names[:, ~repeats].any(axis=1).all():
        return cells
    in_place = np.all([column.by_row(among(column.values, [name])) for name, column in named], axis=0)
    if len(moved := cells.lines[repeats & ~in_place]):
        raise ValueError(
            f"{cells.header.at(moved[0])} repeats the header with the columns in another order. Give all "
            "rows one order."
        )
    warn(f"{cells.header.at(cells.lines[repeats][0])} repeats the header. Such rows were left out.")
    return cells.without(repeats)
