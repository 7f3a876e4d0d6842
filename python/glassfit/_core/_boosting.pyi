from collections.abc import Sequence
from typing import Any

from glassfit.arrays import RowArray

from ._data import Runner, Sample

def fit_boosting(
    sample: Sample,
    splits: Sequence[tuple[RowArray, RowArray]],
    held_out: Sample | None,
    settings: dict[str, Any],
    runner: Runner,
) -> dict[str, Any]: ...
