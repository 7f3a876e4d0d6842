"""A table prepared for being split and fitted to many times."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray, TableLike, VectorLike
from glassfit.base.estimator import as_seed
from glassfit.data import vectors
from glassfit.data.containers import indexable, pandas_index, take_rows
from glassfit.data.folds import Split
from glassfit.data.schema import column_name, find_column
from glassfit.validation.protocol import fit_argument, inner_validations, require_estimator
from glassfit.validation.splits import make_splits
from glassfit.validation.times import ranks, read_times

_INNER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Study:
    """The predictors, the target, and what ties rows together."""

    X: Any
    y: pd.Series
    #: Numbers, or positions in `classes`.
    target: FloatArray
    classes: AnyArray | None
    weights: FloatArray | None
    periods: IntArray | None
    groups: IntArray | None
    #: Which rows follow one another in time.
    series: IntArray | None
    seed: int
    #: The columns that gave the time and the groups, which are not predictors.
    set_aside: tuple[Any, ...]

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
        random_state: Any = 0,
    ) -> Self:
        """`time`, `groups` and `by` each name a column of `X`, or hold a value for each row."""
        X = indexable(X)
        n_rows, index = X.shape[0], pandas_index(X)
        if n_rows < 2:
            raise ValueError(f"Validation needs at least two rows, but X has n_samples = {n_rows}.")
        series = vectors.read_vector(y, "y", n_rows, index)
        target, classes = vectors.read_target(series, has_classes=has_classes)
        series = pd.Series(
            target if classes is None else classes[target.astype(np.intp)], index, name=series.name
        )
        positions = {role: _position(X, given, role) for role, given in (("time", time), ("groups", groups))}
        periods = codes = None
        if time is not None:
            periods = ranks(read_times(per_row(X, time, "time"), str(time) if np.isscalar(time) else "time"))
        if groups is not None:
            codes = group_codes(per_row(X, groups, "groups"), "groups")
        follows = codes if by is None else group_codes(per_row(X, by, "by"), "by")
        aside = sorted({position for position in positions.values() if position is not None})
        set_aside = tuple(X.columns[aside]) if isinstance(X, pd.DataFrame) else tuple(aside)
        weights = vectors.read_weights(sample_weight, n_rows, index)
        return cls(
            without(X, set_aside),
            series,
            target,
            classes,
            weights,
            periods,
            codes,
            follows,
            as_seed(random_state),
            set_aside,
        )

    @classmethod
    def for_estimator(cls, estimator: Any, X: TableLike, y: VectorLike, **options: Any) -> Self:
        require_estimator(estimator)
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
            periods=part(self.periods),
            groups=part(self.groups),
            series=part(self.series),
        )

    def splits(self, cv: Any) -> list[Split]:
        splits = self._splits(cv)
        if not splits:
            tie = (
                "time has only one period" if self.periods is not None and not np.ptp(self.periods) else None
            )
            raise ValueError(
                f"Validation is impossible: {tie or 'there are too few rows or groups to split'}."
            )
        return splits

    def _splits(self, cv: Any) -> list[Split]:
        stratified = self.classes is not None
        splits = make_splits(
            cv, self.target, stratified=stratified, periods=self.periods, groups=self.groups, seed=self.seed
        )
        if self.weights is None:
            return splits
        return [split for split in splits if all(self.weights[side].any() for side in split)]

    def fit(self, estimator: Any) -> Any:
        """A fitted copy, whose inner validation respected the time and the groups."""
        model = clone(estimator)
        inner = inner_validations(model) if self.periods is not None or self.groups is not None else []
        asked = [step.cv for step in inner]
        for step in inner:
            step.cv = self._splits(step.cv if isinstance(step.cv, int) else _INNER_FOLDS) or step.cv
        weighting = {} if self.weights is None else {fit_argument(model, "sample_weight"): self.weights}
        model.fit(self.X, self.y, **weighting)
        for step, cv in zip(inner, asked, strict=True):
            step.cv = cv
        return model


def _position(X: Any, given: Any, parameter: str) -> int | None:
    if not np.isscalar(given):
        return None
    is_frame = isinstance(X, pd.DataFrame)
    names = list(map(str, X.columns)) if is_frame else [column_name(None, j) for j in range(X.shape[1])]
    return find_column(given, names, parameter)


def per_row(X: Any, given: Any, parameter: str) -> pd.Series:
    """The column of `X` that `given` names, or `given` itself."""
    position = _position(X, given, parameter)
    if position is None:
        return vectors.read_vector(given, parameter, X.shape[0], pandas_index(X))
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, position]
    return pd.Series(X[:, position] if isinstance(X, np.ndarray) else X[:, [position]].toarray().ravel())


def group_codes(cells: pd.Series, parameter: str) -> IntArray:
    codes = pd.factorize(cells)[0]
    vectors.refuse_missing(codes < 0, cells, parameter)
    return codes


def without(X: Any, columns: tuple[Any, ...]) -> Any:
    """`columns` are a frame's labels or a matrix's positions."""
    if not columns:
        return X
    if isinstance(X, pd.DataFrame):
        return X.drop(columns=list(columns), errors="ignore")
    return X[:, np.setdiff1d(np.arange(X.shape[1]), columns)]
