"""Columns that give the target away."""

import warnings

import numpy as np
import pandas as pd

from glassfit.data.containers import is_sparse
from glassfit.data.schema import Schema
from glassfit.messages import DataWarning
from glassfit.trees import DecisionTreeClassifier, DecisionTreeRegressor
from glassfit.validation.study import Study

_MOST_ROWS, _FEWEST_ROWS = 3000, 30
#: The share of the variation on unseen rows that one column alone must explain.
_SUSPICIOUS_SKILL = 0.97


def giveaways(study: Study, schema: Schema) -> list[str]:
    """The columns from which alone a tree predicts the target, or its rank, almost without error."""
    if len(study) < _FEWEST_ROWS or is_sparse(study.X):
        return []
    sample = study.take(np.random.default_rng(study.seed).permutation(len(study))[:_MOST_ROWS])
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
