"""What a change costs."""

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.data.codings import Levels
from glassfit.data.schema import Schema


def unit_of(schema: Schema, position: int) -> float:
    """The change that costs 1: the training standard deviation, where there is one."""
    return float(schema.profile.deviation[position]) or 1.0


def change_costs(schema: Schema, position: int, start: float, values: FloatArray) -> FloatArray:
    same = (values == start) | (np.isnan(values) & np.isnan(start))
    if isinstance(schema.coding(position), Levels):
        return np.where(same, 0.0, 1.0)
    return np.where(same, 0.0, np.nan_to_num(np.abs(values - start) / unit_of(schema, position), nan=1.0))
