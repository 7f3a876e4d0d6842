"""What all linear models share: terms, scores and their explanation."""

from typing import Any, ClassVar

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.data.design import Terms
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.data.training import TrainingData
from glassfit.results.explanation import Explanation
from glassfit.rules import one_of

MISSING = one_of("error", "indicator")


@estimator
class TermModel(Estimator):
    """A model that sees the columns in treatment coding, and has no place for a missing value.

    Parameters
    ----------
    missing : {"error", "indicator"}, default "error"
        ``"indicator"`` fills a missing value with its column's mean and adds an "is missing" term.

    Attributes
    ----------
    term_names_ : list of str
        Such as ``age``, ``famhist[Present]`` and ``income is missing``.
    terms_ : Terms
        Each term's column, level and training mean.
    """

    missing: str = parameter(default="error", rule=MISSING)

    terms_: Terms = fitted()

    _unknown_label: ClassVar[float] = UNKNOWN_LEVEL
    _newly_missing_rule: ClassVar[str] = "They are scored at the column's training mean."

    @property
    def term_names_(self) -> list[str]:
        return self.terms_.names(self.schema_)

    @property
    def _accepts_missing(self) -> bool:
        return self.terms_.fills_missing if "terms_" in vars(self) else self.missing == "indicator"

    def _design(self, table: _core.Table) -> _core.Table:
        """The terms of an encoded table."""
        return self.terms_.view(table, self.schema_, self._runner())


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

    coef_: FloatArray = fitted()
    intercept_: Any = fitted()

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
