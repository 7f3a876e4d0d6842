"""The candidates of a comparison, from the most interpretable to the least."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from glassfit.arrays import VectorLike
from glassfit.base.estimator import innermost
from glassfit.base.protocol import last_step, require_estimator
from glassfit.data.codings import content_type
from glassfit.data.inference import refuse_measurements
from glassfit.data.vectors import name_of, read_vector
from glassfit.models.additive import AdditiveClassifier, AdditiveRegressor
from glassfit.models.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from glassfit.models.linear.base import LinearModel
from glassfit.models.linear.generalised import LogisticRegression, LogisticRegressionCV
from glassfit.models.linear.least_squares import LinearRegression
from glassfit.models.linear.penalised import LassoCV
from glassfit.models.neural import MLPClassifier, MLPRegressor
from glassfit.models.null import NullClassifier, NullRegressor
from glassfit.models.trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from glassfit.models.trees.optimal import OptimalTreeClassifier, OptimalTreeRegressor

NULL = "null"
#: The most leaves that a person can take in at a glance.
_SMALL_TREE = 10


@dataclass(frozen=True)
class Family:
    regressor: type
    classifier: type
    settings: dict[str, Any]
    description: str
    #: Its turn under a time limit: the quick and the usually accurate go first.
    turn: int


FAMILIES = {
    NULL: Family(NullRegressor, NullClassifier, {}, "the same answer for every row", 0),
    "small tree": Family(
        DecisionTreeRegressor,
        DecisionTreeClassifier,
        {"max_leaf_nodes": _SMALL_TREE, "min_samples_leaf": 5},
        "a few yes-or-no questions",
        2,
    ),
    "optimal tree": Family(
        OptimalTreeRegressor,
        OptimalTreeClassifier,
        {"max_depth": 3},
        "a few yes-or-no questions, chosen by a full search",
        9,
    ),
    "sparse linear": Family(
        LassoCV, LogisticRegressionCV, {"rule": "1se"}, "a weighted sum of the columns that matter most", 4
    ),
    "linear": Family(LinearRegression, LogisticRegression, {}, "a weighted sum of all the columns", 3),
    "additive": Family(
        AdditiveRegressor, AdditiveClassifier, {"interactions": 0}, "a sum of one curve for each column", 5
    ),
    "additive with pairs": Family(
        AdditiveRegressor, AdditiveClassifier, {}, "a sum of curves, with a few pairs of columns", 8
    ),
    "forest": Family(
        RandomForestRegressor, RandomForestClassifier, {}, "an average of many trees, too many to read", 7
    ),
    "boosting": Family(
        GradientBoostingRegressor, GradientBoostingClassifier, {}, "a sum of many trees, too many to read", 6
    ),
    "network": Family(
        MLPRegressor, MLPClassifier, {"early_stopping": True}, "a neural network, which nobody can read", 10
    ),
}


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    estimator: Any
    description: str = "a model of your own"
    turn: int = 1


def has_classes(y: VectorLike) -> bool:
    """Whether a target is labels: text, categories, booleans, or numbers of only two values."""
    series = read_vector(y, "y").dropna()
    if content_type(series) in ("string", "mixed", "mixed-integer"):
        refuse_measurements(
            series.astype(str).unique().tolist(), name_of(series), "pass task='classification'"
        )
    if content_type(series) in ("string", "categorical", "boolean"):
        return True
    return series.nunique() == 2 and all(float(value).is_integer() for value in series.unique())


def candidates(
    names: list[str], own: Mapping[str, Any], *, classify: bool, shared: dict[str, Any]
) -> list[Candidate]:
    """In order of interpretability. `shared` settings go to every family that has them."""
    ranked: list[tuple[float, Candidate]] = []
    for rank, (name, family) in enumerate(FAMILIES.items()):
        if name in (*names, NULL) and name not in own:
            cls = family.classifier if classify else family.regressor
            settings = {key: value for key, value in shared.items() if key in cls().get_params()}
            ranked.append(
                (rank, Candidate(name, cls(**family.settings, **settings), family.description, family.turn))
            )
    for name, estimator in own.items():
        require_estimator(estimator, f"models[{name!r}]")
        if name == NULL:
            raise ValueError(f"The name {NULL!r} is kept for the model that uses no columns. Choose another.")
        if is_classifier(estimator) != classify:
            kind, taken = ("classifier", "classes") if classify else ("regressor", "numbers")
            raise ValueError(f"models[{name!r}] must be a {kind}, since y is taken as {taken}. See task.")
        ranked.append((_rank_of(estimator) + 0.5, Candidate(str(name), estimator)))
    return [candidate for _, candidate in sorted(ranked, key=lambda pair: pair[0])]


def _rank_of(estimator: Any) -> int:
    """A user's model follows its own family. One that cannot be looked into comes last."""
    names = list(FAMILIES)
    if isinstance(estimator, DecisionTreeRegressor | DecisionTreeClassifier):
        leaves = min(estimator.max_leaf_nodes or np.inf, 2.0 ** min(estimator.max_depth or 64, 64))
        return names.index("small tree" if leaves <= 2 * _SMALL_TREE else "additive with pairs")
    same = [
        k
        for k, family in enumerate(FAMILIES.values())
        if isinstance(estimator, family.regressor | family.classifier)
    ]
    return same[-1] if same else names.index("linear") if isinstance(estimator, LinearModel) else len(names)


def size_of(model: Any) -> float:
    """How many coefficients, leaves, curves or weights there are to read; NaN if unknown."""
    last = last_step(innermost(model))
    if hasattr(last, "predictor_"):
        return float(last.predictor_.size)
    return float(np.count_nonzero(last.coef_) + 1) if hasattr(last, "coef_") else np.nan
