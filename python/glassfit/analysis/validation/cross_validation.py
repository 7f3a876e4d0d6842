"""Cross-validation of one estimator, with baselines to compare it with."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.baselines import LAST_PERIOD, LAST_SEASON, NULL, baselines
from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.dates import with_dates_as_time
from glassfit.analysis.validation.folds import Folds, Predictions, Score
from glassfit.analysis.validation.lifetimes import LIFETIME_SCORES, lifetime_score
from glassfit.analysis.validation.scoring import Scoring
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.data.notes import Notes
from glassfit.data.vectors import subject_of
from glassfit.messages import gathered_warnings
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary

BASELINE_WORDING = {
    NULL: "using no columns at all",
    LAST_PERIOD: "repeating the last period",
    LAST_SEASON: "repeating the last season",
}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(PrintsAsSummary):
    """What `cross_validate` gives. Higher scores are better.

    Attributes
    ----------
    mean, std_error : float
        The score of the pooled predictions, and its standard error by the jackknife.
    scores : ndarray
        One for each split; NaN if it has too few rows or classes for a score of its own.
    predictions : ndarray
        For each row in its given order, from a fit that did not see it; NaN if it was never tested.
        For two classes the probability of `pos_label`, and for more a column for each class.
    splits : list of (train, test)
        Row positions.
    null_scores : ndarray
        Those of the null model, on the same splits.
    baselines : dict of ndarray
        The scores of the null model and, in time, of "same as last period" and "same as last season".
    table : DataFrame
        The `score` and `std_error` of the model and of each baseline.
    notes : list of str
        The fits' warnings, and the reason if the folds ran forward along a column of dates.
    lifetime_scores : dict
        For a model of lifetimes, its mean `log_likelihood` and its `concordance`.
    """

    score: Score
    #: As `predictions`, but with a column for each class however many there are.
    outputs: FloatArray
    positive: int | None
    subject: str
    splits: list[tuple[IntArray, IntArray]]
    references: dict[str, Score]
    n: int
    name: str
    scoring: str
    method: str
    #: Whether each fold tested only later times than it trained on.
    is_forward: bool
    notes: list[str]
    lifetime_scores: dict[str, float]
    #: For lifetimes, the `lifetime_answers` of each row in its given order.
    lives: dict[str, FloatArray]

    @property
    def predictions(self) -> FloatArray:
        return self.outputs if self.positive is None else self.outputs[:, self.positive]

    @property
    def mean(self) -> float:
        return self.score.value

    @property
    def std_error(self) -> float:
        return self.score.std_error

    @property
    def scores(self) -> FloatArray:
        return self.score.by_fold

    @property
    def baselines(self) -> dict[str, FloatArray]:
        return {name: score.by_fold for name, score in self.references.items()}

    @property
    def null_scores(self) -> FloatArray:
        return self.references[NULL].by_fold

    @property
    def table(self) -> pd.DataFrame:
        rows = {self.name: self.score, **self.references}
        return pd.DataFrame(
            [(s.value, s.std_error) for s in rows.values()], list(rows), ["score", "std_error"]
        )

    @property
    def shortfalls(self) -> list[str]:
        return [
            f"The model is not clearly better than {BASELINE_WORDING[name]}."
            for name, score in self.references.items()
            if not self.score.is_clearly_above(score)
        ]

    def summary(self) -> Summary:
        title = f"Predictions of {self.subject}, by {self.scoring} on unseen rows ({self.method})"
        return Summary(title, self.table, {"n": self.n} | self.lifetime_scores, self.shortfalls + self.notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each fold's score, beside those of the baselines."""
        from glassfit.analysis.validation.plots import fold_scores

        return fold_scores({self.name: self.score, **self.references}, self.scoring, ax)


def cross_validate(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    cv: Any = 5,
    scoring: Any = None,
    time: Any = None,
    groups: Any = None,
    *,
    by: Any = None,
    random_state: Any = 0,
    **roles: Any,
) -> CrossValidation:
    """Score any scikit-learn style estimator on rows that it was not fitted to.

    Parameters
    ----------
    estimator : estimator
        It is copied for each fit, and not changed.
    X : table
    y : a value for each row, unless a formula names it
    cv : int, float, "loo", splitter or list of splits, default 5
        A number of folds (shuffled, and stratified for classes), a share of the rows to hold out,
        or leave-one-out.
    scoring : str or callable, optional
        A scikit-learn scorer; by default R², or negative log loss. Lifetimes have ``"log_likelihood"``, which
        is their default, and ``"concordance"``.
    time : column name, values or False, optional
        Each fold trains only on earlier times than it tests. The column is not a predictor. By default a
        column of dates serves if the model does clearly worse forward along it; False always shuffles.
    groups : column name or values, optional
        No group is in both the training and the test rows. The column is not a predictor.
    by : column name or values, optional
        With `time`, tells the series apart for the baselines. It stays a predictor.
        By default `groups`, or else the columns that tell each period's rows apart.
    random_state : int, default 0
        The seed of the folds.
    **roles
        `sample_weight`, `exposure`, `offset`, `trials`, `event` and `upper`, each a column name or values,
        for the fits and the scores; and `weight_type`, by default the estimator's. A fitted estimator brings
        the roles that it was given by name.

    Returns
    -------
    CrossValidation
    """
    roles |= {"time": time, "groups": groups}
    folds, notes = plan_folds(estimator, X, y, cv, scoring, by=by, random_state=random_state, **roles)
    name = type(estimator).__name__
    with gathered_warnings(notes), steps(f"Validating {name}", len(folds)) as done:
        predictions = folds.run(partial(Dataset.fit, estimator=estimator), done)
    return summarise(predictions, name, notes, baselines(folds, estimator))


def plan_folds(
    estimator: Any, X: TableLike, y: VectorLike, cv: Any, scoring: Any, **options: Any
) -> tuple[Folds, list[str]]:
    """The folds for one estimator, and the notes on them."""
    data, notes = Dataset.for_estimator(estimator, X, y, **options), Notes()
    chosen = Scoring.choose(scoring, estimator, data.response.classes)
    return Folds(with_dates_as_time(data, estimator, cv, notes), cv, chosen), notes.sentences


def summarise(
    predictions: Predictions, name: str, notes: list[str], references: dict[str, Score]
) -> CrossValidation:
    folds, response = predictions.folds, predictions.folds.data.response
    pooled = predictions.pooled if folds.scoring.is_of_lifetimes else {}
    return CrossValidation(
        score=predictions.score,
        outputs=predictions.in_row_order(),
        positive=folds.scoring.positive,
        subject=subject_of(response.name, response.classes, folds.scoring.positive),
        splits=[(train.astype(np.intp), test.astype(np.intp)) for train, test in folds.splits],
        references=references,
        n=response.n_observations,
        name=name,
        scoring=folds.scoring.title,
        method=folds.method,
        is_forward=response.time is not None,
        notes=notes,
        lifetime_scores={
            name: lifetime_score(name, pooled, folds.tested.weights) for name in LIFETIME_SCORES if pooled
        },
        lives={answer: predictions.in_row_order(answer) for answer in pooled},
    )
