"""``glassfit fit`` on a file that is too large to hold."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from glassfit import _core
from glassfit.base.estimator import Estimator
from glassfit.cli.training import Columns, Roles, Task
from glassfit.data.files import Reading, open_table
from glassfit.data.files.sources import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from glassfit.large import rows
from glassfit.large.files import File, Files, ParquetFiles, SurveyedFiles, naming
from glassfit.large.fitting import fit_source, refuse_unsupported
from glassfit.large.source import Part
from glassfit.progress import progress

#: A file is fitted in memory while its cells take less than this share of it, as the fit makes copies.
_MEMORY_SHARE = 1 / 8
_COMPRESSED_SUFFIXES, _COMPRESSION = (".gz", ".bz2", ".zst"), 4
#: Enough of the target's first cells, and of its distinct values, to tell classes from numbers.
_SHOWN_VALUES = 1000


def is_too_large(path: Path) -> bool:
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix in PARQUET_SUFFIXES:
        with naming(path):
            stored = pq.read_metadata(path)
        size = 8 * stored.num_rows * stored.num_columns
    size *= _COMPRESSION if suffix in _COMPRESSED_SUFFIXES else 1
    return suffix not in WORKBOOK_SUFFIXES and 0 < _MEMORY_SHARE * _core.memory_limit() < size


def fit_in_batches(
    path: Path, reading: Reading, roles: Roles, jobs: int | None, build: Callable[[Task], Estimator]
) -> Estimator:
    needs_rows = {
        "--time": roles.time,
        "--groups": roles.groups,
        "--skip-missing-target": roles.skip_missing_target,
    }
    for option in (option for option, value in needs_rows.items() if value):
        raise ValueError(f"{option} needs all rows in memory. Leave it out, or pass --in-memory.")
    first = next(open_table(path, reading).batches([roles.target]), None)
    if first is None:
        raise ValueError(f"{path} has column names but no rows.")
    columns = Columns.of(first, roles)
    with _opened(path, reading, columns, jobs) as source:
        model = build(Task.of(_values_of(source, columns.target), columns, roles))
        try:
            refuse_unsupported(model)
        except ValueError:
            raise ValueError(
                f"{type(model).__name__} cannot read {path} in batches. Use another "
                "--model, such as boosting or additive, or pass --in-memory."
            ) from None
        used = rows.Roles.among(
            source.names,
            tuple(columns.predictors),
            target=columns.target,
            sample_weight=columns.weight,
            exposure=columns.exposure,
        )

        def opened(report: Callable[[int, int], None]) -> nullcontext[tuple[Files, rows.Roles]]:
            source.report = report
            return nullcontext((source, used))

        return fit_source(model, opened)


@contextmanager
def _opened(path: Path, reading: Reading, columns: Columns, jobs: int | None) -> Iterator[Files]:
    files = [File(path, {})]
    if path.suffix.lower() in PARQUET_SUFFIXES and reading == Reading() and not columns.numeric:
        stored = ParquetFiles(files, jobs)
        if set(columns.names) <= set(stored.names):
            yield stored
            return
    with SurveyedFiles(files, jobs) as text:
        with progress("Reading") as text.report:
            text.convert(reading, [columns.target], lambda _, survey: columns.spellings(survey))
        yield text


def _values_of(source: Files, target: str) -> pd.Series:
    """Some of the target's cells, with all of its values if those are few."""
    found: list[pd.Series] = []
    for cells in source.each(partial(_column, target), [target]):
        first, distinct = found or (cells[: 2 * _SHOWN_VALUES], cells[:0])
        found = [first, pd.concat([distinct, cells]).drop_duplicates()[:_SHOWN_VALUES]]
        if len(found[1]) == _SHOWN_VALUES:
            break
    return pd.Series(pd.concat(found)).dropna()


def _column(name: str, part: Part) -> pd.Series:
    return part.columns[name]
