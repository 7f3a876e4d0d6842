"""From a score to a mean, for each link."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from glassfit.analysis.export.expressions import Dialect, polynomial, total
from glassfit.base.predictors import OrdinalPredictor
from glassfit.deferred import special

#: The normal tail, without its exponential, is this close to a polynomial: about 1e-14 of itself.
_TAIL_DEGREE = 22


def softmax(scores: list[str], position: int, dialect: Dialect) -> str:
    """By differences, so that no score is large enough to spoil the ratio."""
    one, own = dialect.literal(1), scores[position]
    others = [dialect.exp(f"{other} - {own}") for k, other in enumerate(scores) if k != position]
    return f"({one} / {total([one, *others])})"


def _cloglog(hazard: str, dialect: Dialect) -> str:
    """1 − exp(−hazard), in a form that keeps the digits of a small probability."""
    one, two, tiny = map(dialect.literal, (1, 2, 1e-300))
    return f"({two} / ({one} + {one} / TANH({hazard} / {two} + {tiny})))"


def _probit(score: str, dialect: Dialect) -> str:
    """Most databases lack erf. The score has a name, because the polynomial needs it many times."""

    def scaled_tail(u: np.ndarray) -> np.ndarray:
        return np.asarray(special.erfcx(4 * (1 + u) / (1 - u) / np.sqrt(2)) * 4 / (1 - u))

    series = Chebyshev.interpolate(scaled_tail, _TAIL_DEGREE).convert(kind=Polynomial)
    z, u = "glassfit_score", "glassfit_ratio"
    scaled = polynomial(map(dialect.literal, series.coef[::-1]), u)
    tail = f"{scaled} / (ABS({z}) + 4) * {dialect.exp(f'-{z} * {z} / 2')}"
    value = f"ABS({dialect.case([(f'{z} > 0', '1')], '0')} - {tail})"
    return dialect.let(value, {z: score}, {u: f"(ABS({z}) - 4) / (ABS({z}) + 4)"})


#: Each takes the score, and a factor of its exponential: the exposure, or nothing.
MEANS: dict[str, Callable[[str, str, Dialect], str]] = {
    "identity": lambda score, _, dialect: score,
    "log": lambda score, factor, dialect: f"({dialect.exp(score)}{factor})",
    "logit": lambda score, _, dialect: softmax([dialect.literal(0), score], 1, dialect),
    "probit": lambda score, _, dialect: _probit(score, dialect),
    "cloglog": lambda score, factor, dialect: _cloglog(dialect.exp(score) + factor, dialect),
    "inverse": lambda score, _, dialect: f"({dialect.literal(1)} / NULLIF({score}, 0))",
}


def ordered_class(predictor: OrdinalPredictor, score: str, position: int, dialect: Dialect) -> str:
    """The chance of a class up to this one, less that of a lower class."""
    mean, literal, rank = MEANS[predictor.link], dialect.literal, predictor.order.tolist().index(position)

    def up_to(k: int) -> str:
        if not 0 <= k < len(predictor.thresholds):
            return literal(float(k >= 0))
        if predictor.is_mirrored:
            return f"({literal(1)} - {mean(f'({score} - {literal(predictor.thresholds[k])})', '', dialect)})"
        return mean(f"({literal(predictor.thresholds[k])} - {score})", "", dialect)

    return f"({up_to(rank)} - {up_to(rank - 1)})"
