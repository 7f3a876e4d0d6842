"""Any estimator on some of a table's columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from glassfit import _core
from glassfit.arrays import RowArray
from glassfit.base.estimator import Estimator
from glassfit.base.inference.model import InferenceModel
from glassfit.base.linear_model import LinearModel
from glassfit.base.registry import NULL, entries
from glassfit.data.containers import RawTable, is_sparse
from glassfit.data.formula import Formula
from glassfit.data.formula.derivation import NO_COLUMN
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.schema import Schema
from glassfit.data.sizes import dense_cells
from glassfit.data.statistics import SummedData
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError

_BY_COLUMN = ("penalty_factor", "monotonic_cst")


def decoded(schema: Schema, table: _core.Table, columns: list[int]) -> Any:
    """Encoded columns for a foreign estimator: a frame if it has names or labels, else an array."""
    if schema.given_names is None and not schema.codings:
        return dense_cells(table, columns, "a dense copy of X for the estimator")
    return pd.DataFrame({schema.name(j): schema.coding(j).decode(table.column(j)) for j in columns})


class SubsetFitter:
    """Fits copies of `prototype` to chosen columns and rows of the training data."""

    def __init__(self, prototype: Any, data: TrainingData) -> None:
        self.prototype, self.data = prototype, data
        self._matrix = None
        if data.given.is_matrix and not data.schema.codings:
            self._matrix = data.given.take_rows(data.kept).cells

    def table(self, columns: list[int], rows: RowArray | None = None) -> Any:
        schema, taken = self.data.schema, slice(None) if rows is None else rows
        n_rows = self.data.n_rows if rows is None else len(rows)
        if not columns:
            return RawTable(np.zeros((n_rows, 1)), n_rows, (NO_COLUMN,))
        is_own = isinstance(self.prototype, Estimator)
        if self._matrix is not None and (is_own or is_sparse(self._matrix)):
            cells = self._matrix[:, columns][taken]
            return RawTable(cells, n_rows, tuple(map(schema.name, columns))) if is_own else cells
        whole = decoded(schema, self.data.table, columns)
        return whole.iloc[taken].reset_index(drop=True) if isinstance(whole, pd.DataFrame) else whole[taken]

    def fit(self, columns: list[int], rows: RowArray | None = None) -> Any:
        data, model = self.data, self._model(columns)
        if isinstance(data, SummedData):
            with model._fitting_to(lambda _: data.narrowed(columns, NO_COLUMN)) as narrowed:
                model._fit(narrowed)
            return model
        response = replace(data.response if rows is None else data.response.take(rows), index=None)
        if not isinstance(model, Estimator):
            weights = response.with_relative_weights().weights
            weighting = {} if weights is None else {"sample_weight": weights}
            return model.fit(self.table(columns, rows), response.y.to_numpy(), **weighting)
        if isinstance(model, InferenceModel):
            # They would only change errors, of which there are none after selection.
            response = replace(response, groups=None, time=None)
        if response.has_frequency_weights:
            model.weight_type = "frequency"
        roles = {
            role: values for role, values in response.roles.items() if role != "offset" or not data.formula
        }
        return model.fit(self.table(columns, rows), response.y, **roles)

    def _model(self, columns: list[int]) -> Any:
        prototype = self.prototype
        if not columns and not isinstance(prototype, LinearModel):
            rule = ("pos_label", "threshold", "costs") if isinstance(prototype, Estimator) else ()
            settings = {name: getattr(prototype, name) for name in rule if hasattr(prototype, name)}
            return entries("compare")[NULL].build(classify=self.data.classes is not None, **settings)
        model = clone(prototype)
        if isinstance(model, Estimator):
            # The table that it gets declares its categories.
            model.categorical_features = None
            for name in _BY_COLUMN:
                if (setting := getattr(model, name, None)) is not None:
                    setattr(model, name, self._of_columns(setting, name, columns))
        return model

    def _of_columns(self, setting: Any, name: str, columns: list[int]) -> dict[str, Any]:
        schema = self.data.schema
        by_position = schema.by_column(setting, name)
        return {schema.name(j): by_position[j] for j in columns if j in by_position}


class TermFitter(SubsetFitter):
    """Chooses among a formula's terms. Each copy gets a formula of those, and the user's columns."""

    def __init__(
        self, prototype: Estimator, data: TrainingData, formula: Formula, schema: DerivedSchema
    ) -> None:
        self.prototype, self.data, self._formula, self._source = prototype, data, formula, schema.source
        self._given = replace(data.given.take_rows(data.kept), index=None)
        by_name = {":".join(factor.name for factor in term): term for term in formula.terms}
        self._names = [*map(schema.derivation.name, schema.derivation.terms)]
        self._terms = [by_name[name] for name in self._names]
        self._is_array = schema.numbers_columns

    def table(self, columns: list[int], rows: RowArray | None = None) -> Any:
        return (
            self._given if rows is None else replace(self._given.take_rows(rows.astype(np.intp)), index=None)
        )

    def fit(self, columns: list[int], rows: RowArray | None = None) -> Any:
        model = super().fit(columns, rows)
        model.schema_ = replace(model.schema_, numbers_columns=self._is_array)
        return model

    def _model(self, columns: list[int]) -> Any:
        chosen = replace(self._formula, terms=tuple(self._terms[k] for k in columns if self._terms))
        marked = [name for j in self._source.label_counts if (name := self._source.name(j)) in chosen.columns]
        model = clone(self.prototype).set_params(formula=str(chosen), categorical_features=marked or None)
        left = {name for k, name in enumerate(self._names) if k not in columns}
        for name in _BY_COLUMN:
            if isinstance(setting := getattr(model, name, None), Mapping):
                setattr(model, name, {key: value for key, value in setting.items() if key not in left})
        return model


def fitter_for(prototype: Any, data: TrainingData, formula: str | None) -> SubsetFitter:
    if formula is None:
        return SubsetFitter(prototype, data)
    if not isinstance(prototype, Estimator):
        raise ParameterError(
            "formula", f"needs a glassfit estimator to select for, not {type(prototype).__name__}."
        )
    assert data.formula is not None
    assert isinstance(data.schema, DerivedSchema)
    return TermFitter(prototype, data, data.formula, data.schema)
