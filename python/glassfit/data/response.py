"""The target and the roles: everything that a fit knows about a row besides its predictors."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray, VectorLike
from glassfit.data import vectors
from glassfit.data.censoring import fill_left_censored
from glassfit.data.containers import RawTable, pandas_index
from glassfit.data.roles import RoleColumns, given_roles, read_role, role_cells, role_columns

#: The smallest relative weight, so that a tiny weight does not underflow to 0.
_LEAST_RATIO = 1e-300
_ROLES = ("exposure", "offset", "trials", "event", "upper", "groups", "time")
_BY_ROW = ("target", "weights", "lower", *_ROLES)


@dataclass(frozen=True, eq=False)
class Response:
    """A role that was not given is None."""

    #: Numbers, or positions in `classes`.
    target: FloatArray
    name: str = "y"
    classes: AnyArray | None = None
    #: The positions of the classes in the order of a categorical target, unless it only sorts them.
    declared_order: IntArray | None = field(default=None, kw_only=True)
    #: Whether that target was ordered.
    is_ordered: Any = field(default=False, kw_only=True)
    #: None where every weight is 1.
    weights: FloatArray | None = None
    #: Whether a weight is a number of copies of its row. Otherwise only the weights' ratios matter.
    has_frequency_weights: bool = False
    exposure: FloatArray | None = None
    offset: FloatArray | None = None
    trials: FloatArray | None = None
    #: 1 where a lifetime ended, and 0 where it was censored.
    event: FloatArray | None = None
    #: A code for each group, and a rank for each time. Both have gaps once rows are taken.
    groups: IntArray | None = None
    time: IntArray | None = None
    columns: RoleColumns = field(default_factory=dict)
    #: The row labels for error messages; by default the positions.
    index: pd.Index | None = None
    #: The time by which a life had ended; missing or infinite where none is known.
    upper: FloatArray | None = None
    #: y as it was given, if some lives have no lower bound. Their target is then the upper one.
    lower: FloatArray | None = None

    @classmethod
    def read(cls, raw: RawTable, y: VectorLike, **options: Any) -> Self:
        """The response of all rows of `raw`, including those of weight 0. See `read_counted`."""
        return cls.read_counted(raw, y, drops_weightless=False, **options)[0]

    @classmethod
    def read_counted(
        cls,
        raw: RawTable,
        y: VectorLike,
        *,
        has_classes: bool,
        weight_type: str = "auto",
        drops_weightless: bool = True,
        **roles: Any,
    ) -> tuple[Self, IntArray | None]:
        """The response of the rows of positive weight, and their positions (None if that is all rows)."""
        if y is None:
            raise ValueError(
                "The model requires y to be passed, but the target y is None. A formula may name it."
            )
        roles, index = given_roles(roles), pandas_index(y) if raw.index is None else raw.index
        series = vectors.read_vector(y, "y", raw.n_rows, index)
        cells = {role: role_cells(raw, role, given, index) for role, given in roles.items()}
        weights, kept = vectors.read_weights(cells.pop("sample_weight", None), raw.n_rows, None), None
        if drops_weightless and weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            series, cells = series.iloc[kept], {role: values.iloc[kept] for role, values in cells.items()}
            weights, index = weights[kept], pd.Index(kept) if index is None else index[kept]
        found = {role: read_role(values, role, roles[role]) for role, values in cells.items()}
        series, lower = fill_left_censored(series, found["upper"]) if "upper" in found else (series, None)
        target, classes = vectors.read_target(series, has_classes=has_classes)
        response = cls(
            target,
            vectors.name_of(series),
            classes,
            None if kept is not None and np.all(weights == 1) else weights,
            weight_type == "frequency",
            declared_order=_declared_order(series, classes),
            is_ordered=bool(getattr(series.dtype, "ordered", False)),
            columns=role_columns(raw, roles),
            index=index,
            lower=lower,
            **found,
        )
        response._check_trials()
        response._check_bounds()
        return response, kept

    def _check_trials(self) -> None:
        if self.trials is None:
            return
        self.refuse(self.trials == 0, f"{self.describe('trials')} is 0", "Drop such rows.")
        self.refuse(
            self.target > self.trials,
            f"{self.describe('y')} has more successes than {self.describe('trials')}",
            "y counts the successes, and trials the successes and failures together.",
        )

    def _check_bounds(self) -> None:
        if self.upper is None:
            return
        upper, y = self.describe("upper"), self.describe("y")
        self.refuse(self.upper < self.target, f"{upper} is below {y}", "A failure lies between y and upper.")
        if self.event is not None:
            is_between = np.isfinite(self.upper) & ~(self.upper <= self.y.to_numpy())
            self.refuse(
                np.where(self.event > 0, np.isposinf(self.upper), is_between),
                f"{upper} contradicts {self.describe('event')}",
                "A unit that failed has a finite upper bound or none, and a censored one has none above y.",
            )

    @property
    def ended(self) -> FloatArray:
        """1 where a life is known to have ended, and 0 where it was still running."""
        if self.event is not None:
            return self.event
        return np.ones(len(self)) if self.upper is None else np.isfinite(self.upper).astype(np.float64)

    @property
    def bounds(self) -> tuple[FloatArray, FloatArray]:
        """The lower and upper bound of each life: equal for an exact failure, and infinite if unknown."""
        low = self.target if self.lower is None else np.fmax(self.lower, -np.inf)
        high = self.target if self.upper is None else np.fmax(self.upper, self.target)
        return low, np.where(self.ended > 0, high, np.inf)

    @property
    def typical_times(self) -> FloatArray:
        """The target; for a failure between two bounds, their middle."""
        return (
            self.target
            if self.upper is None
            else np.where(self.ended > 0, (self.target + self.bounds[1]) / 2, self.target)
        )

    def __len__(self) -> int:
        return len(self.target)

    @property
    def row_weights(self) -> FloatArray:
        """`weights`, or else ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def frequencies(self) -> FloatArray | None:
        """`weights`, if they are numbers of copies."""
        return self.weights if self.has_frequency_weights else None

    @property
    def n_observations(self) -> int:
        """The rows of a weight above 0, with frequency weights counted as copies."""
        return vectors.count_observations(self.row_weights, are_frequencies=self.has_frequency_weights)

    @property
    def mean_trials(self) -> float:
        return 1.0 if self.trials is None else float(np.average(self.trials, weights=self.weights))

    def take(self, rows: RowArray | IntArray) -> Self:
        taken = {name: values[rows] for name in _BY_ROW if (values := getattr(self, name)) is not None}
        return replace(self, **taken, index=pd.Index(rows) if self.index is None else self.index[rows])

    @property
    def y(self) -> pd.Series:
        """The target in the user's own labels."""
        values = self.target if self.classes is None else self.classes[self.target.astype(np.intp)]
        if self.classes is not None and self.declared_order is not None:
            declared = pd.CategoricalDtype(pd.Index(self.classes[self.declared_order]), self.is_ordered)
            return pd.Series(values, self.index, declared, self.name)
        return pd.Series(values if self.lower is None else self.lower, self.index, name=self.name)

    @property
    def roles(self) -> dict[str, AnyArray]:
        """The roles that were given, as arrays for an estimator's `fit`."""
        found = {name: getattr(self, name) for name in _ROLES} | {"sample_weight": self.weights}
        return given_roles(found)

    @property
    def score_offsets(self) -> FloatArray | None:
        """What is added to each row's score: its offset, and the logarithm of its exposure."""
        return score_offsets(self.exposure, self.offset)

    def with_offset(self, more: FloatArray | None) -> Self:
        return (
            self
            if more is None
            else replace(self, offset=more if self.offset is None else self.offset + more)
        )

    def per_trial(self) -> Self:
        """Successes as proportions, with their trials multiplied into the weights."""
        if self.trials is None:
            return self
        weights = self.trials if self.weights is None else self.trials * self.weights
        return replace(self, target=self.target / self.trials, weights=weights, trials=None)

    def with_relative_weights(self) -> Self:
        """The response with its weights rescaled to a mean of 1, unless they are frequencies."""
        if self.weights is None or self.has_frequency_weights:
            return self
        # Dividing by the largest first gives the same bits for whole weights at any scale.
        ratios = np.maximum(self.weights / self.weights.max(), np.where(self.weights > 0, _LEAST_RATIO, 0))
        return replace(self, weights=None if (ratios == 1).all() else ratios / ratios.mean())

    def describe(self, role: str) -> str:
        """``y ('claims')`` or ``exposure ('years')``: an argument, with its column's name if it has one."""
        column = self.name if role == "y" else self.columns.get(role)
        return role if column in (None, role) else f"{role} ({column!r})"

    def refuse(self, bad: AnyArray, problem: str, remedy: str) -> None:
        """Raises an error that names the first of the `bad` rows, if there are any."""
        vectors.refuse_rows(bad, self.index, problem, remedy)


def _declared_order(series: pd.Series, classes: AnyArray | None) -> IntArray | None:
    if classes is None or not isinstance(dtype := series.dtype, pd.CategoricalDtype):
        return None
    if not dtype.ordered and dtype.categories.is_monotonic_increasing:
        return None
    used = pd.Series(series.cat.remove_unused_categories().cat.categories)
    return np.asarray(pd.unique(vectors.positions_in(used, classes).astype(np.intp)))


def score_offsets(exposure: FloatArray | None, offset: FloatArray | None) -> FloatArray | None:
    """An exposure of 0 gives −∞, and so a mean of 0."""
    if exposure is None:
        return offset
    with np.errstate(divide="ignore"):
        return np.log(exposure) + (0.0 if offset is None else offset)
