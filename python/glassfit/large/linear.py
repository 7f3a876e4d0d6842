"""Linear models of rows in batches: one pass for squared error, and one for each step of a likelihood."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data.batches import Batch
from glassfit.data.design import Terms
from glassfit.data.schema import Schema
from glassfit.data.vectors import is_whole
from glassfit.large.folds import MOST_DEALT_ROWS, dealt_folds, given_folds
from glassfit.large.rows import Rows
from glassfit.large.source import Part
from glassfit.models.linear.condensed import Digest, terms_of
from glassfit.models.linear.generalised.passes import InPasses
from glassfit.models.linear.incremental import Seen


def condense(rows: Rows, cv: Any, seed: int) -> Seen:
    """`cv` is None where the fit needs no folds."""
    source, schema = rows.source, rows.schema
    is_number = isinstance(cv, int | np.integer)
    if cv is None or (is_number and source.n_rows > MOST_DEALT_ROWS):
        digests = rows.each(partial(_digest, schema, cv, seed))
    else:
        marks = dealt_folds(rows, int(cv), seed) if is_number else given_folds(rows, cv)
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


def in_passes(rows: Rows, runner: _core.Runner, *, has_intercept: bool) -> tuple[InPasses, FloatArray | None]:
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
        stand_ins: dict[str, Any] = {"response": replace(data.response, target=np.full(n_rows, means[0]))}
    else:
        # Every class gets a copy of the stand-ins, at its share of their weight.
        columns = [np.tile(data.table.column(j), len(classes))[:, None] for j in range(data.table.n_columns)]
        stand_ins = {
            "table": _core.Table.dense(n_rows * len(classes), columns).as_terms(data.table.precisions),
            "response": replace(
                data.response,
                target=np.repeat(np.arange(len(classes), dtype=np.float64), n_rows),
                weights=np.outer(means, data.weights).ravel(),
                classes=classes,
            ),
        }
    terms = terms_of(census, schema, has_intercept=has_intercept)
    passes = InPasses(
        **vars(data) | stand_ins,
        each=lambda task: rows.each(partial(_on_terms, task, terms, schema)),
        is_target_whole=is_target_whole,
        least_loss=float(means[2]) if classes is None else 0.0,
    )
    return passes, None if roles.exposure is None else np.full(n_rows, np.log(means[1]))


def _first_look(schema: Schema, n_classes: int, batch: Batch, part: Part) -> tuple[Digest, FloatArray, bool]:
    """With the weight of each class, or the total count, exposure and loss of a perfect fit."""
    y = batch.target
    weights = np.ones(len(y)) if batch.weights is None else batch.weights
    if n_classes:
        totals = np.bincount(y.astype(np.intp), weights, n_classes)
    else:
        exposure = 1.0 if batch.offsets is None else np.exp(batch.offsets)
        totals = np.array([(weights * term).sum() for term in (y, exposure, y - special.xlogy(y, y))])
    return Digest.of(batch, schema, part.runner), totals.astype(np.float64), is_whole(y)


def _on_terms(
    task: Callable[[Batch, _core.Runner], Any], terms: Terms, schema: Schema, batch: Batch, part: Part
) -> Any:
    return task(replace(batch, table=terms.view(batch.table, schema, part.runner)), part.runner)
