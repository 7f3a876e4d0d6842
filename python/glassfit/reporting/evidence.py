"""The model of a report, and what is known of how well it predicts."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from glassfit.analysis.comparison.result import Comparison
from glassfit.analysis.validation.columns import named_columns, names_among, per_row, read_exposure, without
from glassfit.analysis.validation.cross_validation import CrossValidation, cross_validate
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost
from glassfit.base.protocol import check_exposure, classes_of, last_step, outputs_of, predicts_rates
from glassfit.data.containers import indexable, pandas_index
from glassfit.data.schema import Schema
from glassfit.data.vectors import name_of, read_vector, read_weights
from glassfit.messages import counted
from glassfit.models.null import NullClassifier, NullRegressor
from glassfit.reporting.trial import Trial


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Any
    schema: Schema
    #: Rows like those that the model is for, if any were given.
    X: Any = None
    #: Theirs, for a model of rates.
    exposure: FloatArray | None = None
    #: On rows that the model had not seen, and on its own.
    trial: Trial | None = None
    training: Trial | None = None
    validation: CrossValidation | None = None
    comparison: Comparison | None = None
    doubts: tuple[str, ...] = ()
    #: The columns that gave `time`, `groups` and `exposure`, by those names.
    ties: dict[str, Any] = field(default_factory=dict)

    @property
    def own(self) -> Estimator | None:
        inner = innermost(self.model)
        return inner if isinstance(inner, Estimator) else None


def of_comparison(board: Comparison, X: TableLike, y: VectorLike, **rows: Any) -> Evidence:
    """Rows other than the comparison's own are a test of the chosen model, as in `of_model`."""
    name, data = board.recommended_name or board.best_name, board._data
    model = board.best if board.recommended is None else board.recommended
    if y is not None and not np.array_equal(read_vector(y, "y").to_numpy(), data.response.y.to_numpy()):
        table = None if X is None else predictors_of(model, indexable(X), data.named_roles)
        return replace(of_model(model, table, y, **rows), comparison=board, ties=data.named_roles)
    validation, training = (
        board.validations[name],
        _predicted(model, data.X, data.response.y, data.response.weights, None),
    )
    schema, trial = _schema(model, data.X, data.response.y), _validated(training, validation)
    return Evidence(
        model, schema, data.X, None, trial, _counted(training), validation, board, ties=data.named_roles
    )


def of_model(
    model: Any, X: TableLike, y: VectorLike, *, unseen: bool | None, sample_weight: VectorLike, **ties: Any
) -> Evidence:
    """`ties` are `cross_validate`'s `time`, `groups` and `exposure`."""
    if not hasattr(model, "predict"):
        raise TypeError(f"report needs a fitted model or a comparison, but got {type(model).__name__}.")
    if X is None and y is not None:
        raise ValueError("y was given without X.")
    ties = {role: c for role, c in getattr(model, "roles_", {}).items() if c is not None} | {
        role: given for role, given in ties.items() if given is not None
    }
    if "exposure" in ties:
        check_exposure(model, ties["exposure"], refits=False)
    table = None if X is None else indexable(X)
    predictors = None if table is None else predictors_of(model, table, ties)
    exposure = None if table is None else read_exposure(table, ties.get("exposure"))
    evidence = Evidence(model, _schema(model, predictors, y), predictors, exposure, ties=names_among(ties))
    if table is None or y is None:
        return evidence
    if predicts_rates(model) and "exposure" not in ties:
        return replace(evidence, doubts=("It predicts a rate, and was given no exposure to be tested with.",))
    n_rows, index = table.shape[0], pandas_index(table)
    series, weights = read_vector(y, "y", n_rows, index), read_weights(sample_weight, n_rows, index)
    series = series.rename(getattr(last_step(model), "target_name_", name_of(series))).set_axis(
        pd.RangeIndex(n_rows) if index is None else index
    )
    direct = _predicted(model, predictors, series, weights, exposure)
    if unseen or (unseen is None and not _may_be_training_rows(evidence.own, predictors)):
        count = counted(int(np.count_nonzero(direct.weights)), "row")
        rows = f"{count} that it had not seen" if unseen else f"the {count} supplied for testing"
        trial = replace(_counted(direct), rows=rows, method="The fitted model predicted each of these rows.")
        caveat = "If it was fitted to any of the rows supplied for testing, these figures flatter it."
        return replace(evidence, trial=trial, doubts=() if unseen else (caveat,))
    evidence = replace(evidence, training=_counted(direct))
    if not hasattr(model, "fit"):
        return replace(evidence, doubts=("It cannot be refitted here, so it was not tested on unseen rows.",))
    values = {role: per_row(table, given, role).array for role, given in ties.items()}
    try:
        validation = cross_validate(_refittable(model), predictors, series, sample_weight=weights, **values)
    except ValueError as error:
        return replace(evidence, doubts=(f"It could not be tested on unseen rows. {error}",))
    lost_weights = weights is None and evidence.own is not None and evidence.own.had_weights_
    doubts = ("It was fitted with weights, but tested by refits without them.",) if lost_weights else ()
    return replace(evidence, trial=_validated(direct, validation), validation=validation, doubts=doubts)


def predictors_of(model: Any, X: Any, ties: dict[str, Any]) -> Any:
    """The columns that the model was fitted on, which a refit must not exceed."""
    inner = innermost(model)
    names = (
        inner.schema_.given_names if hasattr(inner, "schema_") else getattr(inner, "feature_names_in_", None)
    )
    if names is not None and isinstance(X, pd.DataFrame):
        by_name = {str(label): label for label in X.columns}
        return X[[by_name[name] for name in names if name in by_name]] if by_name.keys() & set(names) else X
    has_more = X.shape[1] > getattr(inner, "n_features_in_", X.shape[1])
    return without(X, named_columns(X, **ties)) if has_more else X


def _schema(model: Any, X: Any, y: VectorLike) -> Schema:
    inner = innermost(model)
    if isinstance(inner, Estimator):
        inner._require_fitted()
        return inner.schema_
    if X is None or y is None:
        raise ValueError(f"A report on a {type(model).__name__} needs X and y.")
    return (NullRegressor() if classes_of(model) is None else NullClassifier()).fit(X, y).schema_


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


def _predicted(
    model: Any, X: Any, y: pd.Series, weights: FloatArray | None, exposure: FloatArray | None
) -> Trial:
    outputs = outputs_of(innermost(model), X, classes_of(model))
    weights = np.ones(len(y)) if weights is None else weights
    return Trial(model, X, y, weights, exposure, outputs if exposure is None else outputs * exposure)


def _counted(trial: Trial) -> Trial:
    return trial if trial.weights.all() else trial.take(np.flatnonzero(trial.weights))


def _validated(training: Trial, validation: CrossValidation) -> Trial:
    tested = np.unique(np.concatenate([test for _, test in validation.splits]))
    trial = _counted(replace(training, outputs=validation.outputs).take(tested))
    method = (
        f"The rows were split ({validation.method}). Each part was predicted by a model that was fitted "
        "in the same way without it."
    )
    return replace(trial, rows=f"{counted(len(trial.y), 'row')} that it had not seen", method=method)
