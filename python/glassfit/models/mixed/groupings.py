"""From a formula's bars to the groupings that the core fits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray, RowArray
from glassfit.data.codings import LeftOut
from glassfit.data.containers import RawTable
from glassfit.data.design import IS_MISSING, Design
from glassfit.data.formula import Bar, Formula
from glassfit.data.learning import learn_formula, learn_schema, only_columns
from glassfit.data.model_matrix import ModelMatrix
from glassfit.data.notes import Notes
from glassfit.data.schema import Profile, Schema
from glassfit.data.training import TrainingData

#: Each two groupings take a number for each row.
MOST_GROUPINGS = 20


@dataclass(frozen=True, eq=False)
class TrainingGrouping:
    """The fields of the predictor's `Grouping`, with what the rows hold."""

    name: str
    columns: IntArray
    codes: IntArray
    effects: tuple[ModelMatrix, ...]
    #: The sizes of the runs of effects that may be correlated.
    blocks: list[int]
    levels: RowArray
    #: The terms of each of `effects`.
    tables: tuple[_core.Table, ...]

    @property
    def is_by_row(self) -> bool:
        return len(self.codes) == len(self.levels)

    def matrix(self) -> FloatArray:
        """Rows × effects."""
        columns = []
        for each, table in zip(self.effects, self.tables, strict=True):
            columns += [np.ones(len(self.levels))] * each.has_intercept
            columns += map(table.column, range(len(each.design)))
        return np.column_stack(columns)

    def for_core(self) -> tuple[Any, ...]:
        effects = [(each.has_intercept, table) for each, table in zip(self.effects, self.tables, strict=True)]
        return self.name, self.levels, len(self.codes), effects, self.blocks


@dataclass(frozen=True, eq=False)
class GroupingLearner:
    data: TrainingData
    #: The rows that count, with the columns of the bars.
    raw: RawTable
    #: The columns that the fixed terms read as labels, or that the user has listed as such.
    marked: set[str]
    fills_missing: bool

    def learn(self, bars: Sequence[Bar]) -> tuple[Schema, list[TrainingGrouping]]:
        """The group columns, and the groupings from the most levels to the fewest."""
        by_columns: dict[frozenset[str], list[Bar]] = {}
        for bar in bars:
            by_columns.setdefault(frozenset(bar.group), []).append(bar)
        if len(by_columns) > MOST_GROUPINGS:
            raise ValueError(
                f"The formula has {len(by_columns)} groupings, and at most {MOST_GROUPINGS} can be fitted."
            )
        raw = only_columns(self.raw, frozenset().union(*by_columns))
        schema, table = learn_schema(raw, range(raw.n_columns), None, Notes(), self.data.runner)
        for j in np.flatnonzero(schema.profile.n_missing).tolist():
            problem = f"The group in column {schema.name(j)!r} is missing"
            self.data.response.refuse(
                np.isnan(table.column(j)), problem, "Give such rows a label, or drop them."
            )
        groupings = [self._grouping(own, schema, table) for own in by_columns.values()]
        # Labels that only tell rows apart are not kept.
        used = {j for each in groupings if not each.is_by_row for j in each.columns.tolist()}
        schema = replace(
            schema, codings={j: each if j in used else LeftOut() for j, each in schema.codings.items()}
        )
        return schema, sorted(groupings, key=lambda grouping: -len(grouping.codes))

    def _grouping(self, bars: list[Bar], schema: Schema, table: _core.Table) -> TrainingGrouping:
        columns = np.array([schema.position(name) for name in bars[0].group])
        codes, levels = _combinations(table, columns, schema.label_counts)
        if len(codes) < 2:
            bars[0].node.refuse(f"needs two groups or more, but {bars[0].name!r} has one label.")
        effects, tables = zip(*(self._effects(bar.effects) for bar in bars), strict=True)
        names: list[str] = []
        for bar, each in zip(bars, effects, strict=True):
            if not each.names:
                bar.node.refuse(f"has no effect to vary by {bar.name!r}.")
            for name in (name for name in each.names if name in names):
                bar.node.refuse(
                    f"lets {name!r} vary by {bar.name!r} twice. Write 0 + to leave out an intercept."
                )
            names += each.names
        if "intercept" in names and set(bars[0].group) in self._fixed_cells:
            bars[0].node.refuse(
                f"has {bars[0].name!r} as a fixed term too, which leaves nothing for a random intercept."
            )
        blocks = [size for bar, each in zip(bars, effects, strict=True) for size in _blocks(bar, each)]
        return TrainingGrouping(bars[0].name, columns, codes, effects, blocks, levels, tables)

    @property
    def _fixed_cells(self) -> list[set[str]]:
        """The columns of each fixed term that has only labels."""
        terms = self.data.formula.terms if self.data.formula else ()
        each = ({name for factor in term for name in factor.columns} for term in terms)
        return [columns for columns in each if columns <= self.marked]

    def _effects(self, formula: Formula) -> tuple[ModelMatrix, _core.Table]:
        raw = self.raw if formula.terms else self.raw.take_rows(np.arange(1))
        schema, table, _ = learn_formula(formula, raw, self.marked, Notes(), self.data.runner)
        if not self.fills_missing:
            schema.source.refuse_missing(schema.source.profile)
        design = Design.of(schema, np.zeros(schema.n_columns), fills_missing=self.fills_missing)
        design = design.take(np.flatnonzero(design.levels != IS_MISSING))
        terms = design.view(table, schema, self.data.runner) if formula.terms else self.data.table.terms([])
        return ModelMatrix(schema, design, formula.has_intercept), terms


def joined_schema(schemas: Sequence[Schema], names: Sequence[str]) -> Schema:
    """A schema of the named columns, each taken from the last of the `schemas` that uses it."""
    columns = sorted(
        ((schema, j) for schema in schemas for j in range(schema.n_columns)),
        key=lambda pair: not isinstance(pair[0].coding(pair[1]), LeftOut),
    )
    by_name = {schema.name(j): (schema, j) for schema, j in columns}
    columns = [by_name[name] for name in names]
    codings = {k: schema.codings[j] for k, (schema, j) in enumerate(columns) if j in schema.codings}
    profile = (
        np.array([getattr(schema.profile, each.name)[j] for schema, j in columns]) for each in fields(Profile)
    )
    return Schema(tuple(names), codings, Profile(*profile))


def _combinations(table: _core.Table, columns: IntArray, counts: dict[int, int]) -> tuple[IntArray, RowArray]:
    """The combinations of codes that occur, in order, and each row's position among them."""
    first, *others = columns.tolist()
    codes, levels = np.arange(counts[first])[:, None], table.column(first).astype(np.uint32)
    for j in others:
        found, keys = pd.factorize(
            levels.astype(np.intp) * counts[j] + table.column(j).astype(np.intp), sort=True
        )
        levels = found.astype(np.uint32)
        codes = np.column_stack([codes[keys // counts[j]], keys % counts[j]])
    return codes, levels


def _blocks(bar: Bar, effects: ModelMatrix) -> Iterator[int]:
    """As in lme4, a double bar makes terms uncorrelated, but not the levels of one term."""
    if bar.is_correlated:
        yield len(effects.names)
    else:
        yield from [1] * effects.has_intercept + [len(term.positions) for term in effects.terms]
