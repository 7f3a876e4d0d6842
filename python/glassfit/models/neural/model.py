"""What the network's regressor and classifier share: a fit and its results."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import Axes, FloatArray, RowArray, TableLike, VectorLike
from glassfit.base.parameters import estimator, fitted
from glassfit.base.predictors import NetworkPredictor, suits_its_model
from glassfit.data.folds import Split
from glassfit.data.notes import Notes
from glassfit.data.training import TrainingData
from glassfit.data.vectors import numeric_target
from glassfit.messages import counted, setting
from glassfit.models.neural.explanation import SampledExplanation
from glassfit.models.neural.settings import NetworkSettings, latest_splits
from glassfit.models.neural.training_set import TrainingSet
from glassfit.results.summary import Summary

_IMPORTANCE_ROWS, _IMPORTANCE_ORDERS = 256, 2


@estimator
class NetworkModel(NetworkSettings):
    """A multilayer perceptron, which scales its own inputs and target.

    Attributes
    ----------
    loss_curve_, validation_curve_ : list of float
        By epoch, the training and held-out log loss or mean squared error (with several outputs,
        as a share of their variance). The second is empty without early stopping.
    n_iter_, best_epoch_ : int
        The epochs that were run, and the one whose weights were kept.
    converged_ : bool or None
        Whether the loss had stopped falling; None after `partial_fit`.
    coefs_, intercepts_ : list of arrays
        Each layer's weights and biases, for `term_names_` and the target in the user's units.
    feature_importances_ : ndarray
        Each column's mean absolute share of the output on up to 256 training rows.
    output_names_ : list of str
        The name of each column of the target.
    n_samples_seen_ : float
        The rows of all calls, with frequency weights counted as copies.
    network_ : Network
        The layers, as the core holds them.
    optimiser_ : Optimiser or None
        After `partial_fit`, the state that its next call continues from.
    seed_ : int
        The seed that `random_state` gave, which `explain` samples by.
    loss_unit_ : float
        Turns the core's loss into the one that is reported.
    """

    predictor_: NetworkPredictor = fitted("predictor", check=suits_its_model)
    optimiser_: _core.Optimiser | None = fitted("optimiser")
    output_names_: list[str] = fitted("output_names")
    seed_: int = fitted("seed")
    loss_unit_: float = fitted("loss_unit")
    loss_curve_: list[float] = fitted("loss_curve")
    validation_curve_: list[float] = fitted("validation_curve")
    best_epoch_: int = fitted(
        "best_epoch", check=lambda model: 0 <= model.best_epoch_ <= len(model.loss_curve_)
    )
    converged_: bool | None = fitted("converged")
    n_samples_seen_: float = fitted("n_samples_seen")
    feature_importances_: FloatArray = fitted("feature_importances", shape="columns")

    _waived_checks: ClassVar[dict[str, str]] = dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "copies of a row fall into different mini-batches and folds",
    )

    @property
    def network_(self) -> _core.Network:
        return self.predictor_.network

    @property
    def coefs_(self) -> list[FloatArray]:
        return [weights for weights, _ in self.network_.layers()]

    @property
    def intercepts_(self) -> list[FloatArray]:
        return [biases for _, biases in self.network_.layers()]

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    def explain(self, X: TableLike) -> SampledExplanation:
        """Sampled Shapley values against the average training row. They add up to the score."""
        return SampledExplanation(**vars(super().explain(X)))

    def summary(self) -> Summary:
        """The columns by importance, with the network's size and losses."""
        table = pd.DataFrame(
            {"importance": self.feature_importances_}, index=pd.Index(self.schema_.names, name="column")
        )
        stats: dict[str, Any] = {
            "n": int(self.n_samples_seen_) if self.n_samples_seen_.is_integer() else self.n_samples_seen_,
            "layers": "-".join(map(str, self.network_.sizes)),
            "parameters": self.predictor_.size,
            "epochs": self.best_epoch_,
        }
        for name, curve in (("training", self.loss_curve_), ("held_out", self.validation_curve_)):
            if curve and self.best_epoch_:
                stats[f"{name}_loss"] = curve[self.best_epoch_ - 1]
        note = (
            f"The loss is the {self._loss_name}. Importance is a column's mean share of the "
            f"{'log-odds' if self._has_classes else 'prediction'}, in size; like explain, it is sampled."
        )
        return Summary(
            f"Network for {self._subject}",
            table.sort_values("importance", ascending=False, kind="stable"),
            stats | {"converged": self.converged_},
            [*self.notes_, note],
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The loss by epoch, in training and on held-out rows."""
        from glassfit.models.neural.plots import plot_loss

        curves = {"training": self.loss_curve_, "held out": self.validation_curve_}
        return plot_loss(curves, self.best_epoch_, self._loss_name, self._subject, ax)

    @property
    def _n_rows_seen(self) -> int:
        """The rows of `n_training_rows_` are only the first batch of a stream."""
        return max(self.n_training_rows_, int(self.n_samples_seen_))

    @property
    def _loss_name(self) -> str:
        if self._has_classes:
            return "log loss"
        return "mean squared error" + " as a share of variance" * (len(self.output_names_) > 1)

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        # The notes on terms are about reading coefficients, and a network has none to read.
        self.terms_ = replace(data, notes=Notes()).learn_design(fills_missing=self._accepts_missing)
        if len(gaps := np.flatnonzero(data.schema.profile.n_missing)):
            where = data.schema.describe_missing(data.schema.profile.n_missing, gaps)
            data.notes.add(f"Missing values in {where} were filled with the mean and marked as missing.")
        self.seed_, self.output_names_, self.optimiser_ = data.seed, [data.target_name], None

    def _fit(self, data: TrainingData, further_outputs: tuple[VectorLike, ...] = ()) -> None:
        columns = [data.per_row(column, "y") for column in further_outputs]
        self.output_names_ += [str(column.name) for column in columns]
        self.n_samples_seen_ = float(data.n_observations)
        splits: list[Split] = []
        if self._stops_early(data):
            data, splits = (data, data.folds(self.cv)) if columns else data.validation(self.cv)
            splits = latest_splits(splits)
        targets = np.column_stack([data.target, *map(numeric_target, columns)])
        training_set = self._training_set(data.table, targets, data.weights)
        params = self._params(data.n_rows, "adam" if self._hidden_sizes else "lbfgs", self.seed_)
        # Batches are drawn from the rows in the order of their content, and not of their position.
        order = np.argsort(data.fold_maker.copies, stable=True).astype(np.uint32)
        network, history = _core.fit_network(training_set, order, splits, params, data.runner)
        self.predictor_ = NetworkPredictor(self._link, self.terms_, network, self.seed_)
        self.loss_unit_ = training_set.loss_unit
        self.loss_curve_ = [self.loss_unit_ * loss for loss in history["training"]]
        self.validation_curve_ = [self.loss_unit_ * loss for loss in history["validation"]]
        self.best_epoch_, self.converged_ = history["best_epoch"], history["stop_reason"] == "converged"
        self.feature_importances_ = self._importances(training_set, order)
        if history["stop_reason"] == "diverged":
            kept = f"is that of epoch {self.best_epoch_}" if self.best_epoch_ else "predicts the average"
            data.notes.not_converged(f"{diverged(params)} The network {kept}.")
        elif not self.converged_:
            data.notes.not_converged(
                "Training did not converge: the loss was still falling after "
                f"{counted(self.max_iter, 'epoch')}. Raise {setting('max_iter')}."
            )
        elif splits:
            data.notes.add(
                f"Held-out loss in {counted(len(splits), 'split')} was least at epoch {self.best_epoch_}. "
                "The network trained that long on all rows."
            )

    def _training_set(
        self, table: _core.Table, targets: FloatArray, weights: FloatArray | None
    ) -> TrainingSet:
        n_classes = len(vars(self)["classes_"]) if self._has_classes else None
        return TrainingSet.of(self._design(table), self.terms_, targets, weights, n_classes, self._runner())

    def _importances(self, training_set: TrainingSet, rows: RowArray) -> FloatArray:
        rows = np.random.default_rng(self.seed_).choice(rows, min(len(rows), _IMPORTANCE_ROWS), replace=False)
        values, _ = self.predictor_.shapley(
            training_set.terms, rows.tolist(), self.schema_.n_columns, _IMPORTANCE_ORDERS, self._runner()
        )
        weights = (
            None
            if training_set.weights is None or not training_set.weights[rows].any()
            else training_set.weights[rows]
        )
        importances: FloatArray = np.average(np.abs(values).mean(axis=2), axis=0, weights=weights)
        return importances


def diverged(params: dict[str, Any]) -> str:
    rate = params["learning_rate"]
    return f"Training diverged at a learning rate of {rate:g}. Lower {setting('learning_rate_init')}."
