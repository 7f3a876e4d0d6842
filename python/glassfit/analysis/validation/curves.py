"""Training and held-out scores as one setting, or the amount of data, changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.baselines import null_predictions
from glassfit.analysis.validation.cross_validation import plan_folds
from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.folds import Folds, Score, first_best
from glassfit.analysis.validation.tuning import with_settings
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.protocol import formula_of, require_estimator
from glassfit.data.folds import part_of_weights
from glassfit.messages import ParameterError, gathered_warnings
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import settings_text
from glassfit.rules import real, whole


@dataclass(frozen=True, eq=False, repr=False)
class Curve(PrintsAsSummary):
    """What `validation_curve` and `learning_curve` give. Higher scores are better.

    Attributes
    ----------
    values : list
        The settings, or the numbers of training rows.
    scores, train_scores : ndarray
        Values × folds: on held-out rows, and on the rows that were fitted.
    best : object
        The value with the highest score.
    null_score : float
    table : DataFrame
        By value, the mean `train_score`, the pooled `score` and its `std_error`.
    notes : list of str
        The verdict in words, and what the fits warned of.
    """

    name: str
    values: list[Any]
    #: Values × folds.
    train_scores: FloatArray
    held_out: list[Score]
    null_score: float
    scoring: str
    notes: list[str]

    @property
    def scores(self) -> FloatArray:
        return np.array([score.by_fold for score in self.held_out])

    @property
    def best(self) -> Any:
        return self.values[first_best(score.value for score in self.held_out)]

    @property
    def table(self) -> pd.DataFrame:
        columns = {
            "train_score": self.train_scores.mean(axis=1),
            "score": [score.value for score in self.held_out],
            "std_error": [score.std_error for score in self.held_out],
        }
        return pd.DataFrame(columns, pd.Index(self.values, dtype=object, name=self.name, tupleize_cols=False))

    def summary(self) -> Summary:
        return Summary(
            f"Score ({self.scoring}) by {self.name}", self.table, {"null_score": self.null_score}, self.notes
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The training and the held-out score at each value."""
        from glassfit.analysis.validation.plots import curve

        return curve(self, ax)


def _trace(
    folds: Folds,
    estimator: Any,
    name: str,
    values: list[Any],
    fit: Callable[[Any, Dataset], tuple[Any, Dataset]],
    notes: list[str],
) -> Curve:
    """`fit` gives, for a value and a fold's training rows, the model and the rows that it saw."""
    train_scores: list[float] = []

    def fit_and_score(value: Any, rows: Dataset) -> Any:
        model, seen = fit(value, rows)
        actual = seen.response.per_trial()
        asked = model if actual.score_offsets is None else None
        train_scores.append(
            folds.scoring.score(seen.outputs(model), actual.target, actual.weights, asked, seen.X, actual)
        )
        return model

    with gathered_warnings(notes), steps(f"Varying {name}", len(values) * len(folds)) as done:
        scores = [folds.run(partial(fit_and_score, value), done).score for value in values]
    by_fold = np.reshape(train_scores, (len(values), -1))
    null_score = null_predictions(folds, estimator).value
    return Curve(name, values, by_fold, scores, null_score, folds.scoring.title, notes)


def validation_curve(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    parameter: str = "",
    values: Iterable[Any] = (),
    *,
    cv: Any = 5,
    scoring: Any = None,
    random_state: Any = 0,
    **roles: Any,
) -> Curve:
    """Show where one parameter makes the model underfit, and where overfit.

    Parameters
    ----------
    estimator : estimator
    X : table
    y : a value for each row, unless a formula names it
    parameter : str
        Its name, as in `set_params`.
    values : list
        The settings to try.
    cv, scoring, random_state, **roles
        As in `cross_validate`, whose `time`, `groups`, `sample_weight` and so on are the roles.

    Returns
    -------
    Curve
    """
    tried = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if not tried:
        raise ParameterError("values", "is empty.")
    require_estimator(estimator)
    formulas = [formula_of(with_settings(estimator, {parameter: value})) for value in tried]
    options = {"random_state": random_state, "formulas": formulas, **roles}
    folds, notes = plan_folds(estimator, X, y, cv, scoring, **options)
    curve = _trace(
        folds,
        estimator,
        parameter,
        tried,
        lambda value, part: (part.fit(with_settings(estimator, {parameter: value})), part),
        notes,
    )
    best = first_best(score.value for score in curve.held_out)
    verdicts = [f"The held-out score is highest at {settings_text({parameter: curve.best})}."]
    worse = [k for k in range(len(tried)) if curve.held_out[best].is_clearly_above(curve.held_out[k])]
    fits_closer = curve.train_scores.mean(axis=1) > curve.train_scores[best].mean()
    for verb, closer in (("underfits", False), ("overfits", True)):
        if found := [str(tried[k]) for k in worse if fits_closer[k] == closer]:
            verdicts.append(f"The model {verb} at {', '.join(found)}.")
    curve.notes[:0] = verdicts
    return curve


def learning_curve(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    sizes: Iterable[float] = (0.1, 0.2, 0.35, 0.5, 0.75, 1.0),
    *,
    cv: Any = 5,
    scoring: Any = None,
    random_state: Any = 0,
    **roles: Any,
) -> Curve:
    """Show whether more data would help.

    Parameters
    ----------
    estimator : estimator
    X : table
    y : a value for each row, unless a formula names it
    sizes : list of int or float
        Numbers of training rows, or shares of the smallest fold's. With `time` they are the latest rows.
    cv, scoring, random_state, **roles
        As in `cross_validate`, whose `time`, `groups`, `sample_weight` and so on are the roles.

    Returns
    -------
    Curve
    """
    folds, notes = plan_folds(estimator, X, y, cv, scoring, random_state=random_state, **roles)
    most, counts = min(len(train) for train, _ in folds.splits), set()
    if folds.divides_counts:
        most = min(
            int(_entries(folds.data.take(train, folds.training(k))).sum())
            for k, (train, _) in enumerate(folds.splits)
        )
    for size in sizes:
        is_count = isinstance(size, int | np.integer)
        (whole(2, most) if is_count else real(0, 1, ends="(]")).check("Each of sizes", size)
        counts.add(int(size) if is_count else max(round(size * most), min(most, 4)))
    if not counts:
        raise ParameterError("sizes", "is empty.")

    def fit(count: int, part: Dataset) -> tuple[Any, Dataset]:
        seen = (
            _some_counts(part, count)
            if folds.divides_counts
            else part.take(np.sort(_order_of_use(part)[:count]))
        )
        return seen.fit(estimator), seen

    curve = _trace(folds, estimator, "training rows", sorted(counts), fit, notes)
    if len(counts) > 1:
        earlier = int(np.abs(np.array(curve.values[:-1]) - curve.values[-1] / 2).argmin())
        last, before = curve.held_out[-1], curve.held_out[earlier]
        # A significant gain counts only if it is at least 1% of the model's gain over the null model.
        rising = last.is_clearly_above(before) and (last - before).value > 0.01 * abs(
            last.value - curve.null_score
        )
        verdict = (
            "still rose clearly, so more data should help"
            if rising
            else "barely changed, so more of the same data will help little"
        )
        curve.notes.insert(
            0, f"From {curve.values[earlier]:,} to {curve.values[-1]:,} rows the held-out score {verdict}."
        )
    return curve


def _entries(rows: Dataset) -> IntArray:
    """How many rows each row of a table of counts stands for."""
    return np.ones(len(rows), np.intp) if rows.fold_maker.counts is None else rows.fold_maker.counts


def _some_counts(rows: Dataset, count: int) -> Dataset:
    entries = _entries(rows)
    shares = np.random.default_rng(rows.seed).multivariate_hypergeometric(entries, count) / entries
    taken = np.flatnonzero(shares)
    return rows.take(taken, part_of_weights(rows.response.take(taken), shares[taken]))


def _order_of_use(rows: Dataset) -> IntArray:
    """The order in which rows are added: latest first in time, or else shuffled and stratified."""
    response, units = rows.response, rows.fold_maker.units
    shuffled = np.lexsort(
        (rows.fold_maker.copies, np.random.default_rng(rows.seed).permutation(len(rows))[units])
    )
    if response.time is not None:
        return shuffled[np.argsort(-response.time[shuffled], kind="stable")]
    if response.classes is None:
        return shuffled
    by_class = pd.Series(response.target[shuffled]).groupby(response.target[shuffled])
    return shuffled[np.argsort((by_class.cumcount() / by_class.transform("size")).to_numpy(), kind="stable")]
