"""The rows that a network learns from, with targets of several columns, and how they are scaled."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from glassfit import _core
from glassfit.arrays import FloatArray, TableLike, VectorLike
from glassfit.data.containers import is_sparse, pandas_index, read_table, to_array
from glassfit.data.design import VALUE, Design


def target_columns(y: VectorLike, X: TableLike) -> list[VectorLike]:
    """Each column of a target that has several; otherwise the target as it is."""
    shape = y.shape if hasattr(y, "shape") else to_array(y).shape
    if len(shape) != 2 or shape[1] < 2 or is_sparse(y):
        return [y]
    raw = read_table(y)
    names = raw.names or [f"y{k}" for k in range(raw.n_columns)]
    columns = [raw.series(k).rename(name) for k, name in enumerate(names)]
    return [labelled_like(X if raw.index is None else y, column) for column in columns]


def labelled_like(X: TableLike, column: pd.Series) -> pd.Series:
    """A column that goes with the rows of X by position, whatever their labels."""
    index = pandas_index(X)
    return column if index is None or len(index) != len(column) else column.set_axis(index)


@dataclass(frozen=True, eq=False)
class TrainingSet:
    terms: _core.Table
    #: Rows × outputs, or one column of class codes.
    targets: FloatArray
    weights: FloatArray | None
    has_classes: bool
    inputs: dict[str, list[float]]
    outputs: dict[str, list[float]]
    #: The terms by the shape of their distributions, so that their positions decide no random draw.
    input_order: list[int]

    @classmethod
    def of(
        cls,
        design: _core.Table,
        terms: Design,
        targets: FloatArray,
        weights: FloatArray | None,
        n_classes: int | None,
        runner: _core.Runner,
    ) -> Self:
        # An indicator is only centred: scaling would blow a rare level up.
        profile = design.profile(weights, runner)
        inputs = _scaling(profile, scaled=terms.levels == VALUE)
        if n_classes is None:
            outputs = _scaling(_core.Table.dense(len(targets), [targets]).profile(weights, runner))
        else:
            n_scores = 1 if n_classes == 2 else n_classes
            outputs = {"centres": [0.0] * n_scores, "spreads": [1.0] * n_scores}
        with np.errstate(all="ignore"):
            shapes = [profile["mean"] - profile["min"], profile["deviation"]] / (
                profile["max"] - profile["min"]
            )
        order = np.lexsort(shapes.round(8)).tolist()
        return cls(design, targets, weights, n_classes is not None, inputs, outputs, order)

    @property
    def loss_unit(self) -> float:
        """Turns the core's loss into the one that is reported."""
        spreads = self.outputs["spreads"]
        if self.has_classes:
            return 1.0
        return 2 * spreads[0] ** 2 if len(spreads) == 1 else 2 / len(spreads)


def _scaling(profile: dict[str, Any], scaled: VectorLike = True) -> dict[str, list[float]]:
    varies = profile["min"] < profile["max"]
    centres = np.where(varies, profile["mean"], profile["min"])
    spreads = np.where(varies, np.where(scaled, profile["deviation"], 1.0), 0.0)
    return {"centres": centres.tolist(), "spreads": spreads.tolist()}
