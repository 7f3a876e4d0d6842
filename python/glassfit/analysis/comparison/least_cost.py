"""Making a fitted classifier decide by the costs of mistakes."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from glassfit.arrays import AnyArray, FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.protocol import decision_rule, decisions_of, last_step, outputs_of
from glassfit.base.tasks import Classifier
from glassfit.metrics.decisions import least_cost_threshold


class LeastCostClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Another library's classifier, whose `predict` gives the class of least expected cost."""

    def __init__(self, estimator: Any, costs: pd.DataFrame, pos_label: Any = None) -> None:
        self.estimator, self.costs, self.pos_label = estimator, costs, pos_label

    def fit(self, X: TableLike, y: VectorLike, **roles: Any) -> Self:
        return self.adopt(clone(self.estimator).fit(X, y, **roles))

    def adopt(self, fitted: Any) -> Self:
        self.estimator_, self.classes_ = fitted, np.asarray(fitted.classes_)
        for name in filter(lambda name: hasattr(fitted, name), ("n_features_in_", "feature_names_in_")):
            setattr(self, name, getattr(fitted, name))
        return self

    def predict_proba(self, X: TableLike) -> FloatArray:
        return outputs_of(self.estimator_, X, self.classes_)

    def predict(self, X: TableLike) -> AnyArray:
        return self.classes_[decisions_of(self, self.predict_proba(X))]


def deciding_by(model: Any, costs: pd.DataFrame, pos_label: Any) -> Any:
    """A copy. A glassfit model gets its `threshold` set, or with more than two classes its `costs`."""
    parts = [last_step(copy := deepcopy(model))]
    if isinstance(parts[0], Estimator) and hasattr(parts[0], "estimator_"):
        parts = [getattr(parts[0], name) for name in ("estimator", "estimator_")]
    if not all(isinstance(part, Classifier) for part in parts):
        return LeastCostClassifier(clone(model), costs, pos_label).adopt(model)
    for part in parts:
        part.threshold, part.costs = 0.5, None
        positive = decision_rule(part, costs.index.to_numpy())[0]
        part.threshold = least_cost_threshold(0.5, costs.to_numpy(), positive)
        part.costs = costs if positive is None else None
    return copy
