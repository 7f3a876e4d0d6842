"""Any number of rows as a few weighted ones, which give every squared-error fit the same answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray, RowArray
from glassfit.data.batches import Batch, Census, StandIns
from glassfit.data.containers import RawTable
from glassfit.data.design import IS_MISSING, Terms
from glassfit.data.folds import Split
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.schema import Profile, Schema
from glassfit.sections import section, stored


def terms_of(census: Census, schema: Schema, *, has_intercept: bool = True) -> Terms:
    has_gaps = bool(census.profile.n_missing.any())
    return Terms.of(
        census.complete(schema), census.missing_shares, fills_missing=has_gaps, has_intercept=has_intercept
    )


@section("batches.cross_products")
class Scatter:
    """The means of some rows' terms and target, and a matrix R whose R'R is their centred products."""

    #: Their `means` filled the missing cells.
    terms: Terms = stored("design")
    weight: float = stored("weight")
    means: FloatArray = stored("means", shape="terms+1")
    root: FloatArray = stored("factor", shape="_ terms+1")

    def in_terms(self, terms: Terms) -> Self:
        """The same rows with other fills, and with zeros in any term that they lack."""
        if terms is self.terms:
            return self
        place = {key: at for at, key in enumerate(_keys(self.terms))}
        absent = len(place) + 1
        cells = np.pad(np.vstack([self.means, self.root]), [(0, 0), (0, 1)])
        sources = [place.get(key, absent) for key in _keys(terms)]
        gaps = [
            absent if level == IS_MISSING else place.get((j, IS_MISSING), absent) for j, level in _keys(terms)
        ]
        shifts = terms.means - np.append(self.terms.means, [0, 0])[sources]
        cells = np.column_stack([cells[:, sources] + shifts * cells[:, gaps], cells[:, len(place)]])
        return type(self)(terms, self.weight, cells[0], cells[1:])

    def merge(self, other: Self, terms: Terms) -> Self:
        ours, theirs = self.in_terms(terms), other.in_terms(terms)
        weight, gap = self.weight + other.weight, theirs.means - ours.means
        share = other.weight / weight
        root = np.linalg.qr(np.vstack([ours.root, theirs.root, np.sqrt(self.weight * share) * gap]), mode="r")
        return type(self)(terms, weight, ours.means + share * gap, np.asarray(root))

    def recoded(self, position: int, codes: IntArray) -> Self:
        """As `Census.recoded`. The first label, which may be first no longer, gets a term."""
        terms = self.terms
        levels = np.flatnonzero((terms.owners == position) & (terms.levels >= 0))
        recoded = terms.levels.copy()
        recoded[levels] = codes[recoded[levels]]
        with_first = Terms(
            np.append(position, terms.owners),
            np.append(codes[0], recoded),
            np.append(1 - terms.means[levels].sum(), terms.means),
            terms.fills_missing,
        )
        means = np.append(1 - self.means[levels].sum(), self.means)
        root = np.column_stack([-self.root[:, levels].sum(axis=1), self.root])
        return type(self)(with_first, self.weight, means, root)

    def stand_ins(self) -> tuple[FloatArray, FloatArray]:
        """Rows of terms and target in pairs about the means, and their weights."""
        reach = np.sqrt(len(self.root) / self.weight) * self.root
        cells = np.vstack([self.means + reach, self.means - reach])
        return cells, np.full(len(cells), self.weight / len(cells))


def _keys(terms: Terms) -> list[tuple[int, int]]:
    return list(zip(terms.owners.tolist(), terms.levels.tolist(), strict=True))


@section("batches.statistics")
class Digest:
    """All that a squared-error fit needs of some rows. Digests merge."""

    census: Census = stored("totals")
    #: By fold; without folds there is only fold 0.
    scatters: dict[int, Scatter] = stored("cross_products")

    @classmethod
    def of(cls, batch: Batch, schema: Schema, runner: _core.Runner, fold_of: RowArray | None = None) -> Self:
        census = Census.of(batch, schema, runner)
        terms = terms_of(census, schema)
        sample = batch.sample(terms.view(batch.table, schema, runner))
        if fold_of is None:
            return cls(census, {0: Scatter(terms, *_core.scatter(sample, None, runner))})
        scatters, weights = {}, np.bincount(fold_of, batch.weights)
        for fold in np.flatnonzero(weights).tolist():
            rows = np.flatnonzero(fold_of == fold).astype(np.uint32)
            scatters[fold] = Scatter(terms, *_core.scatter(sample, rows, runner))
        return cls(census, scatters)

    def merge(self, other: Self, schema: Schema) -> Self:
        census = self.census.merge(other.census)
        terms, shared = terms_of(census, schema), self.scatters.keys() & other.scatters.keys()
        merged = {fold: self.scatters[fold].merge(other.scatters[fold], terms) for fold in shared}
        return type(self)(census, self.scatters | other.scatters | merged)

    def recoded(self, position: int, codes: IntArray, n_levels: int) -> Self:
        scatters = {fold: scatter.recoded(position, codes) for fold, scatter in self.scatters.items()}
        return type(self)(self.census.recoded(position, codes, n_levels), scatters)

    def condensed(
        self, schema: Schema, target_name: str, n_given: int, notes: Notes, runner: _core.Runner
    ) -> "Condensed":
        terms = terms_of(self.census, schema)
        parts = [scatter.in_terms(terms).stand_ins() for _, scatter in sorted(self.scatters.items())]
        cells, weights = (np.concatenate(side) for side in zip(*parts, strict=True))
        return Condensed(
            self.census.complete(schema),
            _as_terms(cells[:, :-1], self.census.precisions[terms.owners]),
            Response(cells[:, -1].copy(), target_name, weights=weights),
            0,
            runner,
            notes,
            RawTable([], n_given, schema.given_names),
            None,
            self.census,
            np.cumsum([0, *(len(part) for part, _ in parts)]).tolist(),
        )


def _as_terms(cells: FloatArray, precisions: FloatArray) -> _core.Table:
    return _core.Table.dense(len(cells), [np.ascontiguousarray(cells)]).as_terms(precisions.tolist())


@dataclass(frozen=True, eq=False)
class Condensed(StandIns):
    """`table` holds stand-ins for the rows' terms."""

    #: Where the stand-ins of each fold start and end.
    bounds: Sequence[int]

    def folds(self, cv: Any) -> list[Split]:
        """Those that the rows were condensed in."""
        rows = np.arange(self.bounds[-1], dtype=np.uint32)
        splits = [(np.delete(rows, slice(*span)), rows[slice(*span)]) for span in pairwise(self.bounds)]
        return splits if len(splits) > 1 else []

    def narrowed(self, columns: list[int], no_column: str) -> Self:
        """With only these columns; without any, with one of zeros named `no_column`."""
        schema, census = self.schema, self.census

        def taken(values: Any) -> Any:
            return values[columns] if columns else np.zeros(1, values.dtype)

        profile = Profile(**{name: taken(values) for name, values in vars(schema.profile).items()})
        names = tuple(map(schema.name, columns)) or (no_column,)
        codings = {at: schema.codings[j] for at, j in enumerate(columns) if j in schema.codings}
        terms = np.flatnonzero(np.isin(terms_of(census, schema).owners, columns)).tolist()
        table = (
            self.table.terms([(term, "plain") for term in terms]).as_terms([])
            if columns
            else _as_terms(np.zeros((len(self.target), 1)), np.zeros(0))
        )
        return replace(
            self,
            schema=Schema(names, codings, profile),
            table=table,
            notes=Notes(),
            given=replace(self.given, labels=names),
            census=replace(census, missing_weights=taken(census.missing_weights)),
        )
