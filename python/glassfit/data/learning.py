"""Learns the schema of a training table, with or without a formula, and encodes its columns."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data import vectors
from glassfit.data.codings import NUMBERS, Coding, LeftOut
from glassfit.data.containers import RawTable, matrix_view
from glassfit.data.formula import Factor, Formula
from glassfit.data.formula.derivation import NO_COLUMN, NumberFactor
from glassfit.data.formula.learning import learn_derivation, learn_numbers
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.inference import EncodedColumn, learn_column
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.roles import RoleColumns
from glassfit.data.schema import (
    Profile,
    Schema,
    assemble,
    column_name,
    find_column,
    level_counts,
    refuse_infinite,
)
from glassfit.messages import ParameterError, counted


def learn_schema(
    raw: RawTable, categorical_features: Any, weights: FloatArray | None, notes: Notes, runner: _core.Runner
) -> tuple[Schema, _core.Table]:
    names = raw.names
    marked = marked_columns(categorical_features, raw)
    codings: dict[int, Coding] = {}
    if raw.is_matrix and not marked:
        table = matrix_view(raw.cells)
    else:
        learnt = [
            EncodedColumn(NUMBERS, numbers)
            if j not in marked and (numbers := raw.numbers(j)) is not None
            else learn_column(
                raw.series(j), column_name(names, j), marked=j in marked, weights=weights, notes=notes
            )
            for j in range(raw.n_columns)
        ]
        codings = {j: column.coding for j, column in enumerate(learnt) if column.coding != NUMBERS}
        table = assemble([column.values for column in learnt], codings, raw.n_rows)
    refuse_only_identifiers(codings, raw.n_columns)
    schema = Schema(names, codings, Profile(**table.profile(weights, runner)))
    refuse_infinite(schema, table, schema.profile, raw)
    refuse_extremes(schema)
    return schema, table


def learn_formula(
    formula: Formula,
    raw: RawTable,
    marked: set[str],
    notes: Notes,
    runner: _core.Runner,
    response: Response | None = None,
    has_contrasts: bool = True,
) -> tuple[DerivedSchema, _core.Table, FloatArray | None]:
    """The schema, the derived columns and the sum of the offsets. `marked` names columns of labels."""
    weights = None if response is None else response.weights
    copies = None if response is None else response.frequencies
    if (raw := only_columns(raw, replace(formula, bars=()).columns)).n_columns:
        marked = marked | formula.labelled
        source, table = learn_schema(
            raw, [name in marked for name in raw.names or ()], weights, notes, runner
        )
    else:
        table = _core.Table.dense(raw.n_rows, [np.zeros((raw.n_rows, 1))])
        source = Schema((NO_COLUMN,), {0: LeftOut()}, Profile(**table.profile(weights, runner)))
    known: dict[str, FloatArray] = {}

    def computed(factor: Factor) -> NumberFactor:
        cells = cache(lambda name: table.column(source.position(name)))
        values = factor.expression.checked_values(cells, factor.name, raw.index)
        learnt, known[factor.name] = learn_numbers(factor, values, weights, copies)
        return learnt

    derivation = learn_derivation(formula, source, computed, has_contrasts=has_contrasts)
    derived = derivation.derive(table, raw.index, known)
    refuse_extremes(schema := DerivedSchema.learn(derivation, derived, weights, runner))
    derived = (
        derived if derived is table else derived.with_levels(level_counts(schema.codings, schema.n_columns))
    )
    return schema, derived, derivation.offset(table, raw.index)


def only_columns(raw: RawTable, names: Iterable[str]) -> RawTable:
    """The named columns, in the order of the table."""
    wanted, own = set(names), raw.names or ()
    kept = [j for j, name in enumerate(own) if name in wanted]
    if len(kept) == raw.n_columns:
        return raw
    cells = raw.cells[:, kept] if raw.is_matrix else [raw.cells[j] for j in kept]
    return replace(raw, cells=cells, labels=tuple(own[j] for j in kept))


def marked_columns(categorical_features: Any, raw: RawTable) -> set[int]:
    if categorical_features is None:
        return set()
    several = isinstance(categorical_features, Iterable) and not isinstance(categorical_features, str)
    marks = list(categorical_features) if several else [categorical_features]
    if marks and all(isinstance(mark, bool | np.bool_) for mark in marks):
        if len(marks) != raw.n_columns:
            raise ParameterError(
                "categorical_features", f"has {len(marks)} flags for {counted(raw.n_columns, 'column')}."
            )
        return set(np.flatnonzero(marks).tolist())
    names = raw.names or [column_name(None, j) for j in range(raw.n_columns)]
    return {find_column(mark, names, "categorical_features") for mark in marks}


def marks_among_predictors(categorical_features: Any, whole: RawTable, columns: RoleColumns) -> Any:
    """The user marks columns of the whole table, which may include those of roles."""
    if categorical_features is None or not (taken := set(columns.values()) - {None}):
        return categorical_features
    marked = marked_columns(categorical_features, whole)
    return [j in marked for j, name in enumerate(whole.names or range(whole.n_columns)) if name not in taken]


def refuse_only_identifiers(codings: dict[int, Coding], n_columns: int) -> None:
    if sum(isinstance(coding, LeftOut) for coding in codings.values()) == n_columns:
        raise ValueError("X has only row identifiers, and so nothing to learn from.")


def refuse_extremes(schema: Schema) -> None:
    low, high = schema.profile.min, schema.profile.max
    for position in np.flatnonzero((low < -vectors.LARGEST) | (high > vectors.LARGEST))[:1].tolist():
        raise ValueError(
            f"Column {schema.name(position)!r} holds values beyond ±{vectors.LARGEST:g}. Rescale it."
        )
    for position in np.flatnonzero((low < high) & (high - low < vectors.SMALLEST_SPREAD))[:1].tolist():
        raise ValueError(
            f"Column {schema.name(position)!r} varies by less than {vectors.SMALLEST_SPREAD:g}. Rescale it."
        )
