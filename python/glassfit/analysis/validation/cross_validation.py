"""One estimator's score on unseen rows, beside what knowing nothing would score."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.folds import FoldResults, Folds, clearly_above, standard_error
from glassfit.analysis.validation.scoring import Scoring
from glassfit.analysis.validation.series import find_series
from glassfit.arrays import FloatArray, IntArray, TableLike, VectorLike
from glassfit.data.vectors import subject_of
from glassfit.messages import gathered_warnings
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NULL, LAST_PERIOD = "null model", "same as last period"


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(PrintsAsSummary):
    """What `cross_validate` gives. Higher scores are better.

    Attributes
    ----------
    scores : ndarray
        One for each split.
    mean, std_error : float
        Of `scores`.
    predictions : ndarray
        For each row in its given order, from a fit that did not see it; NaN if it was never tested.
        For two classes the probability of `pos_label`, and for more a column for each class.
    splits : list of (train, test)
        Row positions.
    null_scores : ndarray
        Those of the null model, on the same splits.
    baselines : dict of ndarray
        The scores of the null model and, in time, of "same as last period".
    table : DataFrame
        The `score` and `std_error` of the model and of each baseline.
    notes : list of str
        What the fits warned of.
    """

    scores: FloatArray
    #: As `predictions`, but with a column for each class however many there are.
    outputs: FloatArray
    positive: int | None
    subject: str
    splits: list[tuple[IntArray, IntArray]]
    baselines: dict[str, FloatArray]
    name: str
    scoring: str
    method: str
    #: Whether each fold tested only later times than it trained on.
    is_forward: bool
    notes: list[str]

    @property
    def predictions(self) -> FloatArray:
        return self.outputs if self.positive is None else self.outputs[:, self.positive]

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std_error(self) -> float:
        return standard_error(self.scores)

    @property
    def null_scores(self) -> FloatArray:
        return self.baselines[NULL]

    @property
    def table(self) -> pd.DataFrame:
        rows = {self.name: self.scores, **self.baselines}
        return pd.DataFrame(
            [(s.mean(), standard_error(s)) for s in rows.values()], list(rows), ["score", "std_error"]
        )

    @property
    def shortfalls(self) -> list[str]:
        return [
            "The model is not clearly better than "
            f"{'using no columns at all' if name == NULL else 'repeating the last period'}."
            for name, scores in self.baselines.items()
            if not clearly_above(self.scores, scores)
        ]

    def summary(self) -> Summary:
        title = f"Predictions of {self.subject}, by {self.scoring} on unseen rows ({self.method})"
        return Summary(title, self.table, {"n": len(self.predictions)}, self.shortfalls + self.notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each fold's score, beside those of the baselines."""
        from glassfit.analysis.validation.plots import fold_scores

        return fold_scores({self.name: self.scores, **self.baselines}, self.scoring, ax)


def cross_validate(
    estimator: Any,
    X: TableLike,
    y: VectorLike,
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
    y : a value for each row
    cv : int, float, "loo", splitter or list of splits, default 5
        A number of folds (shuffled, and stratified for classes), a share of the rows to hold out,
        or leave-one-out.
    scoring : str or callable, optional
        A scikit-learn scorer; by default R², or negative log loss.
    time : column name or values, optional
        Each fold trains only on earlier times than it tests. The column is not a predictor.
    groups : column name or values, optional
        No group is in both the training and the test rows. The column is not a predictor.
    by : column name or values, optional
        With `time`, tells the series apart for "same as last period". It stays a predictor.
        By default `groups`, or else the columns that tell each period's rows apart.
    sample_weight : values, optional
        For the fits and the scores. A row of weight 0 is in no fold.
    exposure : column name or values, optional
        For a model of rates, such as `PoissonRegression`. It is given to each fit, and multiplies
        each prediction. The column is not a predictor.
    random_state : int, default 0
        The seed of the folds.

    Returns
    -------
    CrossValidation
    """
    roles |= {"time": time, "groups": groups}
    data = Dataset.for_estimator(estimator, X, y, by=by, random_state=random_state, **roles)
    folds = Folds(data, cv, Scoring.choose(scoring, estimator, data.response.classes))
    name = type(estimator).__name__
    notes: list[str] = []
    with gathered_warnings(notes), steps(f"Validating {name}", len(folds)) as done:
        results = folds.run(partial(Dataset.fit, estimator=estimator), done)
    return summarise(folds, results, name, notes, baselines(folds))


def summarise(
    folds: Folds, results: FoldResults, name: str, notes: list[str], references: dict[str, FloatArray]
) -> CrossValidation:
    if folds.variance is not None:
        notes = [*notes, "Each fold's R² is against the variance of all the tested rows, not only its own."]
    return CrossValidation(
        scores=results.scores,
        outputs=results.in_row_order(folds.splits, len(folds.data)),
        positive=folds.scoring.positive,
        subject=subject_of(folds.data.response.name, folds.data.response.classes, folds.scoring.positive),
        splits=[(train.astype(np.intp), test.astype(np.intp)) for train, test in folds.splits],
        baselines=references,
        name=name,
        scoring=folds.scoring.title,
        method=folds.method,
        is_forward=folds.data.response.time is not None,
        notes=notes,
    )


def baselines(folds: Folds) -> dict[str, FloatArray]:
    data, constant = folds.data, folds.of_constant()
    if data.response.time is None or data.response.classes is not None:
        return {NULL: constant.scores}
    weights, exposure = (
        1.0 if values is None else values for values in (data.response.weights, data.response.exposure)
    )
    rows = pd.DataFrame(
        {"period": data.response.time, "y": weights * data.response.target, "size": weights * exposure}
    )
    rows["series"] = find_series(data.X, data.response.time) if data.series is None else data.series
    totals = rows.groupby(["series", "period"]).sum()
    previous = (totals["y"] / totals["size"]).groupby("series").shift()
    last = exposure * previous.reindex(pd.MultiIndex.from_frame(rows[["series", "period"]])).to_numpy()
    outputs = [
        np.where(np.isnan(last[test]), mean, last[test])
        for (_, test), mean in zip(folds.splits, constant.outputs, strict=True)
    ]
    return {NULL: constant.scores, LAST_PERIOD: folds.of_outputs(outputs).scores}
