"""The prediction interval of a parametric model of lifetimes."""

from typing import Any

import numpy as np

from glassfit.analysis.export.javascript.answers import Member
from glassfit.analysis.export.javascript.covariance import (
    LEVEL,
    centred_terms,
    matrix_product,
)
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, literal, numbers
from glassfit.analysis.export.links import MEANS

#: By the standard distribution of a life, the link whose mean is its distribution function.
_LIFE_LINKS = {"extreme": "cloglog", "logistic": "logit", "normal": "probit"}
#: As in the core: the nodes of the posterior that count, and the standard shifts about each.
_NODE_STRIDE, _SHIFTS = 3, 0.7 * np.arange(-14, 15)


def life_limits(member: Member) -> str:
    """The core's limits for a new life: quantiles over a grid of scales and of skewed shifts."""
    model: Any = member.inner
    law, named = model._distribution, member.columns.named
    (nodes, (origin, factor), ratio_factor), tail = model._uncertainty(LEVEL)
    weights, ratios, shifts, cube = map(np.asarray, nodes)
    terms, rank, used = centred_terms(member, origin), len(factor), slice(None, None, _NODE_STRIDE)
    image, moves = (
        matrix_product(member, each, terms) for each in (factor, shifts.reshape(len(weights), -1)[used])
    )
    square, skew = named(f"DOT({image}, {image})"), "0"
    if cube.size:
        third = f"{numbers(cube.reshape(rank, rank, rank))}.map(m => DOT(TIMES(m, {image}), {image}))"
        skew = named(f"COALESCE(CLIP(DOT({third}, {image}) / {square} ** 1.5, -1, 1), 0)")
    skew = named(f"ABS({skew}) < 1e-4 ? 1e-4 : {skew}")
    density = f"EXP(({skew} * v - Math.expm1({skew} * v)) / {skew} ** 2)"
    grid = named(f"{numbers(_SHIFTS)}.map(v => [{density}, v + {skew} / 2]).filter(([d]) => d > 1e-7)")
    slope, curvature = f"DOT({image}, {numbers(-2 * ratio_factor)})", literal(ratio_factor @ ratio_factor)
    deviation = f"SQRT(Math.max({square} + t * ({named(slope)} + t * {curvature}), 1e-200))"
    failed = named(f"z => {MEANS[_LIFE_LINKS[law.standard.name]]('z', '', JAVASCRIPT)}")
    at_node = f"SUM({grid}.map(([d, v]) => d * {failed}(ratio * t - {moves}[i] - {deviation} * v)))"
    shares = named(numbers(weights[used] / weights[used].sum()))
    at_nodes = f"{named(numbers(ratios[used]))}.map((ratio, i) => {at_node})"
    chance = f"t => DOT({shares}, {at_nodes}) / SUM({grid}.map(([d]) => d))"
    score = (
        f"{member.scores[0]} + {literal(model.scale_)} * (SOLVE({named(chance)}, p) - {literal(law.median)})"
    )
    return f"{numbers([tail, 1 - tail])}.map(p => {MEANS[law.link](score, '', JAVASCRIPT)})"
