"""Logistic regression of two or more classes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.covariance import RowGradients, negated
from glassfit.base.families import LINKS, Family
from glassfit.base.inference.influence import Residuals
from glassfit.base.inference.rows import TrainingRows
from glassfit.base.linear_model import LinearClassifier
from glassfit.base.parameters import estimator, parameter
from glassfit.data.codings import Levels
from glassfit.data.containers import pandas_index
from glassfit.data.design import VALUE
from glassfit.data.training import TrainingData
from glassfit.data.vectors import read_weights
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.models.linear.targets import check_classes
from glassfit.rules import one_of

#: The links that map every score to a valid probability.
_LINKS = [
    link for link in Family.of("binomial").links if not Family.of("binomial", link).reaches_invalid_means
]


@estimator
class LogisticModel(LinearClassifier):
    """The methods of logistic regression that need only the coefficients."""

    def marginal_effects(self, X: TableLike, sample_weight: VectorLike = None) -> pd.DataFrame:
        """Each term's average change in the probability of `pos_label` over the rows of X.

        `effect` is for one unit of a number, and for a level in place of its column's first. No row's
        effect goes beyond `bound`, the coefficient times the link's steepest slope (a quarter for the
        logit). With more than two classes, each
        class has a row for each term, and the bound is its widest gap to another class's coefficient.
        """
        if (derivation := self._derivation) and (derivation.offsets or derivation.shares_columns):
            raise ValueError(
                "marginal_effects changes one term at a time, but this formula has an offset or terms that "
                "share a column. Use gf.marginal_means or gf.partial_dependence."
            )
        table, (intercepts, coefs) = self._encode(X), self._coefficients()
        weights, positive = read_weights(sample_weight, table.n_rows, pandas_index(X)), self._positive
        link = LINKS[self.predictor_.link]
        if positive is not None:
            intercepts, coefs = np.append(0.0, intercepts), np.vstack([np.zeros_like(coefs), coefs])
        design, names = self._design(table), pd.Index(self.term_names_, name="term")
        effects = _core.marginal_effects(
            design, (intercepts, coefs), link.name, weights, self._indicator_runs(), self._runner()
        )
        if positive is not None:
            bounds = (coefs[positive] - coefs[1 - positive]) * link.mean_slope(0.0)
            frame = pd.DataFrame({"effect": effects[positive], "bound": bounds}, names)
        else:
            bounds = np.copysign(np.maximum(coefs - coefs.min(0), coefs.max(0) - coefs), effects) / 4
            index = pd.MultiIndex.from_product([self.classes_, names], names=["class", "term"])
            frame = pd.DataFrame({"effect": effects.ravel(), "bound": bounds.ravel()}, index)
        return frame.rename_axis(columns=f"P({self._subject})")

    def _indicator_runs(self) -> list[tuple[int, int]]:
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

    Parameters
    ----------
    link : {"logit", "probit", "cloglog"}, default "logit"
        The link function. More than two classes need the logit.
    """

    link: str = parameter(default="logit", rule=one_of(*_LINKS))

    _covariances = ("classical",)

    @property
    def _chosen_family(self) -> Family:
        return Family.of("binomial", self.link)

    @property
    def _takes_offset(self) -> bool:
        return len(self.classes_) == 2

    @property
    def _fitted_name(self) -> str:
        return f"probability of {self._subject}"

    def _fit(self, data: TrainingData) -> None:
        if not self._family.has_default_link:
            check_classes(self._family, data, self._positive)
        super()._fit(data)

    def _table(self, columns: dict[str, Any]) -> pd.DataFrame:
        return super()._table(negated(columns) if self._positive == 0 else columns)

    def _sign(self, purpose: str) -> int:
        if self._positive is None:
            raise ValueError(f"{purpose} is for two classes, but y has {len(self.classes_)}.")
        return 1 if self._positive else -1

    def _row_labels(self, terms: pd.Index) -> pd.Index:
        if self._positive is not None:
            return terms
        return pd.MultiIndex.from_product([self.classes_[1:], terms], names=["class", "term"])

    def _residuals(self, rows: TrainingRows) -> Residuals:
        sign, found = self._sign("influence"), super()._residuals(rows)
        return found if sign > 0 else replace(found, fitted=1 - found.fitted, residuals=-found.residuals)

    def _gradients(self, rows: TrainingRows) -> RowGradients:
        if len(self.classes_) == 2:
            return super()._residuals(rows).by_row()
        shares, response = self._predict_proba(rows.table), rows.response
        weights = np.ones((len(response), 1)) if response.weights is None else response.weights[:, None]
        # For each row and each class that it might have had, the gradient in the later classes' scores.
        gradients = np.eye(len(self.classes_))[:, 1:] - shares[:, None, 1:]
        observed = gradients[np.arange(len(response)), response.target.astype(np.intp)]
        factors = np.sqrt(weights * shares)[..., None] * gradients
        return RowGradients(rows.design, weights * observed, factors, self._runner())
