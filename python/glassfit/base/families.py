"""The families and links of the core. Their names, ranges, wording and formulas all come from there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from glassfit import _core
from glassfit.arrays import AnyArray, FloatArray
from glassfit.data.response import Response
from glassfit.data.vectors import is_whole
from glassfit.messages import ParameterError, joined, setting
from glassfit.rules import Rule, one_of, real
from glassfit.sections import section, stored

_FAMILIES = {description["name"]: description for description in _core.describe_families()}
FAMILIES = tuple(_FAMILIES)


def _by_cell(function: Callable[..., AnyArray], *arrays: Any) -> FloatArray:
    """Applies a function of vectors to arrays that broadcast together."""
    cells = np.broadcast_arrays(*arrays)
    return function(*(np.require(each, np.float64, ["C", "A"]).ravel() for each in cells)).reshape(
        cells[0].shape
    )


@dataclass(frozen=True)
class Link:
    """How a score becomes a mean, and back."""

    name: str
    takes_exposure: bool
    is_increasing: bool
    _title: str | None
    #: Templates that a family's description fills in.
    _scale: str
    _ratio: str | None

    def scale(self, mean: str = "mean") -> str:
        """What a score is: ``log-odds``, ``log-mean``, or ``prediction`` under the identity."""
        return self._scale.format(mean=mean)

    def score(self, means: Any) -> FloatArray:
        return _by_cell(_core.Link(self.name).score, means)

    def mean(self, scores: Any) -> FloatArray:
        return _by_cell(_core.Link(self.name).mean, scores)

    def complement(self, scores: Any) -> FloatArray:
        """1 − mean, to full precision."""
        return _by_cell(_core.Link(self.name).complement, scores)

    def mean_slope(self, scores: Any) -> FloatArray:
        """The derivative of the mean in the score."""
        return _by_cell(_core.Link(self.name).mean_slope, scores)


LINKS = {
    link["name"]: Link(
        *(link[key] for key in ("name", "takes_exposure", "is_increasing", "title", "score", "ratio"))
    )
    for link in _core.describe_links()
}


@section("family", eq=True)
class Family:
    """A distribution of the target, with its link."""

    name: str = stored("name", check=lambda family: bool(family._in_core))
    link: str = stored("link")
    #: The parameter of the variance, such as ``theta``. None if there is none, or it is yet to be estimated.
    shape: float | None = stored("shape", default=None)

    @classmethod
    def of(cls, name: str, link: str | None = None, **shapes: float | None) -> Self:
        """From an estimator's parameters. Of `shapes`, only the family's own may have a value."""
        one_of(*FAMILIES).check("family", name)
        links, own = _FAMILIES[name]["links"], _FAMILIES[name]["shape"]
        if link is not None:
            allowed = one_of(*links)
            replace(allowed, description=f"{allowed.description} in the {name} family").check("link", link)
        family, shape = cls(name, link or links[0]), shapes.pop(own["name"], None) if own else None
        for parameter in (parameter for parameter, value in shapes.items() if value is not None):
            owners = [each for each in FAMILIES if cls.of(each).shape_name == parameter]
            raise ParameterError(parameter, f"is for the {joined(owners)} family, and not for {name}.")
        if shape is not None:
            _within(**own["range"]).check(own["name"], shape)
            return replace(family, shape=float(shape))
        return replace(family, shape=own["default"]) if own and not own["is_estimated"] else family

    @property
    def spec(self) -> dict[str, Any]:
        """The family in the form that the core's settings take."""
        return {"name": self.name, "link": self.link, "shape": self.shape}

    @property
    def shape_name(self) -> str | None:
        return (self._description["shape"] or {}).get("name")

    @property
    def needs_shape(self) -> bool:
        """Whether a fit has to estimate the shape."""
        return self.shape is None and self.shape_name is not None

    @property
    def has_default_link(self) -> bool:
        return self.link == self.links[0]

    @property
    def title(self) -> str:
        """``Poisson regression``, as it reads inside a sentence."""
        suffix = "" if self.has_default_link else f" ({self.link} link)"
        return LINKS[self.link]._title or f"{self._description['title']}{suffix}"

    @property
    def adjective(self) -> str:
        """``Poisson`` or ``negative binomial``."""
        return str(self._description["title"]).removesuffix(" regression")

    @property
    def links(self) -> list[str]:
        """The links that the family allows, with its default first."""
        return list(self._description["links"])

    @property
    def scale(self) -> str:
        return LINKS[self.link].scale(self._description["mean"])

    @property
    def ratio(self) -> str | None:
        """What the exponential of a coefficient is, such as ``rate_ratio``; None if it means nothing."""
        template = LINKS[self.link]._ratio
        return template and template.format_map(self._description)

    @property
    def dispersion(self) -> str:
        """``"estimated"`` in the likelihood; 1 there but ``"at_least_one"`` in the errors; or ``"one"``."""
        return str(self._description["dispersion"])

    @property
    def is_discrete(self) -> bool:
        return bool(self._description["is_discrete"])

    @property
    def bounds(self) -> tuple[float, float]:
        """The lower and upper bounds of the target and of its mean."""
        return self._description["targets"]["low"], self._description["targets"]["high"]

    @property
    def takes_trials(self) -> bool:
        """Whether the mean is a probability."""
        return self.bounds == (0, 1)

    @property
    def variance_power(self) -> float | None:
        """p, if the variance is the mean to the power p."""
        return self._in_core.variance_power

    @property
    def can_be_separated(self) -> bool:
        """Whether targets at an end of their range can leave no finite estimate."""
        return self._in_core.can_be_separated

    @property
    def reaches_invalid_means(self) -> bool:
        """Whether a finite score can give a mean outside the range."""
        low, high = self.bounds
        return not all(low <= mean <= high for mean in self.mean([-2.0, -0.5, 0.5, 2.0]))

    def settings(self, n_classes: int = 0) -> dict[str, Any]:
        """The family's entries in the settings of a linear solver."""
        likelihood = {"multinomial": n_classes} if n_classes > 2 else self.spec
        return {"family": likelihood, "estimates_shape": self.needs_shape}

    def score_name(self, subject: str) -> str:
        """``log-odds of chd = 1``, or the subject alone under the identity."""
        return subject if self.scale == "prediction" else f"{self.scale} of {subject}"

    def score(self, means: Any) -> FloatArray:
        return LINKS[self.link].score(means)

    def mean(self, scores: Any) -> FloatArray:
        return LINKS[self.link].mean(scores)

    def variance(self, means: Any) -> FloatArray:
        """The variance function: the variance at a weight and a dispersion of 1."""
        return _by_cell(self._in_core.variance, means)

    def deviance(self, targets: Any, means: Any) -> FloatArray:
        """The unit deviance of each row."""
        return _by_cell(self._in_core.deviance, targets, means)

    def gradient(self, targets: Any, scores: Any) -> FloatArray:
        """The derivative of half each row's deviance in its score."""
        return _by_cell(self._in_core.gradient, targets, scores)

    def information(self, scores: Any) -> FloatArray:
        """Each row's working weight: the expected derivative of its `gradient`."""
        return _by_cell(self._in_core.information, scores)

    def cdf(self, values: Any, means: Any, dispersion: Any = 1.0, trials: Any = 1.0) -> FloatArray:
        """The chance that a new target is at most each value; for the binomial, successes in `trials`.

        Its variance is `dispersion` times the family's. Overdispersed counts are negative binomial, and
        overdispersed successes beta-binomial.
        """
        return _by_cell(self._in_core.cdf, values, means, dispersion, trials)

    def allows(self, targets: Any) -> AnyArray:
        return _by_cell(self._in_core.allows, targets)

    def with_estimated_shape(
        self, targets: FloatArray, means: FloatArray, weights: FloatArray | None
    ) -> Self:
        """The family with the maximum-likelihood shape at these means, if it `needs_shape`."""
        if not self.needs_shape:
            return self
        targets, means = np.ascontiguousarray(targets), np.ascontiguousarray(means)
        return replace(self, shape=self._in_core.estimate_shape(targets, means, weights))

    def check_roles(self, *, exposure: Any = None, trials: Any = None) -> None:
        if trials is not None and not self.takes_trials:
            owners = [repr(name) for name in FAMILIES if self.of(name).takes_trials]
            raise ParameterError("trials", f"is for the family {joined(owners, 'or')}, not {self.name!r}.")
        if exposure is not None and not LINKS[self.link].takes_exposure:
            links = joined((name for name, link in LINKS.items() if link.takes_exposure), "or")
            raise ParameterError(
                "exposure",
                f"needs the {links} link, but this {self.name} model has the {self.link} link. Choose a "
                f"family such as 'poisson', or add to the score with {setting('offset')}.",
            )

    def read(self, response: Response) -> Response:
        """Checks the targets for this family, and turns successes into proportions weighted by trials."""
        self.check_roles(exposure=response.exposure, trials=response.trials)
        if response.exposure is not None:
            problem = f"{response.describe('exposure')} is 0"
            response.refuse(
                response.exposure == 0, problem, "Such rows hold no information about a rate. Drop them."
            )
        shares = response.per_trial()
        has_numbers = response.classes is None and len(response) > 0
        if has_numbers and not self.allows([shares.target.min(), shares.target.max()]).all():
            advice = f"The {self.name} family needs {self._description['noun']}, {self._in_core.range}."
            if self.takes_trials and response.trials is None:
                advice += f" For numbers of successes, pass {setting('trials')}."
            bad = ~self.allows(shares.target)
            value = response.target[bad.argmax()]
            problem = "negative" if value < 0 else "0" if value == 0 else f"above {self.bounds[1]:g}"
            response.refuse(bad, f"{response.describe('y')} is {problem}", advice)
        return shares

    @property
    def _description(self) -> dict[str, Any]:
        return _FAMILIES[self.name]

    @property
    def _in_core(self) -> _core.Family:
        return _core.Family(self.spec)


def family_for_roles(response: Response) -> str:
    """The family that suits a target with trials, an exposure or an offset. Any other is Gaussian."""
    target = response.target
    if response.trials is not None:
        return "binomial"
    if response.score_offsets is None or target.min() < 0:
        return "gaussian"
    return family_for_amounts(target) if response.exposure is not None or is_whole(target) else "gaussian"


def family_for_amounts(target: FloatArray) -> str:
    """The family with a log link that suits a target that is never negative."""
    return "poisson" if is_whole(target) else "gamma" if target.all() else "tweedie"


def _within(low: float, high: float, is_closed: bool) -> Rule:
    return real(low, high, ends="[]" if is_closed else "()")
