"""Where results may be written, checked before the work starts."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from glassfit.data.files.finding import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path]) -> None:
    """`outputs` are by option."""
    taken = dict.fromkeys(inputs, "an input")
    for option, path in outputs.items():
        if path is None:
            continue
        folder, refusal = path.resolve().parent, f"{option} cannot write {os.fspath(path)!r}"
        for other, role in taken.items():
            if _is_same(path, other):
                raise ValueError(f"{refusal}: it is {role}. Choose another name.")
        if path.exists() and not path.is_file():
            raise ValueError(f"{refusal}: it is a folder or a device. Name a file.")
        if not folder.is_dir():
            raise ValueError(f"{refusal}: its folder does not exist.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"{refusal}: it is read-only.")
        taken[path] = f"also given to {option}"


def require_csv(output: Path | None) -> None:
    if output and output.suffix.lower() in WORKBOOK_SUFFIXES + PARQUET_SUFFIXES:
        raise ValueError(f"--output writes CSV. Name it {output.with_suffix('.csv').name!r}, say.")


def _is_same(first: Path, second: Path) -> bool:
    return (
        first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()
    )
