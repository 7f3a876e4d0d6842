"""What a model's output is called, and how its values are written, for a reader who is no statistician."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from glassfit.base.protocol import (
    classes_of,
    final_model,
    is_of_lifetimes,
    last_step,
    output_name,
    roles_of,
)
from glassfit.reporting.page import Figure
from glassfit.results.text import amount, number, percent

LEVEL = 0.95
_PROBABILITY_LINKS = ("logit", "probit", "cloglog")


class Estimate(NamedTuple):
    """With the limits of its 95% interval, which are NaN if there is none."""

    value: float
    lower: float = math.nan
    upper: float = math.nan

    @property
    def has_interval(self) -> bool:
        return not (math.isnan(self.lower) or math.isnan(self.upper))

    @property
    def may_be_zero(self) -> bool:
        return bool(self.lower <= 0 <= self.upper)

    def times(self, factor: float) -> "Estimate":
        lower, upper = factor * self.lower, factor * self.upper
        return Estimate(factor * self.value, *((lower, upper) if factor >= 0 else (upper, lower)))

    def limits(self, write: Any) -> str:
        """``3 to 5``, or nothing without an interval."""
        if not self.has_interval:
            return ""
        if math.isinf(self.lower) and math.isinf(self.upper):
            return "unbounded"
        if math.isinf(self.lower) or math.isinf(self.upper):
            return (
                f"{write(self.lower)} or more" if math.isinf(self.upper) else f"{write(self.upper)} or less"
            )
        return f"{write(self.lower)} to {write(self.upper)}"

    def interval(self, write: Any) -> str:
        """`` (95% interval 3 to 5)``, to follow the value in a sentence."""
        return f" (95% interval {self.limits(write)})" if self.has_interval else ""

    def text(self, write: Any) -> str:
        return f"{write(self.value)}{self.interval(write)}"

    def cell(self, write: Any) -> Figure:
        return Figure("" if math.isnan(self.value) else write(self.value), self.limits(write))

    def headline(self, write: Any) -> Figure:
        return Figure(write(self.value), self.interval(write).strip(" ()"))


def with_minus(text: str) -> str:
    """A number with a true minus sign, which a zero does not keep."""
    digits = text.removeprefix("-")
    return "−" + digits if digits != text and digits.strip("0.") else digits


def short(value: float) -> str:
    """Three significant digits."""
    return with_minus(number(float(value), 3))


def rounded(value: float) -> str:
    """As `short`, but a large number is rounded too."""
    return short(float(f"{value:.3g}"))


def beside(value: float, change: float) -> str:
    """With as many digits as show a `change` of this size."""
    size = 3 * abs(change or value)
    step = 10 ** (math.floor(math.log10(size)) - 3) if 1e4 <= size < math.inf else 0
    return with_minus(amount(round(value / step) * step if step else value, size if size < math.inf else 0))


def share(value: float) -> str:
    """As `percent`, with fewer decimals."""
    if math.isnan(value):
        return ""
    return f"{value:.0%}" if 0.9 < value < 0.985 else percent(min(max(value, 0.0), 1.0)).replace(".0%", "%")


def link_of(model: Any) -> str:
    """The identity for a model of another library."""
    return getattr(getattr(final_model(model), "predictor_", None), "link", "identity")


def quantile_of(model: Any) -> float | None:
    return getattr(final_model(model), "_target_quantile", None)


@dataclass(frozen=True)
class Scale:
    """That of a model's output."""

    target: str
    #: What the output is, or for classes the probability of each: ``the chance that Status is bad``.
    subjects: list[str]
    is_probability: bool
    #: Whether effects multiply it.
    is_ratio: bool

    @classmethod
    def of(cls, model: Any, target: str | None = None) -> Self:
        target = target or getattr(last_step(model), "target_name_", "y")
        roles, link = roles_of(model), link_of(model)
        if (classes := classes_of(model)) is not None:
            what = "the chance" if hasattr(model, "predict_proba") else "the share of answers"
            return cls(target, [f"{what} that {target} is {each}" for each in classes], True, False)
        if "trials" in roles or link in _PROBABILITY_LINKS:
            return cls(target, [f"the chance of {target}"], True, False)
        subject = f"predicted {target}"
        if is_of_lifetimes(model):
            is_risk = output_name(model, None) == "hazard ratio"
            subject = "the relative risk of failure" if is_risk else f"median {target}"
        elif (quantile := quantile_of(model)) is not None:
            subject = f"median {target}" if quantile == 0.5 else f"the {100 * quantile:g}% point of {target}"
        elif "exposure" in roles:
            subject = f"the rate of {target} per unit of {roles['exposure'] or 'exposure'}"
        return cls(target, [subject], False, link == "log")

    def value(self, value: float, change: float | None = None) -> str:
        if self.is_probability:
            return share(value)
        return short(value) if change is None or self.is_ratio else beside(value, change)

    def size(self, value: float, change: float) -> str:
        """Of a difference, without its unit."""
        factor = 100 if self.is_probability else 1
        return beside(factor * value, factor * change) if factor == 1 else _points(100 * value, 100 * change)

    @property
    def unit(self) -> str:
        return " percentage points" if self.is_probability else ""


def _points(value: float, change: float) -> str:
    decimals = 0 if abs(change) >= 9.5 else 1 if abs(change) >= 0.095 or not change else 3
    return with_minus(f"{value:.{decimals}f}")
