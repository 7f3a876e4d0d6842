"""What each training row does to a fit: leverage, influence, and errors that trust no variance model."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.covariance import Estimates
from glassfit.messages import counted
from glassfit.models.linear.inference.rows import TrainingRows
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A row with less than this left of a leverage of 1 is fitted exactly, whatever its target.
_NEGLIGIBLE = 1e-9
_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Influence(PrintsAsSummary):
    """It prints the rows that move the fit most.

    Attributes
    ----------
    table : DataFrame
        For each training row: `fitted`, `residual` (actual − fitted), `leverage`, the `standardized`
        residual, `cooks_distance`, and for least squares the `studentized` residual, which leaves
        the row out of the variance. With weights that count copies, they describe one copy.
    """

    table: pd.DataFrame
    subject: str

    @property
    def leverage(self) -> pd.Series:
        return self.table["leverage"]

    @property
    def cooks_distance(self) -> pd.Series:
        return self.table["cooks_distance"]

    def summary(self) -> Summary:
        distances, notes = self.cooks_distance, []
        if n_strong := int((distances > 1).sum()):
            notes.append(f"Cook's distance is above 1 in {counted(n_strong, 'row')}: check those values.")
        if n_exact := int((self.leverage == 1).sum()):
            notes.append(f"Leverage is 1 in {counted(n_exact, 'row')}: each alone decides a coefficient.")
        strongest = np.argsort(-distances.fillna(np.inf).to_numpy(), kind="stable")[:_MOST_SHOWN]
        stats = {"n": len(self.table), "mean_leverage": self.leverage.mean()}
        return Summary(
            f"Rows that move the fit of {self.subject} most", self.table.iloc[strongest], stats, notes
        )

    def plot(self, ax: "Axes | None" = None, kind: str = "residuals") -> "Axes":
        """``"residuals"`` or their ``"spread"`` by fitted value, ``"qq"``, or residuals by ``"leverage"``."""
        from glassfit.models.linear.plots.residuals import plot_influence

        one_of("residuals", "spread", "qq", "leverage").check("kind", kind)
        return plot_influence(self, kind, ax)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The training rows beside a fit of one score."""

    rows: TrainingRows
    estimates: Estimates
    fitted: FloatArray
    residuals: FloatArray
    #: Of each row's target, at a weight and a dispersion of 1.
    variances: FloatArray | float
    runner: _core.Runner

    @cached_property
    def _precisions(self) -> FloatArray | float:
        return 1.0 if self.estimates.sample_size.has_frequencies else self.rows.row_weights

    @cached_property
    def _leverage(self) -> FloatArray:
        spread = self.estimates.score_variances(self.rows.design, self.runner)
        leverage = self._precisions * self.variances * spread
        return np.where(leverage > 1 - _NEGLIGIBLE, 1.0, leverage)

    @cached_property
    def _freedom(self) -> FloatArray:
        return np.where(self._leverage < 1, 1 - self._leverage, np.nan)

    def robust_errors(self) -> tuple[FloatArray, list[str]]:
        """HC3, in the shape of the coefficients, and notes on it."""
        estimates, weights, exact = self.estimates, self.rows.row_weights, self._leverage == 1
        squares = np.nan_to_num(weights * self._precisions * (self.residuals / self._freedom) ** 2)
        errors = np.sqrt(estimates.sandwich(self.rows.design, squares, self.runner))
        classical = estimates.errors(1.0)
        untested = np.isnan(classical)
        notes = ["The errors are HC3: they hold even if the variance differs from row to row."]
        if exact.any():
            from_exact = estimates.sandwich(self.rows.design, weights * self.variances * exact, self.runner)
            untested |= from_exact > _NEGLIGIBLE * classical**2
            notes.append(
                f"With a leverage of 1, {counted(int(exact.sum()), 'row')} can show no variance, so the "
                "coefficients that rest on such a row have no HC3 error."
            )
        return np.where(untested, np.nan, errors), notes

    def influence(self, subject: str, dispersion: float, *, studentize: bool = False) -> Influence:
        df = self.estimates.df_residual
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            standardized = self.residuals * np.sqrt(
                self._precisions / (self.variances * dispersion * self._freedom)
            )
            columns = {
                "fitted": self.fitted,
                "residual": self.residuals,
                "leverage": self._leverage,
                "standardized": standardized,
                "cooks_distance": standardized**2 * self._leverage / (self.estimates.rank * self._freedom),
            }
            if studentize:
                columns["studentized"] = standardized * np.sqrt(
                    (df - 1) / np.maximum(df - standardized**2, 0)
                )
        return Influence(pd.DataFrame(columns, self.rows.index), subject)
