"""The kinds of value that options take."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from glassfit.data.files.cells import match
from glassfit.data.files.finding import COMPRESSED_SUFFIXES, WORKBOOK_SUFFIXES
from glassfit.messages import joined, suggestion

#: A leading zero marks a code.
_NUMBER = r"\s*[-+]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*"
_DATE = r"\d{4}-\d\d-\d\d"


class Named(click.Choice[str]):
    """One of a few names. A mistyped one is answered with the nearest."""

    def __init__(self, names: Iterable[str]) -> None:
        super().__init__(list(names), case_sensitive=False)

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        hint = suggestion(value, self.choices) or f" Choose from {', '.join(self.choices)}."
        return f"{value!r} is unknown.{hint}"


class InputFile(click.ParamType[Path]):
    name = "file"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if not (path := Path(value)).exists():
            beside = [str(path.with_name(other.name)) for other in path.parent.glob("*") if other.is_file()]
            self.fail(f"there is no file {value!r}.{suggestion(value, beside)}")
        if not path.is_file():
            self.fail(f"{value!r} is not a file.")
        return path


class OutputFile(click.ParamType[Path]):
    """With any name, unless `suffixes` are given."""

    name = "file"

    def __init__(self, *suffixes: str) -> None:
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if self._suffixes and Path(value).suffix.lower() not in self._suffixes:
            self.fail(f"it writes {joined(self._suffixes, 'or')}, and {value!r} is named otherwise.")
        return Path(value)


class TableFile(OutputFile):
    """A name that promises no other format gets CSV."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if Path(value).suffix.lower() in {*WORKBOOK_SUFFIXES, *COMPRESSED_SUFFIXES, ".zip"} - {".xlsx"}:
            self.fail(f"it writes CSV, .xlsx or .parquet, and {value!r} is named otherwise.")
        return Path(value)


def check_outputs(outputs: Mapping[str, Path], inputs: Iterable[Path]) -> None:
    """Before the work starts. `outputs` are by option."""
    taken = dict.fromkeys(inputs, "an input")
    for option, path in outputs.items():
        folder, refusal = path.resolve().parent, f"{option} cannot write {os.fspath(path)!r}"
        for other, role in taken.items():
            if (
                path.samefile(other)
                if path.exists() and other.exists()
                else path.resolve() == other.resolve()
            ):
                raise ValueError(f"{refusal}: it is {role}. Choose another name.")
        if path.exists() and not path.is_file():
            raise ValueError(f"{refusal}: it is a folder or a device. Name a file.")
        if not folder.is_dir():
            raise ValueError(f"{refusal}: its folder does not exist.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"{refusal}: it is read-only.")
        taken[path] = f"also given to {option}"


def setting(text: str) -> tuple[str, Any]:
    """``max_depth=3``. The value is JSON, or else text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not NAME=VALUE.")
    try:
        return name, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
    except json.JSONDecodeError:
        return name, value


def limits(text: str) -> tuple[str, Any]:
    """A range, ``speed=800:1200``, as a tuple; labels, ``plate=A,B``, as a list; or numbers as a set."""
    name, _, values = (part.strip() for part in text.partition("="))
    for kind, read in ((_NUMBER, float), (_DATE, str)):
        if name and (ends := re.fullmatch(rf"({kind})?(?::|\.\.)({kind})?", values)):
            return name, tuple(end and read(end) for end in ends.groups())
    if not name or not all(items := [item.strip() for item in values.split(",")]):
        raise ValueError(
            f"{text!r} is neither a range, such as speed=800:1200, nor a list, such as plate=A,B."
        )
    return name, set(map(float, items)) if all(re.fullmatch(_NUMBER, item) for item in items) else items


def split_names(given: Iterable[str], known: Sequence[str]) -> list[str]:
    """Commas separate the names of columns, except in a name that has them."""
    return [name for text in given for name in ([text] if match(text, known) else text.split(","))]


def costs(text: str) -> dict[Any, float]:
    """``bad=5,good=1`` by the actual class, or ``bad:good=5`` by the actual and the predicted class."""
    entry = rf"\s*([^=]+?)\s*=({_NUMBER})(?:,|$)"
    if not re.fullmatch(f"(?:{entry})+", text):
        raise ValueError(f"{text!r} is not a list of classes with their costs, such as bad=5,good=1.")
    return {
        tuple(key.split(":")) if key.count(":") == 1 else key: float(cost)
        for key, cost in re.findall(entry, text)
    }
