"""An explanation that says how it was sampled."""

from dataclasses import dataclass, replace
from typing import ClassVar

from glassfit.base.predictors.network import EXPLAINING_ORDERS
from glassfit.results.explanation import Explanation
from glassfit.results.summary import Summary


@dataclass(frozen=True, eq=False, repr=False)
class SampledExplanation(Explanation):
    """An explanation whose values add up exactly, but share interactions out by sampling."""

    is_sampled: ClassVar[bool] = True

    def summary(self) -> Summary:
        note = (
            f"These Shapley values are sampled, from {2 * EXPLAINING_ORDERS} orders of the columns. They "
            "add up exactly, and compare each row with one whose every term is at its training mean."
        )
        return replace(super().summary(), notes=[note])
