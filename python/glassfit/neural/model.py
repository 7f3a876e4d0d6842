"""What the network's regressor and classifier share: settings, training and results."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, as_seed
from glassfit.base.parameters import (
    CV,
    FLAG,
    NONE,
    Rule,
    check_parameters,
    estimator,
    fitted,
    one_of,
    parameter,
    real,
    whole,
)
from glassfit.data.containers import pandas_index
from glassfit.data.folds import Split
from glassfit.data.inference import is_whole
from glassfit.data.notes import Notes
from glassfit.data.schema import UNKNOWN_LEVEL
from glassfit.data.training import TrainingData, read_training_data
from glassfit.data.vectors import non_negative_numbers, numeric_target, read_vector
from glassfit.linear.terms import Terms
from glassfit.messages import counted, joined
from glassfit.neural.lessons import Lesson
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AUTO = one_of("auto")
_LAYERS = whole(1) | Rule(
    "a tuple of such numbers",
    lambda sizes: (
        isinstance(sizes, tuple | list | np.ndarray) and all(whole(1).allows(size) for size in sizes)
    ),
)
_LEARNING_RATES = {"adam": 0.003, "sgd": 0.02, "lbfgs": 1.0}
#: Early stopping takes splits until it has this many held-out rows, and by default needs the fewer.
_ENOUGH_HELD_OUT, _FEWEST_ROWS_TO_STOP_EARLY = 1000, 20
#: By default, training waits at least this many epochs and steps for the loss to fall.
_PATIENT_EPOCHS, _PATIENT_STEPS = 10, 200
_EXPLAINING_ORDERS = 16
_IMPORTANCE_ROWS, _IMPORTANCE_ORDERS = 256, 2


@dataclass(frozen=True, eq=False, repr=False)
class SampledExplanation(Explanation):
    """An explanation whose values add up exactly, but share interactions out by sampling."""

    is_sampled: ClassVar[bool] = True

    def summary(self) -> Summary:
        note = (
            f"These Shapley values are sampled, from {2 * _EXPLAINING_ORDERS} orders of the columns. They "
            "add up exactly, and compare each row with one whose every term is at its training mean."
        )
        return replace(super().summary(), notes=[note])


@estimator
class NetworkModel(Estimator):
    """A multilayer perceptron, which scales its own inputs and target.

    Parameters
    ----------
    hidden_layer_sizes : tuple of int, default (100,)
        The units of each hidden layer. With ``()`` the model is linear or logistic regression.
    activation : {"relu", "tanh", "sigmoid"}, default "relu"
        ``"logistic"`` is another name for the sigmoid.
    solver : {"auto", "adam", "sgd", "lbfgs"}, default "auto"
        ``"sgd"`` is gradient descent with Nesterov's momentum. ``"auto"`` is Adam, or without hidden
        layers L-BFGS, which reaches the exact optimum.
    alpha : float, default 0.0001
        The price of half the sum of squared weights, beside the summed loss of scaled rows.
    batch_size : int, "auto" or None, default "auto"
        Rows a step. None is all of them; ``"auto"`` a sixteenth, but from 32 to 200.
    learning_rate_init : float, optional
        By default 0.003 for Adam and 0.02 for gradient descent.
    momentum : float, default 0.9
        For ``solver="sgd"``.
    max_iter : int, default 2000
        The most epochs (passes over the rows).
    early_stopping : bool or "auto", default "auto"
        Whether held-out loss chooses the epoch. ``"auto"``: with hidden layers and 20 rows or more.
    cv : int, splitter or list of splits, default 5
        The splits for early stopping, of which the last are used until 1,000 rows are held out.
        The network that is kept trains on all rows.
    tol, n_iter_no_change : float, int
        Training ends when the scaled loss has not fallen by `tol` (0.0001) for this many epochs.
        By default that is every 10 epochs, judged over at least 200 steps.
    missing : {"error", "indicator"}, default "error"
        ``"indicator"`` fills a missing value with its column's mean and adds an "is missing" input.

    Attributes
    ----------
    loss_curve_, validation_curve_ : list of float
        By epoch, the training and held-out log loss or mean squared error (with several outputs,
        as a share of their variance). The second is empty without early stopping.
    n_iter_, best_epoch_ : int
        The epochs that were run, and the one whose weights were kept.
    coefs_, intercepts_ : list of arrays
        Each layer's weights and biases, for `term_names_` and the target in the user's units.
    feature_importances_ : array
        Each column's mean absolute share of the output on up to 256 training rows.
    """

    hidden_layer_sizes: Any = parameter(default=(100,), rule=_LAYERS, kw_only=False)
    activation: str = parameter(
        default="relu", rule=one_of("relu", "tanh", "sigmoid", "logistic"), kw_only=False
    )
    solver: str = parameter(default="auto", rule=one_of("auto", *_LEARNING_RATES))
    alpha: float = parameter(default=1e-4, rule=real(0))
    batch_size: int | str | None = parameter(default="auto", rule=whole(1) | _AUTO | NONE)
    learning_rate_init: float | None = parameter(default=None, rule=real(0, ends="(]") | NONE)
    momentum: float = parameter(default=0.9, rule=real(0, 1, ends="[)"))
    max_iter: int = parameter(default=2000, rule=whole(1))
    early_stopping: bool | str = parameter(default="auto", rule=FLAG | _AUTO)
    cv: Any = parameter(default=5, rule=CV)
    tol: float = parameter(default=1e-4, rule=real(0))
    n_iter_no_change: int | None = parameter(default=None, rule=whole(1) | NONE)
    missing: str = parameter(default="error", rule=one_of("error", "indicator"))

    network_: _core.Network = fitted()
    #: Only after `partial_fit`.
    optimiser_: _core.Optimiser | None = fitted()
    terms_: Terms = fitted()
    output_names_: list[str] = fitted()
    seed_: int = fitted()
    #: Turns the core's loss into the one that is reported.
    loss_unit_: float = fitted()
    loss_curve_: list[float] = fitted()
    validation_curve_: list[float] = fitted()
    best_epoch_: int = fitted()
    converged_: bool | None = fitted()
    n_samples_seen_: float = fitted()
    feature_importances_: FloatArray = fitted()

    _unknown_label: ClassVar[float] = UNKNOWN_LEVEL
    _newly_missing_rule: ClassVar[str] = "They are scored at the column's training mean."
    _waived_checks: ClassVar[dict[str, str]] = dict.fromkeys(
        ["check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"],
        "copies of a row fall into different mini-batches and folds",
    )

    @property
    def term_names_(self) -> list[str]:
        return self.terms_.names(self.schema_)

    @property
    def coefs_(self) -> list[FloatArray]:
        return [weights for weights, _ in self.network_.layers()]

    @property
    def intercepts_(self) -> list[FloatArray]:
        return [biases for _, biases in self.network_.layers()]

    @property
    def n_iter_(self) -> int:
        return len(self.loss_curve_)

    def summary(self) -> Summary:
        self._require_fitted()
        table = pd.DataFrame(
            {"importance": self.feature_importances_}, index=pd.Index(self.schema_.names, name="column")
        )
        sizes = self.network_.sizes
        stats: dict[str, Any] = {
            "n": int(self.n_samples_seen_) if self.n_samples_seen_.is_integer() else self.n_samples_seen_,
            "layers": "-".join(map(str, sizes)),
            "parameters": int(np.dot(np.add(sizes[:-1], 1), sizes[1:])),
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
            f"Network for {self._title_subject}",
            table.sort_values("importance", ascending=False, kind="stable"),
            stats | {"converged": self.converged_},
            [*self.notes_, note],
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The loss by epoch, in training and on held-out rows."""
        from glassfit.plots.network import plot_loss

        self._require_fitted()
        curves = {"training": self.loss_curve_, "held out": self.validation_curve_}
        return plot_loss(curves, self.best_epoch_, self._loss_name, self._title_subject, ax)

    @property
    def _title_subject(self) -> str:
        return joined(self.output_names_)

    @property
    def _loss_name(self) -> str:
        if self._has_classes:
            return "log loss"
        return "mean squared error" + " as a share of variance" * (len(self.output_names_) > 1)

    @property
    def _accepts_missing(self) -> bool:
        return self.missing == "indicator"

    @property
    def _hidden_sizes(self) -> list[int]:
        return [int(size) for size in np.ravel(self.hidden_layer_sizes)]

    def _remember(self, data: TrainingData) -> None:
        super()._remember(data)
        # The notes on terms are about reading coefficients, and a network has none to read.
        self.terms_ = Terms.learn(replace(data, notes=Notes()), fills_missing=self._accepts_missing)
        if len(gaps := np.flatnonzero(data.schema.profile.n_missing)):
            where = data.schema.describe_missing(data.schema.profile.n_missing, gaps)
            data.notes.add(f"Missing values in {where} were filled with the mean and marked as missing.")
        self.seed_, self.output_names_, self.optimiser_ = data.seed, [data.target_name], None

    def _fit(self, data: TrainingData, further_outputs: tuple[VectorLike, ...] = ()) -> None:
        columns = [data.per_row(column, "y") for column in further_outputs]
        self.output_names_ += [str(column.name) for column in columns]
        targets = np.column_stack([data.target, *map(numeric_target, columns)])
        lesson, splits = self._lesson(data.table, targets, data.weights), self._splits(data)
        settings = self._settings(data.n_rows, "adam" if self._hidden_sizes else "lbfgs")
        self.network_, history = _core.fit_network(lesson, splits, settings, data.runner)
        self.loss_unit_, self.n_samples_seen_ = _loss_unit(lesson), _rows_in(lesson)
        self.loss_curve_ = [self.loss_unit_ * loss for loss in history["training"]]
        self.validation_curve_ = [self.loss_unit_ * loss for loss in history["validation"]]
        self.best_epoch_, self.converged_ = history["best_epoch"], history["ending"] == "converged"
        self.feature_importances_ = self._importances(lesson)
        if history["ending"] == "diverged":
            kept = f"is that of epoch {self.best_epoch_}" if self.best_epoch_ else "predicts the average"
            data.notes.not_converged(f"{_diverged(settings)} The network {kept}.")
        elif not self.converged_:
            data.notes.not_converged(
                "Training did not converge: the loss was still falling after "
                f"{counted(self.max_iter, 'epoch')}. Raise max_iter."
            )
        elif splits:
            data.notes.add(
                f"Held-out loss in {counted(len(splits), 'split')} was least at epoch {self.best_epoch_}. "
                "The network trained that long on all rows."
            )

    def _splits(self, data: TrainingData) -> list[Split]:
        by_default = bool(self._hidden_sizes) and data.n_rows >= _FEWEST_ROWS_TO_STOP_EARLY
        if not (by_default if self.early_stopping == "auto" else self.early_stopping):
            return []
        latest = data.folds(self.cv)[::-1]
        held_out = np.cumsum([len(test) for _, test in latest])
        return latest[: int(np.searchsorted(held_out, _ENOUGH_HELD_OUT)) + 1]

    def _settings(self, n_rows: int, default_solver: str) -> dict[str, Any]:
        solver = default_solver if self.solver == "auto" else self.solver
        batch_size = int(
            np.clip(n_rows // 16, 32, 200) if self.batch_size == "auto" else self.batch_size or n_rows
        )
        steps = math.ceil(n_rows / batch_size) if solver != "lbfgs" else _PATIENT_STEPS
        patience = int(self.n_iter_no_change or max(_PATIENT_EPOCHS, _PATIENT_STEPS // steps))
        return {
            "hidden_layer_sizes": self._hidden_sizes,
            "activation": self.activation,
            "solver": solver,
            "alpha": float(self.alpha),
            "batch_size": batch_size,
            "learning_rate": float(self.learning_rate_init or _LEARNING_RATES[solver]),
            "momentum": float(self.momentum),
            "max_iter": int(self.max_iter),
            "tol": float(self.tol) * (1 if self.n_iter_no_change else patience / _PATIENT_EPOCHS),
            "patience": patience,
            "seed": self.seed_,
        }

    def _learn_further(
        self,
        X: TableLike,
        outputs: list[VectorLike],
        sample_weight: VectorLike,
        classes: AnyArray | None = None,
    ) -> None:
        """One epoch on numeric `outputs`. A failure leaves the model as it was."""
        check_parameters(self)
        earlier = self._replace_fitted({})
        self.__dict__.update(earlier)
        try:
            if not earlier:
                self._start_stream(X, outputs, sample_weight, classes)
            self._continue_stream(X, outputs, sample_weight)
        except BaseException:
            self._replace_fitted(earlier)
            raise

    def _start_stream(
        self, X: TableLike, outputs: list[VectorLike], sample_weight: VectorLike, classes: AnyArray | None
    ) -> None:
        data = read_training_data(
            X,
            outputs[0],
            sample_weight,
            has_classes=False,
            categorical_features=self.categorical_features,
            seed=as_seed(self.random_state),
            runner=self._runner(),
        )
        self._remember(replace(data, classes=classes))
        self.output_names_ += [str(column.name) for column in outputs[1:]]
        self.loss_unit_, self.loss_curve_, self.n_samples_seen_ = 0.0, [], 0.0
        data.notes.add("The labels and the scale of each column are those of the first rows given.")

    def _continue_stream(self, X: TableLike, outputs: list[VectorLike], sample_weight: VectorLike) -> None:
        table, index = self._encode(X), pandas_index(X)
        n_rows, weights = table.n_rows, None
        targets = np.column_stack([numeric_target(read_vector(y, "y", n_rows, index)) for y in outputs])
        if sample_weight is not None:
            given = read_vector(sample_weight, "sample_weight", n_rows, index)
            weights = non_negative_numbers(given, "sample_weight")
            if not weights.any():
                return
        lesson, settings = self._lesson(table, targets, weights), self._settings(n_rows, "adam")
        network = vars(self).get("network_")
        outcome = _core.fit_network_further(network, self.optimiser_, lesson, settings, self._runner())
        if outcome is None:
            raise ValueError(f"{_diverged(settings)} The network is as it was before these rows.")
        self.network_, self.optimiser_, loss = outcome
        self.loss_unit_ = self.loss_unit_ or _loss_unit(lesson)
        self.loss_curve_, self.validation_curve_ = [*self.loss_curve_, self.loss_unit_ * loss], []
        self.best_epoch_, self.converged_ = self.n_iter_, None
        self.n_samples_seen_ += _rows_in(lesson)
        self.feature_importances_ = self._importances(lesson)

    def _lesson(self, table: _core.Table, targets: FloatArray, weights: FloatArray | None) -> Lesson:
        n_classes = len(vars(self)["classes_"]) if self._has_classes else None
        return Lesson.of(self._design(table), self.terms_, targets, weights, n_classes, self._runner())

    def _design(self, table: _core.Table) -> _core.Table:
        return self.terms_.view(table, self.schema_, self._runner())

    def _scores(self, table: _core.Table) -> FloatArray:
        """Rows × outputs."""
        return self.network_.scores(self._design(table), self._runner())

    def _shares(
        self, design: _core.Table, rows: list[int] | None = None, n_orders: int = _EXPLAINING_ORDERS
    ) -> tuple[FloatArray, FloatArray]:
        """Rows × columns × outputs, and the scores of the average row."""
        sampling = {
            "owners": self.terms_.owners.tolist(),
            "n_columns": self.n_features_in_,
            "n_orders": n_orders,
            "seed": self.seed_,
        }
        return self.network_.shares(design, rows, sampling, self._runner())

    def _importances(self, lesson: Lesson) -> FloatArray:
        n_rows = lesson.terms.n_rows
        rows = np.random.default_rng(self.seed_).choice(n_rows, min(n_rows, _IMPORTANCE_ROWS), replace=False)
        values, _ = self._shares(lesson.terms, rows.tolist(), _IMPORTANCE_ORDERS)
        weights = None if lesson.weights is None or not lesson.weights[rows].any() else lesson.weights[rows]
        importances: FloatArray = np.average(np.abs(values).mean(axis=2), axis=0, weights=weights)
        return importances


def _loss_unit(lesson: Lesson) -> float:
    spreads = lesson.outputs["spreads"]
    if lesson.has_classes:
        return 1.0
    return 2 * spreads[0] ** 2 if len(spreads) == 1 else 2 / len(spreads)


def _rows_in(lesson: Lesson) -> float:
    weights = lesson.weights
    return float(weights.sum() if weights is not None and is_whole(weights) else lesson.terms.n_rows)


def _diverged(settings: dict[str, Any]) -> str:
    return f"Training diverged at a learning rate of {settings['learning_rate']:g}. Lower learning_rate_init."
