"""The settings that a run may have, and the search among them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.analysis.planning.basis import Basis, extreme_rows
from glassfit.analysis.planning.constraints import Constraint
from glassfit.analysis.planning.factors import RESOLUTIONS, Factor, Grid, connected
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.messages import ParameterError, quoted
from glassfit.progress import progress

#: Of one group of factors: the combinations that are checked, those that are kept, and those tried first.
_MOST_CHECKED, _MOST_KEPT, _MOST_COARSE = 250_000, 20_000, 250
#: Trying every combination of a group for one run takes at most about this many operations.
_MOST_WORK = 1.5e6


@dataclass(frozen=True, eq=False)
class Region:
    """Every combination of one row from each grid."""

    factors: Mapping[str, Factor]
    constraints: Sequence[Constraint]
    grids: list[Grid]

    @classmethod
    def of(
        cls,
        factors: Mapping[str, Factor],
        constraints: Sequence[Constraint],
        basis: Basis,
        *,
        as_one_grid: bool = False,
    ) -> Self:
        links = [tuple(factors)] if as_one_grid else [*basis.links, *(each.names for each in constraints)]
        grids = []
        for names in connected(factors, links):
            own = [each for each in constraints if each.names[0] in names]
            most = np.clip(_MOST_WORK / (1 + basis.depends_on(names).sum()) ** 2, 2_000, _MOST_KEPT)
            grids.append(_allowed_grid([factors[name] for name in names], own, int(most)))
        return cls(factors, constraints, grids)

    def allows(self, runs: pd.DataFrame) -> AnyArray:
        return are_allowed(runs, self.constraints)

    def moments(self, basis: Basis) -> FloatArray:
        """The average outer product of a run's terms."""
        moments = np.ones((basis.n_columns, basis.n_columns))
        for grid in self.grids:
            matrix = basis.matrix(grid.table)
            moments *= matrix.T @ (matrix * grid.weights[:, None]) / grid.weights.sum()
        return moments

    def sample(self, size: int) -> pd.DataFrame:
        """Of runs spread evenly over the region."""
        random, parts = np.random.default_rng(0), []
        for grid in self.grids:
            rows = random.choice(len(grid), size, p=grid.weights / grid.weights.sum())
            parts.append(grid.take(rows).table)
        return pd.concat(parts, axis=1)[list(self.factors)]

    def search(
        self,
        basis: Basis,
        matrices: tuple[FloatArray, FloatArray, FloatArray | None],
        sizes: Sequence[int],
        *,
        hard: Collection[str] = (),
        scales: FloatArray | None = None,
        effort: float = 1.0,
        seed: int,
        n_jobs: int | None,
    ) -> pd.DataFrame:
        """The best runs. `matrices` are the core's base, prior and moments, and `sizes` those of its strata.

        `scales` multiply the terms of each row of a region of one grid.
        """
        tables, groups = zip(
            *(self._group(grid.table, basis, hard, scales) for grid in self.grids), strict=True
        )
        with progress("Planning") as report:
            runner = _core.Runner(n_jobs, report)
            levels = _core.optimal_runs(list(groups), matrices, list(sizes), effort, seed, runner)
        if levels is None:
            raise ValueError(
                "No plan was found that estimates every term. Give more runs, fewer terms, or fewer limits."
            )
        chosen = zip(tables, np.reshape(levels, (-1, len(tables))).T, strict=True)
        parts: list[pd.DataFrame] = [table.iloc[rows].reset_index(drop=True) for table, rows in chosen]
        return pd.concat(parts, axis=1)[list(self.factors)]

    def _group(
        self, table: pd.DataFrame, basis: Basis, hard: Collection[str], scales: FloatArray | None
    ) -> tuple[pd.DataFrame, tuple[Any, ...]]:
        """The table in the core's order, and the core's description of it."""
        codes = [_codes(table[[n for n in table if (n in hard) == is_hard]]) for is_hard in (True, False)]
        order = np.lexsort(codes[::-1])
        table, terms = (
            table.iloc[order],
            np.flatnonzero(basis.depends_on(table.columns) | (scales is not None)),
        )
        values = basis.matrix(table)[:, terms] * (1.0 if scales is None else scales[order, None])
        coarse = self._coarse(table, values).tolist()
        return table, (
            terms.tolist(),
            np.ascontiguousarray(values),
            *(c[order].tolist() for c in codes),
            coarse,
        )

    def _coarse(self, table: pd.DataFrame, values: FloatArray) -> IntArray:
        """The rows that good plans mostly use."""
        ranges = [self.factors[name] for name in table.columns if self.factors[name].is_range]
        if table.shape[1] == len(ranges) == 1 and values.size:
            rows = np.union1d([0, len(table) - 1], extreme_rows(values))
            has_rank = np.linalg.matrix_rank(values[rows] - values[0]) == np.linalg.matrix_rank(
                values - values[0]
            )
            return rows if has_rank else np.arange(len(table))
        if len(table) <= _MOST_COARSE or not ranges or not values.size:
            return np.arange(len(table))
        random = np.random.default_rng(0)
        are_ends = np.all([table[factor.name].isin(factor.settings(3)) for factor in ranges], axis=0)
        corners = random.permutation(np.flatnonzero(are_ends))[: 4 * _MOST_COARSE]
        farthest = extreme_rows(values @ random.normal(size=(values.shape[1], _MOST_COARSE // 2)))
        others = random.choice(len(table), values.shape[1] + _MOST_COARSE // 10)
        return np.unique(np.concatenate([corners, farthest, others]))


def are_allowed(runs: pd.DataFrame, constraints: Sequence[Constraint]) -> AnyArray:
    return reduce(np.logical_and, (each.allows(runs) for each in constraints), np.ones(len(runs), bool))


def _codes(table: pd.DataFrame) -> IntArray:
    """Of each row's combination."""
    if table.shape[1] == 0:
        return np.zeros(len(table), np.intp)
    codes = np.column_stack(
        [pd.factorize(cells, sort=cells.dtype != object)[0] for _, cells in table.items()]
    )
    order = np.lexsort(codes.T[::-1])
    return np.append(0, np.diff(codes[order], axis=0).any(axis=1).cumsum())[np.argsort(order)]


def _allowed_grid(factors: list[Factor], constraints: list[Constraint], most: int) -> Grid:
    """The finest that has at most so many allowed points, or else a sample of the coarsest."""
    listed = next((each.listed for each in constraints if each.listed is not None), None)
    free = [factor for factor in factors if listed is None or factor.name not in listed]
    most = max([most, *(len(factor.values) for factor in free), 0 if listed is None else len(listed)])
    grid, n_checked = None, 0
    for finest in RESOLUTIONS:
        room = (_MOST_CHECKED if constraints else most) // (1 if listed is None else len(listed))
        found = Grid.of(free, max(room, 2), finest) if free else Grid(pd.DataFrame(index=[0]), np.ones(1))
        if len(found) == n_checked:
            continue
        n_checked = len(found)
        if listed is not None:
            found = Grid(listed.merge(found.table, how="cross"), np.tile(found.weights, len(listed)))
        if len(found := found.take(np.flatnonzero(are_allowed(found.table, constraints)))):
            grid = found
        if len(found) <= most:
            break
    if grid is None:
        names = quoted(factor.name for factor in factors)
        raise ParameterError(
            "allowed", f"leaves no setting of {names}. Loosen it, or give it as a table of runs."
        )
    return grid if len(grid) <= most else grid.take(np.random.default_rng(0).permutation(len(grid))[:most])
