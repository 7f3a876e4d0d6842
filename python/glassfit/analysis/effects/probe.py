"""Asking any fitted model about rows that are put together from the columns of others."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from glassfit.arrays import FloatArray, IntArray, TableLike
from glassfit.base.estimator import innermost
from glassfit.base.protocol import classes_of, outputs_of
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data.codings import content_type
from glassfit.data.containers import indexable, is_sparse, read_table
from glassfit.data.schema import assemble, column_name, find_column
from glassfit.data.sizes import ensure_cells
from glassfit.messages import quoted


class Probe(ABC):
    """A model with one table. A column is an array in whichever form the model is quickest to take."""

    names: Sequence[str]
    columns: list[Any]

    def __init__(self, model: Any, n_rows: int, n_columns: int) -> None:
        ensure_cells((n_rows, n_columns), "A dense copy of X", bytes_each=16)
        self.model = model
        self.classes = classes_of(model)

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def position(self, column: Any, parameter: str = "column") -> int:
        return find_column(column, self.names, parameter)

    def rows(self, positions: IntArray) -> list[Any]:
        return [column.take(positions) for column in self.columns]

    def outputs(self, columns: list[Any]) -> FloatArray:
        """Predictions, or rows × classes of probabilities."""
        return outputs_of(self.model, self.table(columns), self.classes)

    @abstractmethod
    def table(self, columns: list[Any]) -> Any:
        """The columns as the model's `predict` takes them."""

    @abstractmethod
    def values(self, position: int) -> pd.Series:
        """A column in the user's terms: categorical where it has labels."""

    @abstractmethod
    def as_column(self, position: int, values: pd.Series) -> Any:
        """The reverse of `values`."""


class _OwnProbe(Probe):
    """Text and dates are encoded once, not for every question."""

    def __init__(self, model: Regressor | Classifier, X: TableLike) -> None:
        table = model._encode(X)
        super().__init__(model, table.n_rows, table.n_columns)
        self.schema, self.names = model.schema_, model.schema_.names
        self.columns = [table.column(j) for j in range(table.n_columns)]

    def table(self, columns: list[Any]) -> Any:
        return assemble(columns, self.schema.codings, len(columns[0]))

    def values(self, position: int) -> pd.Series:
        return self.schema.coding(position).decode(self.columns[position])

    def as_column(self, position: int, values: pd.Series) -> Any:
        return self.schema.encode_column(values, position, self.model._unknown_label).astype(np.float64)


class _ForeignProbe(Probe):
    def __init__(self, model: Any, X: TableLike) -> None:
        table = indexable(X)
        super().__init__(model, *table.shape)
        table = table.toarray() if is_sparse(table) else table
        needed = getattr(model, "feature_names_in_", None)
        if needed is not None and isinstance(table, pd.DataFrame):
            if absent := [name for name in needed if name not in table.columns]:
                raise ValueError(f"X lacks columns that the model needs: {quoted(absent)}.")
            table = table[list(needed)]
        frame, given_names = pd.DataFrame(table).infer_objects(), read_table(table).names
        self.names = [column_name(given_names, j) for j in range(frame.shape[1])]
        self.columns = [column.array for _, column in frame.items()]
        self._labels = frame.columns
        self._takes_frames = isinstance(table, pd.DataFrame) and (
            needed is not None or not hasattr(model, "n_features_in_")
        )

    def table(self, columns: list[Any]) -> Any:
        frame = pd.DataFrame(dict(zip(self._labels, columns, strict=True)))
        return frame if self._takes_frames else frame.to_numpy()

    def values(self, position: int) -> pd.Series:
        cells = pd.Series(self.columns[position])
        return cells.astype("category") if content_type(cells) in ("string", "boolean", "mixed") else cells

    def as_column(self, position: int, values: pd.Series) -> Any:
        dtype = self.columns[position].dtype
        return values.astype(np.float64 if dtype.kind in "iu" else dtype).array


def probe(model: Any, X: TableLike) -> Probe:
    if not hasattr(model, "predict") or isinstance(model, type):
        raise TypeError(f"model must be a fitted model, but it is {model!r}.")
    inner = innermost(model)
    if isinstance(inner, Regressor | Classifier):
        return _OwnProbe(inner, X)
    if hasattr(model, "fit"):
        check_is_fitted(model)
    return _ForeignProbe(model, X)
