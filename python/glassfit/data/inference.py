"""Deciding, from the training cells, what a column is."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.cells import (
    DATE_TYPES,
    DURATION_TYPES,
    NUMBER_TYPES,
    as_texts,
    content_type,
    factorize,
    native,
    starts_with_text,
)
from glassfit.data.codings import NUMBERS, Coding, Dates, Durations, LeftOut, Levels, TimesOfDay
from glassfit.data.dates import DATE_TEXT, DURATION_TEXT, MONTH_NAME, NO_TIME, TIME_TEXT, as_dates
from glassfit.data.labels import Label, Time, Value, identities, labels_of
from glassfit.data.notes import Notes
from glassfit.data.vectors import are_counts
from glassfit.messages import counted, quoted, setting

_NUMBER = r"\s*[-+<>]?[$€£]?(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?\s*%?\s*"
#: Digits in threes, as in 1.250.000, group thousands. Other dotted digits are a version or an address.
_DOTTED, _THOUSANDS = r"\s*\d+(?:\.\d+){2,}\s*", r"\s*\d{1,3}(?:\.\d{3})+\s*"
#: Only the user can say which part is the day and which is the month.
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_LOCAL_DATE = (
    rf"(?:{_DAY}[-/.]{_DAY}[-/.](?:19|20)\d\d|(?:19|20)\d\d[/.]{_DAY}[/.]{_DAY}|{_DAY}/{_DAY}/\d\d"
    rf"|[0-3]\d\.[01]\d\.\d\d|(?i:(?:[a-z]+,? )?(?:{_DAY}[- ]?{MONTH_NAME}|{MONTH_NAME} {_DAY},?)[- ]?\d\d+)"
    r")(?:[ ,:]+\d\d?:\d\d.*)?"
    # Near ISO 8601: without separators, or with the name of a zone.
    r"|\d{8}T\d{4}.*|\d{4}-\d\d-\d\d[ T][\d:.]+(?: [A-Z]{1,3}T|\S*\[.*\])"
)
#: Every date, time and number has a digit, which follows a space unless the text starts with no letter.
_VALUE_LIKE = re.compile(r"(?s)\d|(?:[^A-Za-z]|[^ ]* ).*\d|\s*(?:NaT\s*)?$")
_TEXT_OF = {"dates": DATE_TEXT, "times of day": TIME_TEXT, "durations": DURATION_TEXT}

#: Text with fewer distinct values than this is never taken for identifiers or whole-number measurements.
_FEW_LABELS = 10
#: From this many labels on, it pays to look at them all at once.
_MANY_LABELS = 300
#: Decimals are taken for measurements from this many on.
_FEWEST_DECIMALS = 4
#: A mixture of numbers and words is a scale of answers within these limits, and otherwise an error.
_MOST_ANSWERS, _ROWS_AN_ANSWER, _WORDS_SHARE = 20, 10, 0.1
#: The share of rows with a label of their own from which text is taken for identifiers.
_IDENTIFIER_SHARE = 0.95


@dataclass(frozen=True)
class EncodedColumn:
    coding: Coding
    values: AnyArray


def learn_column(
    cells: pd.Series, name: str, *, marked: bool, weights: FloatArray | None, notes: Notes
) -> EncodedColumn:
    """`marked` says that the user listed the column in `categorical_features`."""
    cells = native(cells)
    content = "string" if starts_with_text(cells) else content_type(cells)
    coding: Coding
    if marked or content in ("categorical", "boolean"):
        return _levels(cells, *factorize(cells, name), weights)
    if content in DATE_TYPES and cells.notna().any():
        return _dates(cells, name)
    if content in NUMBER_TYPES or (content != "string" and cells.isna().all()):
        coding = NUMBERS
    elif content in DURATION_TYPES:
        coding = Durations()
    elif content == "time":
        coding = TimesOfDay()
    else:
        return _text(cells, name, weights, notes)
    return EncodedColumn(coding, coding.encode(cells, name))


def _dates(cells: pd.Series, name: str) -> EncodedColumn:
    dates = as_dates(cells, name)
    zone = dates.dt.tz
    # Only a zone of the tz database has a name that opens again; any other is shown as UTC.
    coding = Dates(
        None if zone is None else getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"
    )
    return EncodedColumn(coding, coding.encode(dates, name))


def _text(cells: pd.Series, name: str, weights: FloatArray | None, notes: Notes) -> EncodedColumn:
    positions, found = factorize(cells, name)
    if len(found) >= _FEWEST_DECIMALS and _may_be_values(found):
        texts = as_texts(found)
        if (kind := _kind_of_time(texts, name)) is not None:
            notes.add(f"The text of column {name!r} was read as {kind}.")
            if kind == "dates":
                return _dates(cells, name)
            coding = Durations() if kind == "durations" else TimesOfDay()
            return EncodedColumn(coding, coding.encode(cells, name))
        if not _is_scale(texts, positions):
            refuse_measurements(texts, name, _list_it())
    present = positions >= 0
    n_rows = (
        weights[present].sum()
        if weights is not None and are_counts(weights)
        else int(np.count_nonzero(present))
    )
    if len(found) >= max(_FEW_LABELS, _IDENTIFIER_SHARE * n_rows):
        notes.warn(
            f"Column {name!r} was left out: with {len(found):,} labels in {counted(n_rows, 'row')}, it "
            f"looks like row identifiers. List it in {setting('categorical_features')} to keep it.",
            column=name,
        )
        return EncodedColumn(LeftOut(), np.broadcast_to(0.0, len(cells)))
    return _levels(cells, positions, found, weights)


def _may_be_values(found: pd.Index) -> bool:
    """A quick look, since the patterns that tell dates, times and numbers are slow to compile."""
    return 2 * sum(map(bool, map(_VALUE_LIKE.match, map(str, found.tolist())))) >= len(found)


def _is_scale(texts: pd.Series, positions: IntArray) -> bool:
    """Whether the texts are a few much repeated answers, such as 1, 2, 5 and "some", and words are usual."""
    if len(texts) > _MOST_ANSWERS:
        return False
    counts = _core.count_positions(positions, len(texts))
    are_words = texts.str.contains("[A-Za-z]{2}") & ~texts.str.fullmatch(r"(?i)\W*(?:na|nan|null)\W*")
    n_words = counts[are_words.to_numpy(bool)].sum()
    return bool(_ROWS_AN_ANSWER * len(texts) <= counts.sum() <= n_words / _WORDS_SHARE)


def _list_it() -> str:
    return f"list the column in {setting('categorical_features')}"


def _kind_of_time(texts: pd.Series, name: str) -> str | None:
    """A key of `_TEXT_OF`, if that is what the distinct texts are."""
    if len(texts) < _FEW_LABELS:
        return None
    texts = texts.str.strip()
    texts = texts[~texts.isin(NO_TIME)]
    if texts.str.fullmatch(f"(?:{_LOCAL_DATE})").sum() >= max(_FEW_LABELS, 0.75 * len(texts)):
        raise ValueError(
            f"Column {name!r} holds dates written as text, such as {quoted(texts.iloc[:3])}. Convert it with "
            f"pandas.to_datetime and the format that they have, or {_list_it()} if these are labels."
        )
    others = {kind: texts[~texts.str.fullmatch(f"(?:{text})")] for kind, text in _TEXT_OF.items()}
    kind, words = min(others.items(), key=lambda pair: len(pair[1]))
    if len(texts) - len(words) < max(_FEW_LABELS, 3 * len(words)):
        return None
    if len(words):
        raise ValueError(
            f"Column {name!r} holds {kind} and also the text {quoted(sorted(words))}. Replace that text with "
            f"{kind} or missing values, or {_list_it()} if these are labels."
        )
    return kind


def refuse_measurements(distinct: Iterable[str], name: str, if_labels: str) -> None:
    """`if_labels` says what to do if the texts are labels after all."""
    texts = pd.Series(distinct, dtype="string[pyarrow]")
    are_numbers = texts.str.fullmatch(_NUMBER)
    numbers, words = texts[are_numbers], texts[~are_numbers]
    if len(numbers) < max(3 * len(words), _FEWEST_DECIMALS):
        return
    only_digits = numbers.str.fullmatch(r"\s*\d+\s*").all()
    are_codes = only_digits and numbers.str.fullmatch(r"\s*0\d+\s*").any()
    if are_codes or (numbers.str.fullmatch(_DOTTED) & ~numbers.str.fullmatch(_THOUSANDS)).mean() > 0.5:
        return
    how = f"(pandas.to_numeric; in a file, {setting('numeric', [name])})"
    way_out = f"or {if_labels} if these are labels."
    if len(words) and (len(numbers) >= _FEW_LABELS or numbers.str.contains(".", regex=False).any()):
        raise ValueError(
            f"Column {name!r} holds numbers and also the text {quoted(sorted(words))}. Replace that "
            f"text with numbers or missing values and convert the column {how}, {way_out}"
        )
    if not len(words) and not only_digits and len(numbers) >= _FEW_LABELS:
        raise ValueError(
            f"Column {name!r} holds numbers written as text, such as {quoted(numbers.iloc[:3])}. "
            f"Convert it to numbers {how}, {way_out}"
        )


def _levels(
    cells: pd.Series, positions: IntArray, found: pd.Index, weights: FloatArray | None
) -> EncodedColumn:
    """The spellings of one value are one level, whose label is the first of them in order."""
    declared = cells.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else None
    if _have_one_spelling(found if declared is None else found.astype(declared.categories.dtype)):
        order = found.argsort()  # Categories sort in their declared order.
        spellings, codes = [], np.empty_like(order)
        labels, codes[order] = tuple(found[order].tolist()), np.arange(len(order))
    else:
        labels, codes = _merged(spellings := labels_of(found), declared)
    if weights is None:
        by_spelling = _core.count_positions(positions, len(codes))
    else:
        by_spelling = np.bincount(positions + 1, weights, len(codes) + 1)[1:]
    totals = np.bincount(codes, by_spelling)
    coding = Levels(
        labels=labels,
        shares=totals / (totals.sum() or 1),
        ordered=bool(declared is not None and declared.ordered),
        from_objects=found.inferred_type != "string"
        and any(
            isinstance(label, str) and not isinstance(cell, str)
            for label, cell in zip(spellings, found, strict=False)
        ),
    )
    return EncodedColumn(coding, coding.at(positions, codes.tolist()))


def _have_one_spelling(found: pd.Index) -> bool:
    """Whether they are integers, or many texts that spell no number, date or duration."""
    if found.dtype.kind in "iu":
        return True
    if len(found) < _MANY_LABELS or found.inferred_type != "string":
        return False
    return not as_texts(found).str.match("[^A-Za-z]|(?i:true|false)").any()


def _merged(
    spellings: list[Label], declared: pd.CategoricalDtype | None
) -> tuple[tuple[Label, ...], IntArray]:
    """The labels in order, and each spelling's position among them."""
    identity = dict(zip(spellings, identities(spellings), strict=True))
    if declared is None:
        in_order = _sorted(identity)
    else:
        in_order = [label for label in labels_of(declared.categories) if label in identity]
    firsts: dict[Value | str, Label] = {}
    for label in in_order:
        firsts.setdefault(identity[label], label)
    code_of = dict(zip(firsts, range(len(firsts)), strict=True))
    return tuple(firsts.values()), np.array([code_of[identity[label]] for label in spellings], np.intp)


def _sorted(identity: dict[Label, Value | str]) -> list[Label]:
    """Numbers, then dates and durations in the order of time, then other text."""
    times = {label: value for label, value in identity.items() if isinstance(value, Time)}
    return [
        *sorted(label for label in identity if not isinstance(label, str)),
        *sorted(times, key=lambda label: (times[label], label)),
        *sorted(label for label in identity if isinstance(label, str) and label not in times),
    ]
