"""What a fitted model is made of, for the tools that look inside one."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from glassfit import _core
from glassfit.base.estimator import Estimator, require_own
from glassfit.base.tasks import ScoringClassifier
from glassfit.models.additive.model import AdditiveModel
from glassfit.models.boosting.base import GradientBoosting
from glassfit.models.linear.base import LinearModel
from glassfit.models.linear.generalised import PoissonRegression
from glassfit.models.linear.selection import StepwiseSelector
from glassfit.models.neural.model import NetworkModel
from glassfit.models.null.estimators import NullModel
from glassfit.models.trees.base import TreeModel

Parts = LinearModel | NetworkModel | _core.TreeEnsemble | _core.Additive


@dataclass(frozen=True, eq=False)
class Structure:
    """With two classes, `parts` has one output: that of the second."""

    #: The model that predicts, inside any selector.
    model: Estimator
    #: The positions of its columns among the user's.
    columns: list[int]
    parts: Parts
    #: From outputs to predictions. With more than two classes, ``"logit"`` is the softmax.
    link: Literal["identity", "log", "logit"]


def structure_of(model: Any, function: str) -> Structure:
    """`function` is the caller's name, for errors."""
    own = require_own(model, function)
    if isinstance(own, StepwiseSelector):
        return replace(structure_of(own.estimator_, function), columns=np.flatnonzero(own.support_).tolist())
    parts: Parts
    if isinstance(own, LinearModel | NetworkModel):
        parts = own
    elif isinstance(own, AdditiveModel):
        parts = own.model_
    elif isinstance(own, TreeModel | GradientBoosting):
        parts = own.ensemble_
    elif isinstance(own, NullModel):
        parts = _core.TreeEnsemble.constant(own.n_features_in_, own._outputs.tolist())
    else:
        raise TypeError(f"{function} cannot look inside a {type(own).__name__}.")
    is_log = isinstance(own, PoissonRegression) or getattr(own, "_has_log_link", False)
    is_logit = isinstance(own, ScoringClassifier)
    return Structure(
        own, list(range(own.n_features_in_)), parts, "log" if is_log else "logit" if is_logit else "identity"
    )
