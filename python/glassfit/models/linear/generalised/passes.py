"""Sums over the rows of a fit by maximum likelihood, where those come in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.data.batches import Batch
from glassfit.data.design import Design
from glassfit.data.statistics import SummedData
from glassfit.models.linear.penalised.solver import Objective, PenalisedFit

#: Runs a picklable task on every batch, whose table holds the terms.
EachBatch: TypeAlias = Callable[[Callable[[Batch, _core.Runner], Any]], Iterator[Any]]


@dataclass(frozen=True, eq=False, kw_only=True)
class InPasses(SummedData):
    """The stand-ins have the moments of the terms and the totals of the target; `each` has the rest."""

    each: EachBatch
    is_target_whole: bool
    #: The mean loss of a perfect fit.
    least_loss: float

    @property
    def has_whole_target(self) -> bool:
        return self.is_target_whole

    def fit_penalised(self, terms: Design, objective: Objective, alpha: float) -> PenalisedFit:
        problem, settings = objective.posed(self, terms)
        ask = partial(self.ask, settings | {"has_intercept": settings["fit_intercept"], "firth": False})
        path = _core.penalised_in_passes(problem, settings, float(alpha), self.least_loss, ask)
        return PenalisedFit.of(path, self, objective)

    def ask(self, settings: dict[str, Any], question: object) -> tuple[list[float], list[float]]:
        """The core's question, answered by every batch."""
        sums, greatest = reduce(
            lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])),
            self.each(partial(_answer, settings, question)),
        )
        return sums.tolist(), greatest.tolist()


def _answer(
    settings: dict[str, Any], question: object, batch: Batch, runner: _core.Runner
) -> tuple[FloatArray, FloatArray]:
    posed = (
        _core.Sample(batch.table, batch.response.target, batch.response.weights),
        batch.response.score_offsets,
        settings,
        None,
    )
    sums, greatest = _core.answer_generalised(posed, question, runner)
    return np.array(sums), np.array(greatest)
