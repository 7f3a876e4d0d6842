"""Trees that minimise training loss plus a price for each leaf, with a proof."""

import math
from time import monotonic
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.alternatives import Alternative, Found, Request, variant
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.observations import observation_weights, written_out_size
from glassfit.data.training import TrainingData
from glassfit.messages import setting
from glassfit.models.trees.base import FEWEST_IN_A_LEAF
from glassfit.models.trees.optimal.coverage import Coverage, coverage_table, describe_coverage
from glassfit.models.trees.single import SingleTree, SingleTreeClassifier, SingleTreeRegressor
from glassfit.rules import NONE, one_of, real, whole

_MOST_DEPTH = 32


def _price_of_chance(data: TrainingData, n_rows: float, least_leaf: float) -> float:
    """About what the luckiest of rows × columns splits gains on noise, to two digits.

    A split's gain in RSS/TSS is χ²/n, or under heavy tails what the smallest leaf gains from the most
    extreme row. Its gain in accuracy is a random walk in the errors, which can turn a leaf only where
    the classes are near even.
    """
    luck = np.log(n_rows * data.schema.n_columns + 1) / n_rows
    if data.classes is None:
        deviations = (data.target - np.average(data.target, weights=data.weights)) / (
            np.ptp(data.target) or 1
        )
        total = np.average(deviations**2, weights=data.weights) * n_rows
        gain = max(2 * luck, (deviations**2).max() / least_leaf / total if total else 0)
    else:
        commonest = np.bincount(data.target.astype(np.intp), data.weights).max() / data.total_weight
        gain = (1 - commonest) * np.sqrt(luck) / 2
    return float(f"{np.clip(gain, 0.01, 0.1):.2g}")


@estimator
class OptimalTree(SingleTree):
    """A tree that an exact search finds.

    Parameters
    ----------
    max_depth : int, default 3
        Each further level makes the search tens to hundreds of times longer.
    leaf_penalty : float or "auto", default "auto"
        What a leaf must add to R² (for classes, to accuracy) to be worth having. "auto" is 0.01, or
        what a split of pure noise or the most extreme row would add if that is more; `leaf_penalty_` has it.
    min_samples_leaf : int or "auto", default "auto"
        The fewest rows in a leaf. The search stays exact, but is slower above 1. For a number, "auto" is
        half the square root of the rows and at least 3, so that no outlier gets a leaf. It is 1 for
        classes, and where `leaf_penalty` is a number.
    thresholds : {"auto", "all", "guess"}, default "auto"
        Search every split, or only those that CART and a boosted model use most. "auto" searches
        all if the table's shape promises that this is quick.
    time_limit : float or None, default 60
        Seconds, after which the fit keeps its best tree, marks it unproved and warns.
    memory_limit : float, default 1500
        Megabytes for the search. A full cache costs time, and never changes the tree.

    Attributes
    ----------
    leaf_penalty_ : float
        The price of a leaf that was used.
    objective_, training_loss_ : float
        The tree's objective, and that without the price of its leaves.
    lower_bound_ : float
        No tree made of `searched_splits()` has a lower objective.
    is_optimal_ : bool
        Whether the bound has reached the objective.
    greedy_objective_ : float
        That of CART's tree with the same limits and penalty, from which the search starts.
    coverage_ : list of dict
        For each column, what `searched_splits` is computed from.
    """

    max_depth: int = parameter(default=3, rule=whole(1, _MOST_DEPTH))
    leaf_penalty: float | str = parameter(default="auto", rule=one_of("auto") | real(0))
    min_samples_leaf: int | str = parameter(default="auto", rule=one_of("auto") | whole(1))
    thresholds: str = parameter(default="auto", rule=one_of("auto", "all", "guess"))
    time_limit: float | None = parameter(default=60.0, rule=NONE | real(0, ends="(]"))
    memory_limit: float = parameter(default=1500, rule=real(0, ends="(]"))

    leaf_penalty_: float = fitted("leaf_penalty")
    objective_: float = fitted("objective")
    lower_bound_: float = fitted("lower_bound")
    is_optimal_: bool = fitted("is_optimal")
    greedy_objective_: float = fitted("greedy_objective")
    training_loss_: float = fitted("training_loss")
    coverage_: list[Coverage] = fitted("coverage", shape="columns")

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        groups: VectorLike = None,
        time: VectorLike = None,
    ) -> Self:
        """Fit to a table as it comes. Reading it counts towards `time_limit`."""
        started = monotonic()
        with self._fitting(X, y, sample_weight, groups=groups, time=time) as data:
            self._fit(data, monotonic() - started)
        return self

    def searched_splits(self) -> pd.DataFrame:
        """For each column, what the search and its proof `covers`, and the `splits` if they are a list.

        A split is a threshold, or the levels on one side, where None is a missing value. The tree's
        own thresholds part the training rows as these do, but lie midway between a node's rows.
        """
        return coverage_table(self.schema_, self.coverage_)

    def _least_leaf(self, n_distinct: int) -> int:
        if self.min_samples_leaf != "auto":
            return int(self.min_samples_leaf)
        if self._has_classes or self.leaf_penalty != "auto":
            return 1
        least = min(max(FEWEST_IN_A_LEAF, math.isqrt(n_distinct) // 2), max(n_distinct // 2, 1))
        return least * self.n_samples_ // n_distinct

    def _fit(self, data: TrainingData, time_spent: float = 0.0) -> None:
        params: dict[str, Any] = self._pose(data) | {"time_spent": time_spent}
        found = _core.fit_optimal_tree(data.sample(), params, data.runner)
        self._keep(data, found["model"], params["task"])
        self.objective_, self.lower_bound_ = found["objective"], found["lower_bound"]
        self.is_optimal_, self.greedy_objective_ = found["is_optimal"], found["start_objective"]
        self.training_loss_, self.coverage_ = found["loss"], found["coverage"]
        self._note_proof(data, params["min_samples_leaf"], found["is_rushed"])

    def _pose(self, data: TrainingData) -> dict[str, Any]:
        """Sets `leaf_penalty_`, and gives the core's parameters."""
        task: dict[str, object] = {
            "criterion": "gini" if data.n_classes else "squared_error",
            "n_classes": data.n_classes,
        }
        is_auto, n_distinct = self.leaf_penalty == "auto", self.n_samples_
        if is_auto:
            # The copies of a row are no further evidence for a split.
            n_distinct = round(written_out_size(data) or len(observation_weights(data)))
        least_leaf = self._least_leaf(n_distinct)
        self.leaf_penalty_ = (
            _price_of_chance(data, float(n_distinct), least_leaf * n_distinct / self.n_samples_)
            if is_auto
            else float(self.leaf_penalty)
        )
        return {
            "task": task,
            "max_depth": int(self.max_depth),
            "leaf_penalty": self.leaf_penalty_,
            "min_samples_leaf": least_leaf,
            "thresholds": self.thresholds,
            "time_limit": None if self.time_limit is None else float(self.time_limit),
            "time_spent": 0.0,
            "memory_limit": float(self.memory_limit),
        }

    def _alternatives(self, request: Request) -> Found:
        self.memory_limit = request.memory_limit
        if (seconds := request.seconds_left) is not None:
            # The other half is for listing the alternatives.
            self.time_limit = max(min(self.time_limit or seconds, seconds / 2), 1e-3)
        with self._fitting(request.X, request.y, **{"sample_weight": None} | request.roles) as data:
            self._fit(data)
            params: dict[str, Any] = self._pose(data) | {"time_limit": request.seconds_left}
            trees, is_complete, is_finished = _core.tree_alternatives(
                data.sample(), params, self.ensemble_, request.tolerance, request.max_models, data.runner
            )
        listed = [self._alternative(tree, loss, params["task"]) for tree, loss in trees]
        if not listed or listed[0].loss > self.objective_ + 1e-9:
            own = self._alternative(self.ensemble_, self.training_loss_, params["task"])
            listed = [own, *listed][: request.max_models]
        splits = (
            "every split"
            if self.thresholds == "all"
            else "the model's thresholds and 10 to 32 bins of each column"
        )
        scope = (
            f"The search is among trees of depth {self.max_depth} or less, with {splits}. Of trees that test "
            "the same columns at the same places, it lists the best."
        )
        return Found(listed, self.objective_, self._objective_name, "tree", scope, is_complete, is_finished)

    def _alternative(self, tree: _core.TreeEnsemble, loss: float, task: dict[str, object]) -> Alternative:
        objective = loss + self.leaf_penalty_ * tree.n_leaves
        note = "This tree is one of several that fit nearly equally well."
        model = variant(self, note, objective_=objective, training_loss_=loss, is_optimal_=False)
        model._keep_tree(tree, task)
        return Alternative(model._splits_in_words(), objective, tree.n_leaves, model)

    @property
    def _objective_name(self) -> str:
        return f"{'error rate' if self._has_classes else 'RSS/TSS'} + {self.leaf_penalty_:g} × leaves"

    def _note_proof(self, data: TrainingData, least_leaf: int, is_rushed: bool) -> None:
        rivals = f"trees of depth {self.max_depth} or less"
        if least_leaf > 1:
            rivals += f" with at least {least_leaf:,} rows in each leaf"
        rivals += " that use the searched splits"
        objective = self._objective_name
        if self.is_optimal_:
            data.notes.add(f"Proved optimal: of the {rivals}, none has a lower {objective}.")
        else:
            data.notes.not_converged(
                f"Not proved optimal: the time limit of {self.time_limit:g} s ended the search. This tree's "
                f"{objective} is {self.objective_:.4g}, and of the {rivals}, none has less "
                f"than {self.lower_bound_:.4g}. Raise {setting('time_limit')} or "
                f"{setting('leaf_penalty')}, or lower {setting('max_depth')}."
            )
        if is_rushed:
            data.notes.add(
                "The time limit is too short to sort a table of this size, so the search covers only the "
                "splits of a greedy tree on a sample of the rows."
            )
        else:
            data.notes.add(describe_coverage(self.schema_, self.coverage_, data.n_classes))
        data.notes.add("These figures are for the training rows. Validate to learn the error on new ones.")
        if self.get_n_leaves() == 1 and self.training_loss_ > 0:
            otherwise = ", or give a rare class more weight" if data.n_classes else ""
            data.notes.add(
                f"No split was found that is worth its price. Lower {setting('leaf_penalty')}{otherwise}."
            )
        if least_leaf > 1 and not data.has_whole_weights:
            data.notes.add("min_samples_leaf counts rows, whatever their weights.")

    def _measures(self) -> dict[str, Any]:
        return {
            "objective": self.objective_,
            "lower_bound": self.lower_bound_,
            "greedy_objective": self.greedy_objective_,
            "converged": self.is_optimal_,
        }


@estimator("model.optimal_tree_regressor")
class OptimalTreeRegressor(OptimalTree, SingleTreeRegressor):
    """The tree with the least RSS/TSS + `leaf_penalty` × leaves, by an exact search."""

    def _measures(self) -> dict[str, Any]:
        is_constant = self.training_loss_ == 0 and self.get_n_leaves() == 1
        return {"r2": np.nan if is_constant else 1 - self.training_loss_} | super()._measures()


@estimator("model.optimal_tree_classifier")
class OptimalTreeClassifier(OptimalTree, SingleTreeClassifier):
    """The tree with the least error rate + `leaf_penalty` × leaves, by an exact search.

    The search counts errors as if each leaf predicted its commonest class, whatever `threshold` is;
    to make one kind of error dearer, use `sample_weight`.
    """

    def _measures(self) -> dict[str, Any]:
        return {"error_rate": self.training_loss_} | super()._measures()
