"""The three questions, asked of a model's raw outputs. A score is a weighted sum of those."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from glassfit import _core
from glassfit.analysis.proofs.domains import Domain
from glassfit.arrays import FloatArray
from glassfit.base.estimator import Estimator
from glassfit.data.schema import Schema, assemble


@dataclass(frozen=True, eq=False)
class Maximum:
    cells: FloatArray
    bound: float
    is_exact: bool


@dataclass(frozen=True, eq=False)
class Goal:
    """score ≥ floor, or above it if `is_strict`."""

    weights: FloatArray
    floor: float
    is_strict: bool = False


def as_table(schema: Schema, rows: FloatArray) -> _core.Table:
    return assemble(list(rows.T), schema.codings, len(rows))


class Prover(ABC):
    def __init__(self, model: Estimator) -> None:
        self._model, self._schema = model, model.schema_

    def _outputs(self, rows: FloatArray) -> FloatArray:
        return self._model._scores(as_table(self._schema, rows))

    def maxima(self, scores: list[FloatArray], domains: list[Domain], seconds: float | None) -> list[Maximum]:
        name = type(self._model).__name__
        raise TypeError(
            f"prediction_bounds takes linear, tree, forest, additive, rule and boosted models, not {name}."
        )

    @abstractmethod
    def find_fall(
        self, weights: FloatArray, column: int, domains: list[Domain], seconds: float | None
    ) -> tuple[FloatArray | None, bool]:
        """Two rows between which the score falls as `column` rises, and whether the search was complete."""

    @abstractmethod
    def nearest(
        self,
        goals: list[Goal],
        start: FloatArray,
        domains: list[Domain],
        seconds: float | None,
        *,
        is_retry: bool,
    ) -> tuple[FloatArray | None, bool]:
        """The cheapest row that meets the goals, and whether that is proved.

        A retry keeps further from the floors, because the first answer missed one by rounding.
        """
