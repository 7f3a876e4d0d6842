"""A linear predictor, plus effects that differ from group to group."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray, TableLike
from glassfit.base.predictors.linear import LinearPredictor
from glassfit.data.codings import LeftOut
from glassfit.data.model_matrix import ModelMatrix
from glassfit.data.schema import Schema
from glassfit.messages import UnfamiliarWarning, held_warnings, warn
from glassfit.sections import section, stored

#: The level of a row whose group was not in training.
NEW = -1


@section("predictor.grouping")
class Grouping:
    """A level is a combination of labels in some columns of `MixedPredictor.groups`."""

    name: str = stored("name")
    columns: IntArray = stored("columns", shape="columns", check=lambda own: len(own.columns))
    #: The codes of each level's labels.
    codes: IntArray = stored("codes", shape="levels columns", check=lambda own: own._index.is_unique)
    #: What varies from level to level.
    effects: tuple[ModelMatrix, ...] = stored("effects", check=lambda own: own.effects)
    values: FloatArray = stored(
        "values", shape="levels effects", check=lambda own: own.values.shape[1] == len(own.effect_names)
    )

    @property
    def effect_names(self) -> list[str]:
        return [name for each in self.effects for name in each.names]

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(list(self.codes.T))

    def levels(self, groups: _core.Table) -> IntArray:
        """The level of each row, from the encoded group columns."""
        codes = [np.nan_to_num(groups.column(j), nan=NEW).astype(np.intp) for j in self.columns.tolist()]
        return self._index.get_indexer(pd.MultiIndex.from_arrays(codes))

    def without_levels(self) -> Self:
        return replace(self, codes=self.codes[:0], values=self.values[:0])

    def matrix(self, X: TableLike, n_rows: int) -> FloatArray:
        """Rows × effects. An intercept alone reads nothing of X."""
        return np.hstack(
            [each.matrix(X) if len(each.design) else np.ones((n_rows, 1)) for each in self.effects]
        )

    def scores(self, matrix: FloatArray, levels: IntArray) -> FloatArray:
        values = np.vstack([self.values, np.zeros(self.values.shape[1])])
        return np.asarray(np.einsum("ij,ij->i", matrix, values[levels]))

    def labels(self, groups: Schema) -> pd.Index:
        """The labels of the levels, with one index level for each group column."""
        parts = [
            pd.Index(getattr(groups.coding(j), "labels", ()), name=groups.name(j))[codes]
            for j, codes in zip(self.columns.tolist(), self.codes.T, strict=True)
        ]
        return parts[0] if len(parts) == 1 else pd.MultiIndex.from_arrays(parts)


@section("predictor.mixed")
class MixedPredictor(LinearPredictor):
    """The inherited scores are the fixed effects. The groupings add the random effects."""

    #: The columns that say which groups a row is in: one schema, or none without groupings.
    groups: tuple[Schema, ...] = stored("groups", check=lambda own: len(own.groups) == bool(own.groupings))
    #: False if the groups were a role of the fit, so that every new row is of a new group.
    reads_groups: bool = stored("reads_groups")
    groupings: tuple[Grouping, ...] = stored("groupings", check=lambda own: own._has_its_labels)

    form: ClassVar[str] = "mixed"

    @property
    def size(self) -> int:
        return super().size + sum(int(np.count_nonzero(each.values)) for each in self.groupings)

    @property
    def _has_its_labels(self) -> bool:
        counts = self.groups[0].label_counts if self.groups else {}
        return all(
            0 <= j < self.groups[0].n_columns and ((codes >= 0) & (codes < counts.get(j, 0))).all()
            for each in self.groupings
            for j, codes in zip(each.columns.tolist(), each.codes.T, strict=True)
        )

    def without_levels(self) -> Self:
        groups = tuple(replace(each, codings=dict.fromkeys(each.codings, LeftOut())) for each in self.groups)
        return replace(self, groups=groups, groupings=tuple(each.without_levels() for each in self.groupings))

    def with_effect_schemas(self, change: Callable[[Schema], Schema]) -> Self:
        def changed(grouping: Grouping) -> Grouping:
            effects = (replace(each, schema=change(each.schema)) for each in grouping.effects)
            return replace(grouping, effects=tuple(effects))

        return replace(self, groupings=tuple(map(changed, self.groupings)))

    def _encode_groups(self, X: TableLike) -> _core.Table:
        """New groups are expected, so they are coded as missing without a warning."""
        with held_warnings() as held:
            table = self.groups[0].encode(X, owner="MixedRegression")
        for warning in (each for each in held.values() if each.category is not UnfamiliarWarning):
            warn(warning.message, warning.category)
        return table

    def levels(self, X: TableLike, n_rows: int, *, are_new: bool = False) -> list[IntArray]:
        """For each grouping, the level of each row."""
        if are_new or not self.reads_groups:
            return [np.full(n_rows, NEW) for _ in self.groupings]
        groups = self._encode_groups(X)
        return [each.levels(groups) for each in self.groupings]
