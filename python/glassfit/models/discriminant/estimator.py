"""Normal classes with one covariance matrix, which a linear predictor tells apart."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, TableLike
from glassfit.base.linear_model import LinearClassifier
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.sklearn_bases import TransformerMixin
from glassfit.data.design import with_intercept
from glassfit.data.training import TrainingData
from glassfit.data.vectors import find_class
from glassfit.messages import ParameterError, quoted
from glassfit.results.summary import Summary
from glassfit.rules import NONE, Rule, real, whole

_PRIORS = NONE | Rule(
    "positive numbers, as a list or a dict by class",
    lambda value: (
        isinstance(value, Mapping | list | tuple | np.ndarray | pd.Series)
        and all(map(real(0, ends="()").allows, value.values() if isinstance(value, Mapping) else value))
    ),
)
#: The mean of a class of fewer rows would give them away.
_FEWEST_AVERAGED = 3


@estimator("model.linear_discriminant_analysis")
class LinearDiscriminantAnalysis(TransformerMixin, LinearClassifier):
    """Takes each class to be normal, with its own means and a common covariance, as `MASS::lda` does.

    Of terms that are exactly dependent, the later is aliased and gets coefficient 0.

    Parameters
    ----------
    priors : dict by class, or list in the order of `classes_`, optional
        How common each class will be where the model is used; by default as in training. Only ratios matter.
    n_components : int, optional
        The most discriminants that `transform` gives. Predictions use them all.

    Attributes
    ----------
    n_observations_ : int
        The training rows, with frequency weights counted as copies.
    priors_ : ndarray
        One for each of `classes_`, summing to 1.
    means_ : ndarray, classes × terms
        NaN for a class of one or two rows.
    xbar_ : ndarray
        The mean of each term under the priors, where every discriminant is 0.
    scalings_ : ndarray, terms × discriminants
        Each discriminant has variance 1 within the classes. There are fewer than classes.
    explained_variance_ratio_ : ndarray
        Each discriminant's share of the variance between the classes.
    """

    priors: Any = parameter(default=None, rule=_PRIORS)
    n_components: int | None = parameter(default=None, rule=NONE | whole(1))

    n_observations_: int = fitted("n_observations")
    priors_: FloatArray = fitted("priors", shape="classes")
    means_: FloatArray = fitted("means", shape="classes terms")
    xbar_: FloatArray = fitted("centre", shape="terms")
    scalings_: FloatArray = fitted("scalings", shape="terms discriminants")
    explained_variance_ratio_: FloatArray = fitted("variance_shares", shape="discriminants")

    _waived_checks: ClassVar[dict[str, str]] = dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "With more columns than rows the discriminants are equally strong, so any rotation of them is right.",
    )

    def transform(self, X: TableLike) -> FloatArray:
        """Rows × discriminants: the directions that tell the classes apart best, the strongest first."""
        design = self._design(self._encode(X))
        scalings = np.ascontiguousarray(self.scalings_[:, : self.n_components].T)
        if not len(scalings):
            return np.zeros((design.n_rows, 0))
        return _core.linear_scores(design, (-scalings @ self.xbar_, scalings), self._runner()).T

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """``LD1``, ``LD2`` and so on."""
        return np.array(self._discriminant_names[: self.n_components], dtype=object)

    def summary(self) -> Summary:
        """Each term's `estimate` of the log-odds, with the classes' means and the discriminants.

        With more than two classes, the log-odds are of each later class against the first.
        """
        estimates = np.column_stack([self.intercept_, self.coef_])
        index = terms = pd.Index(with_intercept(self.term_names_), name="term")
        if self._positive is None:
            estimates = estimates[1:] - estimates[0]
            index = pd.MultiIndex.from_product([self.classes_[1:], terms], names=["class", "term"])
        table = pd.DataFrame(
            {"estimate": (0.0 - estimates if self._positive == 0 else estimates).ravel()}, index
        )
        names, classes = self._discriminant_names, list(map(str, self.classes_))
        details: dict[str, pd.DataFrame | str] = {
            "Priors": pd.DataFrame({"prior": self.priors_}, pd.Index(classes, name="class")),
            "Means by class": pd.DataFrame(self.means_.T, terms[1:], classes),
            "Discriminants": pd.DataFrame(self.scalings_, terms[1:], names),
        }
        stats = {
            f"{name}_share": share
            for name, share in zip(names, self.explained_variance_ratio_.tolist(), strict=True)
        }
        title = f"Linear discriminant analysis: the log-odds of {self._about}"
        return Summary(title, table, {"n": self.n_observations_} | stats, list(self.notes_), details)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each term's effect on the log-odds: of a level, or of one standard deviation of a number."""
        return self._plot_terms(self.summary().table, f"log-odds of {self._about}", ax)

    def plot_discriminants(self, ax: Axes | None = None) -> Axes:
        """The classes along the first one or two discriminants, as the model takes them to be spread."""
        from glassfit.models.discriminant.plots import plot_classes

        centres = pd.DataFrame(
            (self.means_ - self.xbar_) @ self.scalings_, self.classes_, self._discriminant_names
        )
        return plot_classes(centres, self.priors_, self.explained_variance_ratio_, self.target_name_, ax)

    @property
    def _discriminant_names(self) -> list[str]:
        return [f"LD{number + 1}" for number in range(self.scalings_.shape[1])]

    def _fit(self, data: TrainingData) -> None:
        codes = data.target.astype(np.intp)
        priors = np.bincount(codes, data.weights) if self.priors is None else self._given_priors()
        self.priors_, self.n_observations_ = priors / priors.sum(), data.n_observations
        found = _core.fit_discriminant(
            data.sample(self._design(data.table)), self.priors_.tolist(), data.runner
        )
        intercepts, coefs = found["intercepts"], found["coefficients"]
        if data.n_classes == 2:
            intercepts, coefs = np.diff(intercepts), np.diff(coefs, axis=0)
        self.intercept_, self.coef_, self.scalings_ = intercepts, coefs, found["scalings"].T.copy()
        self.xbar_ = self.priors_ @ found["means"]
        self.means_ = np.where(np.bincount(codes)[:, None] < _FEWEST_AVERAGED, np.nan, found["means"])
        self.explained_variance_ratio_ = found["between"] / found["between"].sum()
        if aliased := np.array(self.term_names_, object)[found["aliased"]].tolist():
            data.notes.add(
                f"Aliased, being constant or a combination of earlier terms: {quoted(aliased)}. Such a term "
                "has coefficient 0, and the earlier terms carry its effect."
            )
        if found["is_separated"]:
            data.notes.warn(
                "Separation: some combination of the terms differs between classes and never within one, so "
                "it alone decides, with probabilities of 0 and 1. Look for a column that gives the class "
                "away. With few rows for each term, use LogisticRegressionCV."
            )

    def _given_priors(self) -> FloatArray:
        given = self.priors
        if len(given) != len(self.classes_):
            raise ParameterError(
                "priors", f"needs a value for each of the classes {quoted(self.classes_.tolist())}."
            )
        if isinstance(given, Mapping | pd.Series):
            by_position = {
                find_class(self.classes_, label, "priors"): value for label, value in given.items()
            }
            given = [by_position[position] for position in sorted(by_position)]
        return np.array(given, np.float64)
