"""From a model to its scores, and from scores to what it predicts."""

from typing import Any

from glassfit.analysis.export.additive import additive_scores
from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.dialects import DIALECTS
from glassfit.analysis.export.expressions import total
from glassfit.analysis.export.linear import linear_scores
from glassfit.analysis.export.trees import tree_output
from glassfit.base.estimator import Estimator, require_own
from glassfit.base.predictors import LinearPredictor, TablePredictor, TreePredictor
from glassfit.base.protocol import check_exposure, class_position
from glassfit.rules import one_of


def to_sql(model: Any, dialect: str = "sqlite", *, label: Any = None, exposure: str | None = None) -> str:
    """One SQL expression for a model's prediction, or for a classifier's probability.

    It reads columns by their training names, and treats NULL, new labels and labels in another case
    as the model does. Where the model would refuse a missing value, it gives NULL.

    Parameters
    ----------
    model : a fitted linear, tree, forest, additive or boosted model
    dialect : {"sqlite", "postgres", "duckdb"}, default "sqlite"
    label : class, optional
        The one whose probability is wanted. With two classes it is `pos_label` by default.
    exposure : str, optional
        For a model of rates, the column that turns them into counts.

    Returns
    -------
    str
    """
    one_of(*DIALECTS).check("dialect", dialect)
    inner, _ = require_own(model, "to_sql")._predicting
    position, columns = (
        class_position(inner, label, required=True),
        Columns(inner.schema_, DIALECTS[dialect]),
    )
    outputs = _outputs(inner, columns)
    if exposure is not None:
        check_exposure(model, exposure, refits=False)
        if not isinstance(exposure, str):
            raise TypeError(f"exposure must be the name of a column of the table, but it is {exposure!r}.")
        return (
            f"({columns.dialect.exp(outputs[0])} * {columns.dialect.number(columns.dialect.name(exposure))})"
        )
    if position is None:
        return columns.dialect.exp(outputs[0]) if inner.predictor_.link == "log" else outputs[0]
    one, is_binary = columns.dialect.literal(1), len(outputs) == 1
    if inner.predictor_.link == "identity":
        return [f"({one} - {outputs[0]})", outputs[0]][position] if is_binary else outputs[position]
    scores = [columns.dialect.literal(0)] * is_binary + outputs
    own = scores.pop(position)
    # By differences, so that no score is large enough to spoil the ratio.
    return f"({one} / {total([one, *(columns.dialect.exp(f'{other} - {own}') for other in scores)])})"


def _outputs(model: Estimator, columns: Columns) -> list[str]:
    match model.predictor_:
        case LinearPredictor() as predictor:
            return linear_scores(predictor, columns)
        case TablePredictor(tables=tables):
            return additive_scores(tables, columns)
        case TreePredictor(ensemble=trees):
            return [tree_output(trees, k, columns) for k in range(trees.n_outputs)]
    raise TypeError(
        f"to_sql takes linear, tree, forest, additive and boosted models, not {type(model).__name__}."
    )
