"""Boosting on a Dask cluster, of rows so few that one worker is done before histograms could travel."""

from dataclasses import dataclass
from typing import Any

from glassfit import _core
from glassfit.arrays import AnyArray
from glassfit.data.response import Response
from glassfit.data.training import TrainingData
from glassfit.large.bins import Bins, Coded
from glassfit.large.cluster import DaskFrame, worker_runner
from glassfit.models.boosting.rows import InMemory, Reading

_LOCAL_FIELDS = ("table", "response", "runner", "census")


@dataclass(frozen=True, eq=False)
class _Job:
    bins: Bins
    #: Those of `TrainingData` that can travel.
    fields: dict[str, Any]
    classes: AnyArray | None

    def rows(self, block: Coded, cv: Any) -> InMemory:
        table, target, weights = self.bins.table(block.columns), block.target, block.weights
        response = Response(target, classes=self.classes, weights=weights)
        rows = InMemory(TrainingData(**self.fields, table=table, response=response, runner=worker_runner()))
        if cv is not None:
            rows.choose_folds(cv)
        return rows

    def count_folds(self, block: Coded, cv: Any) -> int:
        return len(self.rows(block, cv).splits)

    def boost(self, block: Coded, cv: Any, reading: Reading, settings: dict[str, Any]) -> dict[str, Any]:
        result = self.rows(block, cv).boost(reading, settings)
        return result | {"model": result["model"].to_bytes()}


class OnOneWorker:
    """The `BoostedRows` of `block`, a future of all rows. `data` stands in for them."""

    def __init__(self, frame: DaskFrame, block: Any, bins: Bins, data: TrainingData) -> None:
        self.data, self._frame, self._block, self._cv = data, frame, block, None
        self._job = _Job(
            bins, {name: v for name, v in vars(data).items() if name not in _LOCAL_FIELDS}, data.classes
        )

    def choose_folds(self, cv: Any) -> int:
        self._cv = cv
        return int(self._run(self._job.count_folds))

    def boost(self, reading: Reading, settings: dict[str, Any]) -> dict[str, Any]:
        result: dict[str, Any] = self._run(self._job.boost, reading, settings)
        return result | {"model": _core.TreeEnsemble.from_bytes(result["model"])}

    def _run(self, task: Any, *arguments: Any) -> Any:
        return self._frame.submit(task, self._block, self._cv, *arguments).result()
