"""Reading what is known of each life: whether it ended, and between which times."""

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data import vectors
from glassfit.data.codings import NUMBERS
from glassfit.data.labels import factorize_values
from glassfit.messages import quoted, setting, warn

_ENDED = {
    "1",
    "true",
    "yes",
    "y",
    "t",
    "event",
    "failed",
    "failure",
    "fail",
    "broken",
    "dead",
    "died",
    "death",
}
_RUNNING = {
    "0",
    "false",
    "no",
    "n",
    "censored",
    "suspended",
    "suspension",
    "running",
    "runout",
    "alive",
    "survived",
}
#: F is false beside T, and failed beside S (suspended) or C (censored).
_LETTERS = {"t": {"f": 0.0}, "s": {"f": 1.0, "s": 0.0}, "c": {"f": 1.0, "c": 0.0}}
_NAMES_OF_THE_OPPOSITE = ("censor", "suspen", "running", "runout", "alive", "survived")


def event_flags(cells: pd.Series, name: str) -> FloatArray:
    """1 where a life ended and 0 where it was censored, from yes or no, or from words that say which."""
    if (
        isinstance(cells.dtype, np.dtype)
        and cells.dtype.kind in "biuf"
        and ((cells == 0) | (cells == 1)).all()
    ):
        flags, words = cells.to_numpy(np.float64), {"1"}
    else:
        codes, labels = factorize_values(cells, name)
        vectors.refuse_missing(codes < 0, cells, name)
        flags, words = _meanings(labels.tolist(), name)[codes], set(map(_word, labels))
    is_yes_or_no = not words.isdisjoint({"1", "true", "yes", "y", "t"})
    if is_yes_or_no and any(word in str(cells.name).casefold() for word in _NAMES_OF_THE_OPPOSITE):
        warn(
            f"{name} was read as yes for a failure, but the name {cells.name!r} suggests the opposite. If "
            "yes marks a unit that was still running, pass the column's negation."
        )
    return np.ascontiguousarray(flags)


def _advice(label: object) -> str:
    """The command line has an option for what is a comparison in Python."""
    return f"event=status == {label!r}" if setting("failed") == "failed" else setting("failed", label)


def _word(label: object) -> str:
    return str(label).strip().casefold().removesuffix(".0")


def _meanings(labels: list[object], name: str) -> FloatArray:
    words = [_word(label) for label in labels]
    known = dict.fromkeys(_ENDED, 1.0) | dict.fromkeys(_RUNNING, 0.0)
    for letter in _LETTERS.keys() & words:
        known |= _LETTERS[letter]
    if set(words) <= known.keys():
        return np.array([known[word] for word in words])
    if set(words) <= {"1", "2"}:
        raise ValueError(
            f"{name} is coded 1 and 2, not yes or no. In R's tables 2 is a failure, and in others 1 is. Say "
            f"which is meant, as in {_advice(2)}."
        )
    raise ValueError(
        f"{name} must be yes or no: True or 1 where the unit failed, and False or 0 where it was censored. "
        f"It holds {quoted(sorted(labels, key=str))}. Say which is a failure, as in {_advice(labels[0])}."
    )


def upper_bounds(cells: pd.Series, name: str) -> FloatArray:
    """The upper bounds of lifetimes, which are missing or infinite for censored units."""
    return np.ascontiguousarray(NUMBERS.encode(cells, name), dtype=np.float64)


def fill_left_censored(y: pd.Series, upper: FloatArray) -> tuple[pd.Series, FloatArray | None]:
    """A row with only an upper bound gets that for its target. Also gives y as it was, if any did."""
    lower = upper_bounds(y, "y")
    is_open = ~(lower > -np.inf) & np.isfinite(upper)
    return (
        (pd.Series(np.where(is_open, upper, lower), y.index, name=y.name), lower)
        if is_open.any()
        else (y, None)
    )
