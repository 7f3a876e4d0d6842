"""The base class of linear models that have standard errors, tests and intervals."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, TableLike, VectorLike
from glassfit.base.covariance import LEVEL, Covariance, Estimates, RowGradients, wald_columns, with_df
from glassfit.base.families import Family
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.design_notes import design_notes
from glassfit.base.inference.influence import Influence, Residuals
from glassfit.base.inference.notes import AFTER_SELECTION, collinearity_notes, saturated_note
from glassfit.base.inference.robust import Sandwich, copies_of_whole_table, has_uneven_weights
from glassfit.base.inference.rows import GivenRows, TrainingRows
from glassfit.base.linear_model import LinearModel
from glassfit.base.parameters import estimator
from glassfit.data.batches import BatchData
from glassfit.data.roles import ORDERING_ROLES, given_roles
from glassfit.data.training import TrainingData
from glassfit.results.summary import Summary
from glassfit.rules import one_of


class UnpenalisedFit(Protocol):
    @property
    def estimates(self) -> Estimates: ...

    def scale(self, cov: str) -> tuple[float, float]:
        """The dispersion that goes with a kind of errors, and the degrees of freedom of its tests."""

    def stats(self) -> dict[str, Any]: ...


@estimator
class InferenceModel(LinearModel):
    """A linear model with errors, tests and intervals. Its `_fit` ends with `_allow_for_dependence`."""

    if TYPE_CHECKING:
        solution_: Any

    _keeps_weight_scale = True
    _is_least_squares = False

    def summary(
        self, X: TableLike = None, y: VectorLike = None, level: float = 0.95, cov: str = "auto", **roles: Any
    ) -> Summary:
        """Each term's `estimate std_error statistic p_value lower upper`, and with robust errors its `df`.

        Parameters
        ----------
        X, y, **roles : optional
            The training rows, with the further arguments of `fit` unless they named columns. Only robust
            errors that the fit did not keep need them.
        level : float, default 0.95
            The confidence level of the intervals.
        cov : {"auto", "classical", "HC3", "CR1", "CR2"}, default "auto"
            By default the errors allow for the `groups` or the `time` that `fit` had. HC3 errors hold if the
            variance differs from row to row; CR1 and CR2 are cluster-robust by `groups`.
        """
        return self._summarise(GivenRows(X, y, roles), level, cov)

    def covariance(
        self, X: TableLike = None, y: VectorLike = None, cov: str = "auto", **roles: Any
    ) -> pd.DataFrame:
        """The covariance matrix of the estimates in `summary`, which has the same arguments."""
        estimates = self._testable("covariance").estimates
        positions = np.arange(estimates.coefficients.size).reshape(estimates.coefficients.shape)
        shown = self._table({"estimate": positions.astype(float), "position": positions})["position"]
        matrix = self._covariance(cov, GivenRows(X, y, roles)).matrix(shown.to_numpy())
        return pd.DataFrame(matrix, shown.index, shown.index)

    def influence(
        self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None, **roles: Any
    ) -> Influence:
        """Each training row's residual, leverage and Cook's distance, with diagnostic plots."""
        rows = self._rows("influence", GivenRows(X, y, roles | {"sample_weight": sample_weight}))
        dispersion = self.solution_.scale(self._covariances[0])[0]
        return self._residuals(rows).influence(
            self._fitted_name, dispersion, studentize=self._is_least_squares
        )

    def plot(self, ax: Axes | None = None, level: float = 0.95) -> Axes:
        """Each term's effect with its interval: of a level, or of one standard deviation of a number."""
        return self._plot_terms(self.summary(level=level).table, self._score_name, ax, level)

    @property
    def _family(self) -> Family:
        return Family("gaussian", "identity")

    @property
    def _title(self) -> str:
        return "Linear regression"

    @property
    def _covariances(self) -> tuple[str, ...]:
        """The kinds of model-based covariance, with the default first."""
        return ("classical",)

    def _unpenalised(self, purpose: str) -> UnpenalisedFit:
        """The fit, or an error that says why `purpose` cannot be served."""
        return cast(UnpenalisedFit, self.solution_)

    @property
    def _has_tests(self) -> bool:
        """Whether the fit is `_unpenalised`."""
        return True

    @property
    def _score_name(self) -> str:
        return self._family.score_name(self._about)

    @property
    def _assumes_precision_weights(self) -> bool:
        """Whether the model-based errors assume that the weights are inverse variances."""
        return not self._family.takes_trials

    @property
    def _fitted_name(self) -> str:
        return self._subject

    def _table(self, columns: dict[str, Any]) -> pd.DataFrame:
        """The table of coefficients, from arrays in the shape of the coefficients."""
        estimates = self.solution_.estimates
        cells = {name: estimates.in_rows(values) for name, values in columns.items()}
        return pd.DataFrame(cells, self._row_labels(estimates.row_names(self.term_names_)))

    def _row_labels(self, terms: pd.Index) -> pd.Index:
        return terms

    def _residuals(self, rows: TrainingRows) -> Residuals:
        scores = self._scores(rows.table)[:, 0]
        return Residuals.of(rows, self.solution_.estimates, self._family, scores, self._runner())

    def _gradients(self, rows: TrainingRows) -> RowGradients:
        return self._residuals(rows).by_row()

    def _rows(self, purpose: str, given: GivenRows) -> TrainingRows:
        return TrainingRows.read(self, self._unpenalised(purpose).estimates.sample_size, purpose, given)

    def _testable(self, purpose: str) -> UnpenalisedFit:
        if (fit := self._unpenalised(purpose)).estimates.is_selected:
            raise ValueError(f"{purpose} is not available after selection. {AFTER_SELECTION}")
        return fit

    def _replace_estimates(self, **changes: Any) -> None:
        self.solution_ = replace(self.solution_, estimates=replace(self.solution_.estimates, **changes))

    def _mark_selected(self, full_variance: tuple[float, float] | None = None) -> None:
        """Records that the training rows selected the columns. See `LeastSquaresFit.full_variance`."""
        self._replace_estimates(is_selected=True, robust=None)

    def _sandwich(self, rows: TrainingRows) -> Sandwich:
        fit = self.solution_
        dispersion = fit.scale(self._covariances[0])[0]
        return Sandwich(fit.estimates, self._gradients(rows), rows.response, dispersion, self.terms_.means)

    def _allow_for_dependence(self, data: TrainingData) -> None:
        """Makes robust errors the default for groups, time series, duplicated tables and sampling weights.

        Other problems with the design go into the notes.
        """
        if isinstance(data, BatchData) or not self._has_tests:
            return
        estimates, response = self.solution_.estimates, data.response
        data.notes.sentences += design_notes(data, self.terms_, has_aliases=bool(estimates.aliased.any()))
        if not (estimates.df_residual and estimates.covariance_factor.any()):
            return

        def sandwich() -> Sandwich:
            return self._sandwich(TrainingRows(data.table, self._design(data.table), response))

        checks_weights = self.weight_type == "auto" and self._assumes_precision_weights
        if response.groups is not None and np.ptp(response.groups):
            self._replace_estimates(robust=sandwich().by_group("CR2"))
        elif response.time is not None and np.ptp(response.time):
            self._replace_estimates(robust=sandwich().by_time())
        elif (copies := copies_of_whole_table(data, self._scores)) is not None:
            self._replace_estimates(robust=sandwich().by_copies(copies))
        elif checks_weights and has_uneven_weights(response):
            self._replace_estimates(robust=sandwich().by_weighted_row())

    def _covariance(self, cov: str = "auto", given: GivenRows | None = None) -> Covariance:
        one_of("auto", *self._covariances, "HC3", "CR1", "CR2").check("cov", cov)
        purpose, given = f"cov={cov!r}", given or GivenRows()
        fit = self._unpenalised(purpose)
        kept, roles = fit.estimates.robust, given_roles(given.roles)
        if cov == "auto" and "groups" in roles:
            cov = "CR2"
        elif cov == "auto" and "time" in roles and "groups" not in self.roles_:
            return self._sandwich(self._rows("time", given)).by_time()
        elif kept and (cov == "auto" or (cov == kept.kind and given.X is None)):
            return kept
        if (kind := self._covariances[0] if cov == "auto" else cov) in self._covariances:
            return fit.estimates.model_based(kind, *fit.scale(kind))
        sandwich = self._sandwich(self._rows(purpose, given))
        if kind == "HC3":
            return with_df(sandwich.by_row(), fit.scale(kind)[1])
        return sandwich.by_group(kind, is_least_squares=self._is_least_squares)

    def _inference(self, purpose: str, given: GivenRows, cov: str = "auto") -> Inference:
        fit = self._testable(purpose)
        if not fit.estimates.df_residual and np.isfinite(fit.scale(self._covariances[0])[1]):
            raise ValueError(saturated_note(fit.estimates))
        covariance, rows = (
            self._covariance(cov, given),
            None if given.X is None else self._rows(purpose, given),
        )
        is_clustered = rows and covariance.kind == "CR2" and rows.response.roles.keys() & ORDERING_ROLES
        return Inference(
            coefficients=fit.estimates.coefficients,
            covariance=covariance,
            model_based=fit.estimates.model_based("classical", 1.0, np.inf),
            aliases=fit.estimates.aliases,
            link=self._link,
            subject=self._fitted_name,
            sign=self._orientation,
            joint_df=self._sandwich(rows).joint_df if rows and is_clustered else None,
            design=rows.design if rows else None,
            deviance=self._refitted_deviance(rows) if rows else None,
            dispersion=1.0 if covariance.is_robust else fit.scale(covariance.kind)[0],
            is_least_squares=self._is_least_squares,
        )

    def _refitted_deviance(self, rows: TrainingRows) -> Callable[[_core.Table, bool], float] | None:
        """As `Inference.deviance`."""
        return None

    def _tests(
        self, covariance: Covariance, given: GivenRows, level: float, intervals: str
    ) -> tuple[dict[str, FloatArray], list[str]]:
        """The columns of the summary in the shape of the coefficients, and notes on them."""
        coefficients = self.solution_.estimates.coefficients
        return wald_columns(coefficients, covariance.errors(), covariance.df, level), list(covariance.notes)

    def _summarise(self, given: GivenRows, level: float, cov: str, intervals: str = "auto") -> Summary:
        LEVEL.check("level", level)
        fit = self._unpenalised(f"cov={cov!r}" if intervals == "auto" else f"intervals={intervals!r}")
        estimates, stats, title = fit.estimates, fit.stats(), f"{self._title} of {self._about}"
        if estimates.is_selected:
            columns, notes, trusts_model = {"estimate": estimates.coefficients}, [AFTER_SELECTION], False
        else:
            covariance = self._covariance(cov, given)
            columns, notes = self._tests(covariance, given, level, intervals)
            notes += collinearity_notes(self, estimates, covariance)
            title, trusts_model = f"{title}, with {100 * level:g}% intervals", not covariance.is_robust
            if covariance.kind == "CR2" or covariance is estimates.robust:
                columns["df"] = covariance.df
        table = self._table(columns | {"is_estimated": estimates.is_estimated})
        is_estimated = table.pop("is_estimated")
        if ratio := self._family.ratio:
            with np.errstate(over="ignore"):
                table[ratio] = np.exp(table["estimate"]).where(is_estimated)
        if not trusts_model:
            stats = {name: value for name, value in stats.items() if name not in ("f_statistic", "f_p_value")}
        return Summary(title, table, stats, self.notes_ + notes)
