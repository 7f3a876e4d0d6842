"""Generalised linear regression in any family, and its Poisson case."""

from dataclasses import replace

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.families import FAMILIES, Family
from glassfit.base.family_regressor import FamilyRegressor
from glassfit.base.parameters import estimator, parameter
from glassfit.models.linear.generalised.base import GeneralisedModel
from glassfit.results.explanation import Explanation
from glassfit.rules import one_of


@estimator
class GeneralisedRegressor(GeneralisedModel, FamilyRegressor):
    """A linear model of the link of a mean."""

    def _explanation(
        self, table: _core.Table, values: FloatArray, base: FloatArray, output: FloatArray
    ) -> Explanation:
        explanation = super()._explanation(table, values, base, output)
        return replace(explanation, output_name=self._family.score_name(self.target_name_))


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
        Of the mean, in the Tweedie variance: between 1 and 2, and 1.5 by default.
    theta : float, optional
        Of the negative binomial, whose variance is mean + mean²/theta. By default it is estimated.

    Attributes
    ----------
    theta_ : float
        That of a negative binomial fit.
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

    @property
    def _chosen_family(self) -> Family:
        return Family.of("poisson")
