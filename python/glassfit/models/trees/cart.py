"""Classification and regression trees: exact greedy splits, pruned by weakest link."""

from typing import Any

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes
from glassfit.base.alternatives import Found, Request
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.data.training import TrainingData
from glassfit.messages import counted, quoted, setting
from glassfit.models.trees.base import CLASS_CRITERIA, FEWEST_IN_A_LEAF, GreedyGrowth, in_parts
from glassfit.models.trees.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from glassfit.models.trees.single import SingleTree, SingleTreeClassifier, SingleTreeRegressor
from glassfit.rules import CV, one_of, real, whole
from glassfit.sections import parameter_fields

_FEWEST_ROWS_TO_VALIDATE = 10
#: The core tries every set of up to this many levels.
_MOST_ENUMERATED = 12
#: The alternatives to a deeper tree are too many to search.
_SMALL_DEPTH = 4


@estimator
class DecisionTree(GreedyGrowth, SingleTree):
    """A greedy tree, and its pruning.

    Parameters
    ----------
    ccp_alpha : "cv" or float, default "cv"
        The cost-complexity penalty for each leaf, in mean impurity. 0 prunes nothing.
    min_samples_leaf : int or "auto", default "auto"
        The fewest rows in a leaf. "auto" is 3, so that no leaf reveals one row's target; but it is 1
        where `ccp_alpha` is a number, which gives scikit-learn's tree.
    cv : int, splitter or list of splits, default 10
        The folds of ``ccp_alpha="cv"``. Under 10 rows nothing is pruned.
    rule : {"1se", "min"}, default "1se"
        Take the smallest tree within one standard error of the least validation loss, or the least.

    Attributes
    ----------
    ccp_alpha_ : float
        The penalty at which the tree was pruned.
    pruning_table_ : DataFrame
        Each subtree that is best at some penalty: its `leaves`, the lowest such `alpha`, its training
        `impurity` and, after validation, `cv_loss` and the `cv_std_error` of its gap to the least.
    cv_loss_name_ : str
        What `cv_loss` is.
    """

    ccp_alpha: float | str = parameter(default="cv", rule=one_of("cv") | real(0))
    min_samples_leaf: int | str = parameter(default="auto", rule=one_of("auto") | whole(1))
    cv: Any = parameter(default=10, rule=CV)
    rule: str = parameter(default="1se", rule=one_of("1se", "min"))

    ccp_alpha_: float = fitted("ccp_alpha")
    pruning_table_: pd.DataFrame = fitted("pruning_table")
    cv_loss_name_: str = fitted("cv_loss_name")

    def plot_pruning(self, ax: Axes | None = None) -> Axes:
        """The loss against the number of leaves, with the chosen size marked."""
        from glassfit.models.trees.plots.pruning import draw_pruning

        n_leaves = self.get_n_leaves()
        return draw_pruning(self.pruning_table_, n_leaves, f"{self.cv_loss_name_} of {self._subject}", ax)

    @property
    def _pruned_by(self) -> str:
        return self.criterion

    @property
    def _least_leaf(self) -> int:
        if self.min_samples_leaf != "auto":
            return int(self.min_samples_leaf)
        return min(FEWEST_IN_A_LEAF, max(self.n_samples_ // 2, 1)) if self.ccp_alpha == "cv" else 1

    def _fit(self, data: TrainingData) -> None:
        validates = self.ccp_alpha == "cv"
        can_validate = validates and self.n_samples_ >= _FEWEST_ROWS_TO_VALIDATE
        parts = in_parts(data, self.cv) if validates else None
        divided, splits = parts[::2] if parts else (data, data.folds(self.cv) if can_validate else [])
        growth = self._growth(data)
        settings = {
            **growth,
            "prune_criterion": self._pruned_by,
            "ccp_alpha": 0.0 if validates else float(self.ccp_alpha),
            "standard_errors": float(self.rule == "1se"),
        }
        tree, self.ccp_alpha_, steps = _core.fit_cart(divided.sample(), splits, settings, data.runner)
        self._keep(data, tree, growth["task"])
        self.pruning_table_ = pd.DataFrame({name: column[::-1] for name, column in steps.items()})
        loss_names = {"squared_error": "mean squared error", "error": "error rate"}
        self.cv_loss_name_ = loss_names.get(self._pruned_by, "Brier score")
        if splits:
            self._note_pruning(data, len(splits))
        elif validates:
            data.notes.add("There are too few rows to validate, so the tree was not pruned. Distrust it.")
        self._note_levels(data)
        if not divided.has_whole_weights:
            data.notes.add("In the table, n is a sum of weights. The limits on sizes count rows.")

    def _alternatives(self, request: Request) -> Found:
        """The alternatives to the optimal tree of the same depth."""
        if (depth := max(self.get_depth(), 1)) > _SMALL_DEPTH:
            raise ValueError(
                f"alternatives takes trees of depth {_SMALL_DEPTH} or less, but this {type(self).__name__} "
                f"has depth {depth}. Fit it with a lower {setting('max_depth')}."
            )
        cls = OptimalTreeClassifier if self._has_classes else OptimalTreeRegressor
        shared = parameter_fields(cls).keys() & self.get_params().keys()
        settings: dict[str, Any] = {name: getattr(self, name) for name in shared} | {"max_depth": depth}
        return cls(**settings)._alternatives(request)

    def _note_pruning(self, data: TrainingData, n_folds: int) -> None:
        choice = (
            "the smallest within one paired standard error of the"
            if self.rule == "1se"
            else "the one with the"
        )
        data.notes.add(
            f"Of {counted(len(self.pruning_table_), 'pruned tree')}, this is {choice} least "
            f"{self.cv_loss_name_} in {counted(n_folds, 'fold')}."
        )

    def _note_levels(self, data: TrainingData) -> None:
        many = [
            self.schema_.name(j)
            for j, levels in self.schema_.levels.items()
            if not levels.ordered
            and len(levels.labels) > _MOST_ENUMERATED
            and self.feature_importances_[j] > 0
        ]
        if many:
            data.notes.add(f"Distrust splits on {quoted(many)}: among many levels, some set fits by chance.")
        if many and data.n_classes > 2:
            data.notes.add(
                f"Where a node has over {_MOST_ENUMERATED} levels, they were sorted by each class's share "
                "and by the shares' first principal component, which may miss the best set."
            )

    def _chosen_step(self) -> pd.Series:
        return self.pruning_table_.iloc[int(np.argmax(self.pruning_table_["alpha"] <= self.ccp_alpha_))]

    def _measures(self) -> dict[str, Any]:
        step = self._chosen_step()
        validated = {f"cv_{self.cv_loss_name_.lower().replace(' ', '_')}": step.get("cv_loss")}
        return {"ccp_alpha": self.ccp_alpha_} | (validated if "cv_loss" in step else {})


@estimator("model.decision_tree_regressor")
class DecisionTreeRegressor(DecisionTree, SingleTreeRegressor):
    """A tree of exact splits that each most reduce squared error, pruned by cross-validation."""

    @property
    def _typical_error(self) -> float | None:
        step = self._chosen_step()
        return float(np.sqrt(step["cv_loss"])) if "cv_loss" in step else None

    def _measures(self) -> dict[str, Any]:
        variance = self.pruning_table_["impurity"].iloc[0]
        r2 = 1 - self._chosen_step()["impurity"] / variance if variance else np.nan
        return {"r2": r2} | super()._measures()


@estimator("model.decision_tree_classifier")
class DecisionTreeClassifier(DecisionTree, SingleTreeClassifier):
    """A tree of exact splits that each most reduce impurity, pruned by cross-validation.

    Parameters
    ----------
    criterion : {"gini", "entropy", "error"}, default "gini"
        The impurity that each split reduces most.
    prune_criterion : {"impurity", "error"}, default "impurity"
        Prune by the `criterion` and validate by Brier score, or do both by error rate.
    """

    criterion: str = parameter(default="gini", rule=CLASS_CRITERIA)
    prune_criterion: str = parameter(default="impurity", rule=one_of("impurity", "error"))

    @property
    def _pruned_by(self) -> str:
        return "error" if self.prune_criterion == "error" else self.criterion
