"""Every fit from the heaviest penalty to the lightest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, Axes, FloatArray, TableLike, VectorLike
from glassfit.base.families import Family
from glassfit.base.parameters import estimator
from glassfit.data.design import Design
from glassfit.data.formula import Formula
from glassfit.data.schema import Schema
from glassfit.data.vectors import positive_class, subject_of
from glassfit.messages import ParameterError
from glassfit.models.linear.penalised.base import ValidatedModel
from glassfit.models.linear.penalised.solver import (
    MAX_ITER,
    TOL,
    Objective,
    default_eps,
    fitted_family,
    report_convergence,
    requested,
)
from glassfit.models.linear.penalised.summary import model_name, score_name
from glassfit.models.linear.targets import check_classes, unreachable_mean
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class RegularizationPath(PrintsAsSummary):
    """The fits at each of `alphas`.

    Attributes
    ----------
    alphas, intercepts : array
    coefs, standardized_coefs : array, alphas × `terms`
        In the user's units, and as the effect of one standard deviation of a term. With two classes they
        are about `pos_label`; with more, these and `intercepts` have a last axis of classes.
    deviances : array
        On the training rows; for a Gaussian path, the residual sum of squares.
    converged : array of bool
    family, link : str
    """

    alphas: FloatArray
    intercepts: FloatArray
    coefs: FloatArray
    deviances: FloatArray
    converged: AnyArray
    l1_ratio: float
    classes: AnyArray | None
    notes: list[str]
    _family: Family
    _subject: str
    _deviations: FloatArray
    _terms: Design
    _schema: Schema

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def link(self) -> str:
        return self._family.link

    @cached_property
    def terms(self) -> list[str]:
        return self._terms.names(self._schema)

    @cached_property
    def standardized_coefs(self) -> FloatArray:
        return self.coefs * (self._deviations if self.coefs.ndim == 2 else self._deviations[:, None])

    def to_frame(self) -> pd.DataFrame:
        """`coefs` by alpha and term; with more than two classes, by (term, class)."""
        columns = pd.Index(self.terms)
        if self.classes is not None and len(self.classes) > 2:
            columns = pd.MultiIndex.from_product([self.terms, self.classes.tolist()])
        return pd.DataFrame(
            self.coefs.reshape(len(self.alphas), -1), pd.Index(self.alphas, name="alpha"), columns
        )

    def _excel_tables(self) -> dict[str, pd.DataFrame]:
        return super()._excel_tables() | {"Path": self.to_frame()}

    def summary(self) -> Summary:
        """The terms in their order of entry, with their coefficients at the lightest penalty."""
        coefs, lightest = self.coefs.reshape(len(self.alphas), -1), self.alphas.argmin()
        entries = np.where(coefs != 0, self.alphas[:, None], -np.inf).max(axis=0)
        table = pd.DataFrame(
            {
                "enters_at": np.where(entries >= 0, entries, np.nan),
                "estimate": coefs[lightest],
                "standardized": self.standardized_coefs[lightest].ravel(),
            },
            pd.Index(self._line_names, name="term"),
        )
        stats: dict[str, Any] = {
            "n_alphas": len(self.alphas),
            "l1_ratio": self.l1_ratio,
            "converged": bool(self.converged.all()),
        }
        stats |= {self._family.shape_name: self._family.shape} if self._family.shape_name else {}
        note = f"The estimates are for the lightest penalty, alpha = {self.alphas[lightest]:.4g}."
        title = f"{model_name(self._family, self.l1_ratio)} path of {self._subject}"
        return Summary(title, table.iloc[np.argsort(-entries, kind="stable")], stats, [*self.notes, note])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The standardised coefficients against alpha, with the largest named."""
        from glassfit.models.linear.plots.paths import plot_path

        scale = score_name(self._family, self._subject, self.intercepts[0].size)
        effects = self.standardized_coefs.reshape(len(self.alphas), -1)
        return plot_path(self.alphas, effects, self._line_names, scale, ax)

    @property
    def _line_names(self) -> list[str]:
        if self.classes is None or len(self.classes) == 2:
            return self.terms
        return [f"{label}: {term}" for term in self.terms for label in self.classes]


@estimator
class PathModel(ValidatedModel):
    """Checks the arguments and reads the table in the same way as `LassoCV`."""

    def _check_formula(self, formula: Formula) -> None:
        formula.check_supported("regularization_path")


def regularization_path(
    X: TableLike,
    y: VectorLike = None,
    family: str = "gaussian",
    l1_ratio: float = 1.0,
    alphas: Any = None,
    standardize: bool = True,
    *,
    formula: str | None = None,
    link: str | None = None,
    power: float | None = None,
    theta: float | None = None,
    sample_weight: VectorLike = None,
    exposure: VectorLike = None,
    offset: VectorLike = None,
    trials: VectorLike = None,
    pos_label: Any = None,
    fit_intercept: bool = True,
    penalty_factor: Any = None,
    eps: float | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    missing: str = "error",
    categorical_features: Any = None,
    n_jobs: int | None = None,
) -> RegularizationPath:
    """Minimises the mean loss + alpha·(l1_ratio·‖b‖₁ + (1 − l1_ratio)·‖b‖²/2) at each alpha.

    Parameters
    ----------
    family, link, power, theta
        As for `GeneralizedLinearRegression`. The loss is half the deviance: RSS/2n for the default. Without
        `trials`, the binomial family takes two or more classes. A `theta` that is not given is estimated at
        the lightest penalty.
    l1_ratio : float, default 1
        1 is the lasso and 0 is ridge.
    alphas : list or int, optional
        The values, whose order is kept, or how many (100) to space between no terms and nearly no penalty.
    standardize : bool, default True
        b is for terms scaled to variance 1.
    exposure, offset, trials : array or column name, optional
        As for `GeneralizedLinearRegression.fit`.
    pos_label : label, optional
        Of two classes, the one that the path is about; by default the second.
    formula : str, optional
        As in the estimators, but without an offset.
    sample_weight, fit_intercept, penalty_factor, eps, tol, max_iter, missing, categorical_features, n_jobs
        As for `LassoCV`.
    """
    chosen = Family.of(family, link, power=power, theta=theta)
    chosen.check_roles(exposure=exposure, trials=trials)
    has_classes = chosen.takes_trials and trials is None

    if pos_label is not None and not has_classes:
        raise ParameterError(
            "pos_label", f"is for family='binomial' without trials, but family is {family!r}."
        )
    model = PathModel(
        formula=formula,
        alphas=alphas,
        eps=eps,
        standardize=standardize,
        fit_intercept=fit_intercept,
        penalty_factor=penalty_factor,
        tol=tol,
        max_iter=max_iter,
        missing=missing,
        categorical_features=categorical_features,
        n_jobs=n_jobs,
    )
    roles = {"exposure": exposure, "offset": offset, "trials": trials}
    with model._fitting(X, y, sample_weight, has_classes=has_classes, **roles) as data:
        objective, terms = Objective.of(model, chosen, l1_ratio), model.terms_
        positive = None if data.classes is None else positive_class(data.classes, pos_label)
        if has_classes:
            check_classes(chosen, data, positive)
        if (value := unreachable_mean(chosen, data)) is not None:
            raise ValueError(f"Every {data.target_name} is {value:g}, so no term has an effect to trace.")
        request = requested(alphas, eps or default_eps(data, len(terms)), len(terms) * data.n_scores)
        path = _core.penalised_path(*objective.posed(data, terms), request, data.runner)
    report_convergence(data, path, objective)
    intercepts, coefs = path["intercepts"], path["coefs"].transpose(0, 2, 1)
    if intercepts.shape[1] == 1:
        intercepts, coefs = intercepts[:, 0], coefs[..., 0]
    if positive == 0:
        intercepts, coefs = 0.0 - intercepts, 0.0 - coefs
    return RegularizationPath(
        path["alphas"],
        intercepts,
        coefs,
        path["deviances"] * (data.total_weight * data.response.mean_trials),
        np.array(path["converged"]),
        float(l1_ratio),
        data.classes,
        data.notes.sentences,
        fitted_family(objective, path),
        subject_of(data.target_name, data.classes, positive),
        path["deviations"],
        terms,
        data.schema,
    )
