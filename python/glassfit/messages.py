"""Warnings, and the wording that errors and notes share."""

import difflib
import inspect
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_MOST_LISTED = 8


class DataWarning(UserWarning):
    """The data made glassfit do something that the user should know of."""


class UnfamiliarWarning(DataWarning):
    """Rows to predict hold a label or a gap that training did not."""


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn at the user's line, however deep in the package the cause is."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("glassfit", "contextlib"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def gathered_warnings(notes: list[str], *, repeat: bool = True) -> Iterator[None]:
    """Many fits say the same thing. Each kind of warning becomes one note, and is raised once.

    Labels and gaps that only a fold's test rows have are to be expected, and are only noted.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    seen = set()
    for warning in caught:
        message = str(warning.message)
        kind = re.sub(r"\d[\d,.]*|: .*", "", message)
        if kind not in seen:
            seen.add(kind)
            notes.append(message)
            if repeat and warning.category is not UnfamiliarWarning:
                warn(message, warning.category)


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
