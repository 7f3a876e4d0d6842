"""From the rows of a text file or a sheet to named columns."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np

from glassfit.data.files.cells import Cells, Column, Origin, folded, tidy_name
from glassfit.data.files.options import Reading
from glassfit.messages import counted, quoted, warn

#: A row's line, and its cells.
Row: TypeAlias = tuple[int, list[Any]]

#: How far down a file its header may be without `header_line`.
HEAD_ROWS = 50
_BATCH_CELLS = 1 << 20
_TOTAL = re.compile(r"((grand )?totals?|totale|totaal|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


def filled(rows: Iterable[Row], reading: Reading) -> Iterator[Row]:
    """The rows that hold something and are not to be skipped."""
    for line, cells in rows:
        if any(map(_holds, cells)) and not (reading.skip_lines and reading.skips(line)):
            yield line, cells


def _holds(cell: object) -> bool:
    return bool(str(cell).strip())


def count_named(cells: Sequence[object], wanted: Collection[str]) -> int:
    return len({folded(str(cell)) for cell in cells} & set(map(folded, wanted)))


def batches(
    rows: Iterator[Row],
    origin: Origin,
    reading: Reading,
    wanted: Collection[str],
    as_columns: Callable[[list[list[Any]]], Iterable[Column]],
) -> Iterator[Cells]:
    """The rows below the header, which is the row that names the `wanted` columns."""
    (header_line, header), rows = _take_header(rows, origin, reading, wanted)
    names = tuple(tidy_name(str(cell)) for cell in header)
    refuse_repeats(names, origin.at(header_line))
    if wanted and not count_named(names, wanted):
        # The caller's word on the missing column says more than one on the rows below.
        rows = iter([(header_line, header)])
    rows = _without_total(_aligned(rows, names, header_line, origin), origin)
    while batch := list(islice(rows, max(1, _BATCH_CELLS // len(names)))):
        lines, cells = zip(*batch, strict=True)
        yield Cells(origin, names, tuple(as_columns(list(cells))), np.array(lines))


def refuse_repeats(names: Sequence[str], where: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"{where}: more than one column is named {quoted(repeated)}. Rename the repeats.")


def _take_header(
    rows: Iterator[Row], origin: Origin, reading: Reading, wanted: Collection[str]
) -> tuple[Row, Iterator[Row]]:
    if reading.header_line is not None:
        header = next((row for row in rows if row[0] >= reading.header_line), None)
        if header is None or header[0] != reading.header_line:
            raise ValueError(f"{origin.at(reading.header_line)} holds no column names. Check --header-line.")
        return header, rows
    head = list(islice(rows, HEAD_ROWS))
    if not head:
        raise ValueError(f"{origin.name} is empty.")
    # Only rows with fewer cells are passed over, so a name that is also a label never costs a row of data.
    sizes = [sum(map(_holds, cells)) for _, cells in head]
    counts = [
        count_named(cells, wanted) if sizes[at] > max(sizes[:at], default=0) else 0
        for at, (_, cells) in enumerate(head)
    ]
    if wanted and not any(counts):
        # A name is mistyped, and the first row that is more than a title has those to suggest.
        counts = [min(2, size) for size in sizes]
    at = counts.index(max(counts))
    if at:
        warn(f"{origin.at(head[at][0])} is the header; {counted(at, origin.unit)} above it went unread.")
    return head[at], chain(head[at + 1 :], rows)


def _aligned(rows: Iterator[Row], names: Sequence[str], header_line: int, origin: Origin) -> Iterator[Row]:
    width = len(names)
    least = max(position for position, name in enumerate(names, 1) if name)
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < least or any(map(_holds, cells[width:])):
                raise ValueError(
                    f"{origin.at(line)} has {counted(len(cells), 'cell')}, but the header on line "
                    f"{header_line} has {least}, taking {origin.separator!r} as the separator. Correct the "
                    f"line, or pass --skip-lines {line}, --separator or --header-line."
                )
            cells = (cells + [""] * width)[:width]
        yield line, cells


def _without_total(rows: Iterator[Row], origin: Origin) -> Iterator[Row]:
    """Refuses a last row of totals, which would be fitted as one huge case."""
    line, first, times = 0, None, Counter[str]()
    for line, cells in rows:
        first = cells[0] or next(filter(_holds, cells))
        if isinstance(first, str) and _TOTAL.fullmatch(first.strip()):
            times[first] += 1
        yield line, cells
    if isinstance(first, str) and times[first] == 1:
        raise ValueError(
            f"{origin.at(line)} starts with {first!r}, so it looks like a summary of the rows above. Pass "
            f"--skip-lines {line} to leave it out, or give it another label if it is a case."
        )
