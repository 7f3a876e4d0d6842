from collections.abc import Callable, Sequence
from typing import Any

from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample

def fit_boosting(
    sample: Sample,
    offsets: FloatArray | None,
    splits: Sequence[tuple[RowArray, RowArray]],
    held_out: tuple[Sample, FloatArray | None] | None,
    params: dict[str, Any],
    runner: Runner,
) -> dict[str, Any]: ...
def fit_boosting_distributed(
    target_sketch: Sample,
    n_folds: int,
    params: dict[str, Any],
    ask: Callable[[list[bytes]], list[FloatArray | None]],
) -> dict[str, Any]: ...

class BoostingWorkers:
    def __init__(self, parts: Sequence[tuple[Sample, RowArray, int]]) -> None: ...
    def answer(self, request: bytes, runner: Runner) -> FloatArray | None: ...
