"""A plan, and its measures."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.planning.basis import Basis
from glassfit.analysis.planning.factors import as_frame, as_table
from glassfit.analysis.planning.region import Region
from glassfit.analysis.planning.strata import BLOCK, WHOLE_PLOT, Strata
from glassfit.arrays import Axes, FloatArray, TableLike
from glassfit.messages import counted, quoted
from glassfit.results.summary import PrintsAsSummary, Summary


@dataclass(frozen=True, eq=False, repr=False)
class Plan(PrintsAsSummary):
    """What `plan_runs` gives. Variances are in units of that of one run's noise.

    Attributes
    ----------
    table : DataFrame
        The runs to make, in the order to make them, with any `block` and `whole_plot`.
    all_runs : DataFrame
        The runs already made, and then those of `table`. The measures are of these.
    formula, criterion : str
    variance_ratio : float
    """

    table: pd.DataFrame
    all_runs: pd.DataFrame
    formula: str
    criterion: str
    variance_ratio: float
    _basis: Basis
    _region: Region

    @property
    def efficiency(self) -> float:
        """The D-efficiency, det(X'X / runs)^(1 / terms) in coded units. An orthogonal plan has 1."""
        log_variance = np.linalg.slogdet(self._covariance)[1] / len(self._covariance)
        return round(float(np.exp(-log_variance)) / len(self.all_runs), 12)

    @property
    def average_variance(self) -> float:
        """The variance of the predicted mean, averaged over the region. An I-optimal plan has the least."""
        return float(np.sum(self._covariance * self._region.moments(self._basis)))

    def prediction_variance(self, X: TableLike) -> FloatArray:
        """The variance of the predicted mean at each row's settings."""
        matrix = self._basis.matrix(as_table(self._basis.factors.values(), as_frame(X), "X"))
        return np.asarray(np.sum(matrix @ self._covariance * matrix, axis=1))

    def summary(self) -> Summary:
        """The runs, with the plan's measures and notes."""
        stats = {"runs": len(self.table), "terms": self._basis.n_columns}
        measures = {"efficiency": self.efficiency, "average_variance": self.average_variance}
        title = f"{self.criterion}-optimal plan for {self.formula if self.formula != '.' else 'main effects'}"
        return Summary(title, self.table, stats | measures, self._notes())

    def plot(
        self, ax: Axes | None = None, *, over: str | tuple[str, str] | None = None, at: Any = None
    ) -> Axes:
        """The prediction variance against the fraction of the region that has less.

        Parameters
        ----------
        ax : Axes, optional
        over : name or pair of names, optional
            Draws it along one factor, or as a map over two, with the runs.
        at : dict by factor, optional
            Where the other factors are held: by default in the middle, or at their first label.
        """
        from glassfit.analysis.planning import plots

        return plots.variance_fractions(self, ax) if over is None else plots.variance_over(self, over, at, ax)

    @cached_property
    def _strata(self) -> Strata:
        return Strata.of(self.all_runs, self._region.factors, self.variance_ratio)

    @cached_property
    def _covariance(self) -> FloatArray:
        return self._strata.covariance(self._basis.matrix(self.all_runs))

    def _notes(self) -> list[str]:
        notes, strata = ["Make the runs in this order, which is random."], self._strata
        _, between, within = strata.degrees_of_freedom(self._basis.matrix(self.all_runs))
        if n_made := len(self.all_runs) - len(self.table):
            notes.append(f"The measures include {counted(n_made, 'run')} already made.")
        if strata.blocks.size:
            notes.append(f"Add {BLOCK} to the formula of the fit.")
        if strata.plots.size:
            notes.append(
                "Set the hard-to-change factors afresh for each whole plot, and fit a mixed model with the "
                f"term (1 | {WHOLE_PLOT})."
            )
        if within < 1:
            notes.append("No run is left over to estimate the noise, so no term can be tested.")
        elif strata.plots.size and between < 1:
            notes.append("No whole plot is left over, so the hard-to-change factors cannot be tested.")
        if unused := [name for name in self._region.factors if name not in self._basis.factors]:
            notes.append(f"The formula leaves out {quoted(unused)}, whose settings are random.")
        return notes
