"""Notes on the design of an experiment: repeated measures, numeric codes and empty cells."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from glassfit.arrays import IntArray
from glassfit.data.codings import Levels, Numbers
from glassfit.data.containers import RawTable
from glassfit.data.design import Design
from glassfit.data.repeats import ranks
from glassfit.data.subjects import could_be_subjects, has_attributes, is_named_as_subject, words_of
from glassfit.data.training import TrainingData
from glassfit.messages import counted, held_warnings, joined, quoted

_LABEL_WORDS = {
    *("block", "blk", "batch", "lot", "site", "plot", "rep", "replicate", "group", "treatment", "trt"),
    *("diet", "operator", "machine", "lab", "centre", "center", "region", "type", "variety", "supplier"),
    *("vendor", "brand", "method", "model", "line", "shift", "team", "code", "category", "class"),
}
_AMOUNT_WORDS = {
    *("time", "t", "x", "day", "days", "week", "weeks", "month", "year", "years", "hour", "hours", "age"),
    *("dose", "n", "num", "count", "size", "length", "rate"),
}
_MOST_LABELS = 30
#: Subjects are looked for in tables up to this size, where the search costs about what a fit does.
_MOST_ROWS, _MOST_COLUMNS = 10_000, 40
_MOST_CELLS = 1_000_000


def design_notes(data: TrainingData, design: Design, *, has_aliases: bool) -> list[str]:
    has_groups = data.response.groups is not None or (data.formula is not None and data.formula.bars)
    subject = None if has_groups else _subject(data)
    notes = []
    if subject is not None:
        notes.append(
            f"Column {subject!r} looks like the identifier of a subject that was measured repeatedly. The "
            "errors assume independent rows, and so may be far too small. Give it to the fit as "
            "its groups, or fit a mixed model."
        )
    if numbered := [name for name in _numbered_labels(data) if name != subject]:
        notes.append(
            f"The whole numbers in {quoted(numbered)} look like labels, but were fitted as a straight line. "
            f"If they are labels, mark them as categorical, or write C({numbered[0]}) in a formula."
        )
    return notes + (list(_empty_cells(data, design)) if has_aliases and data.formula else [])


def _numbered_labels(data: TrainingData) -> Iterator[str]:
    """Integer columns that look categorical: by their name, or as balanced codes from 1."""
    schema, profile = data.schema, data.schema.profile
    counts = profile.max - profile.min + 1
    for j in np.flatnonzero(
        profile.is_whole & (counts >= 3) & (counts <= min(_MOST_LABELS, data.n_rows / 2))
    ).tolist():
        name, count = schema.name(j), counts[j]
        words = words_of(name)
        if not isinstance(schema.coding(j), Numbers) or name not in (schema.source.given_names or ()):
            continue
        moments = [profile.min[j], profile.mean[j], profile.deviation[j] ** 2]
        is_balanced = np.allclose(moments, [1, (count + 1) / 2, (count**2 - 1) / 12], rtol=1e-9)
        if (words & _LABEL_WORDS or is_balanced) and not words & _AMOUNT_WORDS:
            yield name


def _subject(data: TrainingData) -> str | None:
    """The column that seems to identify subjects, among the predictors and the unused columns."""
    table, schema = data.table, data.schema
    if (
        data.n_rows > _MOST_ROWS
        or table.is_sparse
        or table.n_columns > _MOST_COLUMNS
        or not schema.given_names
    ):
        return None
    codes, found = cache(lambda j: ranks(table.column(j))), []
    spans = schema.profile.max - schema.profile.min + 1
    candidates = {
        schema.name(j): (codes(j), isinstance(schema.coding(j), Levels))
        for j in np.flatnonzero(schema.profile.is_whole & (spans >= 5)).tolist()
        if schema.name(j) in schema.source.names and isinstance(schema.coding(j), Levels | Numbers)
    }
    # What a formula derives from a column is constant within its values by construction.
    candidates = {
        name: each for name, each in candidates.items() if not data.formula or _occurs_once(data, name)
    }
    for name, (own, has_effects) in (candidates | dict(_unused(data))).items():
        if could_be_subjects(name, int(own.max()) + 1, len(own)) and not words_of(name) & _AMOUNT_WORDS:
            # With an effect for each subject, only what is constant within subjects is tested wrongly.
            is_named = is_named_as_subject(name) and not has_effects
            others = (each for each in map(codes, range(table.n_columns)) if each.max() < own.max())
            if is_named or has_attributes(own, others):
                found.append((is_named, own.max(), name))
    return max(found)[2] if found else None


def _occurs_once(data: TrainingData, name: str) -> bool:
    assert data.formula is not None
    return sum(name in factor.columns for term in data.formula.terms for factor in term) == 1


def _unused(data: TrainingData) -> Iterator[tuple[str, tuple[IntArray, bool]]]:
    whole: RawTable | None = data.whole
    if data.formula is None or whole is None or whole.n_columns > _MOST_COLUMNS:
        return
    target = data.formula.target.columns if data.formula.target else ()
    used = {*data.formula.columns, *target, data.target_name, *data.response.columns.values()}
    for j, name in enumerate(whole.names or ()):
        if name not in used and (cells := whole.series(j)).dtype.kind in "iuOU":
            codes = pd.factorize(cells.astype(str) if cells.dtype == object else cells, sort=True)[0]
            yield name, (ranks(codes if data.kept is None else codes[data.kept]), False)


def _empty_cells(data: TrainingData, design: Design) -> Iterator[str]:
    """A note for each interaction with empty cells, unless a lower-order one has some too."""
    source = data.schema.source
    told: list[set[int]] = []
    for term in filter(lambda term: len(term.columns) > 1, design.formula_terms(data.schema)):
        columns = [j for j in map(source.position, term.columns) if j in source.label_counts]
        sizes = [source.label_counts[j] for j in columns]
        if len(columns) < 2 or math.prod(sizes) > _MOST_CELLS or any(each <= set(columns) for each in told):
            continue
        with held_warnings():
            codes = np.array([source.encode_column(source.cells(data.given, j), j) for j in columns])
        codes = codes if data.kept is None else codes[:, data.kept]
        is_empty = np.ones(sizes, bool)
        is_empty[tuple(codes[:, ~np.isnan(codes).any(axis=0)].astype(np.intp))] = False
        if n_empty := int(is_empty.sum()):
            told.append(set(columns))
            cells = [
                ", ".join(
                    f"{source.name(j)} = {source.show(j, code)}"
                    for j, code in zip(columns, cell, strict=True)
                )
                for cell in np.argwhere(is_empty)[:3].tolist()
            ]
            listed = joined([f"({cell})" for cell in cells] + ["others"] * (n_empty > len(cells)))
            yield (
                f"Of the {is_empty.size:,} cells of {term.name!r}, {counted(n_empty, 'is', 'are')} empty: "
                f"{listed}. A mean that includes an empty cell is not estimable."
            )
