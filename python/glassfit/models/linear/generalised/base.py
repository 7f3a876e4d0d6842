"""What logistic and Poisson regression share: maximum likelihood, or a penalty above alpha 0."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.covariance import Covariance, SampleSize, p_values
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.training import TrainingData
from glassfit.models.linear.generalised.fit import (
    KEPT_LEVEL,
    LikelihoodFit,
    Problem,
    fit_likelihood,
    has_no_counts,
)
from glassfit.models.linear.generalised.notes import add_fit_notes, dispersion_note
from glassfit.models.linear.generalised.passes import InPasses
from glassfit.models.linear.inference.model import InferenceModel
from glassfit.models.linear.inference.rows import GivenRows, TrainingRows
from glassfit.models.linear.inference.view import TermView
from glassfit.models.linear.penalised import solver
from glassfit.models.linear.penalised.summary import penalised_summary, plot_penalised
from glassfit.progress import progress
from glassfit.results.summary import Summary
from glassfit.rules import BY_COLUMN, FLAG, NONE, one_of, real, whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TOL, _MAX_ITER = 1e-8, 500


@estimator
class GeneralisedModel(InferenceModel):
    """A linear model of a link, fitted by maximum likelihood or with a penalty.

    Parameters
    ----------
    alpha : float, default 0
        glmnet's lambda. Above 0 the fit is penalised, and has no errors or tests.
    l1_ratio : float, default 1
        glmnet's alpha: 1 is the lasso and 0 ridge.
    standardize : bool, default True
        Penalise the coefficients of terms scaled to variance 1. `coef_` is in the user's units either way.
    penalty_factor : dict by column or list, optional
        Multiplies a column's penalty (1 by default): 0 frees the column, infinity leaves it out.
    fit_intercept : bool, default True
        Without an intercept, the first column of labels has a term for every level.
    firth : "auto" or bool, default "auto"
        Firth's correction; by default only where no finite estimate exists.
    tol : float, optional
        The least change in the scores that is worth a step: 1e-8. With a penalty, as in `Lasso`.
    max_iter : int, optional
        The most steps: 500, or with a penalty 10,000.

    Attributes
    ----------
    n_iter_ : int
        The steps that the fit took.
    solution_ : LikelihoodFit or PenalisedFit
        What `summary` is computed from.
    """

    alpha: float = parameter(default=0.0, rule=real(0))
    l1_ratio: float = parameter(default=1.0, rule=real(0, 1))
    standardize: bool = parameter(default=True, rule=FLAG)
    penalty_factor: Any = parameter(default=None, rule=NONE | BY_COLUMN)
    fit_intercept: bool = parameter(default=True, rule=FLAG)
    firth: bool | str = parameter(default="auto", rule=one_of("auto") | FLAG)
    tol: float | None = parameter(default=None, rule=NONE | real(0, ends="(]"))
    max_iter: int | None = parameter(default=None, rule=NONE | whole(1))

    solution_: LikelihoodFit | solver.PenalisedFit = fitted("fit")
    n_iter_: int = fitted("n_iter")

    def summary(
        self,
        X: TableLike = None,
        y: VectorLike = None,
        level: float = 0.95,
        cov: str = "auto",
        *,
        intervals: str = "auto",
        **roles: Any,
    ) -> Summary:
        """As `LinearRegression.summary`, with each term's ratio where the link has one.

        Parameters
        ----------
        cov : str, default "auto"
            Also ``"quasi"``, the default for counts: the variance is a multiple of the family's.
        intervals : {"auto", "wald", "profile"}, default "auto"
            By default from the standard errors, but from the likelihood's profile after Firth's correction.
            Profiles that the fit did not keep need the training rows.
        """
        self._require_fitted()
        one_of("auto", "wald", "profile").check("intervals", intervals)
        is_plain = cov in ("auto", *self._covariances) and intervals == "auto"
        if isinstance(self.solution_, solver.PenalisedFit) and is_plain:
            return penalised_summary(self, self.solution_)
        return self._summarise(GivenRows(X, y, roles), level, cov, intervals)

    def plot(self, ax: "Axes | None" = None, level: float = 0.95) -> "Axes":
        """Each term's effect with its interval: of a level, or of one standard deviation of a number."""
        self._require_fitted()
        if isinstance(self.solution_, solver.PenalisedFit):
            return plot_penalised(self, self.solution_, ax)
        return super().plot(ax, level)

    @property
    def _has_tests(self) -> bool:
        return isinstance(self.solution_, LikelihoodFit)

    def _solve(self, data: TrainingData, offsets: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
        """Fits, and gives the intercepts and coefficients by score."""
        if self.alpha > 0 and not has_no_counts(data, self.fit_intercept):
            self.solution_ = penalised = self._solve_penalised(data, offsets)
            self.n_iter_ = penalised.n_steps
            return penalised.intercepts, penalised.coefs
        settings = {
            "family": {"multinomial": data.n_classes} if data.n_classes > 2 else self._family.name,
            "has_intercept": bool(self.fit_intercept),
            "firth": None if isinstance(self.firth, str) else bool(self.firth),
            "tol": float(self.tol or _TOL),
            "max_iter": int(self.max_iter or _MAX_ITER),
        }
        view = TermView.of(self._design(data.table), data.sample, self.fit_intercept, data.runner)
        ask = partial(data.ask, settings) if isinstance(data, InPasses) else None
        fit = fit_likelihood(data, Problem(view, offsets, settings, ask), SampleSize.of(data))
        add_fit_notes(self, data, fit)
        self.solution_, self.n_iter_, coefficients = fit, fit.n_steps, fit.estimates.coefficients
        if data.n_classes > 2:
            # A score for every class, summing to 0, as in scikit-learn.
            coefficients = np.vstack([np.zeros_like(coefficients[0]), coefficients])
            coefficients -= coefficients.mean(axis=0)
        return coefficients[:, -1].copy(), coefficients[:, :-1].copy()

    def _solve_penalised(self, data: TrainingData, offsets: FloatArray | None) -> solver.PenalisedFit:
        if not isinstance(self.firth, str) and self.firth:
            raise ValueError("firth=True is for alpha=0. A penalty keeps the estimates finite by itself.")
        objective = solver.Objective(
            self._family.name,
            l1_ratio=self.l1_ratio,
            standardize=self.standardize,
            fit_intercept=self.fit_intercept,
            penalty_factor=self.penalty_factor,
            tol=self.tol or solver.TOL,
            max_iter=self.max_iter or solver.MAX_ITER,
            offsets=offsets,
        )
        if isinstance(data, InPasses):
            return data.fit_penalised(self.terms_, objective, self.alpha)
        return solver.fit_penalised(data, self.terms_, objective, self.alpha)

    def _unpenalised(self, purpose: str) -> LikelihoodFit:
        self._require_fitted()
        if isinstance(self.solution_, solver.PenalisedFit):
            raise ValueError(f"{purpose} needs a fit with alpha=0, because a penalty biases every estimate.")
        return self.solution_

    def _problem(self, purpose: str, rows: TrainingRows) -> Problem:
        """The one that the fit solved."""
        fit = self._unpenalised(purpose)
        if not fit.converged:
            raise ValueError(f"{purpose} needs a fit that converged. See the notes of summary().")
        view = TermView.of(rows.design, rows.sample, fit.estimates.has_intercept, self._runner())
        return Problem(view, rows.response.score_offsets, fit.settings)

    def _tests(
        self, covariance: Covariance, given: GivenRows, level: float, intervals: str
    ) -> tuple[dict[str, FloatArray], list[str]]:
        fit, cov = self._unpenalised("A test"), covariance.kind
        columns, notes = super()._tests(covariance, given, level, intervals)
        if covariance.is_robust:
            if intervals == "profile":
                raise ValueError(f"Robust errors ({cov}) have no profile intervals. Choose one or the other.")
            if fit.separating is not None and len(fit.separating):
                for name in columns.keys() - {"estimate"}:
                    columns[name][:, fit.separating] = np.nan
                notes.append("A separating term leaves no residuals, and so has no robust error.")
            return columns, notes
        dispersion, df = fit.scale(cov)
        if intervals == "profile" or (intervals == "auto" and fit.uses_firth and fit.converged):
            profiles = self._profiles(fit, given, level, cov, insist=intervals == "profile")
            lower, upper, roots = np.moveaxis(profiles, -1, 0)
            is_profiled, statistics = np.isfinite(lower + upper + roots), roots / np.sqrt(dispersion)
            profiled = {
                "lower": lower,
                "upper": upper,
                "statistic": statistics,
                "p_value": p_values(statistics, df),
            }
            columns |= {
                name: np.where(is_profiled, values, columns[name]) for name, values in profiled.items()
            }
            n_profiled = int(is_profiled.sum())
            notes += _profile_notes(n_profiled, fit.estimates.rank, given.X is not None) if df else []
        if fit.dispersion is not None and fit.dispersion > 0:
            notes.append(dispersion_note(fit.dispersion, cov))
        return columns, notes

    def _profiles(
        self, fit: LikelihoodFit, given: GivenRows, level: float, cov: str, *, insist: bool
    ) -> FloatArray:
        """Those that the fit kept; or all of them, from the rows, if they are given or `insist`ed on."""
        wanted, critical = fit.estimates.is_estimated, fit.critical_root(level, cov)
        kept = fit.profiles if level == KEPT_LEVEL and cov == self._covariances[0] else None
        kept = np.full((*wanted.shape, 3), np.nan) if kept is None else kept
        if np.isfinite(kept[wanted]).all() or not critical > 0 or (given.X is None and not insist):
            return kept
        purpose = "A profile interval"
        problem = self._problem(purpose, self._rows(purpose, given))
        with progress("Profile intervals") as report:
            return problem.profile(wanted, critical, _core.Runner(self.n_jobs, report))


def _profile_notes(n_profiled: int, n_estimated: int, has_rows: bool) -> list[str]:
    if n_profiled == n_estimated:
        return ["Intervals and tests come from the profile of the likelihood, not from the standard errors."]
    which = f"of all but {n_profiled:,} of the {n_estimated:,} coefficients " if n_profiled else ""
    remedy = "Their profiles could not be traced." if has_rows else "summary(X, y) gives profile intervals."
    return [f"The intervals and tests {which}are Wald's, which are rough for a separating term. {remedy}"]
