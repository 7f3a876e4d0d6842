from collections.abc import Mapping

from glassfit.arrays import FloatArray

from ._data import Runner, Sample
from ._ensemble import TreeEnsemble

def fit_forest(
    sample: Sample, settings: Mapping[str, object], runner: Runner
) -> tuple[TreeEnsemble, dict[str, FloatArray]]: ...
