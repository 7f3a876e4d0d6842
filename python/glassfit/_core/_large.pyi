from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample, Table

#: A weight, the means of [X, y], and a matrix R whose R'R is their centred products.
_Scatter: TypeAlias = tuple[float, FloatArray, FloatArray]

class Statistics:
    def __init__(self, parts: Sequence[_Scatter], precisions: Sequence[float]) -> None: ...

def scatter(sample: Sample, rows: RowArray | None, runner: Runner) -> _Scatter: ...
def merge_scatters(statistics: Statistics, runner: Runner) -> _Scatter: ...
def fit_groups(
    sample: Sample, groups: RowArray, n_groups: int, has_intercept: bool, runner: Runner
) -> dict[str, NDArray[Any]]: ...
def cut_values(values: FloatArray, weights: FloatArray, max_bins: int) -> list[float]: ...
def bin_rows(
    table: Table, thresholds: Sequence[Sequence[float]], runner: Runner
) -> list[NDArray[np.uint8]]: ...
def memory_limit() -> int: ...
def ensure_memory(bytes: float, purpose: str) -> None: ...
