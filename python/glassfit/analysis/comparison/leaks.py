"""What makes every model look better than it will be."""

import numpy as np
import pandas as pd

from glassfit.analysis.validation.dataset import Dataset
from glassfit.base.registry import entries
from glassfit.data.containers import is_sparse
from glassfit.data.notes import Notes
from glassfit.data.schema import Schema
from glassfit.messages import held_warnings, quoted

_MOST_ROWS, _FEWEST_ROWS = 3000, 30
#: Of a wide table, only the columns that one tree of them all relies on most are tried alone.
_MOST_SUSPECTS = 30
#: The share of the variation on unseen rows that one column alone must explain.
_SUSPICIOUS_SKILL = 0.97


def note_leaks(data: Dataset, schema: Schema, notes: Notes) -> list[str]:
    """Gives the columns that give the target away."""
    if leaks := _giveaways(data, schema):
        notes.warn(
            f"The target is given away by {quoted(leaks)}, which predicts it almost perfectly alone. Drop "
            "such a column if it is derived from the target, or is not known when the prediction is made."
        )
    return leaks


def _giveaways(data: Dataset, schema: Schema) -> list[str]:
    """The columns from which alone a tree predicts the target, or its rank, almost without error."""
    rows = data.counted[np.argsort(data.fold_maker.copies, stable=True)]
    if len(rows) < _FEWEST_ROWS or is_sparse(data.X) or not data.X.shape[1]:
        return []
    sample = data.take(np.random.default_rng(data.seed).permutation(rows)[:_MOST_ROWS])
    target = (
        sample.response.target
        if sample.response.classes is not None
        else pd.Series(sample.response.target).rank().to_numpy()
    )
    tested = np.arange(len(sample)) % 4 == 0
    if not np.ptp(target[tested]) or not np.ptp(target[~tested]):
        return []
    settings = {"ccp_alpha": 0.0, "max_leaf_nodes": 64, "n_jobs": 1}
    tree = entries("fit")["tree"].build(classify=sample.response.classes is not None, **settings)
    actual = target[tested]

    def skill(column: pd.DataFrame) -> float:
        predicted = tree.fit(column[~tested], target[~tested]).predict(column[tested])
        if sample.response.classes is None:
            return float(1 - np.mean((predicted - actual) ** 2) / actual.var())
        return float(
            1 - np.sum(predicted != actual) / (len(actual) - np.bincount(actual.astype(np.intp)).max())
        )

    with held_warnings():
        frame = schema.decode(schema.encode(sample.X))
        suspects = np.argsort(-tree.fit(frame, target).feature_importances_, kind="stable")[:_MOST_SUSPECTS]
        return [schema.name(j) for j in sorted(suspects) if skill(frame.iloc[:, [j]]) >= _SUSPICIOUS_SKILL]
