"""The rows over which effects are averaged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.analysis.effects.queries import Query, query
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.protocol import roles_of
from glassfit.data.codings import Levels
from glassfit.data.containers import take_rows
from glassfit.data.schema import Schema
from glassfit.reporting.evidence import Evidence
from glassfit.reporting.grids import Grid, decoded

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 20_000, 4_000_000, 200
_MADE_UP_ROWS = 400


@dataclass(frozen=True, eq=False)
class Sample:
    evidence: Evidence
    X: Any
    #: How much each row counts in an average, and how many cases it stands for.
    weights: FloatArray
    sizes: FloatArray
    offset: FloatArray | None = None

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Without rows, cases are made up from each training column's mean, spread and labels."""
        if evidence.X is None:
            ones = np.ones(n_rows := min(_MADE_UP_ROWS, _MOST_CELLS // evidence.schema.n_columns + 2))
            return cls(evidence, decoded(evidence.schema, _made_up(evidence.schema, n_rows)), ones, ones)
        weights = sizes = np.ones(evidence.X.shape[0])
        if (response := evidence.response) is not None:
            weights = response.per_trial().row_weights
            sizes = response.row_weights if response.has_frequency_weights else sizes
            sizes = sizes if response.trials is None else sizes * response.trials
        weights = weights * evidence.roles.get("exposure", 1)
        most = int(np.clip(_MOST_CELLS // evidence.schema.n_columns, _FEWEST_ROWS, _MOST_ROWS))
        rows = np.flatnonzero(weights)
        # Shuffled, since even steps through a sorted or periodic table could miss a kind of row.
        rows = np.random.default_rng(0).permutation(rows)[:most]
        offset = evidence.roles["offset"][rows] if "offset" in evidence.roles else None
        return cls(evidence, take_rows(evidence.X, rows), weights[rows], sizes[rows], offset)

    @cached_property
    def _table(self) -> _core.Table:
        return self.evidence.schema.encode(self.X)

    def grid(self, name: str) -> Grid | None:
        schema = self.evidence.shown_schema
        position = schema.position(name)
        cells = self._table.column(position).astype(np.float64)
        return Grid.of(schema, position, cells, self.weights, self.sizes)

    def query(self, model: Any, rows: IntArray) -> Query:
        """At an exposure of 1, so that outputs are rates."""
        had, roles = roles_of(self.evidence.model), {}
        if "exposure" in had:
            roles["exposure"] = np.ones(len(rows))
        if "offset" in had:
            roles["offset"] = np.zeros(len(rows)) if self.offset is None else self.offset[rows]
        return query(model, take_rows(self.X, rows), **roles)

    def draw(self, n_rows: int) -> IntArray:
        """Rows in proportion to their weights, at even steps. A few rows of equal weight are all taken."""
        if len(self.weights) <= n_rows and not np.ptp(self.weights):
            return np.arange(len(self.weights))
        upto = self.weights.cumsum()
        return np.asarray(np.searchsorted(upto, (np.arange(n_rows) + 0.5) / n_rows * upto[-1]))


def _made_up(schema: Schema, n_rows: int) -> FloatArray:
    rng, profile = np.random.default_rng(0), schema.profile
    rows = np.full((n_rows, schema.n_columns), np.nan)
    for j in range(schema.n_columns):
        if isinstance(coding := schema.coding(j), Levels):
            if len(coding.labels):
                rows[:, j] = rng.choice(len(coding.labels), n_rows, p=coding.shares / coding.shares.sum())
        elif not schema.was_empty(j):
            cells = rng.normal(profile.mean[j], profile.deviation[j], 4 * n_rows)
            cells = cells.round() if profile.is_whole[j] else cells
            inside = cells[(cells >= profile.min[j]) & (cells <= profile.max[j])]
            rows[:, j] = np.resize(inside, n_rows) if len(inside) else profile.mean[j]
    return rows
