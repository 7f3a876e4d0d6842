"""Bagging and random forests."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, IntArray, RowArray
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import TreePredictor, class_shares
from glassfit.base.tasks import Classifier, Regressor
from glassfit.data.codings import Dates, LeftOut
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, counted
from glassfit.metrics.numbers import r_squared
from glassfit.models.trees.base import (
    CLASS_CRITERIA,
    GreedyGrowth,
    in_parts,
)
from glassfit.results.summary import Summary
from glassfit.rules import NONE, one_of, real, whole

_COUNT_OR_SHARE = NONE | whole(1) | real(0, 1, ends="(]")
_FEATURES = one_of("sqrt", "log2") | _COUNT_OR_SHARE
#: A table of no more different rows lists cases that recur, and every tree should see each.
_FEW_ROWS = 10
#: Each count of a table of counts is drawn in so many parts.
_N_PARTS = 10


def _count(size: float | None, available: int) -> int:
    if size is None:
        return available
    return int(size) if isinstance(size, Integral) else max(1, int(size * available))


@dataclass(frozen=True, eq=False)
class Grown:
    ensemble: _core.TreeEnsemble
    measured: dict[str, FloatArray]
    #: For a forest that was fitted on a cluster: the block of each row, and of each tree.
    blocks: tuple[RowArray, IntArray] | None = None


def clusters(data: TrainingData) -> RowArray | None:
    """A group, or the copies of a row, are drawn together, so that none tests a tree that saw another."""
    units = data.fold_maker.units
    return units.astype(np.uint32) if data.response.groups is not None or units.max() >= _FEW_ROWS else None


def _blocks_note(row_blocks: RowArray, tree_blocks: IntArray) -> str:
    sizes, n_rows = np.bincount(row_blocks), len(row_blocks)
    if len(sizes) == 1:
        return f"The trees grew on a cluster, and each drew its sample from all {counted(n_rows, 'row')}."
    n_unseen = n_rows - sizes[np.unique(tree_blocks)].sum()
    return (
        f"The trees grew on a cluster. The {n_rows:,} rows were dealt at random into {len(sizes):,} blocks, "
        f"and each tree drew its sample from one block of about {n_rows // len(sizes):,}; row_blocks_ and "
        "tree_blocks_ say which. A row is predicted out of bag by the trees of its own block alone, so "
        "those figures are pessimistic."
    ) + (f" No tree saw {counted(n_unseen, 'row')}; more trees would." if n_unseen else "")


@estimator
class Forest(GreedyGrowth):
    """The mean of unpruned trees, each grown on a bootstrap sample of the rows, or of their groups.

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    max_features : int, float, "sqrt", "log2" or None, default None
        How many columns to draw, or what share of them; None is all.
    feature_sampling : {"split", "tree"}, default "split"
        Draw the columns for each split, or once for each tree.
    max_samples : int or float, optional
        How many rows each tree draws, or what share of them; by default as many as there are.

    Attributes
    ----------
    oob_prediction_ : ndarray
        Each training row's prediction, or its probabilities, from the trees that did not draw it; NaN if
        all did.
    oob_score_ : float
        The R² of those predictions, or for classes their accuracy.
    oob_errors_ : DataFrame
        Their error, by number of trees.
    importances_ : DataFrame
        By column: out-of-bag `permutation` importance, its `std` over trees, and `impurity`.
    max_features_ : int
        The number of columns that were drawn.
    row_blocks_, tree_blocks_ : ndarray
        Only after `fit_large` on a cluster: each tree drew from the rows that have its block number.
        A row of weight 0 has -1.
    """

    n_estimators: int = parameter(default=100, rule=whole(1), kw_only=False)
    max_features: Any = parameter(default=None, rule=_FEATURES)
    feature_sampling: str = parameter(default="split", rule=one_of("split", "tree"))
    max_samples: float | None = parameter(default=None, rule=_COUNT_OR_SHARE)

    max_features_: int = fitted("max_features")
    oob_score_: float = fitted("oob_score")
    oob_prediction_: FloatArray = fitted(
        "oob_prediction",
        by_row=True,
        check=lambda model: model.oob_prediction_.shape[1:] == np.shape(getattr(model, "classes_", 0)),
    )
    oob_errors_: pd.DataFrame = fitted(
        "oob_errors",
        check=lambda model: (
            0 < len(model.oob_errors_) <= model.ensemble_.n_trees
            and (model._has_classes or "mean_squared_error" in model.oob_errors_)
        ),
    )
    importances_: pd.DataFrame = fitted(
        "importances",
        shape="columns",
        check=lambda model: {"permutation", "std", "impurity"} <= set(model.importances_),
    )
    row_blocks_: IntArray = fitted("row_blocks", shape="_", by_row=True)
    tree_blocks_: IntArray = fitted(
        "tree_blocks",
        shape="_",
        optional=True,
        check=lambda model: len(model.tree_blocks_) == model.ensemble_.n_trees,
    )

    _waived_checks: ClassVar[dict[str, str]] = {
        f"check_sample_weight_equivalence_on_{kind}_data": "the copies in a table of few rows are drawn apart"
        for kind in ("dense", "sparse")
    }
    #: What `oob_score_` and the squared error are called.
    _score_name: ClassVar[str]
    _loss_name: ClassVar[str]

    def summary(self) -> Summary:
        """The columns by importance, and the fit to rows that each tree did not see."""
        stats: dict[str, Any] = {
            "n": self.n_samples_,
            "trees": self.ensemble_.n_trees,
            "max_features": self.max_features_,
        }
        # In time, the trees that did not draw a row still saw its neighbours on both sides.
        if "time" not in self.roles_:
            stats[f"oob_{self._score_name}"] = self.oob_score_
            stats[f"oob_{self.oob_errors_.columns[0]}"] = self.oob_errors_.iloc[-1, 0]
        reading = (
            f"'permutation' is the rise in a tree's out-of-bag {self._loss_name} when the column is "
            "shuffled, and 'std' its spread over trees. Columns that stand in for each other share it. "
            "'impurity' is a share of the training gain, which flatters columns of many values."
        )
        table = self.importances_.sort_values("permutation", ascending=False, kind="stable")
        return Summary(f"{type(self).__name__} of {self._subject}", table, stats, [*self.notes_, reading])

    def plot(self, ax: Axes | None = None, *, max_columns: int = 20) -> Axes:
        """Out-of-bag permutation importance, with its spread over trees."""
        from glassfit.models.trees.plots.forest import draw_importances

        whole(1).check("max_columns", max_columns)
        return draw_importances(self.importances_, self._subject, self._loss_name, max_columns, ax)

    def plot_errors(self, ax: Axes | None = None) -> Axes:
        """Out-of-bag error by number of trees. Where it has levelled off, more trees will not help."""
        from glassfit.models.trees.plots.forest import draw_errors

        return draw_errors(self.oob_errors_, self._subject, self._loss_name, ax)

    def _fit(self, data: TrainingData, grow: Callable[[dict[str, Any]], Grown] | None = None) -> None:
        """`grow` takes the core's place where `data` lacks the columns."""
        whole_rows, parts = data, None if grow else in_parts(data, _N_PARTS)
        data = parts[0] if parts else data
        columns = [
            j for j in range(self.schema_.n_columns) if not isinstance(self.schema_.coding(j), LeftOut)
        ]
        self.max_features_, n_draws = (
            self._n_features(len(columns) or 1),
            _count(self.max_samples, data.n_rows),
        )
        if n_draws > data.n_rows:
            raise ParameterError(
                "max_samples", f"is {n_draws:,}, but X has only {counted(data.n_rows, 'row')}."
            )
        settings = {
            **self._growth(data),
            "n_trees": int(self.n_estimators),
            "first_tree": 0,
            "n_draws": n_draws,
            "columns": columns,
            "max_features": self.max_features_,
            "feature_sampling": self.feature_sampling,
            "seed": data.seed,
        }
        grown = (
            grow(settings)
            if grow
            else Grown(
                *_core.fit_forest(data.sample(), None if parts else clusters(data), settings, data.runner)
            )
        )
        self.predictor_, measured = TreePredictor(self._link, grown.ensemble), grown.measured
        self.feature_importances_ = measured["impurity_share"]
        self.importances_ = pd.DataFrame(
            {
                "permutation": measured["rise"],
                "std": measured["rise_std"],
                "impurity": measured["impurity_share"],
            },
            index=pd.Index(self.schema_.names, name="column"),
        )
        predicted, errors = self._read_out_of_bag(measured)
        by_row = pd.DataFrame(predicted).groupby(parts[1]).mean().to_numpy() if parts else predicted
        self.oob_prediction_ = whole_rows.spread_to_given(by_row.reshape(-1, *predicted.shape[1:]))
        curve = pd.DataFrame(errors, index=pd.Index(np.arange(self.n_estimators) + 1, name="trees"))
        self.oob_errors_ = curve[curve.notna().all(axis=1) | (curve.index == self.n_estimators)]
        scored = ~np.isnan(measured["prediction"][:, 0])
        weights = None if data.weights is None else data.weights[scored]
        self.oob_score_ = (
            self._score_of(data.target[scored], predicted[scored], weights) if scored.any() else np.nan
        )
        always_drawn = ~scored
        if grown.blocks is not None:
            self.row_blocks_ = data.spread_to_given(grown.blocks[0].astype(np.intp), -1)
            self.tree_blocks_ = grown.blocks[1]
            always_drawn &= np.isin(*grown.blocks)
            data.notes.add(_blocks_note(*grown.blocks))
        if always_drawn.any():
            data.notes.add(
                f"Every tree drew {counted(always_drawn.sum(), 'row')}, which the out-of-bag figures leave "
                "out. More trees would cover them."
            )
        if data.response.time is not None or any(isinstance(c, Dates) for c in self.schema_.codings.values()):
            data.notes.add(
                "The out-of-bag figures are for rows within the training period. gf.cross_validate measures "
                "the error on later ones."
            )

    def _n_features(self, n_columns: int) -> int:
        if isinstance(self.max_features, str):
            return max(1, int(math.sqrt(n_columns) if self.max_features == "sqrt" else math.log2(n_columns)))
        return min(_count(self.max_features, n_columns), n_columns)

    def _read_out_of_bag(self, measured: dict[str, FloatArray]) -> tuple[FloatArray, dict[str, FloatArray]]:
        """The predictions, and the errors after each tree."""
        raise NotImplementedError

    def _score_of(self, target: FloatArray, predicted: FloatArray, weights: FloatArray | None) -> float:
        raise NotImplementedError


@estimator
class ForestRegressor(Forest, Regressor):
    """A forest whose leaves hold means.

    Parameters
    ----------
    min_samples_leaf : int, default 2
        The fewest rows in a leaf. A leaf of one row would hold that row's target, and so reveal it.
    """

    min_samples_leaf: int | str = parameter(default=2, rule=whole(1))

    _score_name: ClassVar[str] = "r2"
    _loss_name: ClassVar[str] = "mean squared error"

    @property
    def _typical_error(self) -> float | None:
        error = float(self.oob_errors_["mean_squared_error"].iloc[-1])
        return None if math.isnan(error) or "time" in self.roles_ else math.sqrt(error)

    def _read_out_of_bag(self, measured: dict[str, FloatArray]) -> tuple[FloatArray, dict[str, FloatArray]]:
        return measured["prediction"][:, 0], {"mean_squared_error": measured["squared_error"]}

    def _score_of(self, target: FloatArray, predicted: FloatArray, weights: FloatArray | None) -> float:
        return r_squared(float(np.average((target - predicted) ** 2, weights=weights)), target, weights)


@estimator
class ForestClassifier(Forest, Classifier):
    """A forest whose leaves hold the shares of classes.

    Its probabilities are shrunk towards the classes' overall shares as far as out-of-bag rows support.

    Parameters
    ----------
    criterion : {"gini", "entropy", "error"}, default "gini"
        The impurity that each split reduces most.
    """

    criterion: str = parameter(default="gini", rule=CLASS_CRITERIA)

    _score_name: ClassVar[str] = "accuracy"
    _loss_name: ClassVar[str] = "Brier score"

    def _read_out_of_bag(self, measured: dict[str, FloatArray]) -> tuple[FloatArray, dict[str, FloatArray]]:
        errors = {"brier_score": measured["squared_error"], "error_rate": measured["error_rate"]}
        return class_shares(measured["prediction"]), errors

    def _score_of(self, target: FloatArray, predicted: FloatArray, weights: FloatArray | None) -> float:
        return float(
            np.average(self._decide(predicted) == self.classes_[target.astype(np.intp)], weights=weights)
        )


@estimator("model.random_forest_regressor")
class RandomForestRegressor(ForestRegressor):
    """The mean of unpruned trees, each grown on a bootstrap sample with a random choice of columns.

    Parameters
    ----------
    max_features : int, float, "sqrt", "log2" or None, default 0.7
        How many columns to draw, or what share of them; None is all.
    """

    max_features: Any = parameter(default=0.7, rule=_FEATURES)


@estimator("model.random_forest_classifier")
class RandomForestClassifier(ForestClassifier):
    """The mean class shares of unpruned trees, each on a bootstrap sample with a random choice of columns.

    Parameters
    ----------
    max_features : int, float, "sqrt", "log2" or None, default "sqrt"
        How many columns to draw, or what share of them; None is all.
    """

    max_features: Any = parameter(default="sqrt", rule=_FEATURES)


@estimator("model.bagging_regressor")
class BaggingRegressor(ForestRegressor):
    """Bagged trees: a `RandomForestRegressor` whose splits see every column by default."""


@estimator("model.bagging_classifier")
class BaggingClassifier(ForestClassifier):
    """Bagged trees: a `RandomForestClassifier` whose splits see every column by default."""
