"""A fit by maximum likelihood, or by Firth's, with its measures."""

from dataclasses import replace
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.base.covariance import Estimates, SampleSize, critical_value, information_criteria
from glassfit.base.families import Family
from glassfit.deferred import special
from glassfit.models.linear.generalised.problem import Problem
from glassfit.sections import section, stored

#: The level of the profile intervals that a fit with Firth's correction keeps.
KEPT_LEVEL = 0.95
#: The most work that a fit spends on profile intervals by default, in operations for each pass.
_PROFILE_WORK = 1e8
#: Beyond this score, a mean is at the end of its range.
_FARTHEST_SCORE = 708.0


@section("fit.likelihood")
class LikelihoodFit:
    """With more than two classes, the scores are the log-odds of each later class against the first."""

    estimates: Estimates = stored("estimates")
    family: Family = stored("family")
    #: The settings of a `Problem`, for fitting the same rows again.
    settings: dict[str, Any] = stored("settings")
    log_likelihood: float = stored("log_likelihood")
    deviance: float = stored("deviance")
    null_deviance: float = stored("null_deviance")
    #: Pearson's estimate. Classes have none.
    dispersion: float | None = stored("dispersion")
    #: The dispersion of counts without overdispersion, under these weights; None for amounts and rates.
    nominal_dispersion: float | None = stored("nominal_dispersion", absent=1.0)
    #: Whether the sample weights are copies or trials, so that their scale is information.
    weights_are_counts: bool = stored("weights_are_counts", absent=True)
    has_estimated_shape: bool = stored("has_estimated_shape", absent=False)
    converged: bool = stored("converged")
    n_steps: int = stored("n_steps")
    uses_firth: bool = stored("uses_firth")
    #: The terms that cause separation, if the likelihood has no maximum.
    separating: IntArray | None = stored(
        "separating",
        shape="_",
        check=lambda fit: (
            fit.separating is None or np.isin(fit.separating, range(len(fit.estimates.origin))).all()
        ),
    )
    #: As from `Problem.profile`, at `KEPT_LEVEL` and the default errors.
    profiles: FloatArray | None = stored("profiles", shape="contrasts terms+1 3", default=None)

    def scale(self, cov: str) -> tuple[float, float]:
        """The dispersion that goes with a kind of errors, and the degrees of freedom of its tests."""
        pearson, nominal = self.dispersion, self.nominal_dispersion
        if nominal is None:
            is_estimated = cov in ("quasi", covariance_kinds(self.family)[0])
        else:
            is_estimated = cov == "quasi" and pearson is not None and pearson > nominal
        if is_estimated and pearson is not None:
            return pearson, self.estimates.df_residual
        return nominal or 1.0, np.inf

    def critical_root(self, level: float, cov: str) -> float:
        """What the root of the likelihood-ratio statistic is at the ends of a profile interval."""
        dispersion, df = self.scale(cov)
        return float(critical_value(level, df) * np.sqrt(dispersion))

    @property
    def lack_of_fit(self) -> float | None:
        """For successes in trials, the p-value of Pearson's test that they vary no more than binomially."""
        df, nominal = self.estimates.df_residual, self.nominal_dispersion
        if not (self.family.takes_trials and df and nominal) or self.dispersion is None:
            return None
        return float(special.chdtrc(df, df * self.dispersion / nominal))

    def stats(self) -> dict[str, Any]:
        """The measures of fit, as R's `glm` defines them."""
        estimates, family = self.estimates, self.family
        stats: dict[str, Any] = {"n": estimates.sample_size.n, "df_residual": estimates.df_residual}
        stats |= {"deviance": self.deviance, "null_deviance": self.null_deviance}
        optional = {"dispersion": self.dispersion, "lack_of_fit_p_value": self.lack_of_fit}
        stats |= {name: value for name, value in optional.items() if value is not None}
        stats |= {} if family.shape_name is None else {family.shape_name: family.shape}
        n_parameters = estimates.rank + self.has_estimated_shape + (family.dispersion == "estimated")
        stats |= information_criteria(self.log_likelihood, n_parameters, estimates.sample_size.n)
        return stats | {"converged": self.converged}


def covariance_kinds(family: Family) -> tuple[str, ...]:
    """The kinds of model-based covariance, with the default first."""
    kinds = {
        "estimated": ("classical",),
        "at_least_one": ("quasi", "classical"),
        "one": ("classical", "quasi"),
    }
    return kinds[family.dispersion]


def fit_likelihood(problem: Problem, sample_size: SampleSize, runner: _core.Runner) -> LikelihoodFit:
    found, view = _core.fit_generalised(problem.posed, runner), problem.view
    has_estimated_shape, family = problem.family.needs_shape, replace(problem.family, shape=found["shape"])
    problem = replace(problem, family=family, settings=problem.settings | {"firth": found["uses_firth"]})
    fit = LikelihoodFit(
        view.estimates(found, sample_size),
        family,
        problem.settings,
        **found["measures"],
        has_estimated_shape=has_estimated_shape,
        converged=found["converged"],
        n_steps=found["n_iterations"],
        uses_firth=found["uses_firth"],
        separating=None if found["separating"] is None else view.places()[found["separating"]],
    )
    chosen = _affordable_profiles(fit) if fit.uses_firth and fit.converged else None
    if chosen is None or not (critical := fit.critical_root(KEPT_LEVEL, covariance_kinds(family)[0])) > 0:
        return fit
    return replace(fit, profiles=problem.profile(chosen, critical, runner))


def fit_constant(problem: Problem, sample_size: SampleSize, value: float) -> LikelihoodFit:
    """The fit to targets that all equal `value`, an end of their range. No effect can be estimated."""
    zeros = np.zeros(len(problem.view.places()))
    coefficients = np.append(zeros, problem.family.score(value).clip(-_FARTHEST_SCORE, _FARTHEST_SCORE))[None]
    found = {
        "coefficients": coefficients,
        "covariance_factor": 0 * coefficients[None],
        "origin": zeros,
        "inflation": zeros,
    }
    return LikelihoodFit(
        problem.view.estimates(found, sample_size),
        problem.family,
        problem.settings,
        log_likelihood=0.0,
        deviance=0.0,
        null_deviance=0.0,
        dispersion=0.0,
        nominal_dispersion=1.0,
        weights_are_counts=sample_size.has_frequencies,
        has_estimated_shape=False,
        converged=True,
        n_steps=1,
        uses_firth=False,
        separating=None,
    )


def _affordable_profiles(fit: LikelihoodFit) -> AnyArray | None:
    """The coefficients to profile: all if that is cheap enough, or else the separating terms."""
    estimates = fit.estimates
    everything, blamed = estimates.is_estimated, np.zeros(estimates.coefficients.shape, bool)
    if fit.separating is not None:
        blamed[:, fit.separating] = True
    # A row costs about as much as twelve coefficients do, however few there are.
    work = (estimates.sample_size.n_rows + estimates.rank) * (estimates.rank + 12.0) ** 2
    return next((chosen for chosen in (everything, blamed) if 0 < chosen.sum() * work <= _PROFILE_WORK), None)
