"""What parametric and proportional hazards models share."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.covariance import Estimates, information_criteria
from glassfit.base.inference.model import InferenceModel
from glassfit.base.inference.notes import aliasing_notes, weight_notes
from glassfit.base.inference.rows import GivenRows
from glassfit.base.lifetimes import NO_TERMS, concordance, read_lives
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.tasks import Regressor
from glassfit.data.containers import RawTable, pandas_index, read_table
from glassfit.data.response import Response
from glassfit.data.roles import (
    CENSORING_ROLES,
    ROLES,
    given_roles,
    role_columns,
    without_roles,
)
from glassfit.data.training import TrainingData
from glassfit.data.vectors import read_vector
from glassfit.deferred import special
from glassfit.messages import counted, quoted, setting
from glassfit.progress import Reporter
from glassfit.results.summary import Summary
from glassfit.rules import real, whole
from glassfit.sections import section, stored


@section("lifetimes.fit")
class LifetimeFit:
    estimates: Estimates = stored("estimates")
    #: The log-likelihoods of the fit and of the model without terms.
    log_likelihood: float = stored("log_likelihood")
    null_log_likelihood: float = stored("null_log_likelihood")
    n_failures: float = stored("n_failures")
    #: The numbers of all parameters, and of those that the likelihood-ratio test is about.
    n_parameters: int = stored("n_parameters")
    n_tested: int = stored("n_tested")
    #: The sample size in the BIC.
    n_effective: float = stored("n_effective")
    converged: bool = stored("converged")
    further_stats: dict[str, float] = stored("further_stats")

    def scale(self, cov: str) -> tuple[float, float]:
        return 1.0, np.inf

    def stats(self) -> dict[str, Any]:
        estimates = self.estimates
        failures = round(self.n_failures) if self.n_failures.is_integer() else self.n_failures
        stats = {"n": estimates.sample_size.n, "n_failures": failures}
        stats |= information_criteria(self.log_likelihood, self.n_parameters, self.n_effective)
        if self.n_tested > 0 and estimates.robust is None:
            statistic = max(2 * (self.log_likelihood - self.null_log_likelihood), 0.0)
            stats |= {
                "lr_statistic": statistic,
                "lr_p_value": float(special.chdtrc(self.n_tested, statistic)),
            }
        stats |= {"null_log_likelihood": self.null_log_likelihood}
        return stats | self.further_stats | {"converged": self.converged}


@estimator
class LifetimeModel(InferenceModel, Regressor):
    """A linear model of censored lifetimes.

    Parameters
    ----------
    tol : float, default 1e-7
        The fit ends when a step would change a failure's score by less than this.
    max_iter : int, default 100
        The most Newton steps.

    Attributes
    ----------
    solution_ : LifetimeFit
        The estimates with their covariance, and the likelihood.
    n_iter_ : int
        The steps that were taken.
    """

    tol: float = parameter(default=1e-7, rule=real(0, ends="()"))
    max_iter: int = parameter(default=100, rule=whole(1))

    solution_: LifetimeFit = fitted("solution")
    n_iter_: int = fitted("n_iter")

    #: The column of a summary for the exponential of a coefficient.
    _ratio: ClassVar[str]
    _is_of_lifetimes = True

    if TYPE_CHECKING:

        def predict_exceedance(
            self, X: TableLike, value: VectorLike, level: float = 0.95
        ) -> pd.DataFrame: ...

        def predict_quantile(self, X: TableLike, q: Any, level: float = 0.95) -> pd.DataFrame: ...

    def score(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        event: VectorLike = None,
        upper: VectorLike = None,
    ) -> float:
        """The concordance: how often the unit that was predicted to last longer did. 0.5 is chance."""
        table, response = self._with_outcomes(X, y, sample_weight=sample_weight, event=event, upper=upper)
        return self._concordance(table, response)

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Each term's effect with its interval; without terms, the survival curve."""
        return super().plot(ax, level) if len(self.terms_) else self.plot_survival(ax=ax, level=level)

    def plot_survival(self, X: TableLike = None, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """The survival curve of each of a few rows, with its band; by default, that of a typical unit."""
        from glassfit.models.lifetimes.plots import plot_survival

        return plot_survival(self, X, level, ax)

    def influence(self, *arguments: Any, **options: Any) -> NoReturn:
        """Not for lifetimes, which have `residuals`."""
        raise ValueError(
            f"influence is not for {type(self).__name__}, since a censored row has no ordinary residual. "
            "Use residuals."
        )

    def _concordance(self, table: _core.Table, response: Response) -> float:
        return concordance(
            response.typical_times, response.ended, self._scores(table)[:, 0], response.weights
        )

    def _plotted_times(self, X: TableLike) -> FloatArray:
        """The times at which the survival curves of some rows are drawn."""
        raise NotImplementedError

    def _summarise(self, given: GivenRows, level: float, cov: str, intervals: str = "auto") -> Summary:
        return self._with_ratios(super()._summarise(given, level, cov))

    def _with_ratios(self, summary: Summary) -> Summary:
        if self._link != "log" or not len(self.terms_):
            return summary
        table = summary.table
        is_term = table.index.isin(np.array(self.term_names_, object)[~self.solution_.estimates.aliased])
        with np.errstate(over="ignore"):
            ratios = np.exp(table["estimate"])
        # A step of 1 in a term such as 1 / kelvin has no ratio that a float can hold.
        return replace(
            summary, table=table.assign(**{self._ratio: ratios.where(is_term & np.isfinite(ratios))})
        )

    @property
    def _output_name(self) -> str:
        return self._score_name

    def _read_training(
        self, X: TableLike, y: VectorLike, report: Reporter | None, **given: Any
    ) -> TrainingData:
        """There need be no predictors. An empty array without censoring is more likely a mistake."""
        raw = _blank(y) if X is None else read_table(X)
        is_meant = (
            X is None or not raw.is_matrix or any(given.get(role) is not None for role in CENSORING_ROLES)
        )
        named = role_columns(
            raw, {role: cells for role, cells in given_roles(given).items() if role in ROLES}
        )
        if X is None or (is_meant and not without_roles(raw, named).n_columns):
            given.setdefault("formula", self._formula or NO_TERMS)
        if X is not None and is_meant and not raw.n_columns:
            raw = replace(raw, cells=np.zeros((raw.n_rows, 1)), labels=None)
        return super()._read_training(raw, y, report, **given)

    def _table_of(self, X: TableLike, n_rows: int = 1) -> TableLike:
        """A model without predictors takes None for its table."""
        if X is not None:
            return X
        if self.n_features_in_:
            raise ValueError(f"X is needed, since this {type(self).__name__} has predictors.")
        return pd.DataFrame(index=range(n_rows))

    def _encode_source(self, X: TableLike) -> _core.Table:
        if self.n_features_in_:
            return super()._encode_source(X)
        n_rows = read_table(X).n_rows
        return _core.Table.dense(n_rows, [np.zeros((n_rows, 1))])

    def _with_outcomes(self, X: TableLike, y: VectorLike, **roles: Any) -> tuple[_core.Table, Response]:
        """Any rows, with the roles that are given or that the fit named."""
        X = _blank(y) if X is None and not self.n_features_in_ else self._table_of(X)
        return self._encode(X), read_lives(self.roles_, X, self._target(X, y), **roles)

    def _rows(self, purpose: str, given: GivenRows) -> Any:
        if given.X is None and given.y is not None and not self.n_features_in_:
            given = replace(given, X=_blank(given.y))
        return super()._rows(purpose, given)

    @property
    def _core_limits(self) -> dict[str, Any]:
        return {"tol": float(self.tol), "max_iter": int(self.max_iter)}

    def _keep(
        self,
        data: TrainingData,
        estimates: Estimates,
        outcome: Any,
        *,
        n_other: int = 0,
        n_effective: float | None = None,
        further_stats: dict[str, float] | None = None,
    ) -> None:
        """Stores the fit from the core's `outcome`. `n_other` counts parameters other than coefficients."""
        (log_likelihood, null_log_likelihood), self.n_iter_, converged, unbounded = outcome
        response, names = data.response, self.term_names_
        n_failures = float(
            response.ended @ response.row_weights if response.has_frequency_weights else response.ended.sum()
        )
        self.solution_ = LifetimeFit(
            estimates,
            log_likelihood,
            null_log_likelihood,
            n_failures,
            n_parameters=estimates.rank + n_other,
            n_tested=int(np.count_nonzero(~estimates.aliased)) if self._has_intercept else 0,
            converged=converged and unbounded is None,
            n_effective=n_effective or float(estimates.sample_size.n),
            further_stats=further_stats or {},
        )
        data.notes.sentences += [*_censoring_notes(response), *weight_notes(data, estimates.sample_size)]
        data.notes.sentences += aliasing_notes(estimates, names)
        if unbounded is not None:
            blamed = quoted(names[j] for j in unbounded) or "the intercept"
            data.notes.warn(
                f"There is no finite estimate for {blamed}: the likelihood rises without end, as it does for "
                "a level without failures. Such a coefficient and its error mean nothing. Merge the level "
                "with another, or give a stress as a number."
            )
        elif not converged:
            data.notes.not_converged(
                f"The fit did not converge in {counted(self.n_iter_, 'step')}. There may be too few "
                f"failures for its terms; otherwise raise {setting('max_iter')}."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


def _blank(y: VectorLike) -> RawTable:
    n_rows = 1 if y is None else len(read_vector(y, "y"))
    return RawTable(np.zeros((n_rows, 1)), n_rows, index=pandas_index(y))


def _censoring_notes(response: Response) -> list[str]:
    if response.event is None and response.upper is None:
        return [f"Every unit was taken to have failed. If some were still running, pass {setting('event')}."]
    if response.upper is None:
        return []
    weights = response.row_weights if response.has_frequency_weights else np.ones(len(response))
    low, high = response.bounds
    exact, running = weights @ (low == high), weights @ np.isinf(high)
    return [
        f"Of the units, {exact:,.10g} failed at a known time, {weights.sum() - exact - running:,.10g} failed "
        f"between two bounds or before one, and {running:,.10g} were still running."
    ]
