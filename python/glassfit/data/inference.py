"""Deciding, from the training cells, what a column is."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.data.codings import (
    DATE_TYPES,
    DURATION_TYPES,
    NUMBERS,
    Coding,
    Dates,
    Durations,
    Label,
    LeftOut,
    Levels,
    as_dates,
    as_label,
    content_type,
    factorize,
)
from glassfit.data.notes import Notes
from glassfit.data.vectors import are_counts
from glassfit.messages import counted, quoted

NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "complex", "empty")
_NUMBER = re.compile(r"\s*[-+<>]?[$€£]?(\d+([.,]\d+)*|\.\d+)([eE][-+]?\d+)?\s*%?\s*")
_CODE = re.compile(r"\s*0\d+\s*")
_DATE = re.compile(r"\d{4}-(0[1-9]|1[0-2])(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?")

#: Text with fewer distinct values than this is never taken for identifiers or whole-number measurements.
_FEW_LABELS = 10
#: The share of rows with a label of their own from which text is taken for identifiers.
_IDENTIFIER_SHARE = 0.95


@dataclass(frozen=True)
class Learnt:
    coding: Coding
    values: AnyArray


def learn_column(
    cells: pd.Series, name: str, *, marked: bool, weights: FloatArray | None, notes: Notes
) -> Learnt:
    """`marked` says that the user listed the column in `categorical_features`."""
    content = content_type(cells)
    coding: Coding
    if marked or content in ("categorical", "boolean"):
        return _levels(cells, *factorize(cells, name), weights)
    if content in NUMBER_TYPES or cells.isna().all():
        coding = NUMBERS
    elif content in DATE_TYPES:
        coding = _dates(cells, name)
    elif content in DURATION_TYPES:
        coding = Durations()
    else:
        return _text(cells, name, weights, notes)
    return Learnt(coding, coding.encode(cells, name))


def _dates(cells: pd.Series, name: str) -> Dates:
    zone = as_dates(cells, name).dt.tz
    # Only a zone of the tz database has a name that opens again; any other is shown as UTC.
    return Dates(None if zone is None else getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC")


def _text(cells: pd.Series, name: str, weights: FloatArray | None, notes: Notes) -> Learnt:
    positions, found = factorize(cells, name)
    texts = [str(value) for value in found]
    if _holds_dates(texts, name):
        notes.add(f"The text of column {name!r} was read as dates.")
        return Learnt(Dates(), Dates().encode(cells, name))
    refuse_measurements(texts, name, "list the column in categorical_features")
    present = positions >= 0
    n_rows = weights[present].sum() if weights is not None and are_counts(weights) else present.sum()
    if len(texts) >= max(_FEW_LABELS, _IDENTIFIER_SHARE * n_rows):
        notes.warn(
            f"Column {name!r} was left out: with {len(texts):,} labels in {counted(n_rows, 'row')}, it "
            "looks like row identifiers. List it in categorical_features to keep it.",
            column=name,
        )
        return Learnt(LeftOut(), np.broadcast_to(0.0, len(cells)))
    return _levels(cells, positions, found, weights)


def _holds_dates(texts: list[str], name: str) -> bool:
    words = sorted(text for text in texts if not _DATE.fullmatch(text))
    if len(texts) - len(words) < max(_FEW_LABELS, 3 * len(words)):
        return False
    if words:
        raise ValueError(
            f"Column {name!r} holds dates and also the text {quoted(words)}. Replace that text with dates or "
            "missing values, or list the column in categorical_features if these are labels."
        )
    return True


def refuse_measurements(texts: list[str], name: str, if_labels: str) -> None:
    """`if_labels` says what to do if the texts are labels after all."""
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    words = sorted(set(texts) - set(numbers))
    only_digits = all(text.strip().isdigit() for text in numbers)
    has_decimals = any("." in text for text in numbers)
    if only_digits and any(map(_CODE.fullmatch, numbers)):
        return
    way_out = f"or {if_labels} if these are labels."
    if words and len(numbers) >= max(3 * len(words), 4 if has_decimals else _FEW_LABELS):
        raise ValueError(
            f"Column {name!r} holds numbers and also the text {quoted(words)}. Replace that text with "
            f"numbers or missing values and convert the column (pandas.to_numeric), {way_out}"
        )
    if not words and not only_digits and len(numbers) >= _FEW_LABELS:
        raise ValueError(
            f"Column {name!r} holds numbers written as text, such as {quoted(numbers[:3])}. "
            f"Convert it to numbers (pandas.to_numeric), {way_out}"
        )


def _levels(cells: pd.Series, positions: IntArray, found: list[object], weights: FloatArray | None) -> Learnt:
    labels = [as_label(value) for value in found]
    declared = cells.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else None
    if declared is None:
        in_order = sorted(set(labels), key=_sort_key)
    else:
        seen = set(labels)
        in_order = [label for label in map(as_label, declared.categories.tolist()) if label in seen]
    code_of = {label: code for code, label in enumerate(in_order)}
    codes = np.array([*(code_of[label] for label in labels), np.nan])[positions]
    present = positions >= 0
    totals = np.bincount(codes[present].astype(np.intp), None if weights is None else weights[present])
    coding = Levels(
        labels=tuple(in_order),
        shares=totals / (totals.sum() or 1),
        ordered=bool(declared is not None and declared.ordered),
        from_objects=any(label != value for label, value in zip(labels, found, strict=True)),
    )
    return Learnt(coding, codes)


def _sort_key(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label
