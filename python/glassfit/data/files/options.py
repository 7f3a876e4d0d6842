"""What a user can say about a file that the file does not say itself."""

import re
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from glassfit.arrays import AnyArray, IntArray
from glassfit.messages import ParameterError, suggestion
from glassfit.rules import one_of, whole

ORDERS = ("dmy", "mdy", "ymd")
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_RULES = {
    "header_line": whole(1),
    "decimal": one_of(*_MARKS),
    "date_order": one_of(*ORDERS),
    "first_year": whole(1700, 2100),
}


@dataclass(frozen=True)
class Reading:
    """None leaves it to the file."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    skip_lines: tuple[range, ...] = ()
    #: The decimal mark of cells that can be read both ways, such as 1.234.
    decimal: str | None = None
    date_order: str | None = None
    #: Years of two digits are in the hundred years from this one.
    first_year: int | None = None
    #: What stands for no value, in any column.
    missing_values: tuple[str, ...] = ()
    #: Columns of numbers, however they look.
    numeric: tuple[str, ...] = ()

    @classmethod
    def of(cls, **options: Any) -> Self:
        """From options as a user gives them."""
        names = [field.name for field in fields(cls)]
        given = {name: value for name, value in options.items() if value is not None}
        for name, value in given.items():
            if name not in names:
                raise ValueError(f"There is no option {name!r} for reading.{suggestion(name, names)}")
            if name in _RULES:
                _RULES[name].check(name, value)
            given[name] = _PARSERS[name](value) if name in _PARSERS else value
        return cls(**given)

    def skips(self, lines: IntArray) -> AnyArray:
        bounds = np.array([(span.start, span.stop) for span in self.skip_lines], np.int64).reshape(-1, 2)
        started, ended = (np.searchsorted(np.sort(bound), lines, "right") for bound in bounds.T)
        return np.asarray(started > ended)


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ParameterError("encoding", f"is {name!r}, which is not an encoding. Try cp1250, say.") from None
    return name


def _separator(text: str) -> str:
    if len(separator := _SEPARATORS.get(text, text)) != 1 or separator in '"\r\n' or not separator.isascii():
        raise ParameterError("separator", f"must be one ASCII character or 'tab', but it is {text!r}.")
    return separator


def _texts(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given if isinstance(given, list | tuple | set | range) else [given]))


def _span(text: str) -> range:
    if found := re.fullmatch(r"(\d+)(?:-(\d*))?", text.strip()):
        last = found[1] if found[2] is None else found[2] or 2**62
        if lines := range(int(found[1]), int(last) + 1):
            return lines
    raise ParameterError("skip_lines", f"has {text!r}, which is no line or span of lines: 2, 40-45 or 90-.")


_PARSERS: dict[str, Any] = {
    "encoding": _encoding,
    "separator": _separator,
    "decimal": _MARKS.get,
    "skip_lines": lambda given: tuple(_span(part) for text in _texts(given) for part in text.split(",")),
    "missing_values": _texts,
    "numeric": _texts,
}
