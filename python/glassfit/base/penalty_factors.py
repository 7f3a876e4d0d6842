"""The parameter `penalty_factor` of penalised models."""

from typing import Any

import numpy as np

from glassfit.arrays import FloatArray
from glassfit.data.design import Design
from glassfit.data.schema import Schema


def penalty_factors(given: Any, schema: Schema, terms: Design) -> list[float]:
    """Each term has the factor of its column."""
    factors, by_column = np.ones(schema.n_columns), schema.by_column(given, "penalty_factor")
    factors[list(by_column)] = non_negative(list(by_column.values()), "penalty_factor")
    return list(factors[terms.owners].tolist())


def non_negative(values: Any, name: str) -> FloatArray:
    numbers = np.asarray(values)
    if numbers.ndim != 1 or numbers.dtype.kind not in "biuf" or not (numbers >= 0).all():
        raise ValueError(f"{name} must hold only numbers that are 0 or more.")
    return numbers.astype(np.float64)
