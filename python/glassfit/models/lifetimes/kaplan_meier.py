"""Survival curves that assume no distribution, and the log-rank test."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.covariance import critical_value
from glassfit.base.inference.quantiles import QUANTILE
from glassfit.base.lifetimes import RiskTable, refuse_negative_times
from glassfit.data.containers import RawTable, pandas_index, read_table
from glassfit.data.labels import factorize_values
from glassfit.data.response import Response
from glassfit.data.roles import role_cells
from glassfit.data.sizes import ensure_cells
from glassfit.data.vectors import finite_numbers, read_vector, refuse_missing
from glassfit.deferred import special
from glassfit.messages import ParameterError
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import one_of

_ROUNDING = 1e-9


def _curve(table: RiskTable, level: float, band: str) -> pd.DataFrame:
    """With Greenwood's errors. Where the curve has reached 0 it has none."""
    survival, critical = table.survival, critical_value(level, np.inf)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        relative = np.sqrt(np.cumsum(table.failures / (table.at_risk * (table.at_risk - table.failures))))
        margins = np.outer([-critical, critical], np.where(survival > 0, relative, np.nan))
        lower, upper = {
            "log": lambda: survival * np.exp(margins),
            "log-log": lambda: survival ** np.exp(margins / np.log(survival)),
            "plain": lambda: survival * (1 + margins),
        }[band]().clip(0, 1)
        errors = survival * relative
    counts = {"n_at_risk": table.at_risk, "n_failures": table.failures, "n_censored": table.censored}
    return pd.DataFrame(
        {
            "time": table.times,
            **counts,
            "survival": survival,
            "std_error": errors,
            "lower": lower,
            "upper": upper,
        }
    )


def quadratic_form(score: FloatArray, variance: FloatArray) -> tuple[float, int]:
    """score' · variance⁻ · score, and the rank of the variance, whose cells are of order 1 at most."""
    values, vectors = np.linalg.eigh(variance)
    kept = values > _ROUNDING * 1e-3
    return float(np.sum((score @ vectors[:, kept]) ** 2 / values[kept])), int(kept.sum())


@dataclass(frozen=True, eq=False, repr=False)
class KaplanMeier(PrintsAsSummary):
    """What `kaplan_meier` gives. It prints each group's median and the log-rank test.

    Attributes
    ----------
    table : DataFrame
        For each group and `time`: `n_at_risk n_failures n_censored`, and the `survival` just after it with
        its `std_error lower upper`.
    medians : DataFrame
        Each group's `estimate lower upper`.
    log_rank : DataFrame or None
        With several groups, each one's `observed` and `expected` failures.
    statistic, p_value : float
        Of the log-rank test that all groups have the same curve; NaN for one group.
    df : int
    """

    #: By group; the only key is ``"all"`` if there are none.
    curves: dict[Any, pd.DataFrame]
    by: str | None
    subject: str
    level: float
    log_rank: pd.DataFrame | None = None
    statistic: float = np.nan
    df: int = 0

    @property
    def p_value(self) -> float:
        return float(special.chdtrc(self.df, self.statistic)) if self.df else np.nan

    @property
    def table(self) -> pd.DataFrame:
        return self._stacked(self.curves)

    @property
    def medians(self) -> pd.DataFrame:
        return self.quantile(0.5)

    def quantile(self, q: float) -> pd.DataFrame:
        """The time by which the share `q` of each group had failed, as `estimate lower upper`.

        It is NaN where the curve or its band never falls so far.
        """
        QUANTILE.check("q", q)
        rows = [
            [_crossing(curve, name, 1 - q) for name in ("survival", "lower", "upper")]
            for curve in self.curves.values()
        ]
        return pd.DataFrame(rows, self._groups, ["estimate", "lower", "upper"])

    def at(self, times: VectorLike) -> pd.DataFrame:
        """Each group's `n_at_risk` and `survival` at some times. It is NaN after a last, censored unit."""
        times, found = finite_numbers(pd.Series(np.atleast_1d(times)), "times"), {}
        for group, curve in self.curves.items():
            own, cells = curve["time"].to_numpy(), curve[["survival", "std_error", "lower", "upper"]]
            values = np.vstack([[1.0, 0.0, 1.0, 1.0], cells])[np.searchsorted(own, times, "right")]
            values[(times > own[-1]) & (values[:, 0] > 0)] = np.nan
            at_risk = np.append(curve["n_at_risk"], 0.0)[np.searchsorted(own, times)]
            found[group] = pd.DataFrame(
                {"time": times, "n_at_risk": at_risk, **dict(zip(cells, values.T, strict=True))}
            )
        return self._stacked(found)

    def summary(self) -> Summary:
        counts = [(curve["n_at_risk"].iloc[0], curve["n_failures"].sum()) for curve in self.curves.values()]
        table = pd.DataFrame(counts, self._groups, ["n", "n_failures"])
        stats: dict[str, Any] = {
            str(name): int(total) if total.is_integer() else total for name, total in table.sum().items()
        }
        if self.log_rank is not None:
            table["expected"] = self.log_rank["expected"]
            stats |= {"log_rank_statistic": self.statistic, "df": self.df, "p_value": self.p_value}
        table = table.join(self.medians.rename(columns={"estimate": "median"}))
        is_cut = table[["median", "lower", "upper"]].isna().to_numpy().any()
        notes = ["A median or a limit is blank where too few units failed to show it."] * bool(is_cut)
        return Summary(
            f"Kaplan-Meier estimate of {self.subject}, with {100 * self.level:g}% intervals",
            table,
            stats,
            notes,
        )

    def plot(self, ax: Axes | None = None, *, at_risk: bool = True) -> Axes:
        """The curves with their bands and censored units, above the numbers at risk."""
        from glassfit.models.lifetimes.plots import plot_kaplan_meier

        return plot_kaplan_meier(self, at_risk, ax)

    @property
    def _groups(self) -> pd.Index:
        groups: pd.Index = pd.Index(list(self.curves), name=self.by, tupleize_cols=False)
        return groups

    def _stacked(self, frames: dict[Any, pd.DataFrame]) -> pd.DataFrame:
        table = pd.concat(frames.values(), ignore_index=True)
        if self.by is not None:
            name = "group" if self.by in table else self.by
            table.insert(0, name, self._groups.repeat([len(frame) for frame in frames.values()]))
        return table


def _crossing(curve: pd.DataFrame, name: str, height: float) -> float:
    """As in R, a stretch at exactly that height gives its middle."""
    times, values = curve["time"].to_numpy(), curve[name].to_numpy()
    reaching, below = (times[values <= height + side * _ROUNDING] for side in (1, -1))
    return float((reaching[0] + np.append(below, times[-1])[0]) / 2) if len(reaching) else np.nan


def kaplan_meier(
    y: VectorLike,
    event: VectorLike = None,
    by: VectorLike = None,
    *,
    data: TableLike = None,
    sample_weight: VectorLike = None,
    weight_type: str = "auto",
    level: float = 0.95,
    band: str = "log",
) -> KaplanMeier:
    """The share of units that last beyond each time, as R's `survfit`, and `survdiff`'s test between groups.

    Parameters
    ----------
    y : a time for each unit
        That of its failure, or at which it was last seen running.
    event : optional
        True where the unit failed, and False where it was censored. By default all failed.
    by : optional
        Each unit's group, which gets a curve of its own.
    data : table, optional
        With it, the other arguments may name its columns.
    sample_weight : optional
        How much each row counts beside the others of its group.
    weight_type : {"auto", "precision", "frequency"}, default "auto"
        With ``"frequency"``, a weight is the number of units that its row stands for. Otherwise each group
        counts as its effective number of units, by Kish's formula, whatever the scale of the weights.
    level : float, default 0.95
    band : {"log", "log-log", "plain"}, default "log"
        The scale on which the pointwise intervals are symmetric.

    Returns
    -------
    KaplanMeier
    """
    one_of("log", "log-log", "plain").check("band", band)
    one_of("auto", "precision", "frequency").check("weight_type", weight_type)
    for name, given in {"y": y, "event": event, "by": by, "sample_weight": sample_weight}.items():
        if isinstance(given, str) and data is None:
            raise ParameterError(name, f"names the column {given!r}, so pass its table as data.")
    raw = RawTable([], len(read_vector(y, "y")), index=pandas_index(y)) if data is None else read_table(data)
    if not raw.n_rows:
        raise ValueError("y is empty: a curve needs at least one unit.")
    y = role_cells(raw, "y", y).rename(y) if isinstance(y, str) else y
    response, kept = Response.read_counted(
        raw, y, has_classes=False, weight_type=weight_type, event=event, sample_weight=sample_weight
    )
    refuse_negative_times(response)
    times, ended = response.target, response.ended
    if by is None:
        weights = _in_units(response, [np.arange(len(times))]).row_weights
        return KaplanMeier(
            {"all": _curve(RiskTable.of(times, ended, weights), level, band)}, None, response.name, level
        )
    cells = role_cells(raw, "by", by)
    title, cells = by if isinstance(by, str) else cells.name, cells if kept is None else cells.iloc[kept]
    rows = _rows_by_group(cells)
    response = _in_units(response, rows.values())
    weights = response.row_weights
    curves = {
        group: _curve(RiskTable.of(times[own], ended[own], weights[own]), level, band)
        for group, own in rows.items()
    }
    name = title if isinstance(title, str) else "group"
    return KaplanMeier(
        curves, name, response.name, level, *(_log_rank(response, rows, name) if len(rows) > 1 else ())
    )


def _in_units(response: Response, groups: Iterable[IntArray]) -> Response:
    """With weights that add up to each group's effective number of units."""
    if response.weights is None or response.has_frequency_weights:
        return response
    weights = np.empty_like(response.weights)
    for rows in groups:
        own = response.weights[rows] / response.weights[rows].max()
        weights[rows] = own * own.sum() / (own @ own)
    return replace(response, weights=weights)


def _rows_by_group(cells: pd.Series) -> dict[Any, IntArray]:
    """The rows of each group, in the order of the categories or else sorted."""
    codes, labels = factorize_values(cells, "by")
    refuse_missing(codes < 0, cells, "by")
    rows = np.split(
        np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=len(labels)))[:-1]
    )
    firsts = cells.iloc[[own[0] for own in rows if len(own)]].reset_index(drop=True)
    rows = [own for own in rows if len(own)]
    order = (firsts.astype(str) if firsts.dtype == object else firsts).sort_values().index
    return {firsts.iloc[[k]].tolist()[0]: rows[k] for k in order}


def _log_rank(response: Response, rows: dict[Any, IntArray], name: str) -> tuple[pd.DataFrame, float, int]:
    pooled, weights = RiskTable.of(response.target, response.ended, response.weights), response.row_weights
    has_failures = pooled.failures > 0
    ensure_cells((len(rows), max(len(rows), int(has_failures.sum()))), "The log-rank test", bytes_each=24)
    failures, at_risk = pooled.failures[has_failures], pooled.at_risk[has_failures]
    leaving = (np.bincount(pooled.places[own], weights[own], len(has_failures)) for own in rows.values())
    shares = np.array([np.cumsum(each[::-1])[::-1][has_failures] / at_risk for each in leaving])
    observed, expected = (
        np.array([weights[own] @ response.ended[own] for own in rows.values()]),
        shares @ failures,
    )
    spreads = failures * np.divide(
        at_risk - failures, at_risk - 1, out=np.ones_like(at_risk), where=at_risk > 1
    )
    variance, unit = np.diag(shares @ spreads) - (shares * spreads) @ shares.T, failures.sum() or 1.0
    table = pd.DataFrame(
        {"observed": observed, "expected": expected}, pd.Index(list(rows), name=name, tupleize_cols=False)
    )
    return table, *quadratic_form((observed - expected) / np.sqrt(unit), variance / unit)
