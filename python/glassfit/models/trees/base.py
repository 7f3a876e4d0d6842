"""What models share whose leaves hold averages: single trees and forests."""

from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data.training import TrainingData
from glassfit.results.explanation import Explanation
from glassfit.rules import NONE, one_of, whole

NUMBER_CRITERIA = one_of("squared_error")
CLASS_CRITERIA = one_of("gini", "entropy", "error")


def class_shares(outputs: FloatArray) -> FloatArray:
    """A column for each class, from trees that store only the second of two."""
    shares = outputs.clip(0, 1)
    return np.concatenate([1 - shares, shares], axis=-1) if shares.shape[-1] == 1 else shares


def few_outputs(model: Any, X: TableLike) -> FloatArray | None:
    """The output of a model's `ensemble_` in one call, if X is a few rows that need no encoding."""
    model._require_fitted()
    schema = model.schema_
    return None if schema.codings or schema.given_names else model.ensemble_.predict_few(X)


@estimator
class TreeModel(Estimator):
    """A model that predicts through trees.

    Attributes
    ----------
    feature_importances_ : ndarray
        Each column's share of the impurity that the splits remove.
    n_samples_ : int
        The training rows, with whole weights counted as copies.
    ensemble_ : TreeEnsemble
        The tree or trees, as the core holds them.
    """

    ensemble_: _core.TreeEnsemble = fitted(
        "ensemble",
        check=lambda model: (
            (model.ensemble_.n_columns, model.ensemble_.n_outputs)
            == (model.n_features_in_, model._axis_lengths["scores"])
        ),
    )
    feature_importances_: FloatArray = fitted("feature_importances", shape="columns")
    n_samples_: int = fitted("n_samples")

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.n_samples_ = data.n_observations

    @property
    def _size(self) -> int:
        return self.ensemble_.n_leaves

    def _outputs(self, table: _core.Table) -> FloatArray:
        return self.ensemble_.predict(table, self._runner())

    def _shares(self, table: _core.Table) -> tuple[FloatArray, FloatArray, FloatArray]:
        return *self.ensemble_.shapley(table, self._runner()), self._outputs(table)


@estimator
class TreeRegressor(TreeModel, Regressor):
    def predict(self, X: TableLike) -> FloatArray:
        """A number for each row."""
        outputs = few_outputs(self, X)
        return super().predict(X) if outputs is None else outputs

    def explain(self, X: TableLike) -> Explanation:
        """Path-dependent Shapley values, which add up to the prediction."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table))

    def _predict(self, table: _core.Table) -> FloatArray:
        return self._outputs(table)[:, 0]


@estimator
class TreeClassifier(TreeModel, Classifier):
    def explain(self, X: TableLike) -> Explanation:
        """Path-dependent Shapley values, which add up to the probability."""
        table = self._encode(X)
        return self._explanation(table, *self._shares(table), "probability")

    def _predict_proba(self, table: _core.Table) -> FloatArray:
        return class_shares(self._outputs(table))


@estimator
class GreedyGrowth(TreeModel):
    """The settings of trees that take the best split at each node.

    Parameters
    ----------
    criterion : {"squared_error"}, default "squared_error"
        The impurity that each split reduces most.
    max_depth : int, optional
        The most splits between the root and a leaf.
    max_leaf_nodes : int, optional
        The most leaves. The leaf that gains most is split first.
    min_samples_leaf : int, default 1
        The fewest rows in a leaf.
    min_samples_split : int, default 2
        The fewest rows in a node that is split.
    """

    criterion: str = parameter(default="squared_error", rule=NUMBER_CRITERIA)
    max_depth: int | None = parameter(default=None, rule=NONE | whole(1))
    max_leaf_nodes: int | None = parameter(default=None, rule=NONE | whole(2))
    min_samples_leaf: int = parameter(default=1, rule=whole(1))
    min_samples_split: int = parameter(default=2, rule=whole(2))

    def _growth(self, data: TrainingData) -> dict[str, dict[str, object]]:
        """The core's `task` and `limits`."""
        sizes = ("max_depth", "max_leaf_nodes", "min_samples_leaf", "min_samples_split")
        limits = {name: getattr(self, name) and int(getattr(self, name)) for name in sizes}
        return {"task": {"criterion": self.criterion, "n_classes": data.n_classes}, "limits": limits}
