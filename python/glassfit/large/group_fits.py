"""Splitting rows into groups, and fitting each."""

import threading
import warnings
from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.protocol import target_of
from glassfit.base.withholding import FEWEST_ROWS
from glassfit.data import vectors
from glassfit.data.containers import indexable, read_table, take_rows
from glassfit.data.labels import factorize_values, respelt
from glassfit.data.roles import role_cells
from glassfit.deferred import sklearn
from glassfit.large.group_statistics import GroupStatistics
from glassfit.messages import counted, held_warnings, joined, suggestion
from glassfit.progress import steps
from glassfit.saving.pickles import PickledInFormat
from glassfit.sections import is_fitted_model, section, stored

#: Warnings are caught for a whole process, so Dask's threads take turns at other libraries' estimators.
_CATCHING = threading.RLock()


def names_in(by: Any) -> list[str] | None:
    """The column names in `by`, or None if it holds a label for each row."""
    is_listed = isinstance(by, list | tuple) and 0 < len(set(map(str, by))) == len(by)
    if is_listed and all(isinstance(name, str) for name in by):
        return list(by)
    return [by] if isinstance(by, str) else None


def take_columns(X: Any, names: list[str], role: str) -> tuple[Any, list[pd.Series]]:
    """The rest of the table, and the named columns."""
    own = list(X.columns) if isinstance(X, pd.DataFrame) else []
    for name in (name for name in names if name not in own):
        raise ValueError(f"{role} names {name!r}, which is not a column of X.{suggestion(name, own)}")
    return X.drop(columns=names), [X[name] for name in names]


def _take_vector(X: Any, values: VectorLike, role: str) -> tuple[Any, pd.Series]:
    if isinstance(values, str):
        X, [values] = take_columns(X, [values], role)
    return X, vectors.read_vector(values, role, X.shape[0], getattr(X, "index", None))


def take_labels(X: Any, by: Any) -> tuple[Any, list[pd.Series]]:
    if (names := names_in(by)) is not None:
        return take_columns(X, names, "by")
    return X, [_take_vector(X, by, "by")[1]]


def take_roles(model: Any, X: Any, roles: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Each role as a series. A name stays one for glassfit's own models, which remember it."""
    taken, names = {}, [given for given in roles.values() if isinstance(given, str)]
    rest = take_columns(X, names, joined(roles, "or"))[0] if names else X
    is_own = isinstance(model, PickledInFormat)
    for role, given in roles.items():
        taken[role] = given if is_own and isinstance(given, str) else role_cells(read_table(X), role, given)
    return X if is_own else rest, taken


def roles_at(roles: dict[str, Any], rows: IntArray) -> dict[str, Any]:
    return {role: given if isinstance(given, str) else given.iloc[rows] for role, given in roles.items()}


def as_index(levels: list[Any]) -> pd.Index:
    return pd.Index(levels[0]) if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def rows_of(groups: IntArray) -> Iterator[tuple[int, IntArray]]:
    """The rows of each group but -1."""
    if len(rows := np.flatnonzero(groups >= 0)):
        rows = rows[np.argsort(groups[rows], kind="stable")]
        positions, starts = np.unique(groups[rows], return_index=True)
        yield from zip(positions.tolist(), np.split(rows, starts[1:]), strict=True)


def _refuse_few_rows(model: Any, X: Any, roles: dict[str, Any]) -> None:
    """A model of so few rows would disclose them, unless the rows are totals."""
    weights = roles.get("sample_weight")
    n_rows = (
        X.shape[0]
        if weights is None
        else np.count_nonzero(role_cells(read_table(X), "sample_weight", weights))
    )
    if n_rows < FEWEST_ROWS and "trials" not in roles and getattr(model, "weight_type", None) != "frequency":
        raise ValueError(f"It has {counted(int(n_rows), 'row')}, and a model needs {FEWEST_ROWS}.")


@section("groups")
class GroupFits:
    """The fits of all groups. The dicts are keyed by a group's position in `index`."""

    #: The groups, which `joined` sorts, with one index for each column that names them.
    levels: list[pd.Index] = stored("levels", check=lambda fits: fits._covers_its_groups())
    statistics: GroupStatistics | None = stored("packed", default=None)
    models: dict[int, Any] = stored(
        "models", default_factory=dict, check=lambda fits: all(map(is_fitted_model, fits.models.values()))
    )
    sizes: dict[int, int] = stored("sizes", default_factory=dict)
    failures: dict[int, str] = stored("failures", default_factory=dict)
    warnings: dict[int, str] = stored("warnings", default_factory=dict)
    #: The groups that failed, of which a file keeps only the number.
    n_withheld: int = stored("n_withheld", default=0, absent=0)

    @classmethod
    def of(cls, model: Any, y: VectorLike, by: Any, roles: dict[str, Any], X: TableLike) -> Self:
        X, labels = take_labels(indexable(X), by)
        if y is None and (y := target_of(model, X, y)) is None:
            raise ValueError("There is no target. Pass y, or a formula that names it.")
        X, y = _take_vector(X, y, "y")
        X, roles = take_roles(model, X, roles)
        if 0 in X.shape:
            raise ValueError("X has no rows, or no column to predict from.")
        codes = [factorize_values(column, "by")[0] for column in labels]
        for column, own in zip(labels, codes, strict=True):
            vectors.refuse_missing(own < 0, column, "by")
        groups = reduce(lambda a, b: pd.factorize(a * (b.max() + 1) + b)[0], codes)
        n_groups = int(groups.max()) + 1
        members = np.empty(n_groups, np.intp)
        members[groups] = np.arange(len(groups))
        levels = [pd.Index(column.iloc[members]) for column in labels]
        statistics = GroupStatistics.of(model, read_table(X), y, groups, n_groups) if not roles else None
        fits, remains = cls(levels, statistics), np.ones(n_groups, bool)
        if statistics is not None:
            remains[statistics.positions] = False
        with steps("Groups", int(remains.sum())) as advance:
            for position, rows in rows_of(np.where(remains[groups], groups, -1)) if remains.any() else ():
                fits._fit_one(
                    position, sklearn.clone(model), take_rows(X, rows), y.iloc[rows], roles_at(roles, rows)
                )
                advance()
        return fits

    def _fit_one(self, position: int, model: Any, X: Any, y: pd.Series, roles: dict[str, Any]) -> None:
        with ExitStack() as stack, held_warnings() as held:
            caught: Any = []
            if not isinstance(model, Estimator):
                stack.enter_context(_CATCHING)
                caught = stack.enter_context(warnings.catch_warnings(record=True, action="always"))
            try:
                _refuse_few_rows(model, X, roles)
                self.models[position], self.sizes[position] = model.fit(X, y, **roles), len(y)
            except (ValueError, TypeError) as error:
                self.failures[position] = str(error)
        if (raised := [*held.values(), *caught]) and position in self.models:
            self.warnings[position] = str(raised[0].message)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Joins parts that share no group. Categories keep their order if all parts declare the same."""
        if not parts:
            raise ValueError("X has no rows.")
        by_level = zip(*(part.levels for part in parts), strict=True)
        levels = [first.append(rest) for first, *rest in by_level]
        order = np.lexsort([level.factorize(sort=True)[0] for level in reversed(levels)])
        places = np.split(
            np.argsort(order), np.cumsum([len(part.levels[0]) for part in parts[:-1]], dtype=np.intp)
        )
        pairs = list(zip(parts, places, strict=True))
        by_group: dict[str, Any] = {
            name: {int(new[old]): value for part, new in pairs for old, value in getattr(part, name).items()}
            for name in ("models", "sizes", "failures", "warnings")
        }
        in_core = [(part.statistics, new) for part, new in pairs if part.statistics]
        levels = [pd.Index(np.asarray(level)[order], name=level.name) for level in levels]
        return cls(levels, GroupStatistics.joined(in_core) if in_core else None, **by_group)

    @cached_property
    def index(self) -> pd.Index:
        return as_index(self.levels)

    @cached_property
    def places(self) -> IntArray:
        """Each group's place in `statistics`, or -1; and a last -1, which an unknown group finds."""
        places = np.full(len(self.index) + 1, -1)
        if self.statistics is not None:
            places[self.statistics.positions] = np.arange(len(self.statistics.positions))
        return places

    def _covers_its_groups(self) -> bool:
        statistics = [] if self.statistics is None else self.statistics.positions.tolist()
        return (
            sorted([*statistics, *self.models, *self.failures]) == list(range(len(self.index)))
            and self.sizes.keys() == self.models.keys() >= self.warnings.keys()
            and self.index.is_unique
        )

    def find(self, labels: list[pd.Series]) -> IntArray:
        """The position of each row's group, or -1. Labels match by value, however they are spelt."""
        if len(labels) != len(self.levels):
            raise ValueError(
                f"by must give {counted(len(self.levels), 'label')} for each row, as in the fit."
            )
        if ((positions := self.index.get_indexer(as_index(labels))) < 0).any():
            pairs = zip(labels, self.levels, strict=True)
            return self.index.get_indexer(
                as_index([respelt(cells, own.unique(), "by") for cells, own in pairs])
            )
        return positions

    def _in_file(self) -> dict[str, Any]:
        """A file omits the groups that failed and the text of warnings, which may quote cells."""
        is_kept = ~np.isin(np.arange(len(self.index)), list(self.failures))
        new = np.cumsum(is_kept) - 1
        return {
            "levels": [level[is_kept] for level in self.levels],
            "statistics": self.statistics
            and replace(self.statistics, positions=new[self.statistics.positions]),
            "models": {int(new[old]): model for old, model in self.models.items()},
            "sizes": {int(new[old]): size for old, size in self.sizes.items()},
            "warnings": {int(new[old]): "" for old in self.warnings},
            "failures": {},
            "n_withheld": self.n_withheld + len(self.failures),
        }

    def key(self, position: int) -> Hashable:
        key: Hashable = self.index[position : position + 1].tolist()[0]
        return key
