"""Rows that arrive a batch at a time, and what a fit needs to know of all of them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.data import vectors
from glassfit.data.codings import Coding, Levels
from glassfit.data.containers import RawTable
from glassfit.data.notes import Notes
from glassfit.data.schema import Profile, Schema, refuse_infinite
from glassfit.data.training import TrainingData, note_left_out, refuse_extremes
from glassfit.sections import section, stored


def blank_schema(names: tuple[str, ...] | None, codings: dict[int, Coding], n_columns: int) -> Schema:
    """One that can encode, before it is known what the columns hold."""
    zeros = np.zeros(n_columns)
    return Schema(
        names, codings, Profile(zeros.astype(np.intp), zeros, zeros, zeros, zeros, zeros.astype(bool))
    )


@dataclass(frozen=True, eq=False)
class Batch:
    """Encoded rows, without those of weight 0."""

    raw: RawTable
    table: _core.Table
    target: FloatArray
    weights: FloatArray | None
    #: The logarithm of each row's exposure.
    offsets: FloatArray | None = None

    @classmethod
    def of(cls, schema: Schema, raw: RawTable, y: pd.Series, weights: FloatArray | None, owner: str) -> Self:
        return cls(raw, schema.encode(raw, owner=owner), vectors.numeric_target(y), weights)

    def sample(self, table: _core.Table) -> _core.Sample:
        return _core.Sample(table, self.target, self.weights)


@section("batches.totals")
class Census:
    """Counts and sums of rows, which merge."""

    n_rows: int = stored("n_rows")
    total_weight: float = stored("total_weight", check=lambda totals: totals.total_weight > 0)
    #: Σ ln weight.
    log_weight: float = stored("log_weight")
    is_weighted: bool = stored("is_weighted")
    has_whole_weights: bool = stored("has_whole_weights")
    profile: Profile = stored("profile")
    #: By column: the weight of its missing cells, and the relative error of its storage.
    missing_weights: FloatArray = stored("missing_weights", shape="columns")
    precisions: FloatArray = stored("precisions", shape="columns")
    #: By column of labels: the weight of each.
    level_weights: dict[int, FloatArray] = stored("level_weights")

    @classmethod
    def of(cls, batch: Batch, schema: Schema, runner: _core.Runner) -> Self:
        table, weights = batch.table, batch.weights
        profile = Profile(**table.profile(weights, runner))
        refuse_infinite(schema, table, profile, batch.raw)
        refuse_extremes(replace(schema, profile=profile))
        missing_weights, level_weights = np.zeros(table.n_columns), {}
        for j in np.flatnonzero(profile.n_missing).tolist():
            missing_weights[j] = np.bincount(np.isnan(table.column(j)), weights)[1]
        for j, coding in schema.codings.items():
            if isinstance(coding, Levels):
                codes = np.nan_to_num(table.column(j), nan=len(coding.labels)).astype(np.intp)
                level_weights[j] = np.bincount(codes, weights, len(coding.labels) + 1)[:-1].astype(np.float64)
        return cls(
            table.n_rows,
            float(table.n_rows if weights is None else weights.sum()),
            0.0 if weights is None else float(np.log(weights).sum()),
            weights is not None and bool((weights != 1).any()),
            weights is None or vectors.are_counts(weights),
            profile,
            missing_weights,
            np.array(table.precisions),
            level_weights,
        )

    def merge(self, other: Self) -> Self:
        ours, theirs = self.profile, other.profile
        own_weights, added_weights = self._present_weights, other._present_weights
        share = added_weights / np.maximum(own_weights + added_weights, np.finfo(float).tiny)
        gap = theirs.mean - ours.mean
        variance = (1 - share) * (ours.deviation**2 + share * gap**2) + share * theirs.deviation**2
        profile = Profile(
            ours.n_missing + theirs.n_missing,
            np.minimum(ours.min, theirs.min),
            np.maximum(ours.max, theirs.max),
            ours.mean + gap * share,
            np.sqrt(variance),
            ours.is_whole & theirs.is_whole,
        )
        return type(self)(
            self.n_rows + other.n_rows,
            self.total_weight + other.total_weight,
            self.log_weight + other.log_weight,
            self.is_weighted or other.is_weighted,
            self.has_whole_weights and other.has_whole_weights,
            profile,
            self.missing_weights + other.missing_weights,
            np.maximum(self.precisions, other.precisions),
            {j: weights + other.level_weights[j] for j, weights in self.level_weights.items()},
        )

    def recoded(self, position: int, codes: IntArray, n_levels: int) -> Self:
        """For a column that has gained labels; `codes` are the new ones of its earlier labels."""
        weights = np.bincount(codes, self.level_weights[position], n_levels).astype(np.float64)
        shares, every = weights / weights.sum(), np.arange(n_levels)
        mean = shares @ every
        found = {
            "min": codes.min(),
            "max": codes.max(),
            "mean": mean,
            "deviation": np.sqrt(shares @ (every - mean) ** 2),
        }
        is_changed = np.arange(len(self.precisions)) == position
        fields: dict[str, Any] = {
            name: np.where(is_changed, value, getattr(self.profile, name)) for name, value in found.items()
        }
        level_weights = self.level_weights | {position: weights}
        return replace(self, profile=replace(self.profile, **fields), level_weights=level_weights)

    def suits(self, schema: Schema) -> bool:
        shapes = {j: c.shares.shape for j, c in schema.codings.items() if isinstance(c, Levels)}
        return shapes == {j: weights.shape for j, weights in self.level_weights.items()}

    def complete(self, schema: Schema) -> Schema:
        """`schema` with what these rows hold."""
        codings = dict(schema.codings)
        for j, weights in self.level_weights.items():
            levels = codings[j]
            assert isinstance(levels, Levels)
            codings[j] = replace(levels, shares=weights / (weights.sum() or 1))
        return Schema(schema.given_names, codings, self.profile)

    def notes(self, n_given: int, on_columns: list[str]) -> Notes:
        notes = Notes()
        note_left_out(notes, n_given - self.n_rows)
        notes.sentences += on_columns
        return notes

    @property
    def missing_shares(self) -> FloatArray:
        return self.missing_weights / self.total_weight

    @property
    def _present_weights(self) -> FloatArray:
        is_empty = self.profile.n_missing == self.n_rows
        return np.where(is_empty, 0.0, self.total_weight - self.missing_weights)


@dataclass(frozen=True, eq=False)
class StandIns(TrainingData):
    """A few weighted rows in place of many. Every count is that of the real rows."""

    census: Census

    @property
    def n_rows(self) -> int:
        return self.census.n_rows

    @property
    def total_weight(self) -> float:
        return self.census.total_weight

    @property
    def log_weight(self) -> float:
        return self.census.log_weight

    @property
    def is_weighted(self) -> bool:
        return self.census.is_weighted

    @property
    def has_whole_weights(self) -> bool:
        return self.census.has_whole_weights

    @property
    def missing_shares(self) -> FloatArray:
        return self.census.missing_shares
