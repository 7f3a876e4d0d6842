"""What intervals are made of: the terms of a case, the variance of its score, and Student's quantile."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from glassfit.analysis.export.expressions import polynomial, total
from glassfit.analysis.export.forms import form_parts, predictor_columns
from glassfit.analysis.export.javascript.answers import Member
from glassfit.analysis.export.javascript.dialect import JAVASCRIPT, array, literal, numbers
from glassfit.arrays import FloatArray
from glassfit.base.covariance import Covariance, critical_value
from glassfit.base.predictors import LinearPredictor

LEVEL = 0.95
#: Between these values of 1 / df, the logarithm of Student's quantile is a polynomial to about 1e-13.
_BREAKS, _DEGREE = [0, *2.0 ** np.arange(-5, 4)], 16


def around(centre: str, margin: str) -> str:
    return f"[-1, 1].map(side => {centre} + side * {margin})"


@cache
def critical_function() -> str:
    """Student's quantile for a two-sided interval, as a function of 1 / df."""
    pieces = []
    for low, high in pairwise(_BREAKS):

        def logarithm(u: FloatArray, low: float = low, high: float = high) -> FloatArray:
            return np.asarray(np.log(critical_value(LEVEL, 2 / (low + high + u * (high - low)))))

        series = Chebyshev.interpolate(logarithm, _DEGREE).convert(kind=Polynomial).coef[::-1]
        value = polynomial(map(literal, series), "u")
        pieces.append(
            (f"w <= {high}", JAVASCRIPT.let(value, {"u": f"(2 * w - {low + high}) / {high - low}"}))
        )
    return f"w => EXP({JAVASCRIPT.case(pieces, 'w * Infinity')})"


def critical_at(member: Member, inverse_df: str | float) -> str:
    if isinstance(inverse_df, str):
        return f"{member.columns.named(critical_function())}({inverse_df})"
    return literal(critical_value(LEVEL, 1 / inverse_df if inverse_df else np.inf))


def centred_terms(member: Member, origin: FloatArray) -> str:
    """The array [terms − origin, 1]."""
    predictor: Any = member.inner.predictor_
    each = LinearPredictor("identity", predictor.design, -origin, np.eye(len(origin)))
    terms = form_parts(each, predictor_columns(member.inner, member.columns)) or []
    return member.columns.named(array([*(total([part.expression for part in own]) for own in terms), "1"]))


def matrix_product(member: Member, matrix: FloatArray, vector: str) -> str:
    """A row's trailing zeros are left out."""
    return member.columns.named(
        f"TIMES({array(numbers(np.trim_zeros(row, 'b')) for row in matrix)}, {vector})"
    )


def _weighted_squares(weights: FloatArray, terms: str) -> str:
    return f"DOT({numbers(weights)}, {terms}.map(x => x * x))"


def score_variance(member: Member, covariance: Covariance) -> str:
    """As `Covariance.score_variances`."""
    terms = centred_terms(member, covariance.origin)
    image = matrix_product(member, covariance.factor[:, 0], terms)
    extra = "" if covariance.diagonal is None else f" + {_weighted_squares(covariance.diagonal, terms)}"
    return member.columns.named(f"DOT({image}, {image}){extra}")


def inverse_score_df(member: Member, covariance: Covariance) -> str | float:
    """Of `Covariance.score_df`."""
    if (weights := covariance.df_weights()) is None:
        return 1 / covariance.origin_df
    whole, weighted = (_weighted_squares(each, centred_terms(member, covariance.origin)) for each in weights)
    return member.columns.named(
        f"COALESCE(NULLIF({weighted}, 0) / {whole}, {literal(1 / covariance.origin_df)})"
    )


def whole_score(member: Member) -> str:
    roles = {role: member.columns.number(name) for role, name in member.roles.items()}
    return total([member.scores[0], *(f"LN({own})" if r == "exposure" else own for r, own in roles.items())])
