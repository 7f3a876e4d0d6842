"""The interface to the core's penalised solver, for every model that has a penalty."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.families import Family
from glassfit.base.penalty_factors import non_negative, penalty_factors
from glassfit.data.design import Design
from glassfit.data.schema import Schema
from glassfit.data.sizes import ensure_cells
from glassfit.data.training import TrainingData
from glassfit.messages import counted, setting
from glassfit.rules import NONE, SEVERAL, real, whole
from glassfit.sections import section, stored

TOL, MAX_ITER = 1e-7, 10_000
#: The default ratio of a grid's smallest alpha to its largest. In wide tables, small alphas overfit.
TALL_EPS, WIDE_EPS = 1e-4, 1e-2
SQUARED_ERROR, LOG_LOSS = Family.of("gaussian"), Family.of("binomial")
GRID = NONE | whole(1) | SEVERAL
EPS = NONE | real(0, 1, ends="()")


@dataclass(frozen=True, eq=False)
class Objective:
    """The penalised objective, apart from alpha. The binomial family covers any number of classes."""

    family: Family
    l1_ratio: float
    standardize: bool
    fit_intercept: bool
    penalty_factor: Any
    tol: float
    max_iter: int
    #: Ridge regression's convention: RSS + alpha·‖b‖², whatever the number of rows.
    summed_loss: bool

    @classmethod
    def of(cls, model: Any, family: Family, l1_ratio: float, *, summed_loss: bool = False) -> Self:
        """Takes the remaining settings from the model's parameters."""
        real(0, 1).check("l1_ratio", l1_ratio)
        options = bool(model.standardize), bool(model._has_intercept), model.penalty_factor
        limits = float(model.tol or TOL), int(model.max_iter or MAX_ITER)
        return cls(family, float(l1_ratio), *options, *limits, summed_loss)

    def settings(self, schema: Schema, terms: Design, n_classes: int = 0) -> dict[str, Any]:
        factors = None if self.penalty_factor is None else penalty_factors(self.penalty_factor, schema, terms)
        names = ("l1_ratio", "standardize", "fit_intercept", "summed_loss", "tol", "max_iter")
        own = {name: getattr(self, name) for name in names}
        return self.family.settings(n_classes) | own | {"penalty_factors": factors}

    def posed(self, data: TrainingData, terms: Design) -> tuple[Any, dict[str, Any]]:
        """The core's problem and settings."""
        shares, profile = self.family.read(data.response), data.schema.profile
        has_plain_terms = not (data.schema.codings or profile.n_missing.any())
        spreads = (profile.mean, profile.deviation) if has_plain_terms and shares is data.response else None
        problem = replace(data, response=shares).terms(terms), shares.score_offsets, spreads
        return problem, self.settings(data.schema, terms, data.n_classes)


def default_eps(data: TrainingData, n_terms: int) -> float:
    return WIDE_EPS if data.n_observations <= n_terms else TALL_EPS


def requested(alphas: Any, eps: float, n_kept: int) -> dict[str, Any]:
    """The core's request for a list of alphas, or for a grid of so many. Each keeps `n_kept` coefficients."""
    request: dict[str, Any]
    if is_count(alphas):
        count = int(alphas or 100)
        request = {"grid": {"count": count, "eps": float(eps)}}
    else:
        given = non_negative(list(alphas), "alphas").tolist()
        count, request = len(given), {"given": given}
    ensure_cells((count, n_kept), "keeping the coefficients of so many alphas", bytes_each=16)
    return request


def is_count(alphas: Any) -> bool:
    return alphas is None or isinstance(alphas, int | np.integer)


def report_convergence(data: TrainingData, path: Mapping[str, Any], objective: Objective) -> None:
    failed = np.flatnonzero(np.logical_not(path["converged"]))
    if not len(failed):
        return
    first = failed[path["alphas"][failed].argmax()]
    where = f"alpha = {path['alphas'][first]:.4g}"
    where += f" and {counted(len(failed) - 1, 'smaller value')}" if len(failed) > 1 else ""
    if path["n_steps"][first] >= objective.max_iter:
        advice = f"It stopped at {setting('max_iter', objective.max_iter)}; raise that, or alpha."
    elif objective.family.reaches_invalid_means:
        advice = f"A mean may be at the end of its range. Use the {objective.family.links[0]} link."
    elif not objective.family.can_be_separated:
        advice = "Some terms are nearly collinear; drop one of them, or raise alpha."
    else:
        advice = (
            "Terms with little or no penalty may predict some rows perfectly, so that no finite estimate "
            f"exists. Raise {setting('alpha')}, or their {setting('penalty_factor')}."
        )
    data.notes.not_converged(f"The fit did not converge at {where}. {advice}")


@section("fit.penalised")
class PenalisedFit:
    """The solution at one alpha. Two classes have one output, the log-odds of the second."""

    family: Family = stored("family")
    alpha: float = stored("alpha")
    l1_ratio: float = stored("l1_ratio")
    standardize: bool = stored("standardize")
    fit_intercept: bool = stored("fit_intercept")
    intercepts: FloatArray = stored("intercepts", shape="scores")
    #: Outputs × terms.
    coefs: FloatArray = stored("coefs", shape="scores terms")
    #: The standard deviation of each term.
    deviations: FloatArray = stored("deviations", shape="terms")
    #: The rows, with whole weights counted as copies.
    n: int = stored("n")
    deviance: float = stored("deviance")
    #: For squared error only.
    r2: float | None = stored("r2")
    converged: bool = stored("converged")
    n_steps: int = stored("n_steps")

    @classmethod
    def of(
        cls,
        path: Mapping[str, Any],
        data: TrainingData,
        objective: Objective,
        total_weight: float | None = None,
    ) -> "PenalisedFit":
        """The fit from a path of one alpha. It warns if that did not converge. `total_weight` has trials."""
        report_convergence(data, path, objective)
        mean_deviance, r2 = float(path["deviances"][0]), None
        if objective.family == SQUARED_ERROR and data.response.score_offsets is None:
            variance = target_variance(data, centred=objective.fit_intercept)
            r2 = 1 - mean_deviance / variance if variance else np.nan
        return cls(
            fitted_family(objective, path),
            float(path["alphas"][0]),
            objective.l1_ratio,
            objective.standardize,
            objective.fit_intercept,
            path["intercepts"][0],
            path["coefs"][0],
            path["deviations"],
            data.n_observations,
            mean_deviance * (total_weight or data.total_weight * data.response.mean_trials),
            r2,
            path["converged"][0],
            max(path["n_steps"][0], 1),
        )


def fitted_family(objective: Objective, path: Mapping[str, Any]) -> Family:
    return objective.family if path["shape"] is None else replace(objective.family, shape=path["shape"])


def target_variance(data: TrainingData, *, centred: bool) -> float:
    return data.target_variance + (0.0 if centred else data.target_mean**2)


def fit_penalised(
    data: TrainingData, terms: Design, objective: Objective, alpha: float, budget: float | None = None
) -> PenalisedFit:
    """The fit at `alpha`, or with a `budget` at the least alpha whose penalty is within it."""
    request = {"given": [float(alpha)]} if budget is None else {"budget": float(budget)}
    path = _core.penalised_path(*objective.posed(data, terms), request, data.runner)
    return PenalisedFit.of(path, data, objective)
