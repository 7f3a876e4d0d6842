"""What a mixed model's groups add to its score."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import case, total
from glassfit.analysis.export.formulas import DerivedColumns
from glassfit.base.predictors import LinearPredictor, MixedPredictor
from glassfit.data.formula.schema import DerivedSchema
from glassfit.data.model_matrix import ModelMatrix


def group_scores(predictor: MixedPredictor, columns: Columns) -> Iterator[str]:
    """One for each effect of each grouping. A new or missing group adds 0."""
    groups, literal = columns.beside(predictor.groups[0]), columns.dialect.literal
    for grouping in predictor.groupings:
        positions = grouping.columns.tolist()
        tests = [
            total([groups.has_label(j, [code]) for j, code in zip(positions, codes, strict=True)], "AND")
            for codes in grouping.codes.tolist()
        ]
        factors = [factor for each in grouping.effects for factor in _factors(each, columns)]
        for values, factor in zip(grouping.values.T.tolist(), factors, strict=True):
            yield case(list(zip(tests, map(literal, values), strict=True)), literal(0.0)) + factor


def _factors(effects: ModelMatrix, columns: Columns) -> list[str]:
    """What follows each effect's value."""
    schema, n_terms = cast("DerivedSchema", effects.schema), len(effects.design)
    derived = DerivedColumns(schema, columns.beside(schema.source), averages_new_labels=True)
    terms = LinearPredictor("identity", effects.design, np.zeros(n_terms), np.eye(n_terms))
    return [""] * effects.has_intercept + [f" * {term}" for term in derived.linear_scores(terms)]
