"""The arguments that hold a value for each row. Each is an array or the name of a column of X."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike
from glassfit.data import vectors
from glassfit.data.censoring import event_flags, upper_bounds
from glassfit.data.containers import RawTable, is_sparse, read_row, read_table
from glassfit.data.labels import factorize_values
from glassfit.data.schema import column_name, find_column
from glassfit.data.times import read_times
from glassfit.messages import ParameterError, suggestion

#: By role that was given: its column's name, its position where X has no names, or None for an array.
RoleColumns: TypeAlias = dict[str, str | int | None]


def group_codes(cells: pd.Series, name: str) -> IntArray:
    """0, 1 and so on. The spellings of one value are one group."""
    codes = factorize_values(cells, name)[0]
    vectors.refuse_missing(codes < 0, cells, name)
    return codes


def _whole_numbers(cells: pd.Series, name: str) -> FloatArray:
    numbers = vectors.non_negative_numbers(cells, name)
    vectors.refuse_rows(numbers % 1 != 0, cells.index, f"{name} is a fraction", "It must be a whole number.")
    return numbers


_READERS: dict[str, Callable[[pd.Series, str], AnyArray]] = {
    "sample_weight": vectors.non_negative_numbers,
    "exposure": vectors.non_negative_numbers,
    "offset": vectors.finite_numbers,
    "trials": _whole_numbers,
    "event": event_flags,
    "upper": upper_bounds,
    "groups": group_codes,
    "time": lambda cells, name: pd.factorize(read_times(cells, name), sort=True)[0],
}
ROLES = tuple(_READERS)
#: The roles that describe censoring, each with its wording in messages.
CENSORING_ROLES = {"event": "censoring", "upper": "upper bounds"}
#: The roles that change what the target means.
FAMILY_ROLES = {"exposure": "an exposure", "offset": "an offset", "trials": "trials"} | CENSORING_ROLES
#: The roles that a prediction takes, each with its default value.
SCORE_ROLES = {"exposure": 1, "offset": 0}
#: The roles that say which rows belong together or come first.
ORDERING_ROLES = ("groups", "time")
#: For these a single number is every row's value. For the others it is a column's position.
_AMOUNTS = ("sample_weight", "exposure", "offset", "trials", "upper")


def given_roles(roles: Mapping[str, Any]) -> dict[str, Any]:
    """The roles that have a value. ``time=False`` says that the rows have no order."""
    return {
        role: given
        for role, given in roles.items()
        if given is not None and (given is not False or role == "event")
    }


def all_roles(roles: Mapping[str, Any], *also: str) -> dict[str, Any]:
    """A function's ``**roles``, with None for each that is absent. They may hold the arguments `also`."""
    for name in sorted(roles.keys() - {*ROLES, *also}):
        raise TypeError(f"There is no argument {name!r}.{suggestion(name, [*ROLES, *also])}")
    return dict.fromkeys(ROLES) | dict(roles)


def model_with(role: str) -> str:
    """The kind of model that takes one of `FAMILY_ROLES`, for error messages."""
    if role in CENSORING_ROLES:
        return "a model of lifetimes, such as LifetimeRegression"
    return "a model with a family, such as PoissonRegression"


def refuse_roles(model: Any, roles: Iterable[str], method: str = "fit") -> None:
    """Raises an error for any role that the model's method does not take."""
    if not (roles := list(roles)):
        return
    taken = inspect.signature(getattr(model, method)).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
        for role in (role for role in roles if role not in taken):
            hint = f" It is for {model_with(role)}." * (role in FAMILY_ROLES)
            problem = f"is not for {type(model).__name__}, whose {method} does not take it.{hint}"
            raise ParameterError(role, problem)


def column_of(raw: RawTable, role: str, given: Any) -> int | None:
    """The position of the column that `given` names, if it names one."""
    is_position = isinstance(given, Integral) and not isinstance(given, bool) and role not in _AMOUNTS
    if isinstance(given, str) or is_position:
        return find_column(given, raw.names or [column_name(None, j) for j in range(raw.n_columns)], role)
    return None


def role_columns(raw: RawTable, roles: Mapping[str, Any]) -> RoleColumns:
    positions, names = {role: column_of(raw, role, given) for role, given in roles.items()}, raw.names
    return {role: j if j is None or names is None else names[j] for role, j in positions.items()}


def role_cells(raw: RawTable, role: str, given: Any, index: pd.Index | None = None) -> pd.Series:
    """The role's value in each row of `raw`. A series must have `index`, by default that of `raw`."""
    if (position := column_of(raw, role, given)) is not None:
        if is_sparse(raw.cells):
            return pd.Series(raw.cells[:, [position]].toarray().ravel())
        return raw.series(position)
    given = np.full(raw.n_rows, given) if isinstance(given, Real) else given
    return vectors.read_vector(given, role, raw.n_rows, raw.index if index is None else index)


def read_role(cells: pd.Series, role: str, given: Any = None) -> AnyArray:
    """Checked numbers; codes for `groups` and ranks for `time`. Errors name the column that `given` names."""
    if not isinstance(given, str):
        return _READERS[role](cells, role)
    return _READERS[role](cells, given if role == "time" else f"{role} ({given!r})")


def read_roles(raw: RawTable, roles: Mapping[str, Any]) -> dict[str, AnyArray]:
    return {role: read_role(role_cells(raw, role, given), role, given) for role, given in roles.items()}


def without_roles(raw: RawTable, columns: RoleColumns) -> RawTable:
    """The predictors: the columns that no role names."""
    if not (taken := set(columns.values()) - {None}):
        return raw
    kept = [j for j, name in enumerate(raw.names or range(raw.n_columns)) if name not in taken]
    cells = raw.cells[:, kept] if raw.is_matrix else [raw.cells[j] for j in kept]
    labels = None if raw.labels is None or raw.names is None else tuple(raw.labels[j] for j in kept)
    return replace(raw, cells=cells, labels=labels)


def without_roles_by_position(raw: RawTable, columns: RoleColumns, n_predictors: int) -> RawTable:
    """For a model without column names, which takes its training table with or without the roles' columns."""
    return raw if raw.n_columns == n_predictors else without_roles(raw, columns)


def with_remembered(columns: RoleColumns, roles: Mapping[str, Any]) -> dict[str, Any]:
    """`roles`, where each that is None takes the column that it had in training, if it had one."""
    names = {role: column_name(None, c) if isinstance(c, int) else c for role, c in columns.items()}
    return {role: names.get(role) if given is None else given for role, given in roles.items()}


def read_remembered(columns: RoleColumns, X: TableLike, **roles: Any) -> dict[str, AnyArray]:
    """The roles of new rows: those that are given, and those that named a column in training."""
    if not (wanted := given_roles(with_remembered(columns, roles))):
        return {}
    if isinstance(X, _core.Table):
        return read_roles(RawTable([], X.n_rows), wanted)
    return read_roles(read_row(X) if isinstance(X, pd.Series) else read_table(X), wanted)
