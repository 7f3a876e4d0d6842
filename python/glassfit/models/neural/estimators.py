"""The network as a regressor and as a classifier."""

from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.parameters import estimator
from glassfit.base.predictors import Contributions
from glassfit.base.tasks import Regressor, ScoringClassifier
from glassfit.data.containers import pandas_index
from glassfit.data.labels import LabelIndex
from glassfit.data.vectors import class_target, numeric_target, read_vector, read_weights
from glassfit.deferred import sklearn
from glassfit.messages import joined, quoted
from glassfit.models.neural.streaming import StreamingNetwork
from glassfit.models.neural.training_set import labelled_like, target_columns
from glassfit.results.explanation import Explanation


@estimator("model.mlp_regressor")
class MLPRegressor(StreamingNetwork, Regressor):
    """A multilayer perceptron for one number or several, by least squares. It scales its own inputs.

    With several columns in y, each is scaled to variance 1, and predictions and explanations have a
    last axis of `output_names_`.
    """

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit to a table as it comes, and to a target of one or more columns."""
        first, *others = target_columns(self._target(X, y), X)
        with self._fitting(X, first, sample_weight, groups=groups, time=time) as data:
            self._fit(data, tuple(others))
        return self

    def partial_fit(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> Self:
        """One more epoch, on these rows. The first call fixes the columns, their labels and their scale."""
        self._learn_further(X, target_columns(self._target(X, y), X), sample_weight)
        return self

    def score(self, X: TableLike, y: VectorLike = None, sample_weight: VectorLike = None) -> float:
        """R² on the given rows; with several outputs, its mean."""
        predicted = self.predict(X)
        columns = (
            read_vector(column, "y", len(predicted), pandas_index(X))
            for column in target_columns(self._target(X, y), X)
        )
        actual = np.column_stack([numeric_target(column) for column in columns])
        weights = read_weights(sample_weight, len(predicted), pandas_index(X))
        return float(sklearn.metrics.r2_score(actual, predicted, sample_weight=weights))

    def _explanation(self, table: _core.Table, shares: Contributions) -> Explanation:
        if len(self.output_names_) == 1:
            return super()._explanation(table, shares)
        names = np.array(self.output_names_, dtype=object)
        return Explanation(*shares, self._subject, self.schema_, table, names)

    @property
    def _axis_lengths(self) -> dict[str, int]:
        return {"scores": len(self.output_names_)}

    @property
    def _subject(self) -> str:
        return joined(self.output_names_)

    def _predict(self, table: _core.Table) -> FloatArray:
        scores = self._scores(table)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@estimator("model.mlp_classifier")
class MLPClassifier(StreamingNetwork, ScoringClassifier):
    """A multilayer perceptron for two or more classes, by log loss. It scales its own inputs."""

    def partial_fit(
        self, X: TableLike, y: VectorLike = None, classes: VectorLike = None, sample_weight: VectorLike = None
    ) -> Self:
        """One more epoch, on these rows. The first call fixes the columns, their labels and their scale.

        If its `y` lacks a class that later rows have, it needs them all in `classes`.
        """
        labels = read_vector(self._target(X, y), "y", index=pandas_index(X))
        codes, found = class_target(labels)
        known = found if classes is None else class_target(read_vector(classes, "classes"))[1]
        if self.__sklearn_is_fitted__():
            if classes is not None and known.tolist() != self.classes_.tolist():
                raise ValueError(f"classes must stay {quoted(self.classes_.tolist())} in every call.")
            known = self.classes_
        positions = np.array(LabelIndex(known).find(found))
        if len(known) < 2 or (positions < 0).any():
            raise ValueError(
                f"y has {quoted(found.tolist())}, and the model's classes are {quoted(known.tolist())}. "
                "Name every class, two at least, in the `classes` of the first call to partial_fit."
            )
        target = labelled_like(X, pd.Series(positions[codes.astype(np.intp)], name=labels.name))
        self._learn_further(X, [target], sample_weight, known)
        return self
