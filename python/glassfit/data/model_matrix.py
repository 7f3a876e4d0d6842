"""R's model matrix, in full: for small tables, such as a grid of settings or the runs of a test."""

from dataclasses import replace
from typing import Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.data.containers import read_table
from glassfit.data.design import IS_MISSING, Design, FormulaTerm, with_intercept
from glassfit.data.formula import Formula, parse
from glassfit.data.formula.derivation import LabelFactor
from glassfit.data.formula.schema import DerivedSchema, row_labels, with_names
from glassfit.data.learning import learn_formula
from glassfit.data.notes import Notes
from glassfit.data.schema import UNKNOWN_LEVEL, Profile, Schema, refuse_infinite
from glassfit.data.sizes import ensure_cells
from glassfit.sections import section, stored


@section("model_matrix")
class ModelMatrix:
    schema: Schema = stored("schema")
    design: Design = stored("design", check=lambda own: own.design.suits(own.schema))
    has_intercept: bool = stored("has_intercept")

    @classmethod
    def learn(cls, formula: str | Formula, X: TableLike) -> Self:
        """The labels and constants of a formula's terms in X. A left side, offsets and bars are ignored."""
        raw = with_names(read_table(X))
        parsed = parse(formula, raw.names) if isinstance(formula, str) else formula
        schema, _, _ = learn_formula(replace(parsed, offsets=()), raw, set(), Notes(), _core.Runner())
        schema.source.refuse_missing(schema.source.profile)
        design = Design.of(schema, np.zeros(schema.n_columns), fills_missing=False)
        return cls(replace(schema, numbers_columns=read_table(X).names is None), design, parsed.has_intercept)

    @property
    def names(self) -> list[str]:
        names = self.design.names(self.schema)
        return with_intercept(names) if self.has_intercept else names

    @property
    def terms(self) -> list[FormulaTerm]:
        """With their positions in `names`."""
        own = self.design.formula_terms(self.schema)
        return [term._replace(positions=term.positions + self.has_intercept) for term in own]

    def matrix(self, X: TableLike, *, sum_to_zero: bool = False) -> FloatArray:
        """Rows × `names`. With `sum_to_zero`, a reference label is −1 in the terms of the other labels.

        X is the user's table, or one that `schema.source` has encoded.
        """
        schema, design, runner = self.schema, self.design, _core.Runner()
        source = X if isinstance(X, _core.Table) else self._encode(X)
        table = schema.derive(source, row_labels(X))
        ensure_cells((table.n_rows, len(design) + 1), "The model matrix")
        terms, matrix = (
            design.view(table, schema, runner),
            np.ones((table.n_rows, len(design) + 1), order="F"),
        )
        for k in range(len(design)):
            matrix[:, k + 1] = terms.column(k)
        if sum_to_zero:
            self._recode(matrix[:, 1:], source)
        return matrix if self.has_intercept else matrix[:, 1:]

    def _encode(self, X: TableLike) -> _core.Table:
        source, X = self.schema.source, self.schema.named(X)
        table = source.encode(X, unknown=UNKNOWN_LEVEL)
        if not table.all_finite(_core.Runner()):
            profile = Profile(**table.profile(None, _core.Runner()))
            refuse_infinite(source, table, profile, read_table(X))
            if not self.design.fills_missing:
                source.refuse_missing(profile)
        return table

    def _recode(self, matrix: FloatArray, source: _core.Table) -> None:
        schema, design = self.schema, self.design
        for j, n_labels in schema.label_counts.items():
            own = np.flatnonzero((design.owners == j) & (design.levels >= 0))
            is_crossed = isinstance(schema, DerivedSchema) and len(schema.term(j).factors) > 1
            if len(own) < n_labels and not is_crossed:
                matrix[:, own] -= 1 - matrix[:, own].sum(axis=1, keepdims=True)
        if not isinstance(schema, DerivedSchema) or not len(design):
            return
        derivation, cells = schema.derivation, schema.derivation.cells(source)
        for k, term in enumerate(derivation.terms):
            own = np.flatnonzero((derivation.owners[design.owners] == k) & (design.levels != IS_MISSING))
            if len(term.factors) > 1 and any(term.are_contrasts) and len(own):
                values = [
                    cells(each.name)
                    if isinstance(each, LabelFactor)
                    else each.of(each.expression.values(cells))
                    for each in derivation.factors_of(term)
                ]
                products = derivation.products(term, values, sum_to_zero=True)
                matrix[:, own] = np.where(np.isnan(products), matrix[:, own], products)
