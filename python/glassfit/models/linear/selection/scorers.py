"""Fitting the sets of columns that a stepwise search tries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from glassfit import _core
from glassfit.arrays import RowArray
from glassfit.base.covariance import SampleSize
from glassfit.base.inference.model import InferenceModel
from glassfit.base.protocol import outputs_of
from glassfit.data.folds import Split
from glassfit.data.notes import Notes
from glassfit.data.training import TrainingData
from glassfit.messages import held_warnings, setting
from glassfit.metrics.outcomes import log_losses
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.selection.candidates import Candidates
from glassfit.models.linear.selection.criteria import GaussianLikelihood, SubsetScores
from glassfit.models.linear.selection.refitting import SubsetFitter


def is_least_squares(model: Any) -> bool:
    kind = type(model)
    is_scikit_learns = kind.__module__.startswith("sklearn.") and kind.__name__ == "LinearRegression"
    return kind is LinearRegression or (is_scikit_learns and not model.positive)


class LeastSquaresScorer:
    """Least squares, from one pass over the rows."""

    def __init__(self, model: Any, data: TrainingData, cv: Any, offered: Candidates) -> None:
        has_intercept = model.fit_intercept if data.formula is None else data.formula.has_intercept
        data = data.less_offset()
        terms = replace(data, notes=Notes()).learn_design(
            fills_missing=bool(data.schema.profile.n_missing.any()),
            has_intercept=has_intercept,
        )
        self._data, self._gaussian = data, GaussianLikelihood.of(data, fit_intercept=has_intercept)
        divided, folds = (data, []) if cv is None else data.validation(cv)
        self._stepper = _core.Stepper(
            divided.terms(terms),
            folds,
            offered.widths(terms),
            self._gaussian.has_intercept,
            data.runner,
        )

    def toggle(self, column: int) -> None:
        self._stepper.toggle(column)

    def current(self) -> SubsetScores:
        return self._gaussian.scores(self._stepper.current())

    def candidates(self, columns: Sequence[int]) -> SubsetScores:
        return self._gaussian.scores(self._stepper.candidates(columns))

    def full_variance(self) -> tuple[float, float] | None:
        return self._gaussian.full_variance(self._data, self._stepper.full_fit())


class RefitScorer:
    """Any estimator: fitted in each of the `folds`, or without them to all rows for its likelihood."""

    def __init__(self, fitter: SubsetFitter, folds: list[Split] | None) -> None:
        self._fitter, self._data, self._folds = fitter, fitter.data, folds
        self._selected: frozenset[int] = frozenset()
        self._known: dict[frozenset[int], tuple[float, ...]] = {}
        self._n = SampleSize.of(self._data).n
        self._estimates_dispersion, self.all_converged = False, True

    def toggle(self, column: int) -> None:
        self._selected ^= {column}

    def current(self) -> SubsetScores:
        return self._measure([self._selected])

    def candidates(self, columns: Sequence[int]) -> SubsetScores:
        return self._measure([self._selected ^ {column} for column in columns])

    def _measure(self, selections: list[frozenset[int]]) -> SubsetScores:
        # Only the final fit's warnings are raised.
        with held_warnings() as held:
            for selection in (new for new in selections if new not in self._known):
                self._known[selection] = (
                    (np.nan, *self._likelihood(sorted(selection)))
                    if self._folds is None
                    else (self._held_out_loss(sorted(selection), self._folds), np.nan, np.nan, np.nan)
                )
        self.all_converged &= not any(issubclass(w.category, ConvergenceWarning) for w in held.values())
        loss, deviance, n_parameters, dispersion = np.array([self._known[each] for each in selections]).T
        return SubsetScores(loss, deviance, n_parameters, dispersion, self._n, self._estimates_dispersion)

    def _likelihood(self, columns: list[int]) -> tuple[float, float, float]:
        model = self._fitter.fit(columns)
        if not (isinstance(model, InferenceModel) and model._has_tests):
            name = type(self._fitter.prototype).__name__
            raise ValueError(
                f"This criterion needs a fit by maximum likelihood, and {name} with these settings is not "
                f"one. Use {setting('criterion', 'cv')}."
            )
        fit = model._unpenalised("This criterion")
        stats, self._estimates_dispersion = fit.stats(), model._family.dispersion == "estimated"
        deviance, self._n = -2 * stats["log_likelihood"], stats["n"]
        # The likelihood allows for the classical dispersion, and not for any beyond it.
        overdispersion = fit.scale(model._covariances[0])[0] / (fit.scale("classical")[0] or np.nan)
        return deviance, np.round((stats["aic"] - deviance) / 2), overdispersion

    def _held_out_loss(self, columns: list[int], folds: list[Split]) -> float:
        data = self._data
        usable = [
            (train, test) for train, test in folds if data.classes is None or np.ptp(data.target[train])
        ]
        if not usable:
            return np.nan
        losses = np.concatenate([self._losses(columns, train, test) for train, test in usable])
        rows = np.concatenate([test for _, test in usable])
        return float(np.average(losses, weights=None if data.weights is None else data.weights[rows]))

    def _losses(self, columns: list[int], train: RowArray, test: RowArray) -> Any:
        """Squared error or log loss; error rate for a classifier without probabilities."""
        target, classes = self._data.target[test], self._data.classes
        outputs = outputs_of(self._fitter.fit(columns, train), self._fitter.table(columns, test), classes)
        if classes is None:
            return (target - outputs) ** 2
        if hasattr(self._fitter.prototype, "predict_proba"):
            return log_losses(target.astype(np.intp), outputs)
        return outputs.argmax(axis=1) != target
