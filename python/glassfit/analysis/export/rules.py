"""The scores of a rule set: a constant or a line for each rule, where its conditions hold."""

import math

from glassfit.analysis.export.columns import Columns
from glassfit.analysis.export.expressions import Part
from glassfit.base.predictors.rules import Line, RulePredictor
from glassfit.data.conditions import Region


def rule_parts(predictor: RulePredictor, columns: Columns) -> list[list[Part]]:
    dialect = columns.dialect
    literal, scores = dialect.literal, [[Part(dialect.literal(start))] for start in predictor.intercepts]
    for rule in predictor.rules:
        tests = [_test(position, region, columns) for position, region in rule.conditions.items()]
        for score, parts in enumerate(scores):
            value = literal(rule.values[score])
            if rule.line is not None:
                value = f"({value} + {literal(rule.line.slopes[score])} * {_distance(rule.line, columns)})"
            value = dialect.case([(dialect.all_of(tests), value)], literal(0)) if tests else value
            parts.append(columns.part(value, rule.columns, rule.means[score]))
    return scores


def _test(position: int, region: Region, columns: Columns) -> str:
    """Missing cells and new labels fail every comparison, so a region with them is the outside's failure."""
    dialect = columns.dialect
    if region.codes is not None:
        codes = range(len(columns.labels(position) or ()))
        listed = columns.has_label(
            position, [code for code in codes if (code in region.codes) != region.missing]
        )
        return dialect.fails(listed) if region.missing else listed
    cell = columns.value(position)
    if not region.has_values:
        return dialect.is_null(cell) if region.missing else dialect.never
    signs = ("<", ">=") if region.missing else (">=", "<")
    ends = zip(signs, (region.low, region.high), strict=True)
    tests = [f"{cell} {sign} {dialect.literal(end)}" for sign, end in ends if math.isfinite(end)]
    if region.missing:
        return dialect.fails(dialect.any_of(tests))
    return dialect.all_of(tests) if tests else dialect.fails(dialect.is_null(cell))


def _distance(line: Line, columns: Columns) -> str:
    cell, literal = columns.value(line.column), columns.dialect.literal
    low, high = literal(line.low), literal(line.high)
    limited = columns.dialect.case([(f"{cell} < {low}", low), (f"{cell} > {high}", high)], cell)
    return f"COALESCE({limited} - {literal(line.origin)}, {literal(0)})"
