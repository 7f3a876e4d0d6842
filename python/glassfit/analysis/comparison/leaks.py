"""What makes every model look better than it will be."""

import numpy as np
import pandas as pd

from glassfit.analysis.validation.study import Study
from glassfit.data.codings import Dates
from glassfit.data.containers import is_sparse
from glassfit.data.notes import Notes
from glassfit.data.schema import Schema
from glassfit.messages import held_warnings, quoted
from glassfit.models.trees import DecisionTreeClassifier, DecisionTreeRegressor

_MOST_ROWS, _FEWEST_ROWS = 3000, 30
#: Of a wide table, only the columns that one tree of them all relies on most are tried alone.
_MOST_SUSPECTS = 30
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
    target = sample.target if sample.classes is not None else pd.Series(sample.target).rank().to_numpy()
    tested = np.arange(len(sample)) % 4 == 0
    if not np.ptp(target[tested]) or not np.ptp(target[~tested]):
        return []
    cls = DecisionTreeRegressor if sample.classes is None else DecisionTreeClassifier
    tree, actual = cls(ccp_alpha=0.0, max_leaf_nodes=64, n_jobs=1), target[tested]

    def skill(column: pd.DataFrame) -> float:
        predicted = tree.fit(column[~tested], target[~tested]).predict(column[tested])
        if sample.classes is None:
            return float(1 - np.mean((predicted - actual) ** 2) / actual.var())
        return float(
            1 - np.sum(predicted != actual) / (len(actual) - np.bincount(actual.astype(np.intp)).max())
        )

    with held_warnings():
        frame = schema.decode(schema.encode(sample.X))
        suspects = np.argsort(-tree.fit(frame, target).feature_importances_, kind="stable")[:_MOST_SUSPECTS]
        return [schema.name(j) for j in sorted(suspects) if skill(frame.iloc[:, [j]]) >= _SUSPICIOUS_SKILL]
