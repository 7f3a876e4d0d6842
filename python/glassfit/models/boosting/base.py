"""What boosted regressors and classifiers share."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, IntArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator
from glassfit.base.loss_regressor import trial_sample
from glassfit.base.monotone import read_directions, unordered_levels
from glassfit.base.parameters import estimator, fitted, parameter
from glassfit.base.predictors import TreePredictor, suits_its_model
from glassfit.data import vectors
from glassfit.data.containers import read_table
from glassfit.data.observations import observation_weights, written_out_size
from glassfit.data.response import Response
from glassfit.data.roles import read_role, role_cells, with_remembered
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, counted, setting
from glassfit.models.boosting import sizing
from glassfit.models.boosting.interactions import INTERACTION_WORDS, read_interactions
from glassfit.models.boosting.rows import BoostedRows, HeldOut, InMemory, Reading
from glassfit.results.summary import Summary
from glassfit.rules import BY_COLUMN, CV, FLAG, NONE, SEVERAL, one_of, real, whole

AUTO = one_of("auto")
#: A fit was cut short if the last tenth of its rounds removed this share of the first held-out loss.
_STEEP_FALL = 0.01
#: With fewer copies than this of the average row, rows count as they are, which is much quicker.
_FEW_COPIES = 1.25


@estimator
class GradientBoosting(Estimator):
    """A sum of small trees, each fitted to what the earlier ones left.

    Parameters
    ----------
    n_estimators : int, optional
        Rounds, each of one tree (with more than two classes, one for each). With early stopping it
        is the limit. By default at most 1,000 (700 for the longest tables), or 200 without early stopping.
    learning_rate : float or "auto", default "auto"
        The share of each tree that is added. ``"auto"`` follows the number of rows and of rounds.
    linear_start : bool or "auto", default "auto"
        Whether boosting starts from half of a shrunken linear model, written as one small tree for each
        column. It needs early stopping, and a loss other than a quantile's. ``"auto"`` is true for up to
        50,000 rows of 2 to 1,000 columns, unless the rounds, the rate or a limit on the trees is given.
    max_leaf_nodes : int, None or "auto", default "auto"
        From 12 to 64, by the number of rows.
    max_depth : int, optional
        The most splits between a tree's root and a leaf.
    min_samples_leaf : int or "auto", default "auto"
        1, and more for a quantile that is far from the median.
    l2_regularization : float, default 1
        Added to a leaf's curvature, which for squared error is its number of rows.
    path_smoothing : float, default 5
        A node's value is averaged with its parent's, which counts as this many rows.
    split_noise : float or "auto", default "auto"
        Splits whose gains differ by about this many times what chance gives are chosen among at
        random, which smooths the model. 0 always takes the best. ``"auto"`` is 3, or 1.5 after a
        linear start.
    subsample : float or "auto", default "auto"
        The share of rows that each tree sees: all of up to 200,000, and 45% of a million.
    max_features : float or "auto", default "auto"
        The share of columns that each split sees: half for a small table, all for a large one.
    max_bins : int or "auto", default "auto"
        The most bins of a numeric column: 255, and in a table of over 255 columns fewer for one that has
        few rows to place them by. Categories keep all their labels.
    early_stopping : bool or "auto", default "auto"
        Whether held-out rows choose the number of rounds. ``"auto"`` is true unless `n_estimators`
        is given and `X_val` is not.
    cv : int, splitter or list of splits, default 3
        The folds that choose the number of rounds and calibrate a quantile; the model learns from
        every row. Of a number of folds, a large table uses just enough to hold out 5,000 rows.
    n_iter_no_change : int, default 30
        The least number of rounds without progress that ends a fit.
    monotonic_cst : dict by column, or list, optional
        1 where the prediction (the probability of `pos_label`) may only rise, -1 where only fall.
    interaction_cst : list of groups of columns, "pairwise" or "no_interactions", optional
        Only columns of one group meet in a branch. Those in no group form one of their own.

    Attributes
    ----------
    n_iter_ : int
        The rounds in the model. The trees of a linear start count as part of the first.
    training_curve_ : DataFrame
        The mean loss by round, in `training` and, with early stopping, `held_out`.
    feature_importances_ : array
        Each column's share of the gain of all splits.
    directions_ : ndarray
        For each column: 1 if the ensemble's score can only rise with it, -1 if only fall, else 0.
    stats_ : dict
        The measures of fit in `summary`.
    ensemble_ : TreeEnsemble
        The trees, as the core holds them.
    """

    n_estimators: int | None = parameter(default=None, rule=NONE | whole(1))
    learning_rate: float | str = parameter(default="auto", rule=AUTO | real(0, 1, ends="(]"))
    linear_start: bool | str = parameter(default="auto", rule=AUTO | FLAG, absent=False)
    max_leaf_nodes: int | str | None = parameter(default="auto", rule=AUTO | NONE | whole(2))
    max_depth: int | None = parameter(default=None, rule=NONE | whole(1))
    min_samples_leaf: int | str = parameter(default="auto", rule=AUTO | whole(1))
    l2_regularization: float = parameter(default=1.0, rule=real(0))
    path_smoothing: float = parameter(default=5.0, rule=real(0))
    split_noise: float | str = parameter(default="auto", rule=AUTO | real(0, 1e6))
    subsample: float | str = parameter(default="auto", rule=AUTO | real(0, 1, ends="(]"))
    max_features: float | str = parameter(default="auto", rule=AUTO | real(0, 1, ends="(]"))
    max_bins: int | str = parameter(default="auto", rule=AUTO | whole(2, sizing.MOST_BINS))
    early_stopping: bool | str = parameter(default="auto", rule=AUTO | FLAG)
    cv: Any = parameter(default=3, rule=CV)
    n_iter_no_change: int = parameter(default=30, rule=whole(1))
    monotonic_cst: Any = parameter(default=None, rule=NONE | BY_COLUMN)
    interaction_cst: Any = parameter(default=None, rule=NONE | one_of(*INTERACTION_WORDS) | SEVERAL)

    predictor_: TreePredictor = fitted("predictor", check=suits_its_model)
    n_iter_: int = fitted(
        "n_iter",
        check=lambda model: (
            0 <= model._n_start_trees <= model.ensemble_.n_columns * model.ensemble_.n_outputs
        ),
    )
    training_curve_: pd.DataFrame = fitted(
        "training_curve", check=lambda model: "training" in model.training_curve_
    )
    feature_importances_: FloatArray = fitted("feature_importances", shape="columns")
    directions_: IntArray = fitted(
        "directions", shape="columns", check=lambda model: set(model.directions_) <= {-1, 0, 1}
    )
    stats_: dict[str, Any] = fitted("stats")

    @property
    def ensemble_(self) -> _core.TreeEnsemble:
        return self.predictor_.ensemble

    @property
    def _n_start_trees(self) -> int:
        return self.ensemble_.n_trees - self.n_iter_ * self.ensemble_.n_outputs

    def fit(
        self,
        X: TableLike,
        y: VectorLike = None,
        sample_weight: VectorLike = None,
        *,
        groups: VectorLike = None,
        time: VectorLike = None,
        X_val: TableLike = None,
        y_val: VectorLike = None,
        sample_weight_val: VectorLike = None,
    ) -> Self:
        """Fit to a table as it comes. `X_val` and `y_val` choose the number of rounds in place of `cv`."""
        with self._fitting(X, y, sample_weight, groups=groups, time=time) as data:
            self._fit(data, held_out=self._held_out(X_val, y_val, sample_weight=sample_weight_val))
        return self

    def summary(self) -> Summary:
        """Each column's importance and constraint, with the loss in training and on held-out rows."""
        table = self._importances().to_frame()
        if self.directions_.any():
            words = np.array(["", "rises", "falls"])[self._orientation * self.directions_]
            table["constraint"] = pd.Series(words, index=list(self.schema_.names))
        caution = (
            "Importance is a column's share of the gain of all splits. It shows what the model uses, not "
            "what causes the outcome, and related columns divide it."
        )
        title = f"Gradient boosting of {self._subject}, by {self._loss_name}"
        return Summary(title, table, dict(self.stats_), [*self.notes_, caution])

    def plot(self, ax: Axes | None = None) -> Axes:
        """The columns, by their share of the gain of all splits."""
        from glassfit.results.plots.bars import bars

        return bars(self._importances(), f"share of the gain in predicting {self._subject}", ax)

    def plot_training(self, ax: Axes | None = None) -> Axes:
        """The loss by round, and where the model stops."""
        from glassfit.models.boosting.plots import training_curve

        return training_curve(self.training_curve_, self.n_iter_, f"{self._loss_name} of {self._subject}", ax)

    @property
    def _loss_name(self) -> str:
        raise NotImplementedError

    @property
    def _loss_unit(self) -> float:
        """Turns the core's loss into the one that is reported."""
        return 1.0

    @property
    def _level(self) -> float | None:
        """The quantile that the loss predicts, if it predicts one."""
        return None

    def _core_loss(self) -> Any:
        raise NotImplementedError

    def _held_out_response(self, y_val: pd.Series, **roles: Any) -> Response:
        raise NotImplementedError

    def _held_out(self, X_val: TableLike, y_val: VectorLike, **roles: VectorLike) -> HeldOut | None:
        """A role that named a column of X is read from that column of `X_val`."""
        if all(given is None for given in (X_val, y_val, *roles.values())):
            return None
        if X_val is None or (y_val := self._target(X_val, y_val)) is None:
            raise ValueError("Validation rows need both X_val and y_val.")
        if not self.early_stopping:
            raise ValueError("X_val is for early stopping, but early_stopping is False.")
        table, raw = self._encode(X_val), read_table(X_val)
        if not table.n_rows:
            raise ValueError("X_val has no rows.")
        found: dict[str, Any] = {}
        for role, given in with_remembered(self.roles_, roles).items():
            if role != "sample_weight" and (given is None) == (role in self.roles_):
                raise ValueError(f"Pass both {role} and {role}_val, or neither.")
            if given is not None:
                found[role] = read_role(role_cells(raw, role, given), role, given)
        if (offset := self._formula_offset(X_val)) is not None:
            found["offset"] = found.get("offset", 0.0) + offset
        weights = found.pop("sample_weight", None)
        if weights is not None and not weights.any():
            raise ValueError("Every sample_weight_val is zero, so there are no rows to validate on.")
        if weights is not None and self.weight_type != "frequency":
            weights = weights / weights.mean()
        y = vectors.read_vector(y_val, "y_val", table.n_rows, raw.index)
        response = self._held_out_response(y, weights=weights, **found)
        return _core.Sample(table, *trial_sample(response)), response.score_offsets

    @property
    def _stops_early(self) -> bool:
        return self.n_estimators is None if self.early_stopping == "auto" else bool(self.early_stopping)

    @property
    def _wants_folds(self) -> bool:
        """An outer quantile is calibrated on held-out rows, even if they do not choose the rounds."""
        return self._stops_early or self._level not in (None, 0.5)

    def _fit(
        self, data: TrainingData, rows: BoostedRows | None = None, held_out: HeldOut | None = None
    ) -> None:
        """`rows` are the real ones, if `data` has only their totals."""
        if held_out is not None:
            self._boost(data, InMemory(data, held_out), data.total_weight, "the validation rows", True)
            return
        n, n_folds = data.total_weight if data.response.has_frequency_weights else data.n_rows, 0
        if rows is None and self._wants_folds:
            distinct = written_out_size(data) or len(observation_weights(data))
            n = n if 1 / _FEW_COPIES < distinct / n < _FEW_COPIES else distinct
        rows = rows or InMemory(data)
        varies = (
            data.target_variance > 0 or data.response.score_offsets is not None or "trials" in self.roles_
        )
        if self._wants_folds and varies:
            is_ordered = data.response.groups is not None or data.response.time is not None
            if self._stops_early or is_ordered or sizing.may_overfit(n, self._params(data, n, False)):
                n_folds = rows.choose_folds(self.cv)
        self._boost(data, rows, n, counted(n_folds, "inner fold") if n_folds else None, self._stops_early)

    def _boost(
        self, data: TrainingData, rows: BoostedRows, n: float, held_out: str | None, stops_early: bool
    ) -> None:
        """The rows amount to `n` observations. `held_out` names those that validate, if any do."""
        starts_linear = self._starts_linear(data, rows, n, stops_early) and held_out is not None
        stops_early, unit = stops_early and held_out is not None, data.total_weight / n
        directions = [d and self._orientation * d for d in read_directions(self.monotonic_cst, data.schema)]
        reading = Reading(unordered_levels(data.schema, directions), 1.0 if math.isclose(unit, 1) else unit)
        params = self._params(data, n, stops_early, starts_linear)
        result = rows.boost(reading, params | {"directions": directions})

        self.predictor_, self.directions_ = TreePredictor(self._link, result["model"]), np.array(directions)
        self.n_iter_ = result["n_rounds"]
        self.feature_importances_ = result["gains"] / (result["gains"].sum() or 1.0)
        sides = ["training", "held_out"][: 1 + (held_out is not None)]
        losses = {side: self._loss_unit * result[f"{side}_loss"] for side in sides}
        self.training_curve_ = pd.DataFrame(losses).rename_axis("round")
        self.stats_ = {"n": data.n_observations, "rounds": self.n_iter_}
        self.stats_ |= {f"{side}_loss": float(loss[self.n_iter_]) for side, loss in losses.items()}
        if stops_early:
            self._report_stopping(data, losses["held_out"], result["has_converged"], held_out)
        if self._n_start_trees:
            self.stats_["linear_start_trees"] = self._n_start_trees
        if result["shift"] is not None:
            self.stats_["calibration_shift"] = result["shift"]
            data.notes.add(
                f"Every prediction was moved by {result['shift']:+.3g}, so that the quantile holds its "
                f"level on {held_out or 'the training rows'}. The losses are those before that."
            )

    def _starts_linear(self, data: TrainingData, rows: BoostedRows, n: float, wants_stopping: bool) -> bool:
        """Whether the settings ask for a linear start. It is made only if there are rows to validate on."""
        obstacles = {
            "needs early stopping, whose held-out rows choose its shrinkage.": not wants_stopping,
            "is not available for the absolute and quantile losses.": self._level is not None,
            "is not for boosting more rows than one worker holds.": not isinstance(rows, InMemory),
        }
        obstacle = next((problem for problem, applies in obstacles.items() if applies), None)
        if self.linear_start == "auto":
            sizes = (self.learning_rate, self.max_leaf_nodes, self.min_samples_leaf)
            is_default = sizes == ("auto",) * 3 and self.n_estimators is None and self.max_depth is None
            return obstacle is None and is_default and sizing.suits_linear_start(n, len(data.schema.names))
        if self.linear_start and obstacle is not None:
            raise ParameterError("linear_start", obstacle)
        return bool(self.linear_start)

    def _params(
        self, data: TrainingData, n: float, stops_early: bool, starts_linear: bool = False
    ) -> dict[str, Any]:
        noise = sizing.split_noise(starts_linear) if self.split_noise == "auto" else self.split_noise
        default_rounds = sizing.most_rounds(n) if stops_early else sizing.ROUNDS_WITHOUT_STOPPING
        n_rounds = int(self.n_estimators or default_rounds)
        rate, leaves, leaf_rows = self.learning_rate, self.max_leaf_nodes, self.min_samples_leaf
        return {
            "loss": self._core_loss(),
            "n_rounds": n_rounds,
            "patience": int(self.n_iter_no_change) if stops_early else None,
            "start_share": sizing.START_SHARE if starts_linear else 0.0,
            "learning_rate": sizing.learning_rate(n, n_rounds, stops_early)
            if rate == "auto"
            else sizing.constant_rate(float(rate)),
            "max_leaves": sizing.max_leaves(n) if leaves == "auto" else leaves and int(leaves),
            "max_depth": self.max_depth and int(self.max_depth),
            "min_leaf_weight": float(
                sizing.min_leaf_rows(n, self._level) if leaf_rows == "auto" else leaf_rows
            ),
            "l2": float(self.l2_regularization),
            "smoothing": float(self.path_smoothing),
            "split_noise": float(noise),
            "row_share": sizing.row_share(data.n_rows) if self.subsample == "auto" else float(self.subsample),
            "column_share": sizing.column_share(n)
            if self.max_features == "auto"
            else float(self.max_features),
            "max_bins": sizing.MOST_BINS if self.max_bins == "auto" else int(self.max_bins),
            "least_bin_weight": sizing.bin_rows(len(data.schema.names)) if self.max_bins == "auto" else 0.0,
            "interactions": read_interactions(self.interaction_cst, data.schema),
            "seed": data.seed,
        }

    def _report_stopping(
        self, data: TrainingData, losses: FloatArray, has_settled: bool, held_out: str | None
    ) -> None:
        tried = len(losses) - 1
        self.stats_["converged"] = has_settled
        data.notes.add(
            f"The loss on {held_out} was least after {counted(self.n_iter_, 'round')}, of {tried:,} tried. "
            "It chose that number, so it is a little optimistic."
        )
        if has_settled:
            return
        advice = (
            "The held-out loss had not settled at the last round. "
            f"A larger {setting('n_estimators')} may do better."
        )
        is_steep = losses[tried * 9 // 10] - losses[tried] > _STEEP_FALL * losses[0]
        (data.notes.not_converged if is_steep and self.n_estimators is None else data.notes.add)(advice)

    def _importances(self) -> pd.Series:
        names = pd.Index(self.schema_.names, name="column")
        importances = pd.Series(self.feature_importances_, index=names, name="importance")
        return importances.sort_values(ascending=False, kind="stable")

    def _staged_scores(self, X: TableLike) -> Iterator[FloatArray]:
        table, scores = self._encode(X), np.zeros(1)
        ends = self._n_start_trees + self.ensemble_.n_outputs * np.arange(1, self.n_iter_ + 1)
        for start, end in pairwise([0, *ends.tolist()]):
            scores = scores + self.ensemble_.predict(table, self._runner(), start, end)
            yield scores
