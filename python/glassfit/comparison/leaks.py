"""What makes every model look better than it will be."""

import warnings

import numpy as np
import pandas as pd

from glassfit.data.codings import Dates
from glassfit.data.containers import is_sparse
from glassfit.data.notes import Notes
from glassfit.data.schema import Schema
from glassfit.messages import DataWarning, quoted
from glassfit.trees import DecisionTreeClassifier, DecisionTreeRegressor
from glassfit.validation.study import Study

_MOST_ROWS, _FEWEST_ROWS = 3000, 30
#: The share of the variation on unseen rows that one column alone must explain.
_SUSPICIOUS_SKILL = 0.97


def note_leaks(study: Study, schema: Schema, notes: Notes) -> list[str]:
    """Gives the columns that give the target away."""
    dates = [schema.name(j) for j, coding in schema.codings.items() if isinstance(coding, Dates)]
    if dates and study.periods is None:
        notes.add(
            f"The folds ignore the dates in {quoted(dates)}. If the model is to predict later dates, "
            f"these scores are too good: pass time={dates[0]!r}."
        )
    if leaks := _giveaways(study, schema):
        notes.warn(
            f"The target is given away by {quoted(leaks)}, which predicts it almost perfectly alone. Drop "
            "such a column if it is derived from the target, or is not known when the prediction is made."
        )
    return leaks


def _giveaways(study: Study, schema: Schema) -> list[str]:
    """The columns from which alone a tree predicts the target, or its rank, almost without error."""
    rows = np.arange(len(study)) if study.weights is None else np.flatnonzero(study.weights)
    if len(rows) < _FEWEST_ROWS or is_sparse(study.X):
        return []
    sample = study.take(np.random.default_rng(study.seed).permutation(rows)[:_MOST_ROWS])
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        table = schema.encode(sample.X)
        tested = np.arange(len(sample)) % 4 == 0
        skills = [
            _skill(schema.coding(j).decode(table.column(j)).to_frame("x"), sample, tested)
            for j in range(table.n_columns)
        ]
    return [name for name, skill in zip(schema.names, skills, strict=True) if skill >= _SUSPICIOUS_SKILL]


def _skill(column: pd.DataFrame, sample: Study, tested: np.ndarray) -> float:
    target = sample.target if sample.classes is not None else pd.Series(sample.target).rank().to_numpy()
    if not np.ptp(target[tested]) or not np.ptp(target[~tested]):
        return 0.0
    cls = DecisionTreeRegressor if sample.classes is None else DecisionTreeClassifier
    predicted = (
        cls(ccp_alpha=0.0, max_leaf_nodes=64, n_jobs=1)
        .fit(column[~tested], target[~tested])
        .predict(column[tested])
    )
    actual = target[tested]
    if sample.classes is None:
        return float(1 - np.mean((predicted - actual) ** 2) / actual.var())
    return float(
        1 - np.mean(predicted != actual) / (1 - np.bincount(actual.astype(np.intp)).max() / len(actual))
    )
