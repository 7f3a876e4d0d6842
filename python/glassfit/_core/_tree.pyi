from collections.abc import Mapping, Sequence
from typing import Any

from glassfit.arrays import AnyArray, FloatArray, IntArray, RowArray

from ._data import Runner, Sample, Table
from ._ensemble import TreeEnsemble

def fit_cart(
    sample: Sample,
    splits: Sequence[tuple[RowArray, RowArray]],
    settings: Mapping[str, object],
    runner: Runner,
) -> tuple[TreeEnsemble, float, dict[str, AnyArray]]: ...
def tree_nodes(model: TreeEnsemble) -> dict[str, Any]: ...
def tree_gains(model: TreeEnsemble, task: Mapping[str, object]) -> FloatArray: ...
def tree_leaves(model: TreeEnsemble, table: Table, runner: Runner) -> IntArray: ...
