from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from glassfit.arrays import FloatArray

from ._data import Runner, Sample, Table
from ._large import Statistics

_Rows: TypeAlias = tuple[Sample | Statistics, FloatArray | None, FloatArray | None]
_Problem: TypeAlias = tuple[_Rows, Mapping[str, Any], Callable[[bytes], Iterable[bytes]] | None]

def fit_generalised(problem: _Problem, runner: Runner) -> dict[str, Any]: ...
def answer_generalised(batch: _Rows, question: bytes, runner: Runner) -> bytes: ...
def profile_generalised(
    problem: _Problem, coefficients: Sequence[int], critical: float, runner: Runner
) -> FloatArray: ...
def invert_generalised(
    problem: _Problem, crossing: Mapping[str, Any], critical: float, runner: Runner
) -> list[float]: ...
def marginal_effects(
    terms: Table,
    model: tuple[FloatArray, FloatArray],
    link: str,
    weights: FloatArray | None,
    switches: Sequence[tuple[int, int]],
    runner: Runner,
) -> FloatArray: ...
