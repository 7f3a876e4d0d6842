"""Rows that arrive a batch at a time, and what a fit needs to know of all of them."""

from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data import vectors
from glassfit.data.codings import Coding, Levels
from glassfit.data.containers import RawTable
from glassfit.data.learning import refuse_extremes
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.schema import Profile, Schema, refuse_infinite
from glassfit.data.training import TrainingData, initial_notes
from glassfit.sections import section, stored

#: Weights whose geometric mean is this near their mean are equal but for rounding.
_EQUAL_WEIGHTS = 1e-12


def blank_schema(names: tuple[str, ...] | None, codings: dict[int, Coding], n_columns: int) -> Schema:
    """A schema with an empty profile, which can encode rows before their statistics are known."""
    zeros = np.zeros(n_columns)
    return Schema(
        names, codings, Profile(zeros.astype(np.intp), zeros, zeros, zeros, zeros, zeros.astype(bool))
    )


@dataclass(frozen=True, eq=False)
class Batch:
    """Encoded rows, without those of weight 0."""

    raw: RawTable
    schema: Schema
    table: _core.Table
    response: Response
    runner: _core.Runner


@section("batches.totals")
class ColumnTotals:
    """Summary statistics of a batch of rows, which can be merged with those of other batches."""

    #: It holds the profile of these rows and the shares of their labels.
    schema: Schema = stored("schema")
    n_rows: int = stored("n_rows")
    total_weight: float = stored("total_weight", check=lambda totals: totals.total_weight > 0)
    #: Σ ln weight.
    log_weight: float = stored("log_weight")
    is_weighted: bool = stored("is_weighted")
    has_whole_weights: bool = stored("has_whole_weights")
    target_mean: float = stored("target_mean")
    target_variance: float = stored("target_variance")
    #: By column: the share of the weight that its missing cells have, and the relative error of its storage.
    missing_shares: FloatArray = stored("missing_shares", shape="columns")
    precisions: FloatArray = stored("precisions", shape="columns")

    @classmethod
    def of(cls, batch: Batch) -> Self:
        table, weights, codings = batch.table, batch.response.weights, dict(batch.schema.codings)
        for j, levels in batch.schema.levels.items():
            codings[j] = levels.with_shares_in(table.column(j), weights)
        schema = replace(
            batch.schema, codings=codings, profile=Profile(**table.profile(weights, batch.runner))
        )
        refuse_infinite(schema, table, schema.profile, batch.raw)
        refuse_extremes(schema)
        rows = TrainingData(schema, table, batch.response, 0, batch.runner, Notes(), batch.raw, None)
        return cls(
            schema,
            rows.n_rows,
            rows.total_weight,
            rows.log_weight,
            rows.is_weighted,
            weights is None or vectors.are_counts(weights),
            rows.target_mean,
            rows.target_variance,
            rows.missing_shares,
            np.array(table.precisions),
        )

    def merge(self, later: Self) -> Self:
        """`later` may know more labels, and the kind of a column that was missing in all these rows."""
        codings = dict(later.schema.codings)
        added_weights, total_weight = later._present_weights, self.total_weight + later.total_weight
        share = added_weights / np.maximum(self._present_weights + added_weights, np.finfo(float).tiny)
        profile = pooled_profile(self.schema.profile, later.schema.profile, share)
        for j, levels in codings.items():
            earlier = self.schema.coding(j)
            if isinstance(levels, Levels) and isinstance(earlier, Levels) and earlier.labels:
                known = dict(zip(earlier.labels, earlier.shares.tolist(), strict=True))
                shares = np.array([known.get(label, 0.0) for label in levels.labels])
                shares = (1 - share[j]) * shares + share[j] * levels.shares
                codings[j] = replace(levels, shares=shares)
                if levels.labels != earlier.labels:
                    # Codes have changed their meaning.
                    codes = np.arange(len(shares))
                    profile.min[j], profile.max[j], profile.mean[j] = 0, codes[-1], (shares * codes).sum()
                    profile.deviation[j] = np.sqrt((shares * (codes - profile.mean[j]) ** 2).sum())

        added = later.total_weight / total_weight

        return type(self)(
            replace(later.schema, codings=codings, profile=profile),
            self.n_rows + later.n_rows,
            total_weight,
            self.log_weight + later.log_weight,
            self.is_weighted or later.is_weighted,
            self.has_whole_weights and later.has_whole_weights,
            *pooled(
                (self.target_mean, self.target_variance), (later.target_mean, later.target_variance), added
            ),
            self.missing_shares + (later.missing_shares - self.missing_shares) * added,
            np.maximum(self.precisions, later.precisions),
        )

    def with_relative_weights(self) -> Self:
        """The totals after the weights are rescaled to a mean of 1."""
        log_weight = self.log_weight - self.n_rows * float(np.log(self.total_weight / self.n_rows))
        is_weighted = log_weight < -_EQUAL_WEIGHTS * self.n_rows
        return replace(
            self,
            total_weight=float(self.n_rows),
            log_weight=log_weight if is_weighted else 0.0,
            is_weighted=is_weighted,
            has_whole_weights=not is_weighted,
        )

    @property
    def _present_weights(self) -> FloatArray:
        is_empty = self.schema.profile.n_missing == self.n_rows
        return np.where(is_empty, 0.0, self.total_weight * (1 - self.missing_shares))


def pooled(first: tuple[Any, Any], second: tuple[Any, Any], share: Any) -> tuple[Any, Any]:
    """The mean and variance of two parts, of which the second has this share of the weight."""
    gap = second[0] - first[0]
    return first[0] + gap * share, (1 - share) * (first[1] + share * gap**2) + share * second[1]


def pooled_profile(first: Profile, second: Profile, share: FloatArray) -> Profile:
    mean, variance = pooled((first.mean, first.deviation**2), (second.mean, second.deviation**2), share)
    low, high = np.minimum(first.min, second.min), np.maximum(first.max, second.max)
    n_missing, is_whole = first.n_missing + second.n_missing, first.is_whole & second.is_whole
    return Profile(n_missing, low, high, mean, np.sqrt(variance), is_whole)


@dataclass(frozen=True, eq=False)
class BatchData(TrainingData):
    """The totals of rows that are not held. `table` and `response` have no rows."""

    totals: ColumnTotals

    n_rows = property(attrgetter("totals.n_rows"))
    total_weight = property(attrgetter("totals.total_weight"))
    log_weight = property(attrgetter("totals.log_weight"))
    is_weighted = property(attrgetter("totals.is_weighted"))
    target_mean = property(attrgetter("totals.target_mean"))
    target_variance = property(attrgetter("totals.target_variance"))
    missing_shares = property(attrgetter("totals.missing_shares"))

    @classmethod
    def of(
        cls,
        totals: ColumnTotals,
        no_rows: Response,
        n_given: int,
        on_columns: list[str],
        seed: int,
        runner: _core.Runner,
    ) -> Self:
        """`n_given` counts the rows of weight 0 too."""
        schema, notes = totals.schema, initial_notes(n_given - totals.n_rows, on_columns)
        table = _core.Table.dense(0, [np.zeros((0, schema.n_columns))])
        given = RawTable([], n_given, schema.given_names)
        return cls(schema, table, no_rows, seed, runner, notes, given, None, totals)

    @property
    def has_whole_weights(self) -> bool:
        return not self.is_weighted or (self.response.has_frequency_weights and self.totals.has_whole_weights)
