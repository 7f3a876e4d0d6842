"""A fit by maximum likelihood, or by Firth's, with its measures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.base.covariance import Estimates, SampleSize, critical_value, information_criteria
from glassfit.data.batches import Batch
from glassfit.data.training import TrainingData
from glassfit.models.linear.generalised.passes import InPasses
from glassfit.models.linear.inference.view import TermView
from glassfit.sections import section, stored

#: The level of the profile intervals that a fit with Firth's correction keeps.
KEPT_LEVEL = 0.95
#: The operations of one pass over the rows, summed over profiles, that a fit spends unasked.
_PROFILE_WORK = 1e8
#: The least log-mean whose mean is not 0.
_LOG_OF_NOTHING = -708.0

#: The log-likelihood, the deviance, the null deviance and the dispersion.
_Measures = tuple[float, float, float, float | None]


@dataclass(frozen=True, eq=False)
class Problem:
    view: TermView
    #: The logarithm of each row's exposure.
    offsets: FloatArray | None
    settings: dict[str, Any]
    #: Takes the core's passes, where `view` only stands in for the rows.
    ask: Callable[[object], object] | None = None

    @property
    def posed(self) -> Any:
        return self.view.sample, self.offsets, self.settings, self.ask

    def profile(self, chosen: AnyArray, critical: float, runner: _core.Runner) -> FloatArray:
        """For each coefficient: its limits and its likelihood-ratio statistic; NaN unless `chosen`."""
        places = self.view.places(extra=1)
        scores, terms = np.nonzero(chosen[:, places])
        found = np.full((*chosen.shape, 3), np.nan)
        indices = (scores * len(places) + terms).tolist()
        found[scores, places[terms]] = _core.profile_generalised(self.posed, indices, critical, runner)
        return found


@section("fit.likelihood")
class LikelihoodFit:
    """With more than two classes, the scores are the log-odds of each later class against the first."""

    estimates: Estimates = stored("estimates")
    #: The core's, for fitting the same rows again.
    settings: dict[str, Any] = stored("settings")
    log_likelihood: float = stored("log_likelihood")
    deviance: float = stored("deviance")
    null_deviance: float = stored("null_deviance")
    #: Pearson's estimate, for counts only.
    dispersion: float | None = stored("dispersion")
    converged: bool = stored("converged")
    n_steps: int = stored("n_steps")
    uses_firth: bool = stored("uses_firth")
    #: The terms to blame, if the likelihood has no maximum.
    separating: IntArray | None = stored(
        "separating",
        shape="_",
        check=lambda fit: (
            fit.separating is None or np.isin(fit.separating, range(len(fit.estimates.origin))).all()
        ),
    )
    has_offsets: bool = stored("has_offsets")
    #: As from `Problem.profile`, at `KEPT_LEVEL` and the default errors.
    profiles: FloatArray | None = stored("profiles", shape="contrasts terms+1 3", default=None)

    def scale(self, cov: str) -> tuple[float, float]:
        """The dispersion that goes with a kind of errors, and the degrees of freedom of its tests."""
        if cov == "quasi" and self.dispersion is not None and self.dispersion > 1:
            return self.dispersion, self.estimates.df_residual
        return 1.0, np.inf

    def critical_root(self, level: float, cov: str) -> float:
        """What the root of the likelihood-ratio statistic is at the ends of a profile interval."""
        dispersion, df = self.scale(cov)
        return float(critical_value(level, df) * np.sqrt(dispersion))

    def stats(self) -> dict[str, Any]:
        """As R's `glm` has them."""
        estimates = self.estimates
        stats = {"n": estimates.sample_size.n, "df_residual": estimates.df_residual}
        stats |= {"deviance": self.deviance, "null_deviance": self.null_deviance}
        stats |= {} if self.dispersion is None else {"dispersion": self.dispersion}
        stats |= information_criteria(self.log_likelihood, estimates.rank, estimates.sample_size.n)
        return stats | {"converged": self.converged}


def fit_likelihood(data: TrainingData, problem: Problem, sample_size: SampleSize) -> LikelihoodFit:
    is_poisson, view = data.classes is None, problem.view
    found = (
        _fit_to_zeros(view)
        if has_no_counts(data, view.has_intercept)
        else _core.fit_generalised(problem.posed, data.runner)
    )
    estimates, separating = view.estimates(found, sample_size), found["separating"]
    measures = (
        _count_measures(data, problem, estimates)
        if is_poisson
        else _class_measures(data, view, found["loss"])
    )
    fit = LikelihoodFit(
        estimates,
        problem.settings | {"firth": found["uses_firth"]},
        *measures,
        converged=found["converged"],
        n_steps=found["n_iterations"],
        uses_firth=found["uses_firth"],
        separating=None if separating is None else view.places()[separating],
        has_offsets=problem.offsets is not None,
    )
    chosen = _affordable_profiles(fit) if fit.uses_firth and fit.converged else None
    if chosen is None or not (critical := fit.critical_root(KEPT_LEVEL, "quasi")) > 0:
        return fit
    return replace(fit, profiles=problem.profile(chosen, critical, data.runner))


def has_no_counts(data: TrainingData, has_intercept: bool) -> bool:
    """The intercept then falls without end, and no penalty holds it."""
    return data.classes is None and has_intercept and not data.target.any()


def _fit_to_zeros(view: TermView) -> dict[str, Any]:
    """Counts that are all 0 predict 0, and say nothing of any term."""
    zeros = np.zeros(len(view.places()))
    coefficients = np.append(zeros, _LOG_OF_NOTHING)[None]
    found = {
        "coefficients": coefficients,
        "root": 0 * coefficients[None],
        "origin": zeros,
        "inflation": zeros,
    }
    return found | {"converged": True, "n_iterations": 1, "uses_firth": False, "separating": None}


def _affordable_profiles(fit: LikelihoodFit) -> AnyArray | None:
    """Every coefficient, or else those of the separating terms, whose Wald intervals are the worst."""
    estimates = fit.estimates
    everything, blamed = estimates.is_estimated, np.zeros(estimates.coefficients.shape, bool)
    if fit.separating is not None:
        blamed[:, fit.separating] = True
    # A row costs about as much as twelve coefficients do, however few there are.
    work = (estimates.sample_size.n_rows + estimates.rank) * (estimates.rank + 12.0) ** 2
    return next((chosen for chosen in (everything, blamed) if 0 < chosen.sum() * work <= _PROFILE_WORK), None)


def _class_measures(data: TrainingData, view: TermView, loss: float) -> _Measures:
    totals = np.bincount(data.target.astype(np.intp), data.weights)
    shares = totals / totals.sum() if view.has_intercept else 1 / len(totals)
    return -loss, 2 * loss, float(-2 * (totals * np.log(shares)).sum()), None


def _count_measures(data: TrainingData, problem: Problem, estimates: Estimates) -> _Measures:
    coefficients, null_rate = estimates.coefficients, 1.0
    if estimates.has_intercept:
        exposure = (
            1.0 if problem.offsets is None else np.average(np.exp(problem.offsets), weights=data.weights)
        )
        null_rate = estimates.sample_size.target_mean / exposure
    model = coefficients[:, -1].copy(), coefficients[:, problem.view.places()].copy()
    sums_of = partial(_count_sums, model, null_rate)
    deviance, null_deviance, saturated, pearson = np.sum(
        list(data.each(sums_of))
        if isinstance(data, InPasses)
        else [
            sums_of(
                Batch(
                    data.given,
                    data.schema,
                    problem.view.table,
                    replace(data.response, exposure=None, offset=problem.offsets),
                    data.runner,
                ),
                data.runner,
            )
        ],
        axis=0,
    ).tolist()
    deviance, null_deviance = max(deviance, 0), max(null_deviance, 0)
    return saturated - deviance / 2, deviance, null_deviance, pearson / (estimates.df_residual or np.nan)


def _count_sums(
    model: tuple[FloatArray, FloatArray], null_rate: float, batch: Batch, runner: _core.Runner
) -> list[float]:
    """The deviance, the null deviance, the saturated log-likelihood and Pearson's statistic."""
    y, given = batch.response.target, batch.response.score_offsets
    offsets = 0.0 if given is None else given
    means = np.exp(_core.linear_scores(batch.table, model, runner)[0] + offsets)
    terms = (
        2 * special.kl_div(y, means),
        2 * special.kl_div(y, null_rate * np.exp(offsets)),
        special.xlogy(y, y) - y - special.gammaln(y + 1),
        (y - means) ** 2 / np.maximum(means, np.finfo(float).tiny),
    )
    return [
        float((term if batch.response.weights is None else batch.response.weights * term).sum())
        for term in terms
    ]
