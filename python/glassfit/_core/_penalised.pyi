from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample
from ._large import Statistics

_Problem: TypeAlias = tuple[Sample | Statistics, FloatArray | None, tuple[FloatArray, FloatArray] | None]

def penalised_path(
    problem: _Problem, settings: Mapping[str, Any], alphas: Mapping[str, Any], runner: Runner
) -> dict[str, Any]: ...
def penalised_in_passes(
    source: Sample | Statistics,
    settings: Mapping[str, Any],
    alpha: float,
    ask: Callable[[bytes], Iterable[bytes]],
) -> dict[str, Any]: ...
def penalised_validation(
    problem: _Problem,
    settings: Mapping[str, Any],
    alphas: Mapping[str, Any],
    splits: Sequence[tuple[RowArray, RowArray]],
    choice: str,
    runner: Runner,
) -> dict[str, Any]: ...
