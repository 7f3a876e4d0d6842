"""Linear models of rows in batches: one pass for squared error, and one for each step of a likelihood."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, RowArray
from glassfit.data import vectors
from glassfit.data.batches import Batch
from glassfit.data.folds import deal_folds, given_splits
from glassfit.data.schema import Schema
from glassfit.data.vectors import is_whole
from glassfit.large.rows import Roles, Rows
from glassfit.large.source import Part
from glassfit.linear.condensed import Digest, terms_of
from glassfit.linear.generalised.passes import InPasses
from glassfit.linear.incremental import Seen
from glassfit.linear.terms import Terms

#: Up to this many rows are dealt into folds all at once, as in memory, at 20 bytes a row.
MOST_DEALT_ROWS = 20_000_000


def condense(rows: Rows, cv: Any, seed: int) -> Seen:
    """`cv` is None where the fit needs no folds."""
    source, schema = rows.source, rows.schema
    is_number = isinstance(cv, int | np.integer)
    if cv is None or (is_number and source.n_rows > MOST_DEALT_ROWS):
        digests = rows.each(partial(_digest, schema, cv, seed))
    else:
        marks = _dealt(rows, int(cv), seed) if is_number else _given_folds(cv, source.n_rows)
        digests = rows.each(partial(_digest, schema, None, seed), marks)
    digest = reduce(lambda a, b: a.merge(b, schema), digests)
    n_given = rows.n_given(digest.census)
    return Seen(schema, digest, rows.encoder.roles.target, n_given, rows.column_notes)


def _digest(schema: Schema, n_folds: int | None, seed: int, batch: Batch, part: Part) -> Digest:
    fold_of = part.marks
    if n_folds is not None:
        fold_of = np.random.default_rng([seed, part.number]).integers(
            n_folds, size=len(batch.target), dtype="u4"
        )
    return Digest.of(batch, schema, part.runner, fold_of)


def _dealt(rows: Rows, n_folds: int, seed: int) -> RowArray:
    roles, source = rows.encoder.roles, rows.source
    if roles.weight is None:
        return deal_folds(source.n_rows, n_folds, seed, None)
    counts = np.concatenate([np.zeros(0, bool), *source.each(partial(_counts, roles), [roles.weight])])
    fold_of = np.zeros(len(counts), np.uint32)
    fold_of[counts] = deal_folds(int(counts.sum()), n_folds, seed, None)
    return fold_of


def _counts(roles: Roles, part: Part) -> Any:
    return vectors.non_negative_numbers(part.columns[str(roles.weight)], "sample_weight") > 0


def _given_folds(cv: Any, n_rows: int) -> RowArray:
    splits, fold_of = given_splits(cv, np.zeros(n_rows), None), np.zeros(n_rows, np.uint32)
    sides = [*splits, [test for _, test in splits]]
    if not all((np.bincount(np.concatenate(rows), minlength=n_rows) == 1).all() for rows in sides):
        raise ValueError(
            "fit_large needs a cv whose folds test each row once and train on all others: a number of "
            "folds, or KFold, say."
        )
    for fold, (_, test) in enumerate(splits):
        fold_of[test] = fold
    return fold_of


def in_passes(rows: Rows, runner: _core.Runner) -> tuple[InPasses, FloatArray | None]:
    """The data of a fit by maximum likelihood, and its offsets."""
    schema, classes, roles = rows.schema, rows.encoder.classes, rows.encoder.roles
    digest, totals, is_target_whole = reduce(
        lambda a, b: (a[0].merge(b[0], schema), a[1] + b[1], a[2] and b[2]),
        rows.each(partial(_first_look, schema, 0 if classes is None else len(classes))),
    )
    census = digest.census
    n_given = rows.n_given(census)
    data = digest.condensed(schema, roles.target, n_given, census.notes(n_given, rows.column_notes), runner)
    assert data.weights is not None
    n_rows, means = len(data.target), totals / census.total_weight
    if classes is None:
        stand_ins: dict[str, Any] = {"target": np.full(n_rows, means[0])}
    else:
        # Every class gets a copy of the stand-ins, at its share of their weight.
        columns = [np.tile(data.table.column(j), len(classes))[:, None] for j in range(data.table.n_columns)]
        stand_ins = {
            "table": _core.Table.dense(n_rows * len(classes), columns).as_terms(data.table.precisions),
            "target": np.repeat(np.arange(len(classes), dtype=np.float64), n_rows),
            "weights": np.outer(means, data.weights).ravel(),
            "classes": classes,
        }
    terms = terms_of(census, schema)
    passes = InPasses(
        **vars(data) | stand_ins,
        each=lambda task: rows.each(partial(_on_terms, task, terms, schema)),
        is_target_whole=is_target_whole,
    )
    return passes, None if roles.exposure is None else np.full(n_rows, np.log(means[1]))


def _first_look(schema: Schema, n_classes: int, batch: Batch, part: Part) -> tuple[Digest, FloatArray, bool]:
    """With the weight of each class, or the total count and exposure."""
    y = batch.target
    weights = np.ones(len(y)) if batch.weights is None else batch.weights
    if n_classes:
        totals = np.bincount(y.astype(np.intp), weights, n_classes)
    else:
        vectors.non_negative_numbers(pd.Series(y, batch.raw.index, copy=False), "y, a count,")
        totals = np.array(
            [(weights * y).sum(), (weights * np.exp(0 if batch.offsets is None else batch.offsets)).sum()]
        )
    return Digest.of(batch, schema, part.runner), totals.astype(np.float64), is_whole(y)


def _on_terms(
    task: Callable[[Batch, _core.Runner], Any], terms: Terms, schema: Schema, batch: Batch, part: Part
) -> Any:
    return task(replace(batch, table=terms.view(batch.table, schema, part.runner)), part.runner)
