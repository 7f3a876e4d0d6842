from collections.abc import Mapping, Sequence
from typing import Any

from glassfit.arrays import FloatArray, RowArray
from glassfit.data.folds import Split
from glassfit.models.neural.training_set import TrainingSet

from ._data import Runner, Table

class Network:
    @property
    def sizes(self) -> list[int]: ...
    def layers(self) -> list[tuple[FloatArray, FloatArray]]: ...
    def scores(self, terms: Table, runner: Runner) -> FloatArray: ...
    def shares(
        self, terms: Table, rows: Sequence[int] | None, sampling: Mapping[str, object], runner: Runner
    ) -> tuple[FloatArray, FloatArray]: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> Network: ...

class Optimiser:
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> Optimiser: ...

def fit_network(
    training_set: TrainingSet,
    order: RowArray,
    splits: Sequence[Split],
    params: Mapping[str, object],
    runner: Runner,
) -> tuple[Network, dict[str, Any]]: ...
def fit_network_further(
    network: Network | None,
    optimiser: Optimiser | None,
    training_set: TrainingSet,
    params: Mapping[str, object],
    runner: Runner,
) -> tuple[Network, Optimiser, float] | None: ...
