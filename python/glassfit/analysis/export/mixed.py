"""What a mixed model's groups add to its score."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part, total
from glassfit.analysis.export.formulas import DerivedColumns
from glassfit.base.predictors import LinearPredictor, MixedPredictor
from glassfit.base.predictors.mixed import Grouping
from glassfit.data.formula.schema import DerivedSchema


def group_parts(predictor: MixedPredictor, columns: Columns) -> Iterator[Part]:
    """One for each effect of each grouping. A new or missing group adds 0."""
    groups, dialect = columns.beside(predictor.groups[0]), columns.dialect
    for grouping in predictor.groupings:
        tests = level_tests(grouping, groups)
        for values, term in zip(grouping.values.T.tolist(), effect_terms(grouping, columns), strict=True):
            effect = dialect.case(
                list(zip(tests, map(dialect.literal, values), strict=True)), dialect.literal(0)
            )
            yield groups.part(f"{effect} * {term}", grouping.columns[-1:].tolist())


def level_tests(grouping: Grouping, groups: Columns) -> list[str]:
    """For each level, the condition that a row is in it."""
    positions = grouping.columns.tolist()
    return [
        groups.dialect.all_of([groups.has_label(j, [code]) for j, code in zip(positions, codes, strict=True)])
        for codes in grouping.codes.tolist()
    ]


def effect_terms(grouping: Grouping, columns: Columns) -> Iterator[str]:
    """What each of a level's effects is multiplied by."""
    for effects in grouping.effects:
        schema, n_terms = cast("DerivedSchema", effects.schema), len(effects.design)
        yield from [columns.dialect.literal(1)] * effects.has_intercept
        derived = DerivedColumns(schema, columns.beside(schema.source), averages_new_labels=True)
        terms = LinearPredictor("identity", effects.design, np.zeros(n_terms), np.eye(n_terms))
        yield from (total([part.expression for part in parts]) for parts in derived.linear_parts(terms))
