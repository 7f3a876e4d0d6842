"""Logistic regression of two or more classes."""

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.parameters import estimator
from glassfit.data.codings import Levels
from glassfit.data.containers import pandas_index
from glassfit.data.design import VALUE
from glassfit.data.training import TrainingData
from glassfit.data.vectors import read_weights
from glassfit.models.linear.base import LinearClassifier
from glassfit.models.linear.generalised.base import GeneralisedModel, GivenRows
from glassfit.models.linear.inference.influence import Influence, Residuals
from glassfit.results.summary import Summary


@estimator
class LogisticModel(LinearClassifier):
    """What every logistic regression can say from its coefficients alone."""

    def marginal_effects(self, X: TableLike, sample_weight: VectorLike = None) -> pd.DataFrame:
        """Each term's average change in the probability of `pos_label` over the rows of X.

        `effect` is for one unit of a number, and for a level in place of its column's first. No row's
        effect goes beyond `bound`, the coefficient divided by four. With more than two classes, each
        class has a row for each term, and the bound is its widest gap to another class's coefficient.
        """
        table, (intercepts, coefs) = self._encode(X), self._coefficients()
        weights, positive = read_weights(sample_weight, table.n_rows, pandas_index(X)), self._positive
        if positive is not None:
            intercepts, coefs = np.append(0.0, intercepts), np.vstack([np.zeros_like(coefs), coefs])
        design, names = self._design(table), pd.Index(self.term_names_, name="term")
        effects = _core.marginal_effects(
            design, (intercepts, coefs), weights, self._switches(), self._runner()
        )
        if positive is not None:
            bounds = (coefs[positive] - coefs[1 - positive]) / 4
            frame = pd.DataFrame({"effect": effects[positive], "bound": bounds}, names)
        else:
            bounds = np.copysign(np.maximum(coefs - coefs.min(0), coefs.max(0) - coefs), effects) / 4
            index = pd.MultiIndex.from_product([self.classes_, names], names=["class", "term"])
            frame = pd.DataFrame({"effect": effects.ravel(), "bound": bounds.ravel()}, index)
        return frame.rename_axis(columns=f"P({self._subject})")

    def _switches(self) -> list[tuple[int, int]]:
        """The runs of terms that are the levels of a column, or that mark a missing number."""
        owners, runs = self.terms_.owners, set()
        for term in np.flatnonzero(self.terms_.levels != VALUE).tolist():
            is_level = isinstance(self.schema_.coding(owners[term]), Levels)
            start, end = np.searchsorted(owners, [owners[term], owners[term] + 1]).tolist()
            runs.add((start, end) if is_level else (term, term + 1))
        return sorted(runs)


@estimator("model.logistic_regression")
class LogisticRegression(GeneralisedModel, LogisticModel):
    """Logistic regression by maximum likelihood, with the errors and tests of R's `glm`.

    Where some columns separate the classes, it names them and uses Firth's correction. With more
    than two classes, the summary compares each later class with the first.
    """

    _family, _title, _ratio = "binomial", "Logistic regression", "odds_ratio"
    _covariances = ("classical", "HC3")

    def summary(
        self,
        X: TableLike = None,
        y: VectorLike = None,
        level: float = 0.95,
        cov: str = "classical",
        *,
        intervals: str = "auto",
        sample_weight: VectorLike = None,
    ) -> Summary:
        """Each term's `estimate std_error statistic p_value lower upper odds_ratio`, about `pos_label`.

        Parameters
        ----------
        X, y, sample_weight : optional
            The training rows, for HC3 errors and for profile intervals that the fit did not keep.
        level : float, default 0.95
        cov : {"classical", "HC3"}, default "classical"
        intervals : {"auto", "wald", "profile"}, default "auto"
            By default from the standard errors, but from the likelihood's profile after Firth's correction.
        """
        return self._summarise((X, y, sample_weight, None), level, cov, intervals)

    def influence(self, X: TableLike, y: VectorLike, sample_weight: VectorLike = None) -> Influence:
        """Each training row's residual, leverage and Cook's distance, for two classes."""
        residuals = self._residuals("influence", (X, y, sample_weight, None))
        return residuals.influence(f"probability of {self._subject}", 1.0)

    @property
    def _about(self) -> str:
        return self._subject if self._positive is not None else f"{self._subject} against {self.classes_[0]}"

    @property
    def _score_name(self) -> str:
        return f"log-odds of {self._about}"

    def _fit(self, data: TrainingData) -> None:
        self.intercept_, self.coef_ = self._solve(data)

    def _table(self, columns: dict[str, FloatArray], names: pd.Index) -> pd.DataFrame:
        if self._positive is None:
            index = pd.MultiIndex.from_product([self.classes_[1:], names], names=["class", "term"])
            return pd.DataFrame(columns, index)
        if self._positive == 0:
            sources = {"estimate": "estimate", "statistic": "statistic", "lower": "upper", "upper": "lower"}
            columns = columns | {name: 0.0 - columns[source] for name, source in sources.items()}
        return pd.DataFrame(columns, names)

    def _residuals(self, purpose: str, given: GivenRows) -> Residuals:
        estimates, positive = self._unpenalised(purpose).estimates, self._positive
        if positive is None:
            raise ValueError(f"{purpose} is for two classes, but y has {len(self.classes_)}.")
        rows = self._rows(purpose, given)
        of_positive, of_other = self._predict_proba(rows.table).T[[positive, 1 - positive]]
        residuals = np.where(rows.target == positive, of_other, -of_positive)
        return Residuals(rows, estimates, of_positive, residuals, of_positive * of_other, self._runner())
