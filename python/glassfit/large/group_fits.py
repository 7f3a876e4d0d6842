"""Parting rows into groups, and fitting each."""

import threading
import warnings
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import clone

from glassfit.arrays import IntArray, TableLike, VectorLike
from glassfit.base.withholding import FEWEST_ROWS
from glassfit.data import vectors
from glassfit.data.containers import indexable, read_table, take_rows
from glassfit.large.group_statistics import GroupStatistics
from glassfit.messages import counted, suggestion
from glassfit.progress import steps
from glassfit.sections import is_fitted_model, section, stored

#: Warnings are caught for a whole process, so Dask's threads take turns. Each fit may still use every core.
_CATCHING = threading.RLock()


def names_in(by: Any) -> list[str] | None:
    """None for a label for each row; so a list of text is taken for names, and an array for labels."""
    is_listed = isinstance(by, list | tuple) and 0 < len(set(map(str, by))) == len(by)
    return (
        [by]
        if isinstance(by, str)
        else list(by)
        if is_listed and all(isinstance(n, str) for n in by)
        else None
    )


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


def as_index(levels: list[Any]) -> pd.Index:
    return pd.Index(levels[0]) if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def rows_of(groups: IntArray) -> Iterator[tuple[int, IntArray]]:
    """The rows of each group but -1."""
    if len(rows := np.flatnonzero(groups >= 0)):
        rows = rows[np.argsort(groups[rows], kind="stable")]
        positions, starts = np.unique(groups[rows], return_index=True)
        yield from zip(positions.tolist(), np.split(rows, starts[1:]), strict=True)


@section("groups")
class Fits:
    """Dicts go by a group's position in `index`."""

    #: The groups, which `joined` sorts, with one index for each column that names them.
    levels: list[pd.Index] = stored("levels", check=lambda fits: fits._covers_its_groups())
    packed: GroupStatistics | None = stored("packed", default=None)
    models: dict[int, Any] = stored(
        "models", default_factory=dict, check=lambda fits: all(map(is_fitted_model, fits.models.values()))
    )
    sizes: dict[int, int] = stored("sizes", default_factory=dict)
    failures: dict[int, str] = stored("failures", default_factory=dict)
    warnings: dict[int, str] = stored("warnings", default_factory=dict)
    #: The groups that failed, of which a file keeps only the number.
    n_withheld: int = stored("n_withheld", default=0, absent=0)

    @classmethod
    def of(cls, model: Any, y: VectorLike, by: Any, sample_weight: VectorLike, X: TableLike) -> Self:
        X, labels = take_labels(indexable(X), by)
        X, y = _take_vector(X, y, "y")
        X, weights = (X, None) if sample_weight is None else _take_vector(X, sample_weight, "sample_weight")
        if 0 in X.shape:
            raise ValueError("X has no rows, or no column to predict from.")
        for column in labels:
            vectors.refuse_missing(column.isna().to_numpy(), column, "by")
        groups, index = cast(tuple[IntArray, pd.Index], as_index(labels).factorize())
        members = np.empty(len(index), np.intp)
        members[groups] = np.arange(len(groups))
        levels = [pd.Index(column.iloc[members]) for column in labels]
        packed = GroupStatistics.of(model, read_table(X), y, groups, len(index)) if weights is None else None
        fits, remains = cls(levels, packed), np.ones(len(index), bool)
        if packed is not None:
            remains[packed.positions] = False
        with steps("Groups", int(remains.sum())) as advance:
            for position, rows in rows_of(np.where(remains[groups], groups, -1)) if remains.any() else ():
                weighting = {} if weights is None else {"sample_weight": weights.iloc[rows]}
                fits._fit_one(position, clone(model), take_rows(X, rows), y.iloc[rows], weighting)
                advance()
        return fits

    def _fit_one(self, position: int, model: Any, X: Any, y: pd.Series, weighting: dict[str, Any]) -> None:
        n_rows = np.count_nonzero(weighting["sample_weight"]) if weighting else len(y)
        if n_rows < FEWEST_ROWS and getattr(model, "weight_type", None) != "frequency":
            self.failures[position] = f"It has {counted(n_rows, 'row')}, and a model needs {FEWEST_ROWS}."
            return
        with _CATCHING, warnings.catch_warnings(record=True, action="always") as caught:
            try:
                self.models[position], self.sizes[position] = model.fit(X, y, **weighting), len(y)
            except (ValueError, TypeError) as error:
                self.failures[position] = str(error)
        if caught and position in self.models:
            self.warnings[position] = str(caught[0].message)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Of parts that share no group. Categories keep their order if all parts declare the same."""
        if not parts:
            raise ValueError("X has no rows.")
        by_level = zip(*(part.levels for part in parts), strict=True)
        index = as_index([first.append(rest) for first, *rest in by_level]).sort_values()
        places = [index.get_indexer(part.index) for part in parts]
        pairs = list(zip(parts, places, strict=True))
        by_group = (
            {int(new[old]): value for part, new in pairs for old, value in getattr(part, name).items()}
            for name in ("models", "sizes", "failures", "warnings")
        )
        packs = [part.packed for part in parts if part.packed]
        packed = GroupStatistics.joined(packs, [new for part, new in pairs if part.packed]) if packs else None
        levels = map(index.get_level_values, range(index.nlevels))
        return cls([pd.Index(np.asarray(level), name=level.name) for level in levels], packed, *by_group)

    @cached_property
    def index(self) -> pd.Index:
        return as_index(self.levels)

    @cached_property
    def places(self) -> IntArray:
        """Each group's place in `packed`, or -1; and a last -1, which an unknown group finds."""
        places = np.full(len(self.index) + 1, -1)
        if self.packed is not None:
            places[self.packed.positions] = np.arange(len(self.packed.positions))
        return places

    def _covers_its_groups(self) -> bool:
        packed = [] if self.packed is None else self.packed.positions.tolist()
        return (
            sorted([*packed, *self.models, *self.failures]) == list(range(len(self.index)))
            and self.sizes.keys() == self.models.keys() >= self.warnings.keys()
            and self.index.is_unique
        )

    def _in_file(self) -> dict[str, Any]:
        """Without the groups that failed, and without the text of warnings, which may quote cells."""
        is_kept = ~np.isin(np.arange(len(self.index)), list(self.failures))
        new = np.cumsum(is_kept) - 1
        return {
            "levels": [level[is_kept] for level in self.levels],
            "packed": self.packed and replace(self.packed, positions=new[self.packed.positions]),
            "models": {int(new[old]): model for old, model in self.models.items()},
            "sizes": {int(new[old]): size for old, size in self.sizes.items()},
            "warnings": {int(new[old]): "" for old in self.warnings},
            "failures": {},
            "n_withheld": self.n_withheld + len(self.failures),
        }

    def key(self, position: int) -> Hashable:
        key: Hashable = self.index[position : position + 1].tolist()[0]
        return key
