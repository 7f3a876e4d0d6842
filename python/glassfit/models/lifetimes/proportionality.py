"""The test that a Cox model's hazard ratios stay constant (Grambsch and Therneau 1994)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, IntArray
from glassfit.base.lifetimes import RiskTable
from glassfit.data.response import Response
from glassfit.data.schema import find_column
from glassfit.deferred import special
from glassfit.models.lifetimes.kaplan_meier import quadratic_form
from glassfit.results.summary import PrintsAsSummary, Summary

TRANSFORMS = ("km", "rank", "identity", "log")


@dataclass(frozen=True, eq=False, repr=False)
class ProportionalHazards(PrintsAsSummary):
    """A small p-value says that a hazard ratio changes with time.

    Attributes
    ----------
    table : DataFrame
        The `statistic`, `df` and `p_value` of each column, and last of all together.
    residuals : DataFrame
        For each failure, the scaled Schoenfeld residuals: what it says of each coefficient at its time.
    """

    table: pd.DataFrame
    residuals: pd.DataFrame
    #: Each failure's `time`, and its place on the `scale` of the test.
    times: pd.DataFrame
    coefficients: pd.Series
    subject: str

    def summary(self) -> Summary:
        note = "A small p-value says that the hazard ratio changes with time."
        return Summary(
            f"Test of proportional hazards in {self.subject}",
            self.table,
            {"n_failures": len(self.times)},
            [note],
        )

    def plot(self, ax: Axes | None = None, term: str | None = None) -> Axes:
        """A term's coefficient over time; by default that of the term which drifts most."""
        from glassfit.models.lifetimes.plots import plot_drift

        names, cells = self.residuals.columns.tolist(), self.residuals.to_numpy()
        spreads, scale = cells.std(axis=0), self.times["scale"].to_numpy()
        drifts = np.abs((scale - scale.mean()) @ cells) / np.where(spreads > 0, spreads, np.inf)
        return plot_drift(
            self, int(drifts.argmax()) if term is None else find_column(term, names, "term"), ax
        )


def time_scale(response: Response, transform: str) -> FloatArray:
    """For each row's time."""
    times, copies = response.target, response.frequencies
    if transform == "log":
        response.refuse((times == 0) & (response.ended > 0), "A failure's time is 0", "It has no logarithm.")
        return np.log(np.where(times > 0, times, times.max()))
    if transform == "identity":
        return times
    table = RiskTable.of(times, response.ended, copies)
    if transform == "km":
        return np.asarray(1 - np.r_[1.0, table.survival][table.places])
    return np.asarray(-(table.at_risk - (table.failures + table.censored) / 2)[table.places])


def score_tests(
    fitted_rows: Any, scale: FloatArray, terms: dict[str, IntArray], runner: _core.Runner
) -> pd.DataFrame:
    """Score tests for the interaction of each group of terms with `scale`, and a global test."""
    scale = (scale - scale.min()) / (np.ptp(scale) or 1.0)
    derivatives = _core.cox_derivatives(fitted_rows, [np.ones_like(scale), scale, scale**2], runner)
    kept = np.concatenate(list(terms.values()))
    lengths = np.sqrt(np.diag(derivatives[0][1])[kept])
    plain, mixed, squared = (
        (np.tril(lower) + np.tril(lower, -1).T)[np.ix_(kept, kept)] / np.outer(lengths, lengths)
        for _, lower in derivatives
    )
    score = np.array(derivatives[1][0])[kept] / lengths
    information = squared - mixed @ np.linalg.lstsq(plain, mixed)[0]
    places = [np.flatnonzero(np.isin(kept, own)) for own in (*terms.values(), kept)]
    statistics, df = np.array([quadratic_form(score[own], information[np.ix_(own, own)]) for own in places]).T
    columns = {
        "statistic": statistics,
        "df": df.astype(np.int64),
        "p_value": special.chdtrc(np.where(df > 0, df, np.nan), statistics),
    }
    return pd.DataFrame(columns, pd.Index([*terms, "(global)"], name="term"))
