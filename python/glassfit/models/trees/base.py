"""What models share whose leaves hold averages: single trees and forests."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray, IntArray
from glassfit.base.estimator import Estimator
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import TreePredictor, suits_its_model
from glassfit.data.folds import Split
from glassfit.data.training import TrainingData
from glassfit.rules import NONE, one_of, whole

NUMBER_CRITERIA = one_of("squared_error")
FEWEST_IN_A_LEAF = 3
CLASS_CRITERIA = one_of("gini", "entropy", "error")


def in_parts(data: TrainingData, cv: Any) -> tuple[TrainingData, IntArray, list[Split]] | None:
    """A table of counts with each row's count divided among folds: the parts, their rows and the splits.

    Trees then count in leaves, and leave out, the cases that the table stands for. None for other tables.
    """
    if not isinstance(cv, Integral) or (shares := data.fold_maker.held_out_shares(cv)) is None:
        return None
    assert data.fold_maker.counts is not None
    (folds, rows), (parts, splits) = np.nonzero(shares), data.validation(cv)
    counts = np.maximum(np.round(shares[folds, rows] * data.fold_maker.counts[rows]), 1)
    response = replace(parts.response, weights=counts, has_frequency_weights=True)
    return replace(parts, response=response), rows, splits


@estimator
class TreeModel(Estimator):
    """A model that predicts through trees.

    Attributes
    ----------
    feature_importances_ : ndarray
        Each column's share of the impurity that the splits remove.
    n_samples_ : int
        The training rows, with frequency weights counted as copies.
    ensemble_ : TreeEnsemble
        The tree or trees, as the core holds them.
    """

    predictor_: TreePredictor = fitted("predictor", check=suits_its_model)
    feature_importances_: FloatArray = fitted("feature_importances", shape="columns")
    n_samples_: int = fitted("n_samples")

    @property
    def ensemble_(self) -> _core.TreeEnsemble:
        return self.predictor_.ensemble

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        self.n_samples_ = data.n_observations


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
    min_samples_leaf : int, default 3
        The fewest rows in a leaf. A leaf of one row would hold that row's target, and so reveal it.
    min_samples_split : int, default 2
        The fewest rows in a node that is split.
    """

    criterion: str = parameter(default="squared_error", rule=NUMBER_CRITERIA)
    max_depth: int | None = parameter(default=None, rule=NONE | whole(1))
    max_leaf_nodes: int | None = parameter(default=None, rule=NONE | whole(2))
    min_samples_leaf: int | str = parameter(default=FEWEST_IN_A_LEAF, rule=whole(1))
    min_samples_split: int = parameter(default=2, rule=whole(2))

    @property
    def _least_leaf(self) -> int:
        return int(self.min_samples_leaf)

    def _growth(self, data: TrainingData) -> dict[str, dict[str, object]]:
        """The core's `task` and `limits`."""
        sizes = ("max_depth", "max_leaf_nodes", "min_samples_split")
        limits = {name: getattr(self, name) and int(getattr(self, name)) for name in sizes}
        limits["min_samples_leaf"] = self._least_leaf
        return {"task": {"criterion": self.criterion, "n_classes": data.n_classes}, "limits": limits}
