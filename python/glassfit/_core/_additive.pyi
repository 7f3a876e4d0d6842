from collections.abc import Mapping, Sequence
from typing import Any

from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample, Table

class Additive:
    @property
    def intercepts(self) -> FloatArray: ...
    @property
    def n_columns(self) -> int: ...
    def terms(self) -> list[dict[str, Any]]: ...
    def scores(self, table: Table, runner: Runner) -> FloatArray: ...
    def shares(self, table: Table, runner: Runner) -> FloatArray: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> Additive: ...

def fit_additive(
    sample: Sample,
    offsets: FloatArray | None,
    bags: Sequence[tuple[FloatArray, FloatArray | None]],
    clusters: RowArray | None,
    params: Mapping[str, object],
    runner: Runner,
) -> tuple[Additive, dict[str, Any]]: ...
