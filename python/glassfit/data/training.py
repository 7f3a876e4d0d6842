"""The arguments of a fit, checked and turned into the core's sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray, TableLike, VectorLike
from glassfit.data import vectors
from glassfit.data.containers import RawTable, read_table
from glassfit.data.design import Design, coding_notes
from glassfit.data.folds import FoldMaker, Split, splits_of_folds
from glassfit.data.formula import Formula, parse
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.target import read_target
from glassfit.data.learning import (
    learn_formula,
    learn_schema,
    marked_columns,
    marks_among_predictors,
    only_columns,
)
from glassfit.data.notes import Notes
from glassfit.data.repeats import Columns
from glassfit.data.response import Response
from glassfit.data.roles import given_roles, role_columns, without_roles
from glassfit.data.schema import (
    Profile,
    Schema,
    column_name,
)
from glassfit.messages import counted, setting

#: How far weights may carry a value beyond the limits on values.
_HEADROOM = 1e8
#: More classes than this, with under two rows each, are more likely numbers or identifiers.
_FEW_CLASSES = 20


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Rows of weight 0 are already gone, so that they are exactly as if deleted."""

    schema: Schema
    table: _core.Table
    response: Response
    seed: int
    runner: _core.Runner
    notes: Notes
    #: The user's predictors, with the rows of weight 0, and the positions of the ones that count.
    given: RawTable
    kept: IntArray | None
    formula: Formula | None = field(default=None, kw_only=True)
    #: The user's whole table, including the columns that are not predictors.
    whole: RawTable | None = field(default=None, kw_only=True)

    @property
    def target(self) -> FloatArray:
        return self.response.target

    @property
    def target_name(self) -> str:
        return self.response.name

    @property
    def classes(self) -> AnyArray | None:
        return self.response.classes

    @property
    def weights(self) -> FloatArray | None:
        return self.response.weights

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    @property
    def n_observations(self) -> int:
        """The rows, with frequency weights counted as copies."""
        return int(self.total_weight) if self.has_whole_weights else self.n_rows

    @property
    def n_classes(self) -> int:
        """0 for a target of numbers."""
        return 0 if self.classes is None else len(self.classes)

    @property
    def n_scores(self) -> int:
        """One for each class, but only one for two classes or a number."""
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def has_whole_weights(self) -> bool:
        """Whether each row stands for a whole number of copies."""
        return self.weights is None or (
            self.response.has_frequency_weights and vectors.are_counts(self.weights)
        )

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None and bool((self.weights != 1).any())

    @property
    def log_weight(self) -> float:
        """Σ ln weight."""
        return 0.0 if self.weights is None else float(np.log(self.weights).sum())

    @property
    def has_whole_target(self) -> bool:
        return vectors.is_whole(self.target)

    @property
    def missing_shares(self) -> FloatArray:
        """By column, the share of the weight that its missing cells have."""
        shares = np.zeros(self.schema.n_columns)
        for j in np.flatnonzero(self.schema.profile.n_missing).tolist():
            shares[j] = np.average(np.isnan(self.table.column(j)), weights=self.weights)
        return shares

    @property
    def target_mean(self) -> float:
        return float(np.average(self.target, weights=self.weights))

    @property
    def target_variance(self) -> float:
        return vectors.variance(self.target, self.weights)

    def learn_design(
        self, *, fills_missing: bool, has_intercept: bool = True, without: Sequence[int] = ()
    ) -> Design:
        """The terms of the columns but those `without`, whose coding goes into the notes."""
        self.notes.sentences += coding_notes(self.schema, has_intercept=has_intercept, without=without)
        design = Design.of(
            self.schema, self.missing_shares, fills_missing=fills_missing, has_intercept=has_intercept
        )
        return design.take(np.flatnonzero(~np.isin(design.owners, without))) if without else design

    def less_offset(self) -> Self:
        """The data with the offset subtracted from the target, for least squares."""
        if (offset := self.response.offset) is None:
            return self
        return replace(self, response=replace(self.response, target=self.target - offset, offset=None))

    def terms(self, design: Design) -> _core.Sample | _core.Statistics:
        """What a squared-error fit of `design` learns from."""
        return self.sample(design.view(self.table, self.schema, self.runner))

    def sample(self, table: _core.Table | None = None) -> _core.Sample:
        """The target and weights with the columns, or with a view of them such as a model's terms."""
        return _core.Sample(table or self.table, self.target, self.weights)

    def per_row(self, values: VectorLike, name: str) -> pd.Series:
        """A further argument of the fit, aligned with the rows that count."""
        series = vectors.read_vector(values, name, self.given.n_rows, self.given.index)
        return series if self.kept is None else series.iloc[self.kept]

    def spread_to_given(self, values: AnyArray, fill: float = np.nan) -> AnyArray:
        """Values for the rows that count, with `fill` for each row of weight 0."""
        if self.kept is None:
            return values
        spread = np.full((self.given.n_rows, *values.shape[1:]), fill, values.dtype)
        spread[self.kept] = values
        return spread

    @property
    def columns(self) -> Iterable[AnyArray]:
        """The columns by which rows are compared, to find copies and to assign folds."""
        return Columns(self.schema, self.table.column, self.table)

    @cached_property
    def fold_maker(self) -> FoldMaker:
        is_kept = None if self.kept is None else np.bincount(self.kept, minlength=self.given.n_rows) > 0
        response = self.response
        # One group or one period says nothing of how to split.
        groups, time = (None if v is None or not np.ptp(v) else v for v in (response.groups, response.time))
        return FoldMaker(replace(response, groups=groups, time=time), self.columns, self.seed, is_kept)

    def folds(self, cv: Any) -> list[Split]:
        """The splits of whole rows that `cv` stands for; none if there are too few rows."""
        return self.fold_maker.splits(cv)

    def validation(self, cv: Any) -> tuple[Self, list[Split]]:
        """The data to validate on, and its splits.

        Each row of a table of counts becomes one row for each fold, with that fold's part of the weight.
        """
        if not isinstance(cv, int | np.integer) or (shares := self.fold_maker.held_out_shares(cv)) is None:
            return self, self.folds(cv)
        fold_of, rows = np.nonzero(shares)
        response = self.response.take(rows)
        assert response.weights is not None
        response = replace(response, weights=shares[fold_of, rows] * response.weights)
        return self.with_rows(rows, response), splits_of_folds(fold_of, len(shares))

    def with_rows(self, rows: IntArray, response: Response) -> Self:
        """The predictors of some of the rows that count, with a response of their own."""
        given = self.given.take_rows(rows if self.kept is None else self.kept[rows])
        return replace(
            self, table=self.schema.encode(given), response=response, given=given, kept=None, whole=None
        )


def read_training_data(
    X: TableLike,
    y: VectorLike,
    sample_weight: VectorLike = None,
    *,
    has_classes: bool,
    categorical_features: Any = None,
    weight_type: str = "auto",
    keeps_weight_scale: bool = False,
    seed: int = 0,
    formula: str | None = None,
    has_intercept: bool = True,
    has_contrasts: bool = True,
    runner: _core.Runner,
    **roles: Any,
) -> TrainingData:
    """Weights get a mean of 1, unless they are frequencies or the model `keeps_weight_scale`.

    `has_intercept` and `has_contrasts` say how the model wants the labels of a `formula` coded.
    """
    whole, parsed = read_table(X), None
    if formula is None or not whole.n_rows:
        refuse_empty(whole)
    if formula is not None:
        is_array, whole = whole.names is None, with_names(whole)
        reserved = role_columns(whole, given_roles(roles | {"sample_weight": sample_weight}))
        parsed = parse(formula, whole.names or (), set(reserved.values()))
        parsed = replace(parsed, has_intercept=has_intercept and parsed.has_intercept)
        y = read_target(formula, whole, y, sample_weight)
    response, kept = Response.read_counted(
        whole, y, has_classes=has_classes, weight_type=weight_type, sample_weight=sample_weight, **roles
    )
    if parsed is None:
        refuse_empty(given := without_roles(whole, response.columns))
    else:
        given = only_columns(whole, parsed.columns)
    notes = initial_notes(given.n_rows - len(response))
    relative = response.with_relative_weights()
    response, classes = response if keeps_weight_scale else relative, response.classes
    if classes is not None and len(classes) > max(_FEW_CLASSES, response.n_observations / 2):
        notes.warn(
            f"y has {len(classes):,} classes in {len(response):,} rows, too few rows to learn each. To "
            "predict a number, use a regressor."
        )
    raw = given.take_rows(kept)
    if parsed is None:
        marks = marks_among_predictors(categorical_features, whole, response.columns)
        schema, table = learn_schema(raw, marks, relative.weights, notes, runner)
    else:
        marked = {column_name(whole.names, j) for j in marked_columns(categorical_features, whole)}
        schema, table, offset = learn_formula(parsed, raw, marked, notes, runner, relative, has_contrasts)
        schema, response = replace(schema, numbers_columns=is_array), response.with_offset(offset)
    if response.weights is not None:
        _refuse_extreme_weights(float(response.weights.max()), schema.profile, response.target)
    return TrainingData(
        schema, table, response, seed, runner, notes, given, kept, formula=parsed, whole=whole
    )


def refuse_empty(raw: RawTable) -> None:
    if 0 in (shape := (raw.n_rows, raw.n_columns)):
        empty = "sample" if raw.n_rows == 0 else "feature"
        raise ValueError(f"X is empty: it has 0 {empty}(s) (shape={shape}) while a minimum of 1 is required.")


def initial_notes(n_left_out: int, on_columns: Sequence[str] = ()) -> Notes:
    left_out = [f"Left out for a weight of 0: {counted(n_left_out, 'row')}."] if n_left_out else []
    return Notes([*left_out, *on_columns])


def _refuse_extreme_weights(largest: float, profile: Profile, target: FloatArray) -> None:
    """Weighted squares must neither overflow nor vanish, and nor must the square of a weight."""
    low, high = np.append(profile.min, target.min()), np.append(profile.max, target.max())
    reach = float(np.sqrt(largest))
    size, spread = np.fmax(-low, high).max(initial=reach, where=low <= high), high - low
    least = spread.min(initial=reach, where=spread > 0)
    if size * reach > _HEADROOM * vectors.LARGEST or _HEADROOM * least * reach < vectors.SMALLEST_SPREAD:
        raise ValueError(
            f"The largest {setting('sample_weight')} is {largest:g}, too extreme to compute with beside "
            "these values. "
            "Rescale the weights, for example to a mean of 1."
        )
