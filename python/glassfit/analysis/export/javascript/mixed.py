"""The interval of a mixed model, in a known group or a new one."""

from typing import Any

import numpy as np

from glassfit.analysis.export.expressions import total
from glassfit.analysis.export.javascript.answers import Member
from glassfit.analysis.export.javascript.covariance import (
    around,
    centred_terms,
    critical_at,
    critical_function,
    matrix_product,
    whole_score,
)
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, array, literal, numbers
from glassfit.analysis.export.links import MEANS
from glassfit.analysis.export.mixed import effect_terms, level_tests


def group_tests(member: Member) -> list[list[str]]:
    """By grouping and level."""
    predictor: Any = member.inner.predictor_
    return [
        level_tests(each, member.columns.beside(predictor.groups[0])) if predictor.reads_groups else []
        for each in predictor.groupings
    ]


def mixed_limits(member: Member) -> str:
    """As the model's `ScoreErrors` has it: variances whose degrees of freedom are averaged harmonically."""
    model: Any = member.inner
    predictor, fit, columns, named = model.predictor_, model.solution_, member.columns, member.columns.named
    fixed = matrix_product(member, fit.factor, centred_terms(member, np.zeros(len(predictor.design))))
    tests = group_tests(member)
    spherical = [
        matrix_product(member, variances.factor.T, array(effect_terms(each, columns)))
        for each, variances in zip(predictor.groupings, fit.variances, strict=True)
    ]
    shared, own, parts, is_known = [fixed], ["0"], [], []
    for k, (variances, effects) in enumerate(zip(fit.variances, spherical, strict=True)):
        known = {level: test for level, test in enumerate(tests[k]) if test != JAVASCRIPT.never}
        is_known.append(named(JAVASCRIPT.any_of([*known.values()])))
        if variances.n_levels > 1:
            parts.append(
                (f"({is_known[-1]} ? 0 : DOT({effects}, {effects}))", literal(1 / (variances.n_levels - 1)))
            )
        loadings = [(test, numbers(variances.loadings[level].T)) for level, test in known.items()]
        shared.append(named(f"TIMES({JAVASCRIPT.case(loadings, '[]')}, {effects})"))
        for nesting in variances.nestings:
            outer, times = tests[nesting.grouping], 1 if nesting.grouping == k else 2
            cells = [
                (JAVASCRIPT.all_of([test, outer[nesting.levels[level]]]), numbers(nesting.covariances[level]))
                for level, test in known.items()
            ]
            products = f"TIMES({JAVASCRIPT.case(cells, '[]')}, {effects})"
            own.append(f"{times} * DOT({products}, {spherical[nesting.grouping]})")
    # The square of a sum of arrays, any of which may end early.
    square = f"SUM({array(shared)}.flatMap((a, _, all) => a.map((x, i) => x * SUM(all.map(b => b[i] ?? 0)))))"
    of_known = literal(1 / max(fit.df_residual, 1e-9) if fit.is_gaussian else 0)
    inverse_df = JAVASCRIPT.case([(JAVASCRIPT.any_of(is_known), of_known)], _satterthwaite(member, fixed))
    parts.append((named(f"Math.max({square} + {total(own)}, 0)"), inverse_df))
    if fit.is_gaussian:
        parts.append((literal(fit.dispersion / fit.estimates.sample_size.default_weight), of_known))
    variance = named(total([each for each, _ in parts]))
    doubts = total([f"COALESCE({each} * {w}, 0)" for each, w in parts])
    margin = f"{critical_at(member, f'COALESCE({doubts} / {variance}, 0)')} * SQRT({variance})"
    return f"{around(whole_score(member), margin)}.map(z => {MEANS[predictor.link]('z', '', JAVASCRIPT)})"


def _satterthwaite(member: Member, products: str) -> str:
    """The inverse of `MixedFit.df`."""
    fit, named = vars(member.inner)["solution_"], member.columns.named
    ratio = f"DOT(TIMES(m, {products}), {products}) / DOT({products}, {products})"
    errors = named(f"{numbers(fit.variance_errors)}.map(m => {ratio})")
    inverse_df = named(f"DOT({errors}, {errors}) / 2")
    if fit.is_gaussian:
        return inverse_df
    left = named(f"1 - CLIP(DOT({numbers(np.einsum('kii->k', fit.variance_errors))}, {errors}) / 2, 0, 0.9)")
    widened = f"{critical_at(member, f'CLIP({inverse_df} / {left}, 1e-7, 2)')} / SQRT({left})"
    return f"({inverse_df} > 1e-7 ? SOLVE({named(critical_function())}, {widened}) : 0)"
