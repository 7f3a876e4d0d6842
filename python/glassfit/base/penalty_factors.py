"""The parameter `penalty_factor` of penalised models."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glassfit.arrays import FloatArray
from glassfit.data.schema import Schema
from glassfit.messages import ParameterError, counted


def penalty_factors(given: Any, schema: Schema) -> FloatArray:
    """One for each of the user's columns."""
    factors = np.ones(schema.n_columns)
    if isinstance(given, Mapping | pd.Series):
        by_column: dict[Any, Any] = dict(given.items())
        positions = [schema.position(column, "penalty_factor") for column in by_column]
        values = list(by_column.values())
    else:
        positions, values = list(range(schema.n_columns)), list(given)
    if len(values) != len(positions):
        raise ParameterError(
            "penalty_factor",
            f"has {counted(len(values), 'value')} for {counted(schema.n_columns, 'column')}. "
            "Give one for each column of X, or a dict by column.",
        )
    factors[positions] = non_negative(values, "penalty_factor")
    return factors


def non_negative(values: Any, name: str) -> FloatArray:
    numbers = np.asarray(values)
    if numbers.ndim != 1 or numbers.dtype.kind not in "biuf" or not (numbers >= 0).all():
        raise ValueError(f"{name} must hold only numbers that are 0 or more.")
    return numbers.astype(np.float64)
