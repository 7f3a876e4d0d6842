from collections.abc import Mapping, Sequence

from glassfit.arrays import FloatArray

from ._additive import Additive
from ._data import Runner
from ._ensemble import TreeEnsemble

def thresholds(model: TreeEnsemble) -> list[FloatArray]: ...
def additive_trees(model: Additive) -> TreeEnsemble: ...

class Grid:
    def __init__(
        self, model: TreeEnsemble, columns: Sequence[Mapping[str, object]], runner: Runner
    ) -> None: ...
    def maxima(
        self, scores: Sequence[Sequence[float]], seconds: float | None
    ) -> list[tuple[list[int], float, bool]]: ...
    def find_fall(
        self, weights: Sequence[float], column: int, seconds: float | None
    ) -> tuple[list[int] | None, bool]: ...
    def nearest(
        self,
        goals: Sequence[tuple[Sequence[float], float]],
        costs: Sequence[Sequence[float]],
        seconds: float | None,
    ) -> tuple[list[int] | None, bool]: ...
