from collections.abc import Mapping
from typing import Any

from ._data import Runner, Sample

def fit_optimal_tree(sample: Sample, params: Mapping[str, object], runner: Runner) -> dict[str, Any]: ...
