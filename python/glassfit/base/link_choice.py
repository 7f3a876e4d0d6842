"""A regressor that may fit the squared error through a log link, where effects multiply."""

from dataclasses import replace

from glassfit.base.families import Family
from glassfit.base.loss_regressor import LossRegressor
from glassfit.base.parameters import estimator, parameter
from glassfit.data.training import TrainingData
from glassfit.messages import ParameterError, setting
from glassfit.rules import one_of


@estimator
class LinkChoosingRegressor(LossRegressor):
    """Adds the `link` parameter.

    Parameters
    ----------
    link : {"auto", "identity", "log"}, default "auto"
        With squared error, whether effects add up to the mean or to its logarithm, so that they multiply. The
        logarithm is fitted by Poisson quasi-likelihood. By default it is taken if the target is never
        negative and it fits clearly better. Any other `loss` has its own link.

    Attributes
    ----------
    link_ : str
        The link of the fitted model.
    """

    link: str = parameter(default="auto", absent="identity", rule=one_of("auto", "identity", "log"))

    @property
    def link_(self) -> str:
        return self.predictor_.link

    @property
    def _family(self) -> Family:
        family, predictor = super()._family, vars(self).get("predictor_")
        return replace(family, link=predictor.link) if predictor and family.name == "gaussian" else family

    def _has_log_link(self, data: TrainingData) -> bool | None:
        """Whether the squared error is fitted through the log link. None lets the fit decide."""
        if not self._is_squared_error:
            if self.link not in ("auto", self._link):
                raise ParameterError("link", f"cannot be {self.link!r} with {setting('loss', self.loss_)}.")
            return False
        response = data.response
        can_multiply = response.score_offsets is None and response.target.min() >= 0 < response.target.max()
        if self.link == "log" and not can_multiply:
            raise ParameterError(
                "link",
                "can be 'log' only for a target that is never negative and not always 0, without an offset. "
                f"For an offset, use {setting('loss', 'poisson')}.",
            )
        return None if self.link == "auto" and can_multiply else self.link == "log"

    def _least_dispersion(self, data: TrainingData) -> float:
        """Counts and failures are taken to vary at least as much as their family says."""
        are_counts = self._is_of_lifetimes or (self._family.is_discrete and data.has_whole_target)
        return 1 / data.response.mean_trials if are_counts else 0.0
