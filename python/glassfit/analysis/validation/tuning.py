"""Choosing settings, and scoring the choosing itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from glassfit.analysis.validation.baselines import NULL, baselines
from glassfit.analysis.validation.cross_validation import CrossValidation, plan_folds, summarise
from glassfit.analysis.validation.dataset import INNER_FOLDS, Dataset
from glassfit.analysis.validation.folds import Folds, Predictions, first_best
from glassfit.arrays import Axes, TableLike, VectorLike
from glassfit.base.protocol import formula_of, require_estimator
from glassfit.messages import ParameterError, gathered_warnings, suggestion
from glassfit.progress import steps
from glassfit.results.summary import PrintsAsSummary, Summary
from glassfit.results.text import number, settings_text


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(PrintsAsSummary):
    """What `tune` gives: the best settings, and what to expect of them.

    Attributes
    ----------
    best : estimator
        Refitted to all rows with `best_params`.
    best_params : dict
    table : DataFrame
        Each setting's score. The best of them is optimistic, because it was picked for being high.
    score, std_error : float
        What to expect on new rows: the score of `outer`.
    outer : CrossValidation
        Of folds in each of which the choice was made anew.
    """

    best: Any
    best_params: dict[str, Any]
    table: pd.DataFrame
    outer: CrossValidation

    @property
    def score(self) -> float:
        return self.outer.mean

    @property
    def std_error(self) -> float:
        return self.outer.std_error

    def summary(self) -> Summary:
        notes = [
            f"Expect {self.outer.scoring} of {number(self.score)} on new rows: that is the score when the "
            f"choice is repeated inside each fold. The table's best, {number(self.table['score'].max())}, "
            "was picked for being high.",
            *self.outer.summary().notes,
        ]
        stats = {
            "score": self.score,
            "std_error": self.std_error,
            "null_score": self.outer.references[NULL].value,
        }
        return Summary(
            f"Best for {self.outer.name}: {settings_text(self.best_params)}", self.table, stats, notes
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each setting's score, beside what to expect of the choice."""
        from glassfit.analysis.validation.plots import settings

        return settings(self, ax)


def with_settings(estimator: Any, settings: Mapping[str, Any]) -> Any:
    known = estimator.get_params()
    for name in settings.keys() - known.keys():
        raise ValueError(f"{type(estimator).__name__} has no parameter {name!r}.{suggestion(name, known)}")
    return clone(estimator).set_params(**settings)


def tune(
    estimator: Any,
    X: TableLike,
    y: VectorLike = None,
    grid: Any = None,
    *,
    cv: Any = 5,
    scoring: Any = None,
    random_state: Any = 0,
    **roles: Any,
) -> Tuning:
    """Try every combination of settings, and score the choosing on rows that had no part in it.

    Parameters
    ----------
    estimator : estimator
    X : table
    y : a value for each row, unless a formula names it
    grid : dict of lists, or a list of those
        Such as ``{"max_depth": [2, 4, 8]}``. Ties go to the first combination.
    cv, scoring, random_state, **roles
        As in `cross_validate`, whose `time`, `groups`, `sample_weight` and so on are the roles.

    Returns
    -------
    Tuning
    """
    if grid is None and isinstance(y, Mapping):
        y, grid = None, y
    combinations = list(ParameterGrid([] if grid is None else grid))
    if not combinations:
        raise ParameterError("grid", "is empty. Give the settings to try, such as {'max_depth': [2, 4, 8]}.")
    require_estimator(estimator)
    candidates = [with_settings(estimator, settings) for settings in combinations]
    options = {"random_state": random_state, "formulas": [*map(formula_of, candidates)], **roles}
    folds, notes = plan_folds(estimator, X, y, cv, scoring, **options)

    def try_all(on: Folds, done: Callable[[], None]) -> tuple[int, list[Predictions]]:
        results = []
        for candidate in candidates:
            results.append(on.run(partial(Dataset.fit, estimator=candidate)))
            done()
        return first_best(result.value for result in results), results

    with gathered_warnings(notes), steps("Tuning", len(candidates) * (len(folds) + 1)) as done:
        best, results = try_all(folds, done)
        inner_cv = cv if isinstance(cv, int) else INNER_FOLDS
        outer = folds.run(
            lambda part: part.fit(candidates[try_all(Folds(part, inner_cv, folds.scoring), done)[0]])
        )
        model = folds.data.refit(candidates[best])
    table = pd.DataFrame(combinations, dtype=object).assign(
        score=[result.value for result in results], std_error=[result.score.std_error for result in results]
    )
    return Tuning(
        model,
        combinations[best],
        table,
        summarise(outer, type(estimator).__name__, notes, baselines(folds, estimator)),
    )
