"""Prediction intervals for any regressor, from its errors on unseen rows."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils import get_tags

from glassfit.analysis.validation.cross_validation import plan_folds
from glassfit.analysis.validation.dataset import OUTER_CV, Dataset, without_columns
from glassfit.arrays import Axes, FloatArray, IntArray, RowArray, TableLike, VectorLike
from glassfit.base.estimator import SEED, Estimator
from glassfit.base.parameters import check_parameters, estimator, fitted, parameter
from glassfit.base.protocol import (
    check_roles,
    formula_of,
    outputs_of,
    refuse_lifetimes,
    require_estimator,
    roles_of,
)
from glassfit.base.withholding import without_mentions, without_splits
from glassfit.data.containers import indexable
from glassfit.data.folds import runs
from glassfit.data.roles import ROLES, given_roles, read_remembered
from glassfit.messages import gathered_warnings, held_warnings, setting
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary, WritesExcel
from glassfit.rules import one_of, real
from glassfit.saving.pickles import PickledInFormat
from glassfit.sections import is_fitted_model

#: The levels whose half-widths a file keeps.
_SAVED_LEVELS = np.r_[10:50:10, 50:90:5, 68, 90:100, 97.5, 99.5, 99.9] / 100
_ROUNDING = 1e-12
#: With a time, errors are rescaled in this many runs of periods, with a half-life of at least so many rows.
_N_RUNS, _SHORTEST_HALF_LIFE = 10, 15


@estimator("model.conformal")
class Conformal(WritesExcel, PickledInFormat, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Adds `predict_interval` to a regressor: its prediction ± a quantile of its held-out errors.

    Intervals cover their share of new rows that are like the training rows. They have one width,
    except that for a model of rates it grows with the root of the exposure.

    Parameters
    ----------
    estimator : regressor
        Of any library.
    cv : as in `cross_validate`, or "prefit", default 10
        Where the errors come from, before the estimator is refitted to all rows. ``"prefit"`` keeps an
        estimator that is fitted already, and measures it on the rows of `fit`, which it must not have
        seen; the coverage is then guaranteed, and otherwise close.
    random_state : int, default 0
        The seed of the folds.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model that predicts.
    errors_ : ndarray
        The sizes of the held-out errors, ascending. In time they are rescaled to the size of the latest.
        From a file, only those at the usual levels.
    levels_ : ndarray
        For each of `errors_`, the share of new rows that are within it of their prediction.
    n_held_out_ : int
        The rows that they come from.
    root_mean_squared_error_ : float
        The root mean square of all held-out errors.
    roles_ : dict
        As in the other estimators.
    """

    estimator: Any = parameter(kw_only=False)
    cv: Any = parameter(default=10, rule=OUTER_CV | one_of("prefit"))
    random_state: Any = parameter(default=0, rule=SEED)

    estimator_: Any = fitted("estimator", check=lambda model: is_fitted_model(model.estimator_))
    errors_: FloatArray = fitted("errors", shape="errors")
    levels_: FloatArray = fitted(
        "levels", shape="errors", check=lambda model: (np.diff(model.levels_, prepend=0) >= 0).all()
    )
    n_held_out_: int = fitted("n_held_out")
    root_mean_squared_error_: float = fitted("root_mean_squared_error")
    roles_: dict[str, str | int | None] = fitted("roles", check=lambda model: set(model.roles_) <= set(ROLES))
    target_name_: str = fitted("target_name")
    notes_: list[str] = fitted("notes")

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        time: Any = None,
        groups: Any = None,
        exposure: Any = None,
        offset: Any = None,
    ) -> Self:
        """Measure the estimator's errors on rows that it has not seen.

        Parameters
        ----------
        X : table
        y : a number for each row
        sample_weight : values, optional
            For the estimator's fits. Coverage is a share of the rows, which only frequencies multiply.
        time, groups, exposure, offset
            As in `cross_validate`.
        """
        check_parameters(self)
        roles = {"time": time, "groups": groups, "exposure": exposure, "offset": offset}
        require_estimator(self.estimator)
        if is_classifier(self.estimator):
            raise TypeError(
                f"Conformal needs a regressor, but {type(self.estimator).__name__} is a classifier."
            )
        refuse_lifetimes(self.estimator, "Conformal", "A censored row has no error. See predict_quantile.")
        if "trials" in roles_of(self.estimator):
            raise ValueError(
                "Conformal has no intervals for successes in trials. Use the model's predict_interval."
            )
        options = {"sample_weight": sample_weight, "random_state": self.random_state, **roles}
        if isinstance(self.cv, str) and self.cv == "prefit":
            data, model = Dataset.for_estimator(self.estimator, X, y, **options), self.estimator
            check_roles(model, dict.fromkeys(roles) | data.response.roles, refits=False)
            rows, notes = data.counted, list[str]()
            outputs = data.take(rows).outputs(model)
        else:
            folds, notes = plan_folds(self.estimator, X, y, self.cv, "r2", **options)
            # The last fit warns of whatever concerns the final model.
            with held_warnings():
                outputs = folds.run(partial(Dataset.fit, estimator=self.estimator)).pooled["outputs"]
            with gathered_warnings(notes):
                data, rows, model = folds.data, folds.rows, folds.data.fit(self.estimator)
        self.errors_, self.levels_ = _calibrate(data, rows, outputs)
        shares = np.diff(self.levels_, prepend=0)
        self.root_mean_squared_error_ = float(np.sqrt(np.average(self.errors_**2, weights=shares)))
        self.estimator_, self.notes_, self.n_held_out_ = model, notes, len(np.unique(rows))
        self.roles_, self.target_name_ = dict(data.response.columns), data.response.name
        return self

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_) + len(set(self.roles_.values()) - {None})

    @property
    def _typical_error(self) -> float:
        return self.root_mean_squared_error_

    def _in_file(self) -> dict[str, Any]:
        if "errors_" not in vars(self):
            return without_splits(self)
        places = np.searchsorted(self.levels_, np.r_[_SAVED_LEVELS - _ROUNDING, 1])
        kept = np.unique(np.minimum(places, len(self.levels_) - 1))
        changed: dict[str, Any] = {"errors_": self.errors_[kept], "levels_": self.levels_[kept]}
        if isinstance(inner := self.estimator_, Estimator):
            changed |= {"notes_": without_mentions(self.notes_, inner.schema_, inner._schema_in_file())}
        return changed | without_splits(self)

    def _predictors(self, X: TableLike) -> Any:
        columns = set(self.roles_.values()) - {None}
        return (
            without_columns(indexable(X), columns) if columns and formula_of(self.estimator_) is None else X
        )

    def _read_roles(self, X: TableLike, **roles: Any) -> dict[str, FloatArray]:
        for role in given_roles(roles).keys() - self.roles_.keys():
            raise ValueError(f"{role} was given, but this Conformal was fitted without it.")
        return read_remembered(self.roles_, X, **roles)

    def predict(self, X: TableLike, exposure: Any = None, *, offset: Any = None) -> FloatArray:
        """The estimator's predictions. `exposure` and `offset` are as in `predict_interval`."""
        roles = self._read_roles(X, exposure=exposure, offset=offset)
        return outputs_of(self.estimator_, self._predictors(X), None, **roles)

    def predict_interval(
        self, X: TableLike, level: float = 0.95, exposure: Any = None, *, offset: Any = None
    ) -> FloatArray:
        """Limits that hold the outcomes of a share of new rows.

        Parameters
        ----------
        X : table
        level : float, default 0.95
            That share.
        exposure, offset : number, column name or values, optional
            By default the columns that `fit` named, or else 1 and 0.

        Returns
        -------
        ndarray
            Rows × (lower, upper).
        """
        predicted = self.predict(X, exposure, offset=offset)
        half = self.half_width(level) * np.sqrt(self._read_roles(X, exposure=exposure).get("exposure", 1.0))
        return np.column_stack([predicted - half, predicted + half])

    def half_width(self, level: float = 0.95) -> float:
        """How far an interval reaches to each side of its prediction, at an exposure of 1."""
        real(0, 1, ends="()").check("level", level)
        if level > (most := self.levels_[-1]) + _ROUNDING:
            needed, found = math.ceil(level / (1 - level) - 1e-9), math.floor(most / (1 - most) + 1e-6)
            worth = "" if found >= self.n_held_out_ else f", which are worth {found} independent ones"
            raise ValueError(
                f"{setting('level', level)} needs {needed} held-out rows, and there are "
                f"{self.n_held_out_}{worth}. Lower it."
            )
        return float(self.errors_[np.searchsorted(self.levels_, level - _ROUNDING)])

    def explain(self, X: TableLike) -> Explanation:
        """The estimator's own explanation."""
        explanation: Explanation = self.estimator_.explain(self._predictors(X))
        return explanation

    def summary(self) -> Summary:
        """The half-widths at the usual levels."""
        levels = [level for level in (0.5, 0.8, 0.9, 0.95, 0.99) if level <= self.levels_[-1] + _ROUNDING]
        table = pd.DataFrame({"plus or minus": {f"{level:.0%}": self.half_width(level) for level in levels}})
        caveat = "The intervals hold on average over rows like the training rows, not for each kind of row."
        title = f"Intervals around the predictions of {self.target_name_} by {type(self.estimator_).__name__}"
        return Summary(title, table, {"n": self.n_held_out_}, [*self.notes_, caveat])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The share of unseen rows within each distance of their prediction."""
        from glassfit.analysis.validation.plots import coverage

        return coverage(self.errors_, self.levels_, self.target_name_, ax)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _calibrate(data: Dataset, rows: RowArray, outputs: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The sizes of the errors of `rows`, ascending, and the coverage that each gives."""
    if data.response.exposure is not None:
        is_exposed = data.response.exposure[rows] > 0
        rows, outputs = rows[is_exposed], outputs[is_exposed]
    tested = data.response.take(rows)
    # The spread of a count grows with the root of its exposure.
    sizes = np.abs(outputs - tested.target) / (1.0 if tested.exposure is None else np.sqrt(tested.exposure))
    frequencies = tested.frequencies
    weights = (1.0 if frequencies is None else frequencies) / np.bincount(rows)[rows]
    units = data.fold_maker.units[np.searchsorted(data.counted, rows)]
    if tested.time is not None:
        sizes, units = _at_latest_scale(sizes, tested.time), tested.time if tested.groups is None else units
    order = np.argsort(sizes, stable=True)
    shares = np.cumsum(weights[order]) / weights.sum()
    n = round(float(weights.sum()), 6)
    if len(np.unique(units)) < n and (frequencies is None or data.fold_maker.held_out_shares(2) is None):
        # If large errors cluster within units, the effective sample size is smaller.
        is_large = shares > 0.9
        share = np.average(is_large, weights=weights[order])
        totals = np.bincount(units[order], weights[order] * (is_large - share))
        n = min(n, share * (1 - share) * n**2 / max(totals @ totals, _ROUNDING)) or 1
    return sizes[order], shares * n / (n + 1)


def _at_latest_scale(sizes: FloatArray, time: IntArray) -> FloatArray:
    """Divides each error by the typical error before it, and multiplies it by the latest typical error."""
    run = runs(time, _N_RUNS)
    counts = np.bincount(run)
    decay = 0.5 ** min(counts.mean() / _SHORTEST_HALF_LIFE, 1)
    memory = np.tril(decay ** np.subtract.outer(np.arange(len(counts)), np.arange(len(counts))))
    totals, rows = memory @ np.bincount(run, sizes), memory @ counts
    if not totals.all():
        return sizes
    scales = totals / rows
    # The first run has nothing before it, and is measured against the first two.
    rescaled: FloatArray = sizes / np.r_[scales[min(1, run.max())], scales[:-1]][run] * scales[-1]
    return rescaled
