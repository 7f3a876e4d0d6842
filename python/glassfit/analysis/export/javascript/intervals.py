"""The limits that a model's `predict_interval` gives at its default level."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glassfit.analysis.export.javascript.answers import Answer, Member
from glassfit.analysis.export.javascript.covariance import (
    LEVEL,
    around,
    centred_terms,
    critical_at,
    inverse_score_df,
    matrix_product,
    score_variance,
    whole_score,
)
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, array, literal, numbers
from glassfit.analysis.export.javascript.lifetimes import life_limits
from glassfit.analysis.export.javascript.mixed import group_tests, mixed_limits
from glassfit.analysis.export.links import MEANS
from glassfit.arrays import TableLike
from glassfit.base.families import LINKS
from glassfit.base.predictors import LinearPredictor, MixedPredictor, OrdinalPredictor

#: The covariance of more terms does not fit in a page.
_MOST_TERMS = 400
#: By link, the derivative of the mean at the score z.
_DENSITIES = {
    "logit": "1 / (2 + EXP(z) + EXP(-z))",
    "probit": "EXP(-z * z / 2) / SQRT(2 * Math.PI)",
    "cloglog": "EXP(z - EXP(z))",
}


class Interval(NamedTuple):
    #: As in `predict_interval`: "prediction" for one new outcome, or "confidence" for the estimate.
    kind: str
    #: An array of the lower and the upper limit.
    limits: str
    level: float = LEVEL


def conformal_interval(model: Any, answer: Answer) -> Interval | None:
    """At the highest of the usual levels that its held-out rows support."""
    member = answer.members[0]
    for level in (level for level in (LEVEL, 0.9, 0.8) if level <= model.levels_[-1] + 1e-12):
        half = literal(model.half_width(level))
        if "exposure" in member.roles:
            half += f" * SQRT({member.columns.number(member.roles['exposure'])})"
        return Interval("prediction", around(answer.outputs[0], half), level)
    return None


def own_interval(answer: Answer, no_rows: TableLike) -> Interval | None:
    """None unless the model gives one for `no_rows`, an empty table of its columns.

    For counts, amounts and classes it is that of the mean, and otherwise of the default kind.
    """
    member = answer.members[0]
    model: Any = member.inner
    predictor = model.predictor_
    if answer.is_calibrated or not isinstance(predictor, LinearPredictor):
        return None
    if len(predictor.design) > _MOST_TERMS or not hasattr(member.model, "predict_interval"):
        return None
    write: Callable[[], str] = partial(_of_mean, member)
    kind = "confidence"
    if isinstance(predictor, MixedPredictor):
        n_known = sum(test != JAVASCRIPT.never for each in group_tests(member) for test in each)
        if any(n_known * each.loadings.shape[2] > _MOST_TERMS**2 for each in model.solution_.variances):
            return None
        write, kind = partial(mixed_limits, member), "prediction" if model.solution_.is_gaussian else kind
    elif isinstance(predictor, OrdinalPredictor):
        write = partial(_ordinal, answer)
    elif hasattr(model, "_new_row_variance"):
        write, kind = partial(_least_squares, member), "prediction"
    elif hasattr(model, "_uncertainty"):
        if not (model._has_failures and model._covariance().factor.any()):
            return None
        write, kind = partial(life_limits, member), "prediction"
    try:
        member.model.predict_interval(no_rows, kind=kind)
    except ValueError:
        return None
    limits = write()
    is_of_other_class = answer.positive == 0 and not isinstance(predictor, OrdinalPredictor)
    return Interval(kind, f"{limits}.reverse().map(p => 1 - p)" if is_of_other_class else limits)


def _least_squares(member: Member) -> str:
    model: Any = member.inner
    covariance = model._covariance()
    variance, inverse_df = score_variance(member, covariance), inverse_score_df(member, covariance)
    noise, noise_df = model._new_row_variance(covariance.dispersion_df)
    noise = literal(noise / model.solution_.estimates.sample_size.default_weight)
    if inverse_df != 1 / noise_df:
        share = f"COALESCE({variance} / ({variance} + {noise}), 0)"
        inverse_df = f"{share} * {inverse_df} + (1 - {share}) / {literal(noise_df)}"
    return around(whole_score(member), f"{critical_at(member, inverse_df)} * SQRT({variance} + {noise})")


def _of_mean(member: Member) -> str:
    """Wald's interval for the score, through the inverse link, and within the family's range."""
    model: Any = member.inner
    covariance, family, link = model._covariance(), model._family, model.predictor_.link
    critical = critical_at(member, inverse_score_df(member, covariance))
    margin = f"{critical} * SQRT({score_variance(member, covariance)})"
    margin, score = member.columns.named(margin), whole_score(member)
    ends = np.sort(family.score(family.bounds)) if family.bounds[0] >= 0 else [-np.inf, np.inf]
    moved = f"CLIP({score} + side * {margin}, {literal(ends[0])}, {literal(ends[1])})"
    value = f"COALESCE({MEANS[link]('z', '', JAVASCRIPT)}, z + Infinity)"
    mean = member.columns.named(f"side => {JAVASCRIPT.let(value, {'z': moved})}")
    sign = 1 if LINKS[link].is_increasing else -1
    # Scores on both sides of a pole of the link leave the mean without a limit.
    limit = "side * (end - middle) < -1e-9 * ABS(middle) ? side * Infinity : end"
    means = {"end": f"{mean}(side * {sign})", "middle": f"{mean}(0)"}
    return f"[-1, 1].map(side => {JAVASCRIPT.let(limit, means)})"


def _ordinal(answer: Answer) -> str:
    """By the delta method on the log-odds of `pos_label`, or else of the most probable class."""
    member = answer.members[0]
    model: Any = member.inner
    predictor, covariance, named = model.predictor_, model._covariance(), member.columns.named
    terms, gradients = centred_terms(member, covariance.origin), []
    for k, threshold in enumerate(predictor.thresholds):
        gap = f"{-1 if predictor.is_mirrored else 1} * ({literal(threshold)} - {member.scores[0]})"
        density = named(JAVASCRIPT.let(_DENSITIES[predictor.link], {"z": gap}))
        gradients.append(f"{matrix_product(member, covariance.factor[:, k], terms)}.map(x => x * {density})")
    zeros, outputs = numbers(np.zeros(len(covariance.factor))), array(answer.outputs)
    position = named(f"ARGMAX({outputs})" if answer.positive is None else str(answer.positive))
    ends, rank = (
        named(array([zeros, *gradients, zeros])),
        f"{numbers(np.argsort(predictor.order))}[{position}]",
    )
    gradient = named(f"{ends}[{rank} + 1].map((x, i) => x - {ends}[{rank}][i])")
    p, critical = named(f"{outputs}[{position}]"), critical_at(member, inverse_score_df(member, covariance))
    margin = f"{critical} * SQRT(DOT({gradient}, {gradient})) / ({p} * (1 - {p}))"
    limits = f"{around(f'LN({p} / (1 - {p}))', margin)}.map(z => 1 / (1 + EXP(-z)))"
    return JAVASCRIPT.case([(f"{p} <= 0 || {p} >= 1", "[0, 1]")], limits)
