"""From a model to the parts of its scores, and from scores to what it predicts."""

from collections.abc import Mapping
from dataclasses import replace

from glassfit.analysis.export.additive import additive_parts
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part, total
from glassfit.analysis.export.formulas import DerivedColumns
from glassfit.analysis.export.linear import linear_parts
from glassfit.analysis.export.links import MEANS, ordered_class, softmax
from glassfit.analysis.export.mixed import group_parts
from glassfit.analysis.export.rules import rule_parts
from glassfit.analysis.export.trees import tree_parts
from glassfit.base.estimator import Estimator
from glassfit.base.predictors import (
    LinearPredictor,
    MixedPredictor,
    OrdinalPredictor,
    Predictor,
    RulePredictor,
    TablePredictor,
    TreePredictor,
)
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.roles import RoleColumns
from glassfit.data.schema import UNKNOWN_LEVEL, Schema, column_name


def form_parts(predictor: Predictor, columns: Columns) -> list[list[Part]] | None:
    """For each score, the parts that add up to it. None for a form that is not exported."""
    match predictor:
        case LinearPredictor() if isinstance(columns, DerivedColumns):
            return columns.linear_parts(predictor)
        case LinearPredictor():
            return linear_parts(predictor, columns)
        case TablePredictor(tables=tables):
            return additive_parts(tables, columns)
        case RulePredictor():
            return rule_parts(predictor, columns)
        case TreePredictor(ensemble=trees):
            return tree_parts(trees, columns)
    return None


def predictor_columns(model: Estimator, source: Columns) -> Columns:
    """Those that the model's predictor reads: the user's, or those of its formula."""
    if not isinstance(model.schema_, DerivedSchema):
        return source
    return DerivedColumns(model.schema_, source, averages_new_labels=model._unknown_label == UNKNOWN_LEVEL)


def score_parts(model: Estimator, source: Columns) -> list[list[Part]] | None:
    """As `form_parts`, with a formula's offsets and the effects of groups."""
    predictor, columns = model.predictor_, predictor_columns(model, source)
    if (scores := form_parts(predictor, columns)) is None:
        return None
    further = columns.offset_parts() if isinstance(columns, DerivedColumns) else []
    if isinstance(predictor, MixedPredictor) and predictor.reads_groups:
        further += group_parts(predictor, source)
    return [parts + further for parts in scores]


def model_output(
    predictor: Predictor, scores: list[str], position: int | None, columns: Columns, roles: Mapping[str, str]
) -> str:
    """The mean, or the probability of the class at `position`. `roles` has the columns of the roles."""
    dialect, link, factor = columns.dialect, predictor.link, ""
    if "offset" in roles:
        scores = [total([score, columns.number(roles["offset"])]) for score in scores]
    if "exposure" in roles:
        columns.refuse(f"{(exposure := columns.number(roles['exposure']))} < 0")
        factor = f" * {exposure}"
    if position is not None and isinstance(predictor, OrdinalPredictor):
        return ordered_class(predictor, scores[0], position, dialect)
    if position is not None and link == "logit":
        return softmax([dialect.literal(0)] * (len(scores) == 1) + scores, position, dialect)
    if position is not None and len(scores) > 1:
        return MEANS[link](scores[position], factor, dialect)
    mean = MEANS[link](scores[0], factor, dialect)
    return f"({dialect.literal(1)} - {mean})" if position == 0 else mean


def as_in_table(schema: Schema, model: Estimator, roles: RoleColumns) -> Schema:
    """The columns of an array are numbered with those of its roles among them."""
    if not (taken := {column for column in roles.values() if isinstance(column, int)}):
        return schema
    free = [j for j in range(model.n_features_in_ + len(taken)) if j not in taken]
    names = dict(zip(model.schema_.names, (column_name(None, j) for j in free), strict=True))
    return replace(schema, given_names=tuple(names.get(name, name) for name in schema.names))
