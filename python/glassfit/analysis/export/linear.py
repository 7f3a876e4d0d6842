"""The scores of a linear model."""

from itertools import groupby

import numpy as np

from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part
from glassfit.arrays import FloatArray
from glassfit.base.predictors import LinearPredictor
from glassfit.data.design import IS_MISSING, VALUE


def linear_parts(predictor: LinearPredictor, columns: Columns) -> list[list[Part]]:
    scores = []
    for intercept, coefficients in zip(predictor.intercepts, predictor.coefficients, strict=True):
        parts = [Part(columns.dialect.literal(intercept))]
        for position, terms in groupby(np.flatnonzero(coefficients), predictor.design.owners.__getitem__):
            parts.append(_effect(predictor, columns, int(position), list(terms), coefficients))
        scores.append(parts)
    return scores


def _effect(
    predictor: LinearPredictor,
    columns: Columns,
    position: int,
    terms: list[np.intp],
    coefficients: FloatArray,
) -> Part:
    """What one column adds. A missing cell gives NULL where the model would refuse it."""
    literal, labels = columns.dialect.literal, columns.labels(position)
    levels, means = predictor.design.levels[terms], predictor.design.means[terms]
    by_level = dict(zip(levels.tolist(), coefficients[terms], strict=True))
    at_means = coefficients[terms] * means
    filled = at_means[levels != IS_MISSING].sum() + by_level.get(IS_MISSING, 0.0)
    missing = literal(filled) if predictor.design.fills_missing else "NULL"
    if labels is not None:
        values = [literal(by_level.get(code, 0.0)) for code in range(len(labels))]
        effect = columns.by_label(position, values, missing=missing, unknown=literal(at_means.sum()))
    else:
        effect = f"{literal(by_level.get(VALUE, 0.0))} * {columns.value(position)}"
        effect = f"COALESCE({effect}, {missing})" if predictor.design.fills_missing else effect
    return columns.part(effect, [position], at_means.sum())
