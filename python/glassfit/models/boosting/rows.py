"""What a boosted fit asks of its rows, wherever they are, and the answer of rows in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from glassfit import _core
from glassfit.arrays import FloatArray
from glassfit.base.loss_regressor import trial_sample
from glassfit.data.folds import Split
from glassfit.data.training import TrainingData
from glassfit.models.boosting.sizing import ENOUGH_HELD_OUT

#: Rows to validate on, with their offsets.
HeldOut: TypeAlias = tuple[_core.Sample, FloatArray | None]


@dataclass(frozen=True)
class Reading:
    """How a fit sees its rows."""

    #: As for `Table.with_levels`.
    level_counts: list[int]
    #: The weight that counts as one observation.
    weight_unit: float

    def sample(self, table: _core.Table, target: FloatArray, weights: FloatArray | None) -> _core.Sample:
        if self.weight_unit != 1:
            weights = (np.ones(len(target)) if weights is None else weights) / self.weight_unit
        return _core.Sample(table.with_levels(self.level_counts), target, weights)


class BoostedRows(Protocol):
    def choose_folds(self, cv: Any) -> int:
        """Sets the folds of validation aside, and counts them."""

    def boost(self, reading: Reading, settings: dict[str, Any]) -> dict[str, Any]: ...


def enough_folds(cv: Any, held_out: Sequence[int]) -> int:
    """All that the user listed; of a number of folds, the first few."""
    if not isinstance(cv, int | np.integer):
        return len(held_out)
    return min(int(np.searchsorted(np.cumsum(held_out), ENOUGH_HELD_OUT)) + 1, len(held_out))


@dataclass(eq=False)
class InMemory:
    data: TrainingData
    held_out: HeldOut | None = None
    splits: list[Split] = field(default_factory=list)

    def choose_folds(self, cv: Any) -> int:
        self.data, splits = self.data.validation(cv)
        if isinstance(cv, int | np.integer) and self.data.response.time is not None:
            # The latest splits train on most rows.
            splits.reverse()
        self.splits = splits[: enough_folds(cv, [len(test) for _, test in splits])]
        return len(self.splits)

    def boost(self, reading: Reading, settings: dict[str, Any]) -> dict[str, Any]:
        data = self.data
        sample = reading.sample(data.table, *trial_sample(data.response))
        return _core.fit_boosting(
            sample, data.response.score_offsets, self.splits, self.held_out, settings, data.runner
        )
