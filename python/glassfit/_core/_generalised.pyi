from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from glassfit.arrays import FloatArray

from ._data import Runner, Sample, Table

_Problem: TypeAlias = tuple[Sample, FloatArray | None, Mapping[str, Any], Callable[[object], object] | None]

def fit_generalised(problem: _Problem, runner: Runner) -> dict[str, Any]: ...
def answer_generalised(
    problem: _Problem, question: object, runner: Runner
) -> tuple[list[float], list[float]]: ...
def profile_generalised(
    problem: _Problem, coefficients: Sequence[int], critical: float, runner: Runner
) -> FloatArray: ...
def invert_generalised(
    problem: _Problem, crossing: Mapping[str, Any], critical: float, runner: Runner
) -> list[float]: ...
def marginal_effects(
    terms: Table,
    model: tuple[FloatArray, FloatArray],
    weights: FloatArray | None,
    switches: Sequence[tuple[int, int]],
    runner: Runner,
) -> FloatArray: ...
