from collections.abc import Mapping, Sequence
from typing import Any

from glassfit.arrays import FloatArray
from glassfit.data.folds import Split

from ._data import Runner, Sample
from ._large import Statistics

class Stepper:
    """Its arrays have a row for each set of columns: RSS, rank and held-out error."""

    def __init__(
        self,
        sample: Sample | Statistics,
        splits: Sequence[Split],
        widths: Sequence[int],
        intercept: bool,
        runner: Runner,
    ) -> None: ...
    def toggle(self, column: int) -> None: ...
    def current(self) -> FloatArray: ...
    def full_fit(self) -> list[float]: ...
    def candidates(self, columns: Sequence[int]) -> FloatArray: ...

def best_subsets(
    sample: Sample | Statistics, splits: Sequence[Split], search: Mapping[str, object], runner: Runner
) -> tuple[list[list[int]], FloatArray, bool, list[float]]: ...
def principal_component_regression(
    sample: Sample | Statistics, splits: Sequence[Split], settings: Mapping[str, object], runner: Runner
) -> dict[str, Any]: ...
