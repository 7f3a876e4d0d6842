"""Generalised linear regression in any family, and its Poisson case."""

import pandas as pd

from glassfit.arrays import TableLike, VectorLike
from glassfit.base.families import FAMILIES, Family
from glassfit.base.family_regressor import FamilyRegressor
from glassfit.base.inference.quantiles import estimate_frame, for_each_quantile, read_limits
from glassfit.base.parameters import estimator, parameter
from glassfit.messages import ParameterError
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.rules import one_of


@estimator
class GeneralisedRegressor(GeneralisedModel, FamilyRegressor):
    """A linear model of the link of a mean."""

    @for_each_quantile
    def predict_quantile(
        self,
        X: TableLike,
        q: float,
        level: float = 0.95,
        *,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        offset: VectorLike = None,
        trials: VectorLike = None,
    ) -> pd.DataFrame:
        """For each row, the least value that a share `q` of new observations do not exceed.

        The frame has `estimate lower upper`. The further arguments are as in `predict_interval`.
        """
        roles = {"sample_weight": sample_weight, "exposure": exposure, "offset": offset, "trials": trials}
        return estimate_frame(X, *self._outcomes("predict_quantile", X, roles).quantile(q, level))

    def predict_exceedance(
        self,
        X: TableLike,
        value: VectorLike,
        level: float = 0.95,
        *,
        sample_weight: VectorLike = None,
        exposure: VectorLike = None,
        offset: VectorLike = None,
        trials: VectorLike = None,
    ) -> pd.DataFrame:
        """For each row, the chance that a new observation is above `value`: `estimate lower upper`.

        `value` is one number, one for each row, or the name of a column of X. With `trials` it is a share.
        """
        roles = {"sample_weight": sample_weight, "exposure": exposure, "offset": offset, "trials": trials}
        outcomes = self._outcomes("predict_exceedance", X, roles)
        limits = read_limits(X, value)
        if self._family.takes_trials and (limits > 1).any():
            raise ParameterError(
                "value",
                f"is a share of the trials, at most 1, but it is {limits.max():g}. Divide it by them.",
            )
        return estimate_frame(X, *outcomes.exceedance(limits, level))

    @property
    def _output_name(self) -> str:
        return self._score_name


@estimator("model.generalized_linear_regression")
class GeneralizedLinearRegression(GeneralisedRegressor):
    """Counts, amounts or successes whose mean is a function of a sum of terms, as in R's `glm`.

    Parameters
    ----------
    family : str, default "gaussian"
        Also ``"binomial"``, ``"poisson"``, ``"negative_binomial"``, ``"gamma"`` and ``"tweedie"``.
    link : str, optional
        ``"identity"``, ``"log"``, ``"logit"``, ``"probit"``, ``"cloglog"`` or ``"inverse"``. By default the
        identity for the Gaussian family, the logit for the binomial, and the log for the others.
    power : float, optional
        The Tweedie variance is the mean to this power: between 1 and 2, and 1.5 by default.
    theta : float, optional
        The negative binomial variance is mean + mean²/theta. By default theta is estimated.

    Attributes
    ----------
    theta_ : float
        The theta of a negative binomial fit.
    """

    family: str = parameter(default="gaussian", rule=one_of(*FAMILIES), kw_only=False)
    link: str | None = parameter(default=None, kw_only=False)
    power: float | None = parameter(default=None)
    theta: float | None = parameter(default=None)

    @property
    def theta_(self) -> float | None:
        if self.family_.shape_name != "theta":
            raise AttributeError(f"The {self.family_.name} family has no theta.")
        return self.family_.shape

    @property
    def _chosen_family(self) -> Family:
        return Family.of(self.family, self.link, power=self.power, theta=self.theta)


@estimator("model.poisson_regression")
class PoissonRegression(GeneralisedRegressor):
    """Counts whose log-mean is a sum of terms, plus the logarithm of each row's exposure.

    By default its errors allow for overdispersion, as those of R's `quasipoisson` family do, but are
    never smaller than Poisson's. A level that has only zeros is named, and gets Firth's correction.
    """

    _chosen_family = Family.of("poisson")
