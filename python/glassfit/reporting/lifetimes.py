"""How good a model of lifetimes is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glassfit.analysis.validation.lifetimes import LIFETIME_SCORES, lifetime_score
from glassfit.arrays import AnyArray, Axes
from glassfit.base.lifetimes import RiskTable
from glassfit.data.response import Response
from glassfit.reporting.disclosure import bin_numbers
from glassfit.results.summary import Summary
from glassfit.results.text import percent

_MEANINGS = ("mean log-likelihood of a unit", "concordance: pairs of units ranked rightly")
_GROUPS = {1: ["All"], 2: ["Shorter", "Longer"], 3: ["Shortest", "Middle", "Longest"]}
_CURVE_POINTS = 11


@dataclass(frozen=True, eq=False)
class LifetimeMeasures:
    #: As `lifetime_answers` gives them.
    answers: dict[str, AnyArray]
    response: Response

    def score(self, name: str) -> float:
        return lifetime_score(name, self.answers, self.response.weights)

    def summary(self) -> Summary:
        table = pd.DataFrame(
            {"value": map(self.score, LIFETIME_SCORES), "meaning": _MEANINGS}, LIFETIME_SCORES
        )
        return Summary(f"Predictions of {self.response.name}", table, {}, [])

    def headline(self) -> dict[str, str]:
        response, concordance = self.response, self.score("concordance")
        figures = {} if np.isnan(concordance) else {"of pairs of units ranked rightly": percent(concordance)}
        return figures | {
            "of the units had failed": percent(np.average(response.ended, weights=response.weights))
        }

    def verdict(self, rows: str) -> str:
        if np.isnan(concordance := self.score("concordance")):
            return f"On {rows}, too few units failed to tell whether it ranks their lives rightly."
        return (
            f"On {rows}, it said rightly which of two units would fail first in {percent(concordance)} of "
            "the pairs where that is known. Guessing would get 50%."
        )

    def plot(self, ax: Axes) -> None:
        """At even times only, since each step of a whole curve is one unit's failure."""
        from glassfit.results.plots.canvas import COLOURS, axes, label, legend

        ax, times, weights = axes(ax, (6, 4.2)), self.answers["time"], self.response.row_weights
        groups = np.unique(bin_numbers(self.answers["life"], max(_GROUPS)), return_inverse=True)[1]
        grid = np.linspace(min(times.min(), 0), float(f"{np.quantile(times, 0.95):.2g}"), _CURVE_POINTS)
        for group, (name, colour) in enumerate(zip(_GROUPS[groups.max() + 1], COLOURS, strict=False)):
            own = groups == group
            curve = RiskTable.of(times[own], self.answers["ended"][own], weights[own])
            shown = grid[grid <= curve.times[-1]]
            ax.plot(
                shown,
                np.r_[1, curve.survival][np.searchsorted(curve.times, shown, "right")],
                "o-",
                color=colour,
                label=name,
            )
        ax.set(xlabel=label(self.response.name), ylabel="Share surviving", ylim=(0, 1.02))
        legend(ax, title="Predicted life")
