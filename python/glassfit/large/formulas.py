"""What a formula learns from rows in batches, in one pass before the fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator
from glassfit.data.batches import Batch, ColumnTotals, blank_schema
from glassfit.data.formula import Factor, Formula
from glassfit.data.formula.derivation import NumberFactor
from glassfit.data.formula.learning import has_basis, learn_derivation, learn_numbers
from glassfit.data.formula.schema import DerivedSchema, derived_columns
from glassfit.data.sizes import ensure_cells
from glassfit.large.rows import Rows


def with_derived_columns(rows: Rows, formula: Formula, model: Estimator) -> Rows:
    """Only the arguments of `poly` and `ns` are held for all rows."""
    formula = replace(formula, has_intercept=formula.has_intercept and model._has_intercept)
    computed: list[Factor] = []

    def listed(factor: Factor) -> NumberFactor:
        computed.append(factor)
        return NumberFactor(factor.name, factor.expression, None, np.zeros(1))

    learn_derivation(formula, rows.schema, listed, has_contrasts=model._has_contrasts)
    if n_held := sum(map(has_basis, computed)):
        ensure_cells((rows.source.n_rows, n_held + 8), "Learning poly() or ns()")
    totals, found = None, []
    for own, values in rows.each(partial(_values, computed)):
        totals = own if totals is None else totals.merge(own)
        found.append(values)
    assert totals is not None

    def learnt(factor: Factor) -> NumberFactor:
        values, weights = np.ascontiguousarray(np.hstack([each[computed.index(factor)] for each in found]))
        return learn_numbers(factor, values, weights, weights if model.weight_type == "frequency" else None)[
            0
        ]

    derivation = learn_derivation(formula, totals.schema, learnt, has_contrasts=model._has_contrasts)
    names, codings = derived_columns(derivation)
    schema = DerivedSchema(
        names, codings, blank_schema(names, codings, len(names)).profile, derivation, False
    )
    return replace(rows, encoder=replace(rows.encoder, schema=schema))


def _values(factors: list[Factor], batch: Batch) -> tuple[ColumnTotals, list[FloatArray]]:
    """For each factor, a row of values and one of weights: of all rows, or else of their mean."""
    totals, found = ColumnTotals.of(batch), []
    for factor in factors:
        values = factor.expression.checked_values(
            lambda name: batch.table.column(batch.schema.position(name)), factor.name, batch.raw.index
        )
        pairs = np.array([values, batch.response.row_weights])[:, ~np.isnan(values)]
        if pairs.size and not has_basis(factor):
            pairs = np.array([[np.average(pairs[0], weights=pairs[1])], [pairs[1].sum()]])
        found.append(pairs)
    return totals, found
