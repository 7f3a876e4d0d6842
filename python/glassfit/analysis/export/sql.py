"""A fitted model as one SQL expression."""

from typing import Any

from glassfit.analysis.export.columns import Scope
from glassfit.analysis.export.expressions import total
from glassfit.analysis.export.forms import as_in_table, model_output, score_parts
from glassfit.analysis.export.sql_columns import TableColumns
from glassfit.analysis.export.sql_dialects import DIALECTS
from glassfit.base.estimator import require_own
from glassfit.base.protocol import check_roles, class_position, roles_of
from glassfit.data.roles import given_roles, with_remembered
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
    position = class_position(inner, label, required=True)
    roles = _role_columns(model, exposure=exposure, offset=offset)
    prefix, names = "glassfit_", " ".join([*own._input_schema.names, *roles.values()]).lower()
    while prefix in names:
        prefix += "_"
    schema = as_in_table(inner.schema_.source, own, roles_of(model))
    columns = TableColumns(schema, DIALECTS[dialect], Scope(prefix))
    if (parts := score_parts(inner, columns)) is None:
        raise TypeError(f"to_sql cannot write the {inner.predictor_.form} of this {type(inner).__name__}.")
    scores = [total([part.expression for part in each]) for each in parts]
    output = model_output(inner.predictor_, scores, position, columns, roles)
    return columns.checked(columns.dialect.let(output, columns.scope.definitions))


def _role_columns(model: Any, **given: Any) -> dict[str, str]:
    check_roles(model, given_roles(given), refits=False)
    for role, column in given_roles(given).items():
        if not isinstance(column, str):
            raise TypeError(f"{role} must be the name of a column of the table, but it is {column!r}.")
    return given_roles(with_remembered(roles_of(model), given))
