"""The first pass, which settles what each column is, and the encoded batches of later ones."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray
from glassfit.data import vectors
from glassfit.data.batches import Batch, Census, blank_schema
from glassfit.data.codings import (
    DATE_TYPES,
    DURATION_TYPES,
    NUMBERS,
    Coding,
    LeftOut,
    content_type,
    factorize,
)
from glassfit.data.containers import RawTable
from glassfit.data.inference import NUMBER_TYPES, learn_column
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData, marked_columns, refuse_only_identifiers
from glassfit.large.source import Part, Source
from glassfit.messages import suggestion
from glassfit.models.linear.counts import log_exposure

T = TypeVar("T")

#: A column's labels are counted until there are more than this.
MOST_LABELS = 100_000


@contextmanager
def _in_column(name: str) -> Iterator[None]:
    """Errors inside speak of an argument of `fit`, which is here a column."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Column {name!r}: {error}") from None


@dataclass(frozen=True)
class Roles:
    """The names of the columns that a fit reads."""

    predictors: tuple[str, ...]
    target: str
    weight: str | None
    exposure: str | None

    @classmethod
    def among(cls, names: tuple[str, ...], columns: Any, **others: str | None) -> Self:
        """`others` are `target`, `sample_weight` and `exposure`."""
        listed = [] if columns is None else [columns] if isinstance(columns, str) else list(columns)
        named = [(role, name) for role, name in others.items() if name is not None or role == "target"]
        for role, name in [*named, *(("columns", name) for name in listed)]:
            if not isinstance(name, str):
                raise TypeError(f"{role} takes the name of a column, but it is a {type(name).__name__}.")
            if name not in names:
                raise ValueError(f"{role} names {name!r}, which is not a column.{suggestion(name, names)}")
        used = [name for _, name in named]
        if repeated := [name for name, count in Counter(used + listed).items() if count > 1]:
            raise ValueError(f"Column {repeated[0]!r} is named twice. Give each column one role.")
        predictors = tuple(name for name in (names if columns is None else listed) if name not in used)
        if not predictors:
            raise ValueError(f"There is no column to predict {others['target']!r} from.")
        return cls(predictors, str(others["target"]), others["sample_weight"], others["exposure"])

    @property
    def others(self) -> list[str]:
        return [name for name in (self.target, self.weight, self.exposure) if name is not None]

    def marked(self, categorical_features: Any) -> set[int]:
        return marked_columns(
            categorical_features, RawTable([None] * len(self.predictors), 0, self.predictors)
        )

    def weights(self, part: Part) -> FloatArray:
        with _in_column(name := str(self.weight)):
            return vectors.non_negative_numbers(part.columns[name], "sample_weight")

    def counted(self, part: Part) -> tuple[Part, FloatArray | None]:
        """The part without its rows of weight 0, and the weights of the others."""
        if self.weight is None:
            return part, None
        weights = self.weights(part)
        if (kept := weights > 0).all():
            return part, weights
        columns = {name: cells[kept] for name, cells in part.columns.items()}
        return replace(
            part, columns=columns, marks=None if part.marks is None else part.marks[kept]
        ), weights[kept]


@dataclass(frozen=True, eq=False)
class Labels:
    """What one column has shown: its labels with their rows, or one of its dates or numbers."""

    counts: Counter[Any]
    example: pd.Series | None = None
    declared: pd.CategoricalDtype | None = None

    @classmethod
    def of(cls, cells: pd.Series, name: str, copies: FloatArray | None, *, marked: bool) -> Self:
        if not marked and content_type(cells) in DATE_TYPES + DURATION_TYPES + NUMBER_TYPES:
            return cls(Counter(), cells.dropna().iloc[:1] if cells.notna().any() else None)
        positions, found = factorize(cells, name)
        counts = np.bincount(positions + 1, copies, len(found) + 1)[1:]
        declared = cells.dtype if isinstance(cells.dtype, pd.CategoricalDtype) else None
        return cls(Counter(dict(zip(found, counts.tolist(), strict=True))), None, declared)

    def merge(self, other: Self) -> Self:
        """Declared categories hold only if all parts agree on them. It uses up `self`."""
        if not self.counts and self.example is None:
            return other
        if len(self.counts) <= MOST_LABELS:
            self.counts.update(other.counts)
        agrees = not other.counts or self.declared is None or self.declared == other.declared
        declared = self.declared if agrees else pd.CategoricalDtype()
        return type(self)(self.counts, other.example if self.example is None else self.example, declared)

    def cells(self) -> pd.Series:
        is_declared = self.declared is not None and self.declared.categories is not None
        return pd.Series(list(self.counts), dtype=self.declared if is_declared else object)

    def coding(self, name: str, notes: Notes, *, marked: bool) -> Coding:
        if not self.counts and self.example is not None:
            return learn_column(self.example, name, marked=False, weights=None, notes=notes).coding
        rows, marked = np.array(list(self.counts.values()), np.float64), marked or self.declared is not None
        coding = learn_column(self.cells(), name, marked=marked, weights=rows, notes=notes).coding
        if len(self.counts) > MOST_LABELS and hasattr(coding, "labels"):
            raise ValueError(
                f"Column {name!r} has more than {MOST_LABELS:,} labels. Group them, or leave it out."
            )
        return coding


def _counts(roles: Roles, part: Part) -> AnyArray:
    return roles.weights(part) > 0


def _labels(roles: Roles, marks: dict[str, bool], part: Part) -> dict[str, Labels]:
    part, weights = roles.counted(part)
    copies = None if weights is None else np.where(weights % 1 == 0, weights, 1.0)
    return {name: Labels.of(part.columns[name], name, copies, marked=mark) for name, mark in marks.items()}


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns a part into a batch, wherever the part is."""

    roles: Roles
    schema: Schema
    classes: AnyArray | None
    #: Whether the model takes the logarithm of the target's mean.
    has_log_link: bool

    def target(self, y: pd.Series) -> FloatArray:
        with _in_column(self.roles.target):
            if self.classes is not None:
                return vectors.positions_in(y, self.classes)
            if self.has_log_link:
                vectors.non_negative_numbers(y, "y")
            return vectors.numeric_target(y)

    def run(self, task: Callable[[Batch, Part], T], part: Part) -> list[T]:
        roles = self.roles
        part, weights = roles.counted(part)
        y = part.columns[roles.target]
        if not len(y):
            return []
        # A column that is left out is not read, and any cells will do for it.
        cells = [part.columns.get(name, y) for name in roles.predictors]
        raw, target, offsets = RawTable(cells, len(y), roles.predictors, y.index), self.target(y), None
        if roles.exposure is not None:
            with _in_column(roles.exposure):
                offsets = log_exposure(part.columns[roles.exposure])
        batch = Batch(raw, self.schema.encode(raw, owner="the model"), target, weights, offsets)
        return [task(batch, part)]


@dataclass(frozen=True, eq=False)
class Rows:
    source: Source
    encoder: Encoder
    column_notes: list[str]

    @classmethod
    def settle(
        cls, source: Source, roles: Roles, categorical_features: Any, *, has_classes: bool, has_log_link: bool
    ) -> Self:
        """Reads only the columns that are not numbers."""
        names, notes = roles.predictors, Notes()
        marked = roles.marked(categorical_features)
        marks = {
            name: j in marked for j, name in enumerate(names) if j in marked or name not in source.numeric
        }
        marks |= {roles.target: True} if has_classes else {}
        found: dict[str, Labels] = {name: Labels(Counter()) for name in marks}
        if marks:
            parts = source.each(partial(_labels, roles, marks), [*marks, *filter(None, [roles.weight])])
            found = reduce(lambda a, b: {name: a[name].merge(b[name]) for name in a}, parts, found)
        learnt = {j: found[n].coding(n, notes, marked=j in marked) for j, n in enumerate(names) if n in found}
        codings = {j: coding for j, coding in learnt.items() if coding != NUMBERS}
        refuse_only_identifiers(codings, len(names))
        classes = None
        if has_classes:
            if not 0 < len(found[roles.target].counts) <= MOST_LABELS:
                raise ValueError(f"The target {roles.target!r} has no values, or too many for classes.")
            with _in_column(roles.target):
                classes = vectors.read_target(found[roles.target].cells(), has_classes=True)[1]
        encoder = Encoder(roles, blank_schema(names, codings, len(names)), classes, has_log_link)
        return cls(source, encoder, notes.sentences)

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def has_classes(self) -> bool:
        return self.encoder.classes is not None

    def task(self, task: Callable[[Batch, Part], T]) -> tuple[Callable[[Part], list[T]], list[str]]:
        """`task` as one on a part, with no result if no row counts, and the columns that it reads."""
        roles = self.encoder.roles
        used = [
            name for j, name in enumerate(roles.predictors) if not isinstance(self.schema.coding(j), LeftOut)
        ]
        return partial(self.encoder.run, task), [*used, *roles.others]

    def each(self, task: Callable[[Batch, Part], T], marks: RowArray | None = None) -> Iterator[T]:
        """One pass, of which at least one batch has rows."""
        is_empty, is_weighted = True, self.encoder.roles.weight is not None
        for results in self.source.each(*self.task(task), marks):
            is_empty = is_empty and not results
            yield from results
        if is_empty:
            raise ValueError("The source has no rows" + (" with a weight above 0." if is_weighted else "."))

    def n_given(self, census: Census) -> int:
        """With the rows of weight 0."""
        return census.n_rows if self.encoder.roles.weight is None else self.source.n_rows

    def kept(self) -> IntArray | None:
        """The positions of the rows that count, unless they are all. It takes a pass over the weights."""
        roles = self.encoder.roles
        if roles.weight is None:
            return None
        parts = self.source.each(partial(_counts, roles), [roles.weight])
        counts = np.concatenate([np.zeros(0, bool), *parts])
        return None if counts.all() else np.flatnonzero(counts)

    def training_data(
        self,
        census: Census,
        table: _core.Table,
        target: FloatArray,
        weights: FloatArray | None,
        kept: IntArray | None,
        seed: int,
        runner: _core.Runner,
    ) -> TrainingData:
        """Of all rows that count, gathered in one table."""
        roles, schema = self.encoder.roles, census.complete(self.schema)
        n_given = self.n_given(census)
        notes, given = census.notes(n_given, self.column_notes), RawTable([], n_given, roles.predictors)
        return TrainingData(
            schema,
            table,
            Response(target, roles.target, self.encoder.classes, weights),
            seed,
            runner,
            notes,
            given,
            kept,
        )
