"""The tests that find a level's cells in SQL, as `LabelIndex` and case folding find them in Python."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from glassfit.analysis.export.sql_dialects import SQL
from glassfit.data.codings import Levels
from glassfit.data.labels import Label, Time, Value, folded, is_fraction_text, narrowed

#: An expression and a literal that it equals; or a whole condition and nothing.
Test = tuple[str, str]


def level_tests(levels: Levels, column: str, dialect: SQL) -> dict[str, dict[int, str]]:
    """By expression and level, the literals that it may equal. Any one test that holds finds the level."""
    index, exact = levels.index, dialect.as_text(column)
    loose, alike = f"LOWER(TRIM({exact}, {dialect.spaces}))", Counter(map(_likeness, levels.labels))
    number = dialect.number_or_null(column)
    stored_number = f"CASE WHEN NOT {dialect.is_text(column)} THEN {number} END"

    def tests(code: int, label: Label, value: Value | None) -> Iterator[Test]:
        is_unique = value is not None and index.by_value.get(narrowed(value)) == code
        if is_unique and value in (0, 1):
            yield loose, dialect.text("true" if value else "false")
        if isinstance(value, Time):
            if is_unique:
                yield (
                    _time_or_null(column, value, label, levels, dialect),
                    dialect.literal(value.microseconds),
                )
        elif value is not None and (isinstance(value, float) or abs(value) < 2**53):
            if is_unique and not is_fraction_text(label, value):
                yield _near(number, value, dialect)
                return
            if is_unique:
                yield _near(stored_number, value, dialect)
            elif not isinstance(label, str):
                yield stored_number, dialect.literal(value)
        if alike[_likeness(label)] == 1:
            yield from ((loose, literal) for literal in _lower_cases(str(label), dialect))
        else:
            yield exact, dialect.text(str(label))

    found = defaultdict[str, dict[int, str]](dict)
    for code, (label, value) in enumerate(zip(levels.labels, index.values, strict=True)):
        for subject, literal in tests(code, label, value):
            found[subject][code] = ", ".join(filter(None, [found[subject].get(code), literal]))
    return found


def _time_or_null(column: str, time: Time, label: Label, levels: Levels, dialect: SQL) -> str:
    if time.kind == "duration" and levels.from_objects and "day" in str(label):
        dialect.require_durations(column)
    return (
        f"CASE WHEN {dialect.is_time(column, time.kind)} THEN {dialect.microseconds(column, time.kind)} END"
    )


def _near(number: str, value: float, dialect: SQL) -> Test:
    """A whole number itself; for a fraction, whatever rounds to the same 32 bits."""
    narrow = np.float32(value) if abs(value) < 2**24 else np.float32(0)
    if narrow.is_integer():
        return number, dialect.literal(value)
    low, high = (
        (float(narrow) + float(np.nextafter(narrow, np.float32(end)))) / 2 for end in (-np.inf, np.inf)
    )
    return f"{number} BETWEEN {dialect.literal(low)} AND {dialect.literal(high)}", ""


def _lower_cases(label: str, dialect: SQL) -> list[str]:
    text = label.strip(" \t\n\r\u00a0")
    if text.isascii():
        return [dialect.text(text.lower())]
    # Which other letters LOWER changes depends on the database, so the usual cases are all listed.
    cases = [text, text.lower(), text.upper(), text.title(), text.capitalize()]
    forms = dict.fromkeys(
        [text, *(unicodedata.normalize(form, own) for form in ("NFC", "NFD") for own in cases)]
    )
    return [f"LOWER({dialect.text(own)})" for own in forms if folded(own) == folded(text)]


def _likeness(label: Label) -> str:
    """Equal for labels that a database may fold together: it drops the dot of İ, which Python keeps."""
    return folded(label).replace("\u0307", "")
