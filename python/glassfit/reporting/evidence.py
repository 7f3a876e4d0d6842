"""The model of a report, and what is known of how well it predicts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from glassfit import _core
from glassfit.analysis.comparison.result import Comparison
from glassfit.analysis.effects.queries import predictors_of, read_response, remembered
from glassfit.analysis.validation.cross_validation import CrossValidation, cross_validate
from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost
from glassfit.base.protocol import formula_of, last_step, roles_of, target_of
from glassfit.base.withholding import without_mentions
from glassfit.data.containers import indexable, read_table
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.target import read_target, target_columns
from glassfit.data.notes import Notes
from glassfit.data.roles import FAMILY_ROLES, SCORE_ROLES, read_roles
from glassfit.data.schema import Schema
from glassfit.data.training import learn_schema
from glassfit.data.vectors import read_vector
from glassfit.messages import counted
from glassfit.reporting.disclosure import disclosed_model, disclosed_schema, with_few_labels
from glassfit.reporting.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Any
    schema: Schema
    #: Rows like those that the model is for, if any were given.
    X: Any = None
    #: Their exposure and offset, where known.
    roles: dict[str, Any] = field(default_factory=dict)
    #: On rows that the model had not seen, and on its own.
    evaluation: Evaluation | None = None
    training: Evaluation | None = None
    validation: CrossValidation | None = None
    comparison: Comparison | None = None
    doubts: tuple[str, ...] = ()
    #: The roles that were given as the name of a column.
    named_roles: dict[str, Any] = field(default_factory=dict)
    shows_rows: bool = False

    @property
    def own(self) -> Estimator | None:
        inner = innermost(self.model)
        return inner if isinstance(inner, Estimator) else None

    @cached_property
    def shown(self) -> Estimator | None:
        """`own`, as the page may describe it."""
        return self.own if self.shows_rows or self.own is None else disclosed_model(self.own)

    @cached_property
    def shown_schema(self) -> Schema:
        if self.shown is not None:
            return self.shown._input_schema
        n_rows = self.X.shape[0]
        return (
            self.schema if self.shows_rows else disclosed_schema(with_few_labels(self.schema, n_rows), n_rows)
        )

    def disclosed(self, sentence: str) -> str:
        return "".join(without_mentions([sentence], self.schema, self.shown_schema))


def of_comparison(
    board: Comparison, X: TableLike, y: VectorLike, *, unseen: bool | None, **roles: Any
) -> Evidence:
    """Rows other than the comparison's own are a test of the chosen model, as in `of_model`."""
    name, data = board.recommended_name or board.best_name, board._data
    model = board.best if board.recommended is None else board.recommended
    if X is not None and (
        y is not None or set(target_columns(data.formula)) <= set(with_names(read_table(X)).names or ())
    ):
        y = read_target(data.formula, X, y)
    if y is not None and not np.array_equal(read_vector(y, "y").to_numpy(), data.response.y.to_numpy()):
        named = {
            role: column for role, column in data.named_roles.items() if column in getattr(X, "columns", ())
        }
        roles |= {role: column for role, column in named.items() if roles.get(role) is None}
        return replace(of_model(model, X, y, unseen=unseen, **roles), comparison=board)
    training, validation = Evaluation.of(model, data, data.outputs(model)), board.validations[name]
    offsets = {role: values for role, values in data.response.roles.items() if role in SCORE_ROLES}
    evidence = Evidence(model, _schema(model, data.X), data.X, offsets, comparison=board)
    return _validated(replace(evidence, named_roles=data.named_roles), training, validation)


def of_model(model: Any, X: TableLike, y: VectorLike, *, unseen: bool | None, **given: Any) -> Evidence:
    """`given` are the roles."""
    if not hasattr(model, "predict"):
        raise TypeError(f"report needs a fitted model or a comparison, but got {type(model).__name__}.")
    if X is None and y is not None:
        raise ValueError("y was given without X.")
    named = {role: column for role, column in given.items() if isinstance(column, str)}
    if X is None:
        return Evidence(model, _schema(model, X), named_roles=named)
    X = indexable(X)
    if y is not None or set(target_columns(formula_of(model))) <= set(with_names(read_table(X)).names or ()):
        y = target_of(model, X, y)
    roles = remembered(model, X, **given)
    table = predictors_of(model, X, roles)
    offsets = read_roles(read_table(X), {role: roles[role] for role in SCORE_ROLES if role in roles})
    evidence = Evidence(model, _schema(model, table), table, offsets, named_roles=named)
    if y is None:
        return evidence
    for role in sorted(FAMILY_ROLES.keys() & roles_of(model).keys() - roles.keys()):
        doubt = f"It was fitted with {FAMILY_ROLES[role]}, and was given no {role} to be tested with."
        return replace(evidence, doubts=(doubt,))
    response = read_response(model, X, y, roles)
    data = Dataset(table, replace(response, name=getattr(last_step(model), "target_name_", response.name)), 0)
    direct = Evaluation.of(model, data, data.outputs(innermost(model)))
    if unseen or (unseen is None and not _may_be_training_rows(evidence.own, table)):
        count = counted(len(data.counted), "row")
        rows = f"{count} that it had not seen" if unseen else f"the {count} supplied for testing"
        evaluation = replace(
            _counted(direct), rows=rows, method="The fitted model predicted each of these rows."
        )
        caveat = "If it was fitted to any of the rows supplied for testing, these figures flatter it."
        return replace(evidence, evaluation=evaluation, doubts=() if unseen else (caveat,))
    evidence = replace(evidence, training=_counted(direct))
    if not hasattr(model, "fit"):
        return replace(evidence, doubts=("It cannot be refitted here, so it was not tested on unseen rows.",))
    arrays: dict[str, Any] = response.roles | ({"time": False} if given.get("time") is False else {})
    try:
        validation = cross_validate(_refittable(model), table, response.y, **arrays)
    except ValueError as error:
        return replace(evidence, doubts=(f"It could not be tested on unseen rows. {error}",))
    if "sample_weight" in roles_of(evidence.own).keys() - roles.keys():
        evidence = replace(
            evidence, doubts=("It was fitted with weights, but tested by refits without them.",)
        )
    return _validated(evidence, direct, validation)


def _schema(model: Any, X: Any) -> Schema:
    inner = innermost(model)
    if isinstance(inner, Estimator):
        return inner._input_schema
    if X is None:
        raise ValueError(f"A report on a {type(model).__name__} needs X.")
    return learn_schema(read_table(X), None, None, Notes(), _core.Runner())[0]


def _may_be_training_rows(model: Estimator | None, X: Any) -> bool:
    """Nearly as many rows as in training, all within its ranges or reaching all their ends."""
    if model is None:
        return True
    if X.shape[0] < 0.8 * model.n_training_rows_:
        return False
    given, trained = model._encode_source(X).profile(None, model._runner()), model.schema_.source.profile
    ends, trained_ends = np.r_[-given["min"], given["max"]], np.r_[-trained.min, trained.max]
    return bool((ends <= trained_ends).all() or (ends >= trained_ends).all())


def _refittable(model: Any) -> Any:
    """Splits that list the training rows do not fit a part of them."""
    copy = clone(innermost(model))
    return copy.set_params(cv=5) if isinstance(getattr(copy, "cv", None), list | tuple) else copy


def _counted(evaluation: Evaluation) -> Evaluation:
    return evaluation if evaluation.weights.all() else evaluation.take(np.flatnonzero(evaluation.weights))


def _validated(evidence: Evidence, training: Evaluation, validation: CrossValidation) -> Evidence:
    rows = np.unique(np.concatenate([test for _, test in validation.splits]))
    evaluation = _counted(replace(training, outputs=validation.outputs, lives=validation.lives).take(rows))
    method = (
        f"The rows were split ({validation.method}). Each part was predicted by a model that was fitted "
        "in the same way without it."
    )
    evaluation = replace(
        evaluation, rows=f"{counted(len(evaluation), 'row')} that it had not seen", method=method
    )
    return replace(evidence, evaluation=evaluation, training=_counted(training), validation=validation)
