"""What regressors and classifiers add to an estimator."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.families import LINKS
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import Contributions
from glassfit.base.sklearn_bases import ClassifierMixin, RegressorMixin
from glassfit.data.containers import pandas_index
from glassfit.data.labels import respelt
from glassfit.data.training import TrainingData
from glassfit.data.vectors import (
    finite_numbers,
    positive_class,
    read_vector,
    read_weights,
    refuse_missing,
    subject_of,
)
from glassfit.deferred import sklearn
from glassfit.messages import ParameterError
from glassfit.metrics.decisions import COSTS, THRESHOLD, decide, least_cost_threshold, read_costs
from glassfit.results.explanation import Explanation


def _aligned(
    X: TableLike, y: VectorLike, weights: VectorLike, n_rows: int
) -> tuple[pd.Series, FloatArray | None]:
    index = pandas_index(X)
    return read_vector(y, "y", n_rows, index), read_weights(weights, n_rows, index)


@estimator
class Regressor(RegressorMixin, Estimator):
    """A model of a number."""

    def predict(self, X: TableLike) -> FloatArray:
        """A number for each row."""
        if self.formula is not None and (offset := self._formula_offset(X)) is not None:
            return self.predictor_.means(self._scores(self._encode(X))[:, 0] + offset)
        predictor = self.__dict__.get("predictor_")
        few: FloatArray | None = predictor and predictor.predict_few(X, self.schema_)
        return self._predict(self._encode(X)) if few is None else few

    def score(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """R² on the given rows."""
        predicted = self.predict(X)
        actual, weights = _aligned(X, self._target(X, y), sample_weight, len(predicted))
        return float(sklearn.metrics.r2_score(finite_numbers(actual, "y"), predicted, sample_weight=weights))

    @property
    def _typical_error(self) -> float | None:
        """The root mean squared error to expect on new rows, where the fit has estimated it."""
        return None

    def _predict(self, table: _core.Table) -> FloatArray:
        return self.predictor_.means(self._scores(table)[:, 0])

    @property
    def _output_name(self) -> str:
        """What an explanation adds up to."""
        scale = LINKS[self.predictor_.link].scale()
        return self.target_name_ if scale == "prediction" else f"{scale} of {self.target_name_}"

    def _explanation(self, table: _core.Table, shares: Contributions) -> Explanation:
        values, base, output = shares
        return Explanation(
            values[..., 0], float(base[0]), output[..., 0], self._output_name, self.schema_, table
        )


@estimator
class Classifier(ClassifierMixin, Estimator):
    """A model of a label. It fits with the classes in sorted order.

    Parameters
    ----------
    threshold : float, default 0.5
        With two classes, a case is positive if its probability of `pos_label` is above this.
    pos_label : label, optional
        With two classes, the one that every table, plot and sentence is about; by default the last
        of `classes_`. `predict_proba`, `decision_function` and `coef_` do not depend on it.
    costs : dict or table, optional
        What mistakes cost, such as ``{"bad": 5, "good": 1}`` by the actual class, or ``{("bad", "good"): 5}``
        by the actual and the predicted class. `predict` then gives the class of least expected cost, in
        place of using `threshold`. The fit and the probabilities do not depend on it.

    Attributes
    ----------
    classes_ : ndarray
        The labels of the target, sorted.
    """

    threshold: float = parameter(default=0.5, rule=THRESHOLD)
    pos_label: Any = parameter(default=None)
    costs: Any = parameter(default=None, rule=COSTS)

    classes_: AnyArray = fitted(
        "classes",
        shape="classes",
        check=lambda model: np.array_equal(np.unique(model.classes_), model.classes_),
    )

    _has_classes: ClassVar[bool] = True

    def predict_proba(self, X: TableLike) -> FloatArray:
        """Rows × `classes_`."""
        table, offset = self._encode(X), self._formula_offset(X)
        if offset is None:
            return self._predict_proba(table)
        return self.predictor_.probabilities(self._scores(table) + offset[:, None], self._runner())

    def predict(self, X: TableLike) -> AnyArray:
        """A label for each row: by `costs`, else of two classes by `threshold` and of more the likeliest."""
        return self._decide(self.predict_proba(X))

    def score(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """Accuracy on the given rows."""
        predicted = self.predict(X)
        actual, weights = _aligned(X, self._target(X, y), sample_weight, len(predicted))
        refuse_missing(actual.isna().to_numpy(), actual, "y")
        actual = respelt(actual, pd.Index(self.classes_), "y")
        return float(
            sklearn.metrics.accuracy_score(np.array(actual.tolist()), predicted, sample_weight=weights)
        )

    def _predict_proba(self, table: _core.Table) -> FloatArray:
        return self.predictor_.probabilities(self._scores(table), self._runner())

    def _decide(self, probabilities: FloatArray) -> AnyArray:
        is_symmetric = self.threshold == 0.5 and self.costs is None
        positive = 1 if self._may_be_recoded and is_symmetric else self._positive
        costs = read_costs(self.costs, self.classes_, positive)
        threshold = least_cost_threshold(self.threshold, costs, positive)
        labels: AnyArray = self.classes_[decide(probabilities, positive, threshold, costs)]
        return labels

    def _remember(self, data: TrainingData) -> None:
        assert data.classes is not None
        self.classes_ = data.classes
        super()._remember(data)
        if not self._may_be_recoded:
            self._positive  # noqa: B018 - refuses a wrong pos_label before the work starts
        if self.costs is not None and self.classes_.tolist() != list(range(len(self.classes_))):
            # The same for wrong costs, unless a tool of scikit-learn's may have numbered the labels.
            self._decide(np.empty((0, len(self.classes_))))

    @property
    def _may_be_recoded(self) -> bool:
        """Whether a scikit-learn tool may have replaced the labels by 0 and 1, so `pos_label` is absent."""
        return (
            self.classes_.dtype.kind in "iu"
            and self.classes_.tolist() == [0, 1]
            and self.pos_label not in (None, 0, 1)
        )

    @property
    def _axis_lengths(self) -> dict[str, int]:
        """Two classes have one score, and more have one each. A contrast is with the first class."""
        n = max(len(self.classes_), 2)
        return {"classes": n, "answers": n, "scores": 1 if n == 2 else n, "contrasts": n - 1}

    @property
    def _positive(self) -> int | None:
        """The position of `pos_label` in `classes_`; None with more than two classes."""
        if len(self.classes_) > 2 and self.threshold != 0.5:
            raise ParameterError("threshold", f"is for two classes, but y has {len(self.classes_)}.")
        return positive_class(self.classes_, self.pos_label)

    @property
    def _subject(self) -> str:
        """What results are about: ``chd = 1``, or only the target's name with more than two classes."""
        return subject_of(self.target_name_, self.classes_, self._positive)

    def _explanation(self, table: _core.Table, shares: Contributions) -> Explanation:
        """With two classes, the explanation is for `pos_label`."""
        scale = LINKS[self.predictor_.link].scale().replace("prediction", "probability")
        name, (values, base, output) = f"{scale} of {self._subject}", shares
        if self._positive is None:
            # Only the differences between classes' scores are log-odds.
            name = name.replace("log-odds", "score", 1)
            return Explanation(values, base, output, name, self.schema_, table, self.classes_)
        if self._positive == 0:
            whole = 1.0 if scale == "probability" else 0.0
            values, base, output = 0.0 - values, whole - base, whole - output
        return Explanation(values[..., 0], float(base[0]), output[..., 0], name, self.schema_, table)


@estimator
class ScoringClassifier(Classifier):
    """A classifier whose probabilities come from log-odds."""

    def decision_function(self, X: TableLike) -> FloatArray:
        """The log-odds of the second class; with more than two, a score for each class."""
        scores, offset = self._scores(self._encode(X)), self._formula_offset(X)
        scores = scores if offset is None else scores + offset[:, None]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @property
    def _link(self) -> str:
        return "logit"
