"""What tests and means need of a fitted model."""

from typing import Any

import numpy as np

from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.estimator import require_own
from glassfit.base.inference.contrasts import Inference
from glassfit.base.inference.rows import GivenRows

#: A combination that is 0 but for rounding is below this share of its parts.
_ROUNDING = 1e-6


def inference_of(model: Any, function: str, given: GivenRows, cov: str) -> tuple[Any, Inference]:
    """The model inside any wrapper, and its estimates."""
    own: Any = require_own(model, function)
    if not hasattr(own, "_inference"):
        raise ValueError(
            f"{function} needs a model with standard errors, such as LinearRegression, and "
            f"{type(own).__name__} has none. gf.permutation_importance and gf.partial_dependence serve "
            "any model."
        )
    inference: Inference = own._inference(function, given, cov)
    if inference.aliases is None and not inference.is_estimated[:, :-1].all():
        raise ValueError(
            f"{function} needs to know how the aliased terms depend on the others, which this fit did not "
            "keep. Fit again, with more rows than terms and a target that varies."
        )
    return own, inference


def fit_notes(model: Any, inference: Inference) -> list[str]:
    return [*model.notes_[model.n_data_notes_ :], *inference.covariance.notes]


def is_estimable(contrasts: FloatArray, inference: Inference) -> AnyArray:
    """Whether each is the same whichever terms are taken to be the aliased ones."""
    if inference.aliases is None:
        return np.ones(len(contrasts), bool)
    relations = np.kron(np.eye(len(inference.coefficients)), inference.aliases).T
    # In a relation of labels, the entries that should be 0 hold rounding errors.
    sizes = np.abs(contrasts) @ np.abs(relations) + _ROUNDING * np.abs(contrasts).max(axis=1, keepdims=True)
    return np.asarray((np.abs(contrasts @ relations) <= _ROUNDING * sizes + _ROUNDING**1.5).all(axis=1))
