"""What all linear models share: terms, scores and their explanation."""

from typing import Any, ClassVar

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, fitted, one_of, parameter
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.data.training import TrainingData
from glassfit.linear.terms import Terms
from glassfit.results.explanation import Explanation


@estimator
class LinearModel(Estimator):
    """A fit sets `coef_`, one for each of `term_names_`, and `intercept_`, in scikit-learn's shapes.

    Parameters
    ----------
    missing : {"error", "indicator"}, default "error"
        ``"indicator"`` fills a missing value with its column's mean and adds an "is missing" term.
    """

    missing: str = parameter(default="error", rule=one_of("error", "indicator"))

    coef_: FloatArray = fitted()
    intercept_: Any = fitted()
    terms_: Terms = fitted()

    _unknown_label: ClassVar[float] = UNKNOWN_LEVEL
    _newly_missing_rule: ClassVar[str] = "They are scored at the column's training mean."

    @property
    def term_names_(self) -> list[str]:
        return self.terms_.names(self.schema_)

    @property
    def _size(self) -> int:
        return int(np.count_nonzero(self.coef_) + np.size(self.intercept_))

    @property
    def _accepts_missing(self) -> bool:
        return self.missing == "indicator"

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.terms_ = Terms.learn(
            data, fills_missing=self._accepts_missing, has_intercept=getattr(self, "fit_intercept", True)
        )

    def _design(self, table: _core.Table) -> _core.Table:
        """The terms of an encoded table."""
        return self.terms_.view(table, self.schema_, self._runner())

    def _coefficients(self) -> tuple[FloatArray, FloatArray]:
        intercepts = np.atleast_1d(np.asarray(self.intercept_, dtype=np.float64))
        return np.ascontiguousarray(intercepts), np.ascontiguousarray(
            np.atleast_2d(self.coef_), dtype=np.float64
        )

    def _scores(self, table: _core.Table) -> FloatArray:
        """Rows × outputs."""
        return _core.linear_scores(self._design(table), self._coefficients(), self._runner()).T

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
        return values, model[0] + model[1] @ terms.means, self._scores(table)


@estimator
class LinearRegressor(LinearModel, Regressor):
    def explain(self, X: TableLike) -> Explanation:
        """Each column's coefficient × (value − training mean), which add up to the prediction."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table))

    def _predict(self, table: _core.Table) -> FloatArray:
        return self._scores(table)[:, 0]


@estimator
class LinearClassifier(LinearModel, Classifier):
    def decision_function(self, X: TableLike) -> FloatArray:
        """The log-odds of the second class; with more than two, a score for each class."""
        scores = self._scores(self._encode(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def explain(self, X: TableLike) -> Explanation:
        """Each column's coefficient × (value − training mean), which add up to the log-odds."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table), "log-odds")

    def _predict_proba(self, table: _core.Table) -> FloatArray:
        return _core.probabilities(np.ascontiguousarray(self._scores(table)), self._runner())
