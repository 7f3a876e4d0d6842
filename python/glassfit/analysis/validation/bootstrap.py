"""How much an estimate would change with another sample."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.quantities import Quantities, quantities_of
from glassfit.analysis.validation.resampling import Draws, draws_for, time_blocks, without_identifiers
from glassfit.arrays import Axes, IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, as_seed
from glassfit.base.protocol import last_step
from glassfit.data.containers import indexable, pandas_index, read_table, take_rows
from glassfit.data.formula.derivation import Derivation
from glassfit.data.formula.learning import bases_of
from glassfit.data.roles import ORDERING_ROLES, given_roles, read_role, role_cells
from glassfit.data.sizes import ensure_cells
from glassfit.data.vectors import read_vector
from glassfit.messages import counted, gathered_warnings
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import real, whole

#: Intervals from the resamples that could be fitted would mislead if more than this share failed.
_MOST_FAILURES = 0.2

#: Computes the quantities from the number of times that each row is drawn.
_Measure = Callable[[IntArray], Quantities]


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(PrintsAsSummary):
    """What `bootstrap` gives: intervals for coefficients, importances or any statistic.

    Attributes
    ----------
    table : DataFrame
        `estimate std_error lower upper`; for a model also `selected`, the share of resamples in
        which the term is used.
    samples : DataFrame
        Resamples × quantities; NaN where a resample could not estimate one, as for a label that it lacks.
    splits : DataFrame or None
        For a single tree: how often each column makes the first split, and between which thresholds.
    level : float
    is_interval : bool
        Whether `lower` and `upper` are a confidence interval. For importances, and for coefficients that were
        shrunk or selected, they only span that share of the resamples.
    notes : list of str
        What the fits warned of, and how many failed.
    """

    table: pd.DataFrame
    samples: pd.DataFrame
    splits: pd.DataFrame | None
    quantity: str
    level: float
    is_interval: bool
    notes: list[str]
    _steps: dict[str, float]

    @property
    def span(self) -> str:
        share = f"{100 * self.level:g}%"
        return f"{share} intervals" if self.is_interval else f"the range of {share} of the resamples"

    def summary(self) -> Summary:
        details: dict[str, pd.DataFrame | str] = (
            {} if self.splits is None else {"The first split": self.splits}
        )
        title = f"Bootstrap of the {self.quantity}, with {self.span}"
        return Summary(title, self.table, {"resamples": len(self.samples)}, self.notes, details)

    def plot(self, ax: Axes | None = None) -> Axes:
        """A histogram of one quantity, or the intervals of several."""
        from glassfit.analysis.validation.plots import resamples

        return resamples(self, self._steps, ax)


def bootstrap(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    *,
    n_resamples: int = 1000,
    level: float = 0.95,
    random_state: Any = 0,
    **roles: Any,
) -> Bootstrap:
    """Repeat a fit, or a statistic, on rows drawn with replacement.

    Intervals are percentile intervals, widened for small samples as Student's t widens the normal.

    Parameters
    ----------
    estimator : estimator or function
        A function gets ``(X)``, or ``(X, y)``, and gives a number, an array, a series or a dict.
    X : table, or for a function also a single column
    y : a value for each row, optional for a function
    n_resamples : int, default 1000
    level : float, default 0.95
    random_state : int, default 0
    **roles
        As in `cross_validate`. The rows of one of the `groups` are drawn together, and without groups
        those of a run of periods in `time`. Frequencies are drawn one by one. A mixed model's
        outermost groups are drawn whole.

    Returns
    -------
    Bootstrap
    """
    whole(2).check("n_resamples", n_resamples)
    real(0, 1, ends="()").check("level", level)
    if callable(estimator) and not hasattr(estimator, "fit"):
        for role in given_roles(roles).keys() - {"groups", "time"}:
            raise ValueError(f"{role} is for estimators. A function can read it from X.")
        (draws, original, measure), is_unbiased = _of_statistic(estimator, X, y, given_roles(roles)), True
    else:
        data = Dataset.for_estimator(estimator, X, y, random_state=random_state, **roles)
        draws = draws_for(data, fitted := data.fit(estimator))
        original = quantities_of(fitted)
        measure = partial(
            _refit,
            estimator,
            without_identifiers(data, fitted),
            draws,
            getattr(last_step(fitted), "_derivation", None),
        )
        is_unbiased = original.quantity == "coefficients" and _is_plain_fit(last_step(fitted))
    ensure_cells((n_resamples, len(original.values)), "Keeping every resample", bytes_each=16)
    found, failures = [], []
    notes: list[str] = []
    with gathered_warnings(notes, repeat=False), steps("Resampling", n_resamples) as done:
        for counts in draws.resamples(n_resamples, as_seed(random_state)):
            done()
            try:
                found.append(measure(counts))
            except ValueError as error:
                failures.append(str(error))
                if len(failures) > _MOST_FAILURES * n_resamples:
                    raise ValueError(f"Too many resamples failed. The last: {error}") from error
    notes = [f"In some resamples: {note}" for note in notes]
    if failures:
        notes.append(f"{counted(len(failures), 'resample')} failed and had to be left out: {failures[0]}")
    samples = pd.DataFrame([each.comparable_with(original) for each in found], columns=original.values.index)
    tail, middle, spare = (1 - level) / 2, samples.median(), draws.size - 1
    ratio = np.sqrt(draws.size / spare) * special.stdtrit(spare, tail) / special.ndtri(tail)
    lower, upper = (
        middle + (ratio if is_unbiased else 1) * (samples.quantile(q) - middle) for q in (tail, 1 - tail)
    )
    table = pd.DataFrame(
        {"estimate": original.values, "std_error": samples.std(), "lower": lower, "upper": upper}
    )
    if original.quantity != "statistic":
        table["selected"] = (samples.fillna(0) != 0).sum() / samples.count()
    return Bootstrap(
        table,
        samples,
        _first_splits(found, tail),
        original.quantity,
        level,
        is_unbiased,
        notes,
        original.steps,
    )


def _refit(
    estimator: Any, data: Dataset, draws: Draws, derivation: Derivation | None, counts: IntArray
) -> Quantities:
    with bases_of(derivation):
        return quantities_of(draws.take(data, counts).fit(estimator))


def _is_plain_fit(model: Any) -> bool:
    """Whether its coefficients are neither shrunk nor selected, so that resamples centre on the truth."""
    if isinstance(model, Estimator):
        return "p_value" in model.summary().table
    is_penalised = np.any(getattr(model, "alpha_", getattr(model, "alpha", 0)))
    return not is_penalised and np.all(np.isinf(getattr(model, "C_", getattr(model, "C", np.inf)))).item()


def _of_statistic(
    statistic: Any, X: Any, y: VectorLike, roles: dict[str, Any]
) -> tuple[Draws, Quantities, _Measure]:
    if not isinstance(X, pd.Series):
        X = np.asarray(X) if len(np.shape(X)) == 1 else indexable(X)
    n_rows, one_label = X.shape[0], pd.Index(["statistic"])
    arguments = [X]
    if y is not None:
        series = read_vector(y, "y", n_rows, pandas_index(X))
        arguments.append(series if isinstance(y, pd.Series) else series.to_numpy())

    def measure(counts: IntArray) -> Quantities:
        rows = np.repeat(np.arange(n_rows), counts)
        value = statistic(*(take_rows(argument, rows) for argument in arguments))
        return Quantities(
            pd.Series(value, one_label if np.isscalar(value) else None, dtype=np.float64), "statistic"
        )

    units = np.arange(n_rows)
    if role := next((role for role in ORDERING_ROLES if role in roles), None):
        codes = read_role(role_cells(read_table(pd.DataFrame(X)), role, roles[role]), role, roles[role])
        units = codes if role == "groups" else time_blocks(codes)
    draws = Draws(units)
    return draws, measure(draws.entries()), measure


def _first_splits(found: list[Quantities], tail: float) -> pd.DataFrame | None:
    splits = [each.first_split for each in found if each.first_split]
    if not splits:
        return None
    rows = {}
    for column, count in Counter(column for column, _ in splits).most_common():
        thresholds = pd.Series([threshold for name, threshold in splits if name == column]).dropna()
        limits = thresholds.quantile([tail, 1 - tail]).tolist() if len(thresholds) else [None, None]
        rows[column] = [count / len(splits), *limits]
    return pd.DataFrame.from_dict(rows, orient="index", columns=["share", "lower", "upper"])
