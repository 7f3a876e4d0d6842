"""Which files a path, a folder or a pattern stands for."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".zst", ".lz4")
_TABLE_SUFFIXES = (*PARQUET_SUFFIXES, ".csv", ".tsv")
#: Folders that hold the log of a table, beside files that the log has withdrawn.
_LOGS = ("_delta_log", ".hoodie")
_BACKUP = re.compile(r"(?i)(?:~|\.(?:bak|old|orig|tmp|crc))$")


@dataclass(frozen=True)
class File:
    path: Path
    #: The columns that folders named ``column=label`` above it stand for.
    labels: dict[str, str | None] = field(default_factory=dict)


def find_files(source: Any) -> list[File]:
    """Each file once, in order of name. `pyarrow.dataset` takes no patterns, and would read backups too."""
    given = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    if not given or not all(isinstance(each, str | os.PathLike) for each in given):
        raise TypeError(
            "source must be a path, a folder, a pattern, a list of those or a Dask data frame, but it is "
            f"{'empty' if not given else 'a ' + type(source).__name__}. For a table in memory, call fit."
        )
    places = [Path(each).expanduser() for each in given]
    found: dict[Path, Path] = {}
    for path in (path for place in places for path in _files_at(place)):
        first = found.setdefault(_uncompressed(path.resolve()), path)
        if not first.samefile(path):
            raise ValueError(f"{first} and {path} differ only in compression. Name one of them.")
    folders = [*filter(Path.is_dir, places), *(path.parent for path in found.values())]
    base = os.path.commonpath([folder.absolute() for folder in folders])
    return [File(path, _partition(path.absolute().parent.relative_to(base))) for path in found.values()]


def _files_at(place: Path) -> list[Path]:
    if place.is_file():
        return [place]
    if place.is_dir():
        if any((place / log).is_dir() for log in _LOGS):
            raise ValueError(
                f"{place} is a Delta or Hudi table, which keeps old rows. List its current files."
            )
        inside = [path for path in place.rglob("*") if _uncompressed(path).suffix.lower() in _TABLE_SUFFIXES]
        paths = [path for path in inside if not any(map(_is_hidden, path.relative_to(place).parts))]
    else:
        paths = list(map(Path, glob.glob(str(place), recursive=True)))  # noqa: PTH207
        spelt_out = set(place.parts)
        paths = [
            p
            for p in paths
            if not any(map(_is_hidden, set(p.parts) - spelt_out)) and not _BACKUP.search(p.name)
        ]
    if files := sorted(filter(Path.is_file, paths)):
        return files
    raise ValueError(
        f"{place} has no Parquet or CSV files." if place.is_dir() else f"There is no file {place}."
    )


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED_SUFFIXES else path


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_", "~$")) and "=" not in name


def _partition(folder: Path) -> dict[str, str | None]:
    import pyarrow.dataset as ds

    keys = [unquote(part.partition("=")[0]) for part in folder.parts if "=" in part]
    hive = ds.HivePartitioning(pa.schema([(key, pa.string()) for key in keys]))
    return dict.fromkeys(keys) | dict(ds.get_partition_keys(hive.parse(f"{folder.as_posix()}/")))
