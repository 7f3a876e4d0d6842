"""Results, models and tables as the sheets of an Excel workbook."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from glassfit.atomic import replacing
from glassfit.data.containers import read_table
from glassfit.data.files.excel import check_size, write_workbook
from glassfit.messages import ParameterError


def to_excel(results: Any, path: str | os.PathLike[str]) -> None:
    """Write results to an Excel workbook. Every result and fitted model also has this as a method.

    Each table gets a sheet, with its headings in the first row. The sheets Measures and Notes follow.
    Numbers and dates keep their types, and text stays text even if it looks like a formula or a link.

    Parameters
    ----------
    results : result, fitted model or table, or a dict of them by name
        The names become those of the sheets, as far as Excel allows.
    path : str or path
        It ends in ``.xlsx``. An earlier file is replaced only once the new one is complete.
    """
    if Path(path).suffix.lower() != ".xlsx":
        raise ParameterError("path", f"must end in .xlsx, but it is {os.fspath(path)!r}.")
    if not (named := results if isinstance(results, Mapping) else {"Table": results}):
        raise ParameterError("results", "is empty, so there is nothing to write.")
    sheets = list(_sheets(named))
    for _, table in sheets:
        check_size(*table.shape)
    with replacing(path) as file:
        write_workbook(file, ((name, [table]) for name, table in sheets))


def tables_of(result: Any) -> dict[str, pd.DataFrame]:
    """A result's tables, with their indexes as columns. The main one is first, with heading ``""``."""
    if isinstance(result, pd.Series):
        result = result.to_frame("value" if result.name is None else result.name)
    if isinstance(result, pd.DataFrame):
        return {"": _flat(result)}
    if hasattr(result, "_excel_tables"):
        return {heading: _flat(table) for heading, table in result._excel_tables().items()}
    if not hasattr(result, "shape"):
        kind = type(result).__name__
        raise TypeError(f"to_excel takes results, fitted glassfit models and tables, but got a {kind}.")
    raw = read_table(result)
    return {"": pd.concat(map(raw.series, range(raw.n_columns)), axis=1, keys=raw.names)}


def _sheets(results: Mapping[Any, Any]) -> Iterator[tuple[str, pd.DataFrame]]:
    measures, notes = [], []
    for name, result in results.items():
        yield from ((heading or str(name), table) for heading, table in tables_of(result).items())
        if hasattr(result, "_excel_tables"):
            summary = result.summary() if hasattr(result, "summary") else result
            measures += [(name, *pair) for pair in summary.stats.items()]
            notes += [(name, sentence) for sentence in (summary.title, *summary.notes)]
    for heading, rows, columns in (("Measures", measures, ["measure", "value"]), ("Notes", notes, ["note"])):
        if rows:
            table = pd.DataFrame(rows, columns=["sheet", *columns], dtype=object)
            yield heading, table if len(results) > 1 else table[columns]


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.columns, pd.MultiIndex):
        table = table.set_axis([": ".join(map(str, parts)) for parts in table.columns], axis=1)
    index = table.index
    if index.names == [None] and index.equals(pd.RangeIndex(len(table))):
        return table
    unnamed = "row" if index.dtype.kind in "iu" else "name"
    names = [unnamed if name is None else name for name in index.names]
    return table.reset_index(names=names, allow_duplicates=True)
