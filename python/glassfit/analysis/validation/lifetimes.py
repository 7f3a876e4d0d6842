"""Scores for survival models, whose predictions cannot be compared directly with censored targets."""

from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray
from glassfit.base import registry
from glassfit.base.lifetimes import NO_TERMS, concordance
from glassfit.base.protocol import final_model, unwrapped
from glassfit.data.response import Response

#: The default first.
LIFETIME_SCORES = ("log_likelihood", "concordance")


def lifetime_answers(model: Any, X: Any, actual: Response) -> dict[str, AnyArray]:
    """For each row: its `log_likelihood`, a `life` that ranks it, and what happened to it."""
    inner, X = unwrapped(model, X)
    inner = final_model(inner)
    lives, log_likelihoods = inner._lives(inner._encode(X), actual)
    return {
        # Without predictors, lives that differ by fold would rank the pooled rows.
        "life": lives if inner.n_features_in_ else np.zeros(len(lives)),
        "log_likelihood": log_likelihoods,
        "time": actual.typical_times,
        "ended": actual.ended,
    }


def lifetime_score(name: str, answers: dict[str, AnyArray], weights: FloatArray | None) -> float:
    if name == "concordance":
        return concordance(answers["time"], answers["ended"], answers["life"], weights)
    return float(np.average(answers["log_likelihood"], weights=weights))


def without_predictors(response: Response, estimator: Any = None, **settings: Any) -> Any:
    """The null model, of the estimator's kind and distribution if it has those.

    Otherwise it is a Weibull, unless a time of 0 leaves only Cox's model.
    """
    inner, offered = final_model(estimator), registry.entries("fit")
    kinds = (entry for entry in offered.values() if entry.needs_lifetimes and entry.regressor is type(inner))
    entry = next(
        kinds, offered["cox" if response.upper is None and not response.target.all() else "lifetime"]
    )
    if entry.regressor is type(inner):
        settings |= {name: getattr(inner, name, None) for name in ("distribution", "shape", "scale")}
    return entry.build(classify=False, **settings | {"formula": NO_TERMS})
