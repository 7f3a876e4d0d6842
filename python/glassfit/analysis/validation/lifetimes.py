"""Judging a model of censored lifetimes, whose predictions cannot be set against the targets."""

from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray
from glassfit.base import registry
from glassfit.base.lifetimes import concordance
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
        "life": lives,
        "log_likelihood": log_likelihoods,
        "time": actual.typical_times,
        "ended": actual.ended,
    }


def lifetime_score(name: str, answers: dict[str, AnyArray], weights: FloatArray | None) -> float:
    if name == "concordance":
        return concordance(answers["time"], answers["ended"], answers["life"], weights)
    return float(np.average(answers["log_likelihood"], weights=weights))


def without_predictors(estimator: Any = None, **settings: Any) -> Any:
    """The null model: of the estimator's kind and distribution if it has one, and otherwise a Weibull."""
    inner = final_model(estimator)
    if (entry := registry.entry_of(inner)) and entry.needs_lifetimes:
        settings |= {name: getattr(inner, name, None) for name in ("distribution", "shape", "scale")}
    else:
        entry = registry.entries("fit")["lifetime"]
    return entry.build(classify=False, **settings | {"formula": "~ 1"})
