from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample

_Problem: TypeAlias = tuple[Sample, FloatArray | None, tuple[FloatArray, FloatArray] | None]

def penalised_path(
    problem: _Problem, settings: Mapping[str, Any], alphas: Mapping[str, Any], runner: Runner
) -> dict[str, Any]: ...
def penalised_in_passes(
    problem: _Problem,
    settings: Mapping[str, Any],
    alpha: float,
    least_loss: float,
    ask: Callable[[object], object],
) -> dict[str, Any]: ...
def penalised_validation(
    problem: _Problem,
    settings: Mapping[str, Any],
    alphas: Mapping[str, Any],
    splits: Sequence[tuple[RowArray, RowArray]],
    choice: str,
    runner: Runner,
) -> dict[str, Any]: ...
