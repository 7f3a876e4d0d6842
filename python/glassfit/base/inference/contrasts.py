"""What a linear model tells `gf.anova` and `gf.marginal_means`, through its method `_inference`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.base.covariance import Covariance, JointDf


@dataclass(frozen=True, eq=False, kw_only=True)
class Inference:
    """A contrast is a row of weights for the flattened `coefficients`."""

    #: Scores × (the model's `terms_`, then the intercept). An aliased term, or an intercept that the model
    #: lacks, has 0 and no variance. Most models have one score.
    coefficients: FloatArray
    covariance: Covariance
    #: If `covariance` may be robust: the model's own, at a dispersion of 1.
    model_based: Covariance | None = None
    #: The linear dependencies among the terms, as in `Estimates`.
    aliases: FloatArray | None = None
    #: The name of the link function.
    link: str = "identity"
    #: What the inverse link of the score is, such as ``median hours``.
    subject: str
    #: −1 where the subject is 1 less the inverse link.
    sign: int = 1
    #: Satterthwaite's degrees of freedom of each contrast, in a mixed model.
    contrast_df: Callable[[FloatArray], FloatArray] | None = None
    #: With clustered errors, gives the degrees of freedom of each joint hypothesis.
    joint_df: Callable[[Sequence[FloatArray]], list[JointDf | None]] | None = None
    #: The terms of the training rows, if those were given.
    design: _core.Table | None = None
    #: −2 log-likelihood, up to a constant, of the training rows on any terms, with an intercept or without.
    #: Tests of terms are then by likelihood ratio, unless the covariance is robust, and otherwise Wald's.
    deviance: Callable[[_core.Table, bool], float] | None = None
    #: The dispersion in `covariance`, which divides a difference of deviances.
    dispersion: float = 1.0
    #: Whether tests of terms come with sums of squares.
    is_least_squares: bool = False

    @property
    def is_estimated(self) -> AnyArray:
        """Whether each coefficient was estimated, in the shape of the coefficients."""
        return np.asarray(~np.isnan((self.model_based or self.covariance).df))
