"""From a model to its scores, and from scores to what it predicts."""

from dataclasses import replace
from typing import Any

from glassfit.analysis.export.additive import additive_scores
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.dialects import DIALECTS
from glassfit.analysis.export.expressions import total
from glassfit.analysis.export.formulas import DerivedColumns
from glassfit.analysis.export.linear import linear_scores
from glassfit.analysis.export.links import MEANS, ordered_class, softmax
from glassfit.analysis.export.mixed import group_scores
from glassfit.analysis.export.trees import tree_output
from glassfit.base.estimator import Estimator, require_own
from glassfit.base.predictors import (
    LinearPredictor,
    MixedPredictor,
    OrdinalPredictor,
    TablePredictor,
    TreePredictor,
)
from glassfit.base.protocol import check_roles, class_position, roles_of
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.roles import RoleColumns, given_roles, with_remembered
from glassfit.data.schema import UNKNOWN_LEVEL, Schema, column_name
from glassfit.rules import one_of


def to_sql(
    model: Any,
    dialect: str = "sqlite",
    *,
    label: Any = None,
    exposure: str | None = None,
    offset: str | None = None,
) -> str:
    """One SQL expression for a model's prediction, or for a classifier's probability.

    It reads columns by their training names, and treats NULL, new labels and labels in another case
    as the model does. Where the model would refuse a cell, it gives NULL.

    Parameters
    ----------
    model : a fitted linear, mixed, tree, forest, additive or boosted model
    dialect : {"sqlite", "postgres", "duckdb"}, default "sqlite"
    label : class, optional
        The one whose probability is wanted. With two classes it is `pos_label` by default.
    exposure, offset : str, optional
        For a model that was fitted with one, its column: by default the one that `fit` named.

    Returns
    -------
    str
    """
    one_of(*DIALECTS).check("dialect", dialect)
    inner, _ = (own := require_own(model, "to_sql"))._predicting
    position, link = class_position(inner, label, required=True), inner.predictor_.link
    columns = Columns(_as_in_table(inner.schema_.source, own, roles_of(model)), DIALECTS[dialect])
    if isinstance(inner.schema_, DerivedSchema):
        averages = inner._unknown_label == UNKNOWN_LEVEL
        derived = DerivedColumns(inner.schema_, columns, averages_new_labels=averages)
        scores = [total([score, *derived.offsets()]) for score in _scores(inner, derived)]
    else:
        scores = _scores(inner, columns)
    if isinstance(predictor := inner.predictor_, MixedPredictor) and predictor.reads_groups:
        scores = [total([*scores, *group_scores(predictor, columns)])]
    sql = columns.dialect
    roles = _role_columns(model, exposure=exposure, offset=offset)
    if "offset" in roles:
        scores = [total([score, columns.number(roles["offset"])]) for score in scores]
    factor = f" * {columns.amount(roles['exposure'])}" if "exposure" in roles else ""
    if position is not None and isinstance(inner.predictor_, OrdinalPredictor):
        mean = ordered_class(inner.predictor_, scores[0], position, sql)
    elif position is not None and link == "logit":
        mean = softmax([sql.literal(0)] * (len(scores) == 1) + scores, position, sql)
    elif position is not None and len(scores) > 1:
        mean = MEANS[link](scores[position], factor, sql)
    else:
        mean = MEANS[link](scores[0], factor, sql)
        mean = f"({sql.literal(1)} - {mean})" if position == 0 else mean
    return columns.checked(mean)


def _as_in_table(schema: Schema, model: Estimator, roles: RoleColumns) -> Schema:
    """The columns of an array are numbered with those of its roles among them."""
    if not (taken := {column for column in roles.values() if isinstance(column, int)}):
        return schema
    free = [j for j in range(model.n_features_in_ + len(taken)) if j not in taken]
    names = dict(zip(model.schema_.names, (column_name(None, j) for j in free), strict=True))
    return replace(schema, given_names=tuple(names.get(name, name) for name in schema.names))


def _role_columns(model: Any, **given: Any) -> dict[str, str]:
    check_roles(model, given_roles(given), refits=False)
    for role, column in given_roles(given).items():
        if not isinstance(column, str):
            raise TypeError(f"{role} must be the name of a column of the table, but it is {column!r}.")
    return given_roles(with_remembered(roles_of(model), given))


def _scores(model: Estimator, columns: Columns) -> list[str]:
    match model.predictor_:
        case LinearPredictor() as predictor if isinstance(columns, DerivedColumns):
            return columns.linear_scores(predictor)
        case LinearPredictor() as predictor:
            return linear_scores(predictor, columns)
        case TablePredictor(tables=tables):
            return additive_scores(tables, columns)
        case TreePredictor(ensemble=trees):
            return [tree_output(trees, k, columns) for k in range(trees.n_outputs)]
    raise TypeError(
        f"to_sql takes linear, tree, forest, additive and boosted models, not {type(model).__name__}."
    )
