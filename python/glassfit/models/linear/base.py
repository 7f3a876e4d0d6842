"""What all linear models share: terms, scores and their explanation."""

from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.parameters import estimator, fitted
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.base.term_model import TermModel
from glassfit.data.design import Terms
from glassfit.data.training import TrainingData
from glassfit.results.explanation import Explanation


@estimator
class LinearModel(TermModel):
    """A fit sets `coef_` and `intercept_`, in scikit-learn's shapes.

    Attributes
    ----------
    coef_ : ndarray
        One for each of `term_names_`, in the user's units.
    intercept_ : float
        The score where every term is 0.
    """

    coef_: FloatArray = fitted("coef", check=lambda model: model._has_its_shapes())
    intercept_: Any = fitted("intercept")

    @property
    def _size(self) -> int:
        return int(np.count_nonzero(self.coef_) + np.size(self.intercept_))

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.terms_ = Terms.learn(
            data, fills_missing=self._accepts_missing, has_intercept=getattr(self, "fit_intercept", True)
        )

    def _coefficients(self) -> tuple[FloatArray, FloatArray]:
        intercepts = np.atleast_1d(np.asarray(self.intercept_, dtype=np.float64))
        return np.ascontiguousarray(intercepts), np.ascontiguousarray(
            np.atleast_2d(self.coef_), dtype=np.float64
        )

    def _has_its_shapes(self) -> bool:
        scores = (self._axis_lengths["scores"],) if self._has_classes else ()
        intercepts = np.asarray(self.intercept_)
        return (intercepts.dtype, intercepts.shape, self.coef_.shape) == (
            np.dtype(float),
            scores,
            (*scores, len(self.terms_)),
        )

    def _finite(self, results: FloatArray, table: _core.Table) -> FloatArray:
        """Unlike a tree's, these outputs grow without limit, and so can overflow."""
        if np.isfinite(results).all():
            return results
        profile, trained = table.profile(None, self._runner()), self.schema_.profile
        sizes = np.nan_to_num(np.fmax(-profile["min"], profile["max"]))
        farthest = int(
            np.argmax(np.log1p(sizes.clip(0)) - np.log(trained.deviation + (trained.deviation == 0)))
        )
        raise ValueError(
            f"Column {self.schema_.name(farthest)!r} holds {sizes[farthest]:g}, so far outside its training "
            "values that the output overflows. Check its units."
        )

    def _scores(self, table: _core.Table) -> FloatArray:
        """Rows × outputs."""
        return self._finite(
            _core.linear_scores(self._design(table), self._coefficients(), self._runner()).T, table
        )

    def _shares(self, table: _core.Table) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Coefficient × (term − its training mean) by column, the score at the means, and the scores."""
        model, terms = self._coefficients(), self.terms_
        values = _core.linear_contributions(
            self._design(table),
            model,
            terms.means,
            terms.owners.tolist(),
            self.n_features_in_,
            self._runner(),
        )
        base = model[0] + model[1] @ terms.means
        # `_scores` would differ by the rounding of coefficient × value, which is large for a timestamp.
        with np.errstate(over="ignore", invalid="ignore"):
            return values, base, self._finite(base + values.sum(axis=1), table)


@estimator
class LinearRegressor(LinearModel, Regressor):
    def explain(self, X: TableLike) -> Explanation:
        """Each column's coefficient × (value − training mean), which add up to the prediction."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table))

    def _predict(self, table: _core.Table) -> FloatArray:
        return self._scores(table)[:, 0]


@estimator
class LinearClassifier(LinearModel, ScoringClassifier):
    """A linear model of log-odds.

    Attributes
    ----------
    coef_ : ndarray, scores × terms
        One row for the second of two classes, whatever `pos_label` is; with more, one for each class.
    intercept_ : ndarray
        One for each row of `coef_`.
    """

    def explain(self, X: TableLike) -> Explanation:
        """Each column's coefficient × (value − training mean), which add up to the log-odds."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table), "log-odds")
