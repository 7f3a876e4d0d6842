"""Prediction intervals for any regressor, from its errors on unseen rows."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.estimator import SEED
from glassfit.base.parameters import check_parameters, estimator, fitted, one_of, parameter, real
from glassfit.data.containers import indexable
from glassfit.data.vectors import name_of
from glassfit.messages import gathered_warnings
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary
from glassfit.saving.files import PickledInFormat
from glassfit.validation.folds import Folds
from glassfit.validation.protocol import outputs_of
from glassfit.validation.scoring import Scoring
from glassfit.validation.splits import OUTER_CV
from glassfit.validation.study import Study, without

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@estimator
class Conformal(PickledInFormat, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Adds `predict_interval` to a regressor: its prediction ± a quantile of its held-out errors.

    Intervals have one width, and cover their share of new rows that are like the training rows.

    Parameters
    ----------
    cv : as in `cross_validate`, or "prefit"
        Where the errors come from, before the estimator is refitted to all rows. ``"prefit"`` keeps an
        estimator that is fitted already, and measures it on the rows of `fit`, which it must not have
        seen; the coverage is then guaranteed, and otherwise close.
    """

    estimator: Any = parameter(kw_only=False)
    cv: Any = parameter(default=10, rule=OUTER_CV | one_of("prefit"))
    random_state: Any = parameter(default=0, rule=SEED)

    estimator_: Any = fitted()
    #: The sizes of the held-out errors, ascending.
    errors_: FloatArray = fitted()
    set_aside_: tuple[Any, ...] = fitted()
    #: The columns that gave `time` and `groups`.
    ties_: dict[str, Any] = fitted()
    target_name_: str = fitted()
    notes_: list[str] = fitted()

    def fit(self, X: TableLike, y: VectorLike, *, time: Any = None, groups: Any = None) -> Self:
        """`time` and `groups` are as in `cross_validate`."""
        check_parameters(self)
        study = Study.for_estimator(
            self.estimator, X, y, time=time, groups=groups, random_state=self.random_state
        )
        if is_classifier(self.estimator):
            raise TypeError(
                f"Conformal needs a regressor, but {type(self.estimator).__name__} is a classifier."
            )
        notes: list[str] = []
        with gathered_warnings(notes):
            if isinstance(self.cv, str) and self.cv == "prefit":
                model, errors = self.estimator, outputs_of(self.estimator, study.X, None) - study.target
            else:
                folds = Folds(study, self.cv, Scoring("r2", None))
                outputs = folds.run(partial(Study.fit, estimator=self.estimator)).outputs
                actual = [study.target[test] for _, test in folds.splits]
                model, errors = study.fit(self.estimator), np.concatenate(outputs) - np.concatenate(actual)
        self.estimator_, self.errors_, self.notes_ = model, np.sort(np.abs(errors)), notes
        self.set_aside_, self.target_name_ = study.set_aside, name_of(study.y)
        self.ties_ = {role: name for role, name in (("time", time), ("groups", groups)) if np.isscalar(name)}
        return self

    @property
    def n_features_in_(self) -> int:
        return int(self.estimator_.n_features_in_) + len(self.set_aside_)

    @property
    def _typical_error(self) -> float:
        return float(np.sqrt(np.mean(self.errors_**2)))

    def _predictors(self, X: TableLike) -> Any:
        check_is_fitted(self)
        return without(indexable(X), self.set_aside_) if self.set_aside_ else X

    def predict(self, X: TableLike) -> FloatArray:
        predictors = self._predictors(X)
        return outputs_of(self.estimator_, predictors, None)

    def predict_interval(self, X: TableLike, level: float = 0.95) -> FloatArray:
        """Rows × (lower, upper)."""
        predicted, half = self.predict(X), self.half_width(level)
        return np.column_stack([predicted - half, predicted + half])

    def half_width(self, level: float = 0.95) -> float:
        check_is_fitted(self)
        real(0, 1, ends="()").check("level", level)
        rank = self._rank(level)
        if rank > len(self.errors_):
            needed = math.ceil(level / (1 - level) - 1e-9)
            raise ValueError(
                f"level={level} needs {needed} held-out rows, and there are {len(self.errors_)}. Lower it."
            )
        return float(self.errors_[rank - 1])

    def _rank(self, level: float) -> int:
        return max(math.ceil((len(self.errors_) + 1) * level - 1e-9), 1)

    def explain(self, X: TableLike) -> Explanation:
        predictors = self._predictors(X)
        explanation: Explanation = self.estimator_.explain(predictors)
        return explanation

    def summary(self) -> Summary:
        check_is_fitted(self)
        levels = [level for level in (0.5, 0.8, 0.9, 0.95, 0.99) if self._rank(level) <= len(self.errors_)]
        table = pd.DataFrame({"plus or minus": {f"{level:.0%}": self.half_width(level) for level in levels}})
        caveat = "The intervals hold on average over rows like the training rows, not for each kind of row."
        title = f"Intervals around the predictions of {self.target_name_} by {type(self.estimator_).__name__}"
        return Summary(title, table, {"n": len(self.errors_)}, [*self.notes_, caveat])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from glassfit.plots.validation import coverage

        check_is_fitted(self)
        return coverage(self.errors_, self.target_name_, ax)
