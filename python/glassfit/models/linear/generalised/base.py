"""What generalised linear models share: maximum likelihood, or a penalty above alpha 0."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.alternatives import Found, Request
from glassfit.base.covariance import Covariance, SampleSize, p_values
from glassfit.base.families import Family
from glassfit.base.family_regressor import read_sizes
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.model import InferenceModel
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.batches import BatchData
from glassfit.data.response import score_offsets
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, setting
from glassfit.models.linear.alternatives import subsets_within
from glassfit.models.linear.batches import LikelihoodBatches
from glassfit.models.linear.generalised.fit import (
    KEPT_LEVEL,
    LikelihoodFit,
    covariance_kinds,
    fit_constant,
    fit_likelihood,
)
from glassfit.models.linear.generalised.intervals import Outcomes, ScoreEstimates
from glassfit.models.linear.generalised.notes import add_fit_notes, dispersion_notes, profile_notes
from glassfit.models.linear.generalised.problem import Problem
from glassfit.models.linear.generalised.relativities import LevelRows, Relativities, exposure_by_term
from glassfit.models.linear.penalised import solver
from glassfit.models.linear.penalised.summary import penalised_summary, plot_penalised
from glassfit.models.linear.targets import unreachable_mean
from glassfit.progress import progress
from glassfit.results.summary import Summary
from glassfit.rules import BY_COLUMN, FLAG, NONE, one_of, real, whole

_TOL, _MAX_ITER = 1e-8, 500
#: Settings for the deviance's limit under separation. Each step cuts the remaining gap to about a third.
_TO_LIMIT = {"ignores_separation": True, "tol": 1e-6, "max_iter": 50}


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
        The fit stops when no score changes by more than this: by default 1e-8. With a penalty, see `Lasso`.
    max_iter : int, optional
        The most steps: 500, or with a penalty 10,000.

    Attributes
    ----------
    family_ : Family
        Its `name`, `link` and `shape`.
    n_iter_ : int
        The steps that the fit took.
    exposures_ : ndarray or None
        For `relativities`: the exposure or trials in the rows of each level's term, and then in all rows.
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
    exposures_: FloatArray | None = fitted("exposures", shape="terms+1", absent=None)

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
        one_of("auto", "wald", "profile").check("intervals", intervals)
        is_plain = cov in ("auto", *self._covariances) and intervals == "auto"
        if isinstance(self.solution_, solver.PenalisedFit) and is_plain:
            return penalised_summary(self, self.solution_)
        return self._summarise(GivenRows(X, y, roles), level, cov, intervals)

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Each term's effect with its interval: of a level, or of one standard deviation of a number."""
        if isinstance(self.solution_, solver.PenalisedFit):
            return plot_penalised(self, self.solution_, ax)
        return super().plot(ax, level)

    def predict_interval(
        self,
        X: TableLike,
        level: float = 0.95,
        kind: str | None = None,
        *,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        offset: VectorLike = None,
        trials: VectorLike = None,
    ) -> FloatArray:
        """Rows × (lower, upper), on the scale of `predict`; for classes, of the probability of `pos_label`.

        Parameters
        ----------
        level : float, default 0.95
        kind : {"prediction", "confidence"}, optional
            For one new observation, which is the default except for classes; or for the mean.
        sample_weight, exposure, offset, trials : optional
            Those of the new rows. With `trials`, the observation is the share of them that succeed.
        """
        kinds = ("confidence",) if self._has_classes else ("prediction", "confidence")
        one_of(*kinds).check("kind", kind := kind or kinds[0])
        roles = {"sample_weight": sample_weight, "exposure": exposure, "offset": offset, "trials": trials}
        if kind == "prediction":
            return self._outcomes("predict_interval", X, roles).interval(level)
        limits = self._score_estimates("predict_interval", X, exposure, offset).mean_interval(level)
        return limits if self._sign("predict_interval") > 0 else 1 - limits[:, ::-1]

    def _score_estimates(self, purpose: str, X: TableLike, exposure: Any, offset: Any) -> ScoreEstimates:
        fit, family = self._unpenalised(purpose), self._family
        self._sign(purpose)
        if not self._testable(purpose).estimates.df_residual or not fit.converged:
            raise ValueError(f"{purpose} needs a fit that converged, to more rows than coefficients.")
        roles = self._read_roles(X, exposure=exposure, offset=offset)
        family.check_roles(exposure=roles.get("exposure"))
        table, runner, covariance = self._encode(X), self._runner(), self._covariance()
        design, offsets = self._design(table), score_offsets(roles.get("exposure"), roles.get("offset"))
        return ScoreEstimates(
            family,
            self._scores(table)[:, 0] + (0.0 if offsets is None else offsets),
            np.sqrt(covariance.score_variances(design, runner)),
            covariance.score_df(design, runner),
        )

    def _outcomes(self, purpose: str, X: TableLike, given: dict[str, Any]) -> Outcomes:
        scores = self._score_estimates(purpose, X, given["exposure"], given["offset"])
        fit, family = self._unpenalised(purpose), self._family
        size = fit.estimates.sample_size
        roles = read_sizes(self, family, X, given["trials"], given["sample_weight"])
        if not np.all(weights := roles.get("sample_weight", size.default_weight)):
            raise ValueError("A new row's sample_weight must be above 0.")
        are_trials = family.takes_trials and fit.weights_are_counts and not size.has_frequencies
        trials = roles.get("trials", roles.get("sample_weight", 1.0) if are_trials else 1.0)
        dispersion_df = self._covariance().dispersion_df
        return Outcomes(scores, fit, self._covariances[0], dispersion_df, weights, trials, self._runner())

    def relativities(self, level: float = 0.95) -> Relativities:
        """What each level, or one unit of a number, multiplies the mean or the odds by."""
        if (ratio := self.family_.ratio) is None:
            raise ValueError(f"relativities needs the log or the logit link, not {self._family.link!r}.")
        sign = self._sign("relativities")
        rows, summary = LevelRows.of(self.terms_, self.schema_), self.summary(level=level)
        has_tests, coefficients = "p_value" in summary.table, sign * self.predictor_.coefficients[0]
        columns = {"ratio": rows.by_term(coefficients, 0.0)}
        if has_tests:
            tests = summary.table.iloc[len(summary.table) - len(coefficients) :]
            columns |= {name: rows.by_term(tests[name].to_numpy(), 0.0) for name in ("lower", "upper")}
        with np.errstate(over="ignore"):
            table = pd.DataFrame({name: np.exp(values) for name, values in columns.items()}, rows.index)
            base = float(np.exp(sign * self.predictor_.intercepts[0]))
        if has_tests:
            table["p_value"] = rows.by_term(tests["p_value"].to_numpy(), np.nan)
        if self.exposures_ is None:
            table["share"] = rows.shares()
        else:
            amount = "exposure" if "exposure" in self.roles_ else "trials"
            table[amount] = rows.totals(self.exposures_[:-1], self.exposures_[-1])
        table["is_base"] = np.equal(rows.terms, -1)
        name = f"{ratio.replace('_', ' ')} of {self._subject}"
        return Relativities(table, base, name, level if has_tests else None, summary.notes)

    def _sign(self, purpose: str) -> int:
        """−1 where the score is of the other class than `pos_label`, as only a symmetric link allows."""
        return 1

    @property
    def family_(self) -> Family:
        return self.solution_.family

    @property
    def _chosen_family(self) -> Family:
        """The family that the parameters name."""
        raise NotImplementedError

    @property
    def _family(self) -> Family:
        return self.family_ if "solution_" in vars(self) else self._chosen_family

    @property
    def _link(self) -> str:
        return self._family.link

    @property
    def _title(self) -> str:
        return self._family.title[0].upper() + self._family.title[1:]

    @property
    def _covariances(self) -> tuple[str, ...]:
        return covariance_kinds(self._family)

    @property
    def _has_tests(self) -> bool:
        return isinstance(self.solution_, LikelihoodFit)

    def _fit(self, data: TrainingData) -> None:
        family, forces_firth = self._family, not isinstance(self.firth, str) and self.firth
        if forces_firth and self.alpha > 0:
            problem = f"{setting('firth', True)} is for {setting('alpha', 0)}."
            raise ValueError(f"{problem} A penalty keeps the estimates finite by itself.")
        if forces_firth and not family.can_be_separated:
            raise ParameterError("firth", f"is for models that rows can separate, unlike {family.title}.")
        constant = unreachable_mean(family, data) if self._has_intercept else None
        if self.alpha > 0 and constant is None:
            self.solution_ = self._fit_penalised(data)
            intercepts, coefs = self.solution_.intercepts, self.solution_.coefs
        else:
            self.solution_ = self._fit_likelihood(data, constant)
            coefficients = self.solution_.estimates.coefficients
            if data.n_classes > 2:
                # A score for every class, summing to 0, as in scikit-learn.
                coefficients = np.vstack([np.zeros_like(coefficients[0]), coefficients])
                coefficients -= coefficients.mean(axis=0)
            intercepts, coefs = coefficients[:, -1], coefficients[:, :-1]
        self.intercept_, self.coef_, self.n_iter_ = intercepts, coefs, self.solution_.n_steps
        self.exposures_ = None if isinstance(data, BatchData) else exposure_by_term(data, self.terms_)
        self._allow_for_dependence(data)

    def _fit_likelihood(self, data: TrainingData, constant: float | None) -> LikelihoodFit:
        size = SampleSize.of(data)
        settings = {
            "has_intercept": bool(self._has_intercept),
            "has_frequency_weights": size.has_frequencies,
            "firth": None if isinstance(self.firth, str) else bool(self.firth),
            "tol": float(self.tol or _TOL),
            "max_iter": int(self.max_iter or _MAX_ITER),
        }
        if isinstance(data, LikelihoodBatches):
            problem = Problem.of_batches(data, self.terms_, self._family, settings)
        else:
            problem = Problem.of_rows(
                self._design(data.table), data.response, self._family, settings, data.runner
            )
        if constant is not None:
            found = f"Every {data.target_name} is {'all its trials' if constant else 0}"
            data.notes.warn(f"{found}, so the model predicts {constant:g} and can estimate no effect.")
            return fit_constant(problem, size, constant)
        fit = fit_likelihood(problem, size, data.runner)
        add_fit_notes(self, data, fit)
        return fit

    def _fit_penalised(self, data: TrainingData) -> solver.PenalisedFit:
        objective = solver.Objective.of(self, self._family, self.l1_ratio)
        if not isinstance(data, LikelihoodBatches):
            return solver.fit_penalised(data, self.terms_, objective, self.alpha)
        settings = objective.settings(data.schema, self.terms_, data.n_classes)
        ask = data.evaluator(self.terms_, self._family)
        path = _core.penalised_in_passes(data.terms(self.terms_), settings, float(self.alpha), ask)
        return solver.PenalisedFit.of(path, data, objective, data.statistics.totals.total_weight)

    def _alternatives(self, request: Request) -> Found:
        return subsets_within(self, request)

    def _unpenalised(self, purpose: str) -> LikelihoodFit:
        if isinstance(self.solution_, solver.PenalisedFit):
            raise ValueError(f"{purpose} needs a fit with alpha=0, because a penalty biases every estimate.")
        return self.solution_

    def _converged(self, purpose: str) -> LikelihoodFit:
        if not (fit := self._unpenalised(purpose)).converged:
            raise ValueError(f"{purpose} needs a fit that converged. See the notes of summary().")
        return fit

    def _problem(self, purpose: str, rows: TrainingRows) -> Problem:
        """The problem that the fit solved, on the given training rows."""
        fit = self._converged(purpose)
        return Problem.of_rows(rows.design, rows.response, fit.family, fit.settings, self._runner())

    def _inference(self, purpose: str, given: GivenRows, cov: str = "auto") -> Inference:
        found, fit = super()._inference(purpose, given, cov), self._converged(purpose)
        if fit.separating is None or not found.covariance.is_robust:
            return found
        # Separated rows leave no residuals.
        df = found.covariance.df.copy()
        df[:, fit.separating] = np.nan
        return replace(found, covariance=replace(found.covariance, df=df))

    def _refitted_deviance(self, rows: TrainingRows) -> Callable[[_core.Table, bool], float]:
        """Refits without Firth's correction, since the deviance has a finite limit even under separation."""
        fit, runner = self._unpenalised("A test"), self._runner()

        def deviance(terms: _core.Table, has_intercept: bool) -> float:
            settings = fit.settings | {"has_intercept": has_intercept, "firth": False}
            problem = Problem.of_rows(terms, rows.response, fit.family, settings, runner)
            found = _core.fit_generalised(problem.posed, runner)
            if found["separating"] is not None:
                found = _core.fit_generalised(replace(problem, settings=settings | _TO_LIMIT).posed, runner)
            elif not found["converged"]:
                return np.nan
            return float(found["measures"]["deviance"])

        return deviance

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
                    columns[name][:, [*fit.separating, -1]] = np.nan
                notes.append(
                    "Separated rows have no residuals, so their terms and the intercept have no robust error."
                )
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
            notes += profile_notes(n_profiled, fit.estimates.rank, given.X is not None) if df else []
        return columns, notes + dispersion_notes(fit, cov)

    def _profiles(
        self, fit: LikelihoodFit, given: GivenRows, level: float, cov: str, *, insist: bool
    ) -> FloatArray:
        """The stored profiles, or new ones for all coefficients if rows are given or `insist` is set."""
        wanted, critical = fit.estimates.is_estimated, fit.critical_root(level, cov)
        kept = fit.profiles if level == KEPT_LEVEL and cov == self._covariances[0] else None
        kept = np.full((*wanted.shape, 3), np.nan) if kept is None else kept
        if np.isfinite(kept[wanted]).all() or not critical > 0 or (given.X is None and not insist):
            return kept
        purpose = "A profile interval"
        problem = self._problem(purpose, self._rows(purpose, given))
        with progress("Profile intervals") as report:
            return problem.profile(wanted, critical, _core.Runner(self.n_jobs, report))
