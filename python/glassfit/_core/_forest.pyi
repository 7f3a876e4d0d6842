from collections.abc import Iterable, Mapping

from glassfit.arrays import FloatArray, RowArray

from ._data import Runner, Sample
from ._ensemble import TreeEnsemble

def fit_forest(
    sample: Sample, clusters: RowArray | None, settings: Mapping[str, object], runner: Runner
) -> tuple[TreeEnsemble, dict[str, FloatArray]]: ...
def grow_forest_part(
    sample: Sample, clusters: RowArray | None, settings: Mapping[str, object], runner: Runner
) -> bytes: ...
def merge_forest_parts(
    sample: Sample, settings: Mapping[str, object], parts: Iterable[tuple[bytes, RowArray]]
) -> tuple[TreeEnsemble, dict[str, FloatArray]]: ...
