"""The model of a report, and what is known of how well it predicts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from glassfit import metrics
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost
from glassfit.comparison.result import Comparison
from glassfit.data.containers import indexable, pandas_index, take_rows
from glassfit.data.schema import Schema
from glassfit.data.vectors import finite_numbers, name_of, positions_in, read_vector
from glassfit.interpretation.probe import probe
from glassfit.messages import counted
from glassfit.validation.cross_validation import CrossValidation, cross_validate
from glassfit.validation.null import NullClassifier, NullRegressor
from glassfit.validation.protocol import decision_rule
from glassfit.validation.study import per_row, without

Measures = metrics.RegressionMetrics | metrics.ClassificationMetrics


@dataclass(frozen=True, eq=False)
class Trial:
    """Predictions beside what really happened."""

    X: Any
    y: pd.Series
    #: Predictions, or rows × classes of probabilities.
    outputs: FloatArray
    measures: Measures
    #: Follows "On": ``400 rows that it had not seen``.
    rows: str
    method: str


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Any
    schema: Schema
    #: Rows like those that the model is for, if any were given.
    X: Any = None
    trial: Trial | None = None
    training: Measures | None = None
    validation: CrossValidation | None = None
    comparison: Comparison | None = None
    doubts: tuple[str, ...] = ()

    @property
    def own(self) -> Estimator | None:
        inner = innermost(self.model)
        return inner if isinstance(inner, Estimator) else None


def of_comparison(board: Comparison, X: TableLike, y: VectorLike, *, unseen: bool | None) -> Evidence:
    """Rows other than the comparison's own are a test of the chosen model."""
    name, study = board.recommended_name or board.best_name, board._study
    model = board.best if board.recommended is None else board.recommended
    if (
        X is not None
        and y is not None
        and not np.array_equal(read_vector(y, "y").to_numpy(), study.y.to_numpy())
    ):
        return replace(
            of_model(model, without(indexable(X), study.set_aside), y, unseen=unseen), comparison=board
        )
    validation, training = board.validations[name], _measure(model, study.y, _outputs(model, study.X))
    trial = _validated(model, study.X, study.y, validation)
    return Evidence(model, _schema(model, study.X, study.y), study.X, trial, training, validation, board)


def of_model(
    model: Any,
    X: TableLike,
    y: VectorLike,
    *,
    unseen: bool | None,
    sample_weight: VectorLike = None,
    **ties: Any,
) -> Evidence:
    """`ties` are `cross_validate`'s `time` and `groups`."""
    if not hasattr(model, "predict"):
        raise TypeError(f"report needs a fitted model or a comparison, but got {type(model).__name__}.")
    if X is None and y is not None:
        raise ValueError("y was given without X.")
    table = None if X is None else indexable(X)
    evidence = Evidence(model, _schema(model, table, y), table)
    if table is None or y is None:
        return evidence
    if getattr(evidence.own, "had_exposure_", False):
        return replace(
            evidence, doubts=("It predicts a rate for one unit of exposure, and was not tested on counts.",)
        )
    series = read_vector(y, "y", table.shape[0], pandas_index(table))
    series = series.rename(getattr(model, "target_name_", name_of(series)))
    outputs = _outputs(model, table)
    direct, count = _measure(model, series, outputs), counted(len(series), "row")
    if unseen or (unseen is None and not _may_be_training_rows(evidence.own, table)):
        rows = f"{count} that it had not seen" if unseen else f"the {count} supplied for testing"
        trial = Trial(table, series, outputs, direct, rows, "The fitted model predicted each of these rows.")
        caveat = "If it was fitted to any of the rows supplied for testing, these figures flatter it."
        return replace(evidence, trial=trial, doubts=() if unseen else (caveat,))
    ties = getattr(model, "ties_", {}) | {role: given for role, given in ties.items() if given is not None}
    values = {role: per_row(table, given, role).to_numpy() for role, given in ties.items()}
    names = evidence.schema.given_names
    predictors = (
        table[[c for c in table if str(c) in names]] if names and pandas_index(table) is not None else table
    )
    try:
        validation = cross_validate(
            _refittable(model), predictors, series, sample_weight=sample_weight, **values
        )
    except ValueError as error:
        return replace(evidence, training=direct, doubts=(f"It could not be tested on unseen rows. {error}",))
    lost_weights = sample_weight is None and evidence.own is not None and evidence.own.had_weights_
    doubts = ("It was fitted with weights, but tested by refits without them.",) if lost_weights else ()
    trial = _validated(model, table, series, validation)
    return replace(evidence, trial=trial, training=direct, validation=validation, doubts=doubts)


def _schema(model: Any, X: Any, y: VectorLike) -> Schema:
    inner = innermost(model)
    if isinstance(inner, Estimator):
        inner._require_fitted()
        return inner.schema_
    if X is None or y is None:
        raise ValueError(f"A report on a {type(model).__name__} needs X and y.")
    return (NullClassifier() if is_classifier(model) else NullRegressor()).fit(X, y).schema_


def _may_be_training_rows(model: Estimator | None, X: Any) -> bool:
    """Nearly as many rows as in training, all within its ranges or reaching all their ends."""
    if model is None:
        return True
    if X.shape[0] < 0.8 * model.n_training_rows_:
        return False
    given, trained = model._encode(X).profile(None, model._runner()), model.schema_.profile
    ends, trained_ends = np.r_[-given["min"], given["max"]], np.r_[-trained.min, trained.max]
    return bool((ends <= trained_ends).all() or (ends >= trained_ends).all())


def _refittable(model: Any) -> Any:
    """Splits that list the training rows do not fit a part of them."""
    copy = clone(innermost(model))
    return copy.set_params(cv=5) if isinstance(getattr(copy, "cv", None), list | tuple) else copy


def _outputs(model: Any, X: Any) -> FloatArray:
    asked = probe(model, X)
    return asked.outputs(asked.columns)


def _measure(model: Any, y: pd.Series, outputs: FloatArray) -> Measures:
    if not is_classifier(model):
        return metrics.regression(y, outputs)
    positive, threshold = decision_rule(model, model.classes_)
    pos_label = None if positive is None else model.classes_.tolist()[positive]
    return metrics.classification(y, outputs, threshold, pos_label, classes=model.classes_)


def _validated(model: Any, X: Any, y: pd.Series, validation: CrossValidation) -> Trial:
    tested = np.unique(np.concatenate([test for _, test in validation.splits]))
    outputs, actual = validation.outputs[tested], y.iloc[tested]
    method = (
        f"The rows were split ({validation.method}). Each part was predicted by a model that was fitted "
        "in the same way without it."
    )
    rows = f"{counted(len(tested), 'row')} that it had not seen"
    return Trial(take_rows(X, tested), actual, outputs, _measure(model, actual, outputs), rows, method)


def row_errors(trial: Trial) -> FloatArray:
    """The size of each row's error, or whether it was misclassified."""
    measures = trial.measures
    if isinstance(measures, metrics.RegressionMetrics):
        return np.abs(finite_numbers(trial.y, "y") - trial.outputs)
    return np.asarray(
        measures.called != positions_in(trial.y, measures.confusion.index.to_numpy()), dtype=np.float64
    )
