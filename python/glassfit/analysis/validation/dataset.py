"""Predictors with their response, to be split and fitted to many times."""

from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, as_seed
from glassfit.base.protocol import (
    check_roles,
    final_model,
    formula_of,
    outputs_of,
    require_estimator,
    roles_of,
)
from glassfit.data.containers import indexable, is_sparse, read_table, take_rows
from glassfit.data.folds import FoldMaker, Split, runs, splits_of_folds
from glassfit.data.formula.schema import DerivedSchema, with_names
from glassfit.data.formula.target import read_target, refuse_other_targets, target_columns
from glassfit.data.formula.terms import named_columns
from glassfit.data.learning import learn_schema
from glassfit.data.notes import Notes
from glassfit.data.repeats import Columns
from glassfit.data.response import Response
from glassfit.data.roles import (
    ROLES,
    all_roles,
    given_roles,
    group_codes,
    role_cells,
    with_remembered,
)
from glassfit.data.schema import Schema
from glassfit.data.sizes import ensure_cells
from glassfit.data.times import read_times
from glassfit.messages import counted, held_warnings
from glassfit.rules import CV, WEIGHT_TYPE, one_of, real

OUTER_CV = CV | real(0, 1, ends="()") | one_of("loo")
#: The default number of folds in a nested cross-validation.
INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Dataset:
    #: Without the columns that roles name.
    X: Any
    response: Response
    seed: int
    #: Which rows follow one another in time, if the user said.
    series: IntArray | None = None
    #: The dates or numbers that `response.time` ranks.
    times: pd.Series | None = None
    #: Whether the user neither named a time nor said that there is none.
    may_find_time: bool = False
    #: The formula whose left side gave the response, if there is one.
    formula: str | None = None
    #: Columns of roles or of the target that X keeps, for those models alone whose formulas name them.
    reserved: frozenset[str] = frozenset()
    #: Whether X was an array, whose columns got the names that a formula has for them.
    was_array: bool = False

    @classmethod
    def read(
        cls,
        X: TableLike,
        y: VectorLike,
        *,
        has_classes: bool,
        random_state: Any = 0,
        by: Any = None,
        formulas: Sequence[str | None] = (),
        **roles: Any,
    ) -> Self:
        roles = all_roles(roles, "weight_type")
        WEIGHT_TYPE.check("weight_type", roles.setdefault("weight_type", "auto"))
        formula = next(filter(target_columns, formulas), None)
        was_array = any(formulas) and not is_sparse(X) and read_table(X).names is None
        if (
            any(formulas)
            and is_sparse(X)
            and (
                formula
                or any(
                    isinstance(each, str | int)
                    for each in given_roles({role: roles[role] for role in ROLES}).values()
                )
            )
        ):
            raise ValueError("To validate a formula on a sparse X, give y and the roles as arrays.")
        # Without names, the others would move up when a column is taken out.
        X = with_names(read_table(X)) if was_array else X
        raw, y = read_table(X := indexable(X)), read_target(formula, X, y)
        if raw.n_rows < 2:
            raise ValueError(
                f"At least two rows are needed, but the table has {counted(raw.n_rows, 'sample')}."
            )
        response = Response.read(raw, y, has_classes=has_classes, **roles)
        if response.classes is not None:
            ensure_cells(
                (raw.n_rows, len(response.classes)), "A probability of each class for each row", bytes_each=32
            )
        series = response.groups if by is None else group_codes(role_cells(raw, "by", by), "by")
        times = None if response.time is None else read_times(role_cells(raw, "time", roles["time"]), "time")
        taken = {*response.columns.values(), *target_columns(formula)}
        reserved = frozenset(name for each in formulas for name in named_columns(each) if name in taken)
        X, seed = without_columns(X, taken - reserved), as_seed(random_state)
        return cls(X, response, seed, series, times, roles.get("time") is None, formula, reserved, was_array)

    @classmethod
    def for_estimator(cls, estimator: Any, X: TableLike, y: VectorLike, **options: Any) -> Self:
        """Reads the data with the roles that the estimator remembers, unless others are given."""
        require_estimator(estimator)
        options = with_remembered(roles_of(estimator), dict.fromkeys(ROLES) | options)
        own = getattr(final_model(estimator), "weight_type", "auto")
        options["weight_type"] = options.get("weight_type") or own
        check_roles(estimator, options, refits=True)
        options["formulas"] = [*options.get("formulas", ()), formula_of(estimator)]
        refuse_other_targets(options["formulas"])
        return cls.read(X, y, has_classes=is_classifier(estimator), **options)

    def __len__(self) -> int:
        return len(self.response)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, which holds tables of the core."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def named_roles(self) -> dict[str, Any]:
        return {role: column for role, column in self.response.columns.items() if column is not None}

    def take(self, rows: RowArray | IntArray, response: Response | None = None) -> Self:
        """Some of the rows, for fitting or predicting. Pass their `response` if it is already known."""
        return type(self)(
            take_rows(self.X, rows),
            response or self.response.take(rows),
            self.seed,
            reserved=self.reserved,
            was_array=self.was_array,
        )

    def table_for(self, model: Any) -> Any:
        return (
            without_columns(self.X, self.reserved - named_columns(formula_of(model)))
            if self.reserved
            else self.X
        )

    def with_response(self, **changes: Any) -> Self:
        return replace(self, response=replace(self.response, **changes))

    @cached_property
    def counted(self) -> RowArray:
        """The positions of the rows of a weight above 0."""
        weights = self.response.weights
        return (np.arange(len(self)) if weights is None else np.flatnonzero(weights)).astype(np.uint32)

    @cached_property
    def encoded(self) -> tuple[Schema, _core.Table] | None:
        """The schema and the encoded predictors; None if glassfit cannot read them, as with free text."""
        with held_warnings(), suppress(ValueError, TypeError):
            return learn_schema(read_table(self.X), None, self.response.weights, Notes(), _core.Runner())
        return None

    @cached_property
    def fold_maker(self) -> FoldMaker:
        """The fold maker of the rows of positive weight."""
        is_kept = np.bincount(self.counted, minlength=len(self)) > 0
        rows = self if is_kept.all() else self.take(self.counted)
        columns: Iterable[AnyArray] = []
        if rows.encoded is not None:
            columns = Columns(rows.encoded[0], rows.encoded[1].column, rows.encoded[1])
        elif not is_sparse(rows.X):
            texts = pd.DataFrame(rows.X).astype(str)
            columns = [
                pd.factorize(cells, sort=True)[0].astype(np.float64) / len(cells)
                for _, cells in texts.items()
            ]
        return FoldMaker(rows.response, columns, self.seed, None if rows is self else is_kept)

    def splits(self, cv: Any) -> list[Split]:
        OUTER_CV.check("cv", cv)
        return [(self.counted[train], self.counted[test]) for train, test in self.fold_maker.splits(cv)]

    def fit(self, estimator: Any) -> Any:
        """A fitted copy. Whatever validates inside it keeps groups and copies whole, and respects time."""
        # It imports parts of scikit-learn that nothing else needs.
        from glassfit.analysis.validation import routing

        model = clone(estimator)
        for part in routing.parts_of(model) if self.response.has_frequency_weights else ():
            if hasattr(part, "weight_type"):
                part.weight_type = "frequency"
        asked = [(part, part.cv) for part in routing.foreign_validations(model)]
        for part, _ in asked:
            part.cv = self._splits_for(part, needs_partition=routing.needs_partition(part)) or part.cv
        for part in routing.parts_of(model):
            if isinstance(part, Estimator) and self._would_leak(cv := getattr(part, "cv", None)):
                asked.append((part, cv))
                part.set_params(cv=INNER_FOLDS)
        routing.fit_with_roles(model, self.table_for(model), self.response.y, self.response.roles)
        for part, cv in asked:
            part.cv = cv
        if self.was_array and isinstance(schema := getattr(model, "schema_", None), DerivedSchema):
            model.schema_ = replace(schema, numbers_columns=True)
        return model

    def refit(self, estimator: Any) -> Any:
        """As `fit`, for the user: glassfit's own models remember the columns that the roles named."""
        model = self.fit(estimator)
        if isinstance(model, Estimator):
            model.roles_ = model.roles_ | self.named_roles
        return model

    def _would_leak(self, cv: Any) -> bool:
        """Whether it is a splitter or a list of splits that does not respect the groups or the time."""
        if isinstance(cv, int | None) or (self.response.groups is None and self.response.time is None):
            return False
        try:
            self.splits(cv)
        except ValueError:
            return True
        return False

    def _splits_for(self, part: Any, *, needs_partition: bool) -> list[Split]:
        """Inner splits for another library's estimator; empty if its own splits are safe."""
        time, n_folds = self.response.time, part.cv if isinstance(part.cv, int) else INNER_FOLDS
        if time is not None and not needs_partition:
            return self.splits(n_folds)
        if time is not None:
            fold_of = runs(time, n_folds)
            return splits_of_folds(fold_of, fold_of.max() + 1) if fold_of.any() else []
        is_default = part.cv is None or isinstance(part.cv, int)
        if self.response.groups is None and (
            not is_default or self.fold_maker.units.max() + 1 == len(self.counted)
        ):
            return []
        return self.splits(n_folds)

    def outputs(self, model: Any) -> FloatArray:
        """A fitted model's predictions for these rows: with their exposure and offset, and per trial."""
        response = self.response
        return outputs_of(
            model, self.table_for(model), response.classes, exposure=response.exposure, offset=response.offset
        )


def without_columns(X: Any, columns: Set[object]) -> Any:
    if not (taken := columns - {None}):
        return X
    if isinstance(X, pd.DataFrame):
        return X.drop(columns=[label for label in X if label in taken or str(label) in taken])
    return X[:, [j for j in range(X.shape[1]) if j not in taken]]
