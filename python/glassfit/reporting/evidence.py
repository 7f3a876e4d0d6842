"""The model of a report, and what is known of how well it predicts."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from glassfit import _core
from glassfit.analysis.comparison.least_cost import LeastCostClassifier, deciding_by
from glassfit.analysis.comparison.result import Comparison
from glassfit.analysis.decisions.groups import read_by
from glassfit.analysis.effects.queries import predictors_of, read_response, remembered
from glassfit.analysis.validation.cross_validation import CrossValidation, cross_validate
from glassfit.analysis.validation.dataset import Dataset
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.base.estimator import Estimator, innermost
from glassfit.base.parameters import require_fitted
from glassfit.base.protocol import classes_of, decision_rule, formula_of, last_step, roles_of, target_of
from glassfit.base.withholding import without_mentions
from glassfit.data.containers import indexable, read_table
from glassfit.data.formula.schema import with_names
from glassfit.data.formula.target import read_target, target_columns
from glassfit.data.learning import learn_schema
from glassfit.data.notes import Notes
from glassfit.data.response import Response
from glassfit.data.roles import FAMILY_ROLES, ORDERING_ROLES, SCORE_ROLES, read_roles
from glassfit.data.schema import Schema
from glassfit.data.vectors import read_vector
from glassfit.messages import ParameterError, counted
from glassfit.metrics.decisions import read_costs
from glassfit.reporting.disclosure import disclosed_model, disclosed_schema, with_few_labels
from glassfit.reporting.evaluation import DecisionRule, Evaluation
from glassfit.reporting.wording import Scale
from glassfit.results.summary import Summary

#: A larger table is tested on one fifth of its rows, which is precise enough and takes one refit.
_MOST_ROWS_FOR_FOLDS = 50_000


@dataclass(frozen=True, eq=False)
class Evidence:
    model: Any
    schema: Schema
    #: Rows like those that the model is for, if any were given.
    X: Any = None
    #: Their exposure and offset, where known.
    roles: dict[str, Any] = field(default_factory=dict)
    #: The same rows with their outcomes, where known.
    given: Dataset | None = None
    #: On rows that the model had not seen, and on its own.
    evaluation: Evaluation | None = None
    training: Evaluation | None = None
    validation: CrossValidation | None = None
    comparison: Comparison | None = None
    doubts: tuple[str, ...] = ()
    #: The roles that were given as the name of a column.
    named_roles: dict[str, Any] = field(default_factory=dict)
    shows_rows: bool = False
    #: The rows that the model was fitted to, if they were given.
    fitted_to: Dataset | None = None
    #: Actual × predicted classes, if they were given in place of the model's own.
    costs: FloatArray | None = None
    #: For each row of `X`, the groups whose results the reader asked for.
    by: pd.DataFrame | None = None

    @property
    def class_name(self) -> str:
        model = self.model.estimator_ if isinstance(self.model, LeastCostClassifier) else self.model
        return type(innermost(model)).__name__

    @property
    def has_columns(self) -> bool:
        """False for a model of one sample, such as ``hours ~ 1``."""
        return bool(getattr(self.own, "n_features_in_", 1))

    @property
    def response(self) -> Response | None:
        """Of the rows of `X`."""
        return self.given.response if self.given else None

    @property
    def rule(self) -> DecisionRule | None:
        return DecisionRule.of(self.model, self.costs)

    @property
    def classes(self) -> list[Any]:
        return [] if (classes := classes_of(self.model)) is None else classes.tolist()

    @property
    def class_order(self) -> list[int]:
        """The positions of the classes, from the lowest if they have an order."""
        if (order := getattr(getattr(self.own, "predictor_", None), "order", None)) is None and self.response:
            order = self.response.declared_order
        is_whole = order is not None and len(order) == len(self.classes)
        return order.tolist() if is_whole else list(range(len(self.classes)))  # type: ignore[union-attr]

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.model, self.response.name if self.response else None)

    @cached_property
    def ignored_roles(self) -> list[str]:
        """Those that make the training rows dependent, and that the model's fit was not told of."""
        given = self.fitted_to.response.roles if self.fitted_to else {}
        told = {*roles_of(self.own), *["groups"] * getattr(self.own, "_takes_bars", False)}
        return [role for role in ORDERING_ROLES if role in given and role not in told]

    @cached_property
    def summary(self) -> Summary | None:
        """Of the model, as the page may describe it."""
        return self.shown.summary() if self.shown else None

    @property
    def own(self) -> Estimator | None:
        inner = innermost(self.model)
        return inner if isinstance(inner, Estimator) else None

    @cached_property
    def label_sizes(self) -> dict[str, FloatArray]:
        """By column, the training rows of each label. Where rows have weights, its share would mislead."""
        if (data := self.fitted_to) is None or data.response.weights is None:
            return {}
        response, sizes = data.response, {}
        copies = response.row_weights if response.has_frequency_weights else response.row_weights > 0
        tables = [(self.schema, self.schema.encode(data.X))]
        if self.own is not None and self.own.schema_.source is not self.own.schema_:
            tables.append((self.own.schema_, self.own._encode(data.X)))
        for schema, table in tables:
            for j, count in schema.label_counts.items():
                codes = np.fmax(table.column(j) + 1, 0).astype(np.intp)
                sizes[schema.name(j)] = np.bincount(codes, copies, count + 1)[1:].astype(np.float64)
        return sizes

    @cached_property
    def shown(self) -> Estimator | None:
        """`own`, as the page may describe it."""
        return (
            self.own if self.shows_rows or self.own is None else disclosed_model(self.own, self.label_sizes)
        )

    @cached_property
    def shown_schema(self) -> Schema:
        if self.shown is not None:
            return self.shown._input_schema
        if self.shows_rows:
            return self.schema
        n_rows = self.X.shape[0]
        return disclosed_schema(with_few_labels(self.schema, n_rows), n_rows, self.label_sizes)

    def disclosed(self, sentence: str) -> str:
        return "".join(without_mentions([sentence], self.schema, self.shown_schema))


def of_comparison(
    board: Comparison, X: TableLike, y: VectorLike, *, unseen: bool | None, by: Any, **roles: Any
) -> Evidence:
    """Rows other than the comparison's own are a test of the chosen model, as in `of_model`."""
    costs = None if board.costs is None else board.costs.to_numpy(np.float64)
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
        tested = of_model(model, X, y, unseen=unseen, costs=costs, by=by, **roles)
        return replace(tested, comparison=board, fitted_to=data)
    training, validation = Evaluation.of(model, data, data.outputs(model), costs), board.validations[name]
    offsets = {role: values for role, values in data.response.roles.items() if role in SCORE_ROLES}
    evidence = Evidence(model, _schema(model, data.X), data.X, offsets, data, comparison=board, costs=costs)
    if by is not None:
        table = read_table(data.X if X is None else X)
        if table.n_rows != len(data):
            raise ValueError(f"X has {counted(table.n_rows, 'row')}, but the comparison had {len(data):,}.")
        evidence = replace(evidence, by=read_by(table, by))
    return _validated(replace(evidence, named_roles=data.named_roles, fitted_to=data), training, validation)


def of_model(
    model: Any, X: TableLike, y: VectorLike, *, unseen: bool | None, costs: Any, by: Any, **given: Any
) -> Evidence:
    """`given` are the roles."""
    if not hasattr(model, "predict"):
        raise TypeError(f"report needs a fitted model or a comparison, but got {type(model).__name__}.")
    if X is None and y is not None:
        raise ValueError("y was given without X.")
    if isinstance(innermost(model), Estimator):
        require_fitted(innermost(model))
    named = {role: column for role, column in given.items() if isinstance(column, str)}
    if costs is not None:
        costs = _read_costs(costs, model)
        model = _with_costs(model, costs)
    X = None if X is None else indexable(X)
    if X is not None and (
        y is not None or set(target_columns(formula_of(model))) <= set(with_names(read_table(X)).names or ())
    ):
        y = target_of(model, X, y)
    if by is not None and y is None:
        raise ParameterError("by", "needs X and y, since it compares predictions with known outcomes.")
    if X is None:
        return Evidence(model, _schema(model, X), named_roles=named, costs=costs)
    roles = remembered(model, X, **given)
    table = predictors_of(model, X, roles)
    offsets = read_roles(read_table(X), {role: roles[role] for role in SCORE_ROLES if role in roles})
    evidence = Evidence(model, _schema(model, table), table, offsets, named_roles=named, costs=costs)
    if y is None:
        return evidence
    for role in sorted(FAMILY_ROLES.keys() & roles_of(model).keys() - roles.keys()):
        doubt = f"It was fitted with {FAMILY_ROLES[role]}, and was given no {role} to be tested with."
        return replace(evidence, doubts=(doubt,))
    response = read_response(model, X, y, roles)
    data = Dataset(table, replace(response, name=getattr(last_step(model), "target_name_", response.name)), 0)
    direct = Evaluation.of(model, data, data.outputs(innermost(model)), costs)
    evidence = replace(evidence, given=data, by=None if by is None else read_by(read_table(X), by))
    if unseen or (unseen is None and not _may_be_training_rows(evidence.own, table)):
        count = counted(response.n_observations, "row")
        rows = f"{count} that it had not seen" if unseen else f"the {count} supplied for testing"
        evaluation = replace(
            _counted(direct), rows=rows, method="The fitted model predicted each of these rows."
        )
        caveat = "If it was fitted to any of the rows supplied for testing, these figures flatter it."
        return replace(evidence, evaluation=evaluation, doubts=() if unseen else (caveat,))
    evidence = replace(evidence, training=_counted(direct), fitted_to=data)
    if not evidence.has_columns:
        return evidence
    if not hasattr(model, "fit"):
        return replace(evidence, doubts=("It cannot be refitted here, so it was not tested on unseen rows.",))
    arrays: dict[str, Any] = response.roles | ({"time": False} if given.get("time") is False else {})
    try:
        cv = 5 if len(data) <= _MOST_ROWS_FOR_FOLDS else 0.2
        validation = cross_validate(refittable(model), table, response.y, cv, **arrays)
    except ValueError as error:
        return replace(evidence, doubts=(f"It could not be tested on unseen rows. {error}",))
    if "sample_weight" in roles_of(evidence.own).keys() - roles.keys():
        evidence = replace(
            evidence, doubts=("It was fitted with weights, but tested by refits without them.",)
        )
    return _validated(evidence, direct, validation)


def _read_costs(costs: Any, model: Any) -> FloatArray | None:
    if (classes := classes_of(model)) is None:
        raise ParameterError("costs", "is for a model of classes, and this one predicts a number.")
    if not hasattr(model, "predict_proba"):
        raise ParameterError("costs", f"needs probabilities, and this {type(model).__name__} gives none.")
    return read_costs(costs, classes, decision_rule(model, classes)[0])


def _with_costs(model: Any, costs: FloatArray | None) -> Any:
    """A copy that decides by them, so that the case calculator does too."""
    classes = np.asarray(model.classes_)
    positive = decision_rule(model, classes)[0]
    table = pd.DataFrame(costs, pd.Index(classes), pd.Index(classes))
    copy = deciding_by(innermost(model), table, None if positive is None else classes.tolist()[positive])
    if isinstance(copy, Estimator):
        copy.roles_ = roles_of(model)
    return copy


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


def refittable(model: Any) -> Any:
    """Splits that list the training rows do not fit a part of them."""
    copy = clone(innermost(model))
    return copy.set_params(cv=5) if isinstance(getattr(copy, "cv", None), list | tuple) else copy


def _counted(evaluation: Evaluation) -> Evaluation:
    return evaluation if evaluation.weights.all() else evaluation.take(np.flatnonzero(evaluation.weights))


def held_out(training: Evaluation, validation: CrossValidation) -> Evaluation:
    """`training` is of all the rows that `validation` split."""
    tested = np.zeros(len(training), bool)
    for _, test in validation.splits:
        tested[test] = True
    return _counted(
        replace(training, outputs=validation.outputs, lives=validation.lives).take(np.flatnonzero(tested))
    )


def _counts(data: Dataset) -> FloatArray | None:
    """The weights of a cross table, which is validated as its written-out rows would be."""
    if data.response.has_frequency_weights or (counts := data.fold_maker.counts) is None:
        return None
    weights = np.zeros(len(data))
    weights[data.counted] = counts
    return weights


def _validated(evidence: Evidence, training: Evaluation, validation: CrossValidation) -> Evidence:
    if training.data.response.weights is not None and (counts := _counts(training.data)) is not None:
        training = replace(
            training, data=training.data.with_response(weights=counts, has_frequency_weights=True)
        )
    evaluation = held_out(training, validation)
    kept = " Rows of one group stayed together." * (training.response.groups is not None)
    if validation.is_forward:
        method = "Later rows were predicted by a model that was fitted in the same way to earlier rows only."
    elif len(validation.splits) == 1:
        method = (
            "These rows were set aside, and predicted by a model that was fitted in the same way to the rest."
        )
    else:
        method = (
            f"The rows were split into {len(validation.splits):,} parts, and each part was predicted by a "
            "model that was fitted in the same way without it."
        )
    method += kept
    evaluation = replace(
        evaluation, rows=f"{counted(evaluation.counts.sum(), 'row')} that it had not seen", method=method
    )
    return replace(evidence, evaluation=evaluation, training=_counted(training), validation=validation)
