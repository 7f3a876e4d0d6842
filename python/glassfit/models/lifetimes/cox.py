"""Cox's proportional hazards model."""

from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_CEILING, Context
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.covariance import LEVEL, Estimates, SampleSize, critical_value
from glassfit.base.inference.quantiles import estimate_frame, for_each_quantile, read_limits
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.lifetimes import concordance, refuse_negative_times, refuse_no_failures
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.penalty_factors import penalty_factors
from glassfit.base.withholding import without_labels
from glassfit.data.response import Response
from glassfit.data.schema import Schema
from glassfit.data.training import TrainingData
from glassfit.messages import counted, quoted, setting, warn
from glassfit.models.lifetimes.base import LifetimeFit
from glassfit.models.lifetimes.baseline import FEWEST_IN_A_STEP, Baseline
from glassfit.models.lifetimes.proportionality import TRANSFORMS, ProportionalHazards, score_tests, time_scale
from glassfit.models.lifetimes.robust import CoxSandwich
from glassfit.models.lifetimes.strata import StratifiedModel
from glassfit.results.summary import Summary
from glassfit.rules import BY_COLUMN, FLAG, NONE, one_of, real

#: A longer fit leaves the concordance and the test of proportional hazards until they are asked for.
_MOST_ROWS_DIAGNOSED = 50_000
_SIGNIFICANT = 0.05


@estimator("model.cox_regression")
class CoxRegression(StratifiedModel):
    """A hazard of any shape, which each term multiplies by a constant factor, as R's `coxph`.

    `predict` gives the hazard ratio against a unit whose terms are at their training means. Times and
    chances come from `predict_quantile` and `predict_exceedance`.

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The approximation for failures at the same time.
    alpha : float, default 0
        glmnet's lambda. Above 0 the fit is penalised, and has no errors or tests.
    l1_ratio : float, default 1
        1 is the lasso and 0 ridge.
    standardize : bool, default True
        Penalise the coefficients of terms scaled to variance 1. `coef_` is in the user's units either way.
    penalty_factor : dict by column or list, optional
        Multiplies a column's penalty (1 by default): 0 frees the column, infinity leaves it out.

    Attributes
    ----------
    intercept_ : float
        It makes the score 0 at the training means.
    baseline_ : Baseline
        What `baseline` and the curves are computed from.
    horizon_ : float
        The longest time in training, rounded up.
    ties_ : str
        The approximation that was used.
    alpha_ : float
        The penalty that was used.
    proportionality_ : DataFrame
        The table of `test_proportional_hazards`, unless the fit was penalised or had over 50,000 rows.
    """

    ties: str = parameter(default="efron", rule=one_of("efron", "breslow"))
    alpha: float = parameter(default=0.0, rule=real(0))
    l1_ratio: float = parameter(default=1.0, rule=real(0, 1))
    standardize: bool = parameter(default=True, rule=FLAG)
    penalty_factor: Any = parameter(default=None, rule=NONE | BY_COLUMN)

    baseline_: Baseline = fitted("baseline")
    horizon_: float = fitted("horizon")
    ties_: str = fitted("ties")
    alpha_: float = fitted("alpha")
    proportionality_: pd.DataFrame = fitted("proportionality", optional=True)

    _link = "log"
    _title = "Cox regression"
    _fitted_name = "hazard ratio"
    _ratio = "hazard_ratio"
    _reports_intercept = False
    _predicts_hazard = True
    _waived_checks: ClassVar[dict[str, str]] = dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "With more columns than rows the failures can be ordered perfectly, so no estimate is finite.",
    )

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        event: VectorLike = None,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit to each unit's time of failure, or the time at which it was last seen running.

        Each further argument is an array, or the name of a column of X, which is then no predictor.

        Parameters
        ----------
        event : optional
            True where the unit failed, and False where it was censored. By default all failed.
        groups, time : optional
            Rows that belong together, and the rows' order.
        """
        with self._fitting(X, y, sample_weight, event=event, groups=groups, time=time) as data:
            self._fit(data)
        return self

    def predict_exceedance(self, X: TableLike, value: VectorLike, level: float = 0.95) -> pd.DataFrame:
        """The chance of lasting beyond `value`, as `estimate lower upper`; as R's `survfit` has them.

        `value` is a number, one for each row, or the name of a column.
        """
        table = self._encode(X := self._table_of(X, np.size(value)))
        times, strata = read_limits(X, value), self._known_strata(table)
        if (times > self.horizon_).any():
            warn(f"No unit was followed beyond {self.horizon_:g}, so the curves only stay flat there.")
        steps = self.baseline_.step_at(strata, times)
        return estimate_frame(
            X, *np.exp(-np.where(steps < 0, 0.0, self._hazards(table, level)(slice(None), steps)))[[0, 2, 1]]
        )

    @for_each_quantile
    def predict_quantile(self, X: TableLike, q: float, level: float = 0.95) -> pd.DataFrame:
        """The time by which the share `q` of such units fail, as `estimate lower upper`.

        It is NaN if the curve never falls so far, and the upper limit is then infinite.
        """
        table = self._encode(X := self._table_of(X))
        own, strata, target = self.baseline_, self._known_strata(table), -np.log1p(-q)
        steps, hazards = self._quantile_steps(table, q), self._hazards(table, level)
        # The hazard's lower limit cannot reach the target before its estimate does.
        early = own.first_steps(strata, lambda *at: hazards(*at)[2] >= target, own.spans(strata)[0] - 1)
        late = own.first_steps(strata, lambda *at: hazards(*at)[1] >= target, steps - 1)
        estimate, lower, upper = (own.times_at(strata, each) for each in (steps, early, late))
        return estimate_frame(X, estimate, lower, np.nan_to_num(upper, nan=np.nan if self.alpha_ else np.inf))

    def predict_interval(self, X: TableLike, level: float = 0.95, kind: str = "confidence") -> FloatArray:
        """Rows × (lower, upper): for the hazard ratio, or with ``kind="prediction"`` for a new unit's life.

        The latter is the middle of the estimated curve, and is infinite where that ends too high.
        """
        one_of("prediction", "confidence").check("kind", kind)
        LEVEL.check("level", level)
        if kind == "prediction":
            own, table = self.baseline_, self._encode(self._table_of(X))
            lower, upper = (
                own.times_at(self._known_strata(table), self._quantile_steps(table, (1 + side * level) / 2))
                for side in (-1, 1)
            )
            return np.column_stack(
                [np.nan_to_num(lower, nan=own.times.max()), np.nan_to_num(upper, nan=np.inf)]
            )
        self._testable("An interval")
        table = self._encode(self._table_of(X))
        margins = self._covariance().score_margins(self._design(table), level, self._runner())
        return self.predictor_.means(self._scores(table) + np.outer(margins, [-1, 1]))

    def baseline(self) -> pd.DataFrame:
        """At each `time` of failure, the `cumulative_hazard` and `survival` at the training means."""
        own = self.baseline_
        codes = np.unravel_index(own.strata, self._strata_shape) if self.strata_ else ()
        strata = {
            self.schema_.name(j): self.schema_.coding(j).decode(each.astype(float))
            for j, each in zip(self.strata_, codes, strict=True)
        }
        curve = {
            "time": own.times,
            "n_failures": own.failures,
            "cumulative_hazard": own.hazards,
            "survival": np.exp(-own.hazards),
        }
        return (
            pd.concat([pd.DataFrame(strata), pd.DataFrame(curve)], axis=1) if strata else pd.DataFrame(curve)
        )

    def residuals(
        self, X: TableLike, y: VectorLike = None, kind: str = "martingale", **roles: Any
    ) -> pd.Series | pd.DataFrame:
        """The residuals of the training rows, as R defines them.

        Parameters
        ----------
        kind : str, default "martingale"
            ``"martingale"`` and ``"deviance"`` give a series. ``"score"``, ``"dfbeta"`` (the row's pull
            on each coefficient), ``"schoenfeld"`` and ``"scaled_schoenfeld"`` give a column for each term;
            the last two have only the rows that failed.
        """
        one_of("martingale", "deviance", "score", "dfbeta", "schoenfeld", "scaled_schoenfeld").check(
            "kind", kind
        )
        rows = TrainingRows.read(
            self, self.solution_.estimates.sample_size, "A residual", GivenRows(X, y, roles)
        )
        return self._residuals_of(rows, kind)

    def test_proportional_hazards(
        self, X: TableLike, y: VectorLike = None, transform: str = "km", **roles: Any
    ) -> ProportionalHazards:
        """Whether each column's effect drifts with time, by the score test of R's `cox.zph`.

        Parameters
        ----------
        X, y, **roles
            The training rows.
        transform : {"km", "rank", "identity", "log"}, default "km"
            The scale of time along which a drift is linear; by default the share that has failed.
        """
        one_of(*TRANSFORMS).check("transform", transform)
        rows = self._rows("The test of proportional hazards", GivenRows(X, y, roles))
        scale, failed = time_scale(rows.response, transform), rows.response.ended > 0
        residuals = pd.DataFrame(self._residuals_of(rows, "scaled_schoenfeld"))
        times = pd.DataFrame({"time": rows.response.target[failed], "scale": scale[failed]})
        coefficients = pd.Series(self.coef_, self.term_names_)
        return ProportionalHazards(
            self._drift_tests(rows, scale), residuals, times, coefficients, self.target_name_
        )

    @property
    def _score_name(self) -> str:
        return f"log-hazard of {self.target_name_}"

    @property
    def _has_tests(self) -> bool:
        return not self.alpha_

    def _unpenalised(self, purpose: str) -> LifetimeFit:
        if self.alpha_:
            raise ValueError(
                f"{purpose} needs an unpenalised fit, but this one has {setting('alpha', self.alpha_)}."
            )
        return self.solution_

    def _known_strata(self, table: _core.Table) -> IntArray:
        strata = self._strata(table)
        if (is_unknown := ~np.isin(strata, self.baseline_.strata)).any():
            raise ValueError(
                f"There is no baseline curve for {counted(is_unknown.sum(), 'row')}, first row "
                f"{is_unknown.argmax()}: its stratum had no failures in training, or under "
                f"{FEWEST_IN_A_STEP} if the model is from a file."
            )
        return strata

    def _histories(self, table: _core.Table, response: Response) -> tuple[Any, IntArray]:
        """The survival data for the core, and the stratum that each of its codes stands for."""
        keys, codes = (
            np.unique(self._strata(table), return_inverse=True)
            if self.strata_
            else (np.zeros(1, np.intp), None)
        )
        weights = response.with_relative_weights().weights
        return (
            response.target,
            response.ended,
            weights,
            None if codes is None else codes.astype(np.uint32),
        ), keys

    def _core_ties(self, response: Response) -> str:
        return "efron_of_copies" if self.ties_ == "efron" and response.has_frequency_weights else self.ties_

    def _core_fit(
        self, terms: _core.Table, histories: Any, response: Response, runner: _core.Runner
    ) -> dict[str, Any]:
        settings, penalty = {"ties": self._core_ties(response), **self._core_limits}, None
        if self.alpha_:
            factors = {} if self.penalty_factor is None else self.penalty_factor
            penalty = {
                "alpha": self.alpha_,
                "l1_ratio": float(self.l1_ratio),
                "standardize": bool(self.standardize),
                "factors": penalty_factors(factors, self.schema_, self.terms_),
            }
        return _core.fit_cox(
            _core.Sample(terms, response.target, histories[2]), histories, settings, penalty, runner
        )

    def _fit(self, data: TrainingData) -> None:
        response, design, means = data.response, self._design(data.table), self.terms_.means
        refuse_negative_times(response)
        refuse_no_failures(
            response, f"For a lower bound on it, use LifetimeRegression with a stated {setting('shape')}."
        )
        self.horizon_ = float(Context(2, ROUND_CEILING).create_decimal(repr(float(response.target.max()))))
        self.ties_, self.alpha_ = self.ties, float(self.alpha)
        histories, keys = self._histories(data.table, response)
        found = self._core_fit(design, histories, response, data.runner)
        self.coef_ = coefficients = found["coefficients"][:-1]
        self.intercept_ = -coefficients @ means
        move = means - found["origin"]
        self.baseline_ = Baseline.of(
            found["baseline"], keys, move, np.exp(found["coefficients"] @ np.append(move, 1))
        )
        factor = found["covariance_factor"]
        factor[:, -1] = 0.0
        estimates = Estimates(
            np.append(coefficients, self.intercept_)[None],
            factor[:, None],
            means,
            found["inflation"],
            False,
            SampleSize.of(data),
        )
        is_diagnosed, stats = data.n_rows <= _MOST_ROWS_DIAGNOSED, {}
        if not self.alpha_ and len(factor):
            stats["score_statistic"] = found["score_statistic"]
        if is_diagnosed:
            stats["concordance"] = self._concordance(data.table, response)
        self._keep(
            data,
            estimates,
            found["outcome"],
            further_stats=stats,
            n_effective=float(self.baseline_.failures.sum()),
        )
        if self.strata_:
            names = quoted(map(self.schema_.name, self.strata_))
            data.notes.add(f"Each of the {len(keys):,} strata of {names} has a baseline hazard of its own.")
        if is_diagnosed and len(factor) and self.solution_.converged:
            self._check_proportionality(data, TrainingRows(data.table, design, response))
        self._allow_for_dependence(data)

    def _check_proportionality(self, data: TrainingData, rows: TrainingRows) -> None:
        self.proportionality_ = tests = self._drift_tests(rows, time_scale(rows.response, "km"))
        if tests["p_value"].iloc[-1] < _SIGNIFICANT:
            worst = tests["p_value"].iloc[:-1].idxmin()
            data.notes.add(
                f"The hazards may not be proportional, least of all in {worst!r}. Its hazard ratio is then "
                f"an average over time. See test_proportional_hazards, or add it to {setting('strata')}."
            )

    def _fitted_rows(self, rows: TrainingRows) -> Any:
        histories = self._histories(rows.table, rows.response)[0]
        return (
            rows.design,
            histories,
            self._core_ties(rows.response),
            self.terms_.means.tolist(),
            [*self.coef_.tolist(), 0.0],
        )

    def _drift_tests(self, rows: TrainingRows, scale: FloatArray) -> pd.DataFrame:
        is_estimated = ~self.solution_.estimates.aliased
        terms = {
            term.name: term.positions[is_estimated[term.positions]]
            for term in self.terms_.formula_terms(self.schema_)
        }
        return score_tests(
            self._fitted_rows(rows),
            scale,
            {name: own for name, own in terms.items() if len(own)},
            self._runner(),
        )

    def _residual_parts(
        self, rows: TrainingRows, *, by_term: bool
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        expected, score, schoenfeld = _core.cox_residuals(self._fitted_rows(rows), by_term, self._runner())
        return expected[:, 0], score[:, :-1], schoenfeld[:, :-1]

    def _residuals_of(self, rows: TrainingRows, kind: str) -> pd.Series | pd.DataFrame:
        response, by_term = rows.response.with_relative_weights(), kind not in ("martingale", "deviance")
        expected, score, schoenfeld = self._residual_parts(rows, by_term=by_term)
        ended, failed = response.ended, response.ended > 0
        if not by_term:
            martingale = ended - expected
            squares = -2 * (martingale + np.log(np.where(failed, expected, 1.0)))
            deviance = np.sign(martingale) * np.sqrt(np.maximum(squares, 0))
            return pd.Series(martingale if kind == "martingale" else deviance, rows.index, name=kind)
        cells, index = (
            (score, rows.index) if kind in ("score", "dfbeta") else (schoenfeld[failed], rows.index[failed])
        )
        if kind in ("dfbeta", "scaled_schoenfeld"):
            factor = self._unpenalised(f"kind={kind!r}").estimates.covariance_factor[:, 0, :-1]
            cells = cells @ factor.T @ factor
            cells = (
                response.row_weights[:, None] * cells
                if kind == "dfbeta"
                else self.coef_ + self.solution_.n_failures * cells
            )
        return pd.DataFrame(cells, index, self.term_names_)

    def _sandwich(self, rows: TrainingRows) -> CoxSandwich:
        estimates = self._unpenalised("A robust error").estimates
        return CoxSandwich.of(estimates, rows, self._residual_parts(rows, by_term=True), self._runner())

    def _refitted_deviance(self, rows: TrainingRows) -> Callable[[_core.Table, bool], float]:
        histories = self._histories(rows.table, rows.response)[0]
        return lambda terms, _: (
            -2.0 * float(self._core_fit(terms, histories, rows.response, self._runner())["outcome"][0][0])
        )

    def _quantile_steps(self, table: _core.Table, q: float) -> IntArray:
        own, risks, target = self.baseline_, self._predict(table), -np.log1p(-q)
        return own.first_steps(
            self._known_strata(table), lambda rows, steps: risks[rows] * own.hazards[steps] >= target
        )

    def _hazards(self, table: _core.Table, level: float) -> Callable[[Any, IntArray], FloatArray]:
        """Gives the cumulative hazard of some rows, each at its own step: (estimate, lower, upper) × rows."""
        own, risks = self.baseline_, self._predict(table)
        if self.alpha_:
            return lambda rows, steps: np.outer([1, np.nan, np.nan], risks[rows] * own.hazards[steps])
        covariance = self._covariance()
        factor, critical = (
            np.ascontiguousarray(covariance.factor[:, 0, :-1]),
            critical_value(level, covariance.origin_df),
        )
        images = np.zeros((table.n_rows, 0))
        if len(factor):
            model = -factor @ self.terms_.means, factor
            images = np.ascontiguousarray(_core.linear_scores(self._design(table), model, self._runner()).T)
        # Most questions reach few of the runs, so each is multiplied by the factor when first needed.
        offsets, slopes = np.empty((2, len(own.slopes), len(factor)))
        is_ready = np.zeros(len(own.slopes), bool)

        def at(rows: Any, steps: IntArray) -> FloatArray:
            hazards, runs = own.hazards[steps], own.runs[steps]
            new = np.unique(runs[~is_ready[runs]])
            offsets[new], slopes[new] = own.offsets[new] @ factor.T, own.slopes[new] @ factor.T
            is_ready[new] = True
            gradients = (images[rows] - slopes[runs]) * hazards[:, None] - offsets[runs]
            margins = critical * np.sqrt(own.variances[steps] + np.einsum("ij,ij->i", gradients, gradients))
            return np.asarray(
                risks[rows] * np.vstack([hazards, np.maximum(hazards - margins, 0), hazards + margins])
            )

        return at

    def _concordance(self, table: _core.Table, response: Response) -> float:
        strata = self._strata(table) if self.strata_ else None
        return concordance(
            response.typical_times, response.ended, -self._scores(table)[:, 0], response.weights, strata
        )

    def _lives(self, table: _core.Table, response: Response) -> tuple[FloatArray, FloatArray]:
        """Log medians and log-likelihoods. The baseline is smoothed, since steps have no density."""
        rates, hazards, medians = self.baseline_.smoothed(
            self._strata(table), response.target, self._predict(table)
        )
        return np.log(medians), response.ended * np.log(rates) - hazards

    def _plotted_times(self, X: TableLike) -> FloatArray:
        from glassfit.results.plots.canvas import thinned

        times = np.unique(np.r_[0.0, self.baseline_.times])
        return times[thinned(len(times))]

    def _summarise(self, given: GivenRows, level: float, cov: str, intervals: str = "auto") -> Summary:
        if self.alpha_ and cov == "auto":
            stats = {
                name: value
                for name, value in self.solution_.stats().items()
                if not name.startswith(("aic", "bic", "lr_"))
            }
            table = pd.DataFrame({"estimate": self.coef_}, pd.Index(self.term_names_, name="term"))
            note = "A penalty shrinks the estimates, so they have no errors or tests."
            title = f"Penalised Cox regression of {self._about}"
            return self._with_ratios(
                Summary(title, table, stats | {"alpha": self.alpha_}, [*self.notes_, note])
            )
        summary, tests = super()._summarise(given, level, cov), vars(self).get("proportionality_")
        return summary if tests is None else replace(summary, details={"Test of proportional hazards": tests})

    def _in_file(self) -> dict[str, Any]:
        state = super()._in_file()
        return state | {"baseline_": self.baseline_.pooled()} if self.__sklearn_is_fitted__() else state

    def _schema_in_file(self) -> Schema:
        """Without the labels of strata that the file has no curve for."""
        schema, kept = super()._schema_in_file(), self.baseline_.pooled().strata
        codes = np.unravel_index(kept, self._strata_shape) if self.strata_ else ()
        unused = {
            j: np.setdiff1d(np.arange(count), used).tolist()
            for j, count, used in zip(self.strata_, self._strata_shape, codes, strict=True)
        }
        return without_labels(schema, unused, (), self.n_training_rows_)
