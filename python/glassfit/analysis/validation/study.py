"""A table prepared for being split and fitted to many times."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glassfit.analysis.validation.columns import (
    group_codes,
    named_columns,
    names_among,
    per_row,
    read_exposure,
    without,
)
from glassfit.analysis.validation.splits import make_splits
from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray, TableLike, VectorLike
from glassfit.base.estimator import as_seed
from glassfit.base.protocol import (
    check_exposure,
    fit_argument,
    inner_validations,
    outputs_of,
    require_estimator,
)
from glassfit.data import vectors
from glassfit.data.containers import indexable, pandas_index, take_rows
from glassfit.data.folds import Split
from glassfit.data.sizes import ensure_cells
from glassfit.data.times import ranks, read_times
from glassfit.messages import counted

#: Of a validation inside another, unless a number was asked for.
INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Study:
    """The predictors, the target, and what ties rows together."""

    X: Any
    y: pd.Series
    #: Numbers, or positions in `classes`.
    target: FloatArray
    classes: AnyArray | None
    weights: FloatArray | None
    #: Of a target of counts: what each row's rate is multiplied by.
    exposure: FloatArray | None
    periods: IntArray | None
    groups: IntArray | None
    #: Which rows follow one another in time.
    series: IntArray | None
    seed: int
    #: The columns that gave the time, the groups and the exposure, which are not predictors.
    set_aside: tuple[Any, ...]
    #: The same as the user named them, by argument.
    ties: dict[str, Any]

    @classmethod
    def read(
        cls,
        X: TableLike,
        y: VectorLike,
        *,
        has_classes: bool,
        sample_weight: VectorLike = None,
        time: Any = None,
        groups: Any = None,
        by: Any = None,
        exposure: Any = None,
        random_state: Any = 0,
    ) -> Self:
        """`time`, `groups`, `by` and `exposure` each name a column of `X`, or hold a value for each row."""
        X = indexable(X)
        n_rows, index = X.shape[0], pandas_index(X)
        if n_rows < 2:
            raise ValueError(f"At least two rows are needed, but the table has {counted(n_rows, 'sample')}.")
        series = vectors.read_vector(y, "y", n_rows, index)
        target, classes = vectors.read_target(series, has_classes=has_classes)
        if classes is not None:
            ensure_cells((n_rows, len(classes)), "A probability of each class for each row", bytes_each=32)
        series = pd.Series(
            target if classes is None else classes[target.astype(np.intp)], index, name=series.name
        )
        ties = names_among({"time": time, "groups": groups, "exposure": exposure})
        set_aside = named_columns(X, **ties)
        periods = codes = None
        if time is not None:
            periods = ranks(read_times(per_row(X, time, "time"), str(time) if np.isscalar(time) else "time"))
        if groups is not None:
            codes = group_codes(per_row(X, groups, "groups"), "groups")
        return cls(
            X=without(X, set_aside),
            y=series,
            target=target,
            classes=classes,
            weights=vectors.read_weights(sample_weight, n_rows, index),
            exposure=read_exposure(X, exposure),
            periods=periods,
            groups=codes,
            series=codes if by is None else group_codes(per_row(X, by, "by"), "by"),
            seed=as_seed(random_state),
            set_aside=set_aside,
            ties=ties,
        )

    @classmethod
    def for_estimator(cls, estimator: Any, X: TableLike, y: VectorLike, **options: Any) -> Self:
        require_estimator(estimator)
        check_exposure(estimator, options.get("exposure"), refits=True)
        return cls.read(X, y, has_classes=is_classifier(estimator), **options)

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: RowArray | IntArray) -> Self:
        def part(values: Any) -> Any:
            return None if values is None else values[rows]

        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y.iloc[rows],
            target=self.target[rows],
            weights=part(self.weights),
            exposure=part(self.exposure),
            periods=part(self.periods),
            groups=part(self.groups),
            series=part(self.series),
        )

    def splits(self, cv: Any) -> list[Split]:
        if splits := self._splits(cv):
            return splits
        if self.periods is None:
            raise ValueError("Validation is impossible: there are too few rows or groups to split.")
        if not np.ptp(self.periods):
            raise ValueError("Validation is impossible: time has only one period.")
        raise ValueError("Validation is impossible: the earlier times have too few groups or classes.")

    def _splits(self, cv: Any) -> list[Split]:
        if self.weights is not None and not self.weights.all() and np.isscalar(cv):
            counted = np.flatnonzero(self.weights).astype(np.uint32)
            return [(counted[train], counted[test]) for train, test in self.take(counted)._splits(cv)]
        stratified = self.classes is not None
        splits = make_splits(
            cv, self.target, stratified=stratified, periods=self.periods, groups=self.groups, seed=self.seed
        )
        if stratified and self.periods is not None:
            # Until a second class has occurred there is nothing to learn.
            splits = [(train, test) for train, test in splits if np.ptp(self.target[train])]
        if self.weights is None:
            return splits
        return [split for split in splits if all(self.weights[side].any() for side in split)]

    def fit(self, estimator: Any) -> Any:
        """A fitted copy, whose inner validation respected the time and the groups."""
        model = clone(estimator)
        inner = inner_validations(model) if self.periods is not None or self.groups is not None else []
        asked = [step.cv for step in inner]
        for step in inner:
            step.cv = self._splits(step.cv if isinstance(step.cv, int) else INNER_FOLDS) or step.cv
        further = {"sample_weight": self.weights, "exposure": self.exposure}
        model.fit(
            self.X,
            self.y,
            **{fit_argument(model, name): values for name, values in further.items() if values is not None},
        )
        for step, cv in zip(inner, asked, strict=True):
            step.cv = cv
        return model

    def outputs(self, model: Any) -> FloatArray:
        """What a fitted model says of these rows, on the scale of their target."""
        outputs = outputs_of(model, self.X, self.classes)
        return outputs if self.exposure is None else outputs * self.exposure
