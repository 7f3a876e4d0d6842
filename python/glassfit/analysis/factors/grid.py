"""The reference grid: the values that each column takes in a marginal mean, and the contrasts that follow."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray, IntArray
from glassfit.data.codings import LeftOut, Levels, Numbers
from glassfit.data.schema import UNKNOWN_LEVEL, Schema, assemble
from glassfit.data.sizes import ensure_cells
from glassfit.messages import ParameterError, held_warnings, suggestion
from glassfit.rules import SEVERAL

#: A number whose means are asked for takes each whole value if there are at most so many, and else so many.
_N_POINTS = 21


@dataclass(frozen=True, eq=False)
class ReferenceGrid:
    """Of the user's columns, by position, in the core's numbers."""

    schema: Schema
    values: list[FloatArray]
    #: For averaging over each column's values.
    shares: list[FloatArray]
    #: Those that tell the means apart. The first changes fastest.
    focal: list[int]
    #: Those that the user gave values.
    chosen: list[int]

    @classmethod
    def of(
        cls, schema: Schema, columns: list[int], by: list[int], at: Mapping[Any, Any], weights: str
    ) -> Self:
        chosen = {schema.position(name, "at"): given for name, given in at.items()}
        values, shares = [], []
        for j in range(schema.n_columns):
            coding, profile = schema.coding(j), schema.profile
            if isinstance(coding, LeftOut) and (j in chosen or j in columns or j in by):
                raise ValueError(f"Column {schema.name(j)!r} was left out of the model, as row identifiers.")
            own = (
                read_values(schema, j, chosen[j], "at")
                if j in chosen
                else _default(schema, j, j in columns, j in by)
            )
            share = np.ones(len(own))
            if weights == "proportional" and isinstance(coding, Levels):
                share = coding.shares[own.astype(np.intp)]
            elif weights == "proportional" and j not in chosen and _has_two_values(schema, j):
                share = np.abs(own[::-1] - profile.mean[j])
            values.append(own)
            shares.append(share / share.sum())
        return cls(schema, values, shares, columns + by, list(chosen))

    def cells(self, columns: list[int]) -> dict[int, IntArray]:
        """For every combination of these columns, with the first changing fastest, each one's place."""
        sizes = [len(self.values[j]) for j in columns]
        ensure_cells((math.prod(sizes), self.schema.n_columns), "The grid of means", bytes_each=32)
        places = np.indices(sizes[::-1]).reshape(len(sizes), math.prod(sizes))[::-1]
        return dict(zip(columns, places, strict=True))

    def contrasts(self, model: Any) -> tuple[FloatArray, FloatArray]:
        """For each mean: the average of every term and of the intercept, and that of a formula's offset.

        A term is averaged over its own columns alone, so that the whole grid is never formed.
        """
        wanted, derivation = self.cells(self.focal), model._derivation
        n_means = len(wanted[self.focal[0]])
        ensure_cells((n_means, len(model.terms_) + 1), "The grid of means", bytes_each=32)
        terms = model.terms_.formula_terms(model.schema_)
        keys = [self._varying(names) for names in (*(term.columns for term in terms), _offset_columns(model))]
        parts = {key: self.cells(list(key)) for key in keys}
        sizes = [math.prod(len(self.values[j]) for j in key) for key in parts]
        starts = dict(zip(parts, np.cumsum([0, *sizes]).tolist(), strict=False))
        columns = [np.full(sum(sizes), own[0]) for own in self.values]
        for key, part in parts.items():
            for j, places in part.items():
                columns[j][starts[key] :][: len(places)] = self.values[j][places]
        source = assemble(columns, self.schema.codings, sum(sizes))
        try:
            design = model._design(model.schema_.derive(source))
            offsets = derivation.offset(source, None) if derivation else None
        except ValueError as error:
            raise ValueError(
                f"The formula has no value on the grid of means. {error} Choose values with at."
            ) from None

        def averaged(column: FloatArray, key: tuple[int, ...]) -> FloatArray:
            sizes = [len(self.values[j]) for j in key]
            cells = column[starts[key] :][: math.prod(sizes)].reshape(sizes, order="F")
            for axis in reversed([axis for axis, j in enumerate(key) if j not in wanted]):
                cells = np.tensordot(cells, self.shares[key[axis]], (axis, 0))
            return np.broadcast_to(cells[tuple(wanted[j] for j in key if j in wanted)], n_means)

        contrasts = np.ones((n_means, len(model.terms_) + 1))
        for term, key in zip(terms, keys, strict=False):
            for position in term.positions.tolist():
                contrasts[:, position] = averaged(design.column(position), key)
        if self.averages_offset(model):
            return contrasts, np.full(n_means, sum(each.means[0] for each in derivation.offsets))
        return contrasts, np.zeros(n_means) if offsets is None else averaged(offsets, keys[-1])

    def averages_offset(self, model: Any) -> bool:
        """As in emmeans, a formula's offset is at its own mean unless its columns are asked about."""
        columns = set(map(self.schema.position, _offset_columns(model)))
        return bool(columns) and columns.isdisjoint(self.focal + self.chosen)

    def _varying(self, names: Any) -> tuple[int, ...]:
        return tuple(sorted(j for j in set(map(self.schema.position, names)) if len(self.values[j]) > 1))


def _offset_columns(model: Any) -> list[str]:
    return [
        name for each in (model._derivation.offsets if model._derivation else ()) for name in each.columns
    ]


def read_values(schema: Schema, position: int, given: Any, parameter: str) -> FloatArray:
    cells, name = pd.Series(list(given) if SEVERAL.allows(given) else [given]), schema.name(position)
    with held_warnings():
        values = schema.encode_column(cells, position, UNKNOWN_LEVEL).astype(np.float64)
    if not len(values) or not np.isfinite(values).all():
        raise ParameterError(
            parameter, f"needs one or more values of {name!r}, none of them missing or infinite."
        )
    if isinstance(coding := schema.coding(position), Levels):
        for label in cells[values < 0].tolist()[:1]:
            raise ParameterError(
                parameter, f"has {label!r}, which is no label of {name!r}.{suggestion(label, coding.labels)}"
            )
    return np.asarray(pd.unique(values))


def _default(schema: Schema, position: int, is_shown: bool, is_by: bool) -> FloatArray:
    profile, coding = schema.profile, schema.coding(position)
    if isinstance(coding, Levels):
        return np.arange(len(coding.labels), dtype=np.float64)
    low, high, mean = (float(each[position]) for each in (profile.min, profile.max, profile.mean))
    if _has_two_values(schema, position):
        return np.array([low, high])
    if not (is_shown or is_by) or not low < high:
        return np.array([mean])
    if profile.is_whole[position] and high - low < (_N_POINTS if is_shown else 4):
        return np.arange(math.ceil(low), math.floor(high) + 1, dtype=np.float64)
    if is_shown:
        return np.linspace(low, high, _N_POINTS)
    deviation = float(profile.deviation[position])
    around = np.round(mean + deviation * np.array([-1, 0, 1]), 1 - math.floor(math.log10(deviation)))
    return np.unique(around.clip(low, high))


def _has_two_values(schema: Schema, position: int) -> bool:
    """emmeans treats such a number as labels. Only two values reach the greatest variance of their range."""
    profile = schema.profile
    low, high, mean = (each[position] for each in (profile.min, profile.max, profile.mean))
    if not (isinstance(schema.coding(position), Numbers) and low < high):
        return False
    return math.isclose(profile.deviation[position] ** 2, (mean - low) * (high - mean), rel_tol=1e-7)
