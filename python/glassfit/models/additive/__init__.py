"""Additive models: a readable curve for each column, and a few pairs."""

from dataclasses import replace

from glassfit.base.registry import Entry, register
from glassfit.models.additive.estimators import AdditiveClassifier, AdditiveRegressor

__all__ = ["AdditiveClassifier", "AdditiveRegressor"]

_ADDITIVE = Entry(
    name="additive",
    description="a sum of curves, with a few pairs of columns",
    readability_rank=6,
    regressor=AdditiveRegressor,
    classifier=AdditiveClassifier,
    services=("fit",),
    family_parameter="loss",
)
register(
    _ADDITIVE,
    replace(_ADDITIVE, name="additive with pairs", services=("compare",), fit_order=8),
    replace(
        _ADDITIVE,
        description="a sum of one curve for each column",
        readability_rank=5,
        settings={"interactions": 0},
        services=("compare",),
        fit_order=5,
        recognises=lambda model: (
            isinstance(model, AdditiveRegressor | AdditiveClassifier) and model.interactions == 0
        ),
    ),
)
