"""Asking any fitted model about rows that are put together from the columns of others."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from glassfit.analysis.validation.dataset import without_columns
from glassfit.arrays import FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost
from glassfit.base.protocol import check_roles, classes_of, final_model, outputs_of, roles_of, target_of
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data import vectors
from glassfit.data.cells import content_type
from glassfit.data.containers import indexable, is_sparse, read_table
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.terms import named_columns
from glassfit.data.learning import only_columns
from glassfit.data.response import Response
from glassfit.data.roles import (
    FAMILY_ROLES,
    given_roles,
    read_roles,
    role_cells,
    role_columns,
    with_remembered,
)
from glassfit.data.schema import assemble, column_name, find_column
from glassfit.data.sizes import ensure_cells
from glassfit.messages import held_warnings, quoted


def remembered(model: Any, X: TableLike, **roles: Any) -> dict[str, Any]:
    """The roles that are given, or that named a column in training. Only those of a family must be in X."""
    names = read_table(X).names or ()
    had = {
        role: column for role, column in roles_of(model).items() if role in FAMILY_ROLES or column in names
    }
    check_roles(model, given_roles(roles), refits=False)
    return given_roles(with_remembered(had, roles))


def predictors_of(model: Any, X: Any, roles: dict[str, Any]) -> Any:
    """The columns that the model was fitted on, which a refit must not exceed."""
    inner = innermost(model)
    names = (
        inner.schema_.given_names if hasattr(inner, "schema_") else getattr(inner, "feature_names_in_", None)
    )
    if isinstance(inner, Estimator) and inner._formula is not None:
        # A refit needs the columns that the formula takes out, too.
        return _frame_of(X, {*inner.feature_names_in_, *named_columns(inner._formula)})
    if names is not None and isinstance(X, pd.DataFrame):
        by_name = {str(label): label for label in X.columns}
        return X[[by_name[name] for name in names if name in by_name]] if by_name.keys() & set(names) else X
    has_more = X.shape[1] > getattr(inner, "n_features_in_", X.shape[1])
    if not has_more:
        return X
    return without_columns(X, set((roles_of(model) | role_columns(read_table(X), roles)).values()))


def _frame_of(X: TableLike, names: Iterable[str]) -> pd.DataFrame:
    """Those of the columns that X has, by the names that a formula has for them."""
    raw = only_columns(with_names(read_table(X)), names)
    index = pd.RangeIndex(raw.n_rows) if raw.index is None else raw.index
    return pd.DataFrame({name: role_cells(raw, "formula", name).array for name in raw.names or ()}, index)


def read_response(model: Any, X: TableLike, y: VectorLike, roles: dict[str, Any]) -> Response:
    """Of rows to judge a fitted model by: in its classes, which need not all occur."""
    raw, classes, y = read_table(X), classes_of(model), target_of(model, X, y)
    check_roles(model, dict.fromkeys(FAMILY_ROLES) | roles, refits=False)
    if classes is not None:
        series = vectors.read_vector(y, "y", raw.n_rows, raw.index)
        y = pd.Series(vectors.positions_in(series, classes), raw.index, name=series.name)
    weight_type = getattr(final_model(model), "weight_type", "auto")
    response = Response.read(raw, y, has_classes=False, weight_type=weight_type, **roles)
    return replace(response, classes=classes)


class Query(ABC):
    """A model with one table. A column is an array in whichever form the model is quickest to take.

    The predictors come first, and then the rows' exposure and offset, where they are known.
    """

    def __init__(self, model: Any, X: TableLike, names: list[str], columns: list[Any]) -> None:
        self.model, self.X, self.classes = model, X, classes_of(model)
        self.names, self.columns, self.n_predictors = names, columns, len(names)
        self.roles: list[str] = []

    def add_roles(self, X: TableLike, roles: dict[str, Any]) -> Self:
        """`X` is the user's whole table."""
        raw, self.roles = read_table(X), list(roles)
        self.names += [
            given if isinstance(given, str) and raw.names else role for role, given in roles.items()
        ]
        self.columns += read_roles(raw, roles).values()
        return self

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def position(self, column: Any, parameter: str = "column") -> int:
        return find_column(column, self.names[: self.n_predictors], parameter)

    def rows(self, positions: IntArray) -> list[Any]:
        return [column.take(positions) for column in self.columns]

    def outputs(self, columns: list[Any]) -> FloatArray:
        """Predictions, or rows × classes of probabilities."""
        return self.outputs_for(self.model, self.table(columns), columns)

    def outputs_for(self, model: Any, table: Any, columns: list[Any]) -> FloatArray:
        """With the exposure and offset that are in `columns`."""
        roles = dict(zip(self.roles, columns[self.n_predictors :], strict=True))
        return outputs_of(model, table, self.classes, **roles)

    def varied(self, cells: dict[int, Any], orders: Iterable[IntArray]) -> Iterator[tuple[Any, Any]]:
        """With some columns taken from `cells` in each order: a model and a table to use before the next."""
        for order in orders:
            columns = [cells[j].take(order) if j in cells else c for j, c in enumerate(self.columns)]
            yield self.model, self.table(columns)

    @abstractmethod
    def table(self, columns: list[Any]) -> Any:
        """The columns as the model's `predict` takes them."""

    @abstractmethod
    def as_values(self, position: int, column: Any) -> pd.Series:
        """A column in the user's terms: categorical where it has labels."""

    @abstractmethod
    def as_column(self, position: int, values: pd.Series) -> Any:
        """The reverse of `as_values`."""


class _OwnQuery(Query):
    """Text and dates are encoded once, not for every question."""

    def __init__(self, model: Regressor | Classifier, X: TableLike) -> None:
        table, self.schema = model._encode(X), model.schema_
        ensure_cells((table.n_rows, table.n_columns), "A dense copy of X", bytes_each=16)
        columns = [table.column(j) for j in range(table.n_columns)]
        super().__init__(model, X, list(self.schema.names), columns)

    def table(self, columns: list[Any]) -> Any:
        return assemble(columns[: self.n_predictors], self.schema.codings, len(columns[0]))

    @cached_property
    def _table(self) -> Any:
        """It reads `columns` in place."""
        return self.table(self.columns)

    @cached_property
    def _scores(self) -> FloatArray:
        scores: FloatArray = self.model._scores(self._table)
        return scores

    def varied(self, cells: dict[int, Any], orders: Iterable[IntArray]) -> Iterator[tuple[Any, Any]]:
        model, intact = self._rescoring(list(cells)), {j: self.columns[j].copy() for j in cells}
        sources = {j: np.array(own) for j, own in cells.items()}
        for order in orders:
            for j, own in sources.items():
                own.take(order, out=self.columns[j], mode="clip")
            yield model, self._table
        for j, own in intact.items():
            self.columns[j][:] = own

    def _rescoring(self, block: list[int]) -> Any:
        """A copy of the model that, for this table, works out only what the columns in `block` can change."""
        model, runner = self.model, self.model._runner()
        has_own_scores = "predictor_" in vars(model) and type(model)._scores is Regressor._scores
        if not has_own_scores or (part := model.predictor_.using(block)) is None:
            return model
        whole, before = self._scores, part.scores(self._table, self.schema, runner)

        def scores(table: Any) -> Any:
            is_known = table is self._table
            return (
                whole + (part.scores(table, self.schema, runner) - before)
                if is_known
                else model._scores(table)
            )

        copy = object.__new__(type(model))
        vars(copy).update(vars(model), _scores=scores)
        return copy

    def as_values(self, position: int, column: Any) -> pd.Series:
        return self.schema.coding(position).decode(column)

    def as_column(self, position: int, values: pd.Series) -> Any:
        return self.schema.encode_column(values, position, self.model._unknown_label).astype(np.float64)


class _ForeignQuery(Query):
    def __init__(self, model: Any, X: TableLike) -> None:
        table = indexable(X)
        ensure_cells(table.shape, "A dense copy of X", bytes_each=16)
        table = table.toarray() if is_sparse(table) else table
        needed = getattr(model, "feature_names_in_", None)
        if needed is not None and isinstance(table, pd.DataFrame):
            if absent := [name for name in needed if name not in table.columns]:
                raise ValueError(f"X lacks columns that the model needs: {quoted(absent)}.")
            table = table[list(needed)]
        frame, given_names = pd.DataFrame(table).infer_objects(), read_table(table).names
        names = [column_name(given_names, j) for j in range(frame.shape[1])]
        super().__init__(model, X, names, [column.array for _, column in frame.items()])
        self._labels = frame.columns
        self._takes_frames = isinstance(table, pd.DataFrame) and (
            needed is not None or not hasattr(model, "n_features_in_")
        )

    def table(self, columns: list[Any]) -> Any:
        frame = pd.DataFrame(dict(zip(self._labels, columns, strict=False)))
        return frame if self._takes_frames else frame.to_numpy()

    def as_values(self, position: int, column: Any) -> pd.Series:
        cells = pd.Series(column)
        return cells.astype("category") if content_type(cells) in ("string", "boolean", "mixed") else cells

    def as_column(self, position: int, values: pd.Series) -> Any:
        dtype = self.columns[position].dtype
        return values.astype(np.float64 if dtype.kind in "iu" else dtype).array


class _FormulaQuery(_ForeignQuery):
    """The model derives its terms and offsets from frames of the user's columns."""

    def __init__(self, model: Estimator, X: TableLike) -> None:
        super().__init__(model, _frame_of(X, model.feature_names_in_))
        self._schema = model.schema_.source
        self.X = pd.DataFrame(self.X)[self.names]

    def as_values(self, position: int, column: Any) -> pd.Series:
        if (name := self.names[position]) not in self._schema.names:
            return super().as_values(position, column)
        j = self._schema.position(name)
        with held_warnings():
            return self._schema.coding(j).decode(self._schema.encode_column(pd.Series(column), j))

    def as_column(self, position: int, values: pd.Series) -> Any:
        return values.array


def query(model: Any, X: TableLike, exposure: Any = None, offset: Any = None) -> Query:
    if not hasattr(model, "predict") or isinstance(model, type):
        raise TypeError(f"model must be a fitted model, but it is {model!r}.")
    inner, roles = innermost(model), remembered(model, X, exposure=exposure, offset=offset)
    has_role_columns = any(column is not None for column in roles_of(model).values())
    table = predictors_of(model, indexable(X), {}) if has_role_columns else X
    if isinstance(inner, Estimator) and inner._formula is not None:
        return _FormulaQuery(inner, table).add_roles(X, roles)
    if isinstance(inner, Regressor | Classifier):
        return _OwnQuery(inner, table).add_roles(X, roles)
    if hasattr(inner, "fit"):
        check_is_fitted(inner)
    return _ForeignQuery(inner, table).add_roles(X, roles)
