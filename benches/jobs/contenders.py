"""What a job is, and the ways of timing a model that several groups share.

A contender takes a job's data and gives `(work, loss)`. Only `work()` is timed. `loss` judges its result, so
that a quick wrong answer shows. Libraries are imported by name, since each side runs in its own environment.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Data:
    X: Any = None
    y: Any = None
    #: Rows that no fit sees.
    new_X: Any = None
    new_y: Any = None
    #: What else the job needs, such as a path's alphas.
    extra: Any = None


@dataclass(frozen=True)
class Job:
    #: Takes a seed and a scale.
    data: Callable[[int, float], Data]
    ours: Callable
    #: The peer's name on PyPI, or in R after "R ".
    package: str
    peer: Callable
    #: The share of the rows that both sides get in the table, where the peer would take minutes.
    share: float = 1.0
    #: Whether its size is that of the new rows.
    asks: bool = False


def scaled(n_rows, scale, fewest=300):
    return max(int(n_rows * scale), fewest)


def call(path, /, *arguments, **settings):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(*arguments, **settings)


def squared_error(y, predicted):
    """Of probabilities, the Brier score summed over the classes."""
    predicted = np.asarray(predicted)
    if predicted.ndim == 1:
        return np.mean((y - predicted) ** 2)
    return np.mean(((y[:, None] == np.arange(predicted.shape[1])) - predicted) ** 2) * predicted.shape[1]


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def unchanged(data):
    return data.X, data.new_X


def fitting(path, *, prepare=unchanged, judge=squared_error, summarises=False, **settings):
    """Times a fit, and judges it on the new rows. What `prepare` does to the tables is not timed."""

    def contender(data):
        model, (X, new_X) = call(path, **settings), prepare(data)

        def work():
            model.fit(X, data.y)
            return model.summary() if summarises else None

        return work, lambda _: judge(data.new_y, outputs(model, new_X))

    return contender


def asking(question, path, *, prepare=unchanged, **settings):
    """Times `question(model, new_X, new_y)`, and judges the model, since it is the model that differs."""

    def contender(data):
        X, new_X = prepare(data)
        model = call(path, **settings).fit(X, data.y)
        work = partial(question, model, new_X, data.new_y)
        return work, lambda _: squared_error(data.new_y, outputs(model, new_X))

    return contender


def row_by_row(rows_of, path, **settings):
    def contender(data):
        model, rows = call(path, **settings).fit(data.X, data.y), rows_of(data.new_X)
        predict = getattr(model, "booster_", model).predict
        return lambda: [predict(row) for row in rows], lambda out: squared_error(data.new_y, np.ravel(out))

    return contender


def predictions(model, X, _):
    return model.predict(X)


def shapley_values(model, X, _):
    return model.explain(X).values


#: Every side grows 200 trees of 31 leaves on all rows.
TREES = {"n_estimators": 200, "learning_rate": 0.1}
OUR_TREES = TREES | {"max_leaf_nodes": 31, "max_depth": None, "early_stopping": False, "subsample": 1.0}
LIGHTGBM_TREES = TREES | {"num_leaves": 31, "verbose": -1}
BOOSTED_NUMBERS, BOOSTED_CLASSES = "glassfit.GradientBoostingRegressor", "glassfit.GradientBoostingClassifier"
INTELEX = "scikit-learn-intelex"
