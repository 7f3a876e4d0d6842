"""Warnings, and the wording that errors and notes share."""

import difflib
import inspect
import traceback
import warnings
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

_MOST_LISTED = 8
#: Modules that only pass a warning on.
_RELAYS = (__name__, "glassfit.data.notes")


class DataWarning(UserWarning):
    """The data made glassfit do something that the user should know of."""


class UnfamiliarWarning(DataWarning):
    """Rows to predict have a new label, or missing values in a column that was complete in training."""


class ParameterError(ValueError):
    """The value of a parameter is not allowed.

    Attributes
    ----------
    parameter : str
        Its name, with which the message starts. The command line shows its own option in that place.
    problem : str
        The rest of the message.
    """

    def __init__(self, parameter: str, problem: str) -> None:
        super().__init__(parameter, problem)
        self.parameter, self.problem = parameter, problem

    def __str__(self) -> str:
        return f"{setting(self.parameter)} {self.problem}"


class Notation:
    """How the user sets a parameter. This is Python's way, and each command has its own."""

    def write(self, parameter: str, *value: object) -> str:
        return "=".join([parameter, *map(repr, value)])

    def offers(self, parameter: str) -> bool:
        return True


#: The last one is in use. It is not by thread, since a command's fits may run on several.
_notations = [Notation()]


def setting(parameter: str, *value: object) -> str:
    """A parameter, with or without a value, as the user types it: ``n_jobs=2``, or ``--jobs 2``."""
    return _notations[-1].write(parameter, *value)


def advice(sentence: str, parameter: str, *value: object) -> str:
    """`sentence` with the setting in place of ``{}``, or nothing if the command has no such option."""
    return sentence.format(setting(parameter, *value)) if _notations[-1].offers(parameter) else ""


@contextmanager
def settings_written_in(notation: Notation) -> Iterator[None]:
    _notations.append(notation)
    try:
        yield
    finally:
        _notations.pop()


class HeldWarning(NamedTuple):
    message: str
    category: type[Warning]


#: The held warnings, keyed by the line that warned and by the column. Each thread has its own.
_held: ContextVar[dict[Hashable, HeldWarning] | None] = ContextVar("held", default=None)


def warn(message: str, category: type[Warning] = DataWarning, *, column: str | None = None) -> None:
    """Warn at the user's line, however deep in the package the cause is."""
    stack = traceback.walk_stack(inspect.currentframe())
    cause, line = next(call for call in stack if call[0].f_globals.get("__name__") not in _RELAYS)
    _raise_or_hold((cause.f_code, line, column), HeldWarning(message, category))


def _raise_or_hold(kind: Hashable, warning: HeldWarning) -> None:
    if (held := _held.get()) is not None:
        held.setdefault(kind, warning)
        return
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("glassfit", "contextlib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(warning.message, warning.category, stacklevel=level)


@contextmanager
def held_warnings() -> Iterator[dict[Hashable, HeldWarning]]:
    """Keeps the first of each kind of glassfit's warnings in this thread, and raises none."""
    held: dict[Hashable, HeldWarning] = {}
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def gathered_warnings(notes: list[str], *, repeat: bool = True) -> Iterator[None]:
    """Many fits say the same thing. Each kind of warning becomes one note, and is raised once.

    New labels and missing values in a fold's test rows are expected, so they become notes only.
    """
    with held_warnings() as held:
        yield
    for kind, warning in held.items():
        notes.append(warning.message)
        if repeat and warning.category is not UnfamiliarWarning:
            _raise_or_hold(kind, warning)


def joined(phrases: Iterable[str], conjunction: str = "and") -> str:
    """``a, b and c``; a long list ends in a count of the rest."""
    shown = list(phrases)
    if len(shown) > _MOST_LISTED:
        shown[_MOST_LISTED - 1 :] = [f"{len(shown) - _MOST_LISTED + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(items: Iterable[object]) -> str:
    """``'a', 'b' and 'c'``."""
    return joined(map(repr, items))


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """``1 row``, ``1,200 rows``."""
    return f"{number:,.10g} {noun if number == 1 else plural or noun + 's'}"


def suggestion(mistyped: object, valid: Iterable[object]) -> str:
    """`` Did you mean 'age'?``, or nothing if no valid name is near."""
    by_folded = {str(name).casefold(): name for name in valid}
    nearest = difflib.get_close_matches(str(mistyped).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def written(cell: object) -> str:
    """A cell of a table as a person would write it, rounded for reading."""
    if isinstance(cell, float):
        return f"{cell:.0f}" if 1e6 <= abs(cell) < 1e15 else f"{cell:.6g}"
    return str(cell).removesuffix(" 00:00:00")
