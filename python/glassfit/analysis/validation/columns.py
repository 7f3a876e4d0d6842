"""Arguments such as `time` and `groups`, which name a column of X or hold a value for each row."""

from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data import vectors
from glassfit.data.containers import pandas_index
from glassfit.data.schema import column_name, find_column


def _position(X: Any, given: Any, parameter: str) -> int | None:
    if not np.isscalar(given):
        return None
    is_frame = isinstance(X, pd.DataFrame)
    names = list(map(str, X.columns)) if is_frame else [column_name(None, j) for j in range(X.shape[1])]
    return find_column(given, names, parameter)


def per_row(X: Any, given: Any, parameter: str) -> pd.Series:
    """The column of `X` that `given` names, or `given` itself."""
    position = _position(X, given, parameter)
    if position is None:
        return vectors.read_vector(given, parameter, X.shape[0], pandas_index(X))
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    return pd.Series(X[:, position] if isinstance(X, np.ndarray) else X[:, [position]].toarray().ravel())


def read_exposure(X: Any, given: Any) -> FloatArray | None:
    return None if given is None else vectors.non_negative_numbers(per_row(X, given, "exposure"), "exposure")


def names_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of the arguments that name a column."""
    return {parameter: given for parameter, given in arguments.items() if np.isscalar(given)}


def named_columns(X: Any, **given: Any) -> tuple[Any, ...]:
    """The columns that any of the arguments name, as `without` takes them."""
    positions = {_position(X, value, parameter) for parameter, value in given.items()}
    named = sorted(position for position in positions if position is not None)
    return tuple(X.columns[named]) if isinstance(X, pd.DataFrame) else tuple(named)


def without(X: Any, columns: tuple[Any, ...]) -> Any:
    """`columns` are a frame's labels or a matrix's positions."""
    if not columns:
        return X
    if isinstance(X, pd.DataFrame):
        return X.drop(columns=list(columns), errors="ignore")
    return X[:, np.setdiff1d(np.arange(X.shape[1]), columns)]
