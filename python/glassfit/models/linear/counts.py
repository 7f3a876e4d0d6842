"""The target and exposure of a model of counts."""

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray, VectorLike
from glassfit.data.training import TrainingData
from glassfit.data.vectors import non_negative_numbers


def count_offsets(data: TrainingData, y: VectorLike, exposure: VectorLike) -> FloatArray | None:
    """Refuses a negative count, and gives the logarithm of each row's exposure if there is one."""
    if (data.target < 0).any():
        non_negative_numbers(data.per_row(y, "y"), "y, a count,")
    if exposure is None:
        return None
    return log_exposure(data.per_row(for_each_row(exposure, data.given.n_rows), "exposure"))


def for_each_row(exposure: VectorLike, n_rows: int) -> VectorLike:
    if isinstance(exposure, str):
        raise TypeError(
            f"exposure takes numbers, not a name. Pass X[{exposure!r}], and drop that column from X."
        )
    return np.full(n_rows, exposure) if np.isscalar(exposure) else exposure


def log_exposure(series: pd.Series) -> FloatArray:
    exposure = non_negative_numbers(series, "exposure")
    if not exposure.all():
        where = series.index[exposure == 0].tolist()[0]
        raise ValueError(f"exposure is 0 in row {where!r}, which can say nothing of a rate. Drop such rows.")
    return np.log(exposure)
