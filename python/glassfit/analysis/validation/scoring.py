"""Scores of stored predictions. Higher is always better."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import ClassifierTags

from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.protocol import decision_rule
from glassfit.messages import quoted, suggestion
from glassfit.metrics.decisions import decide
from glassfit.metrics.outcomes import brier_losses, log_losses

_TITLES = {
    "r2": "R²",
    "neg_log_loss": "negative log loss",
    "roc_auc": "AUC",
    "neg_brier_score": "negative Brier score",
}


_FOR_MANY_CLASSES = {"roc_auc": "roc_auc_ovr"} | {
    name: f"{name}_macro" for name in ("f1", "precision", "recall")
}


class _Stored(BaseEstimator):  # type: ignore[misc]
    """Stands in for a model before a scorer, with outputs that are known already."""

    def __init__(self, outputs: FloatArray, predicted: AnyArray, classes: AnyArray | None) -> None:
        self.outputs, self.predicted, self.classes_ = outputs, predicted, classes

    def predict_proba(self, X: Any) -> FloatArray:
        return self.outputs

    def predict(self, X: Any) -> AnyArray:
        return self.predicted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.classes_ is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


@dataclass(frozen=True, eq=False)
class Scoring:
    """A scikit-learn scorer's name, or a function of (model, X, y)."""

    scorer: Any
    classes: AnyArray | None
    positive: int | None = None
    threshold: float = 0.5

    @classmethod
    def choose(cls, scoring: Any, model: Any, classes: AnyArray | None) -> Self:
        """By default R², or negative log loss; accuracy for a classifier without probabilities."""
        if scoring is None:
            has_probabilities = hasattr(model, "predict_proba")
            scoring = "r2" if classes is None else "neg_log_loss" if has_probabilities else "accuracy"
        if not callable(scoring) and scoring not in get_scorer_names():
            hint = suggestion(scoring, get_scorer_names()) or f" Usual ones are {quoted(_TITLES)}."
            raise ValueError(
                f"scoring must be a function or a scikit-learn scorer's name, not {scoring!r}.{hint}"
            )
        if classes is None and scoring in ("neg_log_loss", "neg_brier_score", "roc_auc", "accuracy"):
            raise ValueError(f"scoring={scoring!r} is for classifiers, and this model predicts numbers.")
        if classes is not None and len(classes) > 2 and scoring in _FOR_MANY_CLASSES:
            raise ValueError(f"scoring={scoring!r} is for two classes. Use {_FOR_MANY_CLASSES[scoring]!r}.")
        if classes is None:
            return cls(scoring, None)
        return cls(scoring, classes, *decision_rule(model, classes))

    @property
    def title(self) -> str:
        name = self.scorer if isinstance(self.scorer, str) else getattr(self.scorer, "__name__", "score")
        return _TITLES.get(name, name.replace("neg_", "negative ").replace("_", " "))

    def score(
        self,
        outputs: FloatArray,
        target: FloatArray,
        weights: FloatArray | None,
        model: Any = None,
        X: Any = None,
    ) -> float:
        """A function gets `model` and `X` where the caller has them."""
        if self.scorer in ("neg_log_loss", "neg_brier_score"):
            losses = log_losses if self.scorer == "neg_log_loss" else brier_losses
            return -float(np.average(losses(target.astype(np.intp), outputs), weights=weights))
        y = target if self.classes is None else self.classes[target.astype(np.intp)]
        if self.scorer == "roc_auc" and np.ptp(target) == 0:
            raise ValueError(f"the test rows have only one class, {y.tolist()[0]!r}, so they have no AUC")
        weighting = {} if weights is None else {"sample_weight": weights}
        needs_model = callable(self.scorer) or (
            self.classes is not None and not hasattr(model, "predict_proba")
        )
        if model is not None and needs_model:
            return float(get_scorer(self.scorer)(model, X, y, **weighting))
        if self.classes is None:
            return float(get_scorer(self.scorer)(_Stored(outputs, outputs, None), X, y, **weighting))
        if model is None:
            called = self.classes[decide(outputs, self.positive, self.threshold)]
        else:
            called = np.asarray(model.predict(X))
        stored = _Stored(outputs, called, self.classes)
        if self.positive is not None and not callable(self.scorer):
            # Named scorers take the label 1 for the positive one.
            y, called = ((labels == self.classes[self.positive]).astype(int) for labels in (y, called))
            stored = _Stored(outputs if self.positive else outputs[:, ::-1], called, np.array([0, 1]))
        return float(get_scorer(self.scorer)(stored, X, y, **weighting))
