"""The stepwise search, whatever fits the sets of columns that it tries."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from glassfit.models.linear.selection.criteria import TIE, SubsetScores, first_lowest


class Scorer(Protocol):
    """Holds a selection, which starts empty."""

    def toggle(self, column: int) -> None:
        """Adds a column that is out, or drops one that is in."""

    def current(self) -> SubsetScores: ...

    def candidates(self, columns: Sequence[int]) -> SubsetScores:
        """What toggling each of the columns on its own would give."""


class Step(NamedTuple):
    column: int
    adds: bool
    #: The score of the selection after the step.
    score: float
    #: The p-value if that is the criterion, and otherwise the score.
    shown: float
    #: The criterion favours the step.
    helps: bool


@dataclass
class Search:
    scorer: Scorer
    candidates: list[int]
    direction: str
    criterion: str
    significance: float
    #: The number of columns to end with, or None to end when no step helps.
    n_wanted: int | None
    #: For each candidate, those that must be selected while it is; empty if there are none.
    needs: list[list[int]] = field(default_factory=list)

    selected: set[int] = field(default_factory=set)
    _visited: set[frozenset[int]] = field(default_factory=set)
    _best_by_size: dict[int, float] = field(default_factory=dict)

    def start(self) -> float:
        """Returns the score before any step."""
        for column in self.candidates if self.direction == "backward" else ():
            self._toggle(column)
        return float(self.scorer.current().by(self.criterion)[0])

    def steps(self) -> Iterator[Step]:
        while step := self._next(self.scorer.current()):
            self._toggle(step.column)
            yield step

    def _toggle(self, column: int) -> None:
        self.scorer.toggle(column)
        self.selected ^= {column}

    def _next(self, current: SubsetScores) -> Step | None:
        size, score = len(self.selected), float(current.by(self.criterion)[0])
        self._visited.add(frozenset(self.selected))
        self._best_by_size[size] = min(score, self._best_by_size.get(size, np.inf))
        if self.direction != "both":
            step = None if size == self.n_wanted else self._best(current, adds=self.direction == "forward")
            return step if step and (step.helps or self.n_wanted is not None) else None
        drop = self._best(current, adds=False)
        if self.n_wanted is not None:
            # A drop has to beat every earlier selection of its size, which brings the search to an end.
            if drop and drop.score < self._best_by_size[size - 1] - self._tolerance(current):
                return drop
            return self._best(current, adds=True) if size < self.n_wanted else None
        helpful = [
            step
            for step in (drop, self._best(current, adds=True))
            if step and step.helps and frozenset(self.selected ^ {step.column}) not in self._visited
        ]
        return min(helpful, key=lambda step: step.adds if self.criterion == "p" else step.score, default=None)

    def _tolerance(self, current: SubsetScores) -> float:
        return TIE * float(abs(current.loss[0]) if self.criterion == "cv" else current.n)

    def guards_against_chance(self, n: float) -> bool:
        """Among so many columns, one nearly always lowers the held-out loss by luck."""
        return self.criterion == "cv" and self.n_wanted is None and 2 * len(self.candidates) > n

    def _chance_gain(self, current: SubsetScores) -> float:
        """The best of m useless columns lowers n × ln(loss) by about 2 ln m."""
        if not self.guards_against_chance(current.n):
            return 0.0
        return float(-current.loss[0] * np.expm1(-2 * np.log(len(self.candidates)) / current.n))

    def _best(self, current: SubsetScores, *, adds: bool) -> Step | None:
        """Of columns that tie, the first is added and the last is dropped."""
        columns = [column for column in self.candidates if (column in self.selected) != adds]
        if self.needs:
            held = {needed for column in self.selected for needed in self.needs[column]}
            columns = [j for j in columns if j not in held and self.selected.issuperset(self.needs[j])]
        if not columns:
            return None
        columns = columns if adds else columns[::-1]
        fits, tolerance = self.scorer.candidates(columns), self._tolerance(current)
        scores = fits.by(self.criterion)
        shown = fits.p_values(current) if self.criterion == "p" else scores
        eligible = np.isfinite(scores)
        # A column that adds no term to the others is the last to enter and the first to leave.
        preferred = eligible & ((fits.n_parameters == current.n_parameters) != adds)
        eligible = preferred if preferred.any() else eligible
        if not eligible.any():
            return None
        if self.criterion == "p":
            extreme = shown[eligible].min() if adds else shown[eligible].max()
            eligible &= np.isclose(shown, extreme, rtol=1e-6, atol=0)
        best = first_lowest(np.where(eligible, scores, np.inf), tolerance)
        if self.criterion == "p":
            helps = (shown[best] < self.significance) == adds
        else:
            change = scores[best] - current.by(self.criterion)[0]
            helps = change < -tolerance - self._chance_gain(current) if adds else change <= tolerance
        return Step(columns[best], adds, float(scores[best]), float(shown[best]), bool(helps))
