"""Scores of stored predictions. Higher is always better."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags

from glassfit.analysis.validation.lifetimes import LIFETIME_SCORES, lifetime_answers, lifetime_score
from glassfit.arrays import AnyArray, FloatArray, IntArray
from glassfit.base.families import FAMILIES, Family
from glassfit.base.protocol import costs_of, decision_rule, final_model, is_of_lifetimes
from glassfit.data.response import Response
from glassfit.messages import ParameterError, quoted, setting, suggestion
from glassfit.metrics.decisions import decide, least_cost_threshold, read_costs
from glassfit.metrics.numbers import r_squared
from glassfit.metrics.outcomes import brier_losses, log_losses
from glassfit.rules import one_of

#: A model's predictions for some rows: its ``outputs``, and the results of other methods that a scorer calls.
Answers: TypeAlias = dict[str, AnyArray]

_TITLES = {
    "r2": "R²",
    "neg_log_loss": "negative log loss",
    "roc_auc": "AUC",
    "neg_brier_score": "negative Brier score",
}
_LOSSES = {"neg_log_loss": log_losses, "neg_brier_score": brier_losses}
#: scikit-learn checks its input for far longer than these take, and a standard error needs many scores.
_ERRORS = {"neg_mean_absolute_error": np.abs, "neg_mean_squared_error": np.square}
_DEVIANCES = {
    f"neg_mean_{name}_deviance": family for name in FAMILIES if not (family := Family.of(name)).needs_shape
}
_PINBALL, _COST = "neg_mean_pinball_loss", "neg_mean_cost"
_RATIOS = ("f1", "precision", "recall", "jaccard")
_FOR_MANY_CLASSES = {"roc_auc": "roc_auc_ovr"} | {name: f"{name}_macro" for name in _RATIOS}


class _Stored(BaseEstimator):  # type: ignore[misc]
    """A stand-in model that gives stored predictions to a scorer."""

    def __init__(self, answers: Answers, X: Any, classes: AnyArray | None) -> None:
        self.answers, self.X, self.classes_, self.was_asked_of_others = answers, X, classes, False

    def __getattr__(self, method: str) -> Any:
        if method not in vars(self).get("answers", ()):
            raise AttributeError(f"A scorer can only ask for predictions, and not for {method!r}.")

        def answer(X: Any) -> AnyArray:
            self.was_asked_of_others |= X is not self.X
            return self.answers[method]

        answer.__name__ = method
        return answer

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.classes_ is not None:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


@dataclass(frozen=True, eq=False)
class Scoring:
    """A scorer's name, or a function of (model, X, y)."""

    scorer: Any
    classes: AnyArray | None
    positive: int | None = None
    threshold: float = 0.5
    #: The quantile of the pinball loss.
    quantile: float | None = None
    #: Actual × predicted classes. They decide for every model, and `threshold` agrees with them.
    costs: FloatArray | None = None

    @classmethod
    def choose(cls, scoring: Any, model: Any, classes: AnyArray | None) -> Self:
        """By default R², or negative log loss; accuracy for a classifier without probabilities.

        Models of lifetimes and of a quantile have scores of their own.
        """
        quantile = getattr(final_model(model), "_target_quantile", None)
        if quantile is not None and scoring in (None, _PINBALL):
            return cls(_PINBALL, None, quantile=quantile)
        if is_of_lifetimes(model) and not callable(scoring):
            one_of(*LIFETIME_SCORES).check("scoring", scoring := scoring or LIFETIME_SCORES[0])
            return cls(scoring, None)
        if scoring in LIFETIME_SCORES:
            raise ParameterError(
                "scoring", f"{scoring!r} is for lifetimes. Pass {setting('event')}, with a model of them."
            )
        costs = None if classes is None else costs_of(model, classes)
        if scoring == _COST and costs is None:
            raise ParameterError("scoring", f"{_COST!r} is for a classifier with {setting('costs')}.")
        if scoring is None:
            has_probabilities = hasattr(model, "predict_proba")
            scoring = "r2" if classes is None else "neg_log_loss" if has_probabilities else "accuracy"
        if not callable(scoring) and scoring not in (
            names := [*metrics.get_scorer_names(), *_DEVIANCES, _COST]
        ):
            hint = suggestion(scoring, names) or f" Usual ones are {quoted(_TITLES)}."
            raise ParameterError("scoring", f"must be a function or a scorer's name, not {scoring!r}.{hint}")
        if classes is None and scoring in (*_LOSSES, "roc_auc", "accuracy"):
            raise ParameterError(
                "scoring", f"{scoring!r} is for classifiers, and this model predicts numbers."
            )
        if classes is not None and len(classes) > 2 and scoring in _FOR_MANY_CLASSES:
            raise ParameterError(
                "scoring", f"{scoring!r} is for two classes. Use {_FOR_MANY_CLASSES[scoring]!r}."
            )
        if classes is None:
            return cls(scoring, None)
        return cls(
            scoring, classes, *decision_rule(model, classes), costs=costs if scoring == _COST else None
        )

    def with_costs(self, costs: Any, *, as_score: bool) -> Self:
        """Every model then decides by the costs. With `as_score`, the score is their negative mean."""
        if self.classes is None:
            raise ParameterError(
                "costs",
                f"is for classes, and y is taken as numbers. Pass {setting('task', 'classification')}.",
            )
        matrix = read_costs(costs, self.classes, self.positive)
        threshold = least_cost_threshold(0.5, matrix, self.positive)
        return replace(self, scorer=_COST if as_score else self.scorer, threshold=threshold, costs=matrix)

    @property
    def name(self) -> str:
        """Empty for a function."""
        return self.scorer if isinstance(self.scorer, str) else ""

    @property
    def title(self) -> str:
        name = self.name or getattr(self.scorer, "__name__", "score")
        return _TITLES.get(
            name, name.replace("neg_", "negative ").replace("log_lik", "log-lik").replace("_", " ")
        )

    @property
    def is_mean(self) -> bool:
        """Whether it is a mean over rows, and so is defined for any number of them."""
        return self.name in (*_LOSSES, "accuracy", "log_likelihood") or self.name.startswith("neg_mean_")

    @property
    def is_of_ranks(self) -> bool:
        return self.name.startswith(("roc_auc", "average_precision"))

    @property
    def is_of_lifetimes(self) -> bool:
        return self.name in LIFETIME_SCORES

    def answers(
        self, outputs: FloatArray, model: Any = None, X: Any = None, actual: Response | None = None
    ) -> Answers:
        """What the scorer needs from a model. For lifetimes that depends on the `actual` response."""
        if self.is_of_lifetimes and actual is not None:
            return {"outputs": outputs} | lifetime_answers(model, X, actual)
        if self.classes is None or self.scorer in (*_LOSSES, _COST):
            return {"outputs": outputs}
        if model is None or self.costs is not None:
            return {"outputs": outputs, "predict": self.classes[self._decide(outputs)]}
        answers = {"outputs": outputs, "predict": np.asarray(model.predict(X))}
        if hasattr(model, "decision_function") and (
            callable(self.scorer) or not hasattr(model, "predict_proba")
        ):
            margins = np.asarray(model.decision_function(X))
            answers |= {"decision_function": margins} if len(model.classes_) == len(self.classes) else {}
        return answers

    def _decide(self, outputs: FloatArray) -> IntArray:
        return decide(outputs, self.positive, self.threshold, self.costs)

    def score(
        self,
        outputs: FloatArray,
        target: FloatArray,
        weights: FloatArray | None,
        model: Any = None,
        X: Any = None,
        actual: Response | None = None,
    ) -> float:
        """A function gets `model` and `X` where the caller has them. Lifetimes need those, and `actual`."""
        if model is None or not callable(self.scorer):
            return self.of_answers(self.answers(outputs, model, X, actual), target, weights, X)
        y = target if self.classes is None else self.classes[target.astype(np.intp)]
        return float(self.scorer(model, X, y, **({} if weights is None else {"sample_weight": weights})))

    def of_answers(self, answers: Answers, target: FloatArray, weights: FloatArray | None, X: Any) -> float:
        """NaN if a function asks about other rows than `X`."""
        outputs = answers["outputs"]
        if self.is_of_lifetimes:
            return lifetime_score(self.name, answers, weights)
        if self.quantile is not None:
            return -float(
                metrics.mean_pinball_loss(target, outputs, sample_weight=weights, alpha=self.quantile)
            )
        if self.classes is None and self.name == "r2":
            return r_squared(float(np.average((outputs - target) ** 2, weights=weights)), target, weights)
        if self.classes is None and self.name in _ERRORS and np.isfinite(outputs).all():
            return -float(np.average(_ERRORS[self.name](outputs - target), weights=weights))
        if self.classes is None and self.name in _DEVIANCES:
            if not _DEVIANCES[self.name].allows([target.min(), target.max()]).all():
                raise ParameterError("scoring", f"{self.name!r} does not suit the range of y.")
            return -float(np.average(_DEVIANCES[self.name].deviance(target, outputs), weights=weights))
        if self.name == _COST and self.costs is not None:
            return -float(
                np.average(self.costs[target.astype(np.intp), self._decide(outputs)], weights=weights)
            )
        if self.name in _LOSSES:
            return -float(np.average(_LOSSES[self.name](target.astype(np.intp), outputs), weights=weights))
        y = target if self.classes is None else self.classes[target.astype(np.intp)]
        if self.name == "accuracy":
            return float(np.average(answers["predict"] == y, weights=weights))
        if self.is_of_ranks and not np.ptp(target):
            raise ValueError(
                f"The tested rows have only one class, {y.tolist()[0]!r}, and so no {self.title}."
            )
        classes = self.classes
        methods = answers | {"predict" if self.classes is None else "predict_proba": outputs}
        if classes is not None and self.positive is not None and self.name:
            # Named scorers take the label 1 for the positive one.
            y, methods["predict"] = ((each == classes[self.positive]) * 1 for each in (y, methods["predict"]))
            classes = np.array([0, 1])
            if not self.positive:
                methods["predict_proba"] = outputs[:, ::-1]
                methods |= {key: -answers[key] for key in answers.keys() & {"decision_function"}}
        stored = _Stored(methods, X, classes)
        weighting = {} if weights is None else {"sample_weight": weights}
        score = float(self._function(stored, X, y, **weighting))
        return np.nan if stored.was_asked_of_others else score

    @property
    def _function(self) -> Any:
        ratio, _, average = self.name.partition("_")
        if ratio not in _RATIOS:
            return metrics.get_scorer(self.scorer)
        # As scikit-learn's, which would warn of every model that never predicts some class.
        return metrics.make_scorer(
            getattr(metrics, f"{ratio}_score"), average=average or "binary", zero_division=0
        )
