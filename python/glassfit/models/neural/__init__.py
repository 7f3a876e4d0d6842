"""A multilayer perceptron: the opaque yardstick for the readable models."""

from dataclasses import replace

from glassfit.base.registry import Entry, register
from glassfit.models.neural.estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]

_MLP = Entry(
    name="mlp",
    description="a neural network, which nobody can read",
    readability_rank=9,
    is_opaque=True,
    regressor=MLPRegressor,
    classifier=MLPClassifier,
    services=("fit",),
)
register(
    _MLP,
    replace(_MLP, name="network", settings={"early_stopping": True}, services=("compare",), fit_order=10),
)
