"""What each training row does to a fit: its residual, gradient, leverage and influence."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray
from glassfit.base.covariance import Estimates, RowGradients
from glassfit.base.families import Family
from glassfit.base.inference.rows import TrainingRows
from glassfit.messages import counted
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import one_of

#: A row with less than this left of a leverage of 1 is fitted exactly, whatever its target.
_NEGLIGIBLE = 1e-9
_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Influence(PrintsAsSummary):
    """Regression diagnostics for each training row. Printing it shows the most influential rows.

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

    def plot(self, ax: Axes | None = None, kind: str = "residuals") -> Axes:
        """``"residuals"`` or their ``"spread"`` by fitted value, ``"qq"``, or residuals by ``"leverage"``."""
        from glassfit.results.plots.residuals import plot_influence

        one_of("residuals", "spread", "qq", "leverage").check("kind", kind)
        return plot_influence(self, kind, ax)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The residuals and derivatives of the training rows, for a model with one linear predictor."""

    rows: TrainingRows
    estimates: Estimates
    fitted: FloatArray
    residuals: FloatArray
    #: The sample weights, multiplied by any trials.
    weights: FloatArray | float
    #: The first two derivatives of each row's loss in its score, at a weight and a dispersion of 1.
    gradients: FloatArray
    information: FloatArray
    runner: _core.Runner

    @classmethod
    def of(
        cls,
        rows: TrainingRows,
        estimates: Estimates,
        family: Family,
        scores: FloatArray,
        runner: _core.Runner,
    ) -> Self:
        response = family.read(rows.response)
        scores = scores if response.score_offsets is None else scores + response.score_offsets
        fitted, weights = family.mean(scores), 1.0 if response.weights is None else response.weights
        derivatives = family.gradient(response.target, scores), family.information(scores)
        return cls(rows, estimates, fitted, response.target - fitted, weights, *derivatives, runner)

    def by_row(self) -> RowGradients:
        gradients, factors = -self.weights * self.gradients, np.sqrt(self.weights * self.information)
        return RowGradients(self.rows.design, gradients[:, None], factors[:, None, None], self.runner)

    def influence(self, subject: str, dispersion: float, *, studentize: bool = False) -> Influence:
        estimates, copies, df = self.estimates, self.rows.response.frequencies, self.estimates.df_residual
        precisions = self.weights if copies is None else self.weights / copies
        variances = estimates.model_based("classical", 1.0, df).score_variances(self.rows.design, self.runner)
        leverage = precisions * self.information * variances
        leverage = np.where(leverage > 1 - _NEGLIGIBLE, 1.0, leverage)
        remainder = np.where(leverage < 1, 1 - leverage, np.nan)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            standardized = np.copysign(self.gradients, self.residuals) * np.sqrt(
                precisions / (self.information * dispersion * remainder)
            )
            columns = {
                "fitted": self.fitted,
                "residual": self.residuals,
                "leverage": leverage,
                "standardized": standardized,
                "cooks_distance": standardized**2 * leverage / (estimates.rank * remainder),
            }
            if studentize:
                columns["studentized"] = standardized * np.sqrt(
                    (df - 1) / np.maximum(df - standardized**2, 0)
                )
        return Influence(pd.DataFrame(columns, self.rows.index), subject)
