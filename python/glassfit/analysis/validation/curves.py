"""Training and held-out scores as one setting, or the amount of data, changes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.analysis.validation.folds import FoldResults, Folds, clearly_above, standard_error
from glassfit.analysis.validation.scoring import Scoring
from glassfit.analysis.validation.tuning import describe, with_settings
from glassfit.arrays import FloatArray, IntArray, TableLike, VectorLike
from glassfit.messages import gathered_warnings
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.rules import real, whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
        The value with the highest mean of `scores`.
    null_score : float
    table : DataFrame
        By value, the mean `train_score`, the mean `score` and its `std_error`.
    notes : list of str
        The verdict in words, and what the fits warned of.
    """

    name: str
    values: list[Any]
    #: Values × folds.
    train_scores: FloatArray
    scores: FloatArray
    null_score: float
    scoring: str
    notes: list[str]

    @property
    def best(self) -> Any:
        return self.values[int(self.scores.mean(axis=1).argmax())]

    @property
    def table(self) -> pd.DataFrame:
        columns = {
            "train_score": self.train_scores.mean(axis=1),
            "score": self.scores.mean(axis=1),
            "std_error": [standard_error(scores) for scores in self.scores],
        }
        return pd.DataFrame(columns, pd.Index(self.values, dtype=object, name=self.name, tupleize_cols=False))

    def summary(self) -> Summary:
        return Summary(
            f"Score ({self.scoring}) by {self.name}", self.table, {"null_score": self.null_score}, self.notes
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The training and the held-out score at each value."""
        from glassfit.analysis.validation.plots import curve

        return curve(self, ax)


def _trace(
    folds: Folds, name: str, values: list[Any], fit: Callable[[Any, Dataset], tuple[Any, Dataset]]
) -> Curve:
    """`fit` gives, for a value and a fold's training rows, the model and the rows that it saw."""
    notes: list[str] = []
    train_scores: list[float] = []

    def at(value: Any, done: Callable[[], None]) -> FoldResults:
        def fit_and_score(rows: Dataset) -> Any:
            model, seen = fit(value, rows)
            train_scores.append(folds.test(model, seen)[0])
            return model

        return folds.run(fit_and_score, done)

    with gathered_warnings(notes), steps(f"Varying {name}", len(values) * len(folds)) as done:
        scores = np.array([at(value, done).scores for value in values])
    null_score = folds.of_constant().mean
    return Curve(
        name, values, np.reshape(train_scores, scores.shape), scores, null_score, folds.scoring.title, notes
    )


def validation_curve(
    estimator: Any,
    X: TableLike,
    y: VectorLike,
    parameter: str,
    values: Iterable[Any],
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
    y : a value for each row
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
    data = Dataset.for_estimator(estimator, X, y, random_state=random_state, **roles)
    folds = Folds(data, cv, Scoring.choose(scoring, estimator, data.response.classes))
    tried = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if not tried:
        raise ValueError("values is empty.")
    with_settings(estimator, {parameter: tried[0]})
    curve = _trace(
        folds,
        parameter,
        tried,
        lambda value, part: (part.fit(with_settings(estimator, {parameter: value})), part),
    )
    best = int(curve.scores.mean(axis=1).argmax())
    verdicts = [f"The held-out score is highest at {describe({parameter: curve.best})}."]
    worse = [k for k in range(len(tried)) if clearly_above(curve.scores[best], curve.scores[k])]
    fits_closer = curve.train_scores.mean(axis=1) > curve.train_scores[best].mean()
    for verb, closer in (("underfits", False), ("overfits", True)):
        if found := [str(tried[k]) for k in worse if fits_closer[k] == closer]:
            verdicts.append(f"The model {verb} at {', '.join(found)}.")
    curve.notes[:0] = verdicts
    return curve


def learning_curve(
    estimator: Any,
    X: TableLike,
    y: VectorLike,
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
    y : a value for each row
    sizes : list of int or float
        Numbers of training rows, or shares of the smallest fold's. With `time` they are the latest rows.
    cv, scoring, random_state, **roles
        As in `cross_validate`, whose `time`, `groups`, `sample_weight` and so on are the roles.

    Returns
    -------
    Curve
    """
    data = Dataset.for_estimator(estimator, X, y, random_state=random_state, **roles)
    folds = Folds(data, cv, Scoring.choose(scoring, estimator, data.response.classes))
    most, counts = min(len(train) for train, _ in folds.splits), set()
    for size in sizes:
        is_count = isinstance(size, int | np.integer)
        (whole(2, most) if is_count else real(0, 1, ends="(]")).check("Each of sizes", size)
        counts.add(int(size) if is_count else max(round(size * most), min(most, 4)))
    if not counts:
        raise ValueError("sizes is empty.")

    def fit(count: int, part: Dataset) -> tuple[Any, Dataset]:
        seen = part.take(np.sort(_order_of_use(part)[:count]))
        return seen.fit(estimator), seen

    curve = _trace(folds, "training rows", sorted(counts), fit)
    if len(counts) > 1:
        earlier = int(np.abs(np.array(curve.values[:-1]) - curve.values[-1] / 2).argmin())
        gain = (curve.scores[-1] - curve.scores[earlier]).mean()
        # A gain that is sure but tiny beside what the model has achieved does not pay for new data.
        rising = clearly_above(curve.scores[-1], curve.scores[earlier]) and gain > 0.01 * abs(
            curve.scores[-1].mean() - curve.null_score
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


def _order_of_use(rows: Dataset) -> IntArray:
    """Latest first in time; else shuffled, so that every start holds the classes in proportion."""
    shuffled = np.random.default_rng(rows.seed).permutation(len(rows))
    if rows.response.time is not None:
        return shuffled[np.argsort(-rows.response.time[shuffled], kind="stable")]
    if rows.response.classes is None:
        return shuffled
    by_class = pd.Series(rows.response.target[shuffled]).groupby(rows.response.target[shuffled])
    return shuffled[np.argsort((by_class.cumcount() / by_class.transform("size")).to_numpy(), kind="stable")]
