"""The first pass, which learns what each column is, and the encoded batches of later ones."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.base.estimator import Estimator, as_seed
from glassfit.base.families import Family
from glassfit.base.family_regressor import FamilyRegressor
from glassfit.data import vectors
from glassfit.data.batches import Batch, BatchData, ColumnTotals, blank_schema
from glassfit.data.cells import DATE_TYPES, DURATION_TYPES, NUMBER_TYPES, content_type, factorize
from glassfit.data.codings import NUMBERS, Coding, LeftOut
from glassfit.data.containers import RawTable, read_table
from glassfit.data.formula import Factor, Formula
from glassfit.data.formula.factors import check_column
from glassfit.data.formula.target import computed_cells
from glassfit.data.formula.terms import left_side, parse
from glassfit.data.inference import learn_column
from glassfit.data.learning import marked_columns, refuse_only_identifiers
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.roles import ORDERING_ROLES, given_roles, read_role
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData, initial_notes
from glassfit.large.source import Part, Source
from glassfit.messages import suggestion

T = TypeVar("T")
AsTable: TypeAlias = Callable[[list[AnyArray]], _core.Table]

#: A column's labels are counted until there are more than this.
MOST_LABELS = 100_000
#: The name of the extra role column that holds the sum of a formula's offsets.
_OFFSET = "(offset)"


@contextmanager
def _in_column(name: str) -> Iterator[None]:
    """Adds the column's name to errors, which otherwise name only an argument of `fit`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Column {name!r}: {error}") from None


@dataclass(frozen=True)
class Roles:
    """The names of the columns that a fit reads."""

    predictors: tuple[str, ...]
    target: str
    #: The column of each role, such as `sample_weight`.
    named: dict[str, str]
    formula: Formula | None = None

    @classmethod
    def among(
        cls,
        names: tuple[str, ...],
        columns: Any,
        target: str | None,
        formula: str | None = None,
        **roles: Any,
    ) -> Self:
        if formula is not None:
            return cls._of_formula(names, columns, target, formula, roles)
        if target is None:
            raise ValueError("There is no target. Name its column, or give a formula with a left side.")
        listed = [] if columns is None else [columns] if isinstance(columns, str) else list(columns)
        named = given_roles(roles)
        for role, name in [("target", target), *named.items(), *(("columns", name) for name in listed)]:
            if not isinstance(name, str):
                raise TypeError(f"{role} takes the name of a column, but it is a {type(name).__name__}.")
            if name not in names:
                raise ValueError(f"{role} names {name!r}, which is not a column.{suggestion(name, names)}")
        used = [target, *dict.fromkeys(named.values())]
        if repeated := [name for name, count in Counter(used + listed).items() if count > 1]:
            raise ValueError(f"Column {repeated[0]!r} is named twice. Give each column one role.")
        predictors = tuple(name for name in (names if columns is None else listed) if name not in used)
        if not predictors:
            raise ValueError(f"There is no column to predict {target!r} from.")
        return cls(predictors, target, named)

    @classmethod
    def _of_formula(
        cls, names: tuple[str, ...], columns: Any, target: str | None, text: str, roles: dict[str, Any]
    ) -> Self:
        if (left := left_side(text)) is not None:
            for name in left.columns:
                check_column(name, left.node, names)
            if target not in (None, left.name, *left.columns):
                left.node.refuse(f"names the target {left.name!r}, and not {target!r}.")
        plain = cls.among(names, columns, target if left is None else left.columns[0], **roles)
        formula = parse(text, names, set(names) - set(plain.predictors))
        if plain.target in formula.columns and left is None:
            raise ValueError(f"Column {plain.target!r} is named twice. Give each column one role.")
        if not (predictors := tuple(filter(set(formula.columns).__contains__, names))):
            raise ValueError(f"There is no column to predict {plain.target!r} from.")
        is_computed = left is not None and not left.expression.is_column
        return cls(predictors, left.name if left and is_computed else plain.target, plain.named, formula)

    @property
    def left(self) -> Factor | None:
        """The target, if it is computed from columns."""
        left = self.formula.target if self.formula else None
        return None if left is None or left.expression.is_column else left

    @property
    def offsets(self) -> tuple[Factor, ...]:
        return self.formula.offsets if self.formula else ()

    @property
    def target_columns(self) -> tuple[str, ...]:
        return self.left.columns if self.left else (self.target,)

    @property
    def weight(self) -> str | None:
        return self.named.get("sample_weight")

    @property
    def others(self) -> list[str]:
        of_offsets = (name for offset in self.offsets for name in offset.columns)
        return list(dict.fromkeys([*self.target_columns, *self.named.values(), *of_offsets]))

    def marked(self, categorical_features: Any) -> set[int]:
        marked = marked_columns(
            categorical_features, RawTable([None] * len(self.predictors), 0, self.predictors)
        )
        return marked | set(map(self.predictors.index, self.formula.labelled if self.formula else ()))

    def weights(self, part: Part) -> FloatArray:
        return read_role(part.columns[str(self.weight)], "sample_weight", self.weight)

    def counted(self, part: Part) -> Part:
        """The part without its rows of weight 0, and with the target added if a formula computes it."""
        if self.weight is not None and not (kept := self.weights(part) > 0).all():
            columns = {name: cells[kept] for name, cells in part.columns.items()}
            part = replace(part, columns=columns, marks=None if part.marks is None else part.marks[kept])
        if (
            self.left is None
            or self.target in part.columns
            or not part.columns.keys() >= set(self.left.columns)
        ):
            return part
        target = computed_cells(self.left, part.columns, part.columns[self.left.columns[0]].index)
        return replace(part, columns={**part.columns, self.target: target})


@dataclass(frozen=True, eq=False)
class LabelCounts:
    """The row count of each label in a column, or an example cell if it holds dates or numbers."""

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
        """Declared categories are kept only if all parts agree on them. It modifies `self`."""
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


def _labels(roles: Roles, marks: dict[str, bool], are_copies: bool, part: Part) -> dict[str, LabelCounts]:
    part = roles.counted(part)
    copies = np.ceil(roles.weights(part)) if are_copies and roles.weight else None
    return {
        name: LabelCounts.of(part.columns[name], name, copies, marked=mark) for name, mark in marks.items()
    }


@dataclass(frozen=True, eq=False)
class GatheredData(TrainingData):
    """Encoded rows, without the user's own cells."""

    stored: list[AnyArray]
    as_table: AsTable

    def with_rows(self, rows: IntArray, response: Response) -> Self:
        stored, given = [cells[rows] for cells in self.stored], replace(self.given, n_rows=len(rows))
        return replace(
            self, table=self.as_table(stored), response=response, given=given, kept=None, stored=stored
        )


@dataclass(frozen=True, eq=False)
class SourceBatch(Batch):
    #: Without its rows of weight 0.
    part: Part


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns a part into a batch, wherever the part is."""

    roles: Roles
    schema: Schema
    #: An empty response that carries the target's name, its classes and the roles.
    no_rows: Response
    column_notes: list[str]
    #: Whether the fit gets weights of mean 1.
    has_relative_weights: bool
    seed: int
    #: Checks the targets of each batch, so that an error can name the file.
    family: Family | None

    def role_cells(self, part: Part) -> pd.DataFrame:
        """The columns of the roles, and the target as numbers: 0 in a row of weight 0."""
        roles, classes = self.roles, self.no_rows.classes
        index = part.columns[roles.target_columns[0]].index
        target, counts = (
            np.zeros(len(index)),
            slice(None) if roles.weight is None else roles.weights(part) > 0,
        )
        counted = roles.counted(
            replace(
                part,
                columns={n: part.columns[n] for n in {*roles.others, roles.target} & part.columns.keys()},
            )
        )
        if len(y := counted.columns[roles.target]):
            with _in_column(roles.target):
                target[counts] = (
                    vectors.numeric_target(y) if classes is None else vectors.positions_in(y, classes)
                )
        cells = {name: part.columns[name].array for name in roles.others} | {roles.target: target}
        if roles.offsets:
            cells[_OFFSET] = offset = np.zeros(len(index))
            for each in roles.offsets:
                offset[counts] += vectors.finite_numbers(
                    computed_cells(each, counted.columns, y.index), each.name
                )
        return pd.DataFrame(cells, index, copy=False)

    def response(self, cells: pd.DataFrame, roles: dict[str, Any]) -> tuple[Response, IntArray | None]:
        """The response from `role_cells`, and the positions of the rows of positive weight (None for all)."""
        response, kept = Response.read_counted(
            read_table(cells), cells[self.roles.target], has_classes=False, **roles
        )
        if self.roles.offsets:
            response = response.with_offset(cells[_OFFSET].to_numpy()[slice(None) if kept is None else kept])
        like = self.no_rows
        return replace(response, classes=like.classes, has_frequency_weights=like.has_frequency_weights), kept

    def training_data(
        self,
        schema: Schema,
        columns: list[AnyArray],
        as_table: AsTable,
        role_cells: Iterable[pd.DataFrame],
        runner: _core.Runner,
    ) -> GatheredData:
        """The training data of all rows. `columns` must already omit the rows of weight 0."""
        response, kept = self.response(cells := pd.concat(role_cells), self.roles.named)
        response = response.with_relative_weights() if self.has_relative_weights else response
        notes = initial_notes(len(cells) - len(response), self.column_notes)
        given = RawTable([], len(cells), schema.given_names)
        return GatheredData(
            schema, as_table(columns), response, self.seed, runner, notes, given, kept, columns, as_table
        )

    def run(self, task: Callable[[SourceBatch], T], part: Part) -> list[T]:
        roles, part = self.roles, self.roles.counted(part)
        y = part.columns[roles.target]
        if not len(y):
            return []
        # A column that is left out is not read, and any cells will do for it.
        raw = RawTable(
            [part.columns.get(name, y) for name in roles.predictors], len(y), roles.predictors, y.index
        )
        # The codes of groups and times would differ from batch to batch.
        amounts = {role: name for role, name in roles.named.items() if role not in ORDERING_ROLES}
        response, _ = self.response(self.role_cells(part), amounts)
        if self.family is not None:
            self.family.read(response)
        table = self.schema.encode(raw, owner="the model")
        return [task(SourceBatch(raw, self.schema, table, response, part.runner, part))]


@dataclass(frozen=True, eq=False)
class Rows:
    source: Source
    encoder: Encoder
    runner: _core.Runner

    @classmethod
    def learn(cls, source: Source, roles: Roles, model: Estimator, runner: _core.Runner) -> Self:
        """Reads only the columns that are not numbers."""
        names, notes, are_copies = roles.predictors, Notes(), model.weight_type == "frequency"
        marked = roles.marked(model._marked_categories)
        marks = {
            name: j in marked for j, name in enumerate(names) if j in marked or name not in source.numeric
        }
        marks |= {roles.target: True} if model._has_classes else {}
        found: dict[str, LabelCounts] = {name: LabelCounts(Counter()) for name in marks}
        if marks:
            read = (n for name in marks for n in (roles.target_columns if name == roles.target else [name]))
            needed = list(dict.fromkeys([*read, *filter(None, [roles.weight])]))
            parts = source.each(partial(_labels, roles, marks, are_copies), needed)
            found = reduce(lambda a, b: {name: a[name].merge(b[name]) for name in a}, parts, found)
        learnt = {j: found[n].coding(n, notes, marked=j in marked) for j, n in enumerate(names) if n in found}
        codings = {j: coding for j, coding in learnt.items() if coding != NUMBERS}
        refuse_only_identifiers(codings, len(names))
        classes = None
        if model._has_classes:
            if not 0 < len(found[roles.target].counts) <= MOST_LABELS:
                raise ValueError(f"The target {roles.target!r} has no values, or too many for classes.")
            with _in_column(roles.target):
                classes = vectors.read_target(found[roles.target].cells(), has_classes=True)[1]
        empty: dict[str, Any] = {role: np.zeros(0) for role in roles.named if role != "sample_weight"}
        empty |= {"offset": np.zeros(0)} if roles.offsets else {}
        no_rows = Response(
            np.zeros(0), roles.target, classes, None, are_copies, columns=dict(roles.named), **empty
        )
        schema = blank_schema(names, codings, len(names))
        is_relative = not (model._keeps_weight_scale or are_copies)
        family = model._family if isinstance(model, FamilyRegressor) else None
        seed = as_seed(model.random_state)
        return cls(
            source, Encoder(roles, schema, no_rows, notes.sentences, is_relative, seed, family), runner
        )

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def is_ordered(self) -> bool:
        """Whether the rows have groups or times."""
        return not self.encoder.roles.named.keys().isdisjoint(ORDERING_ROLES)

    def task(self, task: Callable[[SourceBatch], T]) -> tuple[Callable[[Part], list[T]], list[str]]:
        """Wraps `task` to run on a raw part, and gives the names of the columns that it reads."""
        roles = self.encoder.roles
        used = [
            name
            for j, name in enumerate(roles.predictors)
            if not isinstance(self.schema.source.coding(j), LeftOut)
        ]
        return partial(self.encoder.run, task), list(dict.fromkeys([*used, *roles.others]))

    def each(self, task: Callable[[SourceBatch], T], marks: AnyArray | None = None) -> Iterator[T]:
        """Runs `task` on every batch, and raises an error if there are no rows."""
        is_empty, is_weighted = True, self.encoder.roles.weight is not None
        for results in self.source.each(*self.task(task), marks):
            is_empty = is_empty and not results
            yield from results
        if is_empty:
            raise ValueError("The source has no rows" + (" with a weight above 0." if is_weighted else "."))

    def role_cells(self) -> Iterator[pd.DataFrame]:
        return self.source.each(self.encoder.role_cells, self.encoder.roles.others)

    def batch_data(self, totals: ColumnTotals) -> BatchData:
        encoder = self.encoder
        n_given = totals.n_rows if encoder.roles.weight is None else self.source.n_rows
        totals = totals.with_relative_weights() if encoder.has_relative_weights else totals
        return BatchData.of(totals, encoder.no_rows, n_given, encoder.column_notes, encoder.seed, self.runner)
