"""The parameters of a network, and what they mean for a table of a given size."""

import math
from typing import Any

import numpy as np

from glassfit.base.parameters import estimator, parameter
from glassfit.base.term_model import TermModel
from glassfit.data.folds import Split
from glassfit.data.observations import written_out_size
from glassfit.data.training import TrainingData
from glassfit.rules import CV, FLAG, NONE, Rule, one_of, real, whole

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


def latest_splits(splits: list[Split]) -> list[Split]:
    """As many of the last as hold out enough rows."""
    held_out = np.cumsum([len(test) for _, test in reversed(splits)])
    return splits[::-1][: int(np.searchsorted(held_out, _ENOUGH_HELD_OUT)) + 1]


@estimator
class NetworkSettings(TermModel):
    """The shape of a network, and how it is trained.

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
    tol : float, default 0.0001
        Training ends when the scaled loss has not fallen by this for `n_iter_no_change` epochs.
    n_iter_no_change : int, optional
        By default the loss must fall by `tol` every 10 epochs, judged over at least 200 steps.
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

    @property
    def _hidden_sizes(self) -> list[int]:
        return [int(size) for size in np.ravel(self.hidden_layer_sizes)]

    def _stops_early(self, data: TrainingData) -> bool:
        n_rows = written_out_size(data) or data.n_observations
        by_default = bool(self._hidden_sizes) and n_rows >= _FEWEST_ROWS_TO_STOP_EARLY
        return by_default if self.early_stopping == "auto" else bool(self.early_stopping)

    def _params(self, n_rows: int, default_solver: str, seed: int) -> dict[str, Any]:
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
            "seed": seed,
        }
