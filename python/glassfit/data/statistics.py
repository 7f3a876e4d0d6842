"""Sufficient statistics: all that a squared-error fit needs of any number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, RowArray
from glassfit.data.batches import Batch, BatchData, ColumnTotals
from glassfit.data.design import IS_MISSING, Design, TermKey
from glassfit.data.folds import Split
from glassfit.data.notes import Notes
from glassfit.data.schema import Profile, Schema
from glassfit.sections import section, stored


@section("batches.cross_products")
class Scatter:
    """The means of some rows' terms and target, and a matrix R whose R'R is their centred products."""

    weight: float = stored("weight")
    means: FloatArray = stored("means", shape="terms+1")
    factor: FloatArray = stored("factor", shape="_ terms+1")


@section("batches.statistics")
class SufficientStatistics:
    totals: ColumnTotals = stored("totals")
    #: In the terms of `design`, for each part of the rows that folds keep together.
    scatters: dict[int, Scatter] = stored(
        "cross_products",
        check=lambda own: {len(scatter.means) for scatter in own.scatters.values()} == {len(own.design) + 1},
    )

    @classmethod
    def of(cls, batch: Batch, parts: AnyArray | None = None) -> Self:
        """`parts` has each row's part, or a column for each part with its share of each row's weight."""
        totals, weights = ColumnTotals.of(batch), batch.response.weights
        terms = _design_of(totals).view(batch.table, totals.schema, batch.runner)

        def scatter(part: int) -> Scatter:
            rows, own = (None, weights) if parts is None else rows_of_part(parts, part, weights)
            return Scatter(
                *_core.scatter(_core.Sample(terms, batch.response.target, own), rows, batch.runner)
            )

        sizes = [1] if parts is None else np.bincount(parts) if parts.ndim == 1 else parts.any(axis=0)
        return cls(totals, {part: scatter(part) for part in np.flatnonzero(sizes).tolist()})

    @cached_property
    def design(self) -> Design:
        return _design_of(self.totals)

    def merge(self, later: Self, runner: _core.Runner) -> Self:
        totals = self.totals.merge(later.totals)
        design = _design_of(totals)
        ours, theirs = self.in_terms(design, totals.schema), later.in_terms(design, totals.schema)
        for part in ours.keys() & theirs.keys():
            both = _in_core([ours[part], theirs[part]], totals.precisions[design.owners])
            theirs[part] = Scatter(*_core.merge_scatters(both, runner))
        return type(self)(totals, ours | theirs)

    def in_terms(self, design: Design, schema: Schema) -> dict[int, Scatter]:
        """The scatters of other terms of the same columns. A term that these rows lack is 0 in them."""
        own, wanted = self.design.keys(self.totals.schema), design.keys(schema)
        first_levels = {
            (self.totals.schema.name(j), levels.labels[0], 0): (self.design.owners == j)
            & (self.design.levels > 0)
            for j, levels in self.totals.schema.levels.items()
            if levels.labels
        }

        def convert(scatter: Scatter) -> Scatter:
            # A term is a column of these cells: its value where the user's cell is missing, its mean, and R.
            cells = np.vstack([np.append(self.design.means, 0), scatter.means, scatter.factor])
            ones, zeros = np.arange(len(cells)) < 2, np.zeros(len(cells))
            known: dict[TermKey, FloatArray] = dict(zip(own, cells.T, strict=False))
            known |= {
                first: ones - cells[:, :-1][:, others].sum(axis=1) for first, others in first_levels.items()
            }

            def filled(term: TermKey, fill: float) -> FloatArray:
                values, (column, _, level) = known.get(term, zeros), term
                gaps = zeros if level == IS_MISSING else known.get((column, None, IS_MISSING), zeros)
                return np.asarray(values + (fill - values[0]) * gaps)

            cells = np.column_stack([*map(filled, wanted, design.means), cells[:, -1]])
            return Scatter(scatter.weight, cells[1], cells[2:])

        return {part: convert(scatter) for part, scatter in self.scatters.items()}


def rows_of_part(
    parts: AnyArray, part: int, weights: FloatArray | None
) -> tuple[RowArray, FloatArray | None]:
    """The rows of a part, and the weights of all rows in it. See `SufficientStatistics.of`."""
    if parts.ndim == 1:
        return np.flatnonzero(parts == part).astype(np.uint32), weights
    shares = parts[:, part]
    return np.flatnonzero(shares).astype(np.uint32), shares * (1.0 if weights is None else weights)


def _design_of(totals: ColumnTotals) -> Design:
    has_gaps = bool(totals.schema.profile.n_missing.any())
    return Design.of(totals.schema, totals.missing_shares, fills_missing=has_gaps)


def _in_core(scatters: Sequence[Scatter], precisions: Sequence[float] | FloatArray) -> _core.Statistics:
    return _core.Statistics([(each.weight, each.means, each.factor) for each in scatters], list(precisions))


@dataclass(frozen=True, eq=False)
class SummedData(BatchData):
    """`totals` have the weights at the scale that the fit is to see."""

    statistics: SufficientStatistics
    #: They list the parts of `statistics`, and not rows.
    splits: Sequence[Split] = ()

    def terms(self, design: Design) -> _core.Statistics:
        scale = self.total_weight / self.statistics.totals.total_weight
        scatters = [
            Scatter(scale * scatter.weight, scatter.means, np.sqrt(scale) * scatter.factor)
            for _, scatter in sorted(self.statistics.in_terms(design, self.schema).items())
        ]
        return _in_core(scatters, self.totals.precisions[design.owners])

    def validation(self, cv: Any) -> tuple[Self, list[Split]]:
        """The splits that the rows were summed for."""
        return self, list(self.splits)

    def narrowed(self, columns: list[int], no_column: str) -> Self:
        """The data of only these columns. With none, it has one column of zeros named `no_column`."""

        def taken(values: Any) -> Any:
            return values[columns] if columns else np.zeros(1, values.dtype)

        profile = Profile(**{name: taken(values) for name, values in vars(self.schema.profile).items()})
        names = tuple(map(self.schema.name, columns)) or (no_column,)
        codings = {at: self.schema.codings[j] for at, j in enumerate(columns) if j in self.schema.codings}
        schema, totals = Schema(names, codings, profile), self.totals
        totals = replace(
            totals,
            schema=schema,
            missing_shares=taken(totals.missing_shares),
            precisions=taken(totals.precisions),
        )
        return replace(
            self, schema=schema, notes=Notes(), given=replace(self.given, labels=names), totals=totals
        )
